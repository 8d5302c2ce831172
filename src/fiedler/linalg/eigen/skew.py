"""The largest eigenvalues of a skew-symmetric matrix, in real arithmetic."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_for
from fiedler.backends.csr import with_entries
from fiedler.backends.protocol import Block, PerColumn, Stencil
from fiedler.linalg.eigen.approximate import apply_chebyshev_filter, pair_with_product
from fiedler.linalg.eigen.dispatch import compute_lowest_eigenpairs
from fiedler.linalg.eigen.initialization import create_initial_block
from fiedler.linalg.eigen.result import Eigenpairs
from fiedler.linalg.operator import Pencil

_POWER_STEPS = 6
_MARGIN = 1.9  # over the power method's estimate, which is too low
_MAX_GROWTH = 9.0  # between orthogonalisations, as a logarithm
_MIN_SIGNAL_RATIO = 1.02  # times the noise level: the smallest eigenvalue that must converge


@dataclass(frozen=True, eq=False)
class SkewPencil(Pencil):
    """The operator A = I + T², with T = -M⁻¹N / upper for skew-symmetric weights N. `diagonal_shift` is -`degrees`.

    T has eigenvalues ±iλ / upper. Each such pair gives A the double eigenvalue 1 - (λ / upper)².
    """

    is_composite: ClassVar[bool] = True
    _scratch: dict[tuple, Block] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def n_pinned(self) -> int:
        """Always 0: A has no known null vector."""
        return 0

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The diagonal of A."""
        return 1 - self._scale * (with_entries(self.weights, self.weights.data**2) @ self._scale)

    def product(
        self, operator: Stencil, x: Block, a: float, b: PerColumn, z: Block = None, c: float = 0.0, *, out: Block
    ) -> Block:
        """Compute out = a A x + b x + c z by two products with T."""
        backend = self.backend
        key = (x.shape[1], x.dtype)
        if key not in self._scratch:
            self._scratch[key] = backend.empty(self.n, *key)
        intermediate = backend.product(operator, x, 1.0, 0.0, out=self._scratch[key])
        backend.product(operator, intermediate, a, 0.0, z, c, out=out)
        return backend.add_columns(1.0, out, a + b, x, out=out)

    def symmetric_form(self, shift: float = 0.0) -> sp.csr_array:
        """Return M^1/2 (A + shift) M^-1/2."""
        skew = super().symmetric_form() - sp.diags_array(self.diagonal)
        return skew @ skew + (1 + shift) * sp.eye_array(self.n, format="csr")


def compute_skew_eigenpairs(net: sp.csr_array, mass: np.ndarray, k: int, *, tol: float, seed: int) -> Eigenpairs:
    """Compute the k largest λ with i N f = ±λ M f, each twice.

    Parameters
    ----------
    net : csr_array of shape (n, n)
        The skew-symmetric matrix N.
    mass : ndarray of shape (n,)
        The diagonal of M.
    k : int
        The number of values.
    tol : float
        The relative tolerance of λ².
    seed : int
        The seed of the initial block.

    Returns
    -------
    Eigenpairs
        The values, real vectors that span the planes of f and its conjugate, and the residuals of -(M⁻¹N)².
    """
    pencil = _build_pencil(net, mass)
    # The filter damps all of [cutoff, 1], so it is fast only if the spectrum fills that range.
    radius = _MARGIN * _estimate_spectral_radius(pencil, seed)
    while True:
        pencil = replace(pencil, upper=radius)
        eigenpairs = compute_lowest_eigenpairs(pencil, k, tol=tol, origin=radius, seed=seed)
        if eigenpairs.values[0] > 0:  # otherwise A was not positive, and the solver clipped its values at 0
            values = radius * np.sqrt(np.maximum(1 - eigenpairs.values / radius, 0))
            return replace(
                eigenpairs,
                values=values,
                vectors=pencil.backend.to_host(eigenpairs.vectors),
                residuals=eigenpairs.residuals * radius,
            )
        radius *= 2


def approximate_skew_eigenpairs(
    net: sp.csr_array, mass: np.ndarray, k: int, noise: float, *, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the values and vectors of `compute_skew_eigenpairs`, for masses of at least the row sums of |N|.

    Only those above `noise` are accurate. Resolving the clustered ones below it would take ten times the work.
    """
    pencil = _build_pencil(net, mass)
    backend = pencil.backend
    dtype = pencil.precisions[0]
    width = pencil.backend.padded(k + 2)
    pair = pair_with_product(pencil, create_initial_block(pencil, width, dtype, None, seed))
    # Relative to the noise, an eigenvector must grow from 1 / √n of a random column until it dominates the column.
    required_growth = np.log(pencil.n) / 2 + 2.5
    floors = list[float]()
    steps = list[int]()
    floor = noise
    largest = 1.0
    smallest = 1.0
    while (
        remaining := required_growth - np.log(np.cosh(steps * _compute_growth_rate(smallest, np.array(floors)))).sum()
    ) > 0:
        count = min(
            _MAX_GROWTH // _compute_growth_rate(largest, floor),
            np.ceil((remaining + 1) / _compute_growth_rate(smallest, floor)),
        )
        # A larger eigenvalue may still be undetected, so an iteration at most doubles the total degree.
        count = int(max(min(count, sum(steps) or count), 1))
        ritz_values, pair = apply_chebyshev_filter(pencil, pair, 1 - floor**2, count)
        values = np.sqrt(np.maximum(1 - ritz_values, 0))
        floors = [*floors, floor]
        steps = [*steps, count]
        floor = max(noise, values[-1])
        largest = values[0]
        smallest = values[k - 1]
    return values[:k], backend.to_host(pair[0])[:, :k].astype(np.float64)


def _compute_growth_rate(value: float, floors: np.ndarray | float) -> np.ndarray:
    """Return the log of an eigenvalue's gain in each step of a filter that damps all values below the floor."""
    return 2 * np.arccosh(np.maximum(value / floors, _MIN_SIGNAL_RATIO))


def _build_pencil(net: sp.csr_array, mass: np.ndarray) -> SkewPencil:
    backend = backend_for(len(mass), net.nnz)
    sums = backend.row_sums(net)
    return SkewPencil(backend, net, sums, -sums, mass, 1.0, can_coarsen=False)


def _estimate_spectral_radius(pencil: SkewPencil, seed: int) -> float:
    """Estimate the spectral radius from below, by the power method."""
    backend = pencil.backend
    n = pencil.n
    dtype = pencil.precisions[0]
    operator = pencil.get_operator(dtype)
    width = backend.padded(4)
    x = backend.random(n, width, dtype, seed)
    image = backend.empty(n, width, dtype)
    growth = 1.0
    for _ in range(_POWER_STEPS):
        backend.product(operator, x, 1 / growth, 0.0, out=image)
        x, image, growth = image, x, float(np.sqrt(backend.column_dots(image, image, operator.mass).sum()))
    return growth
