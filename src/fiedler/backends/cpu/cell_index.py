"""An index that proposes neighbours cheaply: k-means cells in the leading principal components.

A query first scans its few nearest cells, which estimates the distance r to its k-th neighbour. It then scans every
cell whose centre's squared distance exceeds theirs by less than `probe_margin` r². So a query in a sparse region, or
far from all cells, scans more of them.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fiedler.backends.cpu.packed_points import Frame, PackedPoints
from fiedler.backends.cpu.projection import Projection
from fiedler.backends.cpu.quantized_cells import RELATIVE_ERROR, QuantizedCells
from fiedler.backends.cpu.shortlists import Shortlists
from fiedler.backends.cpu.threads import run_batches
from fiedler.backends.csr import summing

_CELL_SIZE = 128
_SAMPLES_PER_CELL = 24
_KMEANS_STEPS = 3
_NEIGHBORS_PER_SEED = 8  # a query's first scan takes one cell for this many neighbours
_MIN_SEEDS = 4


class Queries(NamedTuple):
    """Projected rows, and what the index knows of each before it scans any cell."""

    coordinates: np.ndarray
    penalties: np.ndarray  # for the residual, which is what a copy of the row would score
    seeds: np.ndarray  # the nearest cells, in order
    seed_scores: np.ndarray  # ‖c‖² - 2 q·c for their centres
    squared_offsets: np.ndarray  # from the nearest centre

    @property
    def errors(self) -> np.ndarray:
        """To expect in a quantised squared distance."""
        return np.maximum(RELATIVE_ERROR * self.squared_offsets, np.finfo(self.squared_offsets.dtype).tiny)

    def take(self, rows: np.ndarray) -> "Queries":
        return Queries(*(array[rows] for array in self))


class CellIndex:
    """The projected points in cells, to search for up to k neighbours. `residual_weight` is the projection's."""

    def __init__(
        self, points: np.ndarray, k: int, projection: Projection, residual_weight: float, rng: np.random.Generator
    ) -> None:
        self.projection, self._k, self._residual_weight = projection, k, residual_weight
        coordinates, residuals = projection.apply(points)
        self._centers = _Centers.fit(coordinates, rng)
        self._n_seeds = min(max(-(-k // _NEIGHBORS_PER_SEED), _MIN_SEEDS), len(self._centers.points))
        self.own_queries = self._locate(coordinates, residuals)
        self.labels = self.own_queries.seeds[:, 0].astype(np.uint16)  # which NumPy sorts in linear time
        # Where what is left out is noise, it adds its squared length to every distance from that point.
        self._cells = QuantizedCells(coordinates, self._centers.points, self.labels, self.own_queries.penalties)

    def prepare(self, rows: np.ndarray) -> Queries:
        return self._locate(*self.projection.apply(rows))

    def calibrate(self, queries: Queries, neighbors: np.ndarray, recall: float) -> tuple[float, float]:
        """The probe margin that reaches this fraction of the queries' true neighbours, and the fraction scanned."""
        centers = self._centers.points
        gaps = np.vecdot(centers, centers) - 2 * queries.coordinates @ centers.T - queries.seed_scores[:, -1:]
        radii = self._estimate_squared_radii(queries, self._scan_seeds(queries, self._k))
        with np.errstate(over="ignore"):
            margins = gaps / radii[:, None]
        required = np.take_along_axis(margins, self.labels[neighbors], axis=1)
        margin = max(float(np.quantile(required, recall, method="higher")), 1e-3)
        return margin, float(((margins <= margin) @ self._cells.padded_sizes).mean() / len(self.labels))

    def find_candidates(self, queries: Queries, probe_margin: float, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest neighbours, the best first, and a lower estimate of the squared distance of all others."""
        lists = self._scan_seeds(queries, count)
        max_scores = queries.seed_scores[:, -1] + probe_margin * self._estimate_squared_radii(queries, lists)
        cells, visitors = self._centers.packed.find_below(queries.coordinates, max_scores, queries.seeds).T
        self._cells.offer(queries.coordinates, cells, visitors, lists)
        return lists.best(), lists.scores[:, count - 1] - queries.errors - queries.penalties

    def _scan_seeds(self, queries: Queries, count: int) -> Shortlists:
        lists = Shortlists.empty(len(queries.seeds), count, queries.coordinates.dtype.type)
        for seeds in (queries.seeds[:, :1], queries.seeds[:, 1:]):  # the nearest first, so that the lists change less
            visitors = np.arange(len(seeds)).repeat(seeds.shape[1])
            self._cells.offer(queries.coordinates, seeds.ravel(), visitors, lists)
        return lists

    def _locate(self, coordinates: np.ndarray, residuals: np.ndarray) -> Queries:
        penalties = self._residual_weight * residuals
        return Queries(coordinates, penalties, *self._centers.find_nearest(coordinates, self._n_seeds))

    def _estimate_squared_radii(self, queries: Queries, lists: Shortlists) -> np.ndarray:
        return np.maximum(lists.scores[:, min(self._k, lists.size) - 1], queries.errors)


class _Centers:
    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        frame = Frame(np.zeros(points.shape[1], points.dtype), 1.0, points.dtype.type)
        # Met in their spatial order, the centres would each be nearer than the last, and each enter a query's list.
        self.packed = PackedPoints(points, frame, np.random.default_rng(0).permutation(len(points)))

    @classmethod
    def fit(cls, points: np.ndarray, rng: np.random.Generator) -> "_Centers":
        """A few steps of k-means on a sample."""
        n = len(points)
        centers = points[rng.choice(n, int(min(n / _CELL_SIZE, 4 * n**0.5)) + 1, replace=False)]
        sample = points[rng.choice(n, min(n, _SAMPLES_PER_CELL * len(centers)), replace=False)]
        for _ in range(_KMEANS_STEPS):
            labels = cls(centers).find_nearest(sample, 1)[0][:, 0]
            sizes = np.bincount(labels)
            means = summing(labels, weights=(1 / sizes[labels]).astype(points.dtype)) @ sample
            centers = means[sizes > 0]
        # Cells that follow each other are close, so a batch of queries meets few cells, and each many times.
        return cls(centers[KDTree(centers[:, :16], leafsize=2).indices])

    def find_nearest(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's nearest centres, their scores, and its squared distance from the first."""
        nearest, scores = np.empty((len(rows), count), np.int32), np.empty((len(rows), count), rows.dtype)
        squared_offsets = np.empty(len(rows), rows.dtype)

        def fill(start: int, stop: int) -> None:
            lists = self.packed.offer(rows[start:stop], Shortlists.empty(stop - start, count, rows.dtype.type))
            nearest[start:stop], scores[start:stop] = np.maximum(lists.best(), 0), lists.scores[:, :count]
            offsets = rows[start:stop] - self.points[nearest[start:stop, 0]]
            squared_offsets[start:stop] = np.vecdot(offsets, offsets)

        run_batches(fill, len(rows), 512)
        return nearest, scores, squared_offsets
