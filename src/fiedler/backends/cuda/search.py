"""Exact neighbour search: a k-d tree in few dimensions, and tiled matrix products in many."""

from typing import Any

import cupy
import numpy as np

from fiedler.backends.cuda.launch import Array, kernels
from fiedler.backends.cuda.memory import explains_full_memory
from fiedler.backends.cuda.store import Store, device_array
from fiedler.backends.protocol import Neighbors
from fiedler.backends.small_search import TREE_DIMENSIONS, without_self

_BATCH = 2**18  # queries at a time, a thread each: enough to fill a large card
_LEAF = 16
_TILE_BYTES = 2**31  # the same whatever is free, since a tile's shape can change its rounding
_PRECISIONS = (np.float16, np.float32, np.float64)
# Points are scaled to at most this distance from their centre, so that no squared distance overflows float16.
_RADIUS = 100.0


@explains_full_memory
class DeviceSearcher:
    def __init__(self, store: Store, points: Any, seed: int) -> None:
        self._store, self._points, self._seed = store, points, seed
        self._index: Tree | Tiles | None = None

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        n, d = self._points.shape
        if self._index is None:
            # A query meets some 2ᵈ leaves of a tree, each at the cost of a thousand pairs in a tile.
            few = d <= max(TREE_DIMENSIONS, np.log2(n) - 11)
            self._index = Tree(_readable(self._points)) if few else Tiles(_readable(self._points), self._seed)
        if queries is None:
            found = without_self(self._index.nearest(k + 1, None), cupy.arange(n, dtype=np.int32))
        else:
            found = self._index.nearest(k, _readable(queries))
        hand_over: Any = cupy.asnumpy if isinstance(queries, np.ndarray) else self._store.block
        return Neighbors(hand_over(found.indices), hand_over(found.distances))


