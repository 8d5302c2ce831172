"""Find rows that are identical, or nearly so."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fiedler.graph.places import fetched, map_rows

_SCREENING_COLUMNS = 24
_CROWDED_DIVISOR = 4  # near-duplicates matter once they take a quarter of a neighbour list
_CHUNK_ENTRIES = 2**15
_GPU_CHUNK_ENTRIES = 2**24


class DistinctRows(NamedTuple):
    """X[first] are the distinct rows in order of appearance, X[first][inverse] is X, and `counts` are their copies."""

    first: np.ndarray
    inverse: np.ndarray
    counts: np.ndarray


def distinct_rows(X: Any) -> DistinctRows:
    """Group equal rows of an array, CSR array or `Resident` by a 64-bit hash of their values.

    >>> distinct_rows(np.array([[1, 2], [3, 4], [1, 2]])).inverse
    array([0, 1, 0])
    """
    n, d = X.shape
    if sp.issparse(X):
        rows = sp.csr_array(X, copy=True)
        rows.sum_duplicates()
        totals = np.append(np.uint64(0), np.cumsum(_hash_entries(rows.data, rows.indices)))
        hashes = np.diff(totals[rows.indptr])
    else:
        hashes = map_rows(X, partial(hash_rows, every=-(-d // _SCREENING_COLUMNS)))
        if d > _SCREENING_COLUMNS:  # only rows that agree on a few columns need reading in full
            _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
            if (suspects := sizes[group] > 1).any():
                hashes[suspects] = map_rows(X, hash_rows, suspects)[suspects]
    if np.diff(np.sort(hashes)).all():
        return DistinctRows(np.arange(n), np.arange(n), np.ones(n, np.intp))
    return group_rows(hashes)


def group_rows(keys: np.ndarray) -> DistinctRows:
    """Group the rows that have equal keys."""
    _, first, inverse, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(first)
    return DistinctRows(first[order], np.argsort(order)[inverse], counts[order])


def label_near_duplicates(indices: Any, distances: Any, tolerance: float) -> np.ndarray | None:
    """A label for each row, shared by rows within `tolerance`, or None unless such rows crowd some neighbour list."""
    row_count, neighbor_count = indices.shape
    if not (distances[:, neighbor_count // _CROWDED_DIVISOR] <= tolerance).any():
        return None
    rows = np.flatnonzero(distances[:, 0] <= tolerance)
    positions, ranks = np.nonzero(fetched(distances[rows]) <= tolerance)
    pairs = (rows[positions], fetched(indices[rows])[positions, ranks])
    return connected_components(sp.coo_array((np.ones(len(ranks)), pairs), (row_count, row_count)), directed=False)[1]


def hash_rows(X: np.ndarray, chosen: np.ndarray | None = None, *, every: int = 1) -> np.ndarray:
    """A hash of every so many columns, for all rows or those of a mask."""
    hashes, columns = np.zeros(len(X), np.uint64, like=X), np.arange(0, X.shape[1], every, like=X)
    numbers = None if chosen is None else np.flatnonzero(chosen)
    step = (_CHUNK_ENTRIES if isinstance(X, np.ndarray) else _GPU_CHUNK_ENTRIES) // len(columns) + 1
    for start in range(0, len(X if numbers is None else numbers), step):
        rows = slice(start, start + step) if numbers is None else numbers[start : start + step]
        hashes[rows] = np.einsum("ij->i", _hash_entries(X[rows, ::every], columns))
    return hashes


def _hash_entries(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A scrambling of each value and its column, which is 0 for 0.0 and -0.0."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    # The value is scrambled before the column enters, since round numbers' bits are small multiples of each other.
    for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 2 * columns.astype(np.uint64) + 1, 0xBF58476D1CE4E5B9):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(factor) if isinstance(factor, int) else factor
    bits ^= bits >> np.uint64(32)
    return bits
