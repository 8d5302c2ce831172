"""A stand-in for CuPy that runs the CUDA back end's own code and kernels on the CPU.

It checks logic, types and indexing. It says nothing about a GPU's speed, memory, driver or compiler.
"""

from functools import cache
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.cuda.stand_in.arrays import ndarray, on_device, unwrapped, wrapped
from tests.cuda.stand_in.kernels import RawModule

# Those of NumPy's functions that CuPy has too, with the same meaning.
_SHARED = """
    abs arange argmax ascontiguousarray clip concatenate cumsum diff einsum empty_like flatnonzero full full_like hstack
    ones repeat searchsorted sqrt take_along_axis where zeros zeros_like
"""
_MEMORY = 2**32
_ATOMIC_TYPES = {np.add: "i4 u4 u8", np.maximum: "i4 u4 u8 f4 f8", np.minimum: "i4 u4 u8 f4 f8"}


class OutOfMemoryError(MemoryError):
    pass


@cache
def modules():
    """What to put in `sys.modules`."""
    sparse = ModuleType("cupyx.scipy.sparse")
    sparse.csr_matrix = csr_matrix
    return {"cupy": _cupy(), sparse.__name__: sparse}


class csr_matrix:
    __module__ = "cupyx.scipy.sparse"

    def __init__(self, matrix):
        self.format, self.shape, self.dtype, self.nnz, self.get = (
            "csr",
            matrix.shape,
            matrix.dtype,
            matrix.nnz,
            matrix.copy,
        )
        self.data, self.indices, self.indptr = map(_asarray, (matrix.data, matrix.indices, matrix.indptr))


def _cupy():
    module = ModuleType("cupy")
    vars(module).update({name: on_device(getattr(np, name)) for name in _SHARED.split()})
    vars(module).update({ufunc.__name__: _with_atomics(ufunc) for ufunc in _ATOMIC_TYPES})
    module.ndarray, module.RawModule, module.asarray, module.empty = ndarray, RawModule, _asarray, on_device(_empty)
    module.asnumpy = ndarray.get
    module.argsort = on_device(lambda array, axis=-1: np.argsort(array, axis, kind="stable"))
    module.cuda = SimpleNamespace(
        memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
        runtime=SimpleNamespace(getDeviceCount=lambda: 1, memGetInfo=lambda: (_MEMORY, _MEMORY), deviceSynchronize=int),
    )
    module.get_default_memory_pool = lambda: SimpleNamespace(free_bytes=int)
    return module


def _asarray(array, dtype=None, order="K", **options):
    """An upload is a copy."""
    if isinstance(array, ndarray):
        return wrapped(np.asarray(array.values, dtype, order))
    return wrapped(np.array(array, dtype, order=order))


def _empty(shape, dtype=float):
    """Memory from CuPy's pool holds whatever was last there."""
    if np.prod(shape) * np.dtype(dtype).itemsize > _MEMORY:
        raise OutOfMemoryError("Out of memory allocating an array.")
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 2**31 - 1).astype(dtype)


def _with_atomics(ufunc):
    def at(array, indices, values):
        assert array.dtype.str[1:] in _ATOMIC_TYPES[ufunc], "CuPy lacks this atomic, or its bits would not repeat."
        ufunc.at(*unwrapped((array, indices)), np.asarray(unwrapped(values), array.dtype))

    function = on_device(ufunc)
    function.at = at
    return function
