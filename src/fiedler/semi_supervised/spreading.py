"""scikit-learn's two graph models, with its parameters, solved rather than iterated."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.graph.checks import check_choice, check_positive
from fiedler.graph.graph import Graph, is_graph
from fiedler.graph.inputs import GraphInput, copy_fitted_points, graph_input, undirected_graph
from fiedler.semi_supervised.base import TransductiveClassifier
from fiedler.semi_supervised.diffusion import find_reachable, solve_decaying
from fiedler.semi_supervised.distributions import sum_rows
from fiedler.semi_supervised.harmonic import DEFAULT_TOL, measure_label_distance, solve_harmonic

_KERNELS: dict[str, dict[str, Any]] = {
    "auto": {"affinity": "auto"},
    "rbf": {"affinity": "rbf", "gamma": 20},
    "knn": {"affinity": "nearest_neighbors", "n_neighbors": 7},
    "precomputed": {"affinity": "precomputed"},
}


@dataclass(eq=False, repr=False)
class LabelPropagation(TransductiveClassifier):
    """The limit of f ← D⁻¹W f with the labels held fixed, which is the harmonic solution.

    Parameters
    ----------
    kernel : {"auto", "rbf", "knn", "precomputed"} or callable, default="auto"
        "auto" is `similarity_graph`, or "rbf" if `gamma` is given. "rbf" is exp(-gamma d²) between all pairs. "knn"
        joins each point to its neighbours, averaged over both directions. With "precomputed", X is an adjacency
        matrix. A callable takes two sets of points and returns their weights.
    gamma : float, default=None
        The coefficient of "rbf", by default 20.
    n_neighbors : int, default=None
        The number of neighbours. For "knn" it includes the point itself, and is 7 by default.
    max_iter : int, default=None
        Ignored. Accepted for compatibility with scikit-learn.
    tol : float, default=1e-4
        The absolute tolerance of a score. It is clipped to the range from 1e-8 to 1e-4.
    n_jobs : int, default=None
        Ignored. Accepted for compatibility with scikit-learn.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between points.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.
    device : {"cpu", "cuda"}, default=None
        Where to compute. By default, where X is.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    transduction_ : ndarray of shape (n_samples,)
        The label of each sample. A node of a graph with no path to a label gets -1, or None among strings.
    reached_ : ndarray of shape (n_samples,)
        Whether a path joins each sample to a label.
    graph_ : Graph
        The graph, with a node for each sample.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The rows of f, scaled to sum to 1.
    n_iter_ : int
        Always 1.

    References
    ----------
    .. [1] X. Zhu and Z. Ghahramani, "Learning from labeled and unlabeled data with label propagation", Technical
       Report CMU-CALD-02-107, Carnegie Mellon University, 2002.

    Examples
    --------
    >>> LabelPropagation(n_neighbors=2).fit([[0], [1], [2], [10], [11], [12]], [7, -1, -1, -1, -1, 9]).transduction_
    array([7, 7, 7, 9, 9, 9])
    """

    kernel: str | Callable[[Any, Any], Any] = "auto"
    _: KW_ONLY
    gamma: float | None = None
    n_neighbors: int | None = None
    max_iter: int | None = None
    tol: float = DEFAULT_TOL
    n_jobs: int | None = None
    metric: str = "euclidean"
    random_state: Any = 0
    device: str | None = None

    @property
    def n_iter_(self) -> int:
        """Always 1, for the one system that is solved."""
        return int(self.graph_ is not None)

    @property
    def _tol(self) -> float:
        return float(np.clip(self.tol, 1e-8, DEFAULT_TOL))

    def _check_parameters(self) -> None:
        check_positive("tol", self.tol, 0)
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, _KERNELS)

    def _build_graph_input(self, X: Any) -> GraphInput:
        if callable(self.kernel) and not is_graph(X):
            points = copy_fitted_points(self, X, resident=False, device=None)
            data = GraphInput.of_graph(
                undirected_graph(self.kernel(points, points)).to(self.device),
                partial(_compute_kernel_weights, self.kernel, points),
            )
            data.from_points = True
            return data
        options = _KERNELS["auto" if callable(self.kernel) else self.kernel]
        overrides = {name: value for name in ("gamma", "n_neighbors") if (value := getattr(self, name)) is not None}
        shared = {name: getattr(self, name) for name in ("metric", "random_state", "device")}
        return graph_input(self, X, **options | overrides, **shared)

    def _propagate(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        return solve_harmonic(graph, counts, 0.0, self._tol)[1]


@dataclass(kw_only=True, eq=False, repr=False)
class LabelSpreading(LabelPropagation):
    """The limit of f ← α D^-1/2 W D^-1/2 f + (1 - α) y.

    Parameters
    ----------
    alpha : float, default=None
        Between 0 and 1. The larger it is, the farther a label propagates and the more easily it is overridden.
        By default h² / (h² + 1), where h is the median number of edges to a label, or scikit-learn's 0.2 if `kernel`
        or `gamma` is given.
    kernel : {"auto", "rbf", "knn", "precomputed"} or callable, default="auto"
        "auto" is `similarity_graph`, or "rbf" if `gamma` is given. "rbf" is exp(-gamma d²) between all pairs. "knn"
        joins each point to its neighbours, averaged over both directions. With "precomputed", X is an adjacency
        matrix. A callable takes two sets of points and returns their weights.
    gamma : float, default=None
        The coefficient of "rbf", by default 20.
    n_neighbors : int, default=None
        The number of neighbours. For "knn" it includes the point itself, and is 7 by default.
    max_iter : int, default=None
        Ignored. Accepted for compatibility with scikit-learn.
    tol : float, default=1e-4
        The absolute tolerance of a score. It is clipped to the range from 1e-8 to 1e-4.
    n_jobs : int, default=None
        Ignored. Accepted for compatibility with scikit-learn.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between points.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.
    device : {"cpu", "cuda"}, default=None
        Where to compute. By default, where X is.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    transduction_ : ndarray of shape (n_samples,)
        The label of each sample. A node of a graph with no path to a label gets -1, or None among strings.
    reached_ : ndarray of shape (n_samples,)
        Whether a path joins each sample to a label.
    graph_ : Graph
        The graph, with a node for each sample.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The rows of f, scaled to sum to 1.
    n_iter_ : int
        Always 1.

    References
    ----------
    .. [1] D. Zhou, O. Bousquet, T. N. Lal, J. Weston and B. Schölkopf, "Learning with local and global
       consistency", NIPS, 2003.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> LabelSpreading().fit(path(6), {0: "a", 5: "b"}).transduction_.tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    alpha: float | None = None

    _keeps_given_labels = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_positive("alpha", self.alpha, None)
        if self.alpha and self.alpha >= 1:
            raise ValueError(f"alpha must be below 1, not {self.alpha!r}.")

    def _propagate(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        labelled = sum_rows(counts) > 0
        unknown = find_reachable(graph, labelled)
        alpha = self.alpha or 0.2
        if self.alpha is None and self.kernel == "auto" and self.gamma is None:
            # A much longer walk is independent of its start, and predicts the class with the most labels everywhere.
            steps = measure_label_distance(graph, labelled, unknown) ** 2
            alpha = steps / (steps + 1)
        # This system's solution is D^-1/2 f, up to a factor, and has the same distributions.
        degrees = np.where(graph.degrees > 0, graph.degrees, graph.degrees.max() or 1)
        diagonal_shift = (1 / alpha - 1) * degrees
        sources = np.sqrt(degrees)[:, None] * np.sqrt(degrees.max()) * counts
        return solve_decaying(graph, np.zeros_like(counts), unknown, diagonal_shift, sources, tol=self._tol)


def _compute_kernel_weights(kernel: Callable[[Any, Any], Any], points: Any, queries: Any) -> sp.csr_array:
    return sp.csr_array(kernel(points, queries).T)
