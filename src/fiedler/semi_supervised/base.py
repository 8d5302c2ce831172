"""The base classes of the classifiers, and the conversion between the labels of samples and those of nodes."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fiedler.backends import is_cupy
from fiedler.backends.csr import summing
from fiedler.backends.resident import mixed, published
from fiedler.graph.graph import Graph
from fiedler.graph.inputs import PRECOMPUTED, GraphInput, graph_input
from fiedler.semi_supervised import targets
from fiedler.semi_supervised.distributions import (
    encode_one_hot,
    fill_empty_rows,
    normalize_rows,
    select_classes,
    sum_rows,
)


class Classifier(ClassifierMixin, BaseEstimator):
    """Base class of all classifiers.

    A subclass implements `_predict_distributions`, whose rows sum to 1, or to 0 where there is no prediction.
    """

    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of new samples.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            New points. After fitting a graph, each row holds a new node's weights to the fitted nodes.

        Returns
        -------
        ndarray of shape (n_queries,)
            The labels, with -1 (None among strings) where there is no prediction.
        """
        check_is_fitted(self)
        return targets.decode_labels(self.classes_, select_classes(self._predict_distributions(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the class distribution of new samples.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            New points. After fitting a graph, each row holds a new node's weights to the fitted nodes.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The distributions over `classes_`, which are uniform where there is no prediction.
        """
        check_is_fitted(self)
        return fill_empty_rows(self._predict_distributions(X))

    def _predict_distributions(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _store_results(self, distributions: np.ndarray) -> Self:
        self.transduction_ = targets.decode_labels(self.classes_, select_classes(distributions))
        self.label_distributions_ = published(fill_empty_rows(distributions))
        return self


class TransductiveClassifier(Classifier):
    """Base class of the classifiers on a graph. A subclass implements `_build_graph_input` and `_propagate`."""

    _keeps_given_labels = True

    def fit(self, X: Any, y: Any) -> Self:
        """Label every sample of X.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features), or graph
            Points or a graph.
        y : array-like of shape (n_samples,) or dict
            The labels, with -1, None or NaN for unlabelled samples, or a mapping from names to labels.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        data = self._data = self._build_graph_input(X)
        y = y.get() if is_cupy(y) else y
        self.classes_, codes = targets.encode_labels(y, X, len(data.nodes), None if data.from_points else data.graph)
        targets.require_classes(self.classes_)
        logging.getLogger(__name__).info("Spreading %s labels", f"{(codes >= 0).sum():,}")
        node_distributions = self._propagate(data.graph, count_labels(data, codes, len(self.classes_)))
        self.reached_ = expand_to_rows(data, sum_rows(node_distributions) > 0)
        self._node_distributions = fill_unlabelled_components(data, node_distributions)
        distributions = expand_to_rows(data, self._node_distributions)
        # Identical rows may have different labels.
        if self._keeps_given_labels and distributions is not node_distributions:
            distributions[codes >= 0] = encode_one_hot(codes[codes >= 0], len(self.classes_))
        return self._store_results(distributions)

    @property
    def graph_(self) -> Graph:
        """The graph, with a node for each sample."""
        check_is_fitted(self)
        return self._data.row_graph

    def _check_parameters(self) -> None:
        """Raise ValueError for an invalid parameter, before the graph is built."""

    def _build_graph_input(self, X: Any) -> GraphInput:
        raise NotImplementedError

    def _propagate(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        """Return each node's distribution, given its label count for each class. It is 0 without a path to a label."""
        raise NotImplementedError

    def _predict_distributions(self, X: Any) -> np.ndarray:
        return self._data.map_shares(lambda weights: normalize_rows(mixed(weights, self._node_distributions)), self, X)

    def __sklearn_tags__(self) -> Any:
        """Declare sparse input, and pairwise input for a precomputed affinity."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = getattr(self, "affinity", getattr(self, "kernel", None)) in PRECOMPUTED
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class GraphClassifier(TransductiveClassifier):
    """Base class with the graph construction parameters of `SpectralClustering`."""

    affinity: Any = "auto"
    n_neighbors: int | None = None
    gamma: float | None = None
    sigma: float | None = None
    metric: str = "euclidean"
    random_state: Any = 0
    device: str | None = None

    def _build_graph_input(self, X: Any) -> GraphInput:
        names = ("affinity", "n_neighbors", "gamma", "sigma", "metric", "random_state", "device")
        return graph_input(self, X, **{name: getattr(self, name) for name in names})


def expand_to_rows(data: GraphInput, values: np.ndarray) -> np.ndarray:
    """Map values from nodes to rows. A full graph already has a node for every row, duplicates included."""
    return values if len(values) == len(data.nodes) else data.per_row(values)


def count_labels(data: GraphInput, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Count the rows of each node that have a label of each class."""
    n = data.graph.n_nodes
    is_labelled = codes >= 0
    hint = "Check that y holds classes, not ids or measurements."
    data.graph.backend.require_memory(64 * len(codes) * n_classes, f"Scoring {n_classes:,} classes", hint)
    nodes = expand_to_rows(data, np.arange(n))[is_labelled]
    node_codes = np.full(n, -1)
    node_codes[nodes] = codes[is_labelled]
    counts = encode_one_hot(node_codes, n_classes, data.graph.backend)
    label_totals = np.bincount(nodes)
    if len(repeated_nodes := np.flatnonzero(label_totals > 1)):
        is_repeated = label_totals[nodes] > 1
        counts[repeated_nodes] = summing(np.searchsorted(repeated_nodes, nodes[is_repeated])) @ encode_one_hot(
            codes[is_labelled][is_repeated], n_classes
        )
    return counts


def fill_unlabelled_components(data: GraphInput, distributions: np.ndarray) -> np.ndarray:
    """Fill in each component of points that has no label, in place.

    It gets the mean of the uniform distribution and that of the nearest point with a path to a label.
    """
    if data.cloud is None or data.graph.n_components == 1 or (reached := distributions.any(axis=1)).all():
        return distributions
    unreached = np.flatnonzero(~reached)
    nearest_reached = data.nearest_to_components(unreached, np.flatnonzero(reached))
    distributions[unreached] = (distributions[nearest_reached] + 1 / distributions.shape[1]) / 2
    return distributions
