"""Harmonic functions: each unlabelled node is the weighted mean of its neighbours."""

from dataclasses import dataclass

import numpy as np

from fiedler.graph.checks import check_positive
from fiedler.graph.graph import Graph
from fiedler.semi_supervised.base import GraphClassifier
from fiedler.semi_supervised.diffusion import fill_harmonically, find_reachable, solve_decaying
from fiedler.semi_supervised.distributions import normalize_rows, sum_rows

DEFAULT_TOL = 1e-4


def solve_harmonic(
    graph: Graph, counts: np.ndarray, diagonal_shift: np.ndarray | float, tol: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the solution f of (L_uu + diag(diagonal_shift)) f_u = W_ul y_l, and its rows as distributions."""
    labelled = sum_rows(counts) > 0
    scores = normalize_rows(counts)
    unknown = find_reachable(graph, labelled) & ~labelled
    if not np.any(diagonal_shift):
        return scores, fill_harmonically(graph, scores, unknown, tol=tol)
    return scores, solve_decaying(
        graph, scores, unknown, diagonal_shift + np.zeros(graph.n_nodes), np.zeros_like(scores), tol=tol
    )


def measure_label_distance(graph: Graph, labelled: np.ndarray, reached: np.ndarray) -> float:
    """Return the median number of edges from a reachable node to the nearest label, and at least 1."""
    subgraph = graph if reached.all() else graph.subgraph(reached)
    return max(subgraph.backend.median_hops(subgraph.weights, np.flatnonzero(labelled[reached])), 1)


def check_tol(tol: float) -> None:
    """Raise ValueError unless 0 < tol ≤ 0.01."""
    check_positive("tol", tol)
    if tol > 0.01:
        raise ValueError(f"tol must be at most 0.01, not {tol!r}.")


@dataclass(kw_only=True, eq=False, repr=False)
class HarmonicClassifier(GraphClassifier):
    """The harmonic solution: (L_uu + γI) f_u = W_ul y_l, for the unlabelled nodes u and the labelled nodes l.

    With γ = 0, f is the probability that a random walk meets each class's labels first. It needs more than a few
    labels on large data in many dimensions, where `PoissonClassifier` is more accurate.

    Parameters
    ----------
    regularization : float, default=0.0
        γ. Above 0, a label's influence decays with distance.
    tol : float, default=1e-4
        The absolute tolerance of a score, at most 0.01.
    affinity : str or callable, default="auto"
        How points become a graph, as in `SpectralClustering`. With "precomputed", X is an adjacency matrix.
    n_neighbors : int, default=None
        The number of neighbours of each point. By default as in `similarity_graph`.
    gamma : float, default=None
        The kernel's coefficient. With affinity "auto" it selects "rbf", exp(-gamma d²).
    sigma : float, default=None
        The width of Gaussian weights exp(-d² / 2σ²).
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

    References
    ----------
    .. [1] X. Zhu, Z. Ghahramani and J. Lafferty, "Semi-supervised learning using Gaussian fields and harmonic
       functions", ICML, 2003.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> HarmonicClassifier().fit(path(5), {0: "a", 4: "b"}).label_distributions_[:, 1].round(6)
    array([0.  , 0.25, 0.5 , 0.75, 1.  ])
    """

    regularization: float = 0.0
    tol: float = DEFAULT_TOL

    def _check_parameters(self) -> None:
        check_positive("regularization", self.regularization, 0)
        check_tol(self.tol)

    def _propagate(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        return solve_harmonic(graph, counts, self.regularization, self.tol)[1]


@dataclass(kw_only=True, eq=False, repr=False)
class SoftHarmonicClassifier(HarmonicClassifier):
    """The harmonic solution for labels that may be wrong: (L + γI + C) f = C y, with C diagonal.

    Parameters
    ----------
    label_weight : float, default=None
        C at a labelled node. By default a tenth of the node's degree, so that its neighbours can override the label.
    unlabelled_weight : float, default=0.0
        C at the other nodes, where y is 0.
    regularization : float or "auto", default="auto"
        γ. "auto" is the mean degree times min(0.03, 0.1 / h²), where h is the median number of edges to a label.
        With 0 and few labels, the class with the most labels can be predicted everywhere.
    tol : float, default=1e-4
        The absolute tolerance of a score, at most 0.01.
    affinity : str or callable, default="auto"
        How points become a graph, as in `SpectralClustering`. With "precomputed", X is an adjacency matrix.
    n_neighbors : int, default=None
        The number of neighbours of each point. By default as in `similarity_graph`.
    gamma : float, default=None
        The kernel's coefficient. With affinity "auto" it selects "rbf", exp(-gamma d²).
    sigma : float, default=None
        The width of Gaussian weights exp(-d² / 2σ²).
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

    References
    ----------
    .. [1] M. Belkin, I. Matveeva and P. Niyogi, "Regularization and semi-supervised learning on large graphs",
       COLT, 2004.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> SoftHarmonicClassifier().fit(path(24), [0, 0, 0, 1] + [0] * 8 + [1] * 12).transduction_[:6]
    array([0, 0, 0, 0, 0, 0])
    """

    regularization: float | str = "auto"  # type: ignore[assignment]
    label_weight: float | None = None
    unlabelled_weight: float = 0.0

    _keeps_given_labels = False

    def _check_parameters(self) -> None:
        check_positive("regularization", self.regularization, "auto", 0)
        check_tol(self.tol)
        check_positive("label_weight", self.label_weight, None)
        check_positive("unlabelled_weight", self.unlabelled_weight, 0)

    def _propagate(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        labelled = sum_rows(counts) > 0
        scores = np.zeros_like(counts)
        class_weights = counts * (self.label_weight or np.where(graph.degrees > 0, graph.degrees / 10, 1)[:, None])
        unknown = find_reachable(graph, labelled)
        regularization = self.regularization
        if isinstance(regularization, str):
            fraction = min(0.03, 0.1 / measure_label_distance(graph, labelled, unknown) ** 2)
            regularization = fraction * float(graph.degrees.mean())
        diagonal_shift = regularization + np.where(labelled, 0, self.unlabelled_weight)
        if not diagonal_shift.any():
            return fill_harmonically(graph, scores, unknown, tol=self.tol, class_weights=class_weights)
        return solve_decaying(
            graph, scores, unknown, diagonal_shift + sum_rows(class_weights), class_weights, tol=self.tol
        )
