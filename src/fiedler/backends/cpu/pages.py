"""Allocate arrays on cache lines, and large ones on huge pages."""

import math

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64
_HUGE_PAGE = 2**21


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """On ordinary pages, first touches and address translation can cost as much as a solver's arithmetic."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    # NumPy asks the system for huge pages from two of them up. What is never touched takes no memory.
    step = _HUGE_PAGE if n_bytes > _HUGE_PAGE // 4 else CACHE_LINE
    raw = np.empty((n_bytes // step + 2) * step, np.uint8)
    skip = -raw.ctypes.data % step
    return raw[skip : skip + n_bytes].view(dtype).reshape(shape)
