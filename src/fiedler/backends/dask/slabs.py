"""A sparse matrix spread over a team: each part's slab of rows, and the halo of others' rows that it reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from fiedler.backends.dask.part import Scratch, extended, local_backend
from fiedler.backends.dask.rows import Rows, by_end, owners, plan_moves
from fiedler.backends.dask.team import Each, Handle, Routes
from fiedler.backends.protocol import Holder
from fiedler.backends.resident import Resident, ResidentMatrix

_ROW_COST = 4  # in stored entries
_UNEVEN = 1.15  # rows stay where they are unless one part then has this many times its share
_NEARLY_ALL = 0.999  # whoever reads this share of a part's rows gets them all, which spares picking them out
_PIECE = 2**16  # entries renumbered at a time


@dataclass
class Slab:
    """The rows from `first` on. Their columns are those same nodes, and then the ascending nodes of the `halo`.

    `wanted` lists, for each other part, the rows of this one that are in its halo.
    """

    weights: sp.csr_array
    first: int
    halo: np.ndarray
    wanted: dict[int, np.ndarray]

    @property
    def nodes(self) -> np.ndarray:
        """The node of each column."""
        return np.concatenate([self.first + np.arange(self.weights.shape[0], dtype=np.int32), self.halo])

    def whole_rows(self, n: int) -> sp.csr_array:
        """The rows with the nodes' own numbers as their columns."""
        weights = self.weights
        return sp.csr_array((weights.data, self.nodes[weights.indices], weights.indptr), (weights.shape[0], n))


@dataclass(frozen=True, eq=False)
class SlabMatrix(ResidentMatrix):
    """`storage` is a `Slab` on each part. `routes` says who reads whose rows, and `n_halo` how many in all."""

    routes: Routes
    n_halo: int

    @property
    def rows(self) -> Any:
        return self.backend

    def halo_of(self, x: Any, columns: slice | None = None) -> Handle:
        """Send each part the rows of x that it reads, or some columns of them. A step passes them to `extended`."""
        routes = {part: self.routes.get(part, ()) for part in self.rows.parts}
        return self.rows.team.exchange(_wanted_rows, self, x, columns, routes=routes)

    def apply(self, how: Callable[..., Any], function: Callable[..., Any], by_node: tuple) -> Any:
        """function(a slab's weights, *arrays with a row for each of its columns), by `Rows.run` or `Rows.gather`."""
        own = [self.rows.split(array) for array in by_node]
        own = [part if isinstance(part, Resident) else self.rows.run(np.asarray, part) for part in own]
        return how(_apply, function, self, own, [self.halo_of(array) for array in own])

    def reweighted(self, function: Callable[..., np.ndarray], by_node: tuple) -> "SlabMatrix":
        storage = self.rows.run(_with_weights, self, self.apply(self.rows.run, function, by_node))
        return replace(self, storage=storage, nnz=sum(self.rows.gather(lambda slab: slab.weights.nnz, storage)))


def from_whole_rows(rows: Rows, pieces: Handle) -> SlabMatrix:
    """Each part's rows with the nodes' own numbers as columns, which are overwritten, as one matrix."""
    return connected(rows, rows.run(_as_slab, pieces, Each(rows.cuts), rows.cuts))


def connected(rows: Rows, slabs: Handle) -> SlabMatrix:
    """Let each slab tell the others which of their rows it reads."""
    asked = rows.team.exchange(_requests, slabs, rows.cuts, routes=dict.fromkeys(rows.parts, rows.parts))
    found = rows.gather(_note_requests, slabs, asked)
    routes = {part: readers for part, (readers, _, _) in zip(rows.parts, found, strict=True)}
    nnz, n_halo = (sum(counts[at] for counts in found) for at in (1, 2))
    return SlabMatrix(cast(Holder, rows), slabs, (rows.n, rows.n), nnz, routes, n_halo)


