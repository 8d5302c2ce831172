"""Filters g(L) f, which need no eigenvectors."""

import logging
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfc

from fiedler.graph.checks import check_positive
from fiedler.graph.laplacian import Kind
from fiedler.linalg.cg import solve
from fiedler.linalg.eigen.components import should_renumber
from fiedler.linalg.operator import Pencil
from fiedler.signal.chebyshev import MAX_DEGREE, Response, apply_series, evaluate_response, fit_chebyshev_series
from fiedler.signal.domain import Domain, as_block
from fiedler.signal.fourier import fourier_basis
from fiedler.signal.resolvent import ResolventSeries

_MIN_TOL = 1e-11
_MAX_EXACT_NODES = 3_000
# Beyond this ratio of the largest gain to the least, smoothing is quicker as a linear solve than as a polynomial.
_MAX_POLYNOMIAL_CONDITION = 100
_PRODUCTS_PER_SOLVE = 50  # the cost of a linear solve
# Batches keep the workspace independent of the number of signals.
_SIGNALS_PER_BATCH = 16


def apply_filter(
    graph: Any, signal: ArrayLike, response: Response, *, laplacian: Kind = "combinatorial", tol: float = 1e-6
) -> np.ndarray:
    """Compute g(L) f, which multiplies each frequency λ of a signal f by g(λ).

    g is approximated by the Chebyshev polynomial of the lowest degree that meets `tol`, in L or, where that is faster,
    in (L + s)⁻¹. A discontinuous g has no such polynomial. It is applied exactly on up to 3,000 nodes, and raises
    ValueError on more.

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.
    response : callable
        The function g, from an array of eigenvalues to their gains.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        The Laplacian L. The last two have their frequencies between 0 and 2. A manifold takes only the default.
    tol : float, default=1e-6
        Bound on the error, relative to max |g| ‖f‖ for the frequency response g.

    Returns
    -------
    ndarray of shape (n_nodes,) or (n_nodes, n_signals)
        The filtered signal.

    References
    ----------
    .. [1] D. K. Hammond, P. Vandergheynst and R. Gribonval, "Wavelets on graphs via spectral graph theory", Applied and
       Computational Harmonic Analysis, 2011.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> apply_filter(path(3), [1, 0, 0], lambda frequencies: frequencies**2).round(6)
    array([ 2., -3.,  1.])
    """
    if not callable(response):
        raise TypeError("response must be a function from an array of eigenvalues to their gains.")
    return _apply_response(Domain(graph, laplacian), signal, response, tol)


def heat(
    graph: Any, signal: ArrayLike, time: float, *, laplacian: Kind = "combinatorial", tol: float = 1e-6
) -> np.ndarray:
    """Diffuse a signal with the heat kernel: exp(-t L) f.

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.
    time : float
        The diffusion time t ≥ 0.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        The Laplacian L. The last two have their frequencies between 0 and 2. A manifold takes only the default.
    tol : float, default=1e-6
        Bound on the error, relative to max |g| ‖f‖ for the frequency response g.

    Returns
    -------
    ndarray of shape (n_nodes,) or (n_nodes, n_signals)
        The filtered signal.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> heat(path(3), [3, 0, 0], 1.0).round(3)
    array([1.577, 0.95 , 0.473])
    """
    check_positive("time", time, 0)
    return apply_filter(graph, signal, lambda x: np.exp(-time * x), laplacian=laplacian, tol=tol)


def smooth(
    graph: Any, signal: ArrayLike, strength: float = 1.0, *, laplacian: Kind = "combinatorial", tol: float = 1e-6
) -> np.ndarray:
    """Apply Laplacian smoothing: (I + μL)⁻¹ f, the u that minimises ‖u - f‖² + μ uᵀLu.

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.
    strength : float, default=1.0
        The weight μ ≥ 0 of the smoothness term.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        The Laplacian L. The last two have their frequencies between 0 and 2. A manifold takes only the default.
    tol : float, default=1e-6
        Bound on the error, relative to max |g| ‖f‖ for the frequency response g.

    Returns
    -------
    ndarray of shape (n_nodes,) or (n_nodes, n_signals)
        The filtered signal.

    References
    ----------
    .. [1] D. I. Shuman, S. K. Narang, P. Frossard, A. Ortega and P. Vandergheynst, "The emerging field of signal
       processing on graphs", IEEE Signal Processing Magazine, 2013.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> smooth(path(3), [8, 0, 0]).round(3)
    array([5., 2., 1.])
    """
    check_positive("strength", strength, 0)
    _check_tol(tol)
    domain = Domain(graph, laplacian)
    pencil = domain.pencil
    if strength * pencil.upper < _MAX_POLYNOMIAL_CONDITION:
        return _apply_response(domain, signal, lambda x: 1 / (1 + strength * x), tol)
    values = domain.as_signal(signal)
    diagonal_shift = pencil.mass / strength
    rhs = diagonal_shift[:, None] * domain.to_operator_space(values.reshape(len(values), -1))
    solution = solve(pencil.weights, diagonal_shift, rhs, tol=tol, depth=pencil.depth)
    return domain.to_signal_space(solution.values).reshape(values.shape)


