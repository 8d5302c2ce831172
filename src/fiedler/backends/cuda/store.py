"""Arrays and matrices on the device: moving them there and back, and running NumPy-style code on them."""

from collections.abc import Callable
from typing import Any, cast

import cupy
import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fiedler.backends.cuda import assembly
from fiedler.backends.cuda.launch import Array
from fiedler.backends.cuda.matrix import Csr
from fiedler.backends.cuda.memory import explains_full_memory, free_bytes
from fiedler.backends.protocol import Holder
from fiedler.backends.resident import Resident, ResidentMatrix


def device_array(array: Any, dtype: DTypeLike | None = None) -> Array:
    """A `Resident`'s storage, or a NumPy or CuPy array on the device, in row-major order."""
    array = array.storage if isinstance(array, Resident) else array
    if not isinstance(array, cupy.ndarray):
        # cupy.asarray would first copy it into page-locked memory, and keep that memory for good.
        on_host = np.asarray(array, array.dtype.newbyteorder("="), "C")
        array = cupy.empty(on_host.shape, on_host.dtype)
        array.set(on_host)
    return array.astype(array.dtype if dtype is None else dtype, order="C", copy=False)


def _own_copy(array: Any, dtype: DTypeLike | None = None) -> Array:
    moved = device_array(array, dtype)
    return moved.copy() if moved is array else moved


@explains_full_memory
class Store:
    """A block's storage is a row-major CuPy array of its own, and a matrix's is a `Csr`. See `Holder`."""

    def __init__(self, publishes_cupy: bool) -> None:
        self._publishes_cupy = publishes_cupy  # so that users get the kind of array that they gave

    def block(self, array: Array) -> Resident:
        return Resident(cast(Holder, self), cupy.ascontiguousarray(array), array.shape, array.dtype)

    def matrix(self, csr: Csr) -> ResidentMatrix:
        return ResidentMatrix(cast(Holder, self), csr, csr.shape, csr.nnz)

    def empty(self, n: int, width: int, dtype: DTypeLike) -> Resident:
        return self.block(cupy.empty((n, width), dtype))

    def zeros(self, n: int, width: int) -> Resident:
        return self.block(cupy.zeros((n, width)))

    def vector(self, values: np.ndarray, dtype: DTypeLike) -> Array:
        return device_array(values, dtype)

    def require_memory(self, n_bytes: float, what: str, way_out: str) -> None:
        if n_bytes > (free := free_bytes()):
            raise ValueError(
                f"{what} needs {n_bytes / 1e9:,.1f} GB on the GPU, and {free / 1e9:,.1f} GB is free. {way_out}"
            )

    def adopt(self, array: Any) -> Resident:
        if isinstance(array, Resident):
            raise ValueError('Rows on Dask workers are worked on by their CPUs. Leave out device="cuda".')
        if array.ndim != 2:
            raise ValueError(f"Expected a 2-D array with a row for each item, and this has shape {array.shape}.")
        return self.block(_own_copy(array))

    def adopt_matrix(self, weights: Any) -> ResidentMatrix:
        """A copy of a CSR matrix of SciPy's or CuPy's."""
        indices, indptr = _own_copy(weights.indices, np.int32), _own_copy(weights.indptr, np.int32)
        return self.matrix(Csr(_own_copy(weights.data, np.float64), indices, indptr, weights.shape))

    def clean_copy(self, matrix: Any) -> ResidentMatrix | None:
        """See `HostBackend`."""
        copy = self.adopt_matrix(matrix)
        return copy if assembly.is_clean(copy.storage) else None

    def to_host(self, x: Resident) -> np.ndarray:
        return x.storage.get()

    def host_matrix(self, weights: ResidentMatrix) -> sp.csr_array:
        return weights.storage.get()

    def publish(self, x: Resident) -> Any:
        return x.storage if self._publishes_cupy else x.storage.get()

    def take_rows(self, x: Resident, rows: np.ndarray) -> Resident:
        return self.block(x.storage[device_array(rows)])

    def put_rows(self, out: Resident, rows: np.ndarray, columns: Any, values: Any) -> None:
        places = device_array(rows)[:, None], device_array(np.arange(out.shape[1])[columns])
        out.storage[places] = device_array(values, out.dtype)

    def map_rows(self, function: Callable[..., Any], *arrays: Any) -> Any:
        result = function(*map(_operand, arrays))
        return result.get() if result.ndim == 1 else self.block(result)

    def over_blocks(self, function: Callable[..., Any], *arrays: Any) -> list[Any]:
        return [_fetched(function(*map(_operand, arrays)))]

    map_matrix, over_matrix = map_rows, over_blocks

    def reweighted(self, function: Callable[..., Array], weights: ResidentMatrix, *by_node: Any) -> ResidentMatrix:
        csr = weights.storage.with_entries(function(weights.storage, *map(_operand, by_node)))
        if not csr.data.all():
            kept = cupy.flatnonzero(csr.data)
            csr = Csr.of_sorted(csr.rows()[kept], csr.indices[kept], csr.data[kept], csr.shape)
        return self.matrix(csr)


def _operand(value: Any) -> Any:
    return value.storage if isinstance(value, ResidentMatrix) else device_array(value)


def _fetched(result: Any) -> Any:
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(_fetched, result))
    return result.get()[()] if isinstance(result, cupy.ndarray) else result
