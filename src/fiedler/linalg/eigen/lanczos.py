"""Shift-invert block Lanczos, certified by an inertia count: the fastest method for many pairs of a small graph."""

import numpy as np

from fiedler.backends.factor import count_negative, sparse_lu
from fiedler.linalg.eigen.convergence import SolverResult, StoppingCriterion
from fiedler.linalg.operator import Pencil

_BLOCK_SIZE = 4
# An inertia count is reliable only this far from the nearest eigenvalue.
_MIN_GAP = 1e-11


def solve_lanczos(pencil: Pencil, criterion: StoppingCriterion, shift: float, seed: int) -> SolverResult | None:
    """Compute the k lowest eigenpairs from a Krylov space of (A + shift)⁻¹.

    A narrow block may skip an eigenvalue. So a second factorisation counts those below a threshold just above the
    requested ones, and with that count Lehmann's theorem bounds each error.

    Parameters
    ----------
    pencil : Pencil
        The operator.
    criterion : StoppingCriterion
        The number of pairs, and their accuracy.
    shift : float
        A positive shift, small relative to the k-th eigenvalue.
    seed : int
        The seed of the initial block.

    Returns
    -------
    SolverResult or None
        The Ritz pairs, or None if they cannot be certified, as with eigenvalues of high multiplicity.
    """
    k = criterion.k
    space = _KrylovSpace(pencil, shift, seed, capacity=min(4 * criterion.k + 60, pencil.n // 2))
    size = 2 * k + 12
    threshold = 0.0
    count = 0
    while space.grow_to(size):
        size = space.size + k // 4 + _BLOCK_SIZE
        inverses, coefficients, residuals = space.compute_ritz_pairs()
        values = 1 / inverses - shift
        if not count:  # in the widest gap nearby, and nearer its lower end, since the upper may yet fall
            n_below = k + int(np.diff(values[k - 1 : k + _BLOCK_SIZE]).argmax())
            threshold = 0.6 * values[n_below - 1] + 0.4 * values[n_below]
        n_below = int(np.searchsorted(values, threshold - _MIN_GAP))
        inverse_threshold = 1 / (threshold + shift)
        if n_below < max(k, count):
            continue
        corrections = residuals[:, :n_below] / np.sqrt(inverses[:n_below] - inverse_threshold)
        lower_bounds = 1 / np.linalg.eigvalsh(np.diag(inverses[:n_below]) + corrections.T @ corrections)[::-1] - shift
        if (values[:k] - lower_bounds[:k] > 0.9 * criterion.compute_tolerances(values)).any():
            continue
        if (count := count or count_negative(pencil.symmetric_form(-threshold))) == n_below:
            return SolverResult(
                space.build_vectors(coefficients[:, :k], residuals[:, :k] / inverses[:k]), values[:k], True
            )
        if count < n_below:  # the factorisation broke down
            break
    return None


class _KrylovSpace:
    """Orthonormal rows in the symmetric form. The block after the first `size` is the next to be multiplied."""

    def __init__(self, pencil: Pencil, shift: float, seed: int, capacity: int) -> None:
        self._lu = sparse_lu(pencil.symmetric_form(shift))
        self._n_pinned = pencil.n_pinned
        self._root_mass = np.sqrt(pencil.mass / pencil.total_mass)
        self._rows = np.empty((capacity, pencil.n))
        self._projected = np.zeros((capacity, capacity))
        self._rows[0] = self._root_mass
        self._projected[0, 0] = 1 / shift
        self.size = self._n_pinned
        self._append(np.random.default_rng(seed).uniform(-1, 1, (_BLOCK_SIZE, pencil.n)))

    def grow_to(self, size: int) -> bool:
        """Extend the space. Return False if its capacity is too small, or it has no new directions."""
        if size + 2 * _BLOCK_SIZE > len(self._rows):
            return False
        while self.size < size:
            block = slice(self.size, self.size + _BLOCK_SIZE)
            self.size = block.stop
            if (coefficients := self._append(self._lu.solve(self._rows[block].T).T)) is None:
                return False
            self._projected[: len(coefficients), block] = coefficients
        return True

    def compute_ritz_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return descending values, their coefficients in the rows, and their residuals' in the next block."""
        size = self.size
        n_pinned = self._n_pinned
        inverses = np.full(size, self._projected[0, 0])
        coefficients = np.eye(size)
        decomposition = np.linalg.eigh(-self._projected[n_pinned:size, n_pinned:size])
        inverses[n_pinned:] = np.maximum(-decomposition[0], 0.25)
        coefficients[n_pinned:, n_pinned:] = decomposition[1]  # A's spectrum ends at 1
        return inverses, coefficients, self._projected[size : size + _BLOCK_SIZE, :size] @ coefficients

    def build_vectors(self, coefficients: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Form the Ritz vectors. Adding the residuals applies the inverse again, which damps high frequencies."""
        return (self._rows[: self.size + _BLOCK_SIZE].T @ np.vstack([coefficients, residuals])) / self._root_mass[
            :, None
        ]

    def _append(self, new: np.ndarray) -> np.ndarray | None:
        """Orthogonalise `new` into the next block. Return its coefficients in all rows."""
        size = self.size
        norm = np.linalg.norm(new)
        coefficients = np.zeros((size + _BLOCK_SIZE, _BLOCK_SIZE))
        # All but rounding is in the last two blocks.
        for rows in (
            slice(max(size - 2 * _BLOCK_SIZE, 0), size),
            slice(size),
        ):
            coefficients[rows] += (overlaps := self._rows[rows] @ new.T)
            new -= overlaps.T @ self._rows[rows]
        squares, directions = np.linalg.eigh(new @ new.T)
        if not squares[0] > max(1e-5 * squares[-1], (1e-8 * norm) ** 2):
            return None
        self._rows[size : size + _BLOCK_SIZE] = (directions / np.sqrt(squares)).T @ new
        coefficients[size:] = (directions * np.sqrt(squares)).T
        return coefficients
