"""Run plain functions on objects that stay on the workers.

Steps queue up, and become one Dask task for each part whenever parts must exchange messages or the caller needs an
answer. Every step is also written in a journal. If a worker is lost, all parts go back to the last checkpoint and the
journal is replayed, so callers notice only the delay. Functions must therefore be deterministic.
"""

import io
import logging
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from itertools import count
from typing import Any

import cloudpickle
import dask
import numpy as np
from distributed import Client, Future
from distributed.system import MEMORY_LIMIT

from fiedler.backends.dask.crew import Crew
from fiedler.backends.dask.part import PartLost, Scratch, Step, addressed_to, held_object, take_turn
from fiedler.backends.resident import Resident, ResidentMatrix

_log = logging.getLogger(__name__)

Routes = Mapping[int, Sequence[int]]

_CHECKPOINT_SECONDS = 30  # of work between checkpoints, unless the Dask setting fiedler.checkpoint-seconds is given
_CHECKPOINT_SHARE = 0.1  # of the time that checkpoints may take
_JOURNAL_BYTES = MEMORY_LIMIT // 5  # beyond which a checkpoint is taken sooner
_MOST_LOSSES = 3  # before one answer
_NOT_HERE = "This object's data lives on Dask workers, so it cannot be copied or pickled. Save its results instead."


class Handle:
    """Stands for one object on each part. They are freed when it is."""

    def __init__(self, number: int, dropped: deque[int]) -> None:
        self.number, self._dropped = number, dropped

    def __del__(self) -> None:
        self._dropped.append(self.number)

    def __reduce__(self) -> Any:
        raise TypeError(_NOT_HERE)


@dataclass(frozen=True)
class Each:
    """An argument that differs among the parts: part p gets `values[p]`."""

    values: Any


@dataclass(frozen=True)
class _Entry:
    """A step for each of some parts, the Dask futures that it reads there, and who may send to whom."""

    steps: dict[int, Step]
    inputs: dict[int, list[Future]] = field(default_factory=dict)
    routes: Routes = field(default_factory=dict)


@dataclass
class _Lane:
    """One part's work that is not yet submitted, and the task that it will follow."""

    steps: list[Step] = field(default_factory=list)
    arriving: dict[tuple[Any, int | None], Future] = field(default_factory=dict)
    last: Future | None = None
    turn: int = 0


