"""Kernels of the neighbour search among sparse rows. A point p scores ‖p‖² - 2 q·p with a query q."""

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import kernel, reordering_kernel
from fiedler.backends.cpu.lanes import element, lanes_below, load, lowest_bit, prefetch, store, zeros
from fiedler.backends.cpu.shortlists import Shortlists, insert

Csr = tuple[ndarray, ndarray, ndarray]

LANES = 64


@kernel
def scan(
    queries: Csr, points: Csr, norms: ndarray, n_columns: int, out: Shortlists, shape: tuple, start: int, stop: int
) -> None:
    """Offer all points to a query in each lane, in the precision of `out`."""
    (starts, columns, values), (best, best_ids, size), width = points, out, out.scores.shape[1]
    # The queries' columns get a row each in a dense table. All others share its first, which is zero.
    slots, limits, scores = np.zeros(n_columns, np.uint32), np.empty(LANES, best.dtype), np.empty(LANES, best.dtype)
    for first in range(start, stop, LANES):
        count, n_slots = min(LANES, stop - first), 1
        used = queries[1][queries[0][first] : queries[0][first + count]]
        for column in used:
            if not slots[column]:
                slots[column], n_slots = n_slots, n_slots + 1
        spare = np.zeros((n_slots + 1) * LANES, best.dtype)
        table = spare[-np.int64(spare.ctypes.data) % 64 // spare.itemsize :]  # aligned to a cache line
        limits[:] = -np.inf
        for lane in range(count):
            limits[lane] = np.inf
            for p in range(queries[0][first + lane], queries[0][first + lane + 1]):
                table[slots[queries[1][p]] * LANES + lane] = -2 * queries[2][p]
        for point in range(len(norms)):
            total = norms[point] + zeros(table, shape)
            for p in range(starts[point], starts[point + 1]):
                total = total + values[p] * load(table, slots[columns[p]] * LANES, shape)
            better = lanes_below(total - load(limits, 0, shape), best.dtype.type(0))
            if better:
                store(scores, 0, total)
            while better:
                lane = lowest_bit(better)
                better &= better - 1
                at = (first - start + lane) * width
                insert(best, best_ids, at, width, element(scores, lane), np.int32(point))
                limits[lane] = element(best, at + size - 1)
        for column in used:
            slots[column] = 0


@kernel
def propose(
    queries: Csr, columns: Csr, norms: ndarray, shortest: ndarray, budget: int, out: Shortlists, start: int, stop: int
) -> ndarray:
    """Score by about the `budget` largest products. The `shortest` points are near even where they share no column.

    Returns the part of each query's squared norm that those products would cover in a copy of the query.
    """
    covered = np.zeros(stop - start)
    (starts, rows, values), (best, best_ids, size), width = columns, out, out.scores.shape[1]
    scores, met = norms.copy(), np.empty(len(shortest) + 2 * budget, np.uint32)
    for at in range(len(shortest)):
        met[at] = shortest[at]
    reached = np.empty(np.int64(queries[0][stop]) - np.int64(queries[0][start]), np.int64)  # in each entry's column
    for query in range(start, stop):
        first, last, n_met, least = np.int64(queries[0][query]), np.int64(queries[0][query + 1]), len(shortest), np.inf
        for p in range(first, last):
            reached[p - first] = starts[queries[1][p]]
        while least > 0 and n_met < budget:  # in rounds, each of which admits smaller products
            largest_left = 0.0
            for p in range(first, last):
                value, q = -2 * element(queries[2], p), reached[p - first]
                end = min(np.int64(starts[queries[1][p] + 1]), q + len(met) - n_met)
                while q < end:
                    product, point = value * element(values, q), element(rows, q)
                    if abs(product) < least:
                        largest_left = max(largest_left, abs(product))
                        break
                    scores[point] += product
                    met[np.uint64(n_met)], n_met, q = point, n_met + 1, q + 1
                reached[p - first] = q
            least = largest_left * (0.8 if 4 * n_met > budget else 0.5)
        for p in range(first, last):
            value, q = element(queries[2], p), reached[p - first]
            if q == starts[queries[1][p] + 1] or abs(element(values, q)) < abs(value):
                covered[query - start] += value * value
        list_at = (query - start) * width
        for point in met[:n_met]:
            if scores[point] < element(best, list_at + size - 1):
                insert(best, best_ids, list_at, width, scores[point], np.int32(point))
            scores[point] = np.inf  # so that it enters once
        for point in met[:n_met]:
            scores[point] = norms[point]
    return covered


@reordering_kernel
def rerank(
    queries: Csr,
    points: Csr,
    norms: ndarray,
    candidates: ndarray,
    n_columns: int,
    out: Shortlists,
    start: int,
    stop: int,
) -> None:
    """Offer each query its candidates, scored in full."""
    (starts, columns, values), (best, best_ids, _), width = points, out, out.scores.shape[1]
    dense = np.zeros(n_columns)
    for query in range(start, stop):
        listed = candidates[query - start]
        for p in range(queries[0][query], queries[0][query + 1]):
            dense[queries[1][p]] = queries[2][p]
        for c in range(len(listed)):
            point, upcoming, dot = listed[c], starts[max(listed[min(c + 3, len(listed) - 1)], 0)], 0.0
            if point < 0:
                break
            for line in range(4):
                prefetch(columns, upcoming + 16 * line)
                prefetch(values, upcoming + 8 * line)
            for p in range(starts[point], starts[point + 1]):
                dot += values[p] * dense[columns[p]]
            insert(best, best_ids, query * width, width, norms[point] - 2 * dot, point)
        for p in range(queries[0][query], queries[0][query + 1]):
            dense[queries[1][p]] = 0
