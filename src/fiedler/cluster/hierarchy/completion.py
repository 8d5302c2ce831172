"""Extend the hierarchy of a graph's large components to all nodes."""

from dataclasses import replace

import numpy as np

from fiedler.cluster import components
from fiedler.cluster.hierarchy.levels import Hierarchy, Level, group_by_position
from fiedler.cluster.numbering import by_size
from fiedler.graph.inputs import GraphInput


def complete_hierarchy(hierarchy: Hierarchy, data: GraphInput, core: np.ndarray, random_state: int) -> Hierarchy:
    """Label the nodes outside `core`, add the levels that only positions show, and number the clusters by size."""
    component_labels = data.graph.components
    sizes = np.bincount(component_labels, data.counts)
    is_whole = components.find_cluster_sized_components(sizes, np.bincount(hierarchy.best.labels, data.counts[core]))
    is_whole &= ~components.find_void_components(data)
    is_whole[component_labels[core]] = False
    whole_labels = np.where(is_whole, is_whole.cumsum() - 1, -1)[component_labels]

    def extend_labels(level: Level) -> np.ndarray:
        labels = np.where(whole_labels < 0, -1, whole_labels + level.n_clusters)
        labels[core] = level.labels
        return labels

    sources = components.find_adoptive_nodes(data, extend_labels(hierarchy.best), random_state)
    if len(sources) == len(data.nodes):  # identical rows can be separate nodes, as in a full graph
        sources = sources[data.nodes]
    levels = [_compact_labels(level, extend_labels(level)[sources]) for level in hierarchy.levels]
    best_index = hierarchy.levels.index(hierarchy.best)
    best = levels[best_index]
    if data.cloud is not None and best.n_clusters > 2:
        coarser = group_by_position(best, components.locate_groups(data, best.labels, random_state))
        if coarser:
            levels, best_index = coarser + levels[best_index:], len(coarser)
    levels = [replace(level, labels=by_size(level.labels, data, level.n_clusters)) for level in levels]
    return Hierarchy(levels, levels[best_index])


def _compact_labels(level: Level, labels: np.ndarray) -> Level:
    """The level with these labels, less the numbers that are not in use."""
    is_used = np.bincount(labels + 1)[1:] > 0
    return Level.from_labels(np.append(is_used.cumsum() - 1, -1)[labels], level.stability)
