"""Exact neighbour search in few dimensions: a balanced k-d tree whose leaves are scored in one SIMD step.

Node v has children 2v and 2v + 1. The points are stored by dimension, in the order of the leaves, so that each node
holds one run of them. Queries that fall in one leaf walk the tree together, one in each lane.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import inline, kernel
from fiedler.backends.cpu.lanes import element, intrinsic, lane_shape, lanes_below, load, lowest_bit, store, zeros
from fiedler.backends.cpu.shortlists import PANEL, STEP, Shortlists, insert_hits
from fiedler.backends.cpu.threads import even_cuts, run, run_batches
from fiedler.backends.csr import frozen
from fiedler.backends.protocol import Neighbors

_LEAF = PANEL
# Coordinates (dimension x point, with a spare leaf), row numbers, and each node's box (node x dimension x 2).
Tree = tuple[ndarray, ndarray, ndarray]


class KdSearcher:
    def __init__(self, points: ndarray) -> None:
        n, d = points.shape
        self._points, self._depth = frozen(points, np.float64), ((n - 1) // _LEAF).bit_length()
        coordinates = np.zeros((d, n + _LEAF))
        coordinates[:, :n] = points.T
        self._tree = (coordinates, np.arange(n, dtype=np.int32), np.empty((2 << self._depth, d, 2)))
        for level in range(self._depth + 1):
            run(_split, even_cuts(1 << level, n * d), self._tree, level, level < self._depth)

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        own = queries is None
        rows = self._points if own else frozen(queries, np.float64)
        if own:
            firsts = np.arange((1 << self._depth) + 1) * len(rows) >> self._depth
            order, leaves = self._tree[1], np.repeat(np.arange(1 << self._depth, dtype=np.int32), np.diff(firsts))
        else:
            leaves = np.empty(len(rows), np.int32)
            run_batches(_nearest_leaves, len(rows), 2**18, self._tree[2], self._depth, rows, leaves)
            order = np.argsort(leaves).astype(np.int32)
            leaves = leaves[order]
        out = np.empty((len(rows), k), np.int32), np.empty((len(rows), k))
        queries, lanes = (rows, order, leaves), lane_shape(_LEAF, _LEAF)
        run_batches(_query, len(rows), 2**18 // k + 1, self._tree, self._depth, queries, own, out, lanes)
        return Neighbors(*out)


@inline
def _start(position: int, level: int, n: int) -> int:
    """The first point of the node at that position on its level."""
    return position * n >> level


@kernel
def _split(tree: Tree, level: int, dividing: bool, start: int, stop: int) -> None:
    """Find each node's box, and move the half of its points that is lower along its longest side to the front."""
    coordinates, ids, boxes = tree
    for position in range(start, stop):
        left, right = _start(position, level, len(ids)), _start(position + 1, level, len(ids)) - 1
        box, axis = boxes[(1 << level) + position], 0
        for t in range(len(box)):
            along, lowest, highest = coordinates[t], np.inf, -np.inf
            for i in range(left, right + 1):
                lowest, highest = min(lowest, element(along, i)), max(highest, element(along, i))
            box[t, 0], box[t, 1] = lowest, highest
            axis = t if highest - lowest > box[axis, 1] - box[axis, 0] else axis
        middle, along = _start(2 * position + 1, level + 1, len(ids)), coordinates[axis]
        while dividing and left < right:  # Hoare's selection, with a pivot that no regular pattern defeats
            pivot, i, j = along[left + (left + right + 1) * 2_654_435_761 % (right - left + 1)], left, right
            while i <= j:
                while element(along, i) < pivot:
                    i += 1
                while element(along, j) > pivot:
                    j -= 1
                if i <= j:
                    ids[i], ids[j] = ids[j], ids[i]
                    for t in range(len(box)):
                        coordinates[t, i], coordinates[t, j] = coordinates[t, j], coordinates[t, i]
                    i, j = i + 1, j - 1
            left, right = (i if j < middle else left), (j if middle < i else right)


