"""Spectral lower bounds on the scores of a partition. Each bound allows for the eigensolver's error."""

from typing import Any

import numpy as np

from fiedler.graph.spectrum import Spectrum, spectrum


def normalized_cut_lower_bound(graph: Any, k: int, *, tol: float = 1e-4) -> float:
    """Compute a lower bound on the normalized cut of every partition into k clusters.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    k : int
        Number of clusters.
    tol : float, default=1e-4
        Relative accuracy of the eigenvalues.

    Returns
    -------
    float
        λ₁ + … + λₖ of the symmetric Laplacian, less the error bounds.

    References
    ----------
    .. [1] U. von Luxburg, "A tutorial on spectral clustering", Statistics and Computing, 2007.

    Examples
    --------
    >>> from fiedler.generators import complete
    >>> round(normalized_cut_lower_bound(complete(5), 2), 3)
    1.25
    """
    return float(bound_eigenvalues_below(spectrum(graph, k, tol=tol)).sum())


def ratio_cut_lower_bound(graph: Any, k: int, *, tol: float = 1e-4) -> float:
    """Compute a lower bound on the ratio cut of every partition into k clusters.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    k : int
        Number of clusters.
    tol : float, default=1e-4
        Relative accuracy of the eigenvalues.

    Returns
    -------
    float
        λ₁ + … + λₖ of the combinatorial Laplacian, less the error bounds.

    References
    ----------
    .. [1] U. von Luxburg, "A tutorial on spectral clustering", Statistics and Computing, 2007.

    Examples
    --------
    >>> from fiedler.generators import complete
    >>> round(ratio_cut_lower_bound(complete(5), 2), 2)
    5.0
    """
    return float(bound_eigenvalues_below(spectrum(graph, k, laplacian="combinatorial", tol=tol)).sum())


def conductance_lower_bound(graph: Any, k: int = 2, *, tol: float = 1e-4) -> float:
    """Compute a lower bound on the largest conductance among any k disjoint sets.

    This is the higher-order Cheeger inequality. For k = 2 it bounds the conductance of every cut.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    k : int, default=2
        Number of sets.
    tol : float, default=1e-4
        Relative accuracy of the eigenvalues.

    Returns
    -------
    float
        λₖ / 2 of the symmetric Laplacian, less the error bound.

    References
    ----------
    .. [1] J. R. Lee, S. Oveis Gharan and L. Trevisan, "Multiway spectral partitioning and higher-order Cheeger
       inequalities", Journal of the ACM, 2014.

    Examples
    --------
    >>> from fiedler.generators import hypercube
    >>> round(conductance_lower_bound(hypercube(4)), 3)
    0.25
    """
    return float(bound_eigenvalues_below(spectrum(graph, k, tol=tol))[-1] / 2)


def bound_eigenvalues_below(eigenpairs: Spectrum) -> np.ndarray:
    """Return a lower bound on each exact eigenvalue."""
    # The second term is for rounding, both here and in the score that the bound is compared with.
    return np.maximum(eigenpairs.values - eigenpairs.error_bounds - 1e-13 * eigenpairs.values, 0)
