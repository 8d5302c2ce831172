"""The workers that hold a team's parts: running tasks on them, noticing their loss, and keeping checkpoints."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from itertools import count
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker, fire_and_forget

from fiedler.backends.dask import part as remote
from fiedler.backends.dask.part import Address, PartLost

_PIECE = 2**25  # bytes of a checkpoint in flight at a time
# In seconds:
_POLL = 0.5
_FIRST_WORKER = 30
_REPLACEMENT = 10
_PAUSED = 30


class Crew:
    """Part p lives on the worker `homes[p]`. After a loss, a worker may hold several."""

    def __init__(self, client: Client) -> None:
        self.client, self.name, self.n_tasks = client, f"fiedler-{uuid4().hex}", 0
        if not (workers := self._await_workers(1, _FIRST_WORKER)):
            raise ConnectionError(f"The Dask scheduler at {client.scheduler.address} has no workers. Start some.")
        self.homes = sorted(workers)
        self.memory = sum(worker["memory_limit"] or float("inf") for worker in workers.values())
        self._epoch, self._serials = 0, count()
        self._leases: list[Future] = []
        self._checkpoint: int | None = None
        self._holders: list[set[str]] = []  # the workers that have each part's checkpoint on their disk

    def address(self, part: int) -> Address:
        return self.name, self._epoch, part

    def submit(self, worker: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future:
        self.n_tasks += 1
        key = (f"fiedler-{function.__name__}", self.name, next(self._serials))
        return self.client.submit(function, *arguments, key=key, workers=[worker], **options)

    def complete(self, futures: Sequence[Future]) -> None:
        """Wait for tasks, and raise the first error, or PartLost if a worker has gone: Dask would wait for ever."""
        self._await(finished(futures))

    def results(self, futures: Sequence[Future]) -> list[Any]:
        """As `complete`, with their values."""
        return self._await(_fetched(self.client, futures))

    def open(self) -> None:
        """Set up every part afresh, from the last checkpoint if there is one, on workers that are still there."""
        self._epoch += 1
        if self._epoch > 1:
            self._rehouse()
        saved = [None if self._checkpoint is None else self._file(part) for part in range(len(self.homes))]
        self._leases = self._on_each_part(remote.Lease, saved, actor=True)

    def save(self) -> bool:
        """Write each part to its own worker's disk and to another's. False if there is no other."""
        workers = sorted(set(self.homes))
        if len(workers) < 2:
            return False
        number, old = next(self._serials), self._checkpoint
        files = [self._file(part, number) for part in range(len(self.homes))]
        self._on_each_part(remote.save_part, files)
        buddies = [workers[workers.index(home) - 1] for home in self.homes]
        self._copy(list(zip(files, self.homes, buddies, strict=True)))
        self._checkpoint, self._holders = number, [{*pair} for pair in zip(self.homes, buddies, strict=True)]
        if old is not None:  # nothing may fail from here on: the caller must learn that its journal is obsolete
            name = f"{self.name}/{old}"
            fire_and_forget([self.submit(worker, remote.discard, name, allow_other_workers=True) for worker in workers])
        return True

    def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        loop: Any = self.client.loop
        waiting, running = asyncio.run_coroutine_threadsafe(coroutine, loop.asyncio_loop), time.monotonic()
        try:
            while not concurrent.futures.wait([waiting], _POLL).done:
                paused = [name for name, worker in self._present_workers().items() if worker["status"] == "paused"]
                if not paused:
                    running = time.monotonic()
                elif time.monotonic() > running + _PAUSED:
                    raise MemoryError(f"The worker at {paused[0]} is out of memory. Add workers or raise its limit.")
            return waiting.result()
        except Exception as error:
            self._present_workers()
            if isinstance(error, KilledWorker | concurrent.futures.CancelledError):
                raise PartLost from error
            raise
        finally:
            waiting.cancel()

    def _present_workers(self) -> dict[str, Any]:
        workers = self._workers()
        if not workers.keys() >= set(self.homes):
            raise PartLost
        return {home: workers[home] for home in self.homes}

    def _on_each_part(self, function: Callable[..., Any], files: Sequence[str | None], **options: Any) -> list[Future]:
        tasks = [self.submit(home, function, self.address(p), files[p], **options) for p, home in enumerate(self.homes)]
        self.complete(tasks)
        return tasks

    def _file(self, part: int, checkpoint: int | None = None) -> str:
        return f"{self.name}/{self._checkpoint if checkpoint is None else checkpoint}/{part}"

    def _rehouse(self) -> None:
        """Give each homeless part to the worker with the fewest, after a moment in which a nanny can restart one."""
        if not (workers := self._await_workers(len(set(self.homes)), _REPLACEMENT)):
            raise ConnectionError(f"Every worker has left the Dask scheduler at {self.client.scheduler.address}.")
        for part, home in enumerate(self.homes):
            if home not in workers:
                self.homes[part] = min(sorted(workers), key=self.homes.count)
        self._holders = [holders & workers.keys() for holders in self._holders]
        if not all(self._holders):
            raise ConnectionError("Both workers that held one part's checkpoint were lost. Run the job again.")
        moving = [part for part, holders in enumerate(self._holders) if self.homes[part] not in holders]
        self._copy([(self._file(part), min(self._holders[part]), self.homes[part]) for part in moving])
        for part in moving:
            self._holders[part].add(self.homes[part])

    def _copy(self, moves: list[tuple[str, str, str]]) -> None:
        """Copy each file from one worker's disk to another's."""
        for offset in count(0, _PIECE):
            if not moves:
                return
            pieces = [self.submit(source, _read_piece, file, offset) for file, source, _ in moves]
            written = [self.submit(m[2], _write_piece, m[0], offset, p) for m, p in zip(moves, pieces, strict=True)]
            moves = [move for move, size in zip(moves, self.results(written), strict=True) if size == _PIECE]

    def _workers(self) -> dict[str, Any]:
        if self.client.status != "running":
            raise ConnectionError(
                "The connection to the Dask scheduler is closed, and the data on its workers is gone."
            )
        return self.client.scheduler_info(n_workers=-1)["workers"]

    def _await_workers(self, wanted: int, seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while len(workers := self._workers()) < wanted and time.monotonic() < deadline:
            time.sleep(0.1)
        return workers


async def finished(futures: Iterable[Future]) -> None:
    """Wait on the futures' own client, and raise the first error."""
    for future in futures:
        if (error := await future.exception(asynchronous=True)) is not None or future.cancelled():
            raise error or PartLost


async def _fetched(client: Client, futures: Sequence[Future]) -> list[Any]:
    await finished(futures)
    return await client.gather(list(futures), asynchronous=True)


def _read_piece(name: str, offset: int) -> bytes:
    with remote.file_of(name).open("rb") as file:
        file.seek(offset)
        return file.read(_PIECE)


def _write_piece(name: str, offset: int, piece: bytes) -> int:
    with remote.file_of(name).open("r+b" if offset else "wb") as file:
        file.seek(offset)
        return file.write(piece)
