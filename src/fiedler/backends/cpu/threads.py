"""One thread pool for all kernels, safe under fork and under calls from several threads."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any

import numba
import numpy as np
import proclimits

# Waking a thread costs about as much as this many cache-line operations.
_WORTH_A_THREAD = 90_000
_ROUND = 300_000_000  # about a quarter of a second

_chosen: int | None = None
_current_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else int


def n_threads() -> int:
    """The count given to `use_threads`; else the usable cores, or NUMBA_NUM_THREADS, which joblib's workers lower."""
    return _chosen or min(numba.config.NUMBA_NUM_THREADS, _get_core_quota())  # type: ignore[attr-defined]


@cache
def _get_core_quota() -> int:
    """The cores that the process's cgroups allow, which Numba does not read."""
    return math.ceil(proclimits.get_cpu_limit() or sys.maxsize)


def use_threads(count: int | None) -> None:
    """Set how many threads this process's kernels use. None restores the default."""
    global _chosen
    if count is not None and count < 1:
        raise ValueError(f"The number of threads must be at least 1, not {count}.")
    if count != _chosen:
        _chosen = count
        _pool.cache_clear()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(n_threads() - 1, 1), thread_name_prefix="fiedler")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def even_cuts(n: int, work: float) -> list[int]:
    """Split range(n) into as many parts as the work pays for.

    The first is longer by what the calling thread gets done while the others wake, so that it seldom has to sleep.
    """
    parts = int(min(work // _WORTH_A_THREAD, n_threads()))
    if parts < 2:
        return [0, n]
    head_start = int(n * _WORTH_A_THREAD / (2 * work))
    return [0, *(head_start + (n - head_start) * part // parts for part in range(1, parts + 1))]


def balanced_cuts(indptr: np.ndarray) -> list[int]:
    """Split a sparse matrix's rows into parts of equal work, where a row costs about four entries."""
    n = len(indptr) - 1
    step = max(n // 1024, 1)
    work = indptr[::step] + 4 * np.arange(0, n + 1, step)
    inner = np.searchsorted(work, even_cuts(int(work[-1]), work[-1])[1:-1]) * step
    return [0, *inner.tolist(), n]


def _away_from(core: int, kernel: Callable[..., Any], *args: Any) -> Any:
    """Leave the caller's core first. Linux wakes a thread where it last ran, so over short jobs two may share one."""
    if sys.platform == "linux" and _current_core() == core:
        with suppress(OSError):  # there is no other core, or threads may not choose
            allowed = os.sched_getaffinity(0)
            os.sched_setaffinity(0, allowed - {core})
            os.sched_setaffinity(0, allowed)
    return kernel(*args)


def run(kernel: Callable[..., Any], cuts: Sequence[int], *args: Any) -> list[Any]:
    """kernel(*args, start, stop) for each part, with the results in order. The calling thread takes the first."""
    if len(cuts) == 2:
        return [kernel(*args, *cuts)]
    core = _current_core()
    others = [_pool().submit(_away_from, core, kernel, *args, *cuts[i : i + 2]) for i in range(1, len(cuts) - 1)]
    return [kernel(*args, cuts[0], cuts[1]), *(other.result() for other in others)]


def run_in_rounds(kernel: Callable[..., Any], n: int, work: float, *args: Any) -> list[Any]:
    """`run` over range(n), in rounds that are each short enough for Ctrl-C to be heard."""
    n_rounds = int(work // (_ROUND * n_threads())) + 1
    edges = pairwise(n * at // n_rounds for at in range(n_rounds + 1))
    rounds = ([first + cut for cut in even_cuts(last - first, work / n_rounds)] for first, last in edges)
    return [result for cuts in rounds for result in run(kernel, cuts, *args)]


def run_batches(task: Callable[..., Any], n: int, batch: int, *args: Any) -> None:
    """task(*args, start, stop) over range(n), in short batches: threads stay evenly loaded, and Ctrl-C is heard."""
    batch = max(min(batch, -(-n // n_threads())), 32)
    starts, stopped = iter(range(0, n, batch)), threading.Event()

    def work(*_: int) -> None:
        try:
            for start in starts:
                if stopped.is_set():
                    return
                task(*args, start, min(start + batch, n))
        except BaseException:
            stopped.set()
            raise

    run(work, range(min(n_threads(), n // batch + (n % batch > 0) or 1) + 1))
