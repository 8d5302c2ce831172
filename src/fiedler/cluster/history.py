"""The past windows of a changing graph, as one fading sum over nodes that come and go."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.backends.csr import with_entries
from fiedler.cluster.damping import median_size
from fiedler.graph.graph import Graph

_FADED = 0.04  # of a window's median weight: an edge of the past is dropped below this
_SAMPLED_ROWS = 2000


def _nothing() -> sp.csr_array:
    return sp.csr_array((0, 0))


@dataclass
class History:
    """`total` is the fading sum, and `recent` the last two windows, all among the nodes `names`."""

    names: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    total: sp.csr_array = field(default_factory=_nothing)
    recent: list[sp.csr_array] = field(default_factory=list)
    last_raw: sp.csr_array = field(default_factory=_nothing)  # the last window with its weights as given
    length: float = 0.0  # the sum of the windows' shares in `total`

    def admit(self, graph: Graph) -> tuple[np.ndarray, np.ndarray | None]:
        """Take in the graph's new nodes, and drop absent ones of which nothing is left.

        Returns the number of each of the graph's nodes. If the numbers have changed, also each node's old one, or -1.
        """
        if len(self.names) == graph.n_nodes and np.array_equal(self.names, graph.names):
            return np.arange(graph.n_nodes), None
        places = _places(graph.names, self.names)
        present = np.zeros(len(self.names), bool)
        present[places[places >= 0]] = True
        linked = sum(np.diff(weights.indptr) for weights in (self.total, *self.recent)) > 0
        staying, new = np.flatnonzero(present | linked), np.flatnonzero(places < 0)
        n = len(staying) + len(new)
        numbers = np.append(np.cumsum(present | linked) - 1, -1)
        matrices = (self.total, self.last_raw, *self.recent)
        self.total, self.last_raw, *self.recent = (_renumbered(weights, numbers[:-1], n) for weights in matrices)
        kind = graph.names.dtype if graph.names.dtype == self.names.dtype or not len(staying) else object
        self.names = np.concatenate([self.names[staying].astype(kind), graph.names[new].astype(kind)])
        places = numbers[places]
        places[new] = np.arange(len(staying), n)
        return places, np.append(staying, np.full(len(new), -1))

    def aligned(self, graph: Graph, places: np.ndarray) -> sp.csr_array:
        return _renumbered(graph.adjacency, places, len(self.names))

    def add(self, window: sp.csr_array, raw: sp.csr_array, decay: float) -> None:
        self.recent, self.last_raw = [*self.recent[-1:], window], raw
        if decay == 0 or self.length == 0:
            self.total, self.length = window, 1.0
            return
        past = with_entries(self.total, decay * self.total.data)
        if (faded := past.data < _FADED * median_size(window.data)).any():
            past = _without(past, faded)
        self.total, self.length = past + window, decay * self.length + 1

    def forget(self, nodes: np.ndarray) -> None:
        """For the edges of these nodes, the last two windows stand for the whole past."""
        recent = self.recent[0] + self.recent[-1]
        past, present = (
            np.repeat(nodes, np.diff(weights.indptr)) | nodes[weights.indices] for weights in (self.total, recent)
        )
        # Weighted up to 0.7 of a whole past, or a new cluster would be too light to be noticed.
        boost = max(0.35 * self.length, 1)
        self.total = _without(self.total, past) + boost * _without(recent, ~present)


def unchanged_share(before: sp.csr_array, after: sp.csr_array) -> float:
    """The share of edges that both have, with the same weight, judged on a sample of rows."""
    if (n := after.shape[0]) > _SAMPLED_ROWS:
        rows = np.random.default_rng(0).choice(n, _SAMPLED_ROWS, replace=False)
        before, after = before[rows], after[rows]
    either = (before + after).nnz
    return 1 - (before - after).nnz / either if either else 0.0


def _places(names: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each name is among the known ones, or -1."""
    listed: list[Any] = names.tolist()
    if len(set(listed)) < len(listed):
        raise ValueError("Two nodes of the window share a name. Names tie the windows together: make them unique.")
    numbers = dict(zip(known.tolist(), range(len(known)), strict=True))
    return np.fromiter((numbers.get(name, -1) for name in listed), np.intp, len(listed))


def _renumbered(weights: sp.csr_array, numbers: np.ndarray, n: int) -> sp.csr_array:
    """The n x n matrix in which node i is `numbers[i]`. Nodes without edges may have any number."""
    if np.array_equal(numbers, np.arange(len(numbers))) and len(numbers) <= n:
        starts = np.pad(weights.indptr, (0, n - len(numbers)), "edge")
        return sp.csr_array((weights.data, weights.indices, starts), shape=(n, n))
    numbers = numbers.astype(np.int32)
    ends = np.repeat(numbers, np.diff(weights.indptr)), numbers[weights.indices]
    return sp.csr_array((weights.data, ends), shape=(n, n))


def _without(weights: sp.csr_array, dropped: np.ndarray) -> sp.csr_array:
    starts = np.append(0, np.cumsum(~dropped)).astype(np.int32)[weights.indptr]
    return sp.csr_array((weights.data[~dropped], weights.indices[~dropped], starts), weights.shape)
