"""Manifold regularisation (Belkin, Niyogi and Sindhwani 2006): kernel machines that are smooth along the graph."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.svm import LinearSVC

from fiedler.backends.memory import require_memory
from fiedler.graph.checks import check_count, check_positive
from fiedler.graph.graph import Graph
from fiedler.semi_supervised.kernel import KernelClassifier, KernelExpansion, fit_hinge_loss, sample_rows

_MAX_EXACT_POINTS = 2000
_DEFAULT_LANDMARKS = 1000
_MAX_GRAPH_POINTS = 100_000
_MAX_DUAL_LABELS = 5000
_SMOOTHNESS = 100.0


@dataclass(kw_only=True, eq=False, repr=False)
class _ManifoldClassifier(KernelClassifier):
    """With features φ such that f = φw + b and both penalties add up to ‖w‖², a subclass fits a linear model."""

    gamma_ambient: float = 1e-6
    gamma_intrinsic: float | None = None
    n_landmarks: int | None = None

    def _check_parameters(self) -> None:
        check_positive("gamma_ambient", self.gamma_ambient)
        check_positive("gamma_intrinsic", self.gamma_intrinsic, None, 0)
        check_count("n_landmarks", self.n_landmarks, None)

    def _fit_linear(self, features: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _fit_expansion(self, points: Any, codes: np.ndarray, rng: np.random.Generator) -> KernelExpansion:
        n = len(codes)
        labelled = np.flatnonzero(codes >= 0)
        n_landmarks = min(self.n_landmarks or (n if n <= _MAX_EXACT_POINTS else _DEFAULT_LANDMARKS), n)
        n_rows = min(n, _MAX_GRAPH_POINTS) + 2 * len(labelled) + 5 * n_landmarks
        require_memory(8 * n_landmarks * n_rows, f"A kernel on {n_landmarks:,} landmarks", "Reduce n_landmarks.")
        data = self._build_graph_input(
            points if n <= _MAX_GRAPH_POINTS else points[sample_rows(codes, _MAX_GRAPH_POINTS, rng)]
        )
        logging.getLogger(__name__).info("Fitting a kernel on %s landmarks", f"{n_landmarks:,}")
        # A landmark at a label would let f fit it with a spike, so labelled points get no preference.
        landmarks, basis = self._build_orthonormal_basis(points[np.sort(rng.permutation(n)[:n_landmarks])])
        assert data.cloud is not None
        graph = data.graph
        nodes = data.cloud.points
        del data  # frees the search index before the features are allocated
        self.gamma_intrinsic_ = self.gamma_intrinsic
        if self.gamma_intrinsic_ is None:
            self.gamma_intrinsic_ = _SMOOTHNESS / (graph.degrees.sum() or 1)
        energies, directions = np.linalg.eigh(
            _compute_laplacian_form(graph, self._compute_gram(nodes, landmarks, basis))
        )
        basis = basis @ directions / np.sqrt(self.gamma_ambient + self.gamma_intrinsic_ * np.maximum(energies, 0))
        weights, intercepts = self._fit_linear(
            self._compute_gram(points[labelled], landmarks, basis), self._encode_signs(codes[labelled])
        )
        return KernelExpansion(landmarks, basis @ weights, intercepts)

    def _build_orthonormal_basis(self, landmarks: Any) -> tuple[Any, np.ndarray]:
        """Return the landmarks that span the others up to rounding, and the transform to orthonormal kernels."""
        gram = self._compute_gram(landmarks, landmarks)
        factor, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=1e-11 * gram.diagonal().max())
        if rank == 0:
            return landmarks[:1], np.zeros((1, 1))
        return landmarks[order[:rank] - 1], np.triu(scipy.linalg.lapack.dtrtri(factor[:rank, :rank])[0])


def _compute_laplacian_form(graph: Graph, features: np.ndarray) -> np.ndarray:
    """Compute ΦᵀLΦ in chunks of rows."""
    form = np.zeros((features.shape[1],) * 2)
    for start in range(0, len(features), 4096):
        rows = slice(start, start + 4096)
        form += features[rows].T @ (graph.degrees[rows, None] * features[rows] - graph.adjacency[rows] @ features)
    return form


class LaplacianRLS(_ManifoldClassifier):
    """Laplacian regularised least squares.

    For each class against the rest, f minimises the mean of (y - f)² over the labels + γ_A ‖f‖² + γ_I fᵀLf.

    Parameters
    ----------
    gamma_ambient : float, default=1e-6
        γ_A, the penalty on the kernel's norm. The intercept is not penalised.
    gamma_intrinsic : float, default=None
        γ_I. By default 100 divided by the sum of the degrees.
    n_landmarks : int, default=None
        f is a sum of kernels at this many random points: by default all of up to 2,000 points, and otherwise 1,000.
        Above 100,000 points, the graph too is that of a sample.
    kernel : {"rbf", "linear"}, default="rbf"
        "rbf" is exp(-gamma d²).
    gamma : float, default=None
        The coefficient of "rbf". By default 1 / d², for the d below which 5% of the distances lie.
    n_neighbors : int, default=None
        The number of neighbours in the `similarity_graph` of the points.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance in that graph.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    transduction_ : ndarray of shape (n_samples,)
        The predicted label of each fitted point.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The softmax of 2f / m, where m is the fitted points' mean margin of the best class over the average one.
    gamma_ : float
        The kernel coefficient that was used.
    gamma_intrinsic_ : float
        The γ_I that was used.

    References
    ----------
    .. [1] M. Belkin, P. Niyogi and V. Sindhwani, "Manifold regularization: a geometric framework for learning from
       labeled and unlabeled examples", Journal of Machine Learning Research 7, 2006.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> LaplacianRLS(n_neighbors=2).fit(X, ["a", None, None, None, None, "b"]).predict([[3], [9]]).tolist()
    ['a', 'b']
    """

    def _fit_linear(self, features: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.linear_model import Ridge

        model = Ridge(alpha=len(signs), solver="cholesky").fit(features, signs)
        return model.coef_.reshape(signs.shape[1], -1).T, model.intercept_


class LaplacianSVM(_ManifoldClassifier):
    """The Laplacian support vector machine.

    For each class against the rest, f minimises the mean of (1 - y f)₊ over the labels + γ_A ‖f‖² + γ_I fᵀLf.

    Parameters
    ----------
    gamma_ambient : float, default=1e-6
        γ_A, the penalty on the kernel's norm. The intercept is not penalised.
    gamma_intrinsic : float, default=None
        γ_I. By default 100 divided by the sum of the degrees.
    n_landmarks : int, default=None
        f is a sum of kernels at this many random points: by default all of up to 2,000 points, and otherwise 1,000.
        Above 100,000 points, the graph too is that of a sample.
    kernel : {"rbf", "linear"}, default="rbf"
        "rbf" is exp(-gamma d²).
    gamma : float, default=None
        The coefficient of "rbf". By default 1 / d², for the d below which 5% of the distances lie.
    n_neighbors : int, default=None
        The number of neighbours in the `similarity_graph` of the points.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance in that graph.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    transduction_ : ndarray of shape (n_samples,)
        The predicted label of each fitted point.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The softmax of 2f / m, where m is the fitted points' mean margin of the best class over the average one.
    gamma_ : float
        The kernel coefficient that was used.
    gamma_intrinsic_ : float
        The γ_I that was used.

    References
    ----------
    .. [1] M. Belkin, P. Niyogi and V. Sindhwani, "Manifold regularization: a geometric framework for learning from
       labeled and unlabeled examples", Journal of Machine Learning Research 7, 2006.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> LaplacianSVM(n_neighbors=2).fit(X, [3, -1, -1, -1, -1, 8]).transduction_
    array([3, 3, 3, 8, 8, 8])
    """

    def _fit_linear(self, features: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cost = 0.5 / len(signs)
        center = features.mean(axis=0)
        features -= center
        if len(signs) <= _MAX_DUAL_LABELS:
            coefficients, intercepts = fit_hinge_loss(features @ features.T, signs, np.full(len(signs), cost))
            weights = features.T @ coefficients
        else:
            # Its intercept is the weight of a constant feature, which is hardly penalised if that is large.
            svm = LinearSVC(C=cost, loss="hinge", intercept_scaling=20, tol=1e-2, max_iter=10_000, random_state=0)
            fits = [(svm.fit(features, y).coef_[0], svm.intercept_[0]) for y in signs.T]
            weights, intercepts = (np.array(parameters).T for parameters in zip(*fits, strict=True))
        return weights, intercepts - center @ weights
