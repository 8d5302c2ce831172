"""Build a matrix on a team from edges that its parts hold."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends.csr import blend, from_lists
from fiedler.backends.dask.part import local_backend
from fiedler.backends.dask.rows import Rows
from fiedler.backends.dask.slabs import SlabMatrix, balanced_cuts, from_whole_rows
from fiedler.backends.dask.team import Each, Handle
from fiedler.backends.protocol import MAX_SIZE, NEGLIGIBLE
from fiedler.backends.resident import Resident

_ROUND = 2**22  # edges that a part sends at a time
_BINS = 2**16  # in which edges are counted to balance the parts


class Edges(NamedTuple):
    """`ends` is 2 x m int32. Weights are finite and at least 0, or None for 1."""

    ends: np.ndarray
    weights: np.ndarray | None

    def chosen(self, which: Any) -> "Edges":
        return Edges(np.stack([end[which] for end in self.ends]), None if self.weights is None else self.weights[which])


def assemble(rows: Rows, edges: Handle, *, directed: bool) -> SlabMatrix:
    """The matrix among `rows.n` nodes of the list of `Edges` that every part holds, and that this empties.

    Self-loops are dropped, and repeats count as in `Backend.assemble`.
    """
    team, shift = rows.team, (rows.n // _BINS).bit_length()
    counts, heaviest, n_rounds = zip(*team.gather(_survey, edges, rows.n, shift, directed), strict=True)
    lengths = np.sum(counts, axis=0)
    rows = rows.with_cuts(np.minimum(balanced_cuts(lengths, team.size, 2**shift), rows.n))
    if lengths.sum() > MAX_SIZE * team.size:
        raise ValueError(f"A worker can hold at most {MAX_SIZE // 2:,} edges. Add workers.")
    received, routes = rows.run(list), dict.fromkeys(range(team.size), rows.parts)
    for _ in range(max(n_rounds)):
        arrived = team.exchange(_to_owners, edges, rows.cuts, NEGLIGIBLE * max(heaviest), directed, routes=routes)
        rows.run(_keep, received, arrived)
    return from_whole_rows(rows, rows.run(_own_rows, received, rows.n, Each(rows.ranges), directed))


def symmetrized(rows: Rows, indices: Resident, weights: Resident, mutual: float, union: float) -> SlabMatrix:
    return blended(rows, rows.run(from_lists, rows.split(indices), rows.split(weights), rows.n), mutual, union)


def blended(rows: Rows, one_way: Handle, mutual: float, union: float) -> SlabMatrix:
    """mutual √(W ∘ Wᵀ) + union (W + Wᵀ), from each part's whole rows of W."""
    arrived = rows.team.exchange(_transposed, one_way, rows.ranges, routes=dict.fromkeys(rows.parts, rows.parts))
    return from_whole_rows(rows, rows.run(_blend, one_way, arrived, mutual, union))


def merged(matrix: SlabMatrix, labels: np.ndarray, n_groups: int) -> SlabMatrix:
    rows, edges = matrix.rows, matrix.rows.team.run(list)
    rows.run(list.append, edges, matrix.apply(rows.run, _relabelled, (labels.astype(np.int32),)))
    return assemble(rows.even(rows.team, n_groups), edges, directed=True)


def _relabelled(weights: sp.csr_array, labels: np.ndarray) -> Edges:
    entries = weights.tocoo()
    return Edges(labels[np.stack([entries.row, entries.col])], entries.data)


def _survey(edges: list[Edges], n: int, shift: int, directed: bool) -> tuple[np.ndarray, float, int]:
    """The entries in each bin of rows, the heaviest weight, and the number of rounds, into which it cuts the list."""
    counts, heaviest, pieces = np.zeros(((n - 1) >> shift) + 1, np.int64), 0.0, []
    for ends, weights in edges:
        heaviest = max(heaviest, 1.0 if weights is None else float(weights.max(initial=0)))
        for at in range(0, ends.shape[1], _ROUND):
            pieces.append(Edges(ends[:, at : at + _ROUND], None if weights is None else weights[at : at + _ROUND]))
            for end in pieces[-1].ends[: 2 - directed]:
                counts += np.bincount(end >> shift, minlength=len(counts))
    edges[:] = pieces[::-1]
    rounds, size = 0, _ROUND
    for piece in pieces:
        rounds, size = (rounds + 1, 0) if size + piece.ends.shape[1] > _ROUND else (rounds, size)
        size += piece.ends.shape[1]
    return counts, heaviest, rounds


def _to_owners(edges: list[Edges], cuts: tuple[int, ...], least: float, directed: bool) -> dict[int, Edges]:
    """One round's edges, each for the parts that hold its ends."""
    pieces, size = [], 0
    while edges and (size := size + edges[-1].ends.shape[1]) <= _ROUND:
        pieces.append(edges.pop())
    if not pieces:
        return {}
    sent = _joined(pieces)
    kept = sent.ends[0] != sent.ends[1]
    if sent.weights is not None:
        kept &= sent.weights > least
    table = np.repeat(np.arange(len(cuts) - 1, dtype=np.min_scalar_type(len(cuts))), np.diff(cuts))
    first = table.take(sent.ends[0])
    second = first if directed else table.take(sent.ends[1])
    found = {part: np.flatnonzero(kept & ((first == part) | (second == part))) for part in range(len(cuts) - 1)}
    return {part: sent.chosen(which) for part, which in found.items() if len(which)}


def _keep(received: list[Edges], arrived: dict[int, Edges]) -> None:
    # In one order on all parts, so that both ends of a repeated edge round its sum alike.
    received.extend(arrived.pop(source) for source in sorted(arrived))


def _joined(pieces: list[Edges]) -> Edges:
    """One list of edges from several, which are freed on the way."""
    size = sum(piece.ends.shape[1] for piece in pieces)
    weighted = any(piece.weights is not None for piece in pieces)
    joined = Edges(np.empty((2, size), np.int32), np.empty(size) if weighted else None)
    while pieces:
        ends, weights = pieces.pop()
        place, size = slice(size - ends.shape[1], size), size - ends.shape[1]
        joined.ends[:, place] = ends
        if joined.weights is not None:
            joined.weights[place] = 1.0 if weights is None else weights
    return joined


def _own_rows(received: list[Edges], n: int, own: slice, directed: bool) -> sp.csr_array:
    ends, weights = _joined(received)
    return local_backend().assemble(ends[0], ends[1], weights, n, directed=directed, rows=own)


def _transposed(one_way: sp.csr_array, ranges: list[slice]) -> dict[int, sp.csr_array]:
    back = one_way.T.tocsr()
    return {part: back[rows] for part, rows in enumerate(ranges) if rows.stop > rows.start}


def _blend(one_way: sp.csr_array, arrived: dict[int, sp.csr_array], mutual: float, union: float) -> sp.csr_array:
    back = sp.hstack([arrived.pop(source) for source in sorted(arrived)], "csr")
    return blend(one_way.sorted_indices(), back, mutual, union)
