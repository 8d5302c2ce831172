"""The dense eigensolver, for small graphs and for a large fraction of the spectrum."""

from contextlib import suppress

import numpy as np
import scipy.linalg

from fiedler.backends.interrupts import interruptibly
from fiedler.backends.memory import require_memory
from fiedler.linalg.eigen.result import Eigenpairs
from fiedler.linalg.operator import Pencil

_MAX_UNINTERRUPTIBLE_ROWS = 2000  # up to this size, LAPACK takes under a second


def estimate_dense_bytes(pencil: Pencil) -> int:
    """Return the peak memory of `solve_dense`."""
    return 5 * 8 * pencil.n**2


def solve_dense(pencil: Pencil, k: int) -> Eigenpairs:
    """Compute the k lowest eigenpairs with LAPACK."""
    require_memory(estimate_dense_bytes(pencil), f"Computing k={k:,} of {pencil.n:,} eigenpairs", "Reduce k.")
    sparse = pencil.symmetric_form()
    root_mass = np.sqrt(pencil.mass / pencil.total_mass)
    matrix = sparse.toarray()
    if pencil.n_pinned:  # move the known null vector clear of any value that rounds to 0
        matrix -= np.outer(root_mass, root_mass)
    values, vectors = _call_lapack(matrix, k)
    values = np.maximum(values[:k], 0)
    vectors = vectors[:, :k]
    if pencil.n_pinned:
        vectors[:, 0] = root_mass
    residuals = np.linalg.norm(sparse @ vectors - vectors * values, axis=0)
    return Eigenpairs(values * pencil.upper, vectors / root_mass[:, None], residuals * pencil.upper, "dense")


def _call_lapack(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute at least the k lowest eigenpairs. SciPy can compute a subset, but holds the GIL."""
    if len(matrix) > _MAX_UNINTERRUPTIBLE_ROWS:
        return interruptibly(np.linalg.eigh, matrix)
    if 5 * k < len(matrix):
        with suppress(np.linalg.LinAlgError):  # its inverse iteration can fail in a tight cluster
            return scipy.linalg.eigh(matrix, subset_by_index=(0, k - 1), driver="evx")
    return np.linalg.eigh(matrix)
