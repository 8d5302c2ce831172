"""Chebyshev-filtered subspace iteration: the fastest method unless the requested eigenvalues are near 0."""

import logging

import numpy as np

from fiedler.backends.protocol import Block
from fiedler.linalg.chebyshev import iterate_chebyshev
from fiedler.linalg.eigen.convergence import SolverResult, StallDetector, StoppingCriterion
from fiedler.linalg.eigen.ritz import rayleigh_ritz
from fiedler.linalg.operator import Pencil

_log = logging.getLogger(__name__)

# How much one column may outgrow another between two orthogonalisations, as a logarithm.
_MAX_GROWTH = 10.0
_MAX_DEGREE = 20_000
_MAX_CUTOFF = 1 - 1e-6
_CUTOFF_MARGIN = 0.25  # the minimum distance from a cluster to the cutoff, as a fraction of the tolerance


def iterate_subspace(
    pencil: Pencil, x: Block, criterion: StoppingCriterion, *, min_value: float, gap_free: bool = False
) -> SolverResult:
    """Damp the spectrum above the block's last Ritz value, compute the Ritz vectors, and repeat.

    Parameters
    ----------
    pencil : Pencil
        The operator.
    x : Block of shape (n, width)
        The initial vectors. It is overwritten.
    criterion : StoppingCriterion
        The requested accuracy.
    min_value : float
        Stop unconverged once the last Ritz value is predicted to fall below this.
    gap_free : bool, default=False
        In a cluster of eigenvalues wider than the block, filter until any eigenvalue more than the tolerance below
        the cluster would dominate, which takes a degree of about log n / √tol. Otherwise, stop there unconverged.

    Returns
    -------
    SolverResult
        The Ritz pairs. They are also unconverged if the iteration stalls.

    References
    ----------
    .. [1] Y. Zhou, Y. Saad, M. L. Tiago and J. R. Chelikowsky, "Self-consistent-field calculations using
       Chebyshev-filtered subspace iteration", Journal of Computational Physics 219, 2006.
    """
    backend = pencil.backend
    operator = pencil.get_operator(x.dtype)
    width = x.shape[1]
    residual, workspace = (backend.empty(pencil.n, width, x.dtype) for _ in range(2))
    pencil.product(operator, x, 1.0, 0.0, out=residual)
    growth = np.zeros(criterion.n_checked)
    filters: list[tuple[int, float]] = []
    values = np.zeros(width)
    n_locked = 0
    total_degree = 0
    stall_detector = StallDetector(max_stalled_steps=5)
    # The first cutoff is the mean eigenvalue. A lower one could put a requested eigenvalue on a root of the filter.
    previous_values = np.ones(width)
    cutoff = min(float(pencil.diagonal.mean()), _MAX_CUTOFF)
    degree = int(np.clip(_MAX_GROWTH / _compute_growth_rate(0.0, cutoff), 1, 6))
    while True:
        x, residual, workspace = _apply_filter(pencil, x, residual, workspace, values, cutoff, degree, n_locked)
        total_degree += degree
        values, squared_norms = _rotate_to_ritz_vectors(pencil, x, residual)
        rates = _compute_growth_rate(values, cutoff)
        slack = _estimate_slack(previous_values, values, squared_norms, cutoff, degree * rates[criterion.k - 1])
        # The log gain, in each later column, of an eigenvector that the warm start lacks.
        growth[criterion.k :] += np.maximum(degree * (rates[criterion.k - 1] - rates[criterion.k : len(growth)]) - 1, 0)
        if gap_free:
            filters.append((degree, cutoff))
            growth = np.maximum(
                growth, _measure_hidden_growth(filters, values[: len(growth)], criterion.compute_tolerances(values))
            )
        error_ratios = criterion.compute_error_ratios(
            values, 2 * squared_norms, slack, np.exp(np.minimum(growth - np.log(pencil.n) / 2, -2))
        )
        # Where eigenvalues accumulate at zero, the last value falls by the same factor in each iteration.
        predicted_last = values[-1] * (min(values[-1] / previous_values[-1], 1) if total_degree > degree else 1)
        previous_values = values
        _log.debug(
            "Chebyshev degree %d: last value %.4g, error ratio %.3g", total_degree, values[-1], error_ratios.max()
        )
        if error_ratios.max() <= 1:
            return SolverResult(x, values, True)
        stalled = stall_detector.has_stalled(
            error_ratios.max() * squared_norms[: len(error_ratios)][error_ratios > 1].max()
        )
        if predicted_last < min_value:
            return SolverResult(x, values, False, is_below_min_value=True)
        if total_degree >= _MAX_DEGREE or (
            not gap_free and (stalled or criterion.is_clustered(values, squared_norms, criterion.k - 1))
        ):
            return SolverResult(x, values, False)
        margin = _CUTOFF_MARGIN * criterion.compute_tolerances(values)[criterion.k - 1] if gap_free else 0.0
        cutoff = max(values[-1], values[criterion.k - 1] + margin)
        cutoff = min(cutoff, (1 + values[criterion.k - 1]) / 2, _MAX_CUTOFF)
        is_converged = squared_norms <= 1e-8 * (cutoff - values) ** 2
        is_converged[: len(error_ratios)] &= error_ratios <= 1
        n_locked = int(is_converged.argmin())
        degree = _choose_degree(values, error_ratios, cutoff, n_locked, total_degree)


