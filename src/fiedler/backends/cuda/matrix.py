"""A sparse matrix on the device, and its product with a block.

cuSPARSE has no product of differences, and does not promise the same bits twice. All sums of floats go through the
product here, in a fixed order, and none through atomics.
"""

from dataclasses import dataclass
from functools import cached_property

import cupy
import numpy as np
import scipy.sparse as sp

from fiedler.backends.cuda.launch import Array, kernels, lanes
from fiedler.backends.protocol import PerColumn

# A row with more entries is summed in pieces of about half as many.
_LONG_ROW = 128


@dataclass(frozen=True, eq=False)
class Csr:
    """Compressed rows, with int32 `indices` and `indptr` as in SciPy."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    @classmethod
    def of_sorted(cls, rows: Array, columns: Array, data: Array, shape: tuple[int, int]) -> "Csr":
        """From entries whose rows ascend."""
        if len(data) >= 2**31:
            raise ValueError(f"A graph on the GPU can have at most {2**30 - 1:,} edges. Use fewer neighbours.")
        indptr = cupy.searchsorted(rows, cupy.arange(shape[0] + 1, dtype=rows.dtype))
        return cls(data, columns.astype(np.int32, copy=False), indptr.astype(np.int32), shape)

    @classmethod
    def summing(cls, labels: Array, n_groups: int, weights: Array) -> "Csr":
        """The matrix that adds up the rows of each group, each times its weight."""
        members = cupy.argsort(labels)
        return cls.of_sorted(labels[members], members, weights[members], (n_groups, len(labels)))

    @property
    def nnz(self) -> int:
        return len(self.data)

    def rows(self) -> Array:
        """The row of each entry."""
        return _owners(self.indptr, self.nnz)

    def with_entries(self, data: Array) -> "Csr":
        return Csr(data, self.indices, self.indptr, self.shape)

    def row_sums(self) -> Array:
        return run_sums(self.data, self.indptr)

    def row_maxima(self) -> Array:
        """Each row's largest entry, or 0 if that is more. Unlike a sum, it does not depend on the order of atomics."""
        maxima = cupy.zeros(self.shape[0], self.data.dtype)
        cupy.maximum.at(maxima, self.rows(), self.data)
        return maxima

    def get(self) -> sp.csr_array:
        """A copy on the host."""
        return sp.csr_array((self.data.get(), self.indices.get(), self.indptr.get()), self.shape)

    def __matmul__(self, x: Array) -> Array:
        dtype = np.result_type(self.data.dtype, x.dtype)
        block = (x if x.ndim == 2 else x[:, None]).astype(dtype, order="C")  # a copy, which is also aligned
        matrix = self if dtype == self.data.dtype else self.with_entries(self.data.astype(dtype))
        out = matrix.times(block, cupy.empty((self.shape[0], block.shape[1]), dtype))
        return out if x.ndim == 2 else out[:, 0]

    def times(self, x: Array, out: Array) -> Array:
        """out = self x, for blocks in the precision of the entries."""
        return self.product(None, x, -1.0, 0.0, None, 0.0, out)

    def product(
        self,
        ground: Array | None,
        x: Array,
        a: float,
        b: PerColumn,
        z: Array | None,
        c: float,
        out: Array,
        *,
        factors: Array | None = None,
        keep: float = 0.0,
    ) -> Array:
        """out = keep x + factors (a A x + b x + c z), for (A x)ᵢ = Σⱼ wᵢⱼ (xᵢ - xⱼ) + groundᵢ xᵢ. `out` may be z."""
        module = kernels("rows", Real=x.dtype, LANES=lanes(x), LONG_ROW=_LONG_ROW)
        (first_piece, owners), packs, pieces = self._pieces, x.shape[1] // lanes(x), None
        parts = (self.indptr, self.indices, self.data, first_piece)
        if owners is not None:
            pieces = cupy.empty((len(owners), x.shape[1]), x.dtype)
            module.launch("sum_pieces", len(owners), packs, *parts, owners, ground is not None, x, pieces)
        terms = (float(a), *per_column(b, x), z, float(c), factors, float(keep))
        module.launch("product", self.shape[0], packs, *parts, pieces, ground, x, *terms, out)
        return out

    @cached_property
    def _pieces(self) -> tuple[Array | None, Array | None]:
        """Each row's first piece, and each piece's row. A hub has √length of them, as one thread adds them up."""
        lengths = self.indptr[1:] - self.indptr[:-1]
        if not (long := lengths > _LONG_ROW).any():
            return None, None
        counts = cupy.minimum(lengths // (_LONG_ROW // 2), cupy.sqrt(lengths).astype(np.int32))
        first_piece = cupy.zeros(len(self.indptr), np.int32)
        first_piece[1:] = cupy.cumsum(counts * long)
        return first_piece, _owners(first_piece, int(first_piece[-1]))


def per_column(values: PerColumn, x: Array) -> tuple[float, Array | None]:
    """A kernel's two arguments for a factor: one number, which needs no transfer, or else one for each column of x."""
    return (0.0, cupy.asarray(np.array(values, x.dtype))) if np.ndim(values) else (float(values), None)


def run_sums(values: Array, starts: Array) -> Array:
    """The sums of values[starts[i]:starts[i + 1]]."""
    runs = Csr(values, cupy.zeros(len(values), np.int32), starts, (len(starts) - 1, 1))
    return runs @ cupy.ones(1, values.dtype)


def tally(labels: Array, n: int) -> Array:
    """How often each number below n occurs."""
    counts = cupy.zeros(n, np.int32)
    cupy.add.at(counts, labels, 1)
    return counts


def _owners(starts: Array, total: int) -> Array:
    """For each place below `total`, the run that holds it."""
    return cupy.cumsum(tally(starts[1:], total + 1), dtype=np.int32)[:total]
