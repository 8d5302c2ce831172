"""The graph Fourier transform: a signal's coefficients in the Laplacian's eigenvectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fiedler.graph.laplacian import Kind
from fiedler.graph.manifold import Manifold
from fiedler.graph.spectrum import spectrum
from fiedler.signal.domain import Domain, as_signal

# The dense solve takes minutes beyond this.
_MAX_FULL_BASIS_NODES = 10_000


@dataclass(frozen=True, eq=False)
class FourierBasis:
    """Eigenvectors of a Laplacian, as `fourier_basis` returns them.

    Attributes
    ----------
    frequencies : ndarray of shape (k,)
        The eigenvalues in ascending order.
    vectors : ndarray of shape (n_nodes, k)
        The eigenvectors U, with UᵀMU = I.
    mass : ndarray of shape (n_nodes,)
        The diagonal of M.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> fourier_basis(path(5), 2).vectors.shape
    (5, 2)
    """

    frequencies: np.ndarray
    vectors: np.ndarray
    mass: np.ndarray

    def transform(self, signal: ArrayLike) -> np.ndarray:
        """Compute the Fourier coefficients UᵀM f.

        Parameters
        ----------
        signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
            The signal f.

        Returns
        -------
        ndarray of shape (k,) or (k, n_signals)
            A row of coefficients for each frequency.
        """
        return self.vectors.T @ (self.mass * as_signal(signal, len(self.mass)).T).T

    def inverse_transform(self, coefficients: ArrayLike) -> np.ndarray:
        """Compute the signal U c.

        Parameters
        ----------
        coefficients : array-like of shape (k,) or (k, n_signals)
            The Fourier coefficients c.

        Returns
        -------
        ndarray of shape (n_nodes,) or (n_nodes, n_signals)
            The signal.
        """
        return self.vectors @ as_signal(coefficients, len(self.frequencies), "frequency")


def fourier_basis(
    graph: Any, k: int | None = None, *, laplacian: Kind = "combinatorial", tol: float = 1e-8, random_state: Any = 0
) -> FourierBasis:
    """Compute the Fourier basis of a graph or mesh: the lowest eigenpairs of its Laplacian.

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    k : int, default=None
        Number of frequencies. None gives all of them, for up to 10,000 nodes.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        The Laplacian L. The last two have their frequencies between 0 and 2. A manifold takes only the default.
    tol : float, default=1e-8
        Relative accuracy of the eigenvalues.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the eigensolver's initial vectors.

    Returns
    -------
    FourierBasis
        The frequencies and vectors, with the transform and its inverse.

    References
    ----------
    .. [1] D. I. Shuman, S. K. Narang, P. Frossard, A. Ortega and P. Vandergheynst, "The emerging field of signal
       processing on graphs", IEEE Signal Processing Magazine, 2013.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> basis = fourier_basis(path(4))
    >>> coefficients = basis.transform([3, 3, 3, 3])
    >>> np.abs(coefficients).round(6), basis.inverse_transform(coefficients).round(6)
    (array([6., 0., 0., 0.]), array([3., 3., 3., 3.]))
    """
    domain = Domain(graph, laplacian)
    source = domain.source
    n = domain.pencil.n
    if k is None and n > _MAX_FULL_BASIS_NODES:
        raise ValueError(
            f"k=None allows up to {_MAX_FULL_BASIS_NODES:,} nodes, and there are {n:,}. "
            "Give k for the lowest frequencies, or use a filter, which needs no basis."
        )
    if isinstance(source, Manifold):
        mass = source.mass
        laplacian = "random_walk"
    else:
        mass = domain.pencil.mass if laplacian == "random_walk" else np.ones(n)
    eigenpairs = spectrum(source, n if k is None else k, laplacian=laplacian, tol=tol, random_state=random_state)
    return FourierBasis(eigenpairs.values, eigenpairs.vectors, mass)