def can_filter_gap_free(n: int, allowed_error: float) -> bool:
    """Check that the degree that `gap_free` needs for this absolute error is within the limit."""
    return bool(np.log(n) / np.sqrt(allowed_error) < 2 * _MAX_DEGREE)


def _measure_hidden_growth(filters: list[tuple[int, float]], values: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """Return the log gain of an eigenvalue at values - tolerances over values, under these (degree, cutoff) filters."""
    gains = [
        degree * (_compute_growth_rate(values - tolerances, cutoff) - _compute_growth_rate(values, cutoff))
        for degree, cutoff in filters
    ]
    return np.maximum(np.array(gains) - 1, 0).sum(axis=0)


def _estimate_slack(
    previous_values: np.ndarray, values: np.ndarray, squared_norms: np.ndarray, cutoff: float, log_gain: float
) -> np.ndarray:
    """Estimate how far each Ritz value may still fall. One that the filter did not amplify gives no gap."""
    decrease = np.abs(previous_values - values)
    # A value that converges to a requested one would have approached it by the filter's gain there.
    remaining = 2 * decrease / np.sinh(min(log_gain, 50)) ** 2
    return np.where(values < cutoff, np.maximum(remaining, np.minimum(decrease, np.sqrt(squared_norms))), 1.0)


def _rotate_to_ritz_vectors(pencil: Pencil, x: Block, residual: Block) -> tuple[np.ndarray, np.ndarray]:
    """Turn x into Ritz vectors and fill in their residuals. Returns their values and squared residual norms."""
    backend = pencil.backend
    operator = pencil.get_operator(x.dtype)
    values, coefficients = rayleigh_ritz(pencil, x, residual)
    backend.combine([x], coefficients, out=x)
    if x.shape[1] * pencil.n < 3 * pencil.weights.nnz:  # cheaper than another sparse product
        backend.combine([residual, x], np.vstack([coefficients, -np.diag(values)]), out=residual)
    else:
        pencil.product(operator, x, 1.0, -values, out=residual)
    return values, backend.column_dots(residual, residual, operator.mass)


def _compute_growth_rate(value: np.ndarray | float, cutoff: float) -> np.ndarray:
    """Return the log of the factor by which each degree of the filter amplifies an eigenvalue below the cutoff."""
    return np.arccosh(1 + 2 * np.maximum(cutoff - value, 1e-12) / (1 - cutoff))


def _choose_degree(
    values: np.ndarray, error_ratios: np.ndarray, cutoff: float, n_locked: int, total_degree: int
) -> int:
    """Return the degree that converges if the Ritz values are exact, limited to twice the degree so far."""
    rates = _compute_growth_rate(values, cutoff)
    required_degrees = np.arccosh(np.sqrt(np.maximum(1.5 * error_ratios, 1))) / rates[: len(error_ratios)]
    max_rate = rates[n_locked] if total_degree > 30 else _compute_growth_rate(0.0, cutoff)
    return int(max(min(required_degrees[error_ratios > 1].max() + 1, _MAX_GROWTH / max_rate, 2 * total_degree), 2))


def _apply_filter(
    pencil: Pencil,
    x: Block,
    residual: Block,
    workspace: Block,
    values: np.ndarray,
    cutoff: float,
    degree: int,
    n_locked: int,
) -> tuple[Block, Block, Block]:
    """Apply the filter to x, whose `residual` is A x - x diag(values). Returns the result and the two free blocks.

    The first `n_locked` columns are eigenvectors that would dominate the rest. They are deflated periodically.
    """
    backend = pencil.backend
    operator = pencil.get_operator(x.dtype)
    center = (1 + cutoff) / 2
    radius = (1 - cutoff) / 2
    locked = (np.arange(x.shape[1]) < n_locked).astype(float)
    period = max(int(_MAX_GROWTH / _compute_growth_rate(min(values[0], cutoff / 2), cutoff)), 1) if n_locked else degree
    current = backend.add_columns(1 / radius, residual, (values - center) / radius, x, out=residual)
    deflating = degree > period
    previous = backend.copy_columns(x, workspace) if deflating else x
    steps = iterate_chebyshev(pencil, operator, (cutoff, 1.0), previous, current)
    for step in range(2, degree + 1):
        previous, current = next(steps)
        if deflating and step % period == 0:
            overlaps = np.split(backend.gram([x], [previous, current], operator.mass), 2, axis=1)
            for block, overlap in zip((previous, current), overlaps, strict=True):
                backend.combine([x], -locked[:, None] * overlap, block, out=block)
    if not deflating:
        return current, previous, workspace
    return backend.add_columns(locked, x, 1 - locked, current, out=x), previous, current
