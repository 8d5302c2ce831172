"""From a graph to its levels: graph → scales or merge tree → test for structure → select → refine."""

import logging
from dataclasses import replace

import numpy as np

from fiedler.cluster.connectivity import connect_clusters
from fiedler.cluster.eigenbasis import NETWORK_REGULARIZATION, Eigenbasis
from fiedler.cluster.gaps import count_outliers
from fiedler.cluster.hierarchy.continuum import Continuum
from fiedler.cluster.hierarchy.dendrogram import Dendrogram
from fiedler.cluster.hierarchy.host_graph import HostGraph
from fiedler.cluster.hierarchy.levels import Hierarchy, Level, nest_scales, polish_scale
from fiedler.cluster.hierarchy.modularity import count_labels
from fiedler.cluster.hierarchy.scales import Scale, ScaleSpace, is_small_graph, sweep_resolutions
from fiedler.cluster.hierarchy.selection import Scores
from fiedler.cluster.refinement import round_on_graph, within_components
from fiedler.cluster.votes import vote_until_settled
from fiedler.graph.geometry import Geometry
from fiedler.graph.graph import Graph
from fiedler.graph.profile import has_low_diameter, has_uneven_degrees

logger = logging.getLogger(__name__)

_MIN_DIMENSION = 6  # intrinsic
_FEW_CLUSTERS = 12
_OUTLIER_EIGENVALUES = 24
_SKIPPED_RESOLUTIONS = 8  # as a factor
_MIN_VOLUME_FRACTION = 0.1  # of the mean, for a cluster to count towards a requested number


def build_hierarchy(basis: Eigenbasis, geometry: Geometry | None) -> Hierarchy:
    """The hierarchy of `basis.graph`. `geometry` describes its points, if it is a nearest-neighbour graph."""
    graph = basis.graph
    if graph.n_edges == 0:
        return _wrap_level(Level.from_labels(graph.components, 1.0))
    logger.info("Building the hierarchy")
    is_flat = not has_low_diameter(graph) or (geometry is not None and geometry.is_flat)
    continuum = Continuum(basis, geometry)
    # In few dimensions even a cloud's partitions are reproducible, so only bottlenecks can show structure.
    is_low_dimensional = geometry is not None and (is_flat or geometry.dimension < _MIN_DIMENSION)
    if is_low_dimensional and (is_flat or not continuum.has_more_clusters_than(1)):
        return _wrap_level(continuum.select_level())
    host = HostGraph.fetch(graph)
    space = ScaleSpace.explore(host.graph, _choose_max_resolution(host, is_network=geometry is None))
    scores = Scores.from_space(space, neighborhood_count=graph.n_nodes / host.mean_edge_count)
    if geometry is None and has_uneven_degrees(graph):
        if not scores.exceeds_random_graph():
            return _wrap_level(_round_outlying_eigenvectors(basis, scores.stabilities[-2:].max()))
    elif not scores.exceeds_cloud(is_high_dimensional=not is_flat):
        # Few clusters are told best by their bottlenecks, and many by the scores.
        has_many_clusters = not is_flat and continuum.has_more_clusters_than(graph.n_components + _FEW_CLUSTERS)
        if not has_many_clusters:
            return _wrap_level(continuum.select_level())
    return _select_levels(host, space, scores, has_modularity_level=geometry is None)


