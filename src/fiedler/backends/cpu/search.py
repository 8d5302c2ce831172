"""Neighbour search among dense rows of many dimensions.

Candidates come from float32 matrix products, and are then ranked by their true distances. Where scoring all pairs is
slow, they come from a `CellIndex`. How many cells and candidates that takes is measured on a sample whose true
neighbours are known. A sample can miss a rare group, so each query is also checked: if its true distances are far
above the index's estimates, it is searched again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fiedler.backends.blas import serial_blas
from fiedler.backends.cpu import search_kernels
from fiedler.backends.cpu.byte_lanes import HAS_AVX2
from fiedler.backends.cpu.cell_index import CellIndex, Queries
from fiedler.backends.cpu.packed_points import Frame, PackedPoints
from fiedler.backends.cpu.projection import Projection
from fiedler.backends.cpu.search_kernels import Found
from fiedler.backends.cpu.shortlists import FLOAT32_RESOLUTION, SPARE, Shortlists
from fiedler.backends.cpu.threads import even_cuts, run, run_batches
from fiedler.backends.csr import frozen
from fiedler.backends.protocol import Neighbors
from fiedler.backends.recall import SAMPLE, SAMPLE_RECALL, is_cheap, sample_recall
from fiedler.backends.scale import estimate_center_and_unit
from fiedler.backends.small_search import without_self

_PROBED_RECALL = 0.985  # the fraction of true neighbours in the cells scanned. Ranking them loses a few more.
# Scanning the index must take less than this fraction of the exact search's time.
_MAX_RELATIVE_COST = 0.4
_BYTE_COST = 0.35 if HAS_AVX2 else 1.0  # of a multiplication in the index, against one in float32
# A query is resolved if the estimated squared distance beyond its candidates is this multiple of its k-th true one.
_MIN_BOUND_RATIO = 0.95
_MIN_PROJECTED_BOUND_RATIO = 0.65  # of the median ratio, since a projection shortens all distances
_MAX_CANDIDATE_FACTOR = 2  # candidates for each neighbour, beyond which ranking them costs more than a projection saves
_MIN_PLANNED = 6  # neighbours. A sampled point's first is itself, which says nothing about recall.
_BATCH_SIZE = 1024
_FEW_QUERIES = 6  # up to this many, ranking all points by true distance is faster than packing them
_RETRY_FACTOR = 8  # times the candidates, for queries that are not resolved


@dataclass(frozen=True)
class _Plan:
    """An approximate search, and the recall that it reached on the sample."""

    index: CellIndex
    probe_margin: float
    n_candidates: int
    min_bound_ratio: float = 0.0
    recall: float = 0.0


class DenseSearcher:
    def __init__(self, points: np.ndarray, seed: int, dtype: type = np.float32) -> None:
        self._points, self._seed = frozen(points), seed
        center, unit = estimate_center_and_unit(points)
        center = center.astype(np.result_type(points, dtype))
        self._frame, self._scale = Frame(center, unit, dtype), np.array([1 / unit], center.dtype)
        self._plans: dict[int, _Plan | None] = {}
        self._precise: DenseSearcher | None = None

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        with serial_blas():
            if queries is not None:
                return self._search(frozen(queries), k)
            return without_self(self._search(self._points, k + 1), np.arange(len(self._points)))

    def exact(self, k: int, queries: np.ndarray) -> Neighbors:
        with serial_blas():
            return self._exact(frozen(queries), k)

    def _search(self, queries: np.ndarray, k: int) -> Neighbors:
        n, d = self._points.shape
        # A plan for more neighbours serves fewer as well.
        planned = min((size for size in self._plans if size >= k), default=max(k, _MIN_PLANNED))
        if planned not in self._plans and len(queries) > 2 * SAMPLE and not is_cheap(len(queries), n, d):
            self._plans[planned] = self._plan(planned)
        plan = self._plans.get(planned)
        found = self._exact(queries, k) if plan is None else self._approximate(queries, k, plan)
        if self._frame.dtype is np.float32 and (blurred := self._blurred(queries, found)).any():
            self._precise = self._precise or DenseSearcher(self._points, self._seed, np.float64)
            found.indices[blurred], found.distances[blurred], _ = self._precise._search(frozen(queries[blurred]), k)
        return found

    def _blurred(self, queries: np.ndarray, found: Neighbors) -> np.ndarray:
        """Which queries have neighbours too close, beside their distance from the centre, for float32."""
        lengths = _empty_result(len(queries), 1)
        rows, only = np.arange(len(queries)), np.zeros((len(queries), 1), np.int32)
        center = frozen(self._frame.center[None])
        run(_rerank_part, even_cuts(len(rows), queries.size // 16), center, queries, rows, only, self._scale, lengths)
        reach = found.distances[:, -1]
        return (reach > 0) & (reach < FLOAT32_RESOLUTION**0.5 * lengths[1][:, 0]) | (found.indices[:, -1] < 0)

    def _exact(self, queries: np.ndarray, k: int) -> Neighbors:
        rows, out = np.arange(len(queries)), _empty_result(len(queries), k)
        candidates = self._score_all(queries, k)
        run_batches(_rerank_part, len(queries), 4096, self._points, queries, rows, candidates, self._scale, out)
        return Neighbors(*out)

    def _score_all(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Each query's candidates among all points."""
        n, d = self._points.shape
        if len(queries) <= _FEW_QUERIES:
            return np.tile(np.arange(n, dtype=np.int32), (len(queries), 1))
        lists = Shortlists.empty(len(queries), min(k + SPARE, n), self._frame.dtype)
        moved, step = self._frame.apply(queries), 2**21 // d + 1

        def offer(panels: PackedPoints, start: int, stop: int) -> None:
            panels.offer(moved[start:stop], lists.part(start, stop))

        for first in range(0, n, step):
            panels = PackedPoints(self._points, self._frame, np.arange(first, min(first + step, n)))
            run_batches(offer, len(queries), 4096, panels)
        return lists.best()

    def _approximate(self, queries: np.ndarray, k: int, plan: _Plan) -> Neighbors:
        prepared = plan.index.own_queries if queries is self._points else plan.index.prepare(queries)
        out, rows = _empty_result(len(queries), k), np.argsort(prepared.seeds[:, 0].astype(np.uint16), kind="stable")
        for factor in (1, _RETRY_FACTOR):
            widened = replace(plan, n_candidates=factor * plan.n_candidates)
            rows = rows[self._search_cells(queries, prepared, rows, widened, out) < plan.min_bound_ratio]
        if len(rows):
            out[0][rows], out[1][rows], _ = self._exact(frozen(queries[rows]), k)
        return Neighbors(*out, plan.recall)

    def _search_cells(
        self, queries: np.ndarray, prepared: Queries, rows: np.ndarray, plan: _Plan, out: Found
    ) -> np.ndarray:
        """Fill in these rows of `out`. Returns each one's bound on the other points over its k-th squared distance."""
        bounds = np.empty(len(rows))

        def search(start: int, stop: int) -> None:
            batch = rows[start:stop]
            candidates, bounds[start:stop] = plan.index.find_candidates(
                prepared.take(batch), plan.probe_margin, plan.n_candidates
            )
            search_kernels.rerank(self._points, queries, batch, candidates, self._scale, out)

        run_batches(search, len(rows), _BATCH_SIZE)
        squared_radii = np.square(out[1][rows, -1] / self._frame.unit)
        # Copies of the query cannot be improved on, and a list that is not full has an infinite radius.
        ratios = np.where(squared_radii == 0, np.inf, 0.0)
        return np.divide(bounds, squared_radii, out=ratios, where=(squared_radii > 0) & np.isfinite(squared_radii))

    def _plan(self, k: int) -> _Plan | None:
        """The cheapest search found to reach the recall, or None if it would save little over the exact one."""
        rng, (n, d) = np.random.default_rng(self._seed), self._points.shape
        if k > n:
            return None
        sample = frozen(self._points[rng.choice(n, SAMPLE, replace=n < SAMPLE)])
        truth = self._exact(sample, k)
        if (telling := truth.distances[:, -1] > 0).any():  # a point's copies are found by any search
            sample, truth = frozen(sample[telling]), Neighbors(truth.indices[telling], truth.distances[telling])
        for projection, residual_weight in self._propose_projections(sample, truth.indices, rng):
            index = CellIndex(self._points, k, projection, residual_weight, rng)
            prepared = index.prepare(sample)
            probe_margin, scanned_fraction = index.calibrate(prepared, truth.indices[:, 1:], _PROBED_RECALL)
            if _BYTE_COST * scanned_fraction * prepared.coordinates.shape[1] > _MAX_RELATIVE_COST * d:
                continue
            for factor in (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 6, 8):
                plan, out = _Plan(index, probe_margin, int(factor * k) + SPARE), _empty_result(len(sample), k)
                ratios = self._search_cells(sample, prepared, np.arange(len(sample)), plan, out)
                if (recall := sample_recall(out[1], truth.distances)) >= SAMPLE_RECALL:
                    projected_ratio = min(_MIN_PROJECTED_BOUND_RATIO * float(np.median(ratios)), _MIN_BOUND_RATIO)
                    min_ratio = _MIN_BOUND_RATIO if projection.axes is None else projected_ratio
                    return replace(plan, min_bound_ratio=min_ratio, recall=recall)
        return None

    def _propose_projections(
        self, sample: np.ndarray, neighbors: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[Projection, float]]:
        """With their residual weights: the principal components, unless they need too many candidates, then none."""
        points, (n, k) = self._points, (len(self._points), neighbors.shape[1])
        if principal := Projection.principal(points, self._frame, rng):
            weight = principal.estimate_residual_weight(sample, points[neighbors[:, k // 2]])
            others, few = points[rng.choice(n, min(2 * n // k, n), replace=False)], slice(SAMPLE // 4)
            fraction = principal.estimate_intruder_fraction(sample[few], points[neighbors[few]], others, weight)
            if fraction * n <= _MAX_CANDIDATE_FACTOR * k:
                yield principal, weight
        yield Projection(self._frame), 0.0


def _empty_result(n_queries: int, k: int) -> Found:
    return np.empty((n_queries, k), np.int32), np.empty((n_queries, k))


def _rerank_part(
    points: np.ndarray,
    queries: np.ndarray,
    rows: np.ndarray,
    candidates: np.ndarray,
    scale: np.ndarray,
    out: Found,
    start: int,
    stop: int,
) -> None:
    search_kernels.rerank(points, queries, rows[start:stop], candidates[start:stop], scale, out)
