"""The back-end operations on a team: each part runs the CPU's on its own rows, after fetching its halo."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp
from distributed import Client
from numpy.typing import DTypeLike

from fiedler.backends.dask import assembly, traversal
from fiedler.backends.dask.cluster import active_client
from fiedler.backends.dask.part import Scratch, extended, local_backend
from fiedler.backends.dask.rows import Rows
from fiedler.backends.dask.slabs import (
    Slab,
    SlabMatrix,
    balanced_cuts,
    connected,
    from_whole_rows,
    restricted,
    with_halo,
)
from fiedler.backends.dask.team import Each, Handle, Team
from fiedler.backends.protocol import Groups, PerColumn, Searcher, Stencil, Traversal
from fiedler.backends.resident import Resident
from fiedler.backends.small import padded_width, peak_signs

# A coarse level with fewer entries than this takes one worker less time than an exchange takes.
_ONE_WORKER_ENTRIES = 1_000_000
# A halo of more rows than this, and over twice the worker's own, would be most of its memory. A product then fetches
# one cache line of each row at a time, which is slower.
_LARGE_HALO, _CACHE_LINE = 2**17, 64


@dataclass(frozen=True)
class PartGroups:
    """Groups that each lie within one part. `local` is each part's own `Groups`, and `rows` says where they lie."""

    labels: np.ndarray
    count: int
    local: Handle
    rows: "DaskBackend"


