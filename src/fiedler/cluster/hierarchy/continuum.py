"""The clusters of a graph that samples a smooth space: those between its bottlenecks."""

from functools import cached_property

import numpy as np

from fiedler.cluster.eigenbasis import Eigenbasis
from fiedler.cluster.hierarchy.bottlenecks import Density, MergeTree, count_by_eigengaps
from fiedler.cluster.hierarchy.levels import Level
from fiedler.cluster.hierarchy.modularity import count_labels
from fiedler.cluster.refinement import round_on_graph, within_components
from fiedler.cluster.votes import vote_until_settled
from fiedler.graph.geometry import Geometry

_MAX_EIGENGAP_COUNT = 80  # beyond this many clusters, an eigenvector for each costs more than it corrects


class Continuum:
    """The merge tree's clusters, unless the eigengaps show more. Each part is computed when it is first needed."""

    def __init__(self, basis: Eigenbasis, geometry: Geometry | None) -> None:
        self._basis = basis
        self._geometry = geometry

    @cached_property
    def _density(self) -> Density:
        if self._geometry is not None:
            return Density(self._geometry.log_density, self._geometry.dimension)
        graph = self._basis.graph
        # The number of neighbourhoods is about the diameter to the power of the dimension.
        neighborhood_count = graph.n_nodes**2 / graph.n_edges
        return Density(None, max(np.log(neighborhood_count) / np.log(max(graph.traversal.depth, 2)), 1))

    @cached_property
    def _tree(self) -> MergeTree:
        return MergeTree.build(self._basis.graph, self._density)

    @cached_property
    def _tree_labels(self) -> np.ndarray:
        return self._tree.select_clusters()

    @cached_property
    def _eigengap_count(self) -> int:
        count = count_labels(self._tree_labels)
        return 0 if count > _MAX_EIGENGAP_COUNT else count_by_eigengaps(self._basis, self._density, count)

    def has_more_clusters_than(self, count: int) -> bool:
        """The eigenvectors are needed only if the tree does not show that many."""
        return count_labels(self._tree_labels) > count or self._eigengap_count > count

    def select_level(self) -> Level:
        """Where both show as many clusters, the eigenvectors give the smoother boundaries."""
        graph, count = self._basis.graph, self._eigengap_count
        if count < count_labels(self._tree_labels):
            labels = vote_until_settled(graph, self._tree_labels)
        elif count == graph.n_components:
            labels = graph.components
        else:
            labels = round_on_graph(self._basis, count, n_init=None, random_state=self._basis.random_state)
            labels = within_components(graph, labels, count)
        is_exact = count_labels(labels) == graph.n_components
        return Level.from_labels(labels, 1.0 if is_exact else self._tree.measure_stability(labels))
