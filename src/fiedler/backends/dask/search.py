"""Neighbour search among points on a team.

Each part searches one region of space with the CPU's searcher. A query is answered in its own region first, and then
by those others that come closer to it than its farthest neighbour so far. In few dimensions that is exact, and few
queries travel. In many, nearly every region comes that close, so a query's reach is cut to the share of that distance
which loses next to no neighbours of a sample.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np

from fiedler.backends.dask.assembly import Edges, assemble
from fiedler.backends.dask.part import local_backend
from fiedler.backends.dask.regions import Regions
from fiedler.backends.dask.rows import Rows
from fiedler.backends.dask.slabs import SlabMatrix
from fiedler.backends.dask.team import Each, Handle
from fiedler.backends.protocol import Neighbors
from fiedler.backends.recall import SAMPLE, is_cheap
from fiedler.backends.resident import Resident
from fiedler.backends.small_search import TREE_DIMENSIONS

_log = logging.getLogger(__name__)

_ROWS_A_REGION = 512  # in the sample that places the planes
_LOST = 0.003  # the share of neighbours that may lie beyond the reach
_ROUND_BYTES = 2**27  # of queries and answers that a part sends or gets at a time

# From points and queries to close pairs of them: the query's place, the point's, and their distance.
FindPairs = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


class _Numbered(NamedTuple):
    """Rows away from their owner, and their numbers in the whole array."""

    numbers: np.ndarray
    rows: np.ndarray


@dataclass
class _Region:
    """The points that one part searches."""

    points: _Numbered
    searcher: Any

    def nearest(self, k: int, queries: np.ndarray | None, *, exact: bool = False) -> Neighbors:
        """Where the region has too few points, the last places are infinitely far."""
        numbers = self.points.numbers
        n_queries, count = len(numbers if queries is None else queries), min(k, len(numbers) - (queries is None))
        indices, distances, recall = np.empty((n_queries, 0), np.int32), np.empty((n_queries, 0)), 1.0
        if n_queries and count > 0:
            indices, distances, recall = (self.searcher.exact if exact else self.searcher.nearest)(count, queries)
        spare = ((0, 0), (0, k - indices.shape[1]))
        return Neighbors(np.pad(numbers[indices], spare), np.pad(distances, spare, constant_values=np.inf), recall)

    def pairs(self, find: FindPairs, queries: _Numbered) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers of both ends, and the distances."""
        if not (len(queries.rows) and len(self.points.rows)):
            return np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
        rows, columns, distances = find(self.points.rows, queries.rows)
        return queries.numbers[rows], self.points.numbers[columns], distances


