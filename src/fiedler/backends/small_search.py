"""Exact neighbour searches that need no compiled kernel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from fiedler.backends.csr import with_entries
from fiedler.backends.protocol import Neighbors

# Above this, a k-d tree prunes too little to beat matrix products.
TREE_DIMENSIONS = 6
_BATCH = 128  # queries, whose scores stay in cache
_GROUP = 8


def squared_lengths(rows: Any) -> np.ndarray:
    if sp.issparse(rows):
        return with_entries(rows, rows.data**2).sum(axis=1)
    return np.einsum("ij,ij->i", rows, rows, dtype=float)


def without_self(found: Neighbors, own: np.ndarray) -> Neighbors:
    """Drop each query's own row from its list, or the farthest where copies of the query crowded that row out."""
    is_own = found.indices == own[:, None]
    if is_own[:, 0].all():
        return Neighbors(found.indices[:, 1:], found.distances[:, 1:], found.recall)
    is_own[:, -1] |= ~is_own.any(axis=1)
    shape = (len(own), is_own.shape[1] - 1)
    return Neighbors(found.indices[~is_own].reshape(shape), found.distances[~is_own].reshape(shape), found.recall)


class TreeSearcher:
    """SciPy's k-d tree, for few dimensions."""

    def __init__(self, points: np.ndarray) -> None:
        self._tree = KDTree(points, leafsize=24, balanced_tree=False)

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        own = queries is None
        distances, indices = self._tree.query(self._tree.data if own else queries, range(1, k + own + 1))
        found = Neighbors(indices.astype(np.int32), distances)
        return without_self(found, np.arange(len(indices))) if own else found


class AllPairsSearcher:
    """All distances from one matrix product, for few points."""

    def __init__(self, points: np.ndarray | sp.csr_array) -> None:
        self._center = None if sp.issparse(points) else np.median(points[:: len(points) // 32 + 1], axis=0)
        self._points = self._centered(points)
        self._norms = squared_lengths(self._points)

    def _centered(self, rows: Any) -> Any:
        return rows if self._center is None else np.subtract(rows, self._center, dtype=np.float64)

    def _products(self, rows: Any) -> Iterator[np.ndarray]:
        """rows @ pointsᵀ, a batch of rows at a time."""
        points, parts = self._points, [slice(start, start + _BATCH) for start in range(0, rows.shape[0], _BATCH)]
        if sp.issparse(points):  # a few common columns hold most of the products, and multiply faster as dense ones
            from sklearn.utils.extmath import safe_sparse_dot

            common = np.bincount(points.indices, minlength=points.shape[1]) > points.shape[0] / 6
            left, right = rows[:, common].toarray(), points[:, common].toarray().T
            rare_left, rare_right = rows[:, ~common], points[:, ~common].T.tocsr()
            rare = (safe_sparse_dot(rare_left[part], rare_right, dense_output=True) for part in parts)
            return (np.add(sums, left[part] @ right, out=sums) for part, sums in zip(parts, rare, strict=True))
        if rows is points and rows.shape[1] > 128:  # a matrix times its own transpose takes half the time
            whole = rows @ rows.T
            return (whole[part] for part in parts)
        return (rows[part] @ points.T for part in parts)

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        rows = self._points if queries is None else self._centered(queries)
        lengths, halves = self._norms if queries is None else squared_lengths(rows), self._norms / 2
        indices, squared = np.empty((rows.shape[0], k), np.int32), np.empty((rows.shape[0], k))
        for start, scores in zip(range(0, rows.shape[0], _BATCH), self._products(rows), strict=True):
            part = slice(start, start + _BATCH)
            np.subtract(halves, scores, out=scores)
            if queries is None:
                np.fill_diagonal(scores[:, start:], np.inf)
            indices[part] = _lowest(scores, k)
            squared[part] = 2 * np.take_along_axis(scores, indices[part], axis=1) + lengths[part, None]
        # Dot products leave few digits of a distance that is tiny beside the rows' lengths.
        query, place = np.nonzero(squared < 1e-6 * lengths[:, None])
        for pairs in np.array_split(np.arange(len(query)), len(query) // 4096 + 1):
            offsets = rows[query[pairs]] - self._points[indices[query[pairs], place[pairs]]]
            squared[query[pairs], place[pairs]] = squared_lengths(offsets)
        order = np.argsort(squared, axis=1, kind="stable")
        return Neighbors(np.take_along_axis(indices, order, 1), np.sqrt(np.take_along_axis(squared, order, 1)))


def _lowest(scores: np.ndarray, k: int) -> np.ndarray:
    """The columns of each row's k lowest. They lie in the k groups of columns whose own lowest are lowest."""
    (n_rows, n), n_groups = scores.shape, scores.shape[1] // _GROUP
    if n_groups < 3 * k:
        return np.argpartition(scores, k - 1)[:, :k]
    grouped = _GROUP * n_groups
    groups = np.argpartition(scores[:, :grouped].reshape(n_rows, _GROUP, n_groups).min(axis=1), k - 1)[:, :k]
    members = [groups + first for first in range(0, grouped, n_groups)]
    columns, rows = np.hstack([*members, np.tile(np.arange(grouped, n), (n_rows, 1))]), np.arange(n_rows)[:, None]
    return columns[rows, np.argpartition(scores.take(columns + n * rows), k - 1)[:, :k]]
