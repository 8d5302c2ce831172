"""The Hermitian matrix i(W - Wᵀ) of a directed graph, and which of its eigenvalues stand above chance."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_for
from fiedler.backends.csr import with_entries
from fiedler.cluster.damping import damped
from fiedler.graph.checks import MIN_TOL, check_count, check_positive, seed_from
from fiedler.graph.graph import Graph
from fiedler.graph.spectrum import Spectrum
from fiedler.linalg.eigen.skew import compute_skew_eigenpairs

_ROUNDING = 1e-6  # of the largest weight: a net flow this small is no direction


@dataclass(frozen=True, eq=False)
class NetFlow:
    """`signed` is W - Wᵀ, and `links` is the undirected graph of its magnitudes."""

    signed: sp.csr_array
    links: Graph

    @classmethod
    def of(cls, graph: Graph, *, log_weights: bool = False) -> "NetFlow":
        signed = graph.adjacency - graph.adjacency.T.tocsr()
        if not signed.data.max(initial=0) > _ROUNDING * graph.adjacency.data.max(initial=0):
            raise ValueError(
                "The graph has no net direction: every arc has an equal one going back. Build or read it with "
                "directed=True if its edges are one-way. Otherwise cluster it as an undirected graph."
            )
        return cls._from_signed(damped(signed) if log_weights else signed)

    @classmethod
    def _from_signed(cls, signed: sp.csr_array) -> "NetFlow":
        return cls(signed, Graph.trusted(with_entries(signed, np.abs(signed.data))))

    def among(self, nodes: np.ndarray) -> "NetFlow":
        part = backend_for(self.links.n_nodes, self.signed.nnz).restrict_to(self.signed, nodes)
        part.sort_indices()
        return self._from_signed(part)

    @cached_property
    def variances(self) -> sp.csr_array:
        """Of the entries if each had a random sign, in units of the largest squared."""
        sizes = self.links.adjacency
        return (
            sizes
            if sizes.data.min() == sizes.data.max() == 1
            else with_entries(sizes, np.square(sizes.data / sizes.data.max()))
        )

    def noise_level(self, mass: np.ndarray) -> float:
        """About the largest eigenvalue of M⁻¹ i(W - Wᵀ) with random signs: 2 √ρ of the entries' variances."""
        scale, x = self.links.adjacency.data.max() / mass, np.sqrt(mass / mass.sum())
        for _ in range(2):
            x = scale * (self.variances @ (scale * x / np.linalg.norm(x)))
        # The edge of a small random spectrum moves by about n^(-2/3).
        return float(2 * np.sqrt(np.linalg.norm(x)) * (1 + 0.5 * len(x) ** (-2 / 3)))


def as_directed(data: Any) -> Graph:
    return data if isinstance(data, Graph) else Graph(data, directed=True)


def hermitian_spectrum(
    graph: Any, k: int, *, normalized: bool = True, tol: float = 1e-4, random_state: Any = 0
) -> Spectrum:
    """The k largest eigenpairs of H = i D^-1/2 (W - Wᵀ) D^-1/2, where D holds the row sums of |W - Wᵀ|.

    The values descend, each within tol λ of the truth. The vectors are complex and orthonormal. Conjugating one gives
    the eigenvector of -λ, so k is at most n / 2. The Hermitian Laplacian I - H has the same vectors, with 1 - λ.
    Without `normalized`, H is i(W - Wᵀ).

    >>> triangle = Graph.from_edges([(0, 1), (1, 2), (2, 0)], directed=True)
    >>> hermitian_spectrum(triangle, 1).values.round(4)
    array([0.866])
    """
    flow = NetFlow.of(as_directed(graph))
    n, degrees = flow.links.n_nodes, flow.links.degrees
    check_count("k", k)
    check_positive("tol", tol)
    if 2 * k > n or not MIN_TOL <= tol < 1:
        raise ValueError(f"k must be at most half of the {n:,} nodes, and tol from {MIN_TOL:g} to below 1.")
    logging.getLogger(__name__).info("Finding %d Hermitian eigenpairs", k)
    unit = 1.0 if normalized else degrees.max()
    mass = np.where(degrees > 0, degrees, degrees.max()) if normalized else np.full(n, unit)
    found = compute_skew_eigenpairs(flow.signed, mass, 2 * k, tol=2 * tol, seed=seed_from(random_state))
    if (rank := np.count_nonzero(found.values[1::2] > 1e-6 * found.values[0])) < k:
        raise ValueError(f"The matrix has only {rank} eigenvalues above 0, and the rest are 0 or negative. Lower k.")
    root = np.sqrt(mass)[:, None]
    planes = found.vectors[:, : 2 * k] / np.sqrt(mass.sum())
    turned = flow.signed @ planes / root / found.values
    # Each real vector x gives the eigenvector x + Hx / λ, and the two of one plane give the same.
    candidates = planes * root + 1j * turned
    gram = candidates.conj().T @ candidates
    sizes, mix = np.linalg.eigh(gram)
    mix = mix[:, k:] / np.sqrt(sizes[k:])
    mix = mix @ np.linalg.eigh(mix.conj().T @ (gram * (found.values + found.values[:, None])) @ mix)[1][:, ::-1]
    vectors, values = candidates @ mix, found.values[::2]
    vectors *= np.exp(-1j * np.angle(vectors[np.abs(vectors).argmax(axis=0), np.arange(k)]))
    image = (flow.signed @ (vectors / root).view(np.float64)).view(np.complex128) * (1j / root)
    residuals = np.linalg.norm(image - vectors * values, axis=0)
    return Spectrum(unit * values, vectors, unit * residuals, unit * tol * values, found.method)
