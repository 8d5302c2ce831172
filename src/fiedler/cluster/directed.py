"""`DirectedClustering`"""

import logging
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from fiedler.backends.blas import serial_blas
from fiedler.cluster.components import sizeable
from fiedler.cluster.eigenbasis import NETWORK_REGULARIZATION
from fiedler.cluster.flows import FlowModel, flow_between, imbalanced_pairs
from fiedler.cluster.hermitian import NetFlow, as_directed
from fiedler.cluster.numbering import by_size
from fiedler.cluster.rounding import Rounder, exactly, unit_rows
from fiedler.graph.checks import check_count, check_positive, seed_from
from fiedler.graph.inputs import GraphInput
from fiedler.linalg.eigen.skew import approximate_skew_eigenpairs, compute_skew_eigenpairs

logger = logging.getLogger(__name__)

_TOL = 1e-3
_EXACT_UP_TO = 200  # nodes
_STEPS, _TRIAL_STEPS = 20, 3  # of refinement; with too many clusters it never settles
_ROUNDS, _CHEAP = 4, 2_000_000  # many vectors have many local optima, so up to this many entries they get more tries
_PATIENCE = 3  # values of k tried beyond the best so far


class DirectedClustering(ClusterMixin, BaseEstimator):
    """Clusters between which the arcs run mostly one way, however dense or thin the links inside them are.

    It runs k-means on the leading eigenvectors of the Hermitian matrix i D^-1/2 (W - Wᵀ) D^-1/2, as Cucuringu, Li, Sun
    and Zanetti proposed in 2020. Then each node moves to the cluster whose flows best explain its own arcs.

    Parameters
    ----------
    n_clusters
        A number, or "auto" for the one that describes the directions most briefly. That is 1 if they look random.
    n_components
        How many complex eigenvectors to use. "auto" takes those above the noise, at least 1 and at most k / 2.
    regularization
        The share of the mean degree that is added to every degree.
    log_weights
        Whether a net flow w counts as log(1 + w / median), so that a few huge ones do not decide everything.
    refine
        Whether to move nodes after k-means.

    Attributes
    ----------
    labels_, n_clusters_, cluster_sizes_
        Clusters are numbered from the largest down. -1 marks nodes with no net flow, and tiny components.
    flow_
        k x k: the weight of the arcs from each cluster to each.
    pairs_
        The pairs of clusters with a net flow, the most imbalanced first. See `Pair`.
    eigenvalues_, noise_level_, n_components_
        The regularised matrix's largest eigenvalues, descending; the largest that random directions would give; and
        the number used. Eigenvalues below that level, other than the first, may come out too low.
    embedding_
        A row of length 1 for each node, with two real columns for each eigenvector used.

    Examples
    --------
    >>> from fiedler.generators import directed_block_model
    >>> model = DirectedClustering().fit(directed_block_model([50, 40, 30], 0.3, 0.3))
    >>> model.cluster_sizes_.tolist()
    [50, 40, 30]
    >>> sorted((pair.source, pair.target, pair.imbalance) for pair in model.pairs_)
    [(0, 1, 0.5), (1, 2, 0.5), (2, 0, 0.5)]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        n_components: int | str = "auto",
        regularization: float = NETWORK_REGULARIZATION,
        log_weights: bool = True,
        refine: bool = True,
        max_clusters: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.regularization = regularization
        self.log_weights = log_weights
        self.refine = refine
        self.max_clusters = max_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a directed graph, or a square matrix whose entry (i, j) is the arc from i to j. `y` is ignored."""
        check_count("n_clusters", self.n_clusters, "auto")
        check_count("n_components", self.n_components, "auto")
        check_count("max_clusters", self.max_clusters)
        check_positive("regularization", self.regularization, 0)
        graph, seed = as_directed(X), seed_from(self.random_state)
        k = None if self.n_clusters == "auto" else int(self.n_clusters)
        flow = NetFlow.of(graph, log_weights=self.log_weights)
        core = _core(flow, k or 2)
        flow = flow if len(core) == graph.n_nodes else flow.among(core)
        with serial_blas():
            vectors = self._eigenvectors(flow, k, seed)
            core_labels = self._round(flow, vectors, k, seed)

        labels, k = np.full(graph.n_nodes, -1), int(core_labels.max()) + 1
        labels[core] = core_labels
        self.graph_, self.n_clusters_ = graph, k
        self.labels_ = by_size(labels, GraphInput.of_graph(graph), k)
        self.cluster_sizes_ = np.bincount(self.labels_ + 1)[1:]
        self.embedding_ = np.zeros((graph.n_nodes, vectors.shape[1]))
        self.embedding_[core] = unit_rows(vectors)
        self.flow_ = flow_between(graph.adjacency, self.labels_, k)
        self.pairs_ = imbalanced_pairs(self.flow_)
        return self

    def _eigenvectors(self, flow: NetFlow, k: int | None, seed: int) -> np.ndarray:
        degrees, automatic = flow.links.degrees, self.n_components == "auto"
        mass = degrees + self.regularization * degrees.mean()
        # Flows among k clusters make a skew-symmetric k x k matrix, which has at most k / 2 pairs of eigenvalues.
        most = min(max((k or self.max_clusters) // 2, 1) if automatic else int(self.n_components), len(mass) // 2)
        count, self.noise_level_ = min(most, 2) if automatic else most, flow.noise_level(mass)
        while True:
            logger.info("Finding %d Hermitian eigenpairs", count)
            values = vectors = np.zeros(1)
            if automatic and len(mass) > max(_EXACT_UP_TO, 20 * count) and self.noise_level_ < 1:
                values, vectors = approximate_skew_eigenpairs(
                    flow.signed, mass, 2 * count, self.noise_level_, seed=seed
                )
            if values[0] <= self.noise_level_:
                found = compute_skew_eigenpairs(flow.signed, mass, 2 * count, tol=_TOL, seed=seed)
                values, vectors = found.values, found.vectors
            self.eigenvalues_ = values[::2]
            above = int(np.count_nonzero(self.eigenvalues_ > self.noise_level_))
            if count == most or above < count:
                break
            count = min(3 * count, most)
        self.n_components_ = max(above, 1) if automatic else count
        return vectors[:, : 2 * self.n_components_] * np.sqrt(mass / mass.sum())[:, None]

    def _round(self, flow: NetFlow, vectors: np.ndarray, k: int | None, seed: int) -> np.ndarray:
        model, rounder, width = FlowModel(flow), Rounder(vectors, n_init=5, random_state=seed), self.n_components_
        # An eigenvector close to the noise is mostly noise: this is its correlation with the signal.
        excess = np.sqrt(np.maximum(1 - (self.noise_level_ / np.maximum(self.eigenvalues_, 1e-100)) ** 2, 0.01))
        trust = np.repeat(np.sqrt(2 * excess / (1 + excess)), 2)

        def labels_for(count: int, n_vectors: int = width, steps: int = _STEPS) -> np.ndarray:
            logger.info("Trying %d clusters", count)
            labels = exactly(count, rounder.kmeans(count, trust[: 2 * n_vectors]), vectors)
            return model.refined(labels, count, steps) if self.refine else labels

        stands_out = self.eigenvalues_[0] > self.noise_level_
        if k is not None:
            # Real arcs are not independent, which lifts some eigenvalues above the noise. So fewer are tried too.
            fewer = {2, (width + 1) // 2} if width > 2 and self.n_components == "auto" else set()
            n_rounds = _ROUNDS if fewer and flow.signed.nnz <= _CHEAP else 1
            labels = model.most_imbalanced([labels_for(k, count) for count in sorted(fewer | {width}) * n_rounds], k)
            if k > 1 and not stands_out and model.saving(labels, k) <= 0:
                warnings.warn("Random directions would give flows as strong as these clusters show.", stacklevel=3)
            return labels
        best, best_k, best_saving = np.zeros(len(vectors), np.intp), 1, -np.inf if stands_out else 0.0
        for count in range(2, min(self.max_clusters, len(vectors)) + 1):
            if count > max(best_k, 2 * width) + _PATIENCE:
                break
            if (saving := model.saving(labels := labels_for(count, steps=_TRIAL_STEPS), count)) > best_saving:
                best, best_k, best_saving = labels, count, saving
        return model.refined(best, best_k, _STEPS) if self.refine else best


def _core(flow: NetFlow, k: int) -> np.ndarray:
    """The nodes that have a net flow and are not in a speck."""
    components = flow.links.components
    sizes = np.bincount(components)
    sizes = sizes[sizes > 1]
    if k > sizes.sum():
        raise ValueError(f"n_clusters={k} is more than the {sizes.sum()} nodes that have a net flow. Ask for fewer.")
    return np.flatnonzero(np.isin(components, np.flatnonzero(sizeable(sizes, sizes, k))))
