"""Kernels that turn a list of edges into a sparse matrix. Each works on the nodes from `start` to `stop`.

Each end of an edge gets a key in its node's row: the other end, then whether this end is the target, then the edge's
position. Sorting a row brings repeats together, in an order that both ends agree on, so the sums are symmetric.
"""

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import kernel
from fiedler.backends.cpu.lanes import element, prefetch

Csr = tuple[ndarray, ndarray, ndarray]

_BATCH = 512
_AHEAD = 48


@kernel
def place_ends(
    ends: ndarray, others: ndarray, side: int, filled: ndarray, keys: ndarray, start: int, stop: int
) -> None:
    """Write each end's key at filled[node], and advance that. With no `keys`, this only counts."""
    mine, places = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    for first in range(0, len(ends), _BATCH):
        count = 0
        for edge in range(first, min(first + _BATCH, len(ends))):  # in batches, so that cache misses overlap
            mine[count] = edge
            count += int(np.uint64(element(ends, edge) - start) < np.uint64(stop - start))
        for at in range(count):
            node = ends[mine[at]]
            places[at] = filled[node]
            filled[node] += 1
            prefetch(keys, places[at] if len(keys) else 0)
        for at in range(count if len(keys) else 0):
            keys[places[at]] = np.int64(others[mine[at]]) << 32 | side << 31 | mine[at]


@kernel
def sort_rows(starts: ndarray, keys: ndarray, lengths: ndarray, start: int, stop: int) -> None:
    """Sort each row's keys, and count its distinct columns."""
    spare = np.empty(64, np.int64)
    for i in range(start, stop):
        row = keys[starts[i] : starts[i + 1]]
        if len(row) <= len(spare):  # by counting the smaller keys, which has no branch to mispredict
            for a in range(len(row)):
                place = 0
                for b in range(len(row)):
                    place += element(row, b) < element(row, a)
                spare[place] = row[a]
            for a in range(len(row)):
                row[a] = spare[a]
        else:  # Shell's method
            gap = len(row)
            while gap > 1:
                gap = max(gap * 5 // 11, 1)
                for a in range(gap, len(row)):
                    key, b = row[a], a
                    while b >= gap and row[b - gap] > key:
                        row[b] = row[b - gap]
                        b -= gap
                    row[b] = key
        distinct, previous = 0, -1
        for key in row:
            distinct += key >> 32 != previous
            previous = key >> 32
        lengths[i] = distinct


@kernel
def add_repeats(starts: ndarray, keys: ndarray, weights: ndarray, out: Csr, start: int, stop: int) -> None:
    """Sum each direction's weights, which are 1 if there are none, and take the mean where both are listed."""
    indptr, columns, data = out
    for i in range(start, stop):
        at, end, forward, back = np.int64(indptr[i]), np.int64(starts[i + 1]), 0.0, 0.0
        for p in range(np.int64(starts[i]), end):
            key = element(keys, p)
            if len(weights):
                prefetch(weights, element(keys, min(p + _AHEAD, len(keys) - 1)) & 0x7FFFFFFF)
            weight = element(weights, key & 0x7FFFFFFF) if len(weights) else 1.0
            is_back = key >> 31 & 1
            forward, back = forward + weight * (1 - is_back), back + weight * is_back
            if p + 1 == end or element(keys, p + 1) >> 32 != key >> 32:
                columns[at], data[at] = key >> 32, (forward + back) * (0.5 if min(forward, back) > 0 else 1.0)
                at, forward, back = at + 1, 0.0, 0.0
