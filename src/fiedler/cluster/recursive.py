"""Clusters from repeated sweep cuts, with the tree that they make."""

import heapq
import itertools
import logging
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fiedler.cluster import components
from fiedler.cluster.base import GraphClusterer
from fiedler.cluster.numbering import by_size
from fiedler.cluster.partition import Partitioner, Settings, check_enough_rows
from fiedler.cluster.sweep import sweep_cut
from fiedler.cluster.votes import smooth_borders
from fiedler.graph.checks import check_count, check_positive, seed_from
from fiedler.graph.graph import Graph
from fiedler.graph.inputs import graph_input
from fiedler.metrics.quotient import Quotient

logger = logging.getLogger(__name__)

_MOST_VOTES = 5


class RecursiveSpectralClustering(GraphClusterer):
    """Split, again and again, the cluster whose sweep cut has the lowest conductance within that cluster.

    Nodes on the border of a cut change sides where that lowers its conductance.

    Parameters
    ----------
    n_clusters
        Stop at this many clusters. With "auto" it stops by `max_conductance` if that is given, and otherwise at the
        number that `SpectralClustering` finds.
    max_conductance
        Make no cut of higher conductance, even if that leaves fewer than `n_clusters`.
    min_cluster_size
        No cut leaves a smaller side. By default a tenth of n / k, relaxed if k cannot be reached, or 1 with no k.
    affinity, n_neighbors, sigma, gamma, metric, max_clusters, random_state
        As in `SpectralClustering`, except that `sigma` must be a number.

    Attributes
    ----------
    labels_, n_clusters_, cluster_sizes_, conductances_, graph_, affinity_matrix_
        As in `SpectralClustering`.
    linkage_
        The tree as a SciPy linkage matrix whose leaves are the clusters. Later cuts are lower: the height of a cut is
        1 minus the highest conductance of the cuts up to it.
    cut_conductances_
        The conductance of each cut, in the order made.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> model = RecursiveSpectralClustering(4).fit(path(12))
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
    >>> model.linkage_[-1].round(2).tolist()
    [4.0, 5.0, 0.91, 4.0]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        max_conductance: float | None = None,
        min_cluster_size: int | None = None,
        affinity: Any = "auto",
        n_neighbors: int | None = None,
        sigma: float | None = None,
        gamma: float | None = None,
        metric: str = "auto",
        max_clusters: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_conductance = max_conductance
        self.min_cluster_size = min_cluster_size
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.sigma = sigma
        self.gamma = gamma
        self.metric = metric
        self.max_clusters = max_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster points (an array, sparse matrix or data frame) or a graph. `y` is ignored."""
        check_count("n_clusters", self.n_clusters, "auto")
        check_count("max_clusters", self.max_clusters)
        check_count("min_cluster_size", self.min_cluster_size, None)
        check_positive("max_conductance", self.max_conductance, None, 0)
        names = ("affinity", "n_neighbors", "sigma", "gamma", "metric", "random_state")
        data = graph_input(self, X, **{name: getattr(self, name) for name in names})
        seed, k = seed_from(self.random_state), None if self.n_clusters == "auto" else int(self.n_clusters)
        if k is None and self.max_conductance is None:
            k = Partitioner(data, Settings(max_clusters=self.max_clusters, random_state=seed)).count_clusters()
        check_enough_rows(data, k or 1)

        graph, sizes = data.graph, np.bincount(data.graph.components, data.counts)
        n_comparable = int((sizes >= components.COMPARABLE * sizes.max()).sum())
        core = np.flatnonzero(
            components.sizeable(sizes, np.bincount(graph.components), k or n_comparable)[graph.components]
        )
        least = self.min_cluster_size or (components.COMPARABLE * sizes.sum() / k if k else 1)
        strict = self.min_cluster_size is not None
        limit = np.inf if self.max_conductance is None else self.max_conductance
        leaves, splits = _Bisector(data.counts, least, strict, seed).grow(graph, core, k or len(core), limit)
        if self.max_conductance is None and self.n_clusters != "auto" and len(leaves) != k:
            raise ValueError(
                f"Cuts that leave {least} items a side gave only {len(leaves)} clusters. Lower min_cluster_size."
            )

        labels = np.full(graph.n_nodes, -1)
        for label, leaf in enumerate(leaves):
            labels[leaf.nodes] = label
        labels = labels[components.find_adoptive_nodes(data, labels, seed)]
        labels = by_size(labels, data, len(leaves))
        self.cut_conductances_ = np.array([split[-1] for split in splits])
        self.linkage_ = _linkage({leaf.number: int(labels[leaf.nodes[0]]) for leaf in leaves}, splits)
        return self._keep(data, labels)


