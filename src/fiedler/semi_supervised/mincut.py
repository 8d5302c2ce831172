"""Minimum cuts between the labels. A node's class is -1 until it is decided."""

from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from fiedler.backends import backend_for
from fiedler.backends.csr import summing
from fiedler.graph.graph import Graph
from fiedler.semi_supervised.base import GraphClassifier
from fiedler.semi_supervised.diffusion import fill_harmonically, find_reachable, order_nodes
from fiedler.semi_supervised.distributions import encode_one_hot, select_classes
from fiedler.semi_supervised.harmonic import DEFAULT_TOL
from fiedler.semi_supervised.st_cuts import MinimumCuts

# Expansion moves stop once they have read this many times the graph's entries.
_MAX_EXPANSION_PASSES = 12


@dataclass(kw_only=True, eq=False, repr=False)
class MinCutClassifier(GraphClassifier):
    """The labelling that keeps the given labels and minimises Σ wᵢⱼ over the edges with yᵢ ≠ yⱼ.

    It is exact for two classes. For k classes the problem is NP-hard: each class takes its minimum cut from all the
    others, which is within 2 - 2/k times the minimum weight. Then one class after another takes the set of unassigned
    nodes that reduces the cut most. Ties between cuts are broken by the harmonic solution. With very few labels the
    minimum cut often isolates one of them.

    Parameters
    ----------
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
        The labels, one-hot encoded.

    References
    ----------
    .. [1] A. Blum and S. Chawla, "Learning from labeled and unlabeled data using graph mincuts", ICML, 2001.
    .. [2] Y. Boykov, O. Veksler and R. Zabih, "Fast approximate energy minimization via graph cuts", IEEE
       Transactions on Pattern Analysis and Machine Intelligence 23(11), 2001.

    Examples
    --------
    >>> from fiedler import Graph
    >>> chain = Graph.from_edges([("a", "b", 0.3), ("b", "c", 0.5), ("c", "d", 0.29)])
    >>> MinCutClassifier().fit(chain, {"a": 0, "d": 1}).transduction_
    array([0, 0, 0, 1])
    """

    def _propagate(self, graph: Graph, counts: np.ndarray) -> np.ndarray:
        n_classes = counts.shape[1]
        classes = select_classes(counts)
        undecided = _UndecidedNodes(
            graph, classes, order_nodes(graph, find_reachable(graph, classes >= 0) & (classes < 0))
        )
        # A cut for each bit of the class index confines every class to its own region (Li and Panigrahi 2020).
        regions = sum(undecided.assign_bit(bit) << bit for bit in range((n_classes - 1).bit_length()))
        classes[undecided.nodes] = regions if n_classes == 2 else undecided.find_isolating_cuts(np.asarray(regions))
        if len(remaining := undecided.nodes[classes[undecided.nodes] < 0]):
            classes[remaining] = _UndecidedNodes(graph, classes, remaining).assign_remaining(
                _MAX_EXPANSION_PASSES * graph.adjacency.nnz
            )
        return encode_one_hot(classes, n_classes)


class _UndecidedNodes:
    """Nodes without a class, with the weights among them and their weights to each class."""

    def __init__(self, graph: Graph, classes: np.ndarray, nodes: np.ndarray) -> None:
        self.graph = graph
        self.classes = classes
        self.nodes = nodes
        self.inner_weights = backend_for(graph.n_nodes, graph.adjacency.nnz).restrict_to(graph.adjacency, nodes)
        self.inner_weights.sort_indices()
        decided = np.flatnonzero(classes >= 0)
        self.class_weights = (summing(classes[decided]).tocsr() @ graph.adjacency[decided])[:, nodes].T.tocoo()

    def assign_bit(self, bit: int) -> np.ndarray:
        """Return that bit of each node's class, by a minimum cut between the classes where it is 0 and 1."""
        cuts = MinimumCuts(self.inner_weights, *self._sum_class_weights((self.class_weights.col >> bit) % 2 == 1))
        if not (is_tied := cuts.max_side & ~cuts.min_side).any():
            return cuts.min_side.astype(np.intp)
        sides = np.where(self.classes < 0, -1, (self.classes >> bit) % 2)
        tied_mask = np.zeros(len(self.classes), bool)
        sides[self.nodes] = cuts.min_side
        tied_mask[self.nodes] = is_tied
        distributions = fill_harmonically(self.graph, encode_one_hot(sides, 2), tied_mask, tol=DEFAULT_TOL)
        preferred = distributions[self.nodes, 1] > 0.5
        return cuts.find_side_containing(preferred).astype(np.intp)

    def find_isolating_cuts(self, regions: np.ndarray) -> np.ndarray:
        """Find each class's minimum cut from all others. It lies in the class's region, so one flow finds them all."""
        within, across = _split_weights(self.inner_weights, regions)
        own, others = self._sum_class_weights(self.class_weights.col == regions[self.class_weights.row])
        is_isolated = MinimumCuts(within, own, others + across.sum(axis=1)).max_side
        return np.where(is_isolated, regions, -1)

    def assign_remaining(self, budget: int) -> np.ndarray:
        """Assign each component to the class with the most weight to it, then apply expansion moves."""
        components = csgraph.connected_components(self.inner_weights, directed=False)[1]
        classes = (summing(components).tocsr() @ self.class_weights).argmax(axis=1).ravel()[components]
        class_totals = self.class_weights.sum(axis=0)
        candidates = np.argsort(-class_totals, kind="stable")[: np.count_nonzero(class_totals)].tolist()
        n_unchanged = 0
        for target in islice(cycle(candidates), budget // (self.inner_weights.nnz + self.class_weights.nnz)):
            moved = self._find_expansion_move(classes, target)
            classes[moved] = target
            n_unchanged = 1 if moved.any() else n_unchanged + 1
            if n_unchanged == len(candidates):
                break
        return classes

    def _find_expansion_move(self, classes: np.ndarray, target: int) -> np.ndarray:
        """Find the nodes whose move to class `target` reduces the cut most (Boykov, Veksler and Zabih 2001)."""
        within, across = _split_weights(self.inner_weights, classes)
        in_target = classes == target
        # An edge between two other classes stays cut unless both endpoints move.
        # So half of its weight stays on the edge, and half joins each endpoint to the source.
        supply = self._sum_class_weights(self.class_weights.col == target)[0] + across @ np.where(in_target, 1, 0.5)
        demand = self._sum_class_weights(self.class_weights.col == classes[self.class_weights.row])[0]
        others = np.flatnonzero(~in_target)
        moved = np.zeros(len(classes), bool)
        moved[others] = MinimumCuts((within + across / 2)[others][:, others], supply[others], demand[others]).min_side
        return moved

    def _sum_class_weights(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's sum over the entries of `class_weights` in `mask`, and over the rest."""
        sums = np.bincount(
            2 * self.class_weights.row.astype(np.intp) + mask.astype(np.intp),
            self.class_weights.data,
            2 * len(self.nodes),
        )
        return sums[1::2].astype(np.float64), sums[::2].astype(np.float64)


def _split_weights(weights: sp.csr_array, groups: np.ndarray) -> tuple[sp.csr_array, sp.csr_array]:
    """Return the weights within groups, and those between groups."""
    within = weights.copy()
    within.data[np.repeat(groups, np.diff(weights.indptr)) != groups[weights.indices]] = 0
    within.eliminate_zeros()
    return within, weights - within
