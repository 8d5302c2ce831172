"""Build and check matrices by sorting their entries, which takes equally long whatever the degrees."""

import cupy
import numpy as np

from fiedler.backends.cuda.launch import Array
from fiedler.backends.cuda.matrix import Csr, run_sums
from fiedler.backends.protocol import NEGLIGIBLE


def is_clean(matrix: Csr) -> bool:
    """Whether it is sorted, exactly symmetric, hollow, finite and above NEGLIGIBLE."""
    rows, columns, data, n = matrix.rows(), matrix.indices, matrix.data, matrix.shape[0]
    keys = _keys(rows, columns, n)
    if not ((keys[1:] > keys[:-1]).all() and ((rows != columns) & (data > NEGLIGIBLE) & (data < np.inf)).all()):
        return False
    flipped = cupy.argsort(columns)  # stable, so the rows still ascend within a column
    return bool(((columns[flipped] == rows) & (rows[flipped] == columns) & (data[flipped] == data)).all())


def symmetrize(indices: Array, weights: Array, mutual: float, union: float) -> Csr:
    """`blend` for the matrix whose row i has `weights[i]` in the columns `indices[i]`."""
    n, k = indices.shape
    return blend((cupy.arange(n * k) // k).astype(np.int32), indices.ravel(), weights.ravel(), n, mutual, union)


def blend(rows: Array, columns: Array, weights: Array, n: int, mutual: float, union: float) -> Csr:
    """mutual √(W ∘ Wᵀ) + union (W + Wᵀ) without its diagonal, where repeated entries of W add up."""
    sides = weights * (rows < columns), weights * (rows > columns)
    lower, higher, up, down = _summed(cupy.minimum(rows, columns), cupy.maximum(rows, columns), n, *sides)
    data = mutual * (cupy.sqrt(up) * cupy.sqrt(down)) + union * (up + down)
    kept = cupy.flatnonzero(data > 0)
    return _mirrored(lower[kept], higher[kept], data[kept], n)


def restrict_to(matrix: Csr, nodes: Array) -> Csr:
    """matrix[nodes][:, nodes]."""
    rank = cupy.full(matrix.shape[0], -1, np.int32)
    rank[nodes] = cupy.arange(len(nodes), dtype=np.int32)
    rows, columns = rank[matrix.rows()], rank[matrix.indices]
    kept = cupy.flatnonzero((rows >= 0) & (columns >= 0))
    kept = kept[cupy.argsort(_keys(rows[kept], columns[kept], len(nodes)))]
    return Csr.of_sorted(rows[kept], columns[kept], matrix.data[kept], (len(nodes), len(nodes)))


def contract(matrix: Csr, labels: Array, n_groups: int) -> Csr:
    """The total weight between each two groups of a symmetric matrix. It is exactly symmetric too."""
    rows, columns = labels[matrix.rows()], labels[matrix.indices]
    upper = cupy.flatnonzero(rows < columns)
    lower, higher, totals = _summed(rows[upper], columns[upper], n_groups, matrix.data[upper])
    return _mirrored(lower, higher, totals, n_groups)


def added_up(rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> Csr:
    """The matrix of entries in any order, where repeats add up."""
    rows, columns, totals = _summed(rows, columns, shape[1], weights)
    return Csr.of_sorted(rows, columns, totals, shape)


def _keys(rows: Array, columns: Array, n: int) -> Array:
    return rows.astype(np.int64) * n + columns


def _summed(rows: Array, columns: Array, n: int, *values: Array) -> tuple[Array, ...]:
    """The distinct places in order, as rows and columns, and then the sum of each of the `values` at each."""
    keys = _keys(rows, columns, n)
    order = cupy.argsort(keys)
    keys, is_start = keys[order], cupy.ones(len(keys) + 1, bool)
    is_start[1:-1] = keys[1:] != keys[:-1]
    starts = cupy.flatnonzero(is_start).astype(np.int32)
    firsts = order[starts[:-1]]
    return rows[firsts], columns[firsts], *(run_sums(value[order], starts) for value in values)


def _mirrored(lower: Array, higher: Array, data: Array, n: int) -> Csr:
    """The symmetric matrix with this upper triangle, whose places are in order."""
    rows, columns = cupy.concatenate([higher, lower]), cupy.concatenate([lower, higher])
    order = cupy.argsort(rows)  # stable, and each row's columns already ascend
    return Csr.of_sorted(rows[order], columns[order], cupy.concatenate([data, data])[order], (n, n))
