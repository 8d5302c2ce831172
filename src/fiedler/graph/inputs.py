"""Turn the argument of an estimator's `fit` into a graph, and link new items to that graph."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils.validation import validate_data

from fiedler.backends import comes_from
from fiedler.backends.csr import summing, with_entries
from fiedler.backends.resident import Resident
from fiedler.graph.alignment import align_columns, get_column_names
from fiedler.graph.checks import as_points, check_choice, check_count, check_positive, placed_points, seed_from
from fiedler.graph.cloud import PointCloud, refuse_all_pairs_on_workers, require_dense_kernel
from fiedler.graph.duplicates import distinct_rows
from fiedler.graph.edge_lists import is_dask_frame
from fiedler.graph.geometry import Geometry
from fiedler.graph.graph import Graph, is_graph
from fiedler.graph.mesh import Mesh
from fiedler.graph.misplaced_graphs import check_not_adjacency, check_not_edges
from fiedler.graph.neighbors import NeighborIndex
from fiedler.graph.places import device_for, fetched
from fiedler.graph.recipe import Recipe
from fiedler.graph.similarity import build_cloud

PRECOMPUTED = ("precomputed", "precomputed_nearest_neighbors")
_SKLEARN_NEIGHBORS = 10
_BATCH_ENTRIES = 2**24  # of resident new items and their links, in this process at a time


@dataclass
class GraphInput:
    """The graph to work on, and how the input's rows map to its nodes.

    Identical rows share a node: row i is node `nodes[i]`, and node j stands for `counts[j]` rows. So compute on
    `graph`, then pass each result through `per_row`. `cloud` is there if the graph was built from distances, and
    `diagonal`, each row's similarity to itself, if its weights came as a dense matrix.
    """

    graph: Graph
    nodes: np.ndarray
    counts: np.ndarray
    link: Callable[[Any], sp.csr_array]
    cloud: PointCloud | None = None
    from_points: bool = False
    diagonal: np.ndarray | None = None

    @classmethod
    def of_graph(
        cls, graph: Graph, link: Callable[[Any], sp.csr_array] | None = None, weights: Any = None
    ) -> "GraphInput":
        """`weights` is what the graph was made from."""
        n, diagonal = graph.n_nodes, np.diagonal(weights).astype(float) if isinstance(weights, np.ndarray) else None
        return cls(graph, np.arange(n), np.ones(n, np.intp), link or partial(_given_weights, n), diagonal=diagonal)

    @classmethod
    def of_cloud(cls, cloud: PointCloud) -> "GraphInput":
        diagonal = np.ones(len(cloud)) if cloud.recipe.connect == "full" else None
        return cls(cloud.graph(), cloud.nodes, cloud.counts, cloud.weights_to, cloud, True, diagonal)

    @property
    def geometry(self) -> Geometry | None:
        """What is known of the points, if the graph joins nearest neighbours."""
        return self.graph.geometry if self.cloud is None else self.cloud.geometry

    def merge_repeats(self) -> "GraphInput":
        """For a result of `similarity_graph`, the input that its points would have given: one node a distinct row."""
        geometry = self.graph.geometry
        if self.from_points or geometry is None:
            return self
        first, nodes, counts = geometry.rows
        graph = self.graph if len(first) == len(nodes) else self.graph.subgraph(first)
        graph.geometry = geometry
        link = partial(_sum_columns, self.link, nodes)
        merged = GraphInput(graph, nodes, counts, link, from_points=True, diagonal=self.diagonal)
        merged.row_graph = self.graph
        return merged

    @cached_property
    def row_graph(self) -> Graph:
        """The graph with one node for each row. It is `graph` unless rows repeat."""
        return self.graph if self.cloud is None else self.cloud.with_repeats(self.graph)

    @property
    def affinity_matrix(self) -> Any:
        """As scikit-learn has it: dense and with its diagonal where the weights came so, and otherwise sparse."""
        if self.diagonal is None:
            return self.row_graph.to("cpu").adjacency
        matrix = self.row_graph.to("cpu").adjacency.toarray()
        np.fill_diagonal(matrix, self.diagonal)
        return matrix

    @cached_property
    def _one_node_per_row(self) -> bool:
        return np.array_equal(self.nodes, np.arange(self.graph.n_nodes))

    def nearest_to_components(self, strays: np.ndarray, homes: np.ndarray, random_state: int = 0) -> np.ndarray:
        """For each of the `strays`, the one of the `homes` that comes closest to its component. Both are points."""
        cloud = cast(PointCloud, self.cloud)
        index = NeighborIndex(cloud.points[homes], metric=cloud.metric, random_state=random_state)
        found, components = index.nearest(1, cloud.points[strays]), self.graph.components[strays]
        by_distance = np.argsort(found.distances[:, 0], kind="stable")
        distinct, closest = np.unique(components[by_distance], return_index=True)
        return homes[found.indices[by_distance[closest], 0]][np.searchsorted(distinct, components)]

    def per_row(self, values: np.ndarray) -> np.ndarray:
        """Values by node, as values by row."""
        return values if self._one_node_per_row else values[self.nodes]

    def shares(self, estimator: Any, X: Any) -> sp.csr_array:
        """Each new item's weights to the nodes, scaled to sum to 1. An item with no link has an empty row.

        X is points if the estimator was fitted on points, and otherwise a matrix with a column for each node.
        So `shares(estimator, X) @ values` is the weighted mean of `values` over each item's neighbours.
        """
        batches = list(self._share_batches(estimator, X))
        return batches[0] if len(batches) == 1 else sp.vstack(batches, "csr")

    def map_shares(self, function: Callable[[sp.csr_array], np.ndarray], estimator: Any, X: Any) -> np.ndarray:
        """function(shares), which treats each row by itself. Of a Dask array, only a batch is here at a time."""
        return np.concatenate([function(batch) for batch in self._share_batches(estimator, X)])

    def _share_batches(self, estimator: Any, X: Any) -> Iterator[sp.csr_array]:
        if is_graph(X):
            raise TypeError("New nodes must come as a matrix of their weights to the fitted nodes, not as a graph.")
        rows = checked_points(estimator, X, reset=False, resident=comes_from(X, "dask"))
        step = _BATCH_ENTRIES // (rows.shape[1] + 64) + 1 if isinstance(rows, Resident) else rows.shape[0]
        for start in range(0, rows.shape[0], step):
            batch = fetched(rows if step >= rows.shape[0] else rows[start : start + step])
            weights = sp.csr_array(self.link(batch), dtype=np.float64)
            totals = np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
            yield with_entries(weights, np.divide(weights.data, totals, out=np.zeros(weights.nnz), where=totals > 0))


def checked_points(
    estimator: Any, X: Any, *, reset: bool = True, resident: bool = False, device: str | None = None
) -> Any:
    """X by `as_points`, or if it may be `resident`, by `placed_points`.

    This sets the estimator's `n_features_in_` and `feature_names_in_`, or unless `reset`, checks X against them.
    Named columns are then put in the order of the fitted ones.
    """
    if reset:
        check_not_edges(X)
        estimator._column_names = get_column_names(X)
    else:
        X = align_columns(X, getattr(estimator, "_column_names", None))
    rows = placed_points(X, device) if resident else as_points(X)
    named = X._meta if is_dask_frame(X) else X if hasattr(X, "columns") else rows
    validate_data(estimator, named, skip_check_array=True, reset=reset)
    return rows


def copy_fitted_points(estimator: Any, X: Any, *, resident: bool, device: str | None) -> Any:
    """`checked_points` for a model that stores the rows, so that the caller may modify X after the fit."""
    rows = checked_points(estimator, X, resident=resident, device=device)
    return rows if isinstance(rows, Resident) else rows.copy()


def graph_input(
    estimator: Any,
    X: Any,
    *,
    affinity: Any = "auto",
    n_neighbors: int | None = None,
    gamma: float | None = None,
    sigma: float | None = None,
    metric: str = "auto",
    kernel_params: dict[str, Any] | None = None,
    random_state: Any = 0,
    device: str | None = None,
    keep_neighbors: bool = False,
) -> GraphInput:
    """The graph for `estimator.fit(X)`. It also sets the estimator's `n_features_in_` and `feature_names_in_`.

    X is a graph object, a mesh, points, or with affinity "precomputed" an adjacency matrix. For points, `affinity` is

    - "auto": `similarity_graph`, with Gaussian weights if `sigma` is given. With `gamma`, it is "rbf".
    - "nearest_neighbors": scikit-learn's 0/1 graph, in which `n_neighbors` (10) counts the point itself.
    - "rbf": exp(-gamma d²) between all pairs, where gamma is 1 / 2σ², or 1 if neither is given.
    - another of scikit-learn's kernels, or a function of two rows. Either gets `kernel_params`.

    A Dask array or data frame of points stays on the workers, and so does its graph. With "precomputed", a Dask data
    frame lists edges, as for `Graph.from_edges`. With `device` "cuda", the graph is on the GPU.
    `keep_neighbors` keeps `cloud.neighbors` in memory, for a caller that will weight them again.
    """
    X, device = X.graph if isinstance(X, Mesh) else X, device_for(X, device)
    if not callable(affinity):
        check_choice("affinity", affinity, ["auto", "nearest_neighbors", *PRECOMPUTED, *kernel_metrics()])
    check_count("n_neighbors", n_neighbors, None)
    check_positive("gamma", gamma, None)
    check_positive("sigma", sigma, None)
    if gamma is not None and sigma is not None:
        raise ValueError("gamma and sigma both set the kernel's width (gamma = 1 / 2σ²). Give only one.")
    if sigma is not None and (is_graph(X) or affinity not in ("auto", "rbf")):
        raise ValueError('sigma weights the distances between points, with affinity "auto" or "rbf". Leave it out.')

    if is_graph(X) or affinity == "precomputed":
        return _given_graph(estimator, X, device)
    by_distance = affinity in ("auto", "nearest_neighbors", "rbf")
    rows = copy_fitted_points(estimator, X, resident=True, device=device if by_distance else None)
    if affinity == "auto":
        check_not_adjacency(rows)
    if not by_distance:
        refuse_all_pairs_on_workers(rows)
        return _moved(_other_kernel(fetched(rows), affinity, n_neighbors, gamma, kernel_params), device)

    if affinity == "nearest_neighbors":
        others = (n_neighbors or _SKLEARN_NEIGHBORS) - 1
        if others == 0:
            raise ValueError('With affinity="nearest_neighbors", n_neighbors counts the point itself. Give 2 or more.')
        recipe = Recipe.choose(connect="mean", kernel="binary", n_neighbors=others)
    elif affinity == "rbf" or gamma is not None:
        recipe = Recipe.choose(connect="full", sigma=sigma or (2 * (gamma or 1.0)) ** -0.5)
    else:
        recipe = Recipe.choose(n_neighbors=n_neighbors, sigma=sigma)
    cloud = build_cloud(rows, recipe, metric=metric, random_state=seed_from(random_state))
    data = GraphInput.of_cloud(cloud)
    if not keep_neighbors:
        cloud.forget_neighbors()
    return _moved(data, device)


def _given_graph(estimator: Any, X: Any, device: str | None) -> GraphInput:
    if comes_from(X, "dask") and not is_dask_frame(X):
        raise ValueError("A Dask array holds points. Give a graph as a Dask data frame of edges, or pass X.compute().")
    graph = undirected_graph(Graph.from_edges(X) if is_dask_frame(X) else X, device)
    # A graph's "features" are its columns, whose names must not be asked of new rows.
    validate_data(estimator, graph.weights, skip_check_array=True)
    estimator._column_names = None if is_dask_frame(X) else get_column_names(X) and graph.names.tolist()
    return GraphInput.of_graph(graph, weights=X)


def _other_kernel(
    rows: Any, affinity: Any, n_neighbors: int | None, gamma: float | None, kernel_params: dict[str, Any] | None
) -> GraphInput:
    if affinity == "precomputed_nearest_neighbors":
        if rows.min() < 0:
            raise ValueError(f"Distances cannot be negative, and X holds {rows.min():g}. Is it a matrix of distances?")
        link = partial(_nearest_of_given, n_neighbors or _SKLEARN_NEIGHBORS)
        return GraphInput.of_graph(Graph(link(rows), directed=True).undirected(), link)
    params = {**({} if callable(affinity) else {"gamma": gamma or 1.0}), **(kernel_params or {})}
    link = partial(_kernel_weights, rows, affinity, params)
    (first, inverse, _), weights = distinct_rows(rows), link(None)
    counts, diagonal = np.ones(len(inverse), np.intp), weights.diagonal().copy()
    return GraphInput(undirected_graph(weights), first[inverse], counts, link, from_points=True, diagonal=diagonal)


def _moved(data: GraphInput, device: str | None) -> GraphInput:
    return data if device is None else replace(data, graph=data.graph.to(device))


def undirected_graph(data: Any, device: str | None = None) -> Graph:
    """A graph object or an adjacency matrix as an undirected `Graph`. One-way weights are averaged, with a warning."""
    if not isinstance(data, Graph):
        with suppress(ValueError):
            return Graph(data, device=device)
    # This raises again if the fault was anything but direction.
    graph = data.to(device) if isinstance(data, Graph) else Graph(data, directed=True, device=device)
    if graph.directed:
        warnings.warn("The graph is not symmetric, so it was averaged with its transpose.", stacklevel=5)
    return graph.undirected()


def _sum_columns(link: Callable[[Any], sp.csr_array], nodes: np.ndarray, rows: Any) -> sp.csr_array:
    return link(rows) @ summing(nodes).T


def _given_weights(n_nodes: int, rows: Any) -> sp.csr_array:
    weights = sp.csr_array(rows, shape=(rows.shape[0], n_nodes))
    if weights.nnz and (lowest := weights.data.min()) < 0:
        raise ValueError(f"A new item has a negative weight, {lowest:g}. Weights are similarities: clip them at 0.")
    return weights


def _kernel_weights(points: Any, kernel: Any, params: dict[str, Any], queries: Any) -> Any:
    require_dense_kernel((points if queries is None else queries).shape[0], points.shape[0])
    sides = (points,) if queries is None else (queries, points)
    weights = pairwise_kernels(*sides, metric=kernel, filter_params=True, **params)
    return weights if queries is None else _given_weights(points.shape[0], weights)


def _nearest_of_given(n_neighbors: int, distances: Any) -> sp.csr_array:
    """Weight 1 on the smallest distances of each row, among those stored if the matrix is sparse."""
    if not sp.issparse(distances):
        columns = np.argpartition(distances, min(n_neighbors, distances.shape[1]) - 1)[:, :n_neighbors]
        rows, columns = np.repeat(np.arange(len(columns)), columns.shape[1]), columns.ravel()
    else:
        rows = np.repeat(np.arange(distances.shape[0]), np.diff(distances.indptr))
        nearest = np.arange(distances.nnz) - distances.indptr[rows] < n_neighbors
        rows, columns = rows[nearest], distances.indices[np.lexsort((distances.data, rows))][nearest]
    return sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=distances.shape)
