"""Run a plain loop as it stands on a small input, which spares importing Numba, and compiled on a large one."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np


@cache
def runner(loop: Callable[..., Any], compiled: bool) -> Callable[..., Any]:
    if compiled:
        from fiedler.backends.cpu.compile import kernel

        return kernel(loop)
    return lambda *arguments: loop(*map(_viewed, arguments))


def _viewed(value: Any) -> Any:
    """The interpreter indexes a memoryview several times faster than an array."""
    if isinstance(value, tuple):
        return tuple(map(_viewed, value))
    return value.data if isinstance(value, np.ndarray) else value


class TieredRunner:
    """Interprets loops until that has cost as much as loading their compiled forms, and from then on compiles them.

    Both forms give the same bits. So a short job never imports Numba, and repeated short jobs still become fast.
    """

    # About half a second of interpretation, which is what importing Numba and reading its cache take.
    MAX_INTERPRETED_ENTRIES = 3_000_000

    def __init__(self) -> None:
        self.entry_count = 0

    def announce(self, entry_count: float) -> None:
        """Compile at once if a job that is about to start will read more entries than the limit."""
        if entry_count > self.MAX_INTERPRETED_ENTRIES:
            self.entry_count += int(entry_count)

    def run(self, loop: Callable[..., Any], entry_count: int, *arguments: Any) -> Any:
        """loop(*arguments), which reads about `entry_count` matrix entries."""
        self.entry_count += entry_count
        return runner(loop, self.entry_count > self.MAX_INTERPRETED_ENTRIES)(*arguments)

    def map[T](self, task: Callable[[int], T], count: int) -> list[T]:
        """task(0) to task(count - 1), on the kernels' threads if loops are compiled, and so release the GIL."""
        if self.entry_count <= self.MAX_INTERPRETED_ENTRIES:
            return [task(index) for index in range(count)]
        from fiedler.backends.cpu.threads import n_threads, run

        thread_count = min(n_threads(), count)
        cuts = [count * thread // thread_count for thread in range(thread_count + 1)]
        parts = run(lambda start, stop: [task(index) for index in range(start, stop)], cuts)
        return [result for part in parts for result in part]


TIERED = TieredRunner()
