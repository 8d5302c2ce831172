"""The Numba back end: each operation splits its rows among the threads and calls one kernel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fiedler.backends.cpu import (
    assembly_kernels,
    coarsening_kernels,
    community_loops,
    dense_kernels,
    full_kernels,
    graph_kernels,
    sparse_kernels,
)
from fiedler.backends.cpu.communities import contract_groups, list_groups
from fiedler.backends.cpu.compile import csr_parts, unsigned
from fiedler.backends.cpu.interpreted import runner
from fiedler.backends.cpu.lanes import flag, lane_shape, row_layout
from fiedler.backends.cpu.pages import CACHE_LINE, aligned_empty
from fiedler.backends.cpu.search import DenseSearcher
from fiedler.backends.cpu.sparse_search import SparseSearcher
from fiedler.backends.cpu.stencil import StencilRows
from fiedler.backends.cpu.tallies import CpuTallies
from fiedler.backends.cpu.threads import balanced_cuts, even_cuts, run, run_in_rounds
from fiedler.backends.cpu.tree_search import KdSearcher
from fiedler.backends.cpu.triangular import TriangularFactors
from fiedler.backends.csr import check_indices, check_structure, frozen
from fiedler.backends.factor import Factor
from fiedler.backends.protocol import Groups, PerColumn, Searcher, Stencil, Traversal
from fiedler.backends.small import padded_width, peak_signs
from fiedler.backends.small_search import TREE_DIMENSIONS


def _row_cuts(x: np.ndarray) -> list[int]:
    return even_cuts(len(x), x.nbytes // CACHE_LINE)


def _product_work(blocks: Sequence[np.ndarray], width: int) -> int:
    """Of multiplying the blocks by that many columns, in the time of one pass over a cache line."""
    return sum(block.nbytes for block in blocks) * max(width, 16) // 256


def _total(parts: list[np.ndarray]) -> np.ndarray:
    return sum(parts[1:], parts[0])


def _three(blocks: Sequence[np.ndarray]) -> tuple[tuple[np.ndarray, ...], int]:
    return (*blocks, blocks[0], blocks[0])[:3], len(blocks)


def _per_column(values: PerColumn, x: np.ndarray) -> np.ndarray:
    row = np.empty(x.shape[1], x.dtype)
    row[:] = values
    return row


def _square(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> sp.csr_array:
    return sp.csr_array((data, indices, indptr), shape=(len(indptr) - 1,) * 2)


def _row_starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=starts[1:])
    return starts


class CpuBackend(CpuTallies):
    """See `Backend` and `Coarsening` for what each operation does.

    A matrix may be a part of a larger one: n rows, whose own columns come first and are followed by a halo of others.
    Blocks that it multiplies then have a row for each column, and all else has n rows.
    """

    precisions: tuple[type, ...] = (np.float32, np.float64)

    def stencil(
        self, weights: sp.csr_array, scale: np.ndarray, ground: np.ndarray, mass: np.ndarray, dtype: DTypeLike
    ) -> Stencil:
        return Stencil(StencilRows(weights, scale, ground, dtype), frozen(mass, dtype), len(mass), np.dtype(dtype))

    def padded(self, width: int) -> int:
        return padded_width(width)

    def empty(self, n: int, width: int, dtype: DTypeLike) -> np.ndarray:
        return aligned_empty((n, width), dtype)

    def random(self, n: int, width: int, dtype: DTypeLike, seed: int, first_row: int = 0) -> np.ndarray:
        """With `first_row`, the n rows from there on of a taller block."""
        block = self.empty(n, width, dtype)
        key = int(np.random.default_rng(seed).integers(2**62)) + int(first_row) * width
        run(dense_kernels.fill_random, even_cuts(block.size, block.size // 8), block.reshape(-1), key)
        return block

    def copy_columns(self, x: np.ndarray, out: np.ndarray, first: int = 0) -> np.ndarray:
        run(dense_kernels.copy_columns, _row_cuts(out), x, first, out, lane_shape(4))
        return out

    def product(
        self,
        stencil: Stencil,
        x: np.ndarray,
        a: float,
        b: PerColumn,
        z: np.ndarray | None = None,
        c: float = 0.0,
        *,
        out: np.ndarray,
    ) -> np.ndarray:
        rows, real = stencil.storage, x.dtype.type
        terms = (real(a), _per_column(b, x), x if z is None else z, real(c))
        layout = row_layout(x.shape[1], x.itemsize)
        if rows.full is None:
            run(sparse_kernels.product, rows.cuts, *rows.terms(x), x, *terms, out, layout)
        else:
            run_in_rounds(full_kernels.product, len(out), len(out) * x.size // 64, rows.full, x, terms, out, layout[0])
        return out

    def gram(self, lefts: Sequence[np.ndarray], rights: Sequence[np.ndarray], mass: np.ndarray) -> np.ndarray:
        shapes = lane_shape(rights[0].shape[1]), lane_shape(rights[0].shape[1] * len(rights), 32)
        work = _product_work(lefts, rights[0].shape[1] * len(rights))
        return _total(
            run_in_rounds(dense_kernels.gram, len(mass), work, *_three(lefts), *_three(rights), mass, *shapes)
        )

    def column_dots(self, x: np.ndarray, y: np.ndarray, mass: np.ndarray) -> np.ndarray:
        return _total(run(dense_kernels.column_dots, _row_cuts(x), x, y, mass, lane_shape(x.shape[1])))

    def combine(
        self, blocks: Sequence[np.ndarray], mix: np.ndarray, add: np.ndarray | None = None, *, out: np.ndarray
    ) -> np.ndarray:
        addend = (out if add is None else add, add is not None)
        work, shape = _product_work(blocks, out.shape[1]), lane_shape(out.shape[1], 32)
        aligned = self.set_columns(self.empty(len(mix), out.shape[1], out.dtype), mix)
        run_in_rounds(dense_kernels.combine, len(out), work, *_three(blocks), aligned, *addend, out, shape)
        return out

    def add_columns(self, a: PerColumn, x: np.ndarray, b: PerColumn, y: np.ndarray, *, out: np.ndarray) -> np.ndarray:
        terms = (_per_column(a, x), x, _per_column(b, y), y)
        run(dense_kernels.add_columns, _row_cuts(x), *terms, out, lane_shape(4))
        return out

    def scale_rows(self, factors: np.ndarray, x: np.ndarray) -> np.ndarray:
        run(dense_kernels.scale_rows, _row_cuts(x), frozen(factors, np.float64), x, lane_shape(4))
        return x

    def factorize(self, weights: sp.csr_array, scale: np.ndarray, diagonal: np.ndarray) -> Any:
        return TriangularFactors(Factor(weights, scale, diagonal))

    def solve_factored(self, factor: Any, rhs: np.ndarray, *, out: np.ndarray) -> np.ndarray:
        return factor.solve(rhs, out)

    def searcher(self, points: np.ndarray | sp.csr_array, seed: int) -> Searcher:
        if sp.issparse(points):
            return SparseSearcher(points, seed)
        if points.shape[1] <= TREE_DIMENSIONS:
            return KdSearcher(points)
        return DenseSearcher(points, seed=seed)

    def clean_copy(self, matrix: sp.csr_array) -> sp.csr_array | None:
        check_structure(matrix)
        csr = csr_parts(matrix)
        columns, weights = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz)
        parts = run(graph_kernels.copy_and_check, balanced_cuts(csr[0]), csr, csr[2].view(np.uint64), columns, weights)
        if not all(clean for clean, _ in parts) or sum(checksum for _, checksum in parts) % 2**64:
            return None
        return _square(weights, columns, csr[0].astype(np.int32))

    def assemble(
        self,
        sources: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n: int,
        *,
        directed: bool,
        rows: slice = slice(None),
    ) -> sp.csr_array:
        """With `rows`, only that run of rows, with all n columns."""
        first, last, _ = rows.indices(n)
        ends = unsigned(sources), unsigned(targets)
        sides = [(*ends, 0)] if directed else [(*ends, 0), (*ends[::-1], 1)]
        filled, lengths = np.zeros(n, np.int32), np.zeros(n, np.int32)
        cuts = [first + cut for cut in even_cuts(last - first, len(sources))]
        for side in sides:
            run(assembly_kernels.place_ends, cuts, *side, filled, np.empty(0, np.int64))
        starts = _row_starts(filled)
        filled, keys = starts[:-1].copy(), np.empty(starts[-1], np.int64)
        cuts = [first + cut for cut in balanced_cuts(starts[first : last + 1])]
        for side in sides:
            run(assembly_kernels.place_ends, cuts, *side, filled, keys)
        run(assembly_kernels.sort_rows, cuts, starts, keys, lengths)
        indptr = _row_starts(lengths)
        out = (indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1]))
        run(assembly_kernels.add_repeats, cuts, starts, keys, frozen(np.empty(0) if weights is None else weights), out)
        return sp.csr_array((out[2], out[1], indptr[first : last + 1]), shape=(last - first, n))

    def symmetrize(self, indices: np.ndarray, weights: np.ndarray, *, mutual: float, union: float) -> sp.csr_array:
        n, k = indices.shape
        check_indices(indices, n, "Neighbor indices")
        cuts, columns, values = even_cuts(n, n * k), np.empty(n * k, np.int32), np.empty(n * k)
        run(graph_kernels.sort_lists, cuts, frozen(indices, np.int32), frozen(weights, np.float64), columns, values)
        one_way = _square(values, columns, np.arange(n + 1, dtype=np.int32) * np.int32(k))
        terms = (csr_parts(one_way), csr_parts(one_way.T.tocsr()), float(mutual), float(union))
        lengths = np.zeros(n + 1, np.int32)
        run(graph_kernels.merge_rows, cuts, *terms, (lengths, columns, values), True)
        indptr = _row_starts(lengths[1:])
        out = (indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1]))
        run(graph_kernels.merge_rows, cuts, *terms, out, False)
        return _square(*out[::-1])

    def row_sums(self, weights: sp.csr_array) -> np.ndarray:
        csr, sums = csr_parts(weights), np.empty(weights.shape[0])
        run(graph_kernels.row_sums, balanced_cuts(csr[0]), csr, sums)
        return sums

    def least_neighbor(self, weights: sp.csr_array, values: np.ndarray) -> np.ndarray:
        """The least of the int32 values[j] over each row's columns j, or 2³¹ - 1 for an empty row."""
        indptr, least = unsigned(weights.indptr), np.empty(weights.shape[0], np.int32)
        terms = (indptr, unsigned(weights.indices), frozen(values, np.int32), least)
        run(graph_kernels.least_neighbor, balanced_cuts(indptr), *terms)
        return least

    def traverse(self, weights: sp.csr_array) -> Traversal:
        n = weights.shape[0]
        labels, order = np.zeros(n, np.int32), np.empty(n + 1, np.uint32)
        depth = graph_kernels.breadth_first(csr_parts(weights), labels, order)
        return Traversal(labels, order[:n].view(np.int32), depth)

    def restrict_to(self, weights: sp.csr_array, nodes: np.ndarray) -> sp.csr_array:
        check_indices(nodes, weights.shape[0], "Node indices")
        rank = np.full(weights.shape[0], -1, np.int32)
        rank[nodes] = np.arange(len(nodes), dtype=np.int32)
        indptr = _row_starts(np.diff(weights.indptr).take(nodes))
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        out = (indptr, indices, data)
        run(graph_kernels.gather_rows, balanced_cuts(indptr), csr_parts(weights), unsigned(nodes), rank, out)
        if len(nodes) < len(rank) and not (inside := indices >= 0).all():
            data, indices, indptr = data[inside], indices[inside], _row_starts(inside)[indptr]
        return _square(data, indices, indptr)

    def export(self, x: np.ndarray, n_columns: int, factors: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
        x, factors = frozen(x), frozen(factors)
        ranges = np.array(run(dense_kernels.column_ranges, _row_cuts(x), x, factors))
        signs = peak_signs(ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0))[:n_columns]
        run(dense_kernels.scatter_rows, _row_cuts(x), x, factors, signs, unsigned(rows), out)

    def assign(self, points: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = frozen(points, np.float32 if points.dtype == np.float32 else np.float64)
        n, width = len(points), -(-len(centers) // 16) * 16
        panels, norms = np.zeros((points.shape[1], width), points.dtype), np.full(width, np.inf, points.dtype)
        panels[:, : len(centers)], norms[: len(centers)] = -2 * centers.T, np.einsum("ij,ij->i", centers, centers)
        labels, distances = np.empty(n, np.intp), np.empty(n)
        cuts = even_cuts(n, points.size * width // 16)
        run(dense_kernels.assign, cuts, points, panels, norms, labels, distances, lane_shape(16))
        return labels, distances

    def group_sums(
        self, points: np.ndarray, labels: np.ndarray, n_groups: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        check_indices(labels, n_groups, "Labels")
        shares = frozen(np.ones(len(points)) if weights is None else weights, np.float64)
        terms = (frozen(points), frozen(labels, np.intp), shares, int(n_groups))
        return _total(run(dense_kernels.group_sums, _row_cuts(points), *terms))

    def aggregate(self, weights: sp.csr_array) -> Groups:
        csr, n = csr_parts(weights), weights.shape[0]
        strong, labels = np.empty(n), np.full(n, -1, np.int32)
        run(coarsening_kernels.strength_thresholds, balanced_cuts(csr[0]), csr, strong)
        count = coarsening_kernels.aggregate(csr, strong, labels)
        coarsening_kernels.number_by_first_node(labels, count)
        return list_groups(labels, count, runner(community_loops.list_members, True))

    def contract(self, weights: sp.csr_array, groups: Groups) -> sp.csr_array:
        contract = partial(contract_groups, runner(community_loops.contract_rows, True), csr_parts(weights), groups)
        indptrs, columns, data = zip(*run(contract, even_cuts(groups.count, weights.nnz)), strict=True)
        lengths = np.concatenate([np.diff(indptr) for indptr in indptrs])
        return _square(np.concatenate(data), np.concatenate(columns).view(np.int32), _row_starts(lengths))

    def relax(
        self,
        stencil: Stencil,
        shift: float,
        rhs: np.ndarray,
        guess: np.ndarray | None = None,
        *,
        out: np.ndarray,
    ) -> np.ndarray:
        rows, width = stencil.storage, rhs.shape[1]
        origin = np.zeros((1, width), rhs.dtype) if guess is None else guess, flag(guess is None)
        terms = (*rows.terms(rhs), rows.sweep_diagonal, rhs.dtype.type(shift), rhs, *origin)
        run(sparse_kernels.sweep, rows.cuts, *terms, out, row_layout(width, rhs.itemsize))
        return out

    def restrict(
        self,
        stencil: Stencil,
        groups: Groups,
        shares: np.ndarray,
        rhs: np.ndarray,
        x: np.ndarray,
        shift: float,
        *,
        out: np.ndarray,
    ) -> np.ndarray:
        rows = stencil.storage
        terms = (*rows.terms(x), shares, groups.labels, rhs, x, x.dtype.type(shift))
        run(sparse_kernels.restrict, rows.group_cuts(groups), *terms, out, row_layout(x.shape[1], x.itemsize))
        return out

    def prolong(self, groups: Groups, coarse: np.ndarray, x: np.ndarray) -> np.ndarray:
        run(sparse_kernels.prolong, _row_cuts(x), groups.labels, coarse, x, lane_shape(x.shape[1]))
        return x
