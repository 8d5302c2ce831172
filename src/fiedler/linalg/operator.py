"""The operator that all solvers take."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fiedler.backends import backend_of
from fiedler.backends.factor import symmetric_form
from fiedler.backends.interrupts import interruptibly
from fiedler.backends.protocol import Backend, Block, Matrix, PerColumn, Stencil

# The widest ratio of masses at which float32 neither overflows nor underflows in a solver.
_MAX_FLOAT32_MASS_RATIO = 1e14
_MAX_UNINTERRUPTIBLE_ROWS = 3000  # rows


@dataclass(frozen=True, eq=False)
class Pencil:
    """The matrix pencil K = L(weights) + diag(diagonal_shift), positive semidefinite, and M = diag(mass) > 0.

    Every Laplacian here is a pencil. M = D gives the normalized ones and M = I the combinatorial one. Negated weights
    reverse the spectrum. Solvers work with A = M⁻¹K / upper, whose spectrum lies in [0, 1], and with masses that sum
    to 1.

    Attributes
    ----------
    backend : Backend
        The back end that holds `weights`.
    weights : Matrix of shape (n, n)
        The edge weights.
    degrees : ndarray of shape (n,)
        The row sums of `weights`.
    diagonal_shift : ndarray of shape (n,)
        Regularisation and boundary conditions.
    mass : ndarray of shape (n,)
        The diagonal of M.
    upper : float
        An upper bound on the eigenvalues of M⁻¹K.
    depth : int, default=0
        The depth of a breadth-first search. A large depth predicts eigenvalues near 0.
    can_coarsen : bool, default=True
        Whether the lowest eigenvectors are smooth along heavy edges.
    is_composite : bool
        Whether A is several products, which only the Chebyshev solver can apply.
    """

    backend: Backend
    weights: Matrix
    degrees: np.ndarray
    diagonal_shift: np.ndarray
    mass: np.ndarray
    upper: float
    depth: int = 0
    can_coarsen: bool = True
    is_composite: ClassVar[bool] = False
    _operators: dict[np.dtype, Stencil] = field(default_factory=dict, init=False, repr=False)

    @property
    def n(self) -> int:
        """The number of nodes."""
        return len(self.mass)

    @cached_property
    def n_pinned(self) -> int:
        """1 if the constant vector is a null vector, which eigensolvers then keep, exactly, as column 0."""
        return 0 if self.diagonal_shift.any() else 1

    @cached_property
    def total_mass(self) -> float:
        """The trace of M."""
        return float(self.mass.sum())

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The diagonal of A."""
        return (self.degrees + self.diagonal_shift) * self._scale

    @cached_property
    def precisions(self) -> tuple[type, ...]:
        """The back end's dtypes that suit this operator, fastest first."""
        has_cancellation = not self.n_pinned and np.abs(self.diagonal_shift * self._scale).max() > 4
        has_wide_mass_range = self.mass.max() > _MAX_FLOAT32_MASS_RATIO * self.mass.min()
        return self.backend.precisions[-1:] if has_cancellation or has_wide_mass_range else self.backend.precisions

    @cached_property
    def _scale(self) -> np.ndarray:
        return (1 / self.upper) / self.mass

    def get_operator(self, dtype: DTypeLike) -> Stencil:
        """Return A in the back end's form, cached for each dtype."""
        key = np.dtype(dtype)
        if key not in self._operators:
            diagonal_shift = self.diagonal_shift if self.n_pinned else self.diagonal_shift * self._scale
            mass_fractions = self.mass / self.total_mass
            self._operators[key] = self.backend.stencil(self.weights, self._scale, diagonal_shift, mass_fractions, key)
        return self._operators[key]

    def product(
        self, operator: Stencil, x: Block, a: float, b: PerColumn, z: Block = None, c: float = 0.0, *, out: Block
    ) -> Block:
        """Compute out = a A x + b x + c z, given the result of `get_operator`. `out` may be z, but not x."""
        return self.backend.product(operator, x, a, b, z, c, out=out)

    def factorize(self, shift: float) -> Any:
        """Factorise A + shift, for the back end's `solve_factored`."""
        terms = (self.weights, self._scale, self.diagonal + shift)
        if sp.issparse(self.weights) and self.n > _MAX_UNINTERRUPTIBLE_ROWS:
            return interruptibly(self.backend.factorize, *terms)
        return self.backend.factorize(*terms)

    def symmetric_form(self, shift: float = 0.0) -> sp.csr_array:
        """Return M^1/2 (A + shift) M^-1/2, in the calling process."""
        return symmetric_form(self.backend.host_matrix(self.weights), self._scale, self.diagonal + shift)

    def restrict_to(self, nodes: np.ndarray) -> "Pencil":
        """Return the pencil on whole components, numbered as in `nodes`."""
        weights = self.backend.restrict_to(self.weights, nodes)
        diagonal_shift = np.zeros(len(nodes)) if self.n_pinned else self.diagonal_shift.take(nodes)
        vectors = (self.degrees.take(nodes), diagonal_shift, self.mass.take(nodes))
        return Pencil(backend_of(weights), weights, *vectors, self.upper, min(self.depth, len(nodes)), self.can_coarsen)