def low_pass(
    graph: Any,
    signal: ArrayLike,
    cutoff: float,
    *,
    width: float | None = None,
    laplacian: Kind = "combinatorial",
    tol: float = 1e-6,
) -> np.ndarray:
    """Keep the frequencies below `cutoff`, with the response g(λ) = erfc(4 (λ - cutoff) / width) / 2.

    The gain is 1 up to cutoff - width and 0 from cutoff + width, to within 1e-8.

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.
    cutoff : float
        The frequency at which the gain is 1/2.
    width : float, default=None
        Half-width of the transition band. None is cutoff / 2. Halving it doubles the work.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        The Laplacian L. The last two have their frequencies between 0 and 2. A manifold takes only the default.
    tol : float, default=1e-6
        Bound on the error, relative to max |g| ‖f‖ for the frequency response g.

    Returns
    -------
    ndarray of shape (n_nodes,) or (n_nodes, n_signals)
        The filtered signal.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> low_pass(path(3), [3, 0, 0], 0.5).round(3)
    array([1., 1., 1.])
    """
    return apply_filter(graph, signal, _build_low_pass_response("cutoff", cutoff, width), laplacian=laplacian, tol=tol)


def high_pass(
    graph: Any,
    signal: ArrayLike,
    cutoff: float,
    *,
    width: float | None = None,
    laplacian: Kind = "combinatorial",
    tol: float = 1e-6,
) -> np.ndarray:
    """Keep the frequencies above `cutoff`: f - low_pass(f).

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.
    cutoff : float
        The frequency at which the gain is 1/2.
    width : float, default=None
        Half-width of the transition band. None is cutoff / 2. Halving it doubles the work.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        The Laplacian L. The last two have their frequencies between 0 and 2. A manifold takes only the default.
    tol : float, default=1e-6
        Bound on the error, relative to max |g| ‖f‖ for the frequency response g.

    Returns
    -------
    ndarray of shape (n_nodes,) or (n_nodes, n_signals)
        The filtered signal.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> high_pass(path(3), [3, 0, 0], 0.5).round(3)
    array([ 2., -1., -1.])
    """
    below = _build_low_pass_response("cutoff", cutoff, width)
    return apply_filter(graph, signal, lambda x: 1 - below(x), laplacian=laplacian, tol=tol)


def band_pass(
    graph: Any,
    signal: ArrayLike,
    low: float,
    high: float,
    *,
    width: float | None = None,
    laplacian: Kind = "combinatorial",
    tol: float = 1e-6,
) -> np.ndarray:
    """Keep the frequencies from `low` to `high`: the difference of two `low_pass` filters.

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.
    low : float
        The lower cutoff, above 0.
    high : float
        The upper cutoff, above `low`.
    width : float, default=None
        Half-width of both transition bands. None gives each cutoff min(cutoff, high - low) / 2.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        The Laplacian L. The last two have their frequencies between 0 and 2. A manifold takes only the default.
    tol : float, default=1e-6
        Bound on the error, relative to max |g| ‖f‖ for the frequency response g.

    Returns
    -------
    ndarray of shape (n_nodes,) or (n_nodes, n_signals)
        The filtered signal.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> band_pass(path(3), [3, 1, -1], 0.5, 2.0)[[0, 2]].round(3)
    array([ 2., -2.])
    """
    if not 0 < low < high:
        raise ValueError(f"The band needs 0 < low < high, not {low!r} and {high!r}. From 0, use low_pass.")
    below_low = _build_low_pass_response("low", low, width, high - low)
    below_high = _build_low_pass_response("high", high, width, high - low)
    return apply_filter(graph, signal, lambda x: below_high(x) - below_low(x), laplacian=laplacian, tol=tol)


