"""The pairs of points that lie within a radius of each other."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from fiedler.backends.memory import require_memory
from fiedler.backends.scale import estimate_center_and_unit
from fiedler.backends.small_search import TREE_DIMENSIONS
from fiedler.graph.adjacency import MAX_SIZE

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # a query, a point, and their distance

_BATCH_PAIRS = 2**21  # found between chances to hear Ctrl-C


def pairs_within(radius: float, points: Any, queries: Any) -> Pairs:
    """Every query and point at a distance of up to `radius`.

    >>> [part.tolist() for part in pairs_within(1.5, np.array([[0.0], [3.0]]), np.array([[2.0]]))]
    [[0], [1], [1.0]]
    """
    (n, d), n_queries = points.shape, queries.shape[0]
    if d <= TREE_DIMENSIONS:
        order, find, most = *_by_trees(radius, points, queries), n_queries
    else:
        order, find, most = np.arange(n_queries), _by_products(radius, points, queries), 2**30 // (n * min(d, 64))
    sample = order[:: n_queries // 64 + 1]
    each = len(find(sample)[0]) / len(sample)
    size = np.inf if each * n_queries > MAX_SIZE else 64 * each * n_queries
    require_memory(size, f"Radius {radius:g}", "Use a smaller radius.")
    step = max(min(int(_BATCH_PAIRS / (each + 8)), most), 256)
    found = [find(order[start : start + step]) for start in range(0, n_queries, step)]
    rows, columns, distances = map(np.concatenate, zip(*found, strict=True))
    return rows, columns, distances


def centered(points: Any, queries: Any) -> tuple[Any, Any]:
    """In float64 and without an offset, which would take the digits of their dot products."""
    if sp.issparse(points):
        return points, queries
    moved = points - (center := estimate_center_and_unit(points)[0])
    return moved, moved if queries is points else queries - center


def _by_trees(radius: float, points: Any, queries: Any) -> tuple[np.ndarray, Callable[[np.ndarray], Pairs]]:
    """An order that keeps close queries together, and the search for some of them."""
    tree = KDTree(points, balanced_tree=False)

    def find(chosen: np.ndarray) -> Pairs:
        found = KDTree(queries[chosen], balanced_tree=False).sparse_distance_matrix(tree, radius, output_type="ndarray")
        return chosen.astype(np.int32)[found["i"]], found["j"].astype(np.int32), found["v"].copy()

    return (tree if queries is points else KDTree(queries, leafsize=256, balanced_tree=False)).indices, find


def _by_products(radius: float, points: Any, queries: Any) -> Callable[[np.ndarray], Pairs]:
    from sklearn.neighbors import NearestNeighbors

    points, queries = centered(points, queries)
    index = NearestNeighbors(radius=radius).fit(points)

    def find(chosen: np.ndarray) -> Pairs:
        found = index.radius_neighbors_graph(queries[chosen], mode="distance").tocoo()
        return chosen.astype(np.int32)[found.row], found.col.astype(np.int32), found.data

    return find
