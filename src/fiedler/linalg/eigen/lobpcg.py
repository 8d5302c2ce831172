"""LOBPCG with a multigrid preconditioner: the fastest method where the requested eigenvalues are near 0."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from fiedler.backends.protocol import Block
from fiedler.linalg.eigen.convergence import ERROR_FLOOR, ConvergenceMonitor, SolverResult, StoppingCriterion
from fiedler.linalg.eigen.ritz import rayleigh_ritz
from fiedler.linalg.multigrid import Level, MultigridCycle
from fiedler.linalg.operator import Pencil

# The preconditioner inverts A + shift, with the shift this fraction of the block's last value. That costs little
# speed, and keeps nearly disconnected subgraphs from dominating every search direction.
_SHIFT_FRACTION = 0.01
# Inner products of the current vectors are updated by recurrence, and recomputed at least this often.
_RESTART_INTERVAL = 20
_LOCK_GRANULARITY = 16  # columns at a time


def lobpcg(
    levels: list[Level],
    x: Block,
    criterion: StoppingCriterion,
    *,
    max_steps: int,
    last_value: float | None = None,
    n_checks: int = 1,
) -> SolverResult:
    """Minimise the Rayleigh quotient over the vectors x, their preconditioned residuals w and their last steps p.

    Parameters
    ----------
    levels : list of Level
        The multigrid hierarchy of the operator.
    x : Block of shape (n, width)
        The initial vectors. It is overwritten.
    criterion : StoppingCriterion
        The requested accuracy.
    max_steps : int
        The iteration limit.
    last_value : float, default=None
        The block's last Ritz value, or None if the columns after the warm start are still noise.
    n_checks : int, default=1
        The number of consecutive steps that must meet `criterion`.

    Returns
    -------
    SolverResult
        The Ritz pairs.

    References
    ----------
    .. [1] A. V. Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block preconditioned
       conjugate gradient method", SIAM Journal on Scientific Computing 23(2), 2001.
    """
    n_passed = 0
    pencil = levels[0].pencil
    width = x.shape[1]
    cycle = MultigridCycle(
        levels, x.dtype, estimate_initial_shift(levels, width) if last_value is None else _compute_shift(last_value)
    )
    monitor = ConvergenceMonitor(criterion, pencil.n, inverts=levels[-1].is_factorized, max_steps=max_steps)
    basis = _Basis(pencil, cycle, x)
    if last_value is None:
        basis.smooth_noise(max(criterion.n_initial, pencil.n_pinned))
    basis.restart(0)
    while True:
        step = basis.compute_step()
        if not np.isfinite(step.coefficients).all():  # rounding has made the basis rank-deficient
            return SolverResult(x, basis.values, False)
        error_ratios = monitor.compute_error_ratios(basis.values, step.values, step.energies, cycle.shift)
        n_passed = n_passed + 1 if error_ratios.max() <= 1 else 0
        if (converged := n_passed >= n_checks) or monitor.should_stop:
            return SolverResult(pencil.backend.combine(step.blocks, step.coefficients, out=x), step.values, converged)
        basis.apply_step(step, n_converged=int((error_ratios <= 1).argmin()))
        del step  # it references blocks that narrower ones may have replaced


class _Step(NamedTuple):
    """The lowest Ritz pairs in the span of `blocks`, whose mass and energy matrices are `grams`."""

    blocks: list[Block]
    grams: np.ndarray
    values: np.ndarray
    coefficients: np.ndarray
    energies: np.ndarray  # of the residuals before the step


class _Basis:
    """The blocks x, w and p. Converged leading columns are soft-locked: they stay in x, but have no w or p."""

    def __init__(self, pencil: Pencil, cycle: MultigridCycle, x: Block) -> None:
        self._pencil = pencil
        self._backend = pencil.backend
        self._operator = pencil.get_operator(x.dtype)
        self._cycle = cycle
        self._x = x
        self._width = x.shape[1]
        self._epsilon = float(np.finfo(x.dtype).eps)
        self._n_locked = 0
        self._blocks = [self._allocate_block(self._width) for _ in range(3)]

    def smooth_noise(self, n_fixed: int) -> None:
        """Smooth the random columns. Unlike a coarse level's eigenvectors, they contain every low eigenvector."""
        backend = self._backend
        x = self._x
        w, _, work = self._blocks
        noise_mask = (np.arange(self._width) >= n_fixed).astype(float)
        backend.add_columns(
            1 - noise_mask, x, noise_mask * self._cycle.shift, self._cycle(x, out=w, workspace=work), out=x
        )
        backend.combine([x], rayleigh_ritz(self._pencil, x, work)[1], out=x)
        backend.add_columns(
            1 - noise_mask, x, noise_mask * self._cycle.shift, self._cycle(x, out=w, workspace=work), out=x
        )

    def restart(self, n_locked: int) -> None:
        """Discard the last steps, and recompute the Ritz pairs of x."""
        self.values, coefficients = rayleigh_ritz(
            self._pencil, self._x, self._allocate_block(self._width) if self._n_locked else self._blocks[2]
        )
        self._backend.combine([self._x], coefficients, out=self._x)
        self._lock_columns(n_locked)
        self._known_grams = np.stack([np.eye(self._width), np.diag(self.values)])
        self._drift = 0.0
        self._n_steps = 0

    def compute_step(self) -> _Step:
        backend = self._backend
        operator = self._operator
        cycle = self._cycle
        x = self._x
        w, p, work = self._blocks
        n_locked = self._n_locked
        active_values = self.values[self._n_locked :]
        if not 0.02 < cycle.shift / _compute_shift(self.values[-1]) < 5:
            cycle.set_shift(_compute_shift(self.values[-1]))
        active = backend.copy_columns(x, work, n_locked) if n_locked else x
        cycle(backend.product(operator, active, 1.0, -active_values, out=w), out=w, workspace=work)
        blocks = [x, w, p] if self._n_steps else [x, w]
        measured = backend.gram(blocks, [w, backend.product(operator, w, 1.0, 0.0, out=work)], operator.mass)
        overlaps, couplings = (np.diag(half) for half in np.hsplit(measured[n_locked : self._width], 2))
        grams = _assemble_grams(self._known_grams, measured, self._width)
        values, coefficients = _solve_projected_problem(
            grams, self._width, self._pencil.n_pinned, cycle.shift, self._epsilon
        )
        return _Step(blocks, grams, values, coefficients, np.abs(couplings - active_values * overlaps))

    def apply_step(self, step: _Step, n_converged: int) -> None:
        """Update x, whose first `n_converged` columns now meet the criterion."""
        backend = self._backend
        x = self._x
        width = self._width
        blocks, grams, self.values, coefficients, _ = step
        must_unlock = n_converged < self._n_locked
        n_locked = max(self._n_locked, n_converged // _LOCK_GRANULARITY * _LOCK_GRANULARITY)
        if n_locked == 0:
            backend.combine(
                [x], coefficients[:width], backend.combine(blocks[1:], coefficients[width:], out=self._blocks[1]), out=x
            )
        else:
            backend.combine(blocks, coefficients, out=x)
        transform = np.hstack([coefficients, coefficients[:, n_locked:]])
        transform[:width, width:] = 0
        self._known_grams = transform.T @ grams @ transform
        self._n_steps = self._n_steps + 1
        self._drift = (self._drift + self._epsilon) * _measure_cancellation(
            grams, self._known_grams, transform, self._cycle.shift
        )
        if must_unlock or self._drift > self._epsilon**0.3 or self._n_steps == _RESTART_INTERVAL:
            self.restart(0 if must_unlock else n_locked)
        elif n_locked:
            self._lock_columns(n_locked)
            backend.combine(blocks[1:], coefficients[width:, n_locked:], out=self._blocks[1])

    def _lock_columns(self, n_locked: int) -> None:
        if n_locked != self._n_locked:
            self._n_locked = n_locked
            self._blocks = [self._allocate_block(self._width - n_locked) for _ in range(3)]

    def _allocate_block(self, width: int) -> Block:
        return self._backend.empty(self._pencil.n, width, self._x.dtype)


def _measure_cancellation(grams: np.ndarray, known_grams: np.ndarray, transform: np.ndarray, shift: float) -> float:
    """Return the growth of rounding errors in the recurrence: the ratio of a new vector's terms to their sum."""
    terms, energies = (np.diag(pair[1]) + shift * np.diag(pair[0]) for pair in (grams, known_grams))
    summed = terms @ transform**2
    return float(np.max(summed / np.maximum(energies, 1e-16 * summed + 1e-300)))


def _compute_shift(last_value: float) -> float:
    return max(_SHIFT_FRACTION * last_value, ERROR_FLOOR)


def estimate_initial_shift(levels: list[Level], width: int) -> float:
    """Estimate the preconditioner's shift. A coarse level's diagonal gives the magnitude of the block's last value."""
    diagonal = next(level.pencil.diagonal for level in reversed(levels) if level.pencil.n > width)
    return _compute_shift(float(np.partition(diagonal, width)[width]) * width / len(diagonal))


def _assemble_grams(known_grams: np.ndarray, measured: np.ndarray, width: int) -> np.ndarray:
    """Build the mass and energy matrices of [x, w, p], from those of [x, p] and the products of all with [w, A w]."""
    size = len(measured)
    new = slice(width, width + measured.shape[1] // 2)
    grams = np.empty((2, size, size))
    old = np.r_[:width, new.stop : size]
    grams[:, old[:, None], old] = known_grams
    for gram, columns in zip(grams, np.hsplit(measured, 2), strict=True):
        gram[:, new], gram[new, :] = columns, columns.T
        gram[new, new] = (columns[new] + columns[new].T) / 2
    return grams


def _solve_projected_problem(
    grams: np.ndarray, width: int, n_pinned: int, shift: float, epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `width` lowest Ritz values in the basis, and the coefficients of their vectors.

    The basis is made orthonormal in energy, not in mass. There the preconditioned residuals are nearly orthogonal
    to the vectors already, so float32 products suffice and no pass over the blocks is needed.
    """
    mass = grams[0]
    energy = grams[1] + shift * grams[0]
    squared_norms = np.maximum(np.diag(energy), 0)
    scale = np.divide(1, np.sqrt(squared_norms), out=np.zeros_like(squared_norms), where=squared_norms > 0)
    cosines = energy * scale * scale[:, None]
    overlap = cosines[:width, width:]
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(cosines[width:, width:] - overlap.T @ overlap, tol=epsilon**0.6)
    whiten = np.eye(len(mass), width + rank)
    whiten[width:] = 0
    if rank:
        whiten[width + order[:rank] - 1, width:] = np.triu(scipy.linalg.lapack.dtrtri(factor[:rank, :rank])[0])
        whiten[:width, width:] = -overlap @ whiten[width:, width:]
    whiten = scale[:, None] * whiten[:, n_pinned:]
    inverses, directions = np.linalg.eigh(whiten.T @ mass @ whiten)
    inverses = inverses[::-1][: width - n_pinned]
    directions = directions[:, ::-1][:, : width - n_pinned]
    inverses = np.where(inverses > 0, inverses, np.nan)
    coefficients = np.hstack([np.eye(len(mass), n_pinned), whiten @ directions / np.sqrt(inverses)])
    return np.concatenate([np.zeros(n_pinned), 1 / inverses - shift]), coefficients
