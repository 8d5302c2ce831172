"""A graph seen from its clusters: all that the scores need, from one pass over the edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends.csr import summing
from fiedler.backends.protocol import Tallying
from fiedler.graph.graph import Graph

_CHUNK = 1 << 17  # entries compared at a time, so that the temporaries stay in cache


class Edges(NamedTuple):
    """Each edge is listed in both directions."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Quotient:
    """The edges between groups, with the groups as their ends, and each group's volume and size."""

    edges: Edges
    volumes: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, graph: Graph, labels: np.ndarray, n_groups: int, counts: np.ndarray | None = None) -> "Quotient":
        """Labels run from 0 to n_groups - 1. A node adds its `counts`, or 1, to its group's size."""
        totals = (np.bincount(labels, values, n_groups) for values in (graph.degrees, counts))
        return cls(weights_between(graph, labels, n_groups), *totals)

    def merged(self, labels: np.ndarray, n_groups: int) -> "Quotient":
        """The quotient after group i has become part of group `labels[i]`."""
        rows, columns = labels[self.edges.rows], labels[self.edges.columns]
        apart = rows != columns
        totals = (np.bincount(labels, values, n_groups) for values in (self.volumes, self.sizes))
        return Quotient(Edges(rows[apart], columns[apart], self.edges.weights[apart]), *totals)

    @property
    def between(self) -> sp.csr_array:
        """The weight between each two groups."""
        return sp.csr_array((self.edges.weights, self.edges[:2]), shape=(len(self.sizes),) * 2)

    @cached_property
    def cuts(self) -> np.ndarray:
        return np.bincount(self.edges.rows, self.edges.weights, len(self.sizes)).astype(float)

    @property
    def leakage(self) -> np.ndarray:
        """cut(S) / vol(S) for each group: its term in the normalized cut."""
        return ratio(self.cuts, self.volumes)

    @property
    def conductances(self) -> np.ndarray:
        rest = self.volumes.sum() - self.volumes
        # The largest group's rest is summed afresh, as the difference may have cancelled.
        largest = self.volumes.argmax()
        rest[largest] = np.delete(self.volumes, largest).sum()
        return ratio(self.cuts, np.minimum(self.volumes, rest))


def is_dense(graph: Graph) -> bool:
    """Whether the nodes have hundreds of links each, as in a full kernel."""
    return graph.n_edges > 100 * graph.n_nodes


def ratio(cuts: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """cuts / measures, where a set with no edges scores 0."""
    return np.divide(cuts, measures, out=np.zeros(len(cuts)), where=measures > 0)


def weights_between(graph: Graph, labels: np.ndarray, n_groups: int, factors: np.ndarray | None = None) -> Edges:
    """Edges between groups that add up to the graph's, each first multiplied by the factor of the node it leaves."""
    if isinstance(graph.backend, Tallying):
        return _apart(graph.backend.weights_between(graph.weights, labels, n_groups, factors))
    by_node = [labels.astype(np.min_scalar_type(n_groups)), *([] if factors is None else [factors])]
    add_up = partial(_by_products if is_dense(graph) else _by_listing, n_groups)
    return Edges(*map(np.concatenate, zip(*graph.backend.over_matrix(add_up, graph.weights, *by_node), strict=True)))


def crossing_edges(weights: sp.csr_array, labels: np.ndarray) -> Iterator[Edges]:
    """The stored entries whose ends have different labels, in the order stored, a few at a time."""
    narrow, starts, columns = labels.astype(np.min_scalar_type(int(labels.max()))), weights.indptr, weights.indices
    inner = np.searchsorted(starts, np.arange(_CHUNK, weights.nnz, _CHUNK, dtype=starts.dtype))
    for first, stop in pairwise([0, *inner, weights.shape[0]]):
        lengths, others = np.diff(starts[first : stop + 1]), narrow.take(columns[starts[first] : starts[stop]])
        at = np.flatnonzero(np.repeat(narrow[first:stop], lengths) != others) + starts[first]
        rows = np.repeat(np.arange(first, stop), np.diff(np.searchsorted(at, starts[first : stop + 1])))
        yield Edges(rows, columns[at], weights.data[at])


def _by_listing(n_groups: int, weights: sp.csr_array, labels: np.ndarray, factors: np.ndarray | None = None) -> Edges:
    pieces = (
        Edges(labels[rows].astype(np.intp), labels[columns], values if factors is None else values * factors[rows])
        for rows, columns, values in crossing_edges(weights, labels)
    )
    if n_groups**2 <= _CHUNK:
        sums = sum(np.bincount(rows * n_groups + columns, values, n_groups**2) for rows, columns, values in pieces)
        return _apart(np.reshape(sums, (n_groups, n_groups)))
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    return _apart(sp.csr_array((values, (rows, columns)), shape=(n_groups, n_groups)))


def _by_products(n_groups: int, weights: sp.csr_array, labels: np.ndarray, factors: np.ndarray | None = None) -> Edges:
    """For a graph in which most edges cross."""
    n, members = weights.shape[0], summing(labels, n_groups).T
    leaving = summing(labels[:n], n_groups, None if factors is None else factors[:n])
    return _apart(leaving @ (weights @ (members.toarray() if n_groups <= 12 else members)))


def _apart(sums: np.ndarray | sp.csr_array) -> Edges:
    entries = sp.coo_array(sums, dtype=float)
    return Edges(*(part[entries.row != entries.col] for part in (entries.row, entries.col, entries.data)))
