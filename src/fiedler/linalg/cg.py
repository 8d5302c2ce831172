"""Preconditioned conjugate gradients for (L + diag(diagonal_shift)) X = B, on all columns in one pass."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from fiedler.backends import backend_of
from fiedler.backends.blas import serial_blas
from fiedler.backends.protocol import Block, Coarsening, Matrix
from fiedler.linalg.errors import ConvergenceError
from fiedler.linalg.multigrid import MultigridCycle, coarsen
from fiedler.linalg.operator import Pencil

_log = logging.getLogger(__name__)

Preconditioner = Literal["auto", "diagonal", "multilevel", "direct"]

_MAX_BLOCK_WIDTH = 32
_MAX_STEPS = 150
# The greatest depth at which a graph counts as an expander, or as points in many dimensions.
_MAX_LOW_DIAMETER_DEPTH = 16
# Keeps the coarsest factorisation from meeting a pivot that has rounded to 0.
_SHIFT: dict[type, float] = {np.float32: 1e-10, np.float64: 1e-14}
# A residual this small relative to the solution is the rounding error of the solution.
_ROUNDING = 2e-15
# The largest error reduction requested of one run in float32.
_FLOAT32_GAIN = 1e-6
_MIN_REFINED_TOL = 1e-10


class LinearSolution(NamedTuple):
    """The solution of K X = B.

    Attributes
    ----------
    values : Block of shape (n, n_columns)
        X.
    residuals : Block of shape (n, n_columns)
        B - K X with each row divided by K's diagonal, in the units of `values`.
    n_steps : int
        The number of iterations.
    tol : float
        The tolerance that was met.
    """

    values: Block
    residuals: Block
    n_steps: int
    tol: float


def solve(
    weights: Matrix,
    diagonal_shift: np.ndarray,
    rhs: Block,
    *,
    tol: float,
    depth: int,
    preconditioner: Preconditioner = "auto",
) -> LinearSolution:
    """Solve K X = B for K = L(weights) + diag(diagonal_shift).

    Each column's error e meets √(eᵀKe) ≤ tol √(xᵀKx), as estimated from its float64 residual and the smallest
    eigenvalue that the iteration met, unless that residual is already at the rounding level.

    Parameters
    ----------
    weights : Matrix of shape (n, n)
        The edge weights.
    diagonal_shift : ndarray of shape (n,)
        Non-negative, and positive somewhere in every component.
    rhs : Block of shape (n, n_columns)
        B.
    tol : float
        The relative error in the energy norm.
    depth : int
        The depth of a breadth-first search. It affects only the running time.
    preconditioner : {"auto", "diagonal", "multilevel", "direct"}, default="auto"
        The first preconditioner to try. It affects only the running time.

    Returns
    -------
    LinearSolution
        X and its residuals.

    Raises
    ------
    ConvergenceError
        If K is too close to singular.

    References
    ----------
    .. [1] M. R. Hestenes and E. Stiefel, "Methods of conjugate gradients for solving linear systems", Journal of
       Research of the National Bureau of Standards 49(6), 1952.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> edge = csr_array([[0.0, 1.0], [1.0, 0.0]])
    >>> solve(edge, np.array([1.0, 0.0]), np.array([[0.0], [1.0]]), tol=1e-8, depth=1).values.round(6).ravel()
    array([1., 2.])
    """
    return LinearSystem(weights, diagonal_shift, rhs.shape[1], depth=depth, preconditioner=preconditioner).solve(
        rhs, tol=tol
    )


def _choose_preconditioner(pencil: Pencil) -> Preconditioner:
    if pencil.n <= 200:
        return "direct"
    # Without coarsening the alternative is a factorisation, which fills in on a low-diameter graph.
    has_low_diameter = pencil.depth <= (2 if isinstance(pencil.backend, Coarsening) else _MAX_LOW_DIAMETER_DEPTH)
    return "diagonal" if has_low_diameter or (pencil.diagonal_shift > 0.02 * pencil.mass).all() else "multilevel"


def _generate_preconditioners(pencil: Pencil, first: Preconditioner) -> Iterator[tuple[Callable[..., Block], type]]:
    """Yield preconditioners in fallback order, each with the precision to use it in."""
    if first == "diagonal":
        yield lambda rhs, out: rhs, pencil.precisions[0]
    if first != "direct" and len(levels := coarsen(pencil)) > 1:
        if pencil.depth <= _MAX_LOW_DIAMETER_DEPTH:  # its coarse levels are too dense to be worth a second visit
            levels = [replace(level, is_visited_twice=False) for level in levels]
        yield from ((MultigridCycle(levels, dtype, _SHIFT[dtype]), dtype) for dtype in pencil.precisions)
    yield MultigridCycle(coarsen(pencil, exact=True), np.float64, _SHIFT[np.float64]), np.float64
    raise ConvergenceError("No method solved the linear system to the requested tol: the matrix is nearly singular.")


class LinearSystem:
    """A preconditioned system, reusable for right-hand sides of about `n_columns` columns.

    The other parameters are those of `solve`.
    """

    def __init__(
        self,
        weights: Matrix,
        diagonal_shift: np.ndarray,
        n_columns: int,
        *,
        depth: int,
        preconditioner: Preconditioner = "auto",
    ) -> None:
        backend = backend_of(weights)
        width = backend.padded(min(n_columns, _MAX_BLOCK_WIDTH))
        n_bytes = 8 * len(diagonal_shift) * (3 * n_columns + 10 * width)
        backend.require_memory(n_bytes, f"Solving for {n_columns:,} columns", "Reduce the number of columns.")
        degrees = backend.row_sums(weights)
        # With the diagonal as the mass, the pencil's operator is already the diagonally preconditioned one.
        pencil = self._pencil = Pencil(backend, weights, degrees, diagonal_shift, degrees + diagonal_shift, 2.0, depth)
        if preconditioner == "auto":
            preconditioner = _choose_preconditioner(pencil)
        settings = _generate_preconditioners(pencil, preconditioner)
        self._runs = (_ConjugateGradients(pencil, *setting, width) for setting in settings)
        self._run = next(self._runs)
        self._width = width
        self._n_steps = 0

    def solve_until(
        self, rhs: Block, measure_error: Callable[[LinearSolution], float], *, tol: float
    ) -> LinearSolution:
        """Solve to `tol`, then to ever smaller ones while measure_error(solution) exceeds 1.

        The energy norm overlooks small scores and light edges, so a caller that needs those measures them itself.
        The last solution is returned even if its error is still too large.
        """
        solution = self.solve(rhs, tol=tol)
        with suppress(ConvergenceError):
            while tol > _MIN_REFINED_TOL and (error_ratio := measure_error(solution)) > 1:
                tol = max(tol / (2 * min(error_ratio, 1e3)), _MIN_REFINED_TOL)
                solution = self.solve(rhs, tol=tol, start=solution.values)
        return solution

    def solve(self, rhs: Block, *, tol: float, start: Block | None = None) -> LinearSolution:
        """Solve for `rhs` to `tol`, from the initial guess `start` or from zero."""
        backend = self._pencil.backend
        n, n_columns = rhs.shape
        width = self._width
        self._n_steps = 0
        b, x, r = (backend.empty(n, width, np.float64) for _ in range(3))
        # A run that breaks down may overflow. That is detected, and the next fallback replaces it.
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            if n_columns <= width:
                self._solve_batch(rhs, start, b, x, r, tol)
                return LinearSolution(x[:, :n_columns], r[:, :n_columns], self._n_steps, tol)
            values = backend.zeros(n, n_columns)
            residuals = backend.zeros(n, n_columns)
            for first in range(0, n_columns, width):
                count = min(width, n_columns - first)
                batch = slice(first, first + count)
                self._solve_batch(rhs[:, batch], None if start is None else start[:, batch], b, x, r, tol)
                values[:, batch] = x[:, :count]
                residuals[:, batch] = r[:, :count]
        return LinearSolution(values, residuals, self._n_steps, tol)

    def _solve_batch(self, rhs: Block, start: Block | None, b: Block, x: Block, r: Block, tol: float) -> None:
        """Fill in x and r by runs of conjugate gradients, with the next preconditioner whenever one fails."""
        pencil = self._pencil
        backend = self._pencil.backend
        zeros = np.zeros((1, self._width))
        operator = pencil.get_operator(np.float64)
        backend.set_columns(x, zeros)
        if rhs.shape[1] < self._width:
            backend.set_columns(b, zeros)
        backend.copy_columns(backend.scale_rows(1 / (pencil.upper * pencil.mass), backend.set_columns(b, rhs)), r)
        norms = np.sqrt(backend.column_dots(r, r, operator.mass))
        energies = zeros[0]
        last_error_ratio = np.inf
        if start is not None:
            norms, energies = self._measure_residual(b, backend.set_columns(x, start), r)
        while norms.any():
            # At unit length, no column leaves float32's range.
            run = self._run
            inverse = _divide_or_zero(np.ones(self._width), norms)
            error_ratio = run.start(backend.add_columns(inverse, r, 0.0, r, out=r), energies * (tol * inverse) ** 2)
            if error_ratio <= 1:
                backend.add_columns(norms, r, 0.0, r, out=r)
                break
            if error_ratio > last_error_ratio / 4 or not run.finish(tol):
                self._run = next(self._runs)
                error_ratio = np.inf
            self._n_steps += run.n_steps
            last_error_ratio = error_ratio
            _log.debug("%d steps in %s, amplification %.3g", run.n_steps, run.x.dtype, run.amplification)
            if np.isfinite(backend.column_dots(run.x, run.x, run.operator.mass)).all():
                backend.add_columns(1.0, x, norms, backend.copy_columns(run.x, r), out=x)
            norms, energies = self._measure_residual(b, x, r)
        backend.add_columns(pencil.upper, r, 0.0, r, out=r)

    def _measure_residual(self, b: Block, x: Block, r: Block) -> tuple[np.ndarray, np.ndarray]:
        """Fill in r = b - A x. Return its column norms, as 0 where they are only rounding, and the energies of x."""
        backend = self._pencil.backend
        operator = self._pencil.get_operator(np.float64)
        backend.product(operator, x, -1.0, 0.0, b, 1.0, out=r)
        squares, solution_squares, energies = (
            backend.column_dots(*pair, operator.mass) for pair in ((r, r), (x, x), (x, b))
        )
        is_above_rounding = squares > _ROUNDING**2 * solution_squares
        # A product, unlike a selection, keeps the NaN of a run that broke down.
        return np.sqrt(squares) * is_above_rounding, energies


class _ConjugateGradients:
    """Conjugate gradients from zero in one precision. Each column has its own step lengths."""

    def __init__(self, pencil: Pencil, precondition: Callable[..., Block], dtype: type, width: int) -> None:
        self.backend = pencil.backend
        self.operator = pencil.get_operator(dtype)
        self._precondition = precondition
        self.x, self._r, self._p, self._image = (self.backend.empty(pencil.n, width, dtype) for _ in range(4))
        self.amplification = 1.0  # the inverse of the smallest preconditioned Rayleigh quotient met

    def start(self, residual: Block, tolerances: np.ndarray) -> float:
        """Set a new residual. Return the worst column's squared error as a multiple of its tolerance."""
        backend = self.backend
        self._tolerances = tolerances
        self.n_steps = 0
        backend.set_columns(self.x, np.zeros((1, len(tolerances))))
        backend.copy_columns(self._precondition(backend.copy_columns(residual, self._r), out=self._image), self._p)
        self._rz = backend.column_dots(self._r, self._p, self.operator.mass)
        errors = np.abs(self._rz) * self.amplification
        return float(_divide_or_zero(errors, tolerances).max()) if (tolerances[errors != 0] > 0).all() else np.inf

    def finish(self, tol: float) -> bool:
        """Iterate, and return whether the error met the tolerance."""
        backend = self.backend
        mass = self.operator.mass
        x = self.x
        r = self._r
        p = self._p
        image = self._image
        gain = max(tol, _FLOAT32_GAIN) if x.dtype == np.float32 else tol
        rz = self._rz
        p_norms = self._rz
        energies = np.zeros(len(self._rz))
        active = self._rz != 0
        while self.n_steps < _MAX_STEPS:
            curvatures = backend.column_dots(p, backend.product(self.operator, p, 1.0, 0.0, out=image), mass)
            if not ((curvatures > 0) & (rz > 0))[active].all():
                return False
            steps = np.where(active, _divide_or_zero(rz, curvatures), 0.0)
            backend.add_columns(1.0, x, steps, p, out=x)
            backend.add_columns(1.0, r, -steps, image, out=r)
            z = self._precondition(r, out=image)
            self.n_steps += 1
            energies += steps * rz
            inverse_quotients = np.where(active, _divide_or_zero(p_norms, curvatures), 0.0)
            self.amplification = max(self.amplification, inverse_quotients.max())
            previous = rz
            rz = backend.column_dots(r, z, mass)
            # Stricter than the tolerance, so that the float64 check seldom disagrees.
            active &= ~(1.5 * np.abs(rz) * self.amplification <= np.maximum(self._tolerances, gain**2 * energies))
            if not active.any():
                return True
            betas = np.where(active, _divide_or_zero(rz, previous), 0.0)
            backend.add_columns(1.0, z, betas, p, out=p)
            p_norms = rz + betas**2 * p_norms
        return False


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0)
