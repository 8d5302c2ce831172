"""Dense rows spread over a team: splitting them, working on them where they lie, and moving them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, cast

import dask.array as da
import numpy as np
from distributed import futures_of
from numpy.typing import DTypeLike

from fiedler.backends.dask.crew import finished
from fiedler.backends.dask.part import roomy_block
from fiedler.backends.dask.team import Each, Handle, Team
from fiedler.backends.protocol import Holder
from fiedler.backends.resident import Resident

# For each source and destination part, which rows of the one go to which rows of the other.
Moves = dict[tuple[int, int], tuple[Any, Any]]


@dataclass(frozen=True)
class Rows:
    """Part p of the team holds the rows from `cuts[p]` to `cuts[p + 1]`. See `Holder` for the operations."""

    team: Team
    cuts: tuple[int, ...]

    @classmethod
    def even(cls, team: Team, n: int) -> Self:
        return cls(team, tuple(n * part // team.size for part in range(team.size + 1)))

    @property
    def n(self) -> int:
        return self.cuts[-1]

    @cached_property
    def ranges(self) -> list[slice]:
        return [slice(first, stop) for first, stop in pairwise(self.cuts)]

    @cached_property
    def sizes(self) -> list[int]:
        return [stop - first for first, stop in pairwise(self.cuts)]

    @cached_property
    def parts(self) -> list[int]:
        """Those that hold rows. The others sit every operation out."""
        return [part for part, size in enumerate(self.sizes) if size] or [0]

    def with_cuts(self, cuts: Any) -> Self:
        return type(self)(self.team, tuple(map(int, cuts)))

    def run(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self.team.run(function, *arguments, parts=self.parts)

    def gather(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.team.gather(function, *arguments, parts=self.parts)

    def block(self, handle: Handle, width: int, dtype: DTypeLike) -> Resident:
        """The array of which each part holds its rows under `handle`."""
        return Resident(cast(Holder, self), handle, (self.n, width), dtype)

    def split(self, array: Any) -> Any:
        """A NumPy or resident array of n rows, as an argument of which each part gets its own."""
        if len(array) != self.n:
            raise ValueError(f"Expected {self.n:,} rows, and got {len(array):,}.")
        if not isinstance(array, Resident):
            return Each([_compact(array[rows]) for rows in self.ranges])
        source = cast(Rows, array.backend)
        if source == self:
            return array
        if source.team is not self.team:
            return self.adopt(source.publish(array))
        return self._move(
            array, self.empty(self.n, array.shape[1], array.dtype), dict(_overlaps(source.cuts, self.cuts))
        )

    def empty(self, n: int, width: int, dtype: DTypeLike) -> Resident:
        return self.block(self.run(roomy_block, Each(self.sizes), width, dtype), width, dtype)

    def zeros(self, n: int, width: int) -> Resident:
        return self.block(self.run(np.zeros, Each([(size, width) for size in self.sizes])), width, np.float64)

    def to_host(self, x: Resident) -> np.ndarray:
        return np.concatenate(self.over_blocks(np.asarray, x))

    def map_rows(self, function: Callable[..., Any], *arrays: Any) -> Any:
        return self.settle(self.run(function, *map(self.split, arrays)))

    def over_blocks(self, function: Callable[..., Any], *arrays: Any) -> list[Any]:
        return self.gather(function, *map(self.split, arrays))

    def settle(self, handle: Handle) -> Any:
        """A result by row: a vector comes home, and a block stays."""
        found = self.gather(_vector_or_outline, handle)
        return np.concatenate(found) if found[0].ndim == 1 else self.block(handle, found[0].shape[1], found[0].dtype)

    def take_rows(self, x: Resident, rows: np.ndarray) -> Resident:
        # Ascending rows can stay where they are.
        stay = (np.diff(rows) >= 0).all()
        target = self.with_cuts(np.searchsorted(rows, self.cuts)) if stay else self.even(self.team, len(rows))
        out = target.empty(len(rows), x.shape[1], x.dtype)
        return self._move(x, out, plan_moves(self, rows, target, np.arange(len(rows))))

    def put_rows(self, out: Resident, rows: np.ndarray, columns: Any, values: Any) -> None:
        if len(values) != len(rows):
            raise ValueError(f"Cannot put {len(values):,} rows in {len(rows):,} places.")
        values = values if isinstance(values, Resident) else self.even(self.team, len(rows)).adopt(values)
        self._move(values, out, plan_moves(values.backend, np.arange(len(rows)), self, rows), columns)

    def adopt(self, array: Any) -> Resident:
        """A 2-D NumPy or Dask array of n rows, spread over the parts."""
        if not isinstance(array, da.Array):
            return self.block(self.run(np.array, self.split(array)), array.shape[1], array.dtype)
        pieces = self.team.crew.client.persist(array.rechunk((tuple(self.sizes[p] for p in self.parts), -1)))
        by_key = {future.key: future for future in futures_of(pieces)}
        # An error in the user's own tasks must not enter the journal, which would then fail on every replay.
        self.team.crew.client.sync(finished, by_key.values())
        futures = {part: by_key[pieces.name, at, 0] for at, part in enumerate(self.parts)}
        return self.block(self.run(np.array, Each(futures)), array.shape[1], array.dtype)

    def publish(self, x: Resident) -> da.Array:
        futures = self.team.futures(x.storage, self.parts)
        name, chunks = f"rows-{self.team.crew.name}-{x.storage.number}", tuple(self.sizes[p] for p in self.parts)
        graph = {(name, at, 0): future for at, future in enumerate(futures)}
        return da.Array(graph, name, (chunks, x.shape[1:]), meta=np.empty((0, 0), x.dtype))

    def _move(self, x: Resident, out: Resident, moves: Moves, columns: Any = slice(None)) -> Resident:
        picks, places = by_end(moves, self.team.size)
        routes = {source: list(chosen) for source, chosen in enumerate(picks) if chosen}
        arrived = self.team.exchange(_pick_rows, x, Each(picks), routes=routes)
        self.team.run(_place_rows, out, arrived, Each(places), columns, parts=[p for p, at in enumerate(places) if at])
        return out


def plan_moves(source: Any, from_rows: np.ndarray, target: Any, to_rows: np.ndarray) -> Moves:
    """Sort the pairs of row numbers by the parts that hold them, and count each from its part's first row."""
    size = source.team.size
    pairs = owners(source.cuts, from_rows) * size + owners(target.cuts, to_rows)
    order, counts = np.argsort(pairs.astype(np.min_scalar_type(size**2)), kind="stable"), np.bincount(pairs)
    ends, moves = counts.cumsum(), {}
    for pair in np.flatnonzero(counts).tolist():
        (a, b), chosen = divmod(pair, size), order[ends[pair] - counts[pair] : ends[pair]]
        local = from_rows[chosen] - source.cuts[a], to_rows[chosen] - target.cuts[b]
        moves[a, b] = local[0].astype(np.int32), local[1].astype(np.int32)
    return moves


