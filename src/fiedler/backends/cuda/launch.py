"""Compile the `.cu` files beside this one, each when first needed, and launch their kernels."""

from functools import cache
from importlib.resources import files
from typing import Any

import cupy
import numpy as np

Array = Any  # a CuPy array

_THREADS = 256  # a block; common.cuh promises the compiler no more
_C_TYPES = {
    "u1": "unsigned char",
    "i2": "short",
    "i4": "int",
    "i8": "long long",
    "f4": "float",
    "f8": "double",
}


def source(name: str, **settings: np.dtype | int) -> str:
    """The whole text to compile, with a #define for each setting."""
    values = {key: _C_TYPES[value.str[1:]] if isinstance(value, np.dtype) else value for key, value in settings.items()}
    texts = (files(__package__).joinpath(file).read_text("ascii") for file in ("common.cuh", f"{name}.cu"))
    return "".join([*(f"#define {key} {value}\n" for key, value in values.items()), *texts])


class Kernels:
    """The kernels of one file. CuPy keeps what it has compiled on disk."""

    def __init__(self, name: str, **settings: np.dtype | int) -> None:
        self._function = cache(cupy.RawModule(code=source(name, **settings)).get_function)

    def launch(self, name: str, n_rows: int, n_columns: int, *arguments: Array | float | None) -> None:
        """Run a thread for each row and column. The kernel gets those two numbers, and then the arguments."""
        if n_rows and n_columns:
            across = min(n_columns, _THREADS)
            down = _THREADS // across
            grid = (-(-n_rows // down), -(-n_columns // across))
            self._function(name)(grid, (across, down), tuple(map(_argument, (n_rows, n_columns, *arguments))))


kernels = cache(Kernels)


def lanes(*blocks: Array) -> int:
    """How many adjacent columns a thread can move at once, in all of these blocks."""
    return 1 if any(block.shape[1] % 4 for block in blocks) else 4


def _argument(value: Array | float | None) -> Any:
    """CuPy passes the bytes of whatever it is given, unchecked: so every scalar has 8, and None is a null pointer."""
    if value is None:
        return np.uint64(0)
    if isinstance(value, float | np.floating):
        return np.float64(value)
    return np.int64(value) if isinstance(value, int | np.integer) else value