class _Packer(cloudpickle.Pickler):
    """Pickles a call for one part, with references in place of whatever is already on the workers."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.futures: list[Future] = []

    def persistent_id(self, thing: Any) -> tuple[str, Any] | None:
        if isinstance(thing, Resident | ResidentMatrix):
            thing = thing.storage
        if isinstance(thing, Handle):
            return "object", thing.number
        if isinstance(thing, Future):
            self.futures.append(thing)
            return "future", thing.key
        return ("scratch", None) if thing is Scratch else None


def _one_thread_at_a_time[Result](method: Callable[..., Result]) -> Callable[..., Result]:
    @wraps(method)
    def locked(team: "Team", *arguments: Any, **options: Any) -> Result:
        with team._lock:
            return method(team, *arguments, **options)

    return locked


class Team:
    """One part for each worker that the client has now.

    In a step's arguments, at any depth, a `Handle`, `Resident` or `ResidentMatrix` arrives as the part's own object and
    a Dask future as its value. An `Each` must be an argument itself. `parts` are those that take part: by default all.
    """

    def __init__(self, client: Client) -> None:
        self.crew = Crew(client)
        self.size = len(self.crew.homes)
        self._numbers, self._dropped = count(1), deque[int]()
        self._journal: list[_Entry] = []
        self._lanes: list[_Lane] | None = None  # None while the workers' state is not to be trusted
        self._reported = self._journal_bytes = 0
        self._worked = self._saving = 0.0
        self._lock = threading.RLock()  # a fitted model may be asked by several threads

    def __reduce__(self) -> Any:
        raise TypeError(_NOT_HERE)

    def run(self, function: Callable[..., Any], *arguments: Any, parts: Iterable[int] | None = None) -> Handle:
        """Queue function(*arguments) on each part, and keep its result there."""
        return Handle(self._add("keep", function, arguments, parts), self._dropped)

    def exchange(self, function: Callable[..., Any], *arguments: Any, routes: Routes | None = None) -> Handle:
        """Queue a function that returns fresh messages by destination. Each part then has a dict of them by source.

        `routes` lists the parts that run it, each with those that it may send to: by default, all to all.
        """
        routes = dict.fromkeys(range(self.size), range(self.size)) if routes is None else routes
        return Handle(self._add("send", function, arguments, routes, routes), self._dropped)

    @_one_thread_at_a_time
    def gather(self, function: Callable[..., Any], *arguments: Any, parts: Iterable[int] | None = None) -> list[Any]:
        """Run all that is queued and then the function, and return its results. An error in any step is raised here."""
        parts = range(self.size) if parts is None else list(parts)
        began, number = time.monotonic(), self._add("return", function, arguments, parts)
        outcomes = self._surviving(lambda: self.crew.results(self._finish()))
        self._reported, self._worked = number, self._worked + time.monotonic() - began
        if failures := [outcome.failure for outcome in outcomes if outcome.failure]:
            raise min(failures, key=lambda failure: failure[0])[1]
        interval = dask.config.get("fiedler.checkpoint-seconds", _CHECKPOINT_SECONDS)
        if self._worked > max(interval, self._saving / _CHECKPOINT_SHARE) or self._journal_bytes > _JOURNAL_BYTES:
            self._checkpoint()
        return [outcomes[part].value for part in parts]

    @_one_thread_at_a_time
    def futures(self, handle: Handle, parts: Iterable[int]) -> list[Future]:
        """Each part's object as a Dask future, which outlives the team. The object must not change afterwards."""

        def submit() -> list[Future]:
            crew, futures = self.crew, []
            crew.results(self._finish())
            for part in parts:
                # If its worker is lost later, the task fails on another one rather than wait.
                options = {"allow_other_workers": True}
                futures.append(crew.submit(crew.homes[part], held_object, crew.address(part), handle.number, **options))
            crew.complete(futures)
            return futures

        self.gather(bool)
        return self._surviving(submit)

    @_one_thread_at_a_time
    def _add(self, action: str, function: Any, arguments: tuple, parts: Any, routes: Routes | None = None) -> int:
        if self._dropped:
            numbers = [self._dropped.popleft() for _ in range(len(self._dropped))]
            self._record(_Entry(dict.fromkeys(range(self.size), Step(0, "drop", pickle.dumps(numbers)))))
        number, entry, packer = next(self._numbers), _Entry({}, {}, routes or {}), None
        varies = any(isinstance(argument, Each) for argument in arguments)
        for part in range(self.size) if parts is None else parts:
            if varies or packer is None:
                packer = _Packer(file := io.BytesIO())
                packer.dump((function, [a.values[part] if isinstance(a, Each) else a for a in arguments]))
                packer.clear_memo()  # or it would keep the arguments, and their rows, until the next garbage collection
                step = Step(number, action, file.getvalue())
                self._journal_bytes += len(step.call)
            entry.steps[part], entry.inputs[part] = step, packer.futures
        self._record(entry)
        return number

    def _record(self, entry: _Entry) -> None:
        self._journal.append(entry)
        lanes, self._lanes = self._lanes, None  # an interruption here must not leave them half changed
        if lanes is not None:
            self._enqueue(lanes, entry)
            self._lanes = lanes

    def _enqueue(self, lanes: list[_Lane], entry: _Entry) -> None:
        for part, step in entry.steps.items():
            lanes[part].steps.append(step)
            lanes[part].arriving |= {(future.key, None): future for future in entry.inputs.get(part, ())}
        others = {source: [part for part in parts if part != source] for source, parts in entry.routes.items()}
        sent = {source: self._submit(lanes, source) for source, parts in others.items() if parts}
        for source, outcome in sent.items():
            for part in others[source]:
                message = outcome
                if len(others[source]) > 1:
                    message = self.crew.submit(self.crew.homes[source], addressed_to, outcome, part, priority=1)
                lanes[part].arriving[entry.steps[source].number, source] = message

    def _submit(self, lanes: list[_Lane], part: int) -> Future:
        lane, crew = lanes[part], self.crew
        # As an array, it passes through Dask's own pickling without being copied.
        work = np.frombuffer(pickle.dumps((list(lane.arriving), lane.steps, self._reported), protocol=5), np.uint8)
        # Vectors travel inside tasks on purpose: unlike scattered data, they can be sent again.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            task = crew.submit(
                crew.homes[part], take_turn, crew.address(part), lane.turn, work, lane.last, *lane.arriving.values()
            )
        lanes[part] = _Lane(last=task, turn=lane.turn + 1)
        return task

    def _finish(self) -> list[Future]:
        """Submit what is left on every part, after replaying the journal if need be."""
        lanes, self._lanes = self._lanes, None
        if lanes is None:
            self.crew.open()
            lanes = [_Lane() for _ in range(self.size)]
            for entry in self._journal:
                self._enqueue(lanes, entry)
        tasks = [self._submit(lanes, part) for part in range(self.size)]
        self._lanes = lanes
        return tasks

    def _surviving(self, attempt: Callable[[], list[Any]]) -> list[Any]:
        for _ in range(_MOST_LOSSES + 1):
            try:
                return attempt()
            except PartLost:
                self._note_loss()
            except Exception:  # no later task can follow one that has failed
                self._lanes = None
                raise
        raise ConnectionError("Dask workers keep dying at the same step. Do they have enough memory?")

    def _note_loss(self) -> None:
        _log.warning("A Dask worker was lost. Repeating %d steps.", len(self._journal))
        self._lanes = None

    def _checkpoint(self) -> None:
        began = time.monotonic()
        try:
            if self.crew.save():
                self._journal.clear()
        except PartLost:
            self._note_loss()
        except OSError as error:  # such as a full disk: the journal still covers the steps since the last one
            _log.warning("No checkpoint was taken: %s", error)
        self._worked, self._journal_bytes, self._saving = 0.0, 0, time.monotonic() - began
