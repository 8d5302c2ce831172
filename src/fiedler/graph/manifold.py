"""The Laplace-Beltrami operator in discrete form, whether it came from a mesh or from points."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_for
from fiedler.backends.csr import summing, with_entries
from fiedler.backends.protocol import Traversal
from fiedler.linalg.operator import Pencil


class Manifold:
    """A stiffness matrix K and a diagonal mass matrix M, such that fᵀKf ≈ ∫ |∇f|² and fᵀMf ≈ ∫ f².

    `spectrum` solves K f = λ M f on it, and the embeddings and `fiedler.signal` take it in place of a graph.
    `Mesh` and `laplace_beltrami` make one.

    Its nodes are the distinct places on the manifold. Row i of the input lies at node `nodes[i]`, and has the part
    `shares[i]` of that node's mass. `weights`, which may be negative, and `volumes` are by node.
    """

    def __init__(
        self, weights: sp.csr_array, volumes: np.ndarray, nodes: np.ndarray, shares: np.ndarray, dimension: int
    ) -> None:
        self.weights, self.volumes, self.nodes, self.shares = weights, volumes, nodes, shares
        self.dimension = dimension

    def __repr__(self) -> str:
        return f"Manifold({self.n_nodes:,} nodes, dimension {self.dimension})"

    @property
    def n_nodes(self) -> int:
        return len(self.volumes)

    @property
    def mass(self) -> np.ndarray:
        """The diagonal of M: the length, area or volume that each row stands for."""
        return self.shares * self.volumes[self.nodes]

    @property
    def stiffness(self) -> sp.csr_array:
        """K, with a row and a column for each row of the input."""
        by_node = sp.diags_array(self.weights.sum(axis=1)) - self.weights
        return sp.csr_array(self._mean.T @ by_node @ self._mean)

    @cached_property
    def traversal(self) -> Traversal:
        return backend_for(self.n_nodes, self.weights.nnz).traverse(self.weights)

    @property
    def n_components(self) -> int:
        return int(self.traversal.labels.max()) + 1

    def pencil(self) -> Pencil:
        backend = backend_for(self.n_nodes, self.weights.nnz)
        # K is the Laplacian of the positive weights less that of the negative ones, so the first bounds it.
        positive = with_entries(self.weights, np.maximum(self.weights.data, 0))
        upper = 2 * float(np.max(backend.row_sums(positive) / self.volumes)) or 1.0
        degrees, ground = backend.row_sums(self.weights), np.zeros(self.n_nodes)
        return Pencil(backend, self.weights, degrees, ground, self.volumes, upper, self.traversal.depth)

    def per_row(self, values: np.ndarray) -> np.ndarray:
        """Values by node, as values by row."""
        return values[self.nodes]

    def per_node(self, values: np.ndarray) -> np.ndarray:
        """The mean of each node's rows."""
        return self._mean @ values

    @cached_property
    def _mean(self) -> sp.csc_array:
        return summing(self.nodes, self.n_nodes, self.shares)