class DaskSearcher:
    """The lists that it finds are resident, unless the queries were not."""

    def __init__(self, points: Resident, seed: int) -> None:
        self._points, self._seed = points, seed
        self._rows = cast(Rows, points.backend)
        self._team = team = self._rows.team
        sample = points[self._sample(min(_ROWS_A_REGION * team.size, 2**24 // points.shape[1] + team.size))]
        # The planes are placed on a worker, so that not even the sample comes here.
        first = self._rows.with_cuts([0] + [len(sample)] * team.size)
        (self._regions,) = first.gather(Regions.balancing, first.split(sample), team.size)
        self._local = team.run(_region, self._sent_home(points), seed)
        self._reaches: dict[int, float] = {}

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        team, own = self._team, queries is None
        rows = self._points if own else self._on_team(queries)
        reach = self._reach(k, len(rows))
        asked = team.run(getattr, self._local, "points") if own else self._sent_home(rows)
        found = team.run(_Region.nearest, self._local, k, None if own else team.run(getattr, asked, "rows"))
        self._ask_other_regions(asked, found, reach, k, rows.shape[1] * rows.dtype.itemsize)
        recall = min(team.gather(getattr, found, "recall")) - _LOST * (reach < 1)
        indices, distances = self._sent_back(asked, found, rows.backend, k)
        if own or isinstance(queries, Resident):
            return Neighbors(indices, distances, recall)
        return Neighbors(np.asarray(indices), np.asarray(distances), recall)

    def pairs(self, find: FindPairs, queries: np.ndarray) -> list[np.ndarray]:
        """What `find` gives for all the points, and queries in this process."""
        found = self._team.gather(_Region.pairs, self._local, find, _Numbered(np.arange(len(queries)), queries))
        return list(map(np.concatenate, zip(*found, strict=True)))

    def linked_within(self, radius: float, find: FindPairs, weigh: Callable[..., np.ndarray]) -> SlabMatrix:
        """The matrix of weigh(distances, rows, columns) among the points, for the pairs that `find` gives."""
        team = self._team
        visitors = team.exchange(_near_later_regions, self._local, self._regions, radius, Each(range(team.size)))
        return assemble(self._rows, team.run(_edges, self._local, visitors, find, weigh), directed=False)

    def _sample(self, size: int) -> np.ndarray:
        n = len(self._points)
        return np.sort(np.random.default_rng(self._seed).choice(n, min(size, n), replace=False))

    def _on_team(self, queries: Any) -> Resident:
        if isinstance(queries, Resident) and getattr(queries.backend, "team", None) is self._team:
            return queries
        rows = self._rows.even(self._team, len(queries))
        return rows.split(queries) if isinstance(queries, Resident) else rows.adopt(queries)

    def _sent_home(self, x: Resident) -> Handle:
        """Each part gets the rows that lie in its region."""
        source, team = cast(Rows, x.backend), self._team
        routes = dict.fromkeys(source.parts, range(team.size))
        return team.run(_joined, team.exchange(_by_region, x, Each(source.cuts), self._regions, routes=routes))

    def _ask_other_regions(self, asked: Handle, found: Handle, reach: float, k: int, row_bytes: int) -> None:
        """Improve the lists in place, in rounds that bound the memory in flight."""
        team = self._team
        wanted = team.run(_wanted_regions, asked, found, self._regions, reach, Each(range(team.size)))
        counts = np.array(team.gather(lambda marks: marks.sum(axis=0), wanted))
        out, back = ({p: np.flatnonzero(row).tolist() for p, row in enumerate(side)} for side in (counts, counts.T))
        busiest = int(max(counts.sum(axis=0).max(), counts.sum(axis=1).max()))
        n_rounds = -(-busiest * (row_bytes + 12 * k) // _ROUND_BYTES)
        _log.info("Sending %s queries to other workers' regions", f"{counts.sum():,}")
        for turn in range(n_rounds):
            questions = team.exchange(_questions, asked, wanted, slice(turn, None, n_rounds), routes=out)
            team.gather(_improve, found, team.exchange(_answers, self._local, questions, k, routes=back))

    def _sent_back(self, asked: Handle, found: Handle, rows: Any, k: int) -> tuple[Any, Any]:
        routes = dict.fromkeys(range(self._team.size), rows.parts)
        arrived = self._team.exchange(_by_owner, asked, found, rows.cuts, routes=routes)
        placed = rows.run(_in_order, arrived, Each(rows.ranges), k)
        indices, distances = rows.run(itemgetter(0), placed), rows.run(itemgetter(1), placed)
        return rows.block(indices, k, np.int32), rows.block(distances, k, np.float64)

    def _reach(self, k: int, n_queries: int) -> float:
        """As a share of the distance to the farthest neighbour."""
        (n, d), team = self._points.shape, self._team
        if team.size == 1 or d <= TREE_DIMENSIONS or is_cheap(n_queries, n, d) or n_queries < 4 * SAMPLE:
            return 1.0
        if k not in self._reaches:
            sample = self._points[self._sample(2 * SAMPLE)]
            everyone = range(team.size)
            copies = team.exchange(_to_all, sample, team.size, routes=dict.fromkeys(sample.backend.parts, everyone))
            found = team.gather(_true_distances, self._local, copies, k + 1, self._regions, Each(everyone))
            self._reaches[k] = _least_reach(k, *map(np.hstack, zip(*found, strict=True)))
        return self._reaches[k]


def _by_region(rows: np.ndarray, first: int, regions: Regions) -> dict[int, _Numbered]:
    homes = regions.homes(rows)
    chosen = [np.flatnonzero(homes == region) for region in range(len(regions.sides))]
    return {region: _Numbered((first + at).astype(np.int32), rows[at]) for region, at in enumerate(chosen)}


def _joined(arrived: dict[int, _Numbered]) -> _Numbered:
    return _Numbered(*map(np.concatenate, zip(*(arrived.pop(source) for source in sorted(arrived)), strict=True)))


def _region(points: _Numbered, seed: int) -> _Region:
    return _Region(points, local_backend().searcher(points.rows, seed) if len(points.rows) else None)


def _wanted_regions(asked: _Numbered, found: Neighbors, regions: Regions, reach: float, home: int) -> np.ndarray:
    # The margin is for rounding, and keeps a reach of 0 from cancelling an infinite distance.
    wanted = regions.within(asked.rows, (reach + 1e-9) * found.distances[:, -1])
    wanted[:, home] = False
    return wanted


def _questions(asked: _Numbered, wanted: np.ndarray, turn: slice) -> dict[int, _Numbered]:
    """This turn's queries for each other region, numbered by their places here."""
    chosen = [np.flatnonzero(marks)[turn] for marks in wanted.T]
    return {region: _Numbered(at, asked.rows[at]) for region, at in enumerate(chosen) if len(at)}


def _answers(region: _Region, questions: dict[int, _Numbered], k: int) -> dict[int, tuple[np.ndarray, ...]]:
    if not questions:
        return {}
    sources = sorted(questions)
    ends = np.cumsum([len(questions[source].numbers) for source in sources])[:-1]
    places, rows = _joined(questions)
    pieces = (np.split(array, ends) for array in (places, *region.nearest(k, rows)[:2]))
    return dict(zip(sources, zip(*pieces, strict=True), strict=True))


def _improve(found: Neighbors, answers: dict[int, tuple[np.ndarray, ...]]) -> None:
    for source in sorted(answers):
        places, indices, distances = answers.pop(source)
        useful = distances[:, 0] < found.distances[places, -1]
        places = places[useful]
        both = np.hstack([found.distances[places], distances[useful]])
        order = np.argsort(both, axis=1, kind="stable")[:, : distances.shape[1]]
        found.indices[places] = np.take_along_axis(np.hstack([found.indices[places], indices[useful]]), order, 1)
        found.distances[places] = np.take_along_axis(both, order, 1)


def _by_owner(asked: _Numbered, found: Neighbors, cuts: tuple[int, ...]) -> dict[int, tuple[np.ndarray, ...]]:
    ends = np.searchsorted(asked.numbers, cuts[1:-1])  # the numbers ascend, since they were joined in order
    pieces = zip(*(np.split(array, ends) for array in (asked.numbers, *found[:2])), strict=True)
    return {part: piece for part, piece in enumerate(pieces) if len(piece[0])}


def _in_order(arrived: dict[int, tuple[np.ndarray, ...]], own: slice, k: int) -> tuple[np.ndarray, np.ndarray]:
    indices, distances = (np.empty((own.stop - own.start, k), dtype) for dtype in (np.int32, np.float64))
    while arrived:
        numbers, *lists = arrived.popitem()[1]
        indices[numbers - own.start], distances[numbers - own.start] = lists
    return indices, distances


def _near_later_regions(region: _Region, regions: Regions, radius: float, home: int) -> dict[int, _Numbered]:
    """A pair across a border is found on one side of it. The region's own points all visit it too."""
    numbers, rows = region.points
    near = regions.within(rows, np.full(len(rows), radius * (1 + 1e-9)))
    later = {
        other: _Numbered(numbers[near[:, other]], rows[near[:, other]]) for other in range(home + 1, near.shape[1])
    }
    return {home: region.points} | later


def _edges(
    region: _Region, visitors: dict[int, _Numbered], find: FindPairs, weigh: Callable[..., np.ndarray]
) -> list[Edges]:
    rows, columns, distances = region.pairs(find, _joined(visitors))
    return [Edges(np.stack([rows, columns]), weigh(distances, rows, columns))]


def _to_all(rows: np.ndarray, n_parts: int) -> dict[int, np.ndarray]:
    return dict.fromkeys(range(n_parts), rows)


def _true_distances(
    region: _Region, sample: dict[int, np.ndarray], k: int, regions: Regions, home: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distances to this region's nearest points, and beside each, the gap to the region."""
    rows = np.concatenate([sample[source] for source in sorted(sample)])
    return region.nearest(k, rows, exact=True).distances, np.repeat(regions.gaps(rows)[:, [home]], k, axis=1)


def _least_reach(k: int, distances: np.ndarray, gaps: np.ndarray) -> float:
    """From a sampled point's distances to the candidates of all regions, the first of which is the point itself."""
    nearest = np.argsort(distances, axis=1)[:, 1 : k + 1]
    farthest = np.take_along_axis(distances, nearest[:, -1:], 1)
    needed = np.take_along_axis(gaps, nearest, 1) / np.where(farthest > 0, farthest, 1)
    return float(np.quantile(needed, 1 - _LOST, method="higher"))