def _check_tol(tol: float) -> None:
    if not _MIN_TOL <= tol < 1:
        raise ValueError(f"tol is a relative error and must be at least {_MIN_TOL:g} and below 1, not {tol!r}.")


def _build_low_pass_response(name: str, cutoff: float, width: float | None, band: float = np.inf) -> Response:
    check_positive(name, cutoff)
    check_positive("width", width, None)
    steepness = 4 / (width or min(cutoff, band) / 2)
    return lambda x: erfc(steepness * (x - cutoff)) / 2


def _apply_response(domain: Domain, signal: ArrayLike, response: Response, tol: float) -> np.ndarray:
    _check_tol(tol)
    values = domain.as_signal(signal)
    columns = values.reshape(len(values), -1)
    upper = domain.pencil.upper
    coefficients = fit_chebyshev_series(response, upper, tol / 2)  # the other half is for rounding
    degree = np.inf if coefficients is None else len(coefficients)
    rational = ResolventSeries.fit(response, upper, tol / 2) if degree > 12 * _PRODUCTS_PER_SOLVE else None
    if rational and rational.coefficients.any() and _PRODUCTS_PER_SOLVE * len(rational.coefficients) < degree:
        return domain.to_signal_space(
            rational.apply(domain.pencil, domain.to_operator_space(columns), tol / 2)
        ).reshape(values.shape)
    if coefficients is not None:
        return domain.to_signal_space(
            _apply_polynomial(domain, coefficients, domain.to_operator_space(columns), tol / 2)
        ).reshape(values.shape)
    if domain.pencil.n > _MAX_EXACT_NODES:
        raise ValueError(
            f"No polynomial of degree {MAX_DEGREE:,} follows this response to tol={tol:g} for λ from 0 to {upper:.3g}. "
            "Make it less steep, as low_pass does, raise tol, or work in fourier_basis(graph, k)."
        )
    basis = fourier_basis(domain.source, laplacian=domain.laplacian)
    scaled = evaluate_response(response, basis.frequencies)[:, None] * basis.transform(columns)
    return basis.inverse_transform(scaled).reshape(values.shape)


def _apply_polynomial(domain: Domain, coefficients: np.ndarray, columns: np.ndarray, tol: float) -> np.ndarray:
    logging.getLogger(__name__).info("Filtering with a polynomial of degree %d", len(coefficients) - 1)
    pencil = domain.pencil
    traversal = domain.source.traversal
    backend = pencil.backend
    order = None
    rank = None
    if len(coefficients) > 8 and should_renumber(pencil, traversal):
        order = traversal.order
        rank = np.empty_like(traversal.order)
        rank[order] = np.arange(pencil.n)
        weights = backend.restrict_to(pencil.weights, order)
        pencil = Pencil(
            backend, weights, pencil.degrees[order], pencil.diagonal_shift, pencil.mass[order], pencil.upper
        )
    dtype = _select_dtype(pencil, coefficients, columns, tol)
    result = np.empty(columns.shape)
    for start in range(0, columns.shape[1], _SIGNALS_PER_BATCH):
        batch = columns[:, start : start + _SIGNALS_PER_BATCH]
        width = batch.shape[1]
        x = as_block(pencil, batch if order is None else batch.astype(dtype, copy=False).take(order, axis=0), dtype)
        filtered = apply_series(backend, pencil.get_operator(dtype), coefficients, x)
        result[:, start : start + width] = (filtered if rank is None else filtered.take(rank, axis=0))[:, :width]
    return result


def _select_dtype(pencil: Pencil, coefficients: np.ndarray, columns: np.ndarray, tol: float) -> type:
    """Select the fastest dtype whose rounding error, which grows with degree and row length, is within `tol`."""
    if (dtype := pencil.precisions[0]) == np.float64:
        return dtype
    coefficient_sizes = np.abs(coefficients)
    max_row_length = np.diff(pencil.weights.indptr).max()
    growth = coefficient_sizes @ np.arange(1, len(coefficient_sizes) + 1) * np.sqrt(max(max_row_length / 16, 1))
    peak = np.abs(np.polynomial.chebyshev.chebval([-1, 0, 1], coefficients)).max()  # at most max |g|
    if growth * np.finfo(dtype).eps / 2 > tol * peak:
        return np.float64
    magnitudes = np.einsum("ij,ij->j", columns, columns) * coefficient_sizes.sum() ** 2
    return dtype if ((magnitudes > 1e-30) & (magnitudes < 1e30)).all() else np.float64
