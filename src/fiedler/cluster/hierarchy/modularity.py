"""Raise the modularity Q(γ) = Σ [w(C, C) / vol(V) - γ (vol(C) / vol(V))²] at one resolution γ."""

import numpy as np

from fiedler.backends.cpu.communities import VolumeGraph

_MAX_PASSES = 3


def count_labels(labels: np.ndarray) -> int:
    return int(labels.max()) + 1


def lift_labels(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One label for each group, where all members of a group share theirs."""
    lifted = np.empty(count_labels(groups), labels.dtype)
    lifted[groups] = labels
    return lifted


def move_nodes(
    graph: VolumeGraph, labels: np.ndarray, resolution: float, parents: np.ndarray | None = None
) -> np.ndarray:
    """The labels after a few passes of local moves. With `parents`, each node stays within its parent cluster."""
    return graph.move_nodes(labels, resolution, _MAX_PASSES, parents)


def split_clusters(graph: VolumeGraph, labels: np.ndarray, resolution: float) -> np.ndarray:
    """Labels of small connected subclusters, as in the refinement phase of Leiden's method."""
    return graph.move_nodes(np.arange(graph.node_count), resolution, 0, labels)


def run_louvain(graph: VolumeGraph, labels: np.ndarray, resolution: float) -> tuple[np.ndarray, VolumeGraph]:
    """Move nodes, contract the clusters, and repeat until nothing moves. Returns the labels and their quotient."""
    labels = move_nodes(graph, labels, resolution)
    if (count := count_labels(labels)) == graph.node_count:
        return labels, graph
    coarse_labels, quotient = run_louvain(graph.contract(labels), np.arange(count), resolution)
    return coarse_labels[labels], quotient


def run_leiden(graph: VolumeGraph, labels: np.ndarray, resolution: float) -> np.ndarray:
    """Move nodes, then subclusters at every level of contraction, and then nodes again."""
    labels = move_nodes(graph, labels, resolution)
    if count_labels(labels) == graph.node_count:
        return labels
    groups = split_clusters(graph, labels, resolution)
    if count_labels(groups) == graph.node_count:
        groups = labels
    coarse_labels = run_leiden(graph.contract(groups), lift_labels(labels, groups), resolution)
    return move_nodes(graph, coarse_labels[groups], resolution)
