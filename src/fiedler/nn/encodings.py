"""Laplacian eigenvectors as node features."""

import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fiedler.backends.blas import serial_blas
from fiedler.backends.memory import require_memory
from fiedler.backends.small import peak_signs
from fiedler.graph.checks import check_count
from fiedler.graph.graph import Graph
from fiedler.graph.spectrum import spectrum
from fiedler.nn.operators import as_graph

# Components up to this size are solved as stacks of dense matrices, of a bounded number of entries.
_MAX_DENSE_NODES = 100
_MAX_STACK_ENTRIES = 2**22


def compute_component_eigenvectors(graph: Graph, k: int) -> np.ndarray:
    """Compute the k lowest unit eigenvectors of L_sym on each component, zero-padded to shape (n_nodes, k)."""
    require_memory(32 * graph.n_nodes * k, f"Keeping {k:,} eigenvectors", "Lower k or n_frequencies.")
    vectors = np.zeros((graph.n_nodes, k))
    sizes = np.bincount(graph.components)
    order = np.argsort(graph.components, kind="stable")
    weights = graph.adjacency if len(sizes) == 1 else graph.adjacency[order][:, order]
    start = 0
    for size, count in zip(*(array[::-1].tolist() for array in np.unique(sizes, return_counts=True)), strict=True):
        end = start + size * count
        vector_count = min(k, size)
        step = size * (_MAX_STACK_ENTRIES // size**2 if size <= _MAX_DENSE_NODES else 1)
        for first in range(start, end, step):
            span = slice(first, min(first + step, end))
            if size <= _MAX_DENSE_NODES:
                vectors[order[span], :vector_count] = _solve_stack(weights[span], first, size, vector_count)
            else:
                vectors[order[span], :vector_count] = spectrum(
                    graph if len(sizes) == 1 else weights[span, span], vector_count
                ).vectors
        start = end
    return vectors


def _solve_stack(rows: sp.csr_array, first: int, size: int, k: int) -> np.ndarray:
    """Solve consecutive components of one size, whose rows of the adjacency matrix start at `first`."""
    dense = sp.csr_array((rows.data, (rows.indices - first) % size, rows.indptr), shape=(rows.shape[0], size))
    with serial_blas():
        return _compute_lowest_eigenpairs(dense.toarray().reshape(-1, size, size), k)[1].reshape(-1, k)


def _compute_lowest_eigenpairs(stack: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute the k lowest eigenpairs of L_sym for each dense adjacency matrix. Overwrites `stack`."""
    if stack.shape[1] > 1:
        scale = stack.sum(axis=2) ** -0.5
        stack *= scale[:, :, None]
        stack *= -scale[:, None, :]
    values, vectors = (array[..., :k] for array in np.linalg.eigh(stack))
    return 1 + values, vectors * peak_signs(vectors.min(axis=1), vectors.max(axis=1))[:, None, :]


def _solve_small_data(data: Any, k: int) -> np.ndarray | None:
    """Solve a small, connected, unweighted `Data` without the cost of a `Graph`. Returns None for any other."""
    edges = getattr(data, "edge_index", None)
    if edges is None or data.edge_weight is not None or not 1 < (n := data.num_nodes) <= _MAX_DENSE_NODES:
        return None
    endpoints = edges.numpy(force=True)
    if endpoints.size == 0 or endpoints.min() < 0 or endpoints.max() >= n:
        return None
    arcs = np.bincount(endpoints[0] * n + endpoints[1], minlength=n * n).reshape(n, n)
    weights = (arcs + arcs.T) / 2
    np.fill_diagonal(weights, 0)
    if not weights.any(axis=1).all():
        return None
    [values], [vectors] = _compute_lowest_eigenpairs(weights[None], k)
    return vectors if values[1] > 1e-9 else None


def laplacian_encoding(graph: Any, k: int) -> Tensor:
    """Compute positional encodings: the unit eigenvectors 2 to k + 1 of L_sym on each connected component.

    A batch of graphs therefore gets the encodings of its individual graphs. Direction is ignored, and each vector's
    largest entry is positive.

    Parameters
    ----------
    graph : Graph, torch_geometric.data.Data, sparse matrix or array-like
        The graph.
    k : int
        Number of eigenvectors.

    Returns
    -------
    Tensor of shape (n_nodes, k)
        The encodings. A component of m nodes fills at most m - 1 columns, and has zeros in the others.

    References
    ----------
    .. [1] V. P. Dwivedi et al., "Benchmarking graph neural networks", Journal of Machine Learning Research, 2023.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> laplacian_encoding(path(2), 3).abs()
    tensor([[0.7071, 0.0000, 0.0000],
            [0.7071, 0.0000, 0.0000]])
    """
    check_count("k", k)
    if (vectors := _solve_small_data(graph, k + 1)) is None:
        vectors = compute_component_eigenvectors(as_graph(graph).undirected(), k + 1)
    positions = torch.zeros(len(vectors), k)
    positions[:, : vectors.shape[1] - 1] = torch.from_numpy(vectors[:, 1:])
    return positions


@dataclass
class LaplacianEncoding:
    """A PyTorch Geometric transform that adds `laplacian_encoding(data, k)` to a `Data`.

    Parameters
    ----------
    k : int
        Number of eigenvectors.
    attr_name : str or None, default="laplacian_eigenvector_pe"
        The attribute that stores the encodings. None appends them to `x`.

    Examples
    --------
    >>> LaplacianEncoding(8)
    LaplacianEncoding(k=8, attr_name='laplacian_eigenvector_pe')
    """

    k: int
    _: KW_ONLY
    attr_name: str | None = "laplacian_eigenvector_pe"

    def __call__(self, data: Any) -> Any:
        """Return a shallow copy of `data` with the encodings."""
        positions = laplacian_encoding(data, self.k) if data.num_nodes else torch.zeros(0, self.k)
        data = copy.copy(data)
        if data.edge_index is not None:
            positions = positions.to(data.edge_index.device)
        if self.attr_name is None and data.x is not None:
            data.x = torch.column_stack([data.x, positions])
        else:
            data[self.attr_name or "x"] = positions
        return data
