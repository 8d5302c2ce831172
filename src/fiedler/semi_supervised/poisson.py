"""Poisson learning: labels are sources and sinks, not boundary values, so a few are enough."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fiedler.backends.protocol import Block
from fiedler.backends.resident import look_up
from fiedler.graph.checks import check_positive
from fiedler.graph.graph import Graph
from fiedler.linalg.cg import LinearSolution, LinearSystem
from fiedler.semi_supervised.base import GraphClassifier
from fiedler.semi_supervised.diffusion import choose_solver_tol, fill_harmonically, order_nodes
from fiedler.semi_supervised.distributions import encode_one_hot, normalize_rows, sum_rows
from fiedler.semi_supervised.harmonic import DEFAULT_TOL, check_tol
from fiedler.semi_supervised.rare_classes import find_rare_classes, measure_thresholds, subtract_thresholds

# The automatic screening, as a multiple of the square root of the fraction of nodes that have a label.
_SCREENING_SCALE = 0.03
# It is at most this over the square of the median number of steps to a label.
_MAX_DECAY = 0.3
# The second solve is screened this much more.
_REFINEMENT_SCREENING = 4.0
# A node of lower degree is filled in afterwards.
_MIN_DEGREE = 1e-40
# The fraction of nodes whose scores may stay below the solver's error, to be filled in afterwards.
_UNRESOLVED_FRACTION = 0.01


@dataclass(kw_only=True, eq=False, repr=False)
class PoissonClassifier(GraphClassifier):
    """Poisson learning: (L + sD) u = y - ȳ at the labels, and 0 elsewhere.

    ȳ is the mean label of each component, where only the classes that have a label in it can be predicted.
    Where u has decayed below the solver's error, the predictions are filled in harmonically. Given labels are kept.

    Parameters
    ----------
    screening : float or "auto", default="auto"
        s, which limits a label's influence to about 1/√s edges. "auto" fits that to the spacing of the labels.
    refine : bool, default=True
        Solve once more with every node as a source of its predicted class, which moves class boundaries to sparse
        cuts. Before that, a class whose labels all lie in a small cluster is restricted to it.
        With `screening=0, refine=False` this is the published method.
    tol : float, default=1e-3
        The relative tolerance of u, at most 0.01.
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
        The softmax of 3u / m, where m is the mean highest score in the component.

    References
    ----------
    .. [1] J. Calder, B. Cook, M. Thorpe and D. Slepčev, "Poisson learning: graph based semi-supervised learning at
       very low label rates", ICML, 2020.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> PoissonClassifier().fit(path(6), {0: "a", 5: "b"}).transduction_.tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    screening: float | str = "auto"
    refine: bool = True
    tol: float = 1e-3

    def _check_parameters(self) -> None:
        check_positive("screening", self.screening, "auto", 0)
        check_tol(self.tol)

    def _propagate(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        components = graph.traversal.labels
        component_counts = _sum_by_component(graph, counts)
        is_multiclass = (np.count_nonzero(component_counts, axis=1) > 1)[components] & (graph.degrees > 0)
        nodes = order_nodes(graph, is_multiclass)
        if np.array_equal(nodes, np.arange(graph.n_nodes)):
            return self._solve_multiclass(graph, counts)
        distributions = look_up(graph.backend, normalize_rows(component_counts), components)
        if len(nodes):
            distributions[nodes] = self._solve_multiclass(graph.subgraph(nodes), counts[nodes])
        return distributions

    def _solve_multiclass(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        """Return the distributions on a graph in which every component has labels of several classes."""
        problem = _PoissonProblem(graph, counts, self.tol)
        automatic = _choose_screening(graph, problem.labelled)
        screening = automatic if self.screening == "auto" else self.screening
        solve_first = partial(problem.solve_potential, screening=np.full(graph.n_nodes, float(screening)))
        if not self.refine:
            return problem.compute_distributions(solve_first(problem.center_sources(counts)))
        scores = solve_first(problem.center_sources(counts))
        screening = float(screening or automatic)
        rare_cores = find_rare_classes(graph, scores, problem.labelled, partial(problem.diffuse, screening=screening))
        predicted = subtract_thresholds(graph, scores, rare_cores).argmax(axis=1)
        del scores  # with many classes, each of these blocks is large
        scores = problem.solve_refined(predicted, _REFINEMENT_SCREENING * screening)
        return problem.compute_distributions(subtract_thresholds(graph, scores, measure_thresholds(scores, rare_cores)))


def _choose_screening(graph: Graph, labelled: np.ndarray) -> float:
    """Choose s so that its radius grows as labels get fewer, and covers the median distance to a label."""
    screening = _SCREENING_SCALE * (len(labelled) / graph.n_nodes) ** 0.5
    if screening * (2 * graph.traversal.depth) ** 2 <= _MAX_DECAY:  # no node is far enough to matter
        return screening
    return min(screening, _MAX_DECAY / max(graph.backend.median_hops(graph.weights, labelled), 1) ** 2)


def _sum_by_component(graph: Graph, scores: Block) -> np.ndarray:
    """Sum the rows of each component."""
    return graph.backend.group_sums(scores, graph.traversal.labels, graph.n_components)


def _compute_row_norms(block: Block) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", block, block))


class _PoissonProblem:
    """Signed class scores on a graph. A class with no label in a component scores -∞ there."""

    def __init__(self, graph: Graph, counts: np.ndarray, tol: float) -> None:
        self.graph = graph
        self.tol = choose_solver_tol(graph, tol)
        self.weights = graph.weights
        self.degrees = graph.degrees
        if not 1e-10 < (unit := graph.degrees.max()) < 1e10:
            self.weights = graph.backend.reweighted(lambda shard: shard.data / unit, self.weights)
            self.degrees = graph.degrees / unit
        self.labelled = np.flatnonzero(sum_rows(counts))
        self.given_distributions = normalize_rows(counts[self.labelled])
        self.sum_by_component = partial(_sum_by_component, graph)
        self.class_offsets = np.where(self.sum_by_component(counts) > 0, 0, -np.inf)

    def expand_to_nodes(self, by_component: np.ndarray) -> np.ndarray:
        if len(by_component) == 1:
            return by_component
        return look_up(self.graph.backend, by_component, self.graph.traversal.labels)

    def center_sources(self, scores: np.ndarray) -> np.ndarray:
        """Subtract from each row its total, split among the classes as in its component. Columns then sum to 0."""
        expected = look_up(
            self.graph.backend, normalize_rows(self.sum_by_component(scores)), self.graph.traversal.labels
        )
        expected *= sum_rows(scores)[:, None]
        return np.subtract(scores, expected, out=expected)

    def solve_potential(self, sources: np.ndarray, screening: np.ndarray) -> np.ndarray:
        """Solve (L + diag(screening) D) u = sources. Given labels score highest, and unresolved rows are filled in."""
        scores, residuals, error = self._solve(sources, screening)
        norms = _compute_row_norms(scores)
        is_unresolved = norms <= 3 * error + 10 * _compute_row_norms(residuals)
        is_unresolved |= self.degrees < _MIN_DEGREE
        scores += self.expand_to_nodes(self.class_offsets)
        is_unresolved[self.labelled] = False
        peaks = np.maximum(scores[self.labelled].max(axis=1, keepdims=True), error)
        scores[self.labelled] = np.where(self.given_distributions > 0, peaks * self.given_distributions, -np.inf)
        if is_unresolved.any():
            indicators = encode_one_hot(scores.argmax(axis=1), scores.shape[1], self.graph.backend)
            filled = fill_harmonically(self.graph, indicators, is_unresolved, tol=DEFAULT_TOL)[is_unresolved]
            scores[is_unresolved] = np.where(filled > 0, filled * max(error, 1e-9 * np.median(norms)), -np.inf)
        return scores

    def diffuse(self, source_sets: list[np.ndarray], screening: float) -> Block:
        """Return the potential of unit sources on each set of nodes, less its mean."""
        sources = self.graph.backend.zeros(self.graph.n_nodes, len(source_sets))
        for column, nodes in enumerate(source_sets):
            sources[nodes, column] = 1.0
        sources -= self.degrees[:, None] * self.expand_to_nodes(self.sum_by_component(sources) / self._volumes)
        return self._solve(sources, np.full(self.graph.n_nodes, screening))[0]

    @cached_property
    def _volumes(self) -> np.ndarray:
        return np.bincount(self.graph.traversal.labels, np.maximum(self.degrees, _MIN_DEGREE))[:, None]

    def _solve(self, sources: Block, screening: np.ndarray) -> tuple[Block, Block, float]:
        """Return the scores, their residuals, and a bound on their root mean square error.

        The peaks at the labels hold most of the energy that `tol` refers to. So the solve goes on until the error
        is below nearly all scores.
        """
        degrees = np.maximum(self.degrees, _MIN_DEGREE)
        diagonal_shift = screening * degrees + (degrees - self.degrees)
        if singular := screening.max() < 1e-12:
            # The sources sum to 0, so shifting the diagonal at one node of each component only fixes the free constant.
            heaviest_first = np.argsort(-degrees)
            roots = heaviest_first[np.unique(self.graph.traversal.labels[heaviest_first], return_index=True)[1]]
            diagonal_shift[roots] = degrees[roots]

        def center(scores: Block) -> Block:
            if not singular:
                return scores
            return scores - self.expand_to_nodes(self.sum_by_component(degrees[:, None] * scores) / self._volumes)

        def bound_error(solution: LinearSolution) -> float:
            return solution.tol * np.sqrt(abs(np.einsum("ij,ij->", solution.values, sources)) / diagonal_shift.sum())

        def measure_error_ratio(solution: LinearSolution) -> float:
            small_score = np.quantile(_compute_row_norms(center(solution.values)), _UNRESOLVED_FRACTION)
            return 3 * bound_error(solution) / small_score if small_score else np.inf

        system = LinearSystem(self.weights, diagonal_shift, sources.shape[1], depth=self.graph.traversal.depth)
        solution = system.solve_until(sources, measure_error_ratio, tol=self.tol)
        return center(solution.values), solution.residuals, bound_error(solution)

    def solve_refined(self, predicted: np.ndarray, screening: float) -> np.ndarray:
        """Return the potential of a source at every node, of the class that is predicted for it."""
        indicators = encode_one_hot(predicted, self.given_distributions.shape[1], self.graph.backend)
        indicators *= self.degrees[:, None]
        volumes = self.sum_by_component(indicators)
        # Dividing by the volume would even out the classes' sizes, and not dividing would let the largest grow.
        scales = np.where(volumes > 0, np.maximum(volumes, _MIN_DEGREE) ** -0.5, 0)
        sources = self.center_sources(indicators)
        screenings = np.full(len(indicators), screening)
        sources *= self.expand_to_nodes(screening * scales)
        del indicators  # with many classes, each of these blocks is large
        # The labels get a large screening, so that no class boundary moves past one.
        label_weights = self.degrees[self.labelled] * scales.max(axis=1)[self.graph.traversal.labels[self.labelled]]
        sources[self.labelled] = label_weights[:, None] * (self.given_distributions - 1 / sources.shape[1])
        screenings[self.labelled] = 1
        return self.solve_potential(sources, screenings)

    def compute_distributions(self, scores: np.ndarray) -> np.ndarray:
        best = np.take_along_axis(scores, scores.argmax(axis=1)[:, None], axis=1)
        mean_best = self.sum_by_component(np.abs(best)) / np.bincount(self.graph.traversal.labels)[:, None]
        scores -= best
        scores *= self.expand_to_nodes(3 / mean_best)
        distributions = normalize_rows(np.exp(scores, out=scores))
        distributions[self.labelled] = self.given_distributions
        return distributions
