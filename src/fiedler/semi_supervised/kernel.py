"""The base of the kernel classifiers: f(x) = Σⱼ aⱼ exp(-gamma ‖x - xⱼ‖²) + b for each class against the rest."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances, linear_kernel, rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from fiedler.backends.scale import estimate_center_and_unit
from fiedler.backends.small_search import squared_lengths
from fiedler.graph.checks import check_choice, check_magnitude, check_positive, seed_from
from fiedler.graph.cloud import PointCloud
from fiedler.graph.graph import is_graph
from fiedler.graph.inputs import GraphInput, checked_points
from fiedler.graph.recipe import Recipe
from fiedler.semi_supervised import targets
from fiedler.semi_supervised.base import Classifier

_CHUNK_ROWS = 2048


class KernelExpansion(NamedTuple):
    """The scores are kernel(x, centers) @ coefficients + intercepts."""

    centers: Any
    coefficients: np.ndarray
    intercepts: np.ndarray


@dataclass(kw_only=True, eq=False, repr=False)
class KernelClassifier(Classifier):
    """Base class of the kernel classifiers. A subclass implements `_fit_expansion`."""

    kernel: str = "rbf"
    gamma: float | None = None
    n_neighbors: int | None = None
    metric: str = "euclidean"
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Fit f to partly labelled points.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The points.
        y : array-like of shape (n_samples,) or dict
            The labels, with -1, None or NaN for unlabelled samples, or a mapping from names to labels.

        Returns
        -------
        self
            The fitted classifier.
        """
        if is_graph(X):
            raise TypeError(
                f"{type(self).__name__} needs points, but X is a graph. For a graph, use PoissonClassifier."
            )
        check_choice("kernel", self.kernel, ["rbf", "linear"])
        check_positive("gamma", self.gamma, None)
        self._check_parameters()
        points = checked_points(self, X, reset=True)
        check_magnitude(points)
        self.classes_, codes = targets.encode_labels(y, X, points.shape[0])
        targets.require_classes(self.classes_)
        rng = np.random.default_rng(seed_from(self.random_state))
        subset = points[np.sort(rng.permutation(len(codes))[:500])].astype(np.float64)
        # Distances come from dot products, which lose all digits far from the origin.
        self._origin = 0.0 if sp.issparse(subset) else estimate_center_and_unit(subset)[0]
        self.gamma_ = self.gamma or _estimate_gamma(self._center(subset))
        self._expansion = self._fit_expansion(points, codes, rng)
        scores = _expand_binary_scores(self._compute_scores(points))
        self._margin = float(np.mean(scores.max(axis=1) - scores.mean(axis=1))) or 1.0
        return self._store_results(softmax(scores * (2 / self._margin), axis=1))

    def decision_function(self, X: Any) -> np.ndarray:
        """Evaluate f for each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The points.

        Returns
        -------
        ndarray of shape (n_queries, n_classes) or (n_queries,)
            The scores. With two classes there is one for each point, which is positive for the second class.
        """
        check_is_fitted(self)
        scores = self._compute_scores(checked_points(self, X, reset=False))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _fit_expansion(self, points: Any, codes: np.ndarray, rng: np.random.Generator) -> KernelExpansion:
        raise NotImplementedError

    def _build_graph_input(self, points: Any) -> GraphInput:
        config = Recipe.choose(n_neighbors=self.n_neighbors)
        cloud = PointCloud(points, config, metric=self.metric, random_state=seed_from(self.random_state))
        return GraphInput.of_cloud(cloud)

    def _encode_signs(self, codes: np.ndarray) -> np.ndarray:
        """Return ±1 for each class against the rest. Two classes need one column."""
        n_classes = len(self.classes_)
        first_class = 1 if n_classes == 2 else 0
        return np.where(codes[:, None] == np.arange(first_class, n_classes), 1.0, -1.0)

    def _compute_gram(self, points: Any, centers: Any, coefficients: np.ndarray | None = None) -> np.ndarray:
        """Compute kernel(points, centers) @ coefficients, in chunks of rows."""
        centers = self._center(centers)
        out = np.empty((points.shape[0], centers.shape[0] if coefficients is None else coefficients.shape[1]))
        for start in range(0, len(out), _CHUNK_ROWS):
            rows = self._center(points[start : start + _CHUNK_ROWS])
            block = rbf_kernel(rows, centers, self.gamma_) if self.kernel == "rbf" else linear_kernel(rows, centers)
            out[start : start + _CHUNK_ROWS] = block if coefficients is None else block @ coefficients
        return out

    def _center(self, rows: Any) -> Any:
        return rows - self._origin if np.ndim(self._origin) else rows.astype(np.float64)

    def _compute_scores(self, points: Any) -> np.ndarray:
        centers, coefficients, intercepts = self._expansion
        used = np.flatnonzero(coefficients.any(axis=1)) if coefficients.any() else [0]
        return self._compute_gram(points, centers[used], coefficients[used]) + intercepts

    def _predict_distributions(self, X: Any) -> np.ndarray:
        return softmax(
            _expand_binary_scores(self._compute_scores(checked_points(self, X, reset=False))) * (2 / self._margin),
            axis=1,
        )

    def __sklearn_tags__(self) -> Any:
        """Declare sparse input."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _estimate_gamma(points: Any) -> float:
    """Return 1 over the 5% quantile of the nonzero squared distances, which suits any unit and dimension."""
    squares = euclidean_distances(points, squared=True)
    distinct = squares[squares > 1e-12 * squared_lengths(points)[:, None]]  # above the rounding error
    return float(1 / np.quantile(distinct, 0.05)) if len(distinct) else 1.0


def fit_hinge_loss(gram: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column y of `signs`, fit the a and b of f = gram a + b to minimise ½ aᵀ gram a + Σ cost (1 - y f)₊."""
    coefficients = np.zeros(signs.shape)
    intercepts = np.full(signs.shape[1], -1.0)
    for column in np.flatnonzero(np.ptp(signs, axis=0)):
        svm = SVC(kernel="precomputed", tol=1e-4).fit(gram, signs[:, column], sample_weight=costs)
        coefficients[svm.support_, column] = svm.dual_coef_[0]
        intercepts[column] = svm.intercept_[0]
    return coefficients, intercepts


def sample_rows(
    codes: np.ndarray, size: int, rng: np.random.Generator, candidates: np.ndarray | None = None
) -> np.ndarray:
    """Sample at most `size` row indices. Labelled rows fill up to half, balanced by class, and the rest is random."""
    rows = rng.permutation(len(codes) if candidates is None else candidates)
    labelled = rows[codes[rows] >= 0]
    by_class = labelled[np.argsort(codes[labelled], kind="stable")]
    ranks = np.arange(len(labelled)) - np.searchsorted(codes[by_class], codes[by_class])
    selected = by_class[np.argsort(ranks, kind="stable")[: max(size // 2, codes.max() + 1)]]
    return np.sort(np.append(selected, rows[~np.isin(rows, selected)][: max(size - len(selected), 0)]))


def _expand_binary_scores(scores: np.ndarray) -> np.ndarray:
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
