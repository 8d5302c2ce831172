"""What runs on a worker: one part of a team's objects, and the steps that change them."""

import io
import pickle
import shutil
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from distributed import get_worker
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from fiedler.backends.cpu.backend import CpuBackend


class PartLost(Exception):
    """A worker has gone, or a task met one that does not hold the state it was meant for."""

    def __str__(self) -> str:
        return "A Dask worker that held some of these rows was lost. Run the job again."


class Step(NamedTuple):
    """A pickled (function, arguments), whose result is kept under `number`, sent to other parts, or returned."""

    number: int
    action: str  # "keep", "send", "return" or "drop"
    call: bytes


class Outcome(NamedTuple):
    """What a run of steps hands on: messages by destination or a returned value, and the first error not yet known."""

    value: Any = None
    failure: tuple[int, Exception] | None = None


@dataclass
class _Part:
    objects: dict[int, Any] = field(default_factory=dict)
    turn: int = 0
    failure: tuple[int, Exception] | None = None
    scratch: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))

    def reused(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        if (size := int(np.prod(shape)) * dtype.itemsize) > len(self.scratch):
            self.scratch = local_backend().empty(size, 1, np.uint8).ravel()
        return self.scratch[:size].view(dtype).reshape(shape)


# By team, its number of recoveries, and part.
Address = tuple[str, int, int]
_parts: dict[Address, _Part] = {}
_rooms: dict[int, np.ndarray] = {}  # by the id of a block, the taller one that it starts


@cache
def local_backend() -> "CpuBackend":
    """The back end that works on a part's own rows, with as many threads as the worker has."""
    from fiedler.backends.cpu import threads
    from fiedler.backends.cpu.backend import CpuBackend

    threads.use_threads(get_worker().state.nthreads)
    return CpuBackend()


def roomy_block(n: int, width: int, dtype: DTypeLike) -> np.ndarray:
    """An empty block with room after it for a small halo. Room that is never touched takes no memory."""
    whole = local_backend().empty(n + n // 4, width, dtype)
    block = whole[:n]
    _rooms[id(block)] = whole
    weakref.finalize(block, _rooms.pop, id(block))
    return block


def extended(x: np.ndarray, halo: dict[int, np.ndarray], allocate: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """A part's own rows and then its halo, which is used up."""
    if not halo:
        return x
    pieces = [halo.pop(source) for source in sorted(halo)]
    n_rows, room = len(x) + sum(map(len, pieces)), _rooms.get(id(x), x)
    if len(room) < n_rows:
        return np.concatenate([x, *pieces], out=allocate((n_rows, *x.shape[1:]), x.dtype))
    np.concatenate(pieces, out=room[len(x) : n_rows])
    return room[:n_rows]


class Scratch:
    """As an argument of a step, this arrives as a function from a shape and a dtype to an array that is reused."""


class _Loader(pickle.Unpickler):
    def __init__(self, call: bytes, part: _Part, inputs: dict[Any, Any]) -> None:
        super().__init__(io.BytesIO(call))
        self._part, self._inputs = part, inputs

    def persistent_load(self, reference: tuple[str, Any]) -> Any:
        kind, key = reference
        if kind == "scratch":
            return self._part.reused
        return self._inputs[key] if kind == "future" else self._part.objects[key]


class Lease:
    """Opens a part, empty or from a checkpoint on this worker's disk, for as long as this object lives.

    As a Dask actor it is never spilled, and is released when its client lets go of it or disconnects.
    """

    def __init__(self, address: Address, checkpoint: str | None) -> None:
        local_backend()
        for stale in [other for other in list(_parts) if other[0] == address[0] and other[1] < address[1]]:
            _parts.pop(stale, None)
        part = _parts[address] = _Part()
        weakref.finalize(self, _close, address, file_of(address[0]))
        if checkpoint is not None:
            with file_of(checkpoint).open("rb") as file:
                part.objects = pickle.load(file)


def _close(address: Address, checkpoints: Path) -> None:
    _parts.pop(address, None)
    if all(other[0] != address[0] for other in list(_parts)):
        shutil.rmtree(checkpoints, ignore_errors=True)


def save_part(address: Address, checkpoint: str) -> None:
    """Write the part's objects to this worker's disk."""
    with file_of(checkpoint).open("wb") as file:
        pickle.dump(_find(address).objects, file, protocol=5)


def discard(checkpoint: str) -> None:
    shutil.rmtree(file_of(checkpoint), ignore_errors=True)


def file_of(name: str) -> Path:
    path = Path(get_worker().local_directory, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def held_object(address: Address, number: int) -> Any:
    return _find(address).objects[number]


def take_turn(address: Address, turn: int, work: np.ndarray, _after: Any, *arrived: Any) -> Outcome:
    """File what has `arrived`, then run the steps. An error is handed on, and stops no later step.

    `work` is a pickled (labels of what has arrived, steps, last step whose error the caller already knows).
    """
    part, outcome = _find(address), Outcome()
    if part.turn != turn:  # Dask may run a task again when a result that depends on it is lost
        raise PartLost
    part.turn += 1
    (labels, steps, reported), inputs = pickle.loads(work.data), {}
    if part.failure and part.failure[0] <= reported:
        part.failure = None
    for (key, source), content in zip(labels, arrived, strict=True):
        if source is None:
            inputs[key] = content
        elif (message := content.value.get(address[2])) is not None:
            part.objects.setdefault(key, {})[source] = message
    for step in steps:
        try:
            outcome = _take_step(part, address[2], step, inputs)
        except Exception as error:
            outcome = Outcome({})
            if step.number > reported:
                part.failure = part.failure or (step.number, error)
    if steps and steps[-1].action == "return":  # the caller may be done with products
        part.scratch = np.empty(0, np.uint8)
    return outcome._replace(failure=part.failure)


def addressed_to(outcome: Outcome, destination: int) -> Outcome:
    """One message out of several, so that only it travels."""
    return Outcome({destination: outcome.value.get(destination)})


def _take_step(part: _Part, index: int, step: Step, inputs: dict[Any, Any]) -> Outcome:
    if step.action == "drop":
        for number in pickle.loads(step.call):
            part.objects.pop(number, None)
        return Outcome()
    function, arguments = _Loader(step.call, part, inputs).load()
    result = function(*arguments)
    if step.action == "keep":
        part.objects[step.number] = result
    elif step.action == "send":
        part.objects.setdefault(step.number, {}).update({index: result.pop(index)} if index in result else {})
    return Outcome(None if step.action == "keep" else result)


def _find(address: Address) -> _Part:
    if address not in _parts:
        raise PartLost
    return _parts[address]
