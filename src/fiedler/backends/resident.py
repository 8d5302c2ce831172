"""Blocks and matrices that stay with their back end: on Dask workers, or on a GPU.

Vectors with one entry for each node are always NumPy arrays in the calling process. Whatever has a whole row for each
node may be a `Resident`, which acts as a NumPy array so that the code above it is written once.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.lib.mixins import NDArrayOperatorsMixin

if TYPE_CHECKING:
    from fiedler.backends.protocol import Backend, Holder

_ROW_WISE = {np.where, np.zeros_like, np.empty_like, np.take_along_axis, np.clip}


class Resident(NDArrayOperatorsMixin):
    """An n x k array held by a back end, in its own `storage`.

    It supports ufuncs, `@` with small matrices, `where`, `einsum`, `hstack`, reductions, and getting or setting rows
    and columns. Results that are 2-D stay resident, and the others arrive as NumPy. Parts of it are copies, not views.
    `np.asarray` fetches it whole.
    """

    ndim = 2

    def __init__(self, backend: "Holder", storage: Any, shape: tuple[int, int], dtype: Any) -> None:
        self.backend, self.storage, self.shape, self.dtype = backend, storage, shape, np.dtype(dtype)

    def __repr__(self) -> str:
        return f"Resident({self.shape[0]:,} x {self.shape[1]:,} {self.dtype})"

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.backend.to_host(self), dtype)

    def __getitem__(self, index: Any) -> Any:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        narrow = self
        if not (isinstance(columns, slice) and columns.indices(self.shape[1]) == (0, self.shape[1], 1)):
            narrow = self.backend.map_rows(lambda part: part[:, columns].copy(), self)
        if _is_all(rows):
            return narrow
        return narrow[rows] if narrow.ndim == 1 else self.backend.take_rows(narrow, self._numbers(rows))

    def __setitem__(self, index: Any, values: Any) -> None:
        """`values` is a number for whole rows, a vector for one column, or has a row for each row chosen."""
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        if np.isscalar(values) and _is_all(columns):
            chosen = np.zeros((len(self), 1), bool)
            chosen[rows] = True
            self._by_rows(self.backend.over_blocks, _fill, (self, chosen, self.dtype.type(values)), {})
        elif values.ndim == 1:
            self.backend.put_rows(self, self._numbers(rows), [columns], values[:, None])
        else:
            self.backend.put_rows(self, self._numbers(rows), columns, values)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__":
            return NotImplemented
        if ufunc is np.matmul:
            left, right = inputs
            if left is self:
                return self.backend.map_rows(lambda part: part @ _beside(part, right), self)
            return sum(self.backend.over_blocks(lambda vector, part: vector @ part, left, self))
        if out is None:
            return self._by_rows(self.backend.map_rows, ufunc, inputs, options)
        self._by_rows(out[0].backend.over_blocks, partial(_in_place, ufunc), (*inputs, out[0]), options)
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: tuple, options: dict[str, Any]) -> Any:
        if function is np.hstack:
            return self.backend.map_rows(lambda *parts: np.hstack(parts), *arguments[0])
        if function is np.einsum and "i" not in arguments[0].partition("->")[2]:
            return sum(self._by_rows(self.backend.over_blocks, function, arguments, options))
        if function is np.einsum or function in _ROW_WISE:
            return self._by_rows(self.backend.map_rows, function, arguments, options)
        return NotImplemented

    def _reduced(self, name: str, axis: int | None = None, keepdims: bool = False) -> Any:
        if axis == 1:
            vector = self.backend.map_rows(operator.methodcaller(name, axis=1), self)
            return vector[:, None] if keepdims else vector
        parts = np.array(self.backend.over_blocks(operator.methodcaller(name, axis=axis), self))
        return getattr(parts, name)(axis=0)

    sum = partialmethod(_reduced, "sum")
    min = partialmethod(_reduced, "min")
    max = partialmethod(_reduced, "max")
    any = partialmethod(_reduced, "any")
    all = partialmethod(_reduced, "all")

    def argmax(self, axis: int) -> np.ndarray:
        if axis != 1:
            raise ValueError("A resident array finds the largest entry of each row only.")
        return self._reduced("argmax", 1)

    def astype(self, dtype: Any) -> "Resident":
        return self.backend.map_rows(lambda part: part.astype(dtype), self)

    def copy(self) -> "Resident":
        return self.astype(self.dtype)

    def _numbers(self, rows: Any) -> np.ndarray:
        return np.arange(len(self))[rows]

    def _by_rows(self, apply: Callable[..., Any], function: Any, arguments: Sequence[Any], options: Any) -> Any:
        """Arguments with a row for each of ours are split with it, and the others go whole to every piece."""
        tall = [getattr(argument, "ndim", 0) == 2 and len(argument) == len(self) for argument in arguments]
        fixed = [None if split else argument for argument, split in zip(arguments, tall, strict=True)]

        def call(*parts: Any) -> Any:
            pieces = iter(parts)
            merged = (next(pieces) if split else _beside(parts[0], one) for one, split in zip(fixed, tall, strict=True))
            return function(*merged, **options)

        return apply(call, *(argument for argument, split in zip(arguments, tall, strict=True) if split))


@dataclass(frozen=True, eq=False)
class ResidentMatrix:
    """A square sparse matrix held by a back end. It can be scaled, and multiplied by a vector or a block."""

    backend: "Holder"
    storage: Any
    shape: tuple[int, int]
    nnz: int

    def __mul__(self, factor: float) -> "ResidentMatrix":
        return self.backend.reweighted(lambda part: part.data * factor, self)

    def __truediv__(self, divisor: float) -> "ResidentMatrix":
        return self.backend.reweighted(lambda part: part.data / divisor, self)

    def __neg__(self) -> "ResidentMatrix":
        return self * -1.0

    def __matmul__(self, other: Any) -> Any:
        return self.backend.map_matrix(operator.matmul, self, other)


def published(rows: Any) -> Any:
    """A block in the form that users get: a `Resident` becomes a Dask or CuPy array."""
    return rows.backend.publish(rows) if isinstance(rows, Resident) else rows


def look_up(backend: "Backend", table: np.ndarray, numbers: np.ndarray) -> Any:
    """table[numbers], as a block of the back end."""
    return backend.map_rows(lambda own: _beside(own, table).take(own, axis=0), numbers)


def mixed(shares: sp.csr_array, rows: Any) -> np.ndarray:
    """shares @ rows, fetching only the rows that are used."""
    if not isinstance(rows, Resident):
        return shares @ rows
    used = np.unique(shares.indices)
    return shares[:, used] @ np.asarray(rows[used])


def _beside(part: Any, value: Any) -> Any:
    """A small NumPy array in the kind of array that `part` is."""
    return np.asarray(value, like=part) if isinstance(value, np.ndarray) else value


def _in_place(ufunc: np.ufunc, *operands: Any, **options: Any) -> None:
    ufunc(*operands[:-1], out=operands[-1], **options)


def _fill(part: Any, chosen: Any, value: Any) -> None:
    part[chosen[:, 0]] = value


def _is_all(index: Any) -> bool:
    return isinstance(index, slice) and index == slice(None)
