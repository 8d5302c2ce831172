"""`TemporalClustering`"""

import logging
from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from fiedler.backends.blas import serial_blas
from fiedler.cluster.changes import ChangeDetector
from fiedler.cluster.damping import damped
from fiedler.cluster.history import History, unchanged_share
from fiedler.cluster.partition import Settings
from fiedler.cluster.rounding import unit_rows
from fiedler.cluster.tracking import Clusters, followed, from_scratch, inherited_ids
from fiedler.graph.checks import check_count, seed_from
from fiedler.graph.graph import Graph, is_graph
from fiedler.graph.inputs import undirected_graph
from fiedler.graph.spectrum import Spectrum, spectrum

logger = logging.getLogger(__name__)

_DECAY = 0.95
_SNAPSHOT = 0.3  # the share of new or changed edges below which a window is the graph's state, and no sample of it
_SMALL_CHANGE = 0.1  # of the weight in memory: after a larger one, a warm start could miss a new cluster


class TemporalClustering(ClusterMixin, BaseEstimator):
    """Clusters that are followed through the windows of a changing graph, under ids that stay put.

    Window t is clustered as Sₜ = decay × Sₜ₋₁ + Wₜ. Nodes are matched by name, and may come and go.

    Parameters
    ----------
    n_clusters
        A number, or "auto" to let it change with the graph.
    decay
        From 0, for no memory, to 1. "auto" is 0.95, with two exceptions. Nodes that have clearly changed cluster lose
        their past at once. And a window that mostly repeats the last one is a snapshot, which needs no smoothing.
    log_weights
        Whether a weight w counts as log(1 + w / median) of its window, so that no pair and no window dominates.

    Attributes
    ----------
    labels_, names_
        The cluster id and the name of each node of the last window. -1 marks nodes with no edge in memory, and tiny
        components. With "auto", a new cluster gets an id that was never used, so the ids may have gaps.
    n_clusters_, cluster_ids_
        The clusters in memory, including any whose members are all away.
    changed_
        Of each node of the last window, whether it had another id before.
    eigenvalues_, embedding_
        Those of Sₜ, with a row of length 1 for each node of the last window.
    graph_, n_windows_
        Sₜ, among all the nodes in memory, and the number of windows so far.

    Examples
    --------
    >>> model = TemporalClustering(2)
    >>> model.partial_fit(Graph.from_edges([("a", "b"), ("b", "c"), ("x", "y")])).labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> model.partial_fit(Graph.from_edges([("z", "x"), ("a", "c")])).labels_.tolist()
    [1, 1, 0, 0]
    """

    cluster_ids_: np.ndarray
    n_windows_: int
    _clusters: Clusters
    _first_unused: int
    _settings: Settings
    _spectrum: Spectrum | None

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        decay: float | str = "auto",
        log_weights: bool = True,
        max_clusters: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.decay = decay
        self.log_weights = log_weights
        self.max_clusters = max_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget all, and go through a sequence of windows, or one. `y` is ignored."""
        one = is_graph(X) or getattr(X, "ndim", 0) == 2 or not isinstance(X, Iterable)
        self._start()
        for window in [X] if one else X:
            self.partial_fit(window)
        if self.n_windows_ == 0:
            raise ValueError("There are no windows. Give at least one graph.")
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take in the next window: a graph or an adjacency matrix. `y` is ignored."""
        check_count("n_clusters", self.n_clusters, "auto")
        check_count("max_clusters", self.max_clusters)
        if self.decay != "auto" and not (isinstance(self.decay, Real) and 0 <= float(self.decay) <= 1):
            raise ValueError(f"decay must be 'auto' or a number from 0 to 1, not {self.decay!r}.")
        graph = undirected_graph(X)
        if not hasattr(self, "n_windows_"):
            self._start()
        places, old_numbers = self._history.admit(graph)
        before = self._clusters if old_numbers is None else self._clusters.renumbered(old_numbers)
        self._clusters, k = before, None if self.n_clusters == "auto" else int(self.n_clusters)
        with serial_blas():
            similar, hints = self._remember(self._history.aligned(graph, places), k)
            weights = self._history.total
            after = followed(weights, before, self._settings) if similar and k in (None, before.count) else None
            after = after or from_scratch(weights, k, self._settings, hints=hints)
        ids = inherited_ids(before, self.cluster_ids_, after, self._first_unused, reuse=k is not None)
        earlier = np.append(self.cluster_ids_, -1)[before.labels[places]]
        self.labels_, self.names_ = np.append(ids, -1)[after.labels[places]], graph.names
        self.changed_ = (earlier != self.labels_) & (earlier >= 0) & (self.labels_ >= 0)
        self.cluster_ids_, self.n_clusters_, self._spectrum = ids, len(ids), None
        self._clusters, self._places, self.n_windows_ = after, places, self.n_windows_ + 1
        self._first_unused = max(self._first_unused, int(ids.max(initial=-1)) + 1)
        return self

    @property
    def embedding_(self) -> np.ndarray:
        check_is_fitted(self, "labels_")
        rows = np.zeros((len(self._clusters.labels), self.n_clusters_))
        if self.n_clusters_:
            rows[self._clusters.core] = self._exact_spectrum().vectors
        return unit_rows(rows[self._places])

    @property
    def eigenvalues_(self) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return self._exact_spectrum().values if self.n_clusters_ else np.zeros(0)

    @property
    def graph_(self) -> Graph:
        check_is_fitted(self, "labels_")
        return Graph.trusted(self._history.total, names=self._history.names)

    def _exact_spectrum(self) -> Spectrum:
        """The labels need only rough eigenvectors, so these are found when they are asked for."""
        if self._spectrum is None:
            graph, settings = self.graph_.subgraph(self._clusters.core), self._settings
            added = self._clusters.regularization * graph.degrees.mean()
            self._spectrum = spectrum(
                graph, self.n_clusters_, tol=settings.tol, regularization=added, random_state=settings.random_state
            )
        return self._spectrum

    def _start(self) -> None:
        self._history, self._detector, self._clusters = History(), ChangeDetector(), Clusters.none(0)
        self._settings = Settings(max_clusters=self.max_clusters, random_state=seed_from(self.random_state))
        self.cluster_ids_, self._first_unused, self.n_windows_ = np.zeros(0, np.intp), 0, 0

    def _remember(self, raw: sp.csr_array, k: int | None) -> tuple[bool, list[int]]:
        """Add a window to the history. Returns whether it changed little, and likely numbers of clusters."""
        history = self._history
        window = damped(raw) if self.log_weights else raw
        new_share = 1 - unchanged_share(history.last_raw, raw)
        if self.decay != "auto" or new_share <= _SNAPSHOT:
            history.add(window, raw, 0.0 if self.decay == "auto" else float(self.decay))
            return new_share / history.length <= _SMALL_CHANGE, []
        changed, hints = np.zeros(0, bool), [self._clusters.count]
        if len(history.recent) == 2:
            logger.info("Looking for a change")
            rival = from_scratch(history.recent[0] + history.recent[1], k, self._settings, labels_only=True)
            changed = self._detector.changed_nodes(window, self._clusters.labels, rival.labels)
        history.add(window, raw, _DECAY)
        if changed.any():
            history.forget(changed)
            return False, [*hints, rival.count]
        return new_share / history.length <= _SMALL_CHANGE, hints
