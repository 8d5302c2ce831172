"""The steps from a graph to labels: set specks aside, choose k, find eigenvectors, round them."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fiedler.backends.blas import serial_blas
from fiedler.backends.resident import published
from fiedler.cluster import components
from fiedler.cluster.connectivity import connect_clusters
from fiedler.cluster.damping import damp_graph
from fiedler.cluster.eigenbasis import LARGE, NETWORK_REGULARIZATION, Eigenbasis
from fiedler.cluster.gaps import Gap, ranked_gaps
from fiedler.cluster.hierarchy.build import build_hierarchy, cut_graph
from fiedler.cluster.hierarchy.completion import complete_hierarchy
from fiedler.cluster.hierarchy.levels import Hierarchy, Level
from fiedler.cluster.numbering import by_size, tie_twins
from fiedler.cluster.refinement import round_on_graph, within_components
from fiedler.cluster.rounding import Rounder, exactly, unit_rows
from fiedler.graph import kernels
from fiedler.graph.graph import Graph
from fiedler.graph.inputs import GraphInput
from fiedler.graph.profile import has_heavy_tailed_weights, has_low_diameter, is_network
from fiedler.graph.spectrum import Operator, Spectrum

logger = logging.getLogger(__name__)

LAPLACIANS: dict[str, Operator] = {"auto": "symmetric", "normalized_cut": "random_walk", "ratio_cut": "combinatorial"}
# Above these counts, local moves take the place of eigenvectors, whose boundaries are smoother in few dimensions.
_MAX_ROUNDED_CLUSTERS = 32
_MAX_FLAT_CLUSTERS = 128
_MAX_ROUNDED_EMBEDDINGS = 5_000  # among more, small tight subtopics take the lowest eigenvectors
_RUNNER_UP_EIGENVALUES = 12  # beyond k
_FEW_PILES = 8  # up to this many distinct rows, each repeated at least as often, are a cluster each


@dataclass(frozen=True)
class Settings:
    """`SpectralClustering`'s options for these steps. A `regularization` of None is chosen from the graph."""

    objective: str = "auto"
    assign_labels: str = "auto"
    regularization: float | None = None
    n_components: int | None = None
    n_init: int | None = None
    max_clusters: int | None = None
    tol: float = 1e-3
    random_state: int = 0

    @property
    def has_default_rounding(self) -> bool:
        return self.objective == self.assign_labels == "auto" and self.n_components is None

    @property
    def is_default_method(self) -> bool:
        """Whether no option asks for a particular operator or rounding."""
        return self.has_default_rounding and self.regularization is None and self.n_init is None


@dataclass
class Partition:
    """A label for each node, and the eigenpairs of the subgraph on the nodes `core` that led to them."""

    data: GraphInput
    settings: Settings
    core: np.ndarray
    basis: Eigenbasis
    labels: np.ndarray
    n_clusters: int
    n_core_clusters: int

    @cached_property
    def spectrum(self) -> Spectrum:
        k, n = self.n_core_clusters, self.basis.graph.n_nodes
        # Each attribute solves on a copy of the basis, so that none depends on which were read before it.
        return replace(self.basis).lowest(k + (n <= LARGE))

    @cached_property
    def embedding(self) -> Any:
        """By row of the input. Rows outside the core are 0."""
        leading = self.spectrum.vectors[:, : self.settings.n_components or self.n_core_clusters]
        rows = self.data.graph.backend.zeros(self.data.graph.n_nodes, leading.shape[1])
        rows[self.core] = leading
        return published(self.data.per_row(unit_rows(rows) if self.settings.objective == "auto" else rows))

    @cached_property
    def runners_up(self) -> list[Gap]:
        relative = self.data.from_points or not has_low_diameter(self.basis.graph)
        whole = self.n_clusters - self.n_core_clusters
        values = replace(self.basis).outline(self.n_core_clusters + _RUNNER_UP_EIGENVALUES).values
        gaps = [Gap(k + whole, gap) for k, gap in ranked_gaps(values, relative=relative)]
        # Far beyond k, a network's gaps are the chance spacings of noise.
        most = np.inf if relative else 2 * self.n_clusters + 2
        return [gap for gap in gaps if self.n_clusters != gap.n_clusters <= most][:3]


