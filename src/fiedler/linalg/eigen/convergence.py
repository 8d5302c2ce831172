"""Stopping criteria and error estimates for the iterative eigensolvers."""

import logging
from dataclasses import dataclass

import numpy as np

from fiedler.backends.protocol import Block

_log = logging.getLogger(__name__)

# The contract allows 1e-13 ‖L‖, and ‖L‖ is at least half of the solvers' unit.
ERROR_FLOOR = 4e-14
_MAX_RATE = 0.99
_RATE_WINDOWS = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class StoppingCriterion:
    """Require the k lowest eigenvalues θ of A, each within tol |θ - origin| + ERROR_FLOOR."""

    k: int
    tol: float
    origin: float = 0.0
    n_initial: int = 0  # leading columns that come from a warm start and not from noise

    @property
    def n_checked(self) -> int:
        """The number of leading Ritz values whose error is checked."""
        return max(self.k, self.n_initial + 1 if self.n_initial else 0)

    def compute_tolerances(self, values: np.ndarray) -> np.ndarray:
        """Return the absolute tolerance of each of the `n_checked` leading Ritz values.

        A warm start may lack an eigenvector. Random columns would find it first, so one of them must converge far
        enough to show that its limit is above the k-th value.
        """
        checked = values[: self.n_checked]
        magnitudes = np.abs(checked - self.origin)
        guard_tolerances = np.minimum(0.01 * magnitudes, 0.05 * (checked - values[self.k - 1]))
        return np.maximum(self.tol * magnitudes, guard_tolerances) + ERROR_FLOOR

    def compute_error_ratios(
        self, values: np.ndarray, squared_residuals: np.ndarray, slack: np.ndarray, hidden_fraction: np.ndarray | float
    ) -> np.ndarray:
        """Return each leading value's estimated error over its tolerance. All are at most 1 at convergence.

        The error of a Ritz vector lies outside the block, so that of its value is at most r² / gap. The gap extends
        to the highest value less its `slack`, which is how far it may still fall, and half of the gap is used.
        Without a gap, the block lies inside a cluster, where a lower eigenvector may make up `hidden_fraction` of a
        column's norm. Then r must be small enough to detect it.
        """
        tolerances = self.compute_tolerances(values)
        gap_end = (values - slack).max()
        n = len(tolerances)
        gaps = gap_end - values
        errors = np.divide(squared_residuals, gaps, out=np.full(len(gaps), np.inf), where=gaps > 0)
        by_gap = np.where(gaps[:n] > tolerances, 2 * errors[:n], np.inf)
        # A guard value that could still fall below the k-th value would replace it.
        separations = values[n:] - values[self.k - 1] + tolerances[self.k - 1]
        by_gap[self.k - 1] = np.max(
            errors[n:] / separations * tolerances[self.k - 1], where=gaps[n:] > separations, initial=by_gap[self.k - 1]
        )
        detectable = np.maximum(tolerances, values[:n] - values[self.k - 1]) * hidden_fraction + ERROR_FLOOR
        without_gap = np.sqrt(squared_residuals[:n]) * tolerances / detectable
        return np.minimum(np.minimum(by_gap, without_gap), np.maximum(values[:n], 0)) / tolerances

    def is_clustered(self, values: np.ndarray, squared_residuals: np.ndarray, column: int) -> bool:
        """Check whether a column has converged to an eigenvalue, or a tight cluster, that extends past the block."""
        width = max(self.compute_tolerances(values)[column], 1e-5 * abs(values[column] - self.origin))
        return bool(values[-1] - values[column] <= width and squared_residuals[column] <= width * values[column])


@dataclass(frozen=True)
class SolverResult:
    """The M-orthonormal Ritz vectors at which a solver stopped, and their ascending values."""

    vectors: Block
    values: np.ndarray
    converged: bool
    is_below_min_value: bool = False  # whether it stopped because the values are too small for the method