@intrinsic
def _positive_part(_: Any, lanes: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        zero = args[0].type(None)
        return builder.select(builder.fcmp_ordered(">", args[0], zero), args[0], zero)

    return lanes(lanes), emit


@inline
def _nearer_child(boxes: ndarray, node: int, points: ndarray, row: int) -> int:
    d, difference = points.shape[1], 0.0
    for t in range(d):
        value, first, second = element(points, row * d + t), 2 * (2 * node * d + t), 2 * ((2 * node + 1) * d + t)
        to_first = max(element(boxes, first) - value, value - element(boxes, first + 1), 0.0)
        to_second = max(element(boxes, second) - value, value - element(boxes, second + 1), 0.0)
        difference += (to_first - to_second) * (to_first + to_second)
    return 2 * node + (difference > 0)


@kernel
def _nearest_leaves(boxes: ndarray, depth: int, points: ndarray, leaves: ndarray, start: int, stop: int) -> None:
    for row in range(start, stop):
        node = 1
        for _ in range(depth):
            node = _nearer_child(boxes, node, points, row)
        leaves[row] = node


@kernel
def _query(
    tree: Tree,
    depth: int,
    queries: tuple[ndarray, ndarray, ndarray],
    own: bool,
    out: tuple[ndarray, ndarray],
    shape: tuple[int, ...],
    start: int,
    stop: int,
) -> None:
    """`queries` are rows, their order, and their leaves in that order. With `own`, they are the tree's points."""
    (coordinates, ids, boxes), (rows, order, leaves), (indices, distances) = tree, queries, out
    k, d, n = indices.shape[1], rows.shape[1], len(ids)
    width = k + -k % STEP
    lists = Shortlists(np.empty((_LEAF, width)), np.empty((_LEAF, width), np.int32), k)
    packet, middle, scores = np.zeros((d, _LEAF)), np.empty((1, d)), np.empty((_LEAF, _LEAF))
    waiting, hits = np.empty(depth + 1, np.int64), np.empty(_LEAF + 1, np.int64)
    worst, every_lane = np.empty(_LEAF), np.arange(_LEAF)
    while start < stop:
        count, middle[:] = 1, 0.0
        while count < min(_LEAF, stop - start) and leaves[start + count] == leaves[start]:
            count += 1
        lists.scores[:count], lists.ids[:count], worst[:count], worst[count:] = np.inf, -1, np.inf, 0.0
        for lane in range(count):
            for t in range(d):
                packet[t, lane] = rows[order[start + lane], t]
                middle[0, t] += packet[t, lane] * (1 / count)
        waiting[0], n_waiting = 1, 1
        while n_waiting:
            n_waiting -= 1
            node, away = element(waiting, n_waiting), zeros(scores, shape)
            for t in range(d):
                along, box = load(packet, t * _LEAF, shape), 2 * (node * d + t)
                outside = _positive_part(element(boxes, box) - along) + _positive_part(-element(boxes, box + 1) + along)
                away = away + outside * outside
            lanes = lanes_below(away - load(worst, 0, shape), 0.0)
            if lanes and node >> depth == 0:
                nearer = _nearer_child(boxes, node, middle, 0)
                waiting[n_waiting], waiting[n_waiting + 1], n_waiting = nearer ^ 1, nearer, n_waiting + 2
                continue
            begin, end = _start(node - (1 << depth), depth, n), _start(node + 1 - (1 << depth), depth, n)
            n_hits = 0
            while lanes:
                lane, lanes, squared = lowest_bit(lanes), lanes & lanes - 1, zeros(scores, shape)
                for t in range(d):
                    offsets = element(packet, t * _LEAF + lane) - load(coordinates, t * (n + _LEAF) + begin, shape)
                    squared = squared + offsets * offsets
                store(scores, lane * _LEAF, squared)
                closer = lanes_below(squared, element(worst, lane)) & (1 << end - begin) - 1
                if own and begin <= start < end:
                    closer &= ~(1 << start + lane - begin)
                hits[np.uint64(n_hits)] = lane << _LEAF | closer
                n_hits += closer != 0
            insert_hits(hits, n_hits, scores, ids, begin, lists, every_lane, worst)
        for lane in range(count):
            row = order[start + lane]
            for j in range(k):
                indices[row, j] = element(lists.ids, lane * width + j)
                distances[row, j] = np.sqrt(element(lists.scores, lane * width + j))
        start += count
