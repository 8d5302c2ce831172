"""The levels of a hierarchy, and how they are made to nest."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from fiedler.backends.cpu.communities import VolumeGraph
from fiedler.backends.cpu.interpreted import TIERED
from fiedler.cluster.hierarchy.dendrogram import Dendrogram
from fiedler.cluster.hierarchy.modularity import count_labels, lift_labels, move_nodes, run_leiden
from fiedler.cluster.hierarchy.scales import Scale

_MIN_DISTANCE_RATIO = 2.0  # between the closest two groups and the longest link inside a group
_MAX_POSITION_LEVELS = 3


@dataclass(frozen=True, eq=False)
class Level:
    """One clustering of a hierarchy. Each of its clusters lies within one cluster of every coarser level.

    Attributes
    ----------
    n_clusters : int
        The number of clusters.
    labels : ndarray of shape (n_samples,)
        Clusters are numbered from the largest down, and -1 marks a row in no cluster.
    stability : float
        From 0 to 1: how well the clustering is reproduced when the edge weights are perturbed.

    Examples
    --------
    >>> Level(2, np.array([0, 0, 1]), 0.95)
    Level(n_clusters=2, stability=0.95)
    """

    n_clusters: int
    labels: np.ndarray = field(repr=False)
    stability: float

    @classmethod
    def from_labels(cls, labels: np.ndarray, stability: float) -> "Level":
        return cls(count_labels(labels), labels.astype(np.intp), round(float(np.clip(stability, 0, 1)), 3))


class Hierarchy(NamedTuple):
    """Nested levels from coarse to fine, and the best of them."""

    levels: list[Level]
    best: Level


def polish_scale(graph: VolumeGraph, scale: Scale) -> np.ndarray:
    """The scale's clusters, improved on the whole graph and connected."""
    return graph.label_fragments(run_leiden(graph, scale.labels, scale.resolution))


def nest_scales(graph: VolumeGraph, scales: list[Scale], anchor: int) -> list[np.ndarray]:
    """Nested labels for scales that run from coarse to fine. Only the one at `anchor` is free of constraints."""
    # Users compare the level of plain modularity with other tools, so it too repays a whole Leiden iteration.
    indices = [anchor, *(index for index in range(anchor + 1, len(scales)) if scales[index].resolution == 1)]
    polished = TIERED.map(lambda position: polish_scale(graph, scales[indices[position]]), len(indices))
    labelings = polished[:1]
    quotient, labels = graph, labelings[0]
    for scale in reversed(scales[:anchor]):
        quotient = quotient.contract(labels)
        start = np.unique(lift_labels(scale.labels, labelings[0]), return_inverse=True)[1]
        labels = quotient.label_fragments(run_leiden(quotient, start, scale.resolution))
        labelings.insert(0, labels[labelings[0]])
    for scale in scales[anchor + 1 :]:
        labels = polished[-1] if scale.resolution == 1 else scale.labels
        labelings.append(_split_level(graph, labelings[-1], labels, scale.resolution))
    return labelings


def _split_level(graph: VolumeGraph, parents: np.ndarray, labels: np.ndarray, resolution: float) -> np.ndarray:
    """The clusters in `labels`, cut along the boundaries of `parents` and improved within them."""
    overlaps = graph.label_fragments(labels.astype(np.int64) << 32 | parents)
    quotient = graph.contract(overlaps)
    merged = move_nodes(quotient, np.arange(quotient.node_count), resolution, lift_labels(parents, overlaps))
    return graph.label_fragments(move_nodes(graph, merged[overlaps], resolution, parents))


def group_by_position(level: Level, positions: np.ndarray) -> list[Level]:
    """Coarser levels, coarse to fine, whose groups are far apart. Row c of `positions` locates cluster c.

    Nearest-neighbour edges end at a cluster's surface, so the graph does not show how far away the next one is.
    The stability is 1 - (longest single-linkage step inside a group) / (distance between the closest groups).
    """
    if level.n_clusters < 3:
        return []
    tree = AgglomerativeClustering(1, linkage="single", compute_distances=True).fit(positions)
    fractions = tree.distances_[:-1] / np.maximum(tree.distances_[1:], np.finfo(float).tiny)
    counts = level.n_clusters - 1 - np.arange(len(fractions))
    is_clear = (fractions <= 1 / _MIN_DISTANCE_RATIO) & (counts <= level.n_clusters * 0.75)
    clearest = np.flatnonzero(is_clear)[np.argsort(fractions[is_clear])[:_MAX_POSITION_LEVELS]]
    dendrogram = Dendrogram(level.n_clusters, tree.children_)
    return [
        Level.from_labels(np.append(dendrogram.cut(counts[index]), -1)[level.labels], 1 - fractions[index])
        for index in sorted(clearest, reverse=True)
    ]
