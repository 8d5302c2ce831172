"""The one way that kernels are compiled: lazily, without the GIL, cached on disk, and announced."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import scipy.sparse as sp
from numba.core import event

from fiedler.backends.csr import frozen

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use. Numba's own `parallel=True` is avoided: it aborts or hangs under threads and fork."""
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS, **options)(function)


def reordering_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be reordered, so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that makes no arrays. It counts no references, which Numba otherwise may do for every row."""
    return kernel(function, _nrt=False)


def lean_inline(function: Callable[..., Any]) -> Any:
    """A helper for the lean kernels of the same file."""
    return inline(function, _nrt=False)


def inline(function: Callable[..., Any], **options: Any) -> Any:
    """A helper for the kernels of the same file. (Numba's cache does not see changes to other files.)"""
    options |= {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**_OPTIONS, **options)(function)


def unsigned(indices: np.ndarray) -> np.ndarray:
    """Indices as read-only uint32, which spares kernels the test for a negative index."""
    return frozen(indices, np.int32).view(np.uint32)


def csr_parts(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return unsigned(matrix.indptr), unsigned(matrix.indices), frozen(matrix.data, np.float64)


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning("fiedler is compiling kernels for this machine; later runs reuse them.")


class _Announcer(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("fiedler."):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
