"""Kernels on tall dense blocks. Each works on the rows from `start` to `stop`.

Several blocks come as a tuple of three and a count, so that one compiled kernel serves any number.
"""

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import inline, kernel
from fiedler.backends.cpu.lanes import TILE_ROWS, element, load, store, tile_product, zeros

Shape = tuple[int, ...]
Blocks = tuple[ndarray, ndarray, ndarray]

# Rows summed in the block's precision before the sum moves to float64. They also stay in cache.
CHUNK = 128


@inline
def aligned(flat: ndarray) -> ndarray:
    """The part of an array that starts on a cache line."""
    return flat[-np.int64(flat.ctypes.data) % 64 // flat.itemsize :]


@kernel
def gram(
    lefts: Blocks,
    n_lefts: int,
    rights: Blocks,
    n_rights: int,
    mass: ndarray,
    narrow: Shape,
    shape: Shape,
    start: int,
    stop: int,
) -> ndarray:
    """A tile may span two right-hand blocks: `shape` divides their total width, and `narrow` the width of one."""
    width, lanes, n_rows = rights[0].shape[1], len(shape), 0
    for side in range(n_lefts):
        n_rows += lefts[side].shape[1]
    total = np.zeros((n_rows, n_rights * width))
    weighted, tile = aligned(np.empty(CHUNK * lanes + 16, mass.dtype)), np.empty((TILE_ROWS, lanes), mass.dtype)
    for first in range(start, stop, CHUNK):
        count = min(CHUNK, stop - first)
        for column in range(0, n_rights * width, lanes):
            for q in range(0, lanes, len(narrow)):
                right, at = rights[(column + q) // width], first * width + (column + q) % width
                for t in range(count):
                    store(weighted, t * lanes + q, element(mass, first + t) * load(right, at + t * width, narrow))
            cell = column
            for side in range(n_lefts):
                left = lefts[side]
                for row in range(0, left.shape[1], TILE_ROWS):
                    for r in range(TILE_ROWS):
                        store(tile, r * lanes, zeros(tile, shape))
                    height = min(TILE_ROWS, left.shape[1] - row)
                    left_at = (first * left.shape[1] + row, 1, left.shape[1])
                    tile_product(left, left_at, weighted, (0, lanes), tile, (0, lanes), (height, count), shape)
                    for r in range(height):
                        store(total, cell, load(tile, r * lanes, shape) + load(total, cell, shape))
                        cell += total.shape[1]
    return total


@kernel
def combine(
    blocks: Blocks,
    count: int,
    mix: ndarray,
    add: ndarray,
    adding: bool,
    out: ndarray,
    shape: Shape,
    start: int,
    stop: int,
) -> None:
    width, lanes = out.shape[1], len(shape)
    rows = np.empty((TILE_ROWS, width), out.dtype)
    for first in range(start, stop, TILE_ROWS):
        height = min(TILE_ROWS, stop - first)
        for part in range(TILE_ROWS * width // lanes):
            at = part * lanes
            store(
                rows, at, load(add, first * width + at, shape) if adding and at < height * width else zeros(add, shape)
            )
        mix_row = 0
        for side in range(count):
            block, terms = blocks[side], blocks[side].shape[1]
            for part in range(width // lanes):
                block_at, mix_at = (first * terms, terms, 1), (mix_row * width + part * lanes, width)
                tile_product(block, block_at, mix, mix_at, rows, (part * lanes, width), (height, terms), shape)
            mix_row += terms
        for part in range(height * width // lanes):
            store(out, first * width + part * lanes, load(rows, part * lanes, shape))


@kernel
def column_dots(x: ndarray, y: ndarray, mass: ndarray, shape: Shape, start: int, stop: int) -> ndarray:
    width = x.shape[1]
    total = np.zeros(width)
    for first in range(start, stop, CHUNK):
        for q in range(0, width, len(shape)):
            dots = zeros(x, shape)
            for i in range(first, min(first + CHUNK, stop)):
                dots = dots + mass[i] * load(x, i * width + q, shape) * load(y, i * width + q, shape)
            store(total, q, dots + load(total, q, shape))
    return total


@kernel
def add_columns(
    a: ndarray, x: ndarray, b: ndarray, y: ndarray, out: ndarray, shape: Shape, start: int, stop: int
) -> None:
    width = x.shape[1]
    for i in range(start, stop):
        for part in range(width // len(shape)):
            q = part * len(shape)
            at = i * width + q
            store(out, at, load(a, q, shape) * load(x, at, shape) + load(b, q, shape) * load(y, at, shape))


@kernel
def scale_rows(factors: ndarray, x: ndarray, shape: Shape, start: int, stop: int) -> None:
    width = x.shape[1]
    for i in range(start, stop):
        for part in range(width // len(shape)):
            at = i * width + part * len(shape)
            store(x, at, factors[i] * load(x, at, shape))


@kernel
def copy_columns(x: ndarray, first: int, out: ndarray, shape: Shape, start: int, stop: int) -> None:
    for i in range(start, stop):
        for part in range(min(x.shape[1] - first, out.shape[1]) // len(shape)):
            q = part * len(shape)
            store(out, i * out.shape[1] + q, load(x, i * x.shape[1] + first + q, shape))


@kernel
def fill_random(flat: ndarray, key: int, start: int, stop: int) -> None:
    """Each entry is a hash of its position, so the numbers do not depend on the threads."""
    for at in range(np.uint64(start), np.uint64(stop)):
        bits = (at + np.uint64(key)) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        flat[at] = np.float32(np.int32(bits >> np.uint64(32))) * np.float32(2.0**-31)


@kernel
def column_ranges(x: ndarray, factors: ndarray, start: int, stop: int) -> ndarray:
    """The lowest and highest of factors[i] x[i] and zero, as two rows."""
    ranges = np.zeros((2, x.shape[1]))
    lowest, highest = ranges[0], ranges[1]
    for i in range(start, stop):
        for q in range(x.shape[1]):
            value = factors[i] * x[i, q]
            lowest[q] = value if value < lowest[q] else lowest[q]
            highest[q] = value if value > highest[q] else highest[q]
    return ranges


@kernel
def scatter_rows(
    x: ndarray, factors: ndarray, signs: ndarray, rows: ndarray, out: ndarray, start: int, stop: int
) -> None:
    for i in range(start, stop):
        for q in range(len(signs)):
            out[rows[i], q] = factors[i] * signs[q] * x[i, q]


@kernel
def assign(
    points: ndarray,
    panels: ndarray,
    norms: ndarray,
    labels: ndarray,
    distances: ndarray,
    shape: Shape,
    start: int,
    stop: int,
) -> None:
    """`panels` is -2 centresᵀ and `norms` the centres' squared lengths, both padded to whole lanes."""
    dimensions, width, lanes = points.shape[1], len(norms), len(shape)
    scores = np.empty((TILE_ROWS, width), points.dtype)
    for first in range(start, stop, TILE_ROWS):
        height = min(TILE_ROWS, stop - first)
        for q in range(0, width, lanes):
            for r in range(TILE_ROWS):
                store(scores, r * width + q, load(norms, q, shape))
            points_at = (first * dimensions, dimensions, 1)
            tile_product(points, points_at, panels, (q, width), scores, (q, width), (height, dimensions), shape)
        for r in range(height):
            best, lowest, length = 0, scores[r, 0], 0.0
            for center in range(1, width):
                better = scores[r, center] < lowest
                best, lowest = (center if better else best), (scores[r, center] if better else lowest)
            for t in range(dimensions):
                length += points[first + r, t] * points[first + r, t]
            labels[first + r], distances[first + r] = best, max(lowest + length, 0.0)


@kernel
def group_sums(points: ndarray, labels: ndarray, weights: ndarray, n_groups: int, start: int, stop: int) -> ndarray:
    sums = np.zeros((n_groups, points.shape[1]))
    for i in range(start, stop):
        label, weight = labels[i], weights[i]
        for q in range(points.shape[1]):
            sums[label, q] += weight * points[i, q]
    return sums
