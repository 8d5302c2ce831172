"""Partitions of a graph from fine to coarse, and how well each is reproduced when the weights are perturbed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fiedler.backends.cpu.communities import VolumeGraph
from fiedler.backends.cpu.interpreted import TIERED
from fiedler.cluster.hierarchy.modularity import count_labels, run_leiden, run_louvain

MIN_EFFECTIVE_COUNT = 1.3  # below this, a partition is one cluster and a few outliers
_MIN_RESOLUTION = 1e-3
# A small graph's scores are noisier and cheaper, so they get more effort.
_MAX_SMALL_ENTRIES = 300_000
_MAX_SMALL_NODES = 5_000
_MAX_MERGED_DEGREE = 64  # among more edges, as between sparse texts, too many cross for merging to go right
_REFINEMENT_RATIO = 3
_SAMPLE_SIZE = 4096  # nodes on which partitions are compared
_READS_PER_ENTRY = 100


@dataclass(frozen=True)
class Scale:
    """The partition at one resolution."""

    resolution: float
    labels: np.ndarray
    quotient: VolumeGraph

    @cached_property
    def effective_count(self) -> float:
        """exp(entropy) of the clusters' volumes, to which tiny clusters add little."""
        fractions = self.quotient.volumes / self.quotient.volumes.sum()
        return float(np.exp(-fractions @ np.log(np.maximum(fractions, 1e-300))))

    @property
    def retention(self) -> float:
        """The probability that a step of the random walk stays in its cluster, scaled so that chance gives 0."""
        total = self.quotient.volumes.sum()
        chance_of_leaving = 1 - np.sum((self.quotient.volumes / total) ** 2)
        return float(1 - self.quotient.weights.sum() / total / chance_of_leaving) if chance_of_leaving > 1e-9 else 0.0


@dataclass(frozen=True)
class ScaleSpace:
    """Scales from fine to coarse. `agreements[j]` holds the mean adjusted Rand index between scale j and the
    replicates' partitions at twice its resolution, at the same one, and at half.
    """

    scales: list[Scale]
    agreements: np.ndarray

    @classmethod
    def explore(cls, graph: VolumeGraph, max_resolution: float) -> "ScaleSpace":
        replicate_count = 3 if is_small_graph(graph) else 1
        TIERED.announce(_READS_PER_ENTRY * len(graph.indices))
        sample = np.arange(0, graph.node_count, graph.node_count // _SAMPLE_SIZE + 1)

        def sweep(index: int) -> list[Scale]:
            if index == 0:
                return list(sweep_resolutions(graph, max_resolution))
            scales = sweep_resolutions(perturb_weights(graph, index - 1), max_resolution)
            return [replace(scale, labels=scale.labels[sample]) for scale in scales]

        scales, *replicates = TIERED.map(sweep, 1 + replicate_count)
        agreements = np.zeros((len(scales), 3))
        for index, scale in enumerate(scales):
            labels = scale.labels[sample]
            for replicate in replicates:
                adjacent = np.clip([index - 1, index, index + 1], 0, len(replicate) - 1)
                agreements[index] += [compute_rand_index(labels, replicate[other].labels) for other in adjacent]
        return cls(scales, agreements / replicate_count)


def sweep_resolutions(graph: VolumeGraph, max_resolution: float) -> Iterator[Scale]:
    """Halve the resolution again and again, each time from the last partition, until one cluster is nearly all.

    A large graph's clusters are only merged, until their number has fallen enough to repay moving single nodes.
    """
    resolution = 2.0 ** np.ceil(np.log2(max_resolution))
    scale = Scale(resolution, *run_louvain(graph, np.arange(graph.node_count), resolution))
    refined_count = scale.effective_count
    yield scale
    while len(scale.quotient.indices) and scale.effective_count >= MIN_EFFECTIVE_COUNT and resolution > _MIN_RESOLUTION:
        resolution /= 2
        if is_small_graph(graph) or len(graph.indices) > _MAX_MERGED_DEGREE * graph.node_count:
            labels = run_leiden(graph, scale.labels, resolution)
            scale = Scale(resolution, labels, graph.contract(labels))
        elif scale.effective_count * _REFINEMENT_RATIO <= refined_count or resolution == 1:
            refined_count = scale.effective_count
            scale = Scale(resolution, *run_louvain(graph, scale.labels, resolution))
        else:
            groups, quotient = run_louvain(scale.quotient, np.arange(scale.quotient.node_count), resolution)
            scale = Scale(resolution, groups[scale.labels], quotient)
        yield scale


def is_small_graph(graph: VolumeGraph) -> bool:
    return len(graph.indices) <= _MAX_SMALL_ENTRIES or graph.node_count <= _MAX_SMALL_NODES


def compute_rand_index(labels: np.ndarray, other_labels: np.ndarray) -> float:
    """The adjusted Rand index. scikit-learn's spends ten times as long on checking its input."""
    pairs = labels.astype(np.int64) * count_labels(other_labels) + other_labels
    sizes = (np.unique_counts(pairs).counts, np.bincount(labels), np.bincount(other_labels), np.array([len(labels)]))
    joint, first, second, total = (float(size @ (size - 1)) for size in sizes)
    expected = first * second / max(total, 1)
    maximum = (first + second) / 2
    return (joint - expected) / (maximum - expected) if maximum > expected else 0.0


def perturb_weights(graph: VolumeGraph, seed: int) -> VolumeGraph:
    """Multiply wᵢⱼ by √(uᵢ uⱼ) for exponential variates u, much as a Bayesian bootstrap of the nodes does."""
    factors = np.sqrt(np.random.default_rng(seed).exponential(size=graph.node_count))
    matrix = graph.to_matrix()
    weights = np.repeat(factors, np.diff(graph.indptr)) * factors.take(graph.indices) * graph.weights
    inner_volumes = np.maximum(graph.volumes - matrix @ np.ones(graph.node_count), 0)
    return graph._replace(weights=weights, volumes=factors * (matrix @ factors + factors * inner_volumes))
