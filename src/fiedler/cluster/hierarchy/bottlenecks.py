"""Find the boundaries that points from one smooth density would not have.

The evidence for a boundary is  valley + 0.36 (log slowdown - 4 / D²).  The valley is how far the log density at the
boundary lies below that inside. The slowdown is how much slower a random walk crosses the boundary than it mixes on
either side. A cloud of dimension D shows some slowdown by its shape and by chance, and a curve shows the most.
"""

import logging
from dataclasses import dataclass

import numpy as np

from fiedler.backends.cpu.communities import VolumeGraph
from fiedler.cluster.eigenbasis import Eigenbasis
from fiedler.cluster.gaps import ranked_gaps
from fiedler.cluster.hierarchy.dendrogram import Dendrogram
from fiedler.cluster.hierarchy.host_graph import HostGraph
from fiedler.cluster.hierarchy.modularity import run_louvain
from fiedler.cluster.hierarchy.scales import compute_rand_index, perturb_weights
from fiedler.cluster.rounding import Rounder, exactly
from fiedler.cluster.votes import smooth_borders
from fiedler.graph.graph import Graph
from fiedler.metrics.quotient import ratio, weights_between

logger = logging.getLogger(__name__)

_SLOWDOWN_WEIGHT = 0.36
# The evidence that simulated clouds without clusters stay below. Merging seeks out the weakest of many boundaries,
# which eigenvectors average over, so it needs more.
_EIGENVECTOR_THRESHOLD = 0.25
_MERGE_THRESHOLD = 0.3
_MERGE_SAMPLING_ERROR = 4.0  # times the root of the boundary's weight, in mean edges
_MAX_MERGE_THRESHOLD = 1.05
_SAMPLING_ERROR = 0.5  # of the eigenvectors' evidence, times √n
_MAX_MERGE_COST = 0.4  # of a boundary without evidence, which clear ones beneath it have to make up for
_LEAF_RATE = 0.4  # of the walk between the halves of a leaf, which is about one neighbourhood
_MIN_SIZE_RATIO = 0.1  # a smaller part is an outlier, and its merge says nothing of the other part's interior
_CANDIDATE_COUNT = 6
_EXTRA_EIGENVALUES = 22


@dataclass(frozen=True)
class Density:
    """Each node's log density, or None for a graph without points, and the intrinsic dimension."""

    values: np.ndarray | None
    dimension: float

    def weigh_evidence(self, valleys: np.ndarray | float, slowdowns: np.ndarray | float) -> np.ndarray:
        return valleys + _SLOWDOWN_WEIGHT * (np.log(slowdowns) - 4 / self.dimension**2)


@dataclass(frozen=True)
class MergeTree:
    """Node i of the graph lies in the leaf `leaves[i]`. `surplus` is each merge's evidence less its threshold."""

    leaves: np.ndarray
    quotient: VolumeGraph
    dendrogram: Dendrogram
    surplus: np.ndarray

    @classmethod
    def build(cls, weighted: Graph, density: Density) -> "MergeTree":
        """Merge clusters of about one neighbourhood in the order of the rate w(A, B) (1 / vol(A) + 1 / vol(B))."""
        # Under a steep kernel, chance gaps between points would stand out more than shallow valleys do.
        source = Graph.trusted(weighted.backend.reweighted(lambda part: np.sqrt(part.data), weighted.weights))
        host = HostGraph.fetch(source)
        graph = host.graph
        leaves, _ = run_louvain(graph, np.arange(graph.node_count), source.n_nodes / host.mean_edge_count)
        leaves = graph.label_fragments(leaves)
        quotient = graph.contract(leaves)
        # Sums of weights must be positive, and a valley is a difference, so any offset will do.
        heights = np.ones(source.n_nodes) if density.values is None else density.values - density.values.min() + 1
        merges = quotient.agglomerate(host.sum_between(leaves, heights), is_balanced=False)
        dendrogram = Dendrogram(quotient.node_count, merges.children)
        by_node, degrees = leaves[host.membership], source.degrees
        volumes = dendrogram.accumulate(np.bincount(by_node, degrees))
        inner_heights = ratio(dendrogram.accumulate(np.bincount(by_node, heights * degrees)), volumes)
        first, second = inner_heights[merges.children].T
        valleys = _compare_heights(first, second, merges.boundaries[:, 1] / merges.boundaries[:, 0])
        slowdowns = _measure_slowdowns(dendrogram, merges.linkages, volumes)
        edge_counts = merges.boundaries[:, 0] * host.mean_edge_count
        thresholds = np.minimum(_MERGE_THRESHOLD + _MERGE_SAMPLING_ERROR / np.sqrt(edge_counts), _MAX_MERGE_THRESHOLD)
        return cls(by_node, quotient, dendrogram, density.weigh_evidence(valleys, slowdowns) - thresholds)

    def select_clusters(self) -> np.ndarray:
        """The labels of the cut whose boundaries have the most evidence beyond the threshold, in sum."""
        totals = [0.0] * self.dendrogram.leaf_count
        gains = np.maximum(self.surplus, -_MAX_MERGE_COST)
        for (first, second), gain in zip(self.dendrogram.children.tolist(), gains.tolist(), strict=True):
            totals.append(max(totals[first] + totals[second] + gain, 0.0))
        return self.dendrogram.label_leaves(np.array(totals[self.dendrogram.leaf_count :]) == 0)[self.leaves]

    def cut(self, cluster_count: int) -> np.ndarray:
        """The labels after all but the last merges."""
        return self.dendrogram.cut(cluster_count)[self.leaves]

    def measure_stability(self, labels: np.ndarray) -> float:
        """The adjusted Rand index with as many clusters from the tree of a graph with perturbed weights."""
        merges = perturb_weights(self.quotient, 0).agglomerate(is_balanced=False)
        replicate = Dendrogram(self.quotient.node_count, merges.children).cut(int(labels.max()) + 1)
        return compute_rand_index(labels, replicate[self.leaves])


