"""Filters as Chebyshev series in s (L + s)⁻¹, for responses that are constant far below the highest frequency.

Hubs, sliver triangles and long diffusion times need a polynomial in L of very high degree. This variable maps all high
frequencies to a short interval, so its series stays short, but each term costs a linear solve.
"""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np

from fiedler.linalg.cg import LinearSystem
from fiedler.linalg.operator import Pencil
from fiedler.signal.chebyshev import Response, fit_chebyshev_series

MAX_SOLVES = 256
_MIN_SOLVE_TOL = 1e-13


@dataclass(frozen=True)
class ResolventSeries:
    """g(λ) ≈ Σ cⱼ Tⱼ(t), where t is affine in shift / (λ + shift), and falls from 1 to -1 on [0, upper]."""

    shift: float
    upper: float
    coefficients: np.ndarray

    @classmethod
    def fit(cls, response: Response, upper: float, tol: float) -> "ResolventSeries | None":
        """Fit the shortest series within tol max |g|, or return None if it needs over `MAX_SOLVES` terms."""
        best = None
        for shift in upper * 4.0 ** -np.arange(1, 20):
            series = fit_chebyshev_series(
                partial(_evaluate_transformed_response, response, shift, upper), 1.0, tol, 8 * MAX_SOLVES
            )
            if series is not None and (best is None or len(series) <= len(best.coefficients)):
                best = cls(shift, upper, series)
            elif best is not None:
                break
        return best if best is not None and len(best.coefficients) <= MAX_SOLVES else None

    def apply(self, pencil: Pencil, columns: np.ndarray, tol: float) -> np.ndarray:
        """Apply the series to each column, with one linear solve for each term."""
        logging.getLogger(__name__).info("Filtering with %d linear solves", len(self.coefficients) - 1)
        # An error made in one term grows at most in proportion to the number of terms that follow.
        magnitudes = np.abs(self.coefficients)
        diagonal_shift = self.shift * pencil.mass
        ratio = self.shift / self.upper
        solve_tol = max(
            tol * magnitudes.sum() / (8 * magnitudes @ np.arange(1, len(magnitudes) + 1) ** 2), _MIN_SOLVE_TOL
        )
        system = LinearSystem(pencil.weights, diagonal_shift, columns.shape[1], depth=pencil.depth)
        total = self.coefficients[0] * columns
        previous = None
        current = columns
        for coefficient in self.coefficients[1:]:
            solution = system.solve(diagonal_shift[:, None] * current, tol=solve_tol).values
            product = 2 * (1 + ratio) * solution - (1 + 2 * ratio) * current
            previous, current = current, product if previous is None else 2 * product - previous
            total += coefficient * current
        return total


def _evaluate_transformed_response(response: Response, shift: float, upper: float, fraction: np.ndarray) -> np.ndarray:
    """Evaluate `response` at the frequencies where (1 + t) / 2 equals `fraction`."""
    return response(shift * upper * (1 - fraction) / (shift + fraction * upper))
