"""`cupy.ndarray` on top of NumPy. It allows no more than CuPy does, and refuses what a GPU would leave to chance."""

import sys

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_ATTRIBUTES = {"T", "dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size"}
_METHODS = {"all", "any", "argmax", "argmin", "copy", "max", "min", "ravel", "reshape", "sum", "take", "view"}
_NOT_IN_CUPY = {"where", "initial"}


class ndarray(NDArrayOperatorsMixin):
    __module__ = "cupy"
    __slots__ = ("values",)

    def __init__(self, values):
        assert values.dtype.kind in "biuf"
        self.values = values

    def __getattr__(self, name):
        if name in _ATTRIBUTES:
            return wrapped(self.values.T) if name == "T" else getattr(self.values, name)
        if name == "astype":  # which may give back the very same array
            return lambda *terms, **options: _same_or_new(self, self.values.astype(*terms, **options))
        if name in _METHODS:
            return on_device(getattr(self.values, name))
        raise AttributeError(f"The stand-in has no ndarray.{name}. Add it if CuPy has.")

    def get(self):
        return self.values.copy()

    def set(self, array):
        assert (type(array), array.shape, array.dtype) == (np.ndarray, self.shape, self.dtype)
        self.values[...] = array

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_function__(self, function, types, arguments, options):
        return getattr(sys.modules["cupy"], function.__name__)(*arguments, **options)

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if method != "__call__" or any(hasattr(value, "backend") for value in inputs):
            return NotImplemented
        result = on_device(_matmul if ufunc is np.matmul else ufunc)(*inputs, **options)
        return options["out"][0] if "out" in options else result

    def __getitem__(self, index):
        return wrapped(self.values[unwrapped(index, host=True)])

    def __setitem__(self, index, values):
        index, values = unwrapped(index, host=True), unwrapped(values)
        self.values[index] = values
        if isinstance(index, np.ndarray) and index.dtype != bool and np.ndim(values):
            same = np.array_equal(self.values[index], np.asarray(values, self.dtype), equal_nan=True)
            assert same, "On a GPU, any one of the writes to a place may win."

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def __int__(self):
        return int(self.values)

    def __float__(self):
        return float(self.values)


def wrapped(result):
    """Even a sum or a single entry stays on the device."""
    if isinstance(result, tuple):
        return tuple(map(wrapped, result))
    return ndarray(np.asarray(result))


def unwrapped(value, *, host=False):
    if isinstance(value, tuple | list):
        return type(value)(unwrapped(item, host=host) for item in value)
    if isinstance(value, np.ndarray) and not host:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value.values if isinstance(value, ndarray) else value


def on_device(function):
    def call(*arguments, **options):
        assert not _NOT_IN_CUPY & options.keys()
        with np.errstate(all="ignore"):
            return wrapped(function(*unwrapped(arguments), **{key: unwrapped(value) for key, value in options.items()}))

    return call


def _same_or_new(array, values):
    return array if values is array.values else ndarray(values)


def _matmul(left, right, out=(None,)):
    """cuBLAS sums half-precision products in single precision, and rounds once."""
    if left.dtype == right.dtype == np.float16:
        return (left.astype(np.float32) @ right.astype(np.float32)).astype(np.float16)
    return np.matmul(left, right, out=out[0])
