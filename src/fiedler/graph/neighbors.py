"""Nearest neighbours and neighbours within a radius, among dense or sparse rows."""

import logging
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_for
from fiedler.backends.csr import check_indices
from fiedler.backends.protocol import Backend, Neighbors, Searcher
from fiedler.backends.resident import Resident
from fiedler.backends.scale import estimate_center_and_unit
from fiedler.backends.small_search import squared_lengths
from fiedler.graph.adjacency import from_edges
from fiedler.graph.checks import check_magnitude, check_metric, seed_from
from fiedler.graph.places import fetched, map_rows, on_workers
from fiedler.graph.radius import centered, pairs_within

__all__ = ["NeighborIndex", "Neighbors", "cached_runs"]

# Points whose scale is further from 1 than this factor are rescaled, so that their squared distances stay in range.
_MAX_UNSCALED_UNIT = 2.0**64


class NeighborIndex:
    """Search among the rows of X, a finite array, sparse matrix or `Resident`.

    The search is exact where that is cheap. Elsewhere its recall is measured on a sample and kept above 0.95.
    Cosine distances are Euclidean distances between rows scaled to unit length: √(2 - 2 cos).
    The lists found among resident rows are resident too, unless the queries are not.

    >>> NeighborIndex(np.array([[0.0], [1.0], [3.0]])).nearest(1).indices.ravel().tolist()
    [1, 0, 1]
    """

    def __init__(self, X: Any, *, metric: str = "euclidean", random_state: Any = 0) -> None:
        check_metric(metric)
        self.metric, self._seed = metric, seed_from(random_state)
        # Sparse rows pay only when most entries are zero.
        self._sparse = sp.issparse(X) and X.shape[1] > 32 and X.nnz < 0.1 * X.shape[0] * X.shape[1]
        rows = self._convert(X)
        self._unit = _choose_unit(rows) if metric == "euclidean" else 1.0
        self._points = self._rescale(rows)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_searcher"}

    @cached_property
    def _searcher(self) -> Searcher:
        return self._backend.searcher(self._points, self._seed)

    @property
    def _backend(self) -> Backend:
        n = self._points.shape[0]
        return self._points.backend if isinstance(self._points, Resident) else backend_for(n, n * n)

    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        """The k nearest rows to each query, closest first; without queries, to each row, leaving out itself."""
        n = self._points.shape[0]
        most = n - (queries is None)
        if not 1 <= k <= most:
            raise ValueError(f"Cannot find {k} neighbours among {most:,} rows. Ask for 1 to {most:,}.")
        rows = None if queries is None else self._prepare_queries(queries)
        size = 32 * k * (n if rows is None else rows.shape[0])
        self._backend.require_memory(size, f"Listing {k:,} neighbours", "Ask for fewer.")
        logging.getLogger(__name__).info("Finding neighbours among %s rows", f"{n:,}")
        neighbors = self._searcher.nearest(int(k), rows)
        check_indices(neighbors.indices, n, "Neighbor indices")
        return neighbors if self._unit == 1 else neighbors._replace(distances=neighbors.distances * self._unit)

    def within(self, radius: float, queries: Any) -> sp.csr_array:
        """The distances up to `radius` from each query, with zeros stored."""
        asked, find = fetched(self._prepare_queries(queries)), partial(pairs_within, radius / self._unit)
        if on_workers(self._points):
            rows, columns, distances = cast(Any, self._searcher).pairs(find, asked)
        else:
            rows, columns, distances = find(fetched(self._points), asked)
        return sp.csr_array((distances * self._unit, (rows, columns)), (asked.shape[0], self._points.shape[0]))

    def linked_within(self, radius: float, weigh: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> Any:
        """The symmetric matrix of weigh(distances, rows, columns) up to `radius`. Rows on workers leave it there."""
        radius, weigh = radius / self._unit, partial(_weigh_rescaled, weigh, self._unit)
        if on_workers(self._points):
            return cast(Any, self._searcher).linked_within(radius, partial(pairs_within, radius), weigh)
        rows, columns, distances = pairs_within(radius, points := fetched(self._points), points)
        once = np.flatnonzero(rows < columns)
        rows, columns = rows[once], columns[once]
        return from_edges(rows, columns, weigh(distances[once], rows, columns), points.shape[0], None, directed=False)

    def distances(self, queries: Any = None) -> np.ndarray:
        """From each query to every row; without queries, among the rows, and then exactly symmetric."""
        points = fetched(self._points)
        points, rows = centered(points, points if queries is None else fetched(self._prepare_queries(queries)))
        table = (rows @ points.T).toarray() if self._sparse else rows @ points.T
        lengths, row_lengths = squared_lengths(points), squared_lengths(rows)
        for part in cached_runs(table):
            block = table[part]
            block *= -2
            block += row_lengths[part, None] + lengths
            np.sqrt(np.maximum(block, 0, out=block), out=block)
        return table if self._unit == 1 else np.multiply(table, self._unit, out=table)

    def _prepare_queries(self, queries: Any) -> Any:
        rows = self._convert(queries if isinstance(self._points, Resident) else fetched(queries))
        if rows.shape[1] != self._points.shape[1]:
            raise ValueError(f"The new rows have {rows.shape[1]} features, and the known ones {self._points.shape[1]}.")
        return self._rescale(rows)

    def _rescale(self, rows: Any) -> Any:
        """The rows divided by the unit. Raises ValueError if a squared distance could overflow."""
        if self.metric == "euclidean":
            check_magnitude(rows, self._unit)
        return rows if self._unit == 1 else rows / self._unit

    def _convert(self, X: Any) -> Any:
        if not self._sparse:
            rows = X if isinstance(X, Resident) else X.toarray() if sp.issparse(X) else np.asarray(X)
            return map_rows(rows, partial(_dense_rows, metric=self.metric))
        rows = sp.csr_array(X, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        if self.metric == "cosine":
            row_lengths = np.diff(rows.indptr)
            rows.data *= np.repeat(_inverse_powers_of_two(abs(rows).max(axis=1).toarray()), row_lengths)
            rows.data *= np.repeat(_inverse_roots(squared_lengths(rows)), row_lengths)
        return rows


def cached_runs(table: np.ndarray) -> list[slice]:
    """Runs of rows that stay in cache over several passes."""
    step = 2**15 // table.shape[1] + 1
    return [slice(start, start + step) for start in range(0, len(table), step)]


def _dense_rows(rows: np.ndarray, metric: str) -> np.ndarray:
    if rows.dtype == np.uint8 and metric == "euclidean":  # images are searched fastest as they are
        return rows.astype(np.uint8, order="C", copy=False)
    rows = rows.astype(np.float32 if np.can_cast(rows.dtype, np.float32) else np.float64, order="C", copy=False)
    if metric == "euclidean":
        return rows
    if rows.dtype == np.float64:  # squares are summed in float64, where those of float32 are always in range
        rows = rows * _inverse_powers_of_two(np.abs(rows).max(axis=1))[:, None]
    return rows * _inverse_roots(squared_lengths(rows)).astype(rows.dtype)[:, None]


def _choose_unit(rows: Any) -> float:
    unit = estimate_center_and_unit(rows)[1] if rows.dtype == np.float64 else 1.0
    return 1.0 if 1 / _MAX_UNSCALED_UNIT <= unit <= _MAX_UNSCALED_UNIT else unit


def _weigh_rescaled(weigh: Callable[..., np.ndarray], unit: float, distances: np.ndarray, *endpoints: Any) -> Any:
    return weigh(distances * unit, *endpoints)


def _inverse_powers_of_two(magnitudes: np.ndarray) -> np.ndarray:
    """Factors that bring each magnitude near 1 without rounding."""
    return 2.0 ** -np.floor(np.log2(np.maximum(magnitudes, 1e-300)))


def _inverse_roots(squares: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(np.where(squares > 0, squares, 1))
