"""What every estimator that puts each node of a graph in one cluster offers once it is fitted."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from fiedler.cluster.votes import heaviest_label
from fiedler.graph.graph import Graph
from fiedler.graph.inputs import PRECOMPUTED, GraphInput
from fiedler.metrics.quotient import Quotient


class GraphClusterer(ClusterMixin, BaseEstimator):
    """A subclass has an `affinity`, and ends its `fit` with `_keep`."""

    affinity: Any

    def predict(self, X: Any) -> np.ndarray:
        """For each new point, the cluster that holds most of its weight to its neighbours.

        After fitting a graph, a row of X holds a new node's weights to the fitted nodes. With no link it gets -1.
        """
        check_is_fitted(self)
        return self._data.map_shares(lambda links: heaviest_label(links, self._node_labels, self.n_clusters_), self, X)

    @property
    def graph_(self) -> Graph:
        check_is_fitted(self)
        return self._data.row_graph

    @property
    def affinity_matrix_(self) -> Any:
        check_is_fitted(self)
        return self._data.affinity_matrix

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.affinity in PRECOMPUTED
        return tags

    def _keep(self, data: GraphInput, node_labels: np.ndarray) -> Self:
        """Store labels from -1 up, given by node."""
        self._data, self._node_labels = data, node_labels
        self.labels_ = data.per_row(node_labels).copy()
        self.n_clusters_ = int(node_labels.max()) + 1
        self.cluster_sizes_ = np.bincount(self.labels_ + 1, minlength=self.n_clusters_ + 1)[1:]
        self.conductances_ = Quotient.of(data.graph, node_labels + 1, self.n_clusters_ + 1).conductances[1:]
        return self