def _round_outlying_eigenvectors(basis: Eigenbasis, stability: float) -> Level:
    """Near the limit of detection, local moves miss a few large blocks that the regularised spectrum still shows."""
    graph = basis.graph
    basis = replace(basis, regularization=NETWORK_REGULARIZATION * float(graph.degrees.mean()))
    count = count_outliers(basis.outline(min(_OUTLIER_EIGENVALUES, graph.n_nodes // 2)).values)
    if count <= graph.n_components:
        return Level.from_labels(graph.components, 1.0)
    labels = round_on_graph(basis, count, n_init=None, random_state=basis.random_state)
    return Level.from_labels(connect_clusters(graph, within_components(graph, labels, count)), stability)


def cut_graph(graph: Graph, cluster_count: int) -> np.ndarray:
    """Labels of exactly that many connected clusters, which must be from the component count to the node count."""
    host = HostGraph.fetch(graph, min_node_count=4 * cluster_count)
    min_volume = _MIN_VOLUME_FRACTION * host.graph.volumes.sum() / cluster_count
    finer_scales: list[Scale] = []
    for scale in sweep_resolutions(host.graph, max(_choose_max_resolution(host), 4 * cluster_count)):
        if scale.quotient.node_count < cluster_count:
            break
        if np.count_nonzero(scale.quotient.volumes > min_volume) >= cluster_count or not finer_scales:
            finer_scales.append(scale)
    polished = (polish_scale(host.graph, scale) for scale in reversed(finer_scales))
    leaves = next((labels for labels in polished if count_labels(labels) >= cluster_count), None)
    leaves = np.arange(host.graph.node_count) if leaves is None else leaves
    merges = host.graph.contract(leaves).agglomerate(is_balanced=True)
    return _expand_labels(host, Dendrogram(count_labels(leaves), merges.children).cut(cluster_count)[leaves])


def _select_levels(host: HostGraph, space: ScaleSpace, scores: Scores, *, has_modularity_level: bool) -> Hierarchy:
    indices = scores.select_scales()
    best_index = anchor_index = indices[0]
    if has_modularity_level:
        indices.append(int(np.argmin([abs(np.log(scale.resolution)) for scale in space.scales])))
        # Splitting a level costs a finer one less than merging it costs a coarser one.
        anchor_index = max(best_index, indices[-1])
    elif best_index == max(indices):
        indices += scores.select_overview(best_index)
    indices = sorted(set(indices), reverse=True)
    labelings = nest_scales(host.graph, [space.scales[index] for index in indices], indices.index(anchor_index))
    # Nested levels with equal counts are equal.
    by_count: dict[int, Level] = {}
    for index, labels in sorted(zip(indices, labelings, strict=True), key=lambda pair: pair[0] == best_index):
        by_count[count_labels(labels)] = best = Level.from_labels(labels, scores.stabilities[index])
    levels = [level for count, level in sorted(by_count.items()) if count > 1 or level is best]
    expanded = [replace(level, labels=level.labels[host.membership]) for level in levels]
    if host.is_contracted:
        expanded = _refine_finest(host, expanded, levels[-1].labels)
    return Hierarchy(expanded, expanded[levels.index(best)])


def _refine_finest(host: HostGraph, levels: list[Level], finest_labels: np.ndarray) -> list[Level]:
    """Refine the finest level on the source graph, and let the coarser ones follow it."""
    refined = _expand_labels(host, finest_labels)
    members = np.unique(levels[-1].labels, return_index=True)[1]
    return [replace(level, labels=level.labels[members][refined]) for level in levels]


def _expand_labels(host: HostGraph, labels: np.ndarray) -> np.ndarray:
    """Labels of the host graph's nodes, as labels of the source's. Contracted nodes may part again."""
    labels = labels[host.membership].astype(np.intp)
    return connect_clusters(host.source, vote_until_settled(host.source, labels)) if host.is_contracted else labels


def _choose_max_resolution(host: HostGraph, *, is_network: bool = False) -> float:
    """Clusters start at about a neighbourhood. Few edges of a network lie inside one, so it gets there later."""
    neighborhood_count = min(host.source.n_nodes / host.mean_edge_count, host.graph.node_count)
    is_skipping = is_network and not is_small_graph(host.graph)
    return max(neighborhood_count / (_SKIPPED_RESOLUTIONS if is_skipping else 1), 2)


def _wrap_level(level: Level) -> Hierarchy:
    return Hierarchy([level], level)
