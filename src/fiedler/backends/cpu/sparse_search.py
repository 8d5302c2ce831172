"""Neighbour search among sparse rows.

Candidates come from scoring all pairs in float32, and are then ranked by their true distances. Where that is slow, each
query adds up only its largest products with the entries of an inverted index. How many products and candidates that
takes is measured on a sample whose true neighbours are known. A query whose own entries those products barely cover
cannot find rows like itself, and is searched exactly.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends.cpu import sparse_search_kernels as kernels
from fiedler.backends.cpu.compile import csr_parts
from fiedler.backends.cpu.lanes import lane_shape
from fiedler.backends.cpu.shortlists import FLOAT32_RESOLUTION, SPARE, STEP, Shortlists
from fiedler.backends.cpu.sparse_search_kernels import LANES, Csr
from fiedler.backends.cpu.threads import run_batches
from fiedler.backends.csr import frozen, with_entries
from fiedler.backends.protocol import Neighbors
from fiedler.backends.recall import SAMPLE, SAMPLE_RECALL, sample_recall
from fiedler.backends.small_search import squared_lengths, without_self

_PRODUCT_COST = 400  # in the approximate search, whose reads jump about, against an entry's in the exact search
_SUFFICIENT_COVERAGE = 0.7  # of a query's squared norm
_MAX_FALLBACK_COST = 0.25  # of exact searches for the least covered queries, against the approximate search


class _Plan(NamedTuple):
    """An approximate search, and the recall that it reached on the sample."""

    n_products: int
    n_candidates: int
    min_coverage: float = 0.0
    recall: float = 0.0


class SparseSearcher:
    def __init__(self, points: sp.csr_array, seed: int) -> None:
        # A power of two, in which squares fit float32.
        self._unit = 2.0 ** int(np.frexp(np.abs(points.data).max(initial=0))[1])
        self._points, self._seed = with_entries(points, points.data / self._unit), seed
        self._norms = squared_lengths(self._points)
        self._exact_work = points.nnz + 8 * points.shape[0]  # for each query
        self._plans: dict[int, _Plan | None] = {}

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        own = queries is None
        rows, k = self._points if own else with_entries(queries, queries.data / self._unit), k + own
        planned = min((size for size in self._plans if size >= k), default=k)  # which serves fewer as well
        if planned not in self._plans and rows.shape[0] > 8 * SAMPLE:
            self._plans[k] = self._plan(k)
        found = self._search(rows, k, self._plans.get(planned))
        return without_self(found, np.arange(rows.shape[0])) if own else found

    def _search(self, rows: sp.csr_array, k: int, plan: _Plan | None, dtype: type = np.float32) -> Neighbors:
        (n_rows, n_columns), queries, points = rows.shape, csr_parts(rows), csr_parts(self._points)
        lists, lengths = Shortlists.empty(n_rows, k, np.float64), squared_lengths(rows)[:, None]
        covered = np.empty(n_rows)
        if plan is None:
            rounded, lanes = (*points[:2], frozen(points[2], dtype)), lane_shape(LANES, LANES)
            terms: tuple = (rounded, self._norms.astype(dtype), n_columns)
            batch = LANES * (2**27 // self._exact_work + 1)
        else:
            terms, batch = self._get_index_terms(k, plan), 2**24 // plan.n_products

        def search(start: int, stop: int) -> None:
            if plan is None:
                candidates = Shortlists.empty(stop - start, k + SPARE, dtype)
                kernels.scan(queries, *terms, candidates, lanes, start, stop)
            else:
                candidates = Shortlists.empty(stop - start, plan.n_candidates, np.float64)
                covered[start:stop] = kernels.propose(queries, *terms, candidates, start, stop)
            kernels.rerank(queries, points, self._norms, candidates.best(), n_columns, lists, start, stop)

        run_batches(search, n_rows, batch)
        squared = lists.scores[:, :k] + lengths
        squared[squared < 1e-14 * lengths] = 0  # what rounding leaves between equal rows
        found = Neighbors(lists.best(), self._unit * np.sqrt(squared), 1.0 if plan is None else plan.recall)
        reach = squared[:, -1]
        blurred = (reach > 0) & (reach < FLOAT32_RESOLUTION * lengths[:, 0] + 1e-30) | np.isinf(reach)
        if plan is None and dtype is np.float32 and blurred.any():
            found.indices[blurred], found.distances[blurred], _ = self._search(rows[blurred], k, None, np.float64)
        if plan is not None and (uncovered := covered < plan.min_coverage * lengths[:, 0]).any():
            found.indices[uncovered], found.distances[uncovered], _ = self._search(rows[uncovered], k, None)
        return found

    def _plan(self, k: int) -> _Plan | None:
        """The cheapest search found to reach the recall, or None if it would save little over the exact one."""
        sample = self._points[np.random.default_rng(self._seed).integers(self._points.shape[0], size=SAMPLE)]
        truth = self._search(sample, k, None)
        per_candidate, n_candidates = max(self._points.nnz / self._points.shape[0], 32), 2.0 * max(k, STEP)
        # The two halves of the work are kept about equal.
        while _PRODUCT_COST * (n_products := int(n_candidates * per_candidate)) < self._exact_work:
            plan = _Plan(n_products, int(n_candidates))
            plan = plan._replace(min_coverage=self._choose_min_coverage(sample, k, plan))
            if (recall := sample_recall(self._search(sample, k, plan).distances, truth.distances)) >= SAMPLE_RECALL:
                return plan._replace(recall=recall)
            n_candidates *= 1.3
        return None

    def _choose_min_coverage(self, sample: sp.csr_array, k: int, plan: _Plan) -> float:
        """The coverage below which as many queries lie as it is affordable to search exactly."""
        candidates, lengths = Shortlists.empty(SAMPLE, plan.n_candidates, np.float64), squared_lengths(sample)
        covered = kernels.propose(csr_parts(sample), *self._get_index_terms(k, plan), candidates, 0, SAMPLE)
        coverage = np.divide(covered, lengths, out=np.ones(SAMPLE), where=lengths > 0)
        affordable_fraction = _MAX_FALLBACK_COST * _PRODUCT_COST * plan.n_products / self._exact_work
        return min(float(np.quantile(coverage, affordable_fraction)), _SUFFICIENT_COVERAGE)

    def _get_index_terms(self, k: int, plan: _Plan) -> tuple[Csr, np.ndarray, np.ndarray, int]:
        shortest = np.argpartition(self._norms, k - 1)[:k].astype(np.uint32)
        return self._largest_first, self._norms, shortest, plan.n_products

    @cached_property
    def _largest_first(self) -> Csr:
        """The columns, each in falling order of magnitude."""
        starts, rows, values = csr_parts(self._points.T.tocsr())
        order = np.empty(len(values), np.uint32)

        def sort(start: int, stop: int) -> None:
            entries = slice(starts[start], starts[stop])
            keys = np.repeat(np.arange(start, stop) << 32, np.diff(starts[start : stop + 1]))
            order[entries] = entries.start + np.argsort(keys - (np.abs(values[entries]).view(np.int64) >> 32))

        run_batches(sort, len(starts) - 1, 256)
        return starts, rows[order], values[order]