@dataclass
class StallDetector:
    """Detect an error that has not fallen by 30% in more than `max_stalled_steps` iterations."""

    max_stalled_steps: int
    _min_error: float = np.inf
    _n_stalled: int = 0

    def has_stalled(self, error: float) -> bool:
        """Record the error of one iteration, and return whether the solver has stalled."""
        if error < 0.7 * self._min_error:
            self._min_error = error
            self._n_stalled = 0
        else:
            self._n_stalled += 1
        return self._n_stalled > self.max_stalled_steps


class ConvergenceMonitor:
    """Estimate LOBPCG's errors from each residual's energy rᵀ T r, where the cycle T approximates (A + shift)⁻¹.

    For a high-frequency error, that energy is a far tighter bound than r². A poor cycle underestimates it, but also
    converges slowly, so the rate of convergence gives the safety factor. `inverts` is false for a cycle that only
    smooths.
    """

    def __init__(self, criterion: StoppingCriterion, n: int, *, inverts: bool, max_steps: int) -> None:
        self.should_stop = False
        self._max_steps = max_steps
        self._criterion = criterion
        self._inverts = inverts
        self._hidden_fraction = n**-0.5
        self._stall_detector = StallDetector(max_stalled_steps=24)
        self._history: list[np.ndarray] = []
        self._min_values = np.ones(1)

    def compute_error_ratios(
        self, previous_values: np.ndarray, values: np.ndarray, energies: np.ndarray, shift: float
    ) -> np.ndarray:
        """Return each leading value's error over its tolerance, after a step from `previous_values`.

        `energies` are from before the step, and are those of the active columns. The locked columns remain converged
        unless a newly found eigenvalue has moved them.
        """
        criterion = self._criterion
        tolerances = self._criterion.compute_tolerances(values)
        n_locked = len(values) - len(energies)
        energies = np.pad(energies, (n_locked, 0))
        checked = slice(len(tolerances))
        excess = np.maximum(energies[checked] / tolerances, 1e-100)
        self._history.append(np.append(excess, excess.max()))
        self.should_stop = self._stall_detector.has_stalled(excess.max()) or len(self._history) >= self._max_steps
        # What r² would be if the error lay just beyond the block.
        squared_norms = energies * (values[-1] + shift if self._inverts else 1.0)
        decrease = np.abs(previous_values - values)
        # Each step inside a cluster amplifies any lower eigenvector.
        if criterion.is_clustered(values, squared_norms, len(tolerances) - 1):
            self._hidden_fraction = min(1.5 * self._hidden_fraction, 0.05)
        rates = self._estimate_rates()
        reductions = np.clip(1.5 * rates, 0.1, 1.0)  # by the step just taken
        # Values rise only by rounding, and then show no real gap.
        self._min_values = np.minimum(self._min_values, values)
        slack = np.max([np.sqrt(squared_norms), 2 * decrease, values - self._min_values], axis=0)
        by_gap = criterion.compute_error_ratios(
            values,
            np.pad(reductions, (0, len(values) - len(reductions)), constant_values=1) * squared_norms,
            slack,
            self._hidden_fraction,
        )
        conditions = ((1 + np.sqrt(rates)) / (1 - np.sqrt(rates))) ** 2
        by_rate = np.maximum(reductions * conditions * excess, decrease[checked] / tolerances * rates / (1 - rates)) / 2
        error_ratios = np.maximum(by_gap, np.minimum(by_rate, np.abs(values[checked]) / tolerances))
        error_ratios[:n_locked] = decrease[:n_locked] / tolerances[:n_locked]
        _log.debug(
            "LOBPCG step %d: last value %.4g, error ratio %.3g", len(self._history), values[-1], error_ratios.max()
        )
        return error_ratios

    def _estimate_rates(self) -> np.ndarray:
        """Estimate each error's reduction per step: the worst mean over the last 1, 2, 4, 8 or 16 steps.

        A column at the rounding level stagnates, so no rate is taken as slower than that of the largest error.
        """
        history = self._history
        means = [(history[-1] / history[-1 - steps]) ** (1 / steps) for steps in _RATE_WINDOWS if steps < len(history)]
        rates = np.max(means, axis=0) if len(means) > 1 else np.ones(len(history[-1]))
        return np.minimum(rates[:-1], min(rates[-1], _MAX_RATE))
