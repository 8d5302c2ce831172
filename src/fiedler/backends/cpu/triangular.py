"""Solve with a sparse factorisation for all columns of a block at once. SuperLU would take them one by one."""

import numpy as np
import scipy.sparse as sp
from numpy import int64, ndarray

from fiedler.backends.cpu.compile import csr_parts, lean_inline, lean_kernel, unsigned
from fiedler.backends.cpu.lanes import element, lane_shape, load, store, zeros
from fiedler.backends.cpu.pages import aligned_empty
from fiedler.backends.cpu.threads import even_cuts, run
from fiedler.backends.csr import frozen
from fiedler.backends.factor import Factor

Shape = tuple[int, ...]
# Row starts, columns, entries off the diagonal, and the inverse of the diagonal.
Triangle = tuple[ndarray, ndarray, ndarray, ndarray]


class TriangularFactors:
    """The matrix is symmetric, so it equals Uᵀ Lᵀ, whose rows are the columns that SuperLU stores."""

    def __init__(self, factor: Factor) -> None:
        lu = factor.lu
        self._triangles = _transposed(lu.U), _transposed(lu.L)
        self._places, self._root = (unsigned(lu.perm_c), unsigned(lu.perm_r)), frozen(factor.root.ravel())

    def solve(self, rhs: ndarray, out: ndarray) -> ndarray:
        shape = lane_shape(rhs.shape[1])
        parts = rhs.shape[1] // len(shape)
        cuts = even_cuts(parts, 2 * parts * len(self._triangles[0][1]))
        work = aligned_empty((parts, len(rhs), len(shape)), np.float64)
        run(_solve, cuts, *self._triangles, *self._places, self._root, rhs, work, out, shape)
        return out


def _transposed(triangle: sp.csc_array) -> Triangle:
    inverse = 1 / triangle.diagonal()
    triangle.data[triangle.indices == np.repeat(np.arange(len(inverse), dtype=np.int32), np.diff(triangle.indptr))] = 0
    triangle.eliminate_zeros()
    return (*csr_parts(triangle), frozen(inverse))


@lean_inline
def _substitute(triangle: Triangle, i: int, work: ndarray, first: int, shape: Shape) -> None:
    indptr, indices, data, inverse = triangle
    even, odd, lanes = load(work, first + i * len(shape), shape), zeros(work, shape), len(shape)
    for p in range(int64(element(indptr, i)), int64(element(indptr, i + 1))):
        even, odd = odd, even - element(data, p) * load(work, first + element(indices, p) * lanes, shape)
    store(work, first + i * lanes, element(inverse, i) * (even + odd))


@lean_kernel
def _solve(
    lower: Triangle,
    upper: Triangle,
    sources: ndarray,
    targets: ndarray,
    root: ndarray,
    rhs: ndarray,
    work: ndarray,
    out: ndarray,
    shape: Shape,
    start: int,
    stop: int,
) -> None:
    """Here `start` and `stop` count sets of lanes. `work` has a float64 block for each."""
    (n, width), lanes = rhs.shape, len(shape)
    for part in range(start, stop):
        first, q = part * n * lanes, part * lanes
        for i in range(n):
            widened = load(rhs, i * width + q, shape) + zeros(work, shape)
            store(work, first + element(sources, i) * lanes, element(root, i) * widened)
        for i in range(n):
            _substitute(lower, i, work, first, shape)
        for i in range(n):
            _substitute(upper, n - 1 - i, work, first, shape)
        for i in range(n):
            store(out, i * width + q, 1 / element(root, i) * load(work, first + element(targets, i) * lanes, shape))