class Partitioner:
    """Partitions one graph. Each result depends on the graph and the settings alone, and not on earlier calls."""

    def __init__(self, data: GraphInput, settings: Settings) -> None:
        self.data, self.settings = data, settings
        self._sizes = np.bincount(data.graph.components, data.counts)
        self._n_nodes = np.bincount(data.graph.components)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The levels by node, without those that have more than `max_clusters`."""
        with serial_blas():
            levels, best = self._build_hierarchy()
        limit = self.settings.max_clusters or np.inf
        levels = [level for level in levels if level.n_clusters <= limit]
        if not levels:
            levels = [Level.from_labels(self.partition(int(limit)).labels, 0.0)]
        return Hierarchy(levels, best if best.n_clusters <= limit else levels[-1])

    def count_clusters(self) -> int:
        """The number of clusters that the graph shows."""
        return self.hierarchy.best.n_clusters

    def select_partition(self) -> Partition:
        """The best level, or with textbook settings their partition into as many clusters."""
        best = self.hierarchy.best
        if not self.settings.is_default_method:
            return self.partition(best.n_clusters)
        kept = components.find_hierarchy_components(self.data, self._sizes)
        core, basis = self._basis(kept, self.settings)
        core_count = np.count_nonzero(np.bincount(best.labels[core] + 1)[1:])
        return Partition(self.data, self.settings, core, basis, best.labels, best.n_clusters, int(core_count))

    def partition(self, k: int) -> Partition:
        check_enough_rows(self.data, k)
        with serial_blas():
            sizes = np.where(components.find_void_components(self.data), 0, self._sizes)
            kept = components.sizeable(sizes if sizes.any() else self._sizes, self._n_nodes, k)
            if kept.sum() < k:
                distant = components.find_distant_components(self.data, sizes, kept, self.settings.random_state)
                kept |= distant & (distant.cumsum() <= k - kept.sum())
            return self._partition(k, kept)

    def _build_hierarchy(self) -> Hierarchy:
        data, seed = self.data.merge_repeats(), self.settings.random_state
        if data is not self.data:
            levels, best = Partitioner(data, self.settings)._build_hierarchy()
            by_row = [replace(level, labels=data.per_row(level.labels)) for level in levels]
            return Hierarchy(by_row, by_row[levels.index(best)])
        if len(data.counts) <= _FEW_PILES <= data.counts.min():
            level = Level.from_labels(by_size(np.arange(len(data.counts)), data, len(data.counts)), 1.0)
            return Hierarchy([level], level)
        kept = components.find_hierarchy_components(data, self._sizes)
        # The tests for structure are made for the plain operator, whichever then makes the clusters.
        core, basis = self._basis(kept, replace(self.settings, objective="auto", regularization=0.0))
        hierarchy = build_hierarchy(basis, data.geometry and data.geometry.select_nodes(core))
        return complete_hierarchy(hierarchy, data, core, seed)

    def _partition(self, k: int, kept: np.ndarray) -> Partition:
        data, seed = self.data, self.settings.random_state
        by_component = np.full(len(kept), -1)
        if kept.sum() >= k:
            by_component[kept] = components.group_components(data, self._sizes, kept, k, seed)
            core, basis = self._basis(kept, replace(self.settings, regularization=0.0))
            labels, n_core_clusters = by_component[data.graph.components], k
        else:
            whole = self._left_whole(kept, k)
            n_core_clusters = k - int(whole.sum())
            by_component[whole] = np.arange(n_core_clusters, k)
            core, basis = self._basis(kept & ~whole, self.settings)
            labels = by_component[data.graph.components]
            labels[core] = self._round(basis, n_core_clusters)
        labels = tie_twins(data, labels[components.find_adoptive_nodes(data, labels, seed)], k)
        return Partition(data, self.settings, core, basis, by_size(labels, data, k), k, n_core_clusters)

    def _left_whole(self, kept: np.ndarray, k: int) -> np.ndarray:
        """A network's small components are a cluster each: the regularised operator would not see them."""
        small = kept & (self._sizes < min(components.COMPARABLE * self._sizes.max(), self._sizes.sum() / k))
        enough = self._n_nodes[kept & ~small].sum() >= k - small.sum()
        return small & bool(enough and small.any() and self._regularization(self.settings))

    def _regularization(self, settings: Settings) -> float:
        """As a share of the mean degree."""
        if settings.regularization is not None:
            return settings.regularization
        return NETWORK_REGULARIZATION if settings.objective == "auto" and self._is_network else 0.0

    @cached_property
    def _is_network(self) -> bool:
        """Whether small tight groups hold the lowest eigenvectors, as do documents that share one rare term."""
        if self.data.from_points:
            return self.data.geometry is not None and self.data.geometry.profile == kernels.TERMS
        return is_network(self.data.graph)

    @cached_property
    def _is_heavy_tailed(self) -> bool:
        graph = self.data.graph
        return not self.data.from_points and has_low_diameter(graph) and has_heavy_tailed_weights(graph)

    def _basis(self, kept: np.ndarray, settings: Settings) -> tuple[np.ndarray, Eigenbasis]:
        """The nodes of the kept components, and the eigenbasis of the graph among them."""
        core = np.flatnonzero(kept[self.data.graph.components])
        graph = self.data.graph if kept.all() else self.data.graph.subgraph(core)
        if settings.objective == "auto" and self._is_heavy_tailed:
            graph = damp_graph(graph)
        laplacian, added = LAPLACIANS[settings.objective], self._regularization(settings) * float(graph.degrees.mean())
        return core, Eigenbasis(graph, self.data.counts[core], laplacian, added, settings.tol, settings.random_state)

    def _suits_eigenvectors(self, graph: Graph, k: int) -> bool:
        geometry = self.data.geometry
        if geometry and geometry.profile == kernels.EMBEDDINGS and graph.n_nodes > _MAX_ROUNDED_EMBEDDINGS:
            return False
        return k <= (_MAX_ROUNDED_CLUSTERS if has_low_diameter(graph) else _MAX_FLAT_CLUSTERS)

    def _round(self, basis: Eigenbasis, k: int) -> np.ndarray:
        settings, graph = self.settings, basis.graph
        if k == graph.n_nodes:
            return np.arange(k)
        if k == graph.n_components:
            return graph.components
        if settings.is_default_method and not self._suits_eigenvectors(graph, k):
            return cut_graph(graph, k)
        if settings.has_default_rounding:
            labels = round_on_graph(basis, k, n_init=settings.n_init, random_state=settings.random_state)
            labels = within_components(graph, labels, k)
            return labels if self.data.from_points else connect_clusters(graph, labels)
        width = settings.n_components or k
        vectors = basis.lowest(max(width, k + (graph.n_nodes <= LARGE))).vectors[:, :width]
        logger.info("Assigning labels")
        rounder = Rounder(vectors, n_init=settings.n_init or 10, random_state=settings.random_state)
        if settings.assign_labels in ("auto", "kmeans"):
            labels = rounder.kmeans(k, np.ones(vectors.shape[1]), unit=settings.objective == "auto")
        elif width != k:
            raise ValueError(
                f'assign_labels="{settings.assign_labels}" needs one vector for each cluster. Leave out n_components.'
            )
        else:
            labels = rounder.qr(k) if settings.assign_labels == "cluster_qr" else rounder.discretize(k)
        return within_components(graph, exactly(k, labels, vectors), k)


def check_enough_rows(data: GraphInput, k: int) -> None:
    if k > len(data.nodes):
        raise ValueError(f"n_clusters={k} is more than the n_samples={len(data.nodes)} given. Ask for fewer.")
    if k > (distinct := np.count_nonzero(np.bincount(data.nodes))):
        raise ValueError(f"n_clusters={k} is more than the {distinct} distinct rows of X. Ask for fewer.")