def count_by_eigengaps(basis: Eigenbasis, density: Density, expected_count: int) -> int:
    """The largest k among the widest eigengaps that has evidence for all its boundaries, or the component count.

    The slowdown is λₖ₊₁ / λₖ, and the valley is the shallowest one between the clusters of k eigenvectors.
    """
    graph = basis.graph
    pairs = basis.outline(
        min(max(2 * expected_count + 4, graph.n_components + _EXTRA_EIGENVALUES), max(graph.n_nodes // 4, 2) + 1)
    )
    values = np.maximum(pairs.values, 1e-14)
    rounder = Rounder(pairs.vectors, n_init=1, random_state=basis.random_state)
    candidates = [count for count, _ in ranked_gaps(values, relative=True) if count > graph.n_components]
    threshold = _EIGENVECTOR_THRESHOLD + _SAMPLING_ERROR / np.sqrt(graph.n_nodes)
    for count in sorted(candidates[:_CANDIDATE_COUNT], reverse=True):
        logger.info("Trying %d clusters", count)
        valley = 0.0
        if density.values is not None:
            labels = smooth_borders(graph, exactly(count, rounder.kmeans(count, np.ones(count)), pairs.vectors))
            valley = _measure_valleys(graph, labels, count, density.values).min()
        if density.weigh_evidence(valley, values[count] / values[count - 1]) > threshold:
            return count
    return graph.n_components


def _compare_heights(first: np.ndarray, second: np.ndarray, boundary: np.ndarray) -> np.ndarray:
    """Positive where the boundary lies below both sides, negative above both, and 0 on a slope between them."""
    return np.clip(boundary, np.minimum(first, second), np.maximum(first, second)) - boundary


def _measure_slowdowns(dendrogram: Dendrogram, rates: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """For each merge, the rate of the last merge inside its smaller part, over its own."""
    inner_rates, slowdowns = [_LEAF_RATE] * dendrogram.leaf_count, []
    sizes = volumes.tolist()
    for children, rate in zip(dendrogram.children.tolist(), rates.tolist(), strict=True):
        smaller, larger = sorted(children, key=sizes.__getitem__)
        slowdowns.append(inner_rates[smaller] / rate)
        inner_rates.append(rate if sizes[smaller] > _MIN_SIZE_RATIO * sizes[larger] else inner_rates[larger])
    return np.array(slowdowns)


def _measure_valleys(graph: Graph, labels: np.ndarray, count: int, density: np.ndarray) -> np.ndarray:
    """For each cluster, the valley at its heaviest boundary."""
    between = (weights_between(graph, labels, count, factors) for factors in (None, density))
    weights, heights = (
        np.bincount(rows * count + columns, sums, count**2).reshape(count, count) for rows, columns, sums in between
    )
    heights = (heights + heights.T) / 2
    inner = ratio(np.bincount(labels, density * graph.degrees, count), np.bincount(labels, graph.degrees, count))
    boundary = (np.arange(count), weights.argmax(axis=1))
    valleys = _compare_heights(inner, inner[boundary[1]], ratio(heights[boundary], weights[boundary]))
    return np.where(weights[boundary] > 0, valleys, np.inf)
