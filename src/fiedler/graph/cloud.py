"""Points with a search index, which builds their graph and links new points to it."""

import copy
import logging
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_for
from fiedler.backends.csr import from_lists, list_entry_rows, with_entries
from fiedler.backends.memory import require_memory
from fiedler.backends.resident import Resident
from fiedler.graph import directions, kernels
from fiedler.graph.adjacency import check_size
from fiedler.graph.checks import (
    check_metric,
)
from fiedler.graph.dithering import dither_columns
from fiedler.graph.duplicates import DistinctRows, distinct_rows
from fiedler.graph.geometry import Geometry
from fiedler.graph.graph import Graph
from fiedler.graph.neighbors import NeighborIndex, Neighbors, cached_runs
from fiedler.graph.places import fetched, map_rows, on_workers
from fiedler.graph.recipe import SYMMETRY, Recipe

logger = logging.getLogger(__name__)

_LOCAL_SCALE_NEIGHBOR = 7
_SAMPLE_SIZE = 64
_RESOLUTION = 0.01
_ORTHOGONAL_DISTANCE = 2**0.5 - 1e-6
_SPARSE_WAY = 'Use a nearest-neighbour graph: leave affinity and connect at "auto", and give sigma in place of gamma.'


class PointCloud:
    """Points with a search index: builds their graph, and links new points to it.

    In a nearest-neighbour graph, identical rows are one node, or they would use up each other's neighbours.
    Row i is node `nodes[i]`, node j stands for `counts[j]` rows, and `points[j]` is its row.
    Where the rows are a `Resident`, so are the neighbour lists, and the graph is resident too.
    """

    def __init__(
        self,
        rows: Any,
        recipe: Recipe,
        *,
        metric: str,
        random_state: int,
        distinct: DistinctRows | None = None,
        steps: np.ndarray | None = None,
    ) -> None:
        """`distinct` says which rows count as identical, and `steps` by how much each column is dithered."""
        check_metric(metric)
        if recipe.connect == "full":
            refuse_all_pairs_on_workers(rows)
        self.recipe, self.metric, self._seed = recipe, metric, random_state
        self.distinct, self._steps = distinct or distinct_rows(rows), steps
        self._first, self.nodes, self.counts = self.distinct
        if len(self._first) == rows.shape[0]:
            self.nodes = self._first = np.arange(rows.shape[0])
        elif recipe.by_neighbors:
            rows = rows[self._first]
        else:
            self.nodes, self.counts = self._first[self.nodes], np.ones(rows.shape[0], np.intp)
        self.points, self.is_flat = rows, rows.shape[1] <= 3
        is_wide = rows.shape[1] >= directions.MIN_COLUMNS
        self.is_directional = metric == "cosine" and is_wide and recipe.kernel == "adaptive"
        if self.is_directional:
            self._profile = kernels.TERMS if sp.issparse(rows) else kernels.EMBEDDINGS
        else:
            self._profile = kernels.FLAT if self.is_flat else kernels.SPATIAL
        self.n_neighbors = int(recipe.n_neighbors or self._profile.count_neighbors(len(self)))
        # Measured when a nearest-neighbour graph is built:
        self.spacing = 0.0  # the typical distance between neighbours
        self.sparseness = np.ones(len(self))  # each node's mean squared neighbour distance, over the median
        self._dimension = 1.0
        self._is_void = directions.find_zero_rows(rows) if self.is_directional else np.zeros(len(self), bool)

    def __len__(self) -> int:
        return self.points.shape[0]

    @cached_property
    def index(self) -> NeighborIndex:
        rows = self._center(self.points) if self._steps is None else dither_columns(self.points, self._steps)
        return NeighborIndex(rows, metric=self.metric, random_state=self._seed)

    @cached_property
    def _centering(self) -> directions.Centering | None:
        is_centered = self._profile == kernels.EMBEDDINGS and len(self) >= directions.MIN_CENTERED_ROWS
        return directions.Centering.fit(self.points) if is_centered else None

    def _center(self, rows: Any) -> Any:
        return rows if self._centering is None else self._centering.transform(rows)

    @property
    def geometry(self) -> Geometry | None:
        """Available once a nearest-neighbour graph has been built."""
        if not self.recipe.by_neighbors:
            return None
        return Geometry(
            self.distinct, -np.log(self.sparseness), self._is_void, self.is_flat, self._profile, self._dimension
        )

    @cached_property
    def neighbors(self) -> Neighbors:
        return self.index.nearest(min(self.n_neighbors, len(self) - 1))

    @cached_property
    def step(self) -> float:
        """The typical distance between neighbours, as a share of that between any two points."""
        return self.spacing / self.width if self.spacing and self.width else 1.0

    @property
    def width(self) -> float:
        """The typical distance between any two points."""
        return float(np.median(self._sample_distances))

    @cached_property
    def _sample_distances(self) -> np.ndarray:
        """From each of a few points to the others, ascending."""
        sample = np.random.default_rng(self._seed).choice(len(self), min(len(self), _SAMPLE_SIZE), replace=False)
        return NeighborIndex(fetched(self.points[sample]), metric=self.metric).nearest(len(sample) - 1).distances

    def measure_resolution(self) -> float:
        """The distance below which rows are near-duplicates: far below the spacing of as many points along a curve."""
        nearest = self._sample_distances[:, 0]
        return _RESOLUTION * float(np.quantile(nearest, 0.75)) * len(nearest) / len(self)

    def with_sigma(self, sigma: float) -> "PointCloud":
        """The same points and neighbours, with Gaussian weights."""
        other = copy.copy(self)
        connect = "union" if self.recipe.connect == "blend" else self.recipe.connect
        other.recipe = replace(self.recipe, connect=connect, kernel="gaussian", sigma=sigma)
        return other

    def forget_neighbors(self) -> None:
        """Free the neighbour lists, which are as large as the graph. They are found again if needed."""
        vars(self).pop("neighbors", None)

    def graph(self) -> Graph:
        """The graph among the nodes."""
        if len(self) == 1:
            return self._beside_points(sp.csr_array((1, 1)))
        if self.recipe.radius is not None:
            return self._beside_points(self.index.linked_within(self.recipe.radius, self._pair_weights(None)))
        if not self.recipe.by_neighbors:
            return self._beside_points(_hollow(self._full_weights(None)))
        indices, distances = self.neighbors.indices, self.neighbors.distances
        logger.info("Building the graph")
        self.spacing = float(np.median(distances[:, distances.shape[1] // 2]))
        self.sparseness = kernels.sparseness(distances)
        self._dimension = kernels.estimate_dimension(distances)
        if self.recipe.kernel == "adaptive":
            weights = self._adaptive_weights(indices, distances)
        else:
            kernel = self._kernel()
            weights = map_rows(
                distances,
                lambda part, columns, scales: kernels.exp(kernel(part, scales[:, None], columns)),
                indices,
                self._row_scales(None),
            )
        is_mean = self.is_directional and self.recipe.is_connect_automatic
        mutual, union = SYMMETRY["mean" if is_mean else self.recipe.connect]
        backend = indices.backend if isinstance(indices, Resident) else backend_for(len(self), indices.size)
        matrix = backend.symmetrize(indices, weights, mutual=mutual, union=union)
        if self._is_void.any():
            matrix = backend.reweighted(_drop_edges_at, matrix, self._is_void)
        return Graph.trusted(matrix)

    def with_repeats(self, graph: Graph) -> Graph:
        """The nodes' graph spread over all rows: a repeated row is tied to its first occurrence with weight 1."""
        n_rows = len(self.nodes)
        if graph.n_nodes == n_rows:
            return graph
        originals, shape = self._first[self.nodes], (n_rows, n_rows)
        repeats = np.flatnonzero(originals != np.arange(n_rows))
        ties = sp.csr_array((np.ones(len(repeats)), (repeats, originals[repeats])), shape)
        if on_workers(graph):
            from fiedler.backends.dask.repeats import renumbered_plus

            return Graph.trusted(renumbered_plus(graph.weights, self._first, ties + ties.T))
        edges = graph.gathered().adjacency.tocoo()
        moved = sp.csr_array((edges.data, (self._first[edges.row], self._first[edges.col])), shape)
        return self._beside_points(moved + (ties + ties.T))

    def weights_to(self, queries: Any) -> sp.csr_array:
        """Row i holds new point i's weights to the nodes, up to a factor. The points are in this process.

        In a nearest-neighbour graph, a point that equals a node is tied to that node alone.
        """
        if self.recipe.radius is not None:
            pairs = self.index.within(self.recipe.radius, queries)
            return with_entries(pairs, self._pair_weights(queries)(pairs.data, pairs.tocoo().row, pairs.indices))
        if not self.recipe.by_neighbors:
            return sp.csr_array(self._full_weights(queries))
        # scikit-learn's graph counts a point among its own neighbours, and a new point is not one.
        count = min(self.n_neighbors + (self.recipe.connect == "mean"), len(self))
        found = self.index.nearest(count, self._center(queries))
        indices, distances = fetched(found.indices), fetched(found.distances)
        if self.recipe.kernel == "adaptive":
            weights = self._apply_adaptive_kernel(distances, 1)
        else:
            weights = _relative_exp(self._kernel()(distances, self._row_scales(queries)[:, None], indices))
        weights[distances[:, 0] <= 1e-6 * distances[:, -1]] = np.arange(weights.shape[1]) == 0
        if self.is_directional:
            weights[directions.find_zero_rows(queries)] = 0
        links = from_lists(indices, weights, len(self))
        links.eliminate_zeros()
        return links

    def _beside_points(self, weights: Any) -> Graph:
        apart = isinstance(self.points, Resident) and sp.issparse(weights)
        return Graph.trusted(self.points.backend.adopt_matrix(weights) if apart else weights)

    def _adaptive_weights(self, indices: Any, distances: Any) -> Any:
        k = indices.shape[1]
        # Scattered noise must not bridge clusters, and repeats make a place dense.
        factors = (1 + np.log(self.counts)) / (1 if self.is_directional else np.maximum(self.sparseness, 1))
        # A pile of repeats, far from all else, is a component and not one outlier.
        if len(piles := np.flatnonzero(self.counts > k)):
            factors[piles[distances[piles, 0] > 2 * distances[indices[piles, 0], -1]]] = 0
        # In high dimensions, one unusually close neighbour would starve the others and cut the pair off.
        n_full = 1 if self.is_flat else min(3, 1 + k // 7)
        kernel = self._apply_adaptive_kernel
        return map_rows(distances, lambda part, by: operator.imul(kernel(part, n_full), by[:, None]), factors)

    @property
    def _apply_adaptive_kernel(self) -> Callable[[Any, int], Any]:
        """A function of distances and `n_full` that holds no reference to the points, so it can go to workers."""
        steepness, is_sparse = self._profile.steepness, self._profile == kernels.TERMS

        def apply_kernel(distances: Any, n_full: int) -> Any:
            weights = kernels.adaptive(distances, min(steepness, distances.shape[1] / 2), n_full)
            # Rows with no column in common are all equally far, so the search's choice among them means nothing.
            return weights * (distances < _ORTHOGONAL_DISTANCE) if is_sparse else weights

        return apply_kernel

    def _pair_weights(self, queries: Any) -> Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
        """The weights of listed pairs, from their distances, the queries (or nodes) at one end, and the nodes."""
        kernel, scales = self._kernel(), self._row_scales(queries)
        return lambda distances, rows, nodes: kernels.exp(kernel(distances, scales[rows], nodes))

    def _full_weights(self, queries: Any) -> np.ndarray:
        require_dense_kernel(len(self) if queries is None else queries.shape[0], len(self))
        table, kernel, scales = self.index.distances(queries), self._kernel(), self._row_scales(queries)
        for rows in cached_runs(table):
            exponents = kernel(table[rows], scales[rows, None], slice(None))
            table[rows] = kernels.exp(exponents) if queries is None else _relative_exp(exponents)
        return table

    def _kernel(self) -> Callable[[Any, Any, Any], Any]:
        """The weights' logarithms, from the distances, the `_row_scales` at one end and the nodes at the other."""
        if (sigma := self.recipe.sigma) is not None:
            return lambda distances, *_: kernels.gaussian_exponent(distances, sigma)
        if not self._is_local:
            return lambda distances, *_: np.zeros_like(distances)
        scales = self._local_scales
        return lambda distances, own, nodes: kernels.local_exponent(distances, own, np.asarray(scales, like=own)[nodes])

    def _row_scales(self, queries: Any) -> np.ndarray:
        if not self._is_local:
            return np.ones(len(self) if queries is None else queries.shape[0])
        if queries is None:
            return self._local_scales
        return self.index.nearest(min(_LOCAL_SCALE_NEIGHBOR, len(self)), queries).distances[:, -1]

    @property
    def _is_local(self) -> bool:
        return self.recipe.kernel == "local" and len(self) > 1

    @cached_property
    def _local_scales(self) -> np.ndarray:
        rank = min(_LOCAL_SCALE_NEIGHBOR, len(self) - 1)
        found = self.neighbors if self.n_neighbors >= rank else self.index.nearest(rank)
        scales = found.distances[:, rank - 1]
        # A much repeated row has no scale of its own.
        return np.where(scales > 0, scales, np.median(scales[scales > 0]) if scales.any() else 1.0)


def require_dense_kernel(n_rows: int, n_columns: int) -> None:
    """Refuse a dense kernel that would not fit, with its temporaries and its copy as a sparse matrix."""
    require_memory(48 * n_rows * n_columns, f"A dense kernel of {n_rows:,} x {n_columns:,} points", _SPARSE_WAY)


def refuse_all_pairs_on_workers(rows: Any) -> None:
    if on_workers(rows):
        raise ValueError(
            "A dense kernel between all pairs of points cannot be built on Dask workers. "
            f"{_SPARSE_WAY} Or pass X.compute(), if that fits."
        )


def _drop_edges_at(weights: sp.csr_array, is_dropped: np.ndarray) -> np.ndarray:
    return weights.data * ~(is_dropped[list_entry_rows(weights)] | is_dropped[weights.indices])


def _hollow(weights: np.ndarray) -> sp.csr_array:
    """A square array without its diagonal and its zeros. It is used up."""
    n = len(weights)
    check_size(n, n * n)
    np.fill_diagonal(weights, 0)
    columns = np.arange(n + 1, dtype=np.int32)
    matrix = sp.csr_array((weights.ravel(), np.tile(columns[:n], n), columns * np.int32(n)), (n, n))
    matrix.eliminate_zeros()
    return matrix


def _relative_exp(exponents: np.ndarray) -> np.ndarray:
    """Weights scaled so that each row's largest is 1, which keeps a far point's from all rounding to 0."""
    return np.exp(exponents - np.maximum(exponents.max(axis=1, keepdims=True), -np.finfo(float).max))
