"""The harmonic solution on a stream (Valko, Kveton, Huang and Ting 2010)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted, validate_data

from fiedler.backends import is_cupy
from fiedler.backends.memory import require_memory
from fiedler.graph.checks import check_count, check_magnitude, check_metric, check_positive
from fiedler.graph.cloud import PointCloud
from fiedler.graph.graph import Graph, is_graph
from fiedler.graph.inputs import GraphInput
from fiedler.graph.recipe import Recipe
from fiedler.semi_supervised import targets
from fiedler.semi_supervised.base import Classifier, count_labels, fill_unlabelled_components
from fiedler.semi_supervised.centers import StreamingCenters
from fiedler.semi_supervised.distributions import fill_empty_rows, normalize_rows, select_classes
from fiedler.semi_supervised.harmonic import DEFAULT_TOL, solve_harmonic


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineHarmonicClassifier(Classifier):
    """The harmonic solution on centres that summarise a stream of dense points, in bounded memory.

    With V the centres' multiplicities and W their similarity graph, W^q = V W V and (L^q_uu + γV) f_u = W^q_ul y_l.
    That is the regularised harmonic solution with every point moved to its centre. It is solved on first use.

    Parameters
    ----------
    n_centers : int, default=1000
        The maximum number of centres for the unlabelled points. Each class's labelled points have a quarter as many.
    regularization : float, default=0.0
        γ.
    n_neighbors : int, default=None
        The number of neighbours in the `similarity_graph` of the centres.
    sigma : float, default=None
        The width of Gaussian weights exp(-d² / 2σ²) in that graph.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between points.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels so far, sorted.
    centers_ : ndarray of shape (n_distinct_centers, n_features)
        The distinct centres.
    multiplicities_ : ndarray of shape (n_distinct_centers,)
        The diagonal of V.
    graph_ : Graph
        W.
    radius_ : float
        An upper bound on the distance from a point to its centre.
    transduction_ : ndarray of shape (n_samples,)
        The label of each point of the latest batch.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The class distribution of each point of the latest batch.

    References
    ----------
    .. [1] M. Valko, B. Kveton, L. Huang and D. Ting, "Online semi-supervised learning on quantized graphs",
       UAI, 2010.

    Examples
    --------
    >>> model = OnlineHarmonicClassifier(n_neighbors=2).partial_fit([[0], [12]], ["a", "b"])
    >>> model.partial_fit([[1], [2], [10], [11]]).transduction_.tolist()
    ['a', 'a', 'b', 'b']
    """

    n_centers: int = 1000
    regularization: float = 0.0
    n_neighbors: int | None = None
    sigma: float | None = None
    metric: str = "euclidean"

    def fit(self, X: Any, y: Any) -> Self:
        """Discard the stream so far, and add X as one batch.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        y : array-like of shape (n_samples,) or dict
            The labels, with -1, None or NaN for unlabelled samples, or a mapping from names to labels.

        Returns
        -------
        self
            The fitted classifier.
        """
        return self._add_batch(X, y, reset=True, require_classes=True)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Add a batch to the stream.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        y : array-like of shape (n_samples,) or dict, default=None
            The labels, as in `fit`. By default the batch is unlabelled.
        classes : array-like, default=None
            Ignored, since any batch may add a class.

        Returns
        -------
        self
            The updated classifier.
        """
        y = {} if y is None else y
        return self._add_batch(X, y, reset=not hasattr(self, "classes_"), require_classes=False)

    def _add_batch(self, X: Any, y: Any, *, reset: bool, require_classes: bool) -> Self:
        check_count("n_centers", self.n_centers)
        check_positive("regularization", self.regularization, 0)
        check_metric(self.metric)
        require_memory(64 * self.n_centers**2, f"Keeping {self.n_centers:,} centres", "Reduce n_centers.")
        config = Recipe.choose(n_neighbors=self.n_neighbors, sigma=self.sigma)
        points = self._validate_points(X, reset=reset)
        classes, codes = targets.encode_labels(y, X, len(points))
        if require_classes:
            targets.require_classes(classes)
        known_classes = classes[:0] if reset else self.classes_
        if len(known_classes) and len(classes) and isinstance(known_classes[0], str) != isinstance(classes[0], str):
            raise ValueError("The labels in y mix text and numbers. Use the type of the earlier batches.")
        if len(known_classes) and len(classes):
            self.classes_ = np.union1d(known_classes, classes)
        else:
            self.classes_ = known_classes if len(known_classes) else classes
        self._groups: dict[Any, StreamingCenters] = {} if reset else self._groups
        rows = {label: np.flatnonzero(codes == code) for code, label in enumerate([None, *classes.tolist()], -1)}
        for label, indices in rows.items():
            max_centers = self.n_centers if label is None else -(-self.n_centers // 4)
            self._groups.setdefault(label, StreamingCenters(max_centers, n_features=points.shape[1])).add(
                points[indices]
            )
        self._state = _Snapshot(self._groups, rows, self.classes_, config, self.regularization)
        return self

    def _validate_points(self, X: Any, *, reset: bool) -> np.ndarray:
        if is_graph(X):
            raise TypeError(
                "OnlineHarmonicClassifier needs points, but X is a graph. For a graph, use HarmonicClassifier."
            )
        points = validate_data(self, X.get() if is_cupy(X) else X, reset=reset)
        check_magnitude(points)
        return normalize(points) if self.metric == "cosine" else points

    def _predict_distributions(self, X: Any) -> np.ndarray:
        weights = self._state.data.link(self._validate_points(X, reset=False))
        return normalize_rows(weights @ (self.multiplicities_[:, None] * self._state.distributions))

    @property
    def _fitted(self) -> "_Snapshot":
        check_is_fitted(self)
        return self._state

    @property
    def centers_(self) -> np.ndarray:
        """The distinct centres."""
        return self._fitted.cloud.points

    @property
    def multiplicities_(self) -> np.ndarray:
        """The number of points that each centre represents."""
        return np.bincount(self._fitted.cloud.nodes, self._state.counts).astype(np.int64)

    @property
    def graph_(self) -> Graph:
        """The similarity graph of the centres."""
        return self._fitted.data.graph

    @property
    def radius_(self) -> float:
        """An upper bound on the distance from a point to its centre."""
        check_is_fitted(self)
        return max(group.max_distance for group in self._groups.values())

    @property
    def transduction_(self) -> np.ndarray:  # type: ignore[override]
        """The label of each point of the latest batch."""
        codes = select_classes(self._fitted.get_batch_distributions())
        return targets.decode_labels(self.classes_, codes)

    @property
    def label_distributions_(self) -> np.ndarray:  # type: ignore[override]
        """The class distribution of each point of the latest batch."""
        return fill_empty_rows(self._fitted.get_batch_distributions())


class _Snapshot:
    """All groups' centres after a batch. The graph and the solution are computed on first use."""

    def __init__(
        self,
        groups: dict[Any, StreamingCenters],
        rows: dict[Any, np.ndarray],
        classes: np.ndarray,
        config: Recipe,
        regularization: float,
    ) -> None:
        self._classes = classes
        self._config = config
        self._regularization = regularization
        labels = [None, *classes.tolist()]
        sizes = [len(groups[label].points) for label in labels]
        self._points = np.vstack([groups[label].points for label in labels])
        self.counts = np.concatenate([groups[label].counts for label in labels])
        self._codes = np.repeat(np.arange(-1, len(classes)), sizes)
        self._assignments = np.empty(sum(map(len, rows.values())), np.intp)
        for label, start in zip(labels, np.cumsum([0, *sizes]), strict=False):
            if label in rows:
                self._assignments[rows[label]] = start + groups[label].assignments

    @cached_property
    def cloud(self) -> PointCloud:
        return PointCloud(self._points, self._config, metric="euclidean", random_state=0)

    @cached_property
    def data(self) -> GraphInput:
        return GraphInput.of_cloud(self.cloud)

    @cached_property
    def distributions(self) -> np.ndarray:
        targets.require_classes(self._classes)
        multiplicities = np.bincount(self.cloud.nodes, self.counts)
        weights = self.data.graph.adjacency.tocoo()
        scaled = weights.data * (multiplicities[weights.row] * multiplicities[weights.col])
        quantized = Graph.trusted(sp.csr_array((scaled, weights.coords), shape=weights.shape))
        counts = count_labels(self.data, self._codes, len(self._classes))
        return fill_unlabelled_components(
            self.data, solve_harmonic(quantized, counts, self._regularization * multiplicities, DEFAULT_TOL)[1]
        )

    def get_batch_distributions(self) -> np.ndarray:
        return self.distributions[self.cloud.nodes[self._assignments]]