def balanced_cuts(lengths: np.ndarray, n_parts: int, rows_each: int = 1) -> np.ndarray:
    """Cut runs of `rows_each` rows, with the given numbers of entries, into parts of about equal work."""
    work = np.append(0, np.cumsum(lengths + _ROW_COST * rows_each, dtype=np.int64))
    return rows_each * np.searchsorted(work, work[-1] * np.arange(n_parts + 1) // n_parts)


def restricted(matrix: SlabMatrix, nodes: np.ndarray, target: Rows | None = None) -> SlabMatrix:
    """matrix[nodes][:, nodes], in the rows of `target` or else balanced by edges."""
    rows, ranks = matrix.rows, np.full(matrix.shape[0], -1, np.int32)
    ranks[nodes] = np.arange(len(nodes), dtype=np.int32)
    target = target or _placement(rows, nodes, rows.map_matrix(lambda part: np.diff(part.indptr), matrix)[nodes])
    picks, places = by_end(plan_moves(rows, nodes, target, np.arange(len(nodes))), rows.team.size)
    routes = {source: list(chosen) for source, chosen in enumerate(picks) if chosen}
    renamed = matrix.apply(rows.run, lambda _, numbers: numbers, (ranks,))
    arrived = rows.team.exchange(_renamed_rows, matrix, renamed, Each(picks), len(nodes), routes=routes)
    return from_whole_rows(target, target.run(_stacked, arrived, Each(places)))


def with_halo(matrix: SlabMatrix, x: Resident) -> tuple[Any, ...]:
    """The arguments of `extended` for a block that a step needs only while it runs."""
    return x, matrix.halo_of(x), Scratch


def _placement(rows: Rows, nodes: np.ndarray, lengths: np.ndarray) -> Rows:
    if (np.diff(nodes) > 0).all():
        staying = np.searchsorted(nodes, rows.cuts)
        work = np.diff(np.append(0, np.cumsum(lengths + _ROW_COST, dtype=np.int64))[staying])
        if work.max() <= _UNEVEN * work.mean():
            return rows.with_cuts(staying)
    return rows.with_cuts(balanced_cuts(lengths, rows.team.size))


def _as_slab(whole_rows: sp.csr_array, first: int, cuts: tuple[int, ...]) -> Slab:
    (size, n), columns = whole_rows.shape, np.require(whole_rows.indices, np.int32, "W")
    pieces, read = [columns[at : at + _PIECE] for at in range(0, len(columns), _PIECE)], np.zeros(n, bool)
    for piece in pieces:
        read[piece] = True
    for other in map(read.__getitem__, map(slice, cuts, cuts[1:])):
        other |= np.count_nonzero(other) >= _NEARLY_ALL * len(other)
    read[first : first + size] = False
    halo, numbers = np.flatnonzero(read).astype(np.int32), np.empty(n, np.int32)
    numbers[first : first + size], numbers[halo] = np.arange(size), size + np.arange(len(halo))
    for piece in pieces:
        piece[:] = numbers.take(piece)
    starts = whole_rows.indptr.astype(np.int32, copy=False)
    return Slab(sp.csr_array((whole_rows.data, columns, starts), (size, size + len(halo))), first, halo, {})


def _requests(slab: Slab, cuts: tuple[int, ...]) -> dict[int, np.ndarray]:
    parts = owners(cuts, slab.halo)
    return {part: slab.halo[parts == part] - cuts[part] for part in np.unique(parts).tolist()}


def _note_requests(slab: Slab, asked: dict[int, np.ndarray]) -> tuple[list[int], int, int]:
    slab.wanted = asked
    return sorted(asked), slab.weights.nnz, len(slab.halo)


def _wanted_rows(slab: Slab, x: np.ndarray, columns: slice | None) -> dict[int, np.ndarray]:
    """Parts that read every row share one copy."""
    everything = [part for part, rows in slab.wanted.items() if len(rows) == len(x)]
    if columns is not None:
        x = local_backend().copy_columns(x, np.empty((len(x), columns.stop - columns.start), x.dtype), columns.start)
    elif everything:
        x = x.copy()
    return {part: x if part in everything else x.take(rows, axis=0) for part, rows in slab.wanted.items()}


def _apply(function: Callable[..., Any], slab: Slab, own: list[np.ndarray], halos: list[dict]) -> Any:
    return function(slab.weights, *map(extended, own, halos))


def _with_weights(slab: Slab, entries: np.ndarray) -> Slab:
    return replace(slab, weights=local_backend().reweighted(lambda _: entries, slab.weights))


def _renamed_rows(slab: Slab, numbers: np.ndarray, picks: dict[int, np.ndarray], n: int) -> dict[int, sp.csr_array]:
    messages = {}
    for part, chosen in picks.items():
        rows = slab.weights[chosen]
        columns = numbers.take(rows.indices)
        rows.data[columns < 0] = 0
        messages[part] = sp.csr_array((rows.data, np.maximum(columns, 0, out=columns), rows.indptr), (len(chosen), n))
        messages[part].eliminate_zeros()
    return messages


def _stacked(arrived: dict[int, sp.csr_array], places: dict[int, np.ndarray]) -> sp.csr_array:
    pieces, numbers = [arrived.pop(source) for source in places], np.concatenate(list(places.values()))
    rows = pieces[0] if len(pieces) == 1 else sp.vstack(pieces, "csr")
    del pieces
    return rows if (np.diff(numbers) > 0).all() else rows[np.argsort(numbers)]