def by_end(moves: Moves, size: int) -> tuple[list[dict[int, Any]], list[dict[int, Any]]]:
    """For each part, the rows that it sends by destination, and those that it fills by source."""
    picks, places = ([dict[int, Any]() for _ in range(size)] for _ in range(2))
    for (source, destination), (from_rows, to_rows) in moves.items():
        picks[source][destination], places[destination][source] = from_rows, to_rows
    return picks, places


def owners(cuts: Any, rows: np.ndarray) -> np.ndarray:
    """The part that holds each row."""
    return np.searchsorted(np.asarray(cuts[1:-1], rows.dtype), rows, side="right")


def _pick_rows(x: np.ndarray, picks: dict[int, Any]) -> dict[int, np.ndarray]:
    return {part: x[rows].copy() if isinstance(rows, slice) else x.take(rows, axis=0) for part, rows in picks.items()}


@dataclass(frozen=True)
class _Repeated:
    """Arrives as a vector of one value."""

    size: int
    value: np.generic

    def __reduce__(self) -> tuple[Any, ...]:
        return np.full, (self.size, self.value)


def _compact(array: np.ndarray) -> Any:
    """Many vectors are all 0 or all 1, and need not travel or fill the journal."""
    constant = array.ndim == 1 and array.dtype.kind in "iuf" and len(array) > 1 and array[0] == array[-1]
    return _Repeated(len(array), array[0]) if constant and (array == array[0]).all() else array


def _overlaps(old: tuple[int, ...], new: tuple[int, ...]) -> Iterator[tuple[tuple[int, int], tuple[slice, slice]]]:
    for source, (a, b) in enumerate(pairwise(old)):
        for destination, (c, d) in enumerate(pairwise(new)):
            if (first := max(a, c)) < (stop := min(b, d)):
                yield (source, destination), (slice(first - a, stop - a), slice(first - c, stop - c))


def _place_rows(out: np.ndarray, arrived: dict[int, np.ndarray], places: dict[int, Any], columns: Any) -> None:
    for source, rows in places.items():
        crossed = isinstance(rows, slice) or isinstance(columns, slice)
        out[(rows, columns) if crossed else np.ix_(rows, columns)] = arrived.pop(source)


def _vector_or_outline(result: np.ndarray) -> np.ndarray:
    return result if result.ndim == 1 else result[:0].copy()
