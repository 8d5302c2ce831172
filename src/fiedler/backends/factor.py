"""An operator as one explicit matrix, and its sparse factorisation."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import SuperLU, splu

from fiedler.backends.csr import scaled


def symmetric_form(weights: sp.csr_array, scale: np.ndarray, diagonal: np.ndarray) -> sp.csr_array:
    """diag(diagonal) - S^1/2 W S^1/2, which is similar to diag(diagonal) - S W for S = diag(scale)."""
    root = np.sqrt(scale)
    return scaled(weights, -root, root) + sp.diags_array(diagonal, format="csr")


def sparse_lu(symmetric: sp.csr_array) -> SuperLU:
    """Pivots stay on the diagonal unless they are 0. Narrow panels suit the small supernodes of a sparse graph."""
    return splu(symmetric.T, "MMD_AT_PLUS_A", 0, relax=1, panel_size=4, options={"SymmetricMode": True})


def count_negative(symmetric: sp.csr_array) -> int:
    """How many eigenvalues are negative, which by Sylvester's law is how many pivots are; or -1 if a pivot is 0."""
    try:
        lu = sparse_lu(symmetric)
    except RuntimeError:
        return -1
    return int(np.count_nonzero(lu.U.diagonal() < 0)) if np.array_equal(lu.perm_r, lu.perm_c) else -1


class Factor:
    """Solves (diag(diagonal) - diag(scale) W) x = b, where that operator is positive definite."""

    def __init__(self, weights: sp.csr_array, scale: np.ndarray, diagonal: np.ndarray) -> None:
        self._terms, self.root = (weights, scale, diagonal), np.sqrt(scale.min() / scale)[:, None]
        self.lu = sparse_lu(symmetric_form(*self._terms))

    def __reduce__(self) -> tuple[Any, ...]:
        return Factor, self._terms

    def solve(self, rhs: np.ndarray) -> np.ndarray:
        return self.lu.solve(rhs * self.root) / self.root
