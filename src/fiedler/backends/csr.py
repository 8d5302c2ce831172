"""Small constructions of SciPy sparse matrices that every layer needs."""

from typing import Any

import numpy as np
import scipy.sparse as sp


def check_indices(indices: Any, size: int, name: str) -> None:
    """Require 0 <= index < size. Neither the kernels nor SciPy's sparse routines check bounds."""
    if indices.size and not 0 <= (lowest := indices.min()) <= (highest := indices.max()) < size:
        raise ValueError(f"{name} must lie from 0 to {size - 1}, and one is {lowest if lowest < 0 else highest}.")


def check_structure(matrix: Any) -> None:
    """Require valid index arrays in a compressed sparse matrix. SciPy's constructors check only their lengths."""
    if not sp.issparse(matrix) or matrix.format not in ("csr", "csc") or matrix.ndim != 2:
        return
    if matrix.indptr[0] != 0 or matrix.indptr[-1] > len(matrix.indices) or (np.diff(matrix.indptr) < 0).any():
        raise ValueError(f"The sparse matrix's indptr must rise from 0 to at most {len(matrix.indices)}.")
    check_indices(matrix.indices[: matrix.nnz], matrix.shape[matrix.format == "csr"], "The sparse matrix's indices")


def frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A contiguous read-only view. Numba would compile a kernel once for writable inputs and again for the others."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def with_entries(pattern: sp.csr_array, entries: np.ndarray) -> sp.csr_array:
    """The matrix with other values in the same places. It shares the pattern's indices."""
    return sp.csr_array((entries, pattern.indices, pattern.indptr), pattern.shape)


def list_entry_rows(part: Any) -> Any:
    """The row of each stored entry, for the rows that any back end gives to a function on its matrix."""
    return part.tocoo(copy=False).row if sp.issparse(part) else part.rows()


def scaled(matrix: sp.csr_array, left: np.ndarray, right: np.ndarray) -> sp.csr_array:
    """diag(left) matrix diag(right). With equal sides, a symmetric matrix stays exactly symmetric.

    >>> scaled(sp.csr_array([[0, 1], [1, 0]]), np.array([1, 2]), np.array([3, 4])).toarray().tolist()
    [[0, 4], [6, 0]]
    """
    return with_entries(matrix, matrix.data * (np.repeat(left, np.diff(matrix.indptr)) * right[matrix.indices]))


def summing(groups: np.ndarray, n_groups: int | None = None, weights: np.ndarray | None = None) -> sp.csc_array:
    """The matrix that adds up the rows of each group, each times its weight.

    >>> (summing(np.array([1, 0, 1])) @ [1, 2, 4]).tolist()
    [2.0, 5.0]
    """
    n = len(groups)
    check_indices(groups, np.iinfo(np.intp).max if n_groups is None else n_groups, "Labels")
    shape = None if n_groups is None else (n_groups, n)
    return sp.csc_array((np.ones(n) if weights is None else weights, groups, np.arange(n + 1)), shape)


def from_lists(indices: np.ndarray, weights: np.ndarray, n_columns: int) -> sp.csr_array:
    """The sorted float64 matrix whose row i has `weights[i]` in the distinct columns `indices[i]`."""
    n, k = indices.shape
    check_indices(indices, n_columns, "Neighbor indices")
    starts = np.arange(n + 1, dtype=np.int32) * np.int32(k)
    matrix = sp.csr_array((weights.astype(float).ravel(), indices.astype(np.int32).ravel(), starts), (n, n_columns))
    matrix.sort_indices()
    return matrix


def blend(forth: sp.csr_array, back: sp.csr_array, mutual: float, union: float) -> sp.csr_array:
    """mutual √(forth ∘ back) + union (forth + back)."""
    return mutual * forth.sqrt().multiply(back.sqrt()) + union * (forth + back)
