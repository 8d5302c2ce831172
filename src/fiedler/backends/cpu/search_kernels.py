"""Kernels of the neighbour search among dense rows."""

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import inline, kernel, reordering_kernel
from fiedler.backends.cpu.lanes import TILE_ROWS, element, lanes_below, load, lowest_bit, prefetch, store, tile_product
from fiedler.backends.cpu.shortlists import PANEL, STEP, Shortlists, insert, insert_hits

Shape = tuple[int, ...]
Found = tuple[ndarray, ndarray]  # row numbers and distances
# Points in groups of one lane each (group x dimension x lane), their squared lengths, and their row numbers.
Panels = tuple[ndarray, ndarray, ndarray]
# Queries times -2, their limits, and for the current panel their scores and hits.
Block = tuple[ndarray, ndarray, ndarray, ndarray]

_GATHERED = 128  # queries that meet a panel while it is in cache


@kernel
def pack(points: ndarray, center: ndarray, unit: float, panels: Panels, start: int, stop: int) -> None:
    """Fill panels with (point - center) / unit for their row numbers. A lane numbered -1 is infinitely far."""
    coordinates, norms, ids = panels
    for panel in range(start, stop):
        for lane in range(PANEL):
            row, length = max(ids[panel * PANEL + lane], 0), 0.0
            for t in range(points.shape[1]):
                value = (points[row, t] - center[t]) * (1 / unit)
                coordinates[panel, t, lane] = value
                length += value * value
            norms[panel * PANEL + lane] = length if ids[panel * PANEL + lane] >= 0 else np.inf


@inline
def _allocate_block(queries: ndarray) -> Block:
    spare = np.empty((_GATHERED + 1) * PANEL, queries.dtype)
    scores = spare[-np.int64(spare.ctypes.data) % 64 // spare.itemsize :]  # aligned to a cache line
    gathered, limits = np.zeros((_GATHERED, queries.shape[1]), queries.dtype), np.empty(_GATHERED, queries.dtype)
    return gathered, limits, scores, np.empty(_GATHERED + 1, np.int64)


@inline
def _gather_block(queries: ndarray, limits: ndarray, first: int, block: Block) -> int:
    """Load the queries from `first` on, with their limits. Returns how many there are."""
    count, minus_two = min(_GATHERED, len(queries) - first), queries.dtype.type(-2)
    block[1][count:] = -np.inf
    for r in range(count):
        block[1][r] = limits[first + r]
        for t in range(queries.shape[1]):
            block[0][r, t] = minus_two * queries[first + r, t]
    return count


@inline
def _score_panel(block: Block, count: int, panels: Panels, panel: int, shape: Shape) -> int:
    """Score a panel by ‖p‖² - 2 q·p, and list the hits below the limits as `insert_hits` takes them."""
    (gathered, limits, scores, hits), dimensions = block, panels[0].shape[1]
    lengths, n_hits = load(panels[1], panel * PANEL, shape), 0
    for row in range(0, count, TILE_ROWS):
        for r in range(TILE_ROWS):
            store(scores, (row + r) * PANEL, lengths)
        rows_at, panel_at = (row * dimensions, dimensions, 1), (panel * dimensions * PANEL, PANEL)
        sizes = (TILE_ROWS, dimensions)
        tile_product(gathered, rows_at, panels[0], panel_at, scores, (row * PANEL, PANEL), sizes, shape)
        for r in range(TILE_ROWS):
            lanes = lanes_below(load(scores, (row + r) * PANEL, shape), element(limits, row + r))
            hits[np.uint64(n_hits)] = (row + r) << PANEL | lanes
            n_hits += lanes != 0
    return n_hits


@kernel
def scan(queries: ndarray, panels: Panels, lists: Shortlists, shape: Shape) -> None:
    """Offer all points to each query."""
    _, limits, scores, hits = block = _allocate_block(queries)
    for first in range(0, len(queries), _GATHERED):
        count = _gather_block(queries, lists.scores[:, lists.size - 1], first, block)
        rows = np.arange(first, first + count)
        for panel in range(len(panels[0])):
            n_hits = _score_panel(block, count, panels, panel, shape)
            insert_hits(hits, n_hits, scores, panels[2], panel * PANEL, lists, rows, limits)


@kernel
def list_below(queries: ndarray, panels: Panels, limits: ndarray, excluded: ndarray, out: ndarray, shape: Shape) -> int:
    """Write (point, query) to a row of `out` for each score below the query's limit, unless the point is excluded."""
    block, n_pairs = _allocate_block(queries), 0
    for first in range(0, len(queries), _GATHERED):
        count = _gather_block(queries, limits, first, block)
        for panel in range(len(panels[0])):
            for h in range(_score_panel(block, count, panels, panel, shape)):
                query, lanes = first + (block[3][h] >> PANEL), block[3][h] & (1 << PANEL) - 1
                while lanes:
                    point = element(panels[2], panel * PANEL + lowest_bit(lanes))
                    lanes, is_new = lanes & lanes - 1, True
                    for column in range(excluded.shape[1]):
                        is_new &= excluded[query, column] != point
                    out[n_pairs, 0], out[n_pairs, 1] = point, query
                    n_pairs += is_new
    return n_pairs


@reordering_kernel
def rerank(points: ndarray, queries: ndarray, rows: ndarray, candidates: ndarray, scale: ndarray, out: Found) -> None:
    """Write the closest candidates of the queries `rows`, by true distance and in order, to those rows of `out`.

    Differences are taken in the precision of `scale`, whose one entry is a power of two that keeps squares in range.
    """
    indices, distances = out
    k, dimensions, real, factor = indices.shape[1], points.shape[1], scale.dtype.type, scale[0]
    width, flat = k + -k % STEP, candidates.ravel()
    best, best_ids, query = np.empty(width, scale.dtype), np.empty(width, np.int32), np.empty(dimensions, scale.dtype)
    ahead = 1 + 2048 // (dimensions * points.itemsize + 64)
    for at in range(len(rows)):
        row = rows[at]
        best[:], best_ids[:] = np.inf, -1
        for t in range(dimensions):
            query[t] = factor * real(queries[row, t])
        for c in range(at * candidates.shape[1], (at + 1) * candidates.shape[1]):
            upcoming = element(flat, min(c + ahead, len(flat) - 1)) * dimensions
            for t in range(0, min(dimensions, 1024 // points.itemsize), 64 // points.itemsize):
                prefetch(points, upcoming + t)
            other, squared = element(flat, c), real(0)
            if other < 0:
                continue
            for t in range(dimensions):
                offset = factor * real(element(points, other * dimensions + t)) - element(query, t)
                squared += offset * offset
            insert(best, best_ids, 0, width, squared, other)
        for place in range(k):
            indices[row, place], distances[row, place] = best_ids[place], np.sqrt(np.float64(best[place])) / factor
