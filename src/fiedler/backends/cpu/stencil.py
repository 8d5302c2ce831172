"""A stencil's storage: the matrix's own arrays wherever they can be shared, and how to divide it among threads."""

import math
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fiedler.backends.cpu import full_kernels, sparse_kernels
from fiedler.backends.cpu.compile import csr_parts
from fiedler.backends.cpu.pages import aligned_empty
from fiedler.backends.cpu.sparse_kernels import GROUP
from fiedler.backends.cpu.threads import balanced_cuts, even_cuts, run
from fiedler.backends.csr import frozen
from fiedler.backends.protocol import Groups

_ENTRIES_AHEAD = 64
# Long rows keep enough loads in flight by themselves, until the block outgrows the last cache.
_LONG_ROW = 10
_CACHE_BYTES = 16 * 2**20
_LEAST_FULL = 10**6  # entries; the small dense levels of a hierarchy are not worth another kernel


class StencilRows:
    """`full` holds float32 weights as a dense array, if a third of them are there. Products then use that."""

    def __init__(self, weights: sp.csr_array, scale: np.ndarray, ground: np.ndarray, dtype: DTypeLike) -> None:
        self._csr, self._dtype = csr_parts(weights), np.dtype(dtype)
        self._unit = float(scale.min(initial=1e300))  # moved from the rows to the weights, to bring both into range
        if dtype == np.float64 and 1e-30 < self._unit < 1e30:
            self._unit = 1.0
        self._by_row = frozen(scale if self._unit == 1 else scale / self._unit, dtype), frozen(ground, dtype)
        self.cuts = balanced_cuts(self._csr[0])
        self.full: full_kernels.FullRows | None = None
        if dtype == np.float32 and 3 * weights.nnz > math.prod(weights.shape) > _LEAST_FULL:
            run(full_kernels.spread, self.cuts, self._csr, self._unit, dense := aligned_empty(weights.shape, dtype))
            self.full = (dense, *self._by_row)
        self._grouped: tuple[Groups, list[int]] | None = None

    @cached_property
    def _arrays(self) -> sparse_kernels.Rows:
        (indptr, indices, data), unit, dtype = self._csr, self._unit, self._dtype
        cuts, mask = even_cuts(len(data), len(data) // 8), -1
        if all(run(sparse_kernels.all_equal, cuts, data)):
            data, mask = np.full(GROUP, unit * data[0] if len(data) else 0, dtype), 0
        elif unit != 1 or dtype != data.dtype:
            run(sparse_kernels.scaled_copy, cuts, data, unit, data := aligned_empty(data.shape, dtype))
        return (indptr, indices, frozen(data), *self._by_row, mask)

    def terms(self, x: np.ndarray) -> tuple[sparse_kernels.Rows, int]:
        """A sparse kernel's first arguments, when it is to gather the rows of x."""
        n_rows, n_entries = self.cuts[-1], len(self._arrays[1])
        waits = x.nbytes > (_CACHE_BYTES if n_entries > _LONG_ROW * n_rows else _CACHE_BYTES // 16)
        return self._arrays, _ENTRIES_AHEAD if waits and n_entries > GROUP else 0

    @cached_property
    def sweep_diagonal(self) -> np.ndarray:
        diagonal = np.empty_like(self._arrays[3])
        run(sparse_kernels.sweep_diagonal, self.cuts, self._arrays, diagonal)
        return diagonal

    def group_cuts(self, groups: Groups) -> list[int]:
        """Split the groups into parts whose members' rows are equal work."""
        if self._grouped is None or self._grouped[0] is not groups:
            indptr, n = self._arrays[0], self.cuts[-1]
            sample = np.arange(0, n, n // 4096 | 1)
            sample = sample[np.argsort(groups.labels[sample], kind="stable")]
            work = np.cumsum(indptr[sample + 1] - indptr[sample] + 4)
            inner = np.searchsorted(work, np.linspace(0, work.max(initial=0), len(self.cuts))[1:-1])
            self._grouped = groups, [0, *groups.labels[sample[inner]].tolist(), groups.count]
        return self._grouped[1]
