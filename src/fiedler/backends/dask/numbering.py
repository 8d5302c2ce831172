"""Number the nodes of edges that lie on several workers, exactly as one reader of all the parts in turn would.

Each part has numbered its own names. Every name has an owner, chosen by its hash, who finds the first part that holds
it. That part gives it its number, and the owner passes the number on to the others.
"""

import zlib
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fiedler.backends.dask.assembly import Edges, assemble
from fiedler.backends.dask.backend import DaskBackend
from fiedler.backends.dask.slabs import SlabMatrix
from fiedler.backends.dask.team import Each, Handle, Team
from fiedler.backends.numbering import Numbering, as_text, first_appearances
from fiedler.backends.protocol import MAX_SIZE

Messages = dict[int, np.ndarray]

_CHUNK = 2**20


class ResidentNames:
    """The nodes' names, of which part p holds those from starts[p]. A slice or `np.asarray` fetches them."""

    def __init__(self, team: Team, held: Handle, starts: np.ndarray, dtype: type, *, text: bool) -> None:
        self.team, self._held, self._starts, self._text = team, held, starts, text
        self.dtype = np.dtype(object if text else dtype)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        local = [slice(max(start - first, 0), max(stop - first, 0)) for first in self._starts]
        names = np.concatenate(self.team.gather(np.ndarray.__getitem__, self._held, Each(local)))
        return as_text(names) if self._text else names

    def to_dask(self) -> Any:
        import dask.array as da

        sizes = np.diff(self._starts)
        parts, name = np.flatnonzero(sizes).tolist(), f"names-{self.team.crew.name}-{self._held.number}"
        graph = {(name, at): future for at, future in enumerate(self.team.futures(self._held, parts))}
        names = da.Array(graph, name, (tuple(sizes[parts].tolist()),), meta=np.empty(0, self.dtype))
        return names.rechunk(_CHUNK).map_blocks(as_text, meta=np.empty(0, object)) if self._text else names


class Numbered(NamedTuple):
    """`numbers` holds each part's global number for each of its own names, and `owned` the names by their owners."""

    names: ResidentNames
    numbers: Handle
    owned: Handle


def number_across(team: Team, own: Handle, *, text: bool, key: Callable[[str], str] = str) -> Numbered:
    """`own` holds each part's distinct names in order of appearance. Names with the same `key` get the same owner."""
    if not (whole := all(team.gather(lambda names: names.dtype != object, own))):
        own = team.run(as_text if text else lambda names: names.astype(object), own)
    owners = team.run(_owners, own, team.size, key)
    register = team.run(_register, team.exchange(_by_owner, own, owners, team.size), text)
    new = team.run(_from_owners, team.exchange(lambda found: dict(found.new), register), owners)
    starts = np.cumsum([0, *team.gather(np.count_nonzero, new)])
    if not 0 < starts[-1] <= MAX_SIZE:
        raise ValueError(f"The edges name {starts[-1]:,} nodes, but a graph has from 1 to {MAX_SIZE:,}.")
    given = team.exchange(_give_numbers, new, owners, Each(starts), team.size)
    numbers = team.run(_from_owners, team.exchange(_pass_numbers, register, given), owners)
    names = ResidentNames(
        team, team.run(np.ndarray.__getitem__, own, new), starts, np.int64 if whole else object, text=text
    )
    return Numbered(names, numbers, team.run(lambda found: found.names, register))


def renumbered_matrix(numbered: Numbered, edges: Handle, *, directed: bool) -> SlabMatrix:
    """The matrix of each part's list of `Edges`, whose ends are in the part's own numbers."""
    team = numbered.names.team
    team.run(_renumber, edges, numbered.numbers)
    return assemble(DaskBackend.even(team, len(numbered.names)), edges, directed=directed)


def _renumber(edges: list[Edges], numbers: np.ndarray) -> None:
    for ends, _ in edges:
        for start in range(0, ends.shape[1], _CHUNK):
            batch = ends[:, start : start + _CHUNK]
            batch[:] = numbers.take(batch)


def even_runs(items: Sequence[Any], n_runs: int, sizes: Sequence[float] | None = None) -> list[list[Any]]:
    """That many consecutive runs, of about equal size.

    >>> even_runs("abcd", 2, [5, 1, 2, 1])
    [['a'], ['b', 'c', 'd']]
    """
    weights = np.ones(len(items)) if sizes is None else np.asarray(sizes, float) + 1e-9
    runs = (weights.cumsum() - weights / 2) * n_runs // (weights.sum() or 1)
    return [[items[i] for i in np.flatnonzero(runs == run).tolist()] for run in range(n_runs)]


class _Register(NamedTuple):
    """An owner's distinct names, and for each part, where its names stand among them and which it is first with."""

    names: np.ndarray
    places: Messages
    new: Messages


def _owners(names: np.ndarray, n_parts: int, key: Callable[[str], str]) -> np.ndarray:
    if names.dtype == object:
        # Python's own hash of text differs from process to process.
        hashes = (hash(n) if isinstance(n, Number) else zlib.crc32(ascii(key(n)).encode()) for n in names.tolist())
        names = np.fromiter(hashes, np.int64, len(names))
    mixed = names.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)
    return (mixed % np.uint64(n_parts)).astype(np.min_scalar_type(n_parts))


def _by_owner(values: np.ndarray, owners: np.ndarray, n_parts: int) -> Messages:
    cuts = np.bincount(owners, minlength=n_parts).cumsum()[:-1]
    return dict(enumerate(np.split(values[np.argsort(owners, kind="stable")], cuts)))


def _from_owners(answers: Messages, owners: np.ndarray) -> np.ndarray:
    values = np.empty(len(owners), answers[0].dtype)
    values[np.argsort(owners, kind="stable")] = _in_turn(answers)
    return values


def _in_turn(messages: Messages) -> np.ndarray:
    return np.concatenate([messages[part] for part in sorted(messages)])


def _register(names: Messages, text: bool) -> _Register:
    numbering, places, new = Numbering(text=text), {}, {}
    for part in sorted(names):
        n_known = len(numbering.names)
        [places[part]] = numbering.add(names[part])
        new[part] = first_appearances(places[part], n_known)
    return _Register(numbering.names, places, new)


def _give_numbers(new: np.ndarray, owners: np.ndarray, start: int, n_parts: int) -> Messages:
    return _by_owner(np.arange(start, start + np.count_nonzero(new), dtype=np.int32), owners[new], n_parts)


def _pass_numbers(register: _Register, given: Messages) -> Messages:
    numbers = _in_turn(given)
    return {part: numbers[places] for part, places in register.places.items()}
