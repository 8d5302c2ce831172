"""`OverlappingClustering`"""

import logging
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fiedler.backends.memory import require_memory
from fiedler.cluster.base import GraphClusterer
from fiedler.cluster.partition import Partitioner, Settings
from fiedler.graph.checks import check_count, check_positive, seed_from
from fiedler.graph.graph import Graph
from fiedler.graph.inputs import GraphInput, graph_input
from fiedler.graph.profile import has_low_diameter

_REGULARIZATION = 0.3  # of the mean degree: more than for a partition, as only the clusters' cores need be found
_SMALL_SHARE = 0.05  # of the nodes: a larger component always takes part
# The share of the background taken off in each round of votes. In the first, weak ties must still get through.
_DISCOUNTS = (0.0, 1.0, 0.85)


class OverlappingClustering(GraphClusterer):
    """Clusters that may share nodes.

    Spectral clustering finds the cores. Then, three times, each node adds up its neighbours' weights in each cluster,
    less what an outsider would get by chance. With s for that strength, a node is in its strongest cluster, and in
    each other where s ≥ threshold × √(its own largest s × the cluster's median s).

    Parameters
    ----------
    n_clusters
        A number, or "auto" to read it from the spectrum.
    threshold
        From 0 to 1. A lower one gives more overlap.
    affinity, n_neighbors, sigma, gamma, metric
        How points become a graph, as in `SpectralClustering`.

    Attributes
    ----------
    memberships_
        n x k booleans. Only the nodes of a graph's tiny components are in no cluster.
    weights_
        n x k: each node's strengths, scaled to sum to 1.
    labels_
        Each node's strongest cluster, or -1.
    n_clusters_, cluster_sizes_, conductances_
        Of the partition `labels_`. `memberships_.sum(axis=0)` counts all members.
    eigenvalues_, embedding_
        Those that gave the cores.

    Examples
    --------
    >>> from itertools import combinations
    >>> bow_tie = Graph.from_edges([*combinations("abcdX", 2), *combinations("Xefgh", 2)])
    >>> model = OverlappingClustering(2).fit(bow_tie)
    >>> bow_tie.names[model.memberships_.all(axis=1)].tolist()
    ['X']
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        threshold: float = 0.4,
        affinity: Any = "auto",
        n_neighbors: int | None = None,
        sigma: float | None = None,
        gamma: float | None = None,
        metric: str = "auto",
        max_clusters: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.sigma = sigma
        self.gamma = gamma
        self.metric = metric
        self.max_clusters = max_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a graph, or points. `y` is ignored."""
        check_count("n_clusters", self.n_clusters, "auto")
        check_count("max_clusters", self.max_clusters)
        check_positive("threshold", self.threshold)
        if self.threshold > 1:
            raise ValueError(f"threshold must be at most 1, not {self.threshold!r}.")
        seed, options = seed_from(self.random_state), ("affinity", "n_neighbors", "sigma", "gamma", "metric")
        data = graph_input(self, X, random_state=seed, **{name: getattr(self, name) for name in options})
        cores = self._cores(data, seed)
        k = int(cores.max()) + 1
        require_memory(40 * len(data.nodes) * k, f"Weights in {k:,} clusters", "Ask for fewer.")
        logging.getLogger(__name__).info("Weighing memberships")
        strengths = _strengths(data.graph, cores, k)
        strongest = strengths.max(axis=1, keepdims=True)
        labels = np.where(strongest[:, 0] > 0, strengths.argmax(axis=1), -1)
        typical = np.array([np.median(strongest[labels == cluster]) for cluster in range(k)])
        members = strengths >= self.threshold * np.sqrt(strongest) * np.sqrt(typical)
        self.memberships_ = data.per_row((members & (strengths > 0)) | (labels[:, None] == np.arange(k)))
        self.weights_ = data.per_row(_shares(strengths))
        return self._keep(data, labels)

    @property
    def eigenvalues_(self) -> np.ndarray:
        return self._partition.spectrum.values

    @property
    def embedding_(self) -> np.ndarray:
        rows = self._partition.embedding
        if self._kept.all():
            return rows
        padded = np.zeros((len(self._kept), rows.shape[1]))
        padded[self._kept] = rows
        return padded

    def _cores(self, data: GraphInput, seed: int) -> np.ndarray:
        k, graph = None if self.n_clusters == "auto" else int(self.n_clusters), data.graph
        settings, self._kept = Settings(max_clusters=self.max_clusters, random_state=seed), np.ones(graph.n_nodes, bool)
        if network := not data.from_points and has_low_diameter(graph):
            # A component that is much smaller than an average node's neighbourhood is no community of this graph.
            least = min(graph.n_edges / graph.n_nodes, _SMALL_SHARE * graph.n_nodes)
            kept = np.bincount(graph.components)[graph.components] > least
            if (k or 1) <= kept.sum() < graph.n_nodes:
                data, self._kept = GraphInput.of_graph(graph.subgraph(kept)), kept
        partitioner = Partitioner(data, settings)
        k = k or partitioner.count_clusters()
        if network:
            partitioner = Partitioner(data, replace(settings, assign_labels="kmeans", regularization=_REGULARIZATION))
        self._partition = partitioner.partition(k)
        cores = np.full(graph.n_nodes, -1)
        cores[self._kept] = self._partition.labels
        return cores


def _strengths(graph: Graph, cores: np.ndarray, k: int) -> np.ndarray:
    """Each node's weight to each cluster, beyond the background. Each cluster is the strongest of some node."""
    inside = cores[:, None] == np.arange(k)
    shares, degrees = inside.astype(np.float64), graph.degrees
    outside = degrees @ ~inside
    for discount in _DISCOUNTS:
        strengths = graph.adjacency @ shares
        background = strengths.sum(axis=0, where=~inside) / np.where(outside > 0, outside, 1)
        strengths -= np.outer(degrees, discount * background)
        shares = _shares(np.maximum(strengths, 0, out=strengths))
    # Nodes with no strength, and the cores of clusters that the votes wore away, stay as they were.
    kept = (cores >= 0) & ~strengths.any(axis=1)
    while True:
        strengths[kept] = inside[kept] * np.maximum(degrees[kept], np.finfo(float).tiny)[:, None]
        if (used := np.bincount(strengths.argmax(axis=1)[cores >= 0], minlength=k) > 0).all():
            return strengths
        kept = (cores >= 0) & ~used[cores]


def _shares(strengths: np.ndarray) -> np.ndarray:
    totals = strengths.sum(axis=1, keepdims=True)
    return strengths / np.where(totals > 0, totals, 1)