class DaskBackend(Rows):
    """The back end of the matrices and blocks whose rows are cut in one way. See `Holder` and `Coarsening`."""

    precisions: tuple[type, ...] = (np.float32, np.float64)

    def stencil(
        self, weights: SlabMatrix, scale: np.ndarray, ground: np.ndarray, mass: np.ndarray, dtype: DTypeLike
    ) -> Stencil:
        local = self.run(_on_slab, "stencil", weights, *map(self.split, (scale, ground, mass)), dtype)
        return Stencil((local, weights), self.run(getattr, local, "mass"), self.n, np.dtype(dtype))

    def padded(self, width: int) -> int:
        return padded_width(width)

    def vector(self, values: np.ndarray, dtype: DTypeLike) -> Handle:
        return self.run(_local, "vector", self.split(values), dtype)

    def random(self, n: int, width: int, dtype: DTypeLike, seed: int) -> Resident:
        noise = self.block(
            self.run(_local, "random", Each(self.sizes), width, dtype, seed, Each(self.cuts)), width, dtype
        )
        return self.copy_columns(noise, self.empty(n, width, dtype))  # which has room for a halo

    def set_columns(self, x: Resident, array: Any) -> Resident:
        repeated = isinstance(array, np.ndarray) and len(array) == 1
        self.run(_local, "set_columns", x, array if repeated else self.split(array))
        return x

    def copy_columns(self, x: Resident, out: Resident, first: int = 0) -> Resident:
        self.run(_local, "copy_columns", x, out, first)
        return out

    def product(
        self, stencil: Stencil, x: Resident, a: float, b: PerColumn, z: Any = None, c: float = 0.0, *, out: Resident
    ) -> Resident:
        local, weights = stencil.storage
        width, step = x.shape[1], _CACHE_LINE // x.dtype.itemsize
        if width <= step or weights.n_halo <= max(2 * self.n, _LARGE_HALO * self.team.size):
            self.run(_product, local, with_halo(weights, x), (a, b, z, c), out)
            return out
        for first in range(0, width, step):
            columns = slice(first, first + step)
            terms = (a, np.broadcast_to(b, width)[columns], z, c)
            self.run(_product_of_columns, local, x, weights.halo_of(x, columns), Scratch, columns, terms, out)
        return out

    def gram(self, lefts: Sequence[Resident], rights: Sequence[Resident], mass: Handle) -> np.ndarray:
        return self._total("gram", lefts, rights, mass)

    def column_dots(self, x: Resident, y: Resident, mass: Handle) -> np.ndarray:
        return self._total("column_dots", x, y, mass)

    def combine(self, blocks: Sequence[Resident], mix: np.ndarray, add: Any = None, *, out: Resident) -> Resident:
        self.run(_into, "combine", out, blocks, mix, add)
        return out

    def add_columns(self, a: PerColumn, x: Resident, b: PerColumn, y: Resident, *, out: Resident) -> Resident:
        self.run(_into, "add_columns", out, a, x, b, y)
        return out

    def scale_rows(self, factors: np.ndarray, x: Resident) -> Resident:
        self.run(_local, "scale_rows", self.split(factors), x)
        return x

    def factorize(self, weights: SlabMatrix, scale: np.ndarray, diagonal: np.ndarray) -> tuple["DaskBackend", Handle]:
        whole = self._on_one_worker(weights)
        return whole.rows, whole.rows.run(_on_slab, "factorize", whole, scale, diagonal)

    def solve_factored(self, factor: tuple["DaskBackend", Handle], rhs: Resident, *, out: Resident) -> Resident:
        rows, local = factor
        gathered = out if rows == self else rows.empty(self.n, out.shape[1], out.dtype)
        rows.run(_into, "solve_factored", gathered, local, rows.split(rhs))
        return out if gathered is out else self.set_columns(out, gathered)

    def require_memory(self, n_bytes: float, what: str, way_out: str) -> None:
        if n_bytes > (limit := self.team.crew.memory):
            sizes = f"{n_bytes / 1e9:,.1f} GB of memory and the workers have {limit / 1e9:,.1f} GB"
            raise ValueError(f"{what} needs {sizes}. {way_out}")

    def map_matrix(self, function: Callable[..., Any], weights: SlabMatrix, *by_node: Any) -> Any:
        return self.settle(weights.apply(self.run, function, by_node))

    def over_matrix(self, function: Callable[..., Any], weights: SlabMatrix, *by_node: Any) -> list[Any]:
        return weights.apply(self.gather, function, by_node)

    def reweighted(self, function: Callable[..., np.ndarray], weights: SlabMatrix, *by_node: Any) -> SlabMatrix:
        return weights.reweighted(function, by_node)

    def host_matrix(self, weights: SlabMatrix) -> sp.csr_array:
        return sp.vstack(self.gather(Slab.whole_rows, weights, self.n), "csr")

    def adopt_matrix(self, weights: sp.csr_array) -> SlabMatrix:
        rows = self.with_cuts(balanced_cuts(np.diff(weights.indptr), self.team.size))
        return from_whole_rows(rows, rows.run(sp.csr_array, Each([weights[own] for own in rows.ranges])))

    def searcher(self, points: Resident, seed: int) -> Searcher:
        from fiedler.backends.dask.search import DaskSearcher

        return DaskSearcher(points, seed)

    def symmetrize(self, indices: Resident, weights: Resident, *, mutual: float, union: float) -> SlabMatrix:
        return assembly.symmetrized(self, indices, weights, mutual, union)

    def mean_with_transpose(self, weights: SlabMatrix) -> SlabMatrix:
        mean = assembly.blended(self, self.run(Slab.whole_rows, weights, self.n), 0.0, 0.5)
        return restricted(mean, np.arange(self.n))  # in-links may have upset the balance

    def row_sums(self, weights: SlabMatrix) -> np.ndarray:
        return np.concatenate(self.gather(_on_slab, "row_sums", weights))

    def traverse(self, weights: SlabMatrix) -> Traversal:
        return traversal.traverse(weights)

    def median_hops(self, weights: SlabMatrix, sources: np.ndarray) -> float:
        return traversal.steps_to_reach(weights, sources, self.n // 2 + 1, exact_up_to=200)

    def merged(self, weights: SlabMatrix, labels: np.ndarray, n_groups: int) -> SlabMatrix:
        return assembly.merged(weights, labels, n_groups)

    def restrict_to(self, weights: SlabMatrix, nodes: np.ndarray) -> SlabMatrix:
        return restricted(weights, nodes)

    def export(self, x: Any, n_columns: int, factors: np.ndarray, rows: np.ndarray, out: Resident) -> None:
        in_place = out.backend == self and bool((np.diff(rows) == 1).all())
        scaled = out if in_place else self.zeros(self.n, n_columns)
        ranges = np.array(self.gather(_scale_into, self.split(x), self.split(factors), scaled))
        self.run(operator.imul, scaled, peak_signs(ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)))
        if not in_place:
            out[rows] = scaled

    def assign(self, points: Resident, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, distances = zip(*self.gather(_local, "assign", self.split(points), centers), strict=True)
        return np.concatenate(labels), np.concatenate(distances)

    def group_sums(
        self, points: Resident, labels: np.ndarray, n_groups: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        shares = None if weights is None else self.split(weights)
        return self._total("group_sums", self.split(points), self.split(labels), n_groups, shares)

    def aggregate(self, weights: SlabMatrix) -> PartGroups:
        local, counts = self.run(_on_slab, "aggregate", weights), np.zeros(self.team.size + 1, np.int64)
        labels, counts[1:][self.parts] = zip(*self.gather(lambda own: (own.labels, own.count), local), strict=True)
        rows = self.with_cuts(counts.cumsum())
        numbered = [own.astype(np.int32) + rows.cuts[part] for part, own in zip(self.parts, labels, strict=True)]
        return PartGroups(np.concatenate(numbered), rows.n, local, rows)

    def contract(self, weights: SlabMatrix, groups: PartGroups) -> SlabMatrix:
        numbers = weights.apply(self.run, lambda _, labels: labels, (groups.labels,))
        coarse = connected(groups.rows, self.run(_contract, weights, groups.local, numbers, Each(groups.rows.cuts)))
        return self._on_one_worker(coarse) if coarse.nnz + groups.count < _ONE_WORKER_ENTRIES else coarse

    def relax(self, stencil: Stencil, shift: float, rhs: Resident, guess: Any = None, *, out: Resident) -> Resident:
        local, weights = stencil.storage
        self.run(_relax, local, shift, rhs, None if guess is None else with_halo(weights, guess), out)
        return out

    def restrict(
        self,
        stencil: Stencil,
        groups: PartGroups,
        shares: Handle,
        rhs: Resident,
        x: Resident,
        shift: float,
        *,
        out: Resident,
    ) -> Resident:
        local, weights = stencil.storage
        sums = out if out.backend == groups.rows else groups.rows.empty(groups.count, out.shape[1], out.dtype)
        self.run(_restrict, local, groups.local, shares, rhs, with_halo(weights, x), shift, sums)
        return out if sums is out else out.backend.set_columns(out, sums)

    def prolong(self, groups: PartGroups, coarse: Resident, x: Resident) -> Resident:
        self.run(_local, "prolong", groups.local, groups.rows.split(coarse), x)
        return x

    def _total(self, operation: str, *arguments: Any) -> np.ndarray:
        return np.sum(self.gather(_local, operation, *arguments), axis=0)

    def _on_one_worker(self, weights: SlabMatrix) -> SlabMatrix:
        if len(weights.rows.parts) == 1:
            return weights
        n = weights.shape[0]
        return restricted(weights, np.arange(n), self.with_cuts([0] + [n] * self.team.size))


def spread(data: Any, client: Client | None = None) -> Any:
    """A SciPy matrix, or a 2-D NumPy or Dask array, on a new team of the client's workers."""
    team = Team(client or active_client())
    if isinstance(data, da.Array) and np.isnan(data.shape).any():
        data = team.crew.client.persist(data).compute_chunk_sizes()
    if data.ndim != 2:
        raise ValueError(f"Expected a 2-D array with a row for each item, and this has shape {data.shape}.")
    backend = DaskBackend.even(team, data.shape[0])
    return backend.adopt_matrix(data) if sp.issparse(data) else backend.adopt(data)


def _local(operation: str, *arguments: Any) -> Any:
    return getattr(local_backend(), operation)(*arguments)


def _on_slab(operation: str, slab: Slab, *arguments: Any) -> Any:
    return _local(operation, slab.weights, *arguments)


def _into(operation: str, out: np.ndarray, *arguments: Any) -> None:
    getattr(local_backend(), operation)(*arguments, out=out)


def _product(stencil: Stencil, x: tuple, terms: tuple, out: np.ndarray) -> None:
    local_backend().product(stencil, extended(*x), *terms, out=out)


def _product_of_columns(
    stencil: Stencil, x: np.ndarray, halo: dict, scratch: Callable, columns: slice, terms: tuple, out: np.ndarray
) -> None:
    backend, (a, b, z, c), n = local_backend(), terms, len(x)
    room = scratch((2 * n + sum(map(len, halo.values())), len(b)), x.dtype)
    result, narrow = room[:n], room[n:]
    backend.copy_columns(x, narrow[:n], columns.start)
    if halo:
        np.concatenate([halo.pop(source) for source in sorted(halo)], out=narrow[n:])
    z = None if z is None else backend.copy_columns(z, result, columns.start)
    out[:, columns] = backend.product(stencil, narrow, a, b, z, c, out=result)


def _relax(stencil: Stencil, shift: float, rhs: np.ndarray, guess: tuple | None, out: np.ndarray) -> None:
    local_backend().relax(stencil, shift, rhs, None if guess is None else extended(*guess), out=out)


def _restrict(
    stencil: Stencil, groups: Groups, shares: np.ndarray, rhs: np.ndarray, x: tuple, shift: float, out: np.ndarray
) -> None:
    local_backend().restrict(stencil, groups, shares, rhs, extended(*x), shift, out=out)


def _scale_into(x: np.ndarray, factors: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    np.multiply(x[:, : out.shape[1]], factors[:, None], out=out)
    return out.min(axis=0), out.max(axis=0)


def _contract(slab: Slab, groups: Groups, numbers: np.ndarray, first: int) -> Slab:
    """The groups of the halo's nodes are the coarse halo. They count as groups with no members here."""
    halo, beyond = np.unique(numbers[len(groups.labels) :], return_inverse=True)
    labels = np.concatenate([groups.labels, (groups.count + beyond).astype(groups.labels.dtype)])
    starts = np.pad(groups.starts, (0, len(halo)), "edge")
    labels.flags.writeable = starts.flags.writeable = False  # as the kernel was compiled for
    square = local_backend().contract(slab.weights, Groups(labels, starts, groups.members))
    parts = (square.data, square.indices, square.indptr[: groups.count + 1])
    return Slab(sp.csr_array(parts, (groups.count, square.shape[1])), first, halo, {})
