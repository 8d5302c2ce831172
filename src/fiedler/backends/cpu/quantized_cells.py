"""Points grouped into cells and stored as bytes, for approximate squared distances at a quarter of the cost.

Points and queries are quantised as offsets from the cell's centre, each with its own scale. So the error of a squared
distance is relative to the cell's size, wherever the cell lies.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.byte_lanes import (
    GROUP,
    MAX_CODE_NORM,
    MAX_POINT_CODE,
    MAX_QUERY_CODE,
    QUERY_OFFSET,
    maximum,
    multiply_codes,
    reduce_max,
    reduce_sum,
    store_bytes,
)
from fiedler.backends.cpu.compile import inline, kernel
from fiedler.backends.cpu.lanes import element, lane_shape, lanes_below, load, prefetch, store, zeros
from fiedler.backends.cpu.pages import aligned_empty
from fiedler.backends.cpu.shortlists import PANEL, Shortlists, insert_hits
from fiedler.backends.cpu.threads import even_cuts, run

WIDTH_MULTIPLE = 16  # rows are padded with zeros to a multiple of this many coordinates
# Two standard deviations of a squared distance's error, over the product of the two offsets' norms.
RELATIVE_ERROR = 0.012
_BLOCK = 64  # queries that meet a panel while it is in cache

Shape = tuple[int, ...]
# Codes, initial sums, and for each point its scale, its squared offset with its penalty, and its row index.
Panels = tuple[ndarray, ndarray, ndarray, ndarray, ndarray]


class QuantizedCells:
    """`points[i]` lies in the cell with the centre `centers[labels[i]]`. Its scores include `penalties[i]`."""

    def __init__(self, points: ndarray, centers: ndarray, labels: ndarray, penalties: ndarray) -> None:
        sizes, width = np.bincount(labels, minlength=len(centers)), points.shape[1]
        self._centers, self._starts = centers, np.append(0, np.cumsum(-(-sizes // PANEL)))
        self.padded_sizes, n_panels = PANEL * np.diff(self._starts), self._starts[-1]
        ids = np.full(n_panels * PANEL, -1, np.int32)
        padding = self._starts[:-1] * PANEL - (np.cumsum(sizes) - sizes)
        ids[np.arange(len(points)) + np.repeat(padding, sizes)] = np.argsort(labels, kind="stable")
        codes = aligned_empty((n_panels, width // GROUP, PANEL, GROUP), np.int8)
        scales, norms = np.zeros(len(ids), points.dtype), np.where(ids < 0, np.inf, penalties[ids]).astype(points.dtype)
        self._panels: Panels = (codes, np.zeros((n_panels, PANEL, 2), np.int16), scales, norms, ids)
        cuts = even_cuts(len(ids), points.size // 4)
        run(_pack, cuts, points, centers, labels, self._panels, lane_shape(WIDTH_MULTIPLE))

    def offer(self, queries: ndarray, cells: ndarray, visitors: ndarray, lists: Shortlists) -> None:
        """Update the list of each query `visitors[i]` with the points of `cells[i]`."""
        order = np.argsort(cells.astype(np.uint16), kind="stable")  # which NumPy does in linear time
        starts = np.append(0, np.cumsum(np.bincount(cells, minlength=len(self._centers))))
        visits = starts, visitors[order].astype(np.uint32)
        shapes = lane_shape(WIDTH_MULTIPLE), lane_shape(PANEL, PANEL)
        _scan(queries, visits, self._centers, self._starts, self._panels, lists, *shapes)


@inline
def _quantize(
    rows: ndarray, row: int, centers: ndarray, cell: int, limits: tuple[int, int], out: ndarray, at: int, shape: Shape
) -> tuple[Any, Any]:
    """Write the code of rows[row] - centers[cell] to out[at], where `limits` is its largest magnitude and its offset.

    Returns the size of one step of the code, and the squared norm of the difference.
    """
    width, real = rows.shape[1], rows.dtype.type
    total = largest = zeros(rows, shape)
    for t in range(0, width, len(shape)):
        offsets = load(rows, row * width + t, shape) - load(centers, cell * width + t, shape)
        squares = offsets * offsets
        total, largest = total + squares, maximum(largest, squares)
    squared_norm = reduce_sum(total)
    max_norm = MAX_CODE_NORM - 0.5 * np.sqrt(width)  # rounding adds at most the rest
    step = np.sqrt(max(squared_norm * real(1 / max_norm**2), reduce_max(largest) * real(1 / limits[0] ** 2)))
    factor = real(1) / max(step, real(1e-18))
    for t in range(0, width, len(shape)):
        offsets = load(rows, row * width + t, shape) - load(centers, cell * width + t, shape)
        store_bytes(out, at * width + t, (limits[1] + 0.5) + factor * offsets)
    return max(step, real(1e-18)), squared_norm


@kernel
def _pack(
    points: ndarray, centers: ndarray, labels: ndarray, panels: Panels, shape: Shape, start: int, stop: int
) -> None:
    codes, initial, scales, norms, ids = panels
    code = np.empty((1, points.shape[1]), np.uint8)
    for slot in range(start, stop):
        row, panel, lane = ids[slot], slot // PANEL, slot % PANEL
        if row < 0:
            continue
        scales[slot], squared_norm = _quantize(points, row, centers, labels[row], (MAX_POINT_CODE, 128), code, 0, shape)
        norms[slot] += squared_norm
        low = high = np.int64(0)
        for group in range(codes.shape[1]):
            for t in range(GROUP):
                codes[panel, group, lane, t] = value = np.int64(element(code, group * GROUP + t)) - 128
                low, high = low + value * (t < 2), high + value * (t >= 2)
        initial[panel, lane, 0], initial[panel, lane, 1] = -QUERY_OFFSET * low, -QUERY_OFFSET * high


@kernel
def _scan(
    queries: ndarray,
    visits: tuple[ndarray, ndarray],
    centers: ndarray,
    cells: ndarray,
    panels: Panels,
    lists: Shortlists,
    row_shape: Shape,
    shape: Shape,
) -> None:
    """Cell c is the panels from cells[c] to cells[c + 1], and its visitors are a CSR row of `visits`."""
    (codes, initial, scales, norms, ids), (starts, visitors) = panels, visits
    block, hits = np.zeros((_BLOCK, queries.shape[1]), np.uint8), np.empty(_BLOCK + 1, np.int64)
    factors, query_norms = np.zeros(_BLOCK, queries.dtype), np.zeros(_BLOCK, queries.dtype)
    limits, scores = np.empty(_BLOCK, queries.dtype), np.empty(_BLOCK * PANEL, queries.dtype)
    for cell in range(len(cells) - 1):
        for first in range(starts[cell], starts[cell + 1], _BLOCK):
            count = min(_BLOCK, starts[cell + 1] - first)
            visiting, limits[count:] = visitors[first : first + count], -np.inf
            for r in range(count):
                query, code_limits = np.int64(visiting[r]), (MAX_QUERY_CODE, QUERY_OFFSET)
                upcoming = np.int64(element(visitors, min(first + r + 2, len(visitors) - 1))) * queries.shape[1]
                for t in range(0, queries.shape[1], WIDTH_MULTIPLE):
                    prefetch(queries, upcoming + t)
                step, query_norms[r] = _quantize(queries, query, centers, cell, code_limits, block, r, row_shape)
                factors[r], limits[r] = -2 * step, lists.scores[query, lists.size - 1]
            for panel in range(cells[cell], cells[cell + 1]):
                n_hits = 0
                for row in range(0, count, 2):
                    dots = multiply_codes(block, row, codes, initial, panel, scores)
                    for r, dot in ((row, dots[0]), (row + 1, dots[1])):
                        products = element(factors, r) * (load(scales, panel * PANEL, shape) * dot)
                        squares = element(query_norms, r) + (load(norms, panel * PANEL, shape) + products)
                        store(scores, r * PANEL, squares)
                        lanes = lanes_below(squares, element(limits, r))
                        hits[np.uint64(n_hits)] = r << PANEL | lanes
                        n_hits += lanes != 0
                insert_hits(hits, n_hits, scores, ids, panel * PANEL, lists, visiting, limits)
