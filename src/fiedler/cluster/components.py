"""Decide which connected components shape the clusters, and what becomes of the others.

`sizes` is always the number of rows in each component.
"""

import heapq
from typing import cast

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_of
from fiedler.backends.csr import summing
from fiedler.cluster.rounding import Rounder, exactly, unit_rows
from fiedler.graph.cloud import PointCloud
from fiedler.graph.inputs import GraphInput
from fiedler.graph.neighbors import NeighborIndex

SPECK = 0.01  # of the mean cluster size n / k
COMPARABLE = 0.1  # of a larger size
_LONER = 2  # rows at most


def sizeable(sizes: np.ndarray, n_nodes: np.ndarray, k: int) -> np.ndarray:
    """Which components take part in k clusters. The rest are specks. `n_nodes` counts each one's distinct rows."""
    mean_size = sizes.sum() / k
    # Among thousands of islands all are below the line, and none is a speck beside the others.
    least = min(SPECK * mean_size, COMPARABLE * sizes.max())
    # In a small graph that line is below one node. Loners are clusters only as a few of exactly k components.
    loners = (sizes <= _LONER) & (sizes < min(COMPARABLE * sizes.max(), mean_size / 2))
    eligible = sizes >= least
    if len(sizes) != k or 2 * loners.sum() >= k:
        eligible &= ~loners
    kept = eligible.copy()
    # The line between kept and dropped must not run through a crowd of components of about one size.
    if np.count_nonzero(sizes >= least / 2) > k:
        kept &= sizes >= COMPARABLE * min(mean_size, sizes.max())
    if kept.sum() >= k:
        kept |= eligible & (sizes >= sizes[kept].min() / 2)
    if (missing := k - n_nodes[kept].sum()) > 0:
        specks = np.flatnonzero(~kept)
        specks = specks[np.argsort(-sizes[specks], kind="stable")]
        kept[specks[: np.searchsorted(n_nodes[specks].cumsum(), missing) + 1]] = True
    return kept


def find_hierarchy_components(data: GraphInput, sizes: np.ndarray) -> np.ndarray:
    """Which components a hierarchy is built on. Of points, that is all but a few stray rows."""
    is_included = sizes >= COMPARABLE * sizes.max()
    if data.from_points:
        is_included |= sizes > _LONER
    is_included &= ~find_void_components(data)
    return is_included if is_included.any() else sizes == sizes.max()


def find_cluster_sized_components(sizes: np.ndarray, cluster_sizes: np.ndarray) -> np.ndarray:
    """Which components are at least half as large as the typical node's cluster."""
    typical_size = np.quantile(cluster_sizes, 0.5, weights=cluster_sizes, method="inverted_cdf")
    return (sizes > _LONER) & (2 * sizes >= typical_size)


def find_void_components(data: GraphInput) -> np.ndarray:
    """Which components are all-zero rows among directions."""
    is_void = np.zeros(data.graph.n_components, bool)
    if data.from_points and data.geometry is not None:
        is_void[data.graph.components[data.geometry.is_void]] = True
    return is_void


def find_distant_components(data: GraphInput, sizes: np.ndarray, kept: np.ndarray, random_state: int) -> np.ndarray:
    """Which components of points fill two neighbourhoods, and lie further from the `kept` ones than those are wide."""
    cloud, components = data.cloud, data.graph.components
    is_distant = np.zeros(len(sizes), bool)
    if cloud is None or not (is_candidate := ~kept & (sizes >= 2 * cloud.n_neighbors)).any():
        return is_distant
    firsts = np.unique(components, return_index=True)[1][is_candidate]
    sample = _sample_nodes(np.flatnonzero(kept[components]), int(kept.sum()), random_state)
    index = NeighborIndex(cloud.points[sample], metric=cloud.metric, random_state=random_state)
    is_distant[is_candidate] = index.nearest(1, cloud.points[firsts]).distances[:, 0] > 2 * cloud.width
    return is_distant


def locate_groups(data: GraphInput, labels: np.ndarray, random_state: int) -> np.ndarray:
    """The mean point of each group of nodes, centred and scaled. Nodes labelled -1 are left out."""
    cloud = cast(PointCloud, data.cloud)
    points, groups = cloud.points, labels + 1
    shares = data.counts / np.bincount(groups, data.counts)[groups]
    if sp.issparse(points):  # a random projection keeps their distances, and is small enough to be dense
        projection = np.random.default_rng(random_state).standard_normal((points.shape[1], 64))
        centers = (summing(groups, weights=shares).tocsr()[1:] @ points) @ projection
    else:
        centers = backend_of(points).group_sums(points, groups, int(groups.max()) + 1, shares)[1:]
    if cloud.metric == "cosine":
        centers = unit_rows(centers)
    centers = centers - centers.mean(axis=0)
    return centers / (np.abs(centers).max() or 1.0)


def group_components(data: GraphInput, sizes: np.ndarray, kept: np.ndarray, k: int, random_state: int) -> np.ndarray:
    """A cluster for each of k or more kept components: by position for points, and otherwise to even out the sizes."""
    if kept.sum() == k:
        return np.arange(k)
    if data.cloud is None:
        return _even_groups(sizes[kept], k)
    centers = locate_groups(data, np.where(kept, kept.cumsum() - 1, -1)[data.graph.components], random_state)
    labels = Rounder(centers, n_init=10, random_state=random_state).kmeans(k, np.ones(centers.shape[1]), unit=False)
    return exactly(k, labels, centers)


def find_adoptive_nodes(data: GraphInput, labels: np.ndarray, random_state: int) -> np.ndarray:
    """For each node, itself; or if it is a point labelled -1, the labelled point nearest to its component."""
    nodes, cloud = np.arange(len(labels)), data.cloud
    is_stray = labels < 0
    if cloud is not None and cloud.is_directional:  # a row without edges has nothing in common with any other
        is_stray &= data.graph.n_links > 0
    if cloud is not None and is_stray.any():
        sample = _sample_nodes(np.flatnonzero(labels >= 0), int(labels.max()), random_state)
        nodes[is_stray] = data.nearest_to_components(np.flatnonzero(is_stray), sample, random_state)
    return nodes


def _sample_nodes(nodes: np.ndarray, cluster_count: int, random_state: int) -> np.ndarray:
    """A sample shows where the clusters lie, and its index costs little beside the first."""
    size = max(20_000, 2_000 * cluster_count)
    return nodes if len(nodes) <= size else np.sort(np.random.default_rng(random_state).choice(nodes, size, False))


def _even_groups(sizes: np.ndarray, k: int) -> np.ndarray:
    """From the largest down, each joins the smallest group so far."""
    totals, groups = [(0.0, group) for group in range(k)], np.empty(len(sizes), np.intp)
    for component in np.argsort(-sizes, kind="stable").tolist():
        total, group = totals[0]
        groups[component] = group
        heapq.heapreplace(totals, (total + sizes[component], group))
    return groups