@dataclass(order=True)
class _Part:
    """A set of nodes with its best cut. The part to split next sorts first."""

    rank: int  # 0: it has a cut, 1: only one with a small side, 2: none
    conductance: float
    number: int
    nodes: np.ndarray = field(compare=False)
    graph: Graph | None = field(compare=False, default=None)
    side: np.ndarray | None = field(compare=False, default=None)


_Split = tuple[int, int, int, float]  # the numbers of a part and of its halves, and the conductance


@dataclass
class _Bisector:
    counts: np.ndarray
    least: float
    strict: bool
    random_state: int

    def grow(self, graph: Graph, core: np.ndarray, k: int, limit: float) -> tuple[list[_Part], list[_Split]]:
        numbers, splits = itertools.count(), list[_Split]()
        parts = [self._examine(graph, core, core, next(numbers), k > 1)]
        while len(parts) < k and (part := parts[0]).graph is not None and part.side is not None:
            if part.conductance > limit:
                break
            heapq.heappop(parts)
            logger.info("Cutting %d nodes at conductance %.3g", len(part.nodes), part.conductance)
            more = len(parts) + 2 < k
            sides = (np.flatnonzero(part.side), np.flatnonzero(~part.side))
            halves = [self._examine(part.graph, side, part.nodes[side], next(numbers), more) for side in sides]
            splits.append((part.number, halves[0].number, halves[1].number, part.conductance))
            for half in halves:
                heapq.heappush(parts, half)
        return parts, splits

    def _examine(self, parent: Graph, chosen: np.ndarray, nodes: np.ndarray, number: int, needed: bool) -> _Part:
        """The part made of the parent's nodes `chosen`, which are `nodes` in the whole graph."""
        counts = self.counts[nodes]
        if not needed or len(nodes) < 2 or (self.strict and counts.sum() < 2 * self.least):
            return _Part(2, np.inf, number, nodes)
        graph = parent if len(chosen) == parent.n_nodes else parent.subgraph(chosen)
        swept, inside = graph, np.arange(len(nodes))
        sizes = np.bincount(graph.components, counts)
        # Crumbs that an earlier cut left loose are not worth a cut. At the top, specks are already gone.
        if number and len(sizes) > 1 and sizes[1:].sum() < self.least and (graph.components == 0).sum() > 1:
            inside = np.flatnonzero(graph.components == 0)
            swept = graph.subgraph(inside)
        cut = sweep_cut(swept, tol=1e-2, random_state=self.random_state)
        side = np.zeros(len(nodes), bool)
        if swept.n_components > 1:
            side[inside[cut.mask]] = True
            fits = not self.strict or min(counts[side].sum(), counts[~side].sum()) >= self.least
            return _Part(0, 0.0, number, nodes, graph, side) if fits else _Part(2, np.inf, number, nodes)
        before = counts[inside[cut.order]].cumsum()
        allowed = np.minimum(before, before[-1] - before)[:-1] >= self.least
        if not allowed.any() and self.strict:
            return _Part(2, np.inf, number, nodes)
        at = int((np.where(allowed, cut.profile, np.inf) if allowed.any() else cut.profile).argmin())
        halves = np.zeros(len(inside), np.intp)
        halves[cut.order[: at + 1]] = 1
        halves, conductance = self._mended(swept, counts[inside], halves, float(cut.profile[at]))
        side[inside] = halves
        return _Part(int(not allowed.any()), conductance, number, nodes, graph, side)

    def _mended(
        self, graph: Graph, counts: np.ndarray, halves: np.ndarray, conductance: float
    ) -> tuple[np.ndarray, float]:
        """Let neighbours vote while that lowers the conductance: no later cut can return a node to its own side."""
        for _ in range(_MOST_VOTES):
            voted = smooth_borders(graph, halves)
            if np.array_equal(voted, halves):
                break
            sides = Quotient.of(graph, voted, 2, counts)
            if sides.conductances[0] >= conductance or sides.sizes.min() < self.least:
                break
            halves, conductance = voted, float(sides.conductances[0])
        return halves, conductance


def _linkage(ids: dict[int, int], splits: list[_Split]) -> np.ndarray:
    """Undo the splits, last first. `ids` gives each leaf's label."""
    k, n_leaves = len(ids), dict.fromkeys(ids, 1)
    heights = 1 - np.minimum(np.maximum.accumulate([split[-1] for split in splits]), 1) if splits else np.empty(0)
    rows = np.empty((k - 1, 4))
    for row, (whole, first, second, _) in enumerate(reversed(splits)):
        ids[whole], n_leaves[whole] = k + row, n_leaves[first] + n_leaves[second]
        rows[row] = *sorted((ids[first], ids[second])), heights[-1 - row], n_leaves[whole]
    return rows