class Tree:
    """A balanced k-d tree, built by one sort for each level. A few repeated points make all leaves equally full."""

    def __init__(self, points: Array) -> None:
        (n, d), coordinates = points.shape, points.T.astype(np.float64, order="C")
        self._unit = 2.0 ** int(np.frexp(float(cupy.abs(coordinates).max()))[1] - 1)  # a power of two keeps ties exact
        n_levels = ((n - 1) // _LEAF).bit_length()
        self._n_leaves, self._leaf_size = 2**n_levels, -(-n // 2**n_levels)
        ids = (cupy.arange(size := self._n_leaves * self._leaf_size) * n // size).astype(np.int32)
        coordinates = coordinates.take(ids, axis=1) / self._unit
        ids[1:] = cupy.where(ids[1:] == ids[:-1], -1, ids[1:])
        self._boxes = cupy.zeros((2 * self._n_leaves, 2 * d))
        for level in range(n_levels + 1):
            cells, nodes = coordinates.reshape(d, 2**level, -1), cupy.arange(2**level)
            lows, highs = cells.min(axis=2), cells.max(axis=2)
            self._boxes[2**level : 2 ** (level + 1)] = cupy.concatenate([lows, highs]).T
            if level < n_levels:  # sort each cell along its widest axis, whereupon its halves are its children
                widest = (highs - lows).argmax(axis=0), nodes
                widths = cupy.maximum((highs - lows)[widest], 1e-300)
                places = (cells[widest] - lows[widest][:, None]) / widths[:, None]
                order = cupy.argsort((2 * nodes[:, None] + places).ravel())
                coordinates, ids = coordinates.take(order, axis=1), ids[order]
        self._points, self._ids = cupy.ascontiguousarray(coordinates.T), ids

    def nearest(self, k: int, queries: Array | None) -> Neighbors:
        if queries is None:  # in the tree's order, the threads of a warp take the same turns
            rows, moved = self._ids[self._ids >= 0], self._points[cupy.flatnonzero(self._ids >= 0)]
        else:
            rows, moved = cupy.arange(len(queries)), queries.astype(np.float64) / self._unit
        module, found = kernels("tree", Score=moved.dtype, DIMENSIONS=moved.shape[1]), _no_neighbors(len(rows), k)
        tree = (self._boxes, self._n_leaves, self._leaf_size, self._points, self._ids)
        for start in range(0, len(rows), 4 * _BATCH):
            part = slice(start, start + 4 * _BATCH)
            squared, ids = _empty_heaps(len(rows[part]), k, np.float64)
            module.launch("search_tree", len(rows[part]), 1, moved[part], *tree, k, squared, ids)
            found.indices[rows[part]], found.distances[rows[part]] = ids.T, cupy.sqrt(squared.T) * self._unit
            cupy.cuda.runtime.deviceSynchronize()  # or Ctrl-C would wait for all that is queued
        return found


class Tiles:
    """Candidates come from half-precision products, which tensor cores are quickest at, and are measured in float64.

    That shows each query how far off its scores were. If they were too rough to rule the other points out, it is
    searched again in the next precision.
    """

    def __init__(self, points: Array, seed: int) -> None:
        # In a sorted table, each point could be nearer than all before it, and change every heap.
        self._points, self._order = points, device_array(np.random.default_rng(seed).permutation(len(points)), np.int32)
        self._center = device_array(np.median(points[self._order[:65]].get(), axis=0), np.float64)

    def nearest(self, k: int, queries: Array | None) -> Neighbors:
        reach = max(self._reach(rows) for rows in (self._points, queries) if rows is not None)
        scale = 2.0 ** int(np.floor(np.log2(_RADIUS / (reach or 1.0))))
        queries = self._points if queries is None else queries
        found, unsure = _no_neighbors(len(queries), k), cupy.arange(len(queries))
        for dtype in _PRECISIONS:
            left, still_unsure = self._factor(self._points, self._order, scale, dtype, is_left=True), []
            for start in range(0, len(unsure), _BATCH):
                rows = unsure[start : start + _BATCH]
                found.indices[rows], found.distances[rows], sure = self._search(left, queries, rows, k, scale)
                still_unsure.append(rows[~sure])
            if not len(unsure := cupy.concatenate(still_unsure)):
                break
        return found

    def _search(self, left: Array, queries: Array, rows: Array, k: int, scale: float) -> tuple[Array, Array, Array]:
        """The neighbours of the queries in `rows`, their distances, and which queries are sure of them."""
        (n, d), count = self._points.shape, len(rows)
        # Tensor cores want sizes that are multiples of 8.
        padded = rows[cupy.minimum(cupy.arange(-(-count // 8) * 8), count - 1)]
        right, n_kept = self._factor(queries, padded, scale, left.dtype, is_left=False), min(k + max(k // 2, 8), n)
        # Floats above 0 are in the order of their bits, so the kernel needs no half-precision type.
        bits = np.dtype(f"i{left.dtype.itemsize}")
        module = kernels("tiles", Score=bits, Query=queries.dtype, Point=self._points.dtype)
        scores, ids = _empty_heaps(len(right), n_kept, left.dtype)
        step = _TILE_BYTES // (len(right) * bits.itemsize) // 8 * 8 + 8
        for first in range(0, n, step):
            tile = (left[first : first + step] @ right.T).view(bits)
            module.launch("keep_lowest", len(right), 1, tile, len(tile), first, n_kept, scores.view(bits), ids)
            del tile
            cupy.cuda.runtime.deviceSynchronize()  # or Ctrl-C would wait for all that is queued
        candidates, squared = device_array(self._order[ids.T[:count]]), cupy.empty((count, n_kept))
        module.launch("measure", count, n_kept, queries[rows], self._points, d, candidates, scale, squared)
        ruled_out_from = scores[0, :count] - 2 * cupy.abs(scores.T[:count] - squared).max(axis=1)
        nearest = cupy.argsort(squared, axis=1)[:, :k]
        squared = cupy.take_along_axis(squared, nearest, 1)
        sure = (squared[:, -1] * (1 - 1e-5) <= cupy.maximum(ruled_out_from, 0)) | (n_kept == n)
        return cupy.take_along_axis(candidates, nearest, 1), cupy.sqrt(squared) / scale, sure

    def _factor(self, source: Array, rows: Array, scale: float, dtype: Any, *, is_left: bool) -> Array:
        """[x, |x|², 1] on the left and [-2x, 1, |x|²] on the right, whose product is the squared distance.

        Each |x|² takes two columns, the second for what rounding left out of the first.
        """
        d, step = source.shape[1], _TILE_BYTES // 16 // source.shape[1] + 1
        factor, norm = cupy.zeros((len(rows), -(-(d + 4) // 8) * 8), dtype), d if is_left else d + 2
        factor[:, d : d + 4] = 1
        for start in range(0, len(rows), step):
            part = factor[start : start + step]
            rounded = ((source[rows[start : start + step]] - self._center) * scale).astype(dtype).astype(np.float64)
            squares = (rounded * rounded).sum(axis=1)
            part[:, :d], part[:, norm] = rounded if is_left else -2 * rounded, squares
            part[:, norm + 1] = squares - part[:, norm]
        return factor

    def _reach(self, rows: Array) -> float:
        """A bound on the rows' distance from the centre."""
        step = _TILE_BYTES // 16 // rows.shape[1] + 1
        offsets = (cupy.abs(rows[start : start + step] - self._center).max() for start in range(0, len(rows), step))
        return max(map(float, offsets)) * rows.shape[1] ** 0.5


def _readable(points: Any) -> Array:
    """The points on the device, in a type that the kernels are compiled for."""
    return device_array(points, None if points.dtype in (np.uint8, np.float32) else np.float64)


def _no_neighbors(n_queries: int, k: int) -> Neighbors:
    return Neighbors(cupy.empty((n_queries, k), np.int32), cupy.empty((n_queries, k)))


def _empty_heaps(n_queries: int, k: int, dtype: Any) -> tuple[Array, Array]:
    return cupy.full((k, n_queries), np.inf, dtype), cupy.zeros((k, n_queries), np.int32)
