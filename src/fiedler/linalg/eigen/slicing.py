"""Spectrum slicing: the fallback for clustered eigenvalues, where residuals show no gap that could bound the error.

A Ritz value is an upper bound on its eigenvalue. By Sylvester's law of inertia, factorising A - σ counts the
eigenvalues below σ, which gives lower bounds. Where the two are too far apart, inverse iteration at the lower bound
brings the Ritz value down.
"""

import numpy as np

from fiedler.backends.factor import count_negative, sparse_lu
from fiedler.backends.interrupts import interruptibly
from fiedler.backends.protocol import Block
from fiedler.linalg.eigen.convergence import ERROR_FLOOR, SolverResult, StoppingCriterion
from fiedler.linalg.eigen.ritz import compute_ritz_pairs
from fiedler.linalg.operator import Pencil

_MAX_SHIFTS = 8  # for one eigenvalue
_STEPS_PER_SHIFT = 3
_SHIFT_PRECISION = 1.1  # bisection finds the distance from a Ritz value to its eigenvalue within this factor


def slice_spectrum(pencil: Pencil, x: Block, criterion: StoppingCriterion) -> SolverResult:
    """Refine the float64 Ritz vectors x in place, until inertia counts prove that their values meet `criterion`."""
    slicer = _Slicer(pencil, pencil.backend.to_host(x))
    converged = all(slicer.certify(index, criterion) for index in range(pencil.n_pinned, criterion.k))
    pencil.backend.set_columns(x, slicer.vectors / slicer.root_mass)
    return SolverResult(pencil.backend.set_columns(x, np.ones((1, pencil.n_pinned))), slicer.values, converged)


class _Slicer:
    """Ritz pairs of the pencil's symmetric form, and a lower bound on each eigenvalue."""

    def __init__(self, pencil: Pencil, x: np.ndarray) -> None:
        self._pencil = pencil
        self._matrix = pencil.symmetric_form()
        self._width = x.shape[1]
        self.root_mass = np.sqrt(pencil.mass / pencil.total_mass)[:, None]
        self._lower_bounds = np.full(self._width, -ERROR_FLOOR / 2)
        self._project(x * self.root_mass)

    def certify(self, index: int, criterion: StoppingCriterion) -> bool:
        """Bring a Ritz value within its tolerance. The lower ones must be certified already."""
        for _ in range(_MAX_SHIFTS):
            value = self.values[index]
            min_distance = 0.9 * criterion.compute_tolerances(self.values)[index]
            if self._is_lower_bound(value - min_distance, index):
                return True
            max_distance = value - self._lower_bounds[index]
            while max_distance > _SHIFT_PRECISION * min_distance:
                middle = np.sqrt(min_distance * max_distance)
                min_distance, max_distance = (
                    (min_distance, middle) if self._is_lower_bound(value - middle, index) else (middle, max_distance)
                )
            self._iterate_inverse(self._lower_bounds[index])
        return False

    def _is_lower_bound(self, shift: float, index: int) -> bool:
        if shift > self._lower_bounds[index]:
            count = interruptibly(count_negative, self._pencil.symmetric_form(-shift))
            if count >= 0:
                self._lower_bounds[count:] = np.maximum(self._lower_bounds[count:], shift)
        return bool(shift <= self._lower_bounds[index])

    def _iterate_inverse(self, shift: float) -> None:
        factors = interruptibly(sparse_lu, self._pencil.symmetric_form(-shift))
        for _ in range(_STEPS_PER_SHIFT):
            self._project(np.hstack([self.vectors, factors.solve(self.vectors)]))

    def _project(self, columns: np.ndarray) -> None:
        """Keep the lowest Ritz pairs in the span of the columns."""
        basis = np.linalg.qr(columns)[0]
        values, coefficients = compute_ritz_pairs(
            np.eye(basis.shape[1]), basis.T @ (self._matrix @ basis), self._pencil.n_pinned
        )
        self.values = values[: self._width]
        self.vectors = basis @ coefficients[:, : self._width]
