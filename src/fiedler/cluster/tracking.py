"""Carry clusters from one graph to the next, similar one: their eigenvectors, their members and their ids."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

from fiedler.backends import backend_for
from fiedler.cluster.components import sizeable
from fiedler.cluster.partition import Partitioner, Settings
from fiedler.cluster.rounding import unit_rows
from fiedler.cluster.votes import heaviest_label
from fiedler.graph.graph import Graph
from fiedler.graph.inputs import GraphInput
from fiedler.graph.spectrum import as_pencil, spectrum
from fiedler.linalg.eigen.approximate import apply_chebyshev_filter, pair_with_product
from fiedler.metrics.scores import modularity

_SAME_SPECTRUM = 0.05  # of λₖ₊₁
_SPARE = 3  # eigenvectors beyond k
_LEAST_FOLLOWED = 16  # nodes for each cluster; with fewer, starting afresh costs nothing
_DEGREE = 2.0  # of the filter, times √λ at the block's end
_TINY = 0.02  # below this λ, the full solver is the quicker
_FEW_MOVES = 0.05  # of the nodes


@dataclass(frozen=True)
class Clusters:
    """Labels from -1 up, and the rough eigenvectors behind them, with zeros for nodes that took no part.

    `nearest` is the cluster whose centre in the embedding is nearest to each node, which its label need not be.
    `reference` is the eigenvalues when the labels were last found from scratch, or None if they cannot be followed.
    """

    labels: np.ndarray
    nearest: np.ndarray
    vectors: np.ndarray
    core: np.ndarray  # the nodes that the operator was made of
    regularization: float = 0.0  # as a share of the mean degree
    reference: np.ndarray | None = None

    @classmethod
    def none(cls, n: int) -> "Clusters":
        return cls(np.full(n, -1), np.full(n, -1), np.zeros((n, 0)), np.zeros(0, np.intp))

    @property
    def count(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def renumbered(self, old: np.ndarray) -> "Clusters":
        """For nodes that had the numbers `old`, or -1 if they are new."""
        labels, nearest = (np.append(array, -1)[old] for array in (self.labels, self.nearest))
        return replace(self, labels=labels, nearest=nearest, vectors=np.pad(self.vectors, ((0, 1), (0, 0)))[old])


def from_scratch(
    weights: sp.csr_array, k: int | None, settings: Settings, *, hints: Iterable[int] = (), labels_only: bool = False
) -> Clusters:
    """Spectral clustering of the nodes that have edges, into k clusters or as many as they allow.

    With k open, the number that the spectrum shows competes with the `hints`, by modularity.
    """
    n, linked = weights.shape[0], np.flatnonzero(np.diff(weights.indptr))
    found = Clusters.none(n)
    if len(linked) == 0:
        return found
    graph = Graph.trusted(weights)
    partitioner = Partitioner(GraphInput.of_graph(graph if len(linked) == n else graph.subgraph(linked)), settings)
    counts = {min(count, len(linked)) for count in ([k] if k else [partitioner.count_clusters(), *hints]) if count}
    partition, *others = (partitioner.partition(count) for count in sorted(counts))
    if others:
        partition = max([partition, *others], key=lambda each: modularity(each.data.graph, each.labels + 1))
    found.labels[linked] = partition.labels
    if labels_only:
        return found
    core, basis, count = linked[partition.core], partition.basis, partition.n_core_clusters
    share = basis.regularization / float(basis.graph.degrees.mean())
    if count < partition.n_clusters or count <= basis.graph.n_components or len(core) < _LEAST_FOLLOWED * count:
        return replace(found, core=np.flatnonzero(found.labels >= 0), regularization=share)
    # The columns beyond k show a new cluster coming.
    width = backend_for(len(core), basis.graph.adjacency.nnz).padded(count + _SPARE)
    pairs = basis.outline(count + _SPARE)
    vectors = np.zeros((n, min(width, len(pairs.values))), np.float32)
    vectors[core] = pairs.vectors[:, :width]
    found.nearest[core] = _nearest_centers(vectors[core, :count], found.labels[core], count)
    return Clusters(found.labels, found.nearest, vectors, core, share, pairs.values[: vectors.shape[1]])


def followed(weights: sp.csr_array, before: Clusters, settings: Settings) -> Clusters | None:
    """The clusters after a small change, from a warm start. None if the change was not small."""
    if (reference := before.reference) is None:
        return None
    graph, k, core = Graph.trusted(weights), before.count, np.arange(weights.shape[0])
    if graph.n_components > 1:
        sizes = np.bincount(graph.components)
        core = np.flatnonzero((sizeable(sizes, sizes, k) & (sizes > 1))[graph.components])
        if len(core) < _LEAST_FOLLOWED * k:
            return None
        graph = graph.subgraph(core)
    rows = slice(None) if len(core) == weights.shape[0] else core
    added = before.regularization * float(graph.degrees.mean())
    values, vectors = _refreshed(graph, added, before.vectors[rows], reference[-1], settings)
    if np.abs(values - reference)[: k + 1].max() > _SAME_SPECTRUM * reference[k]:
        return None
    labels, was_nearest = before.labels[rows], before.nearest[rows]
    # Close eigenvalues trade places, so the vectors are turned to lie as the old ones did.
    vectors = vectors @ scipy.linalg.polar(vectors.T @ before.vectors[rows])[0]
    nearest = _nearest_centers(vectors[:, :k], labels, k)
    # A node moves if it has in the embedding and its neighbours agree. The rest keep what the careful rounding gave.
    drifted = np.flatnonzero(nearest != was_nearest)
    agreed = heaviest_label(graph.adjacency[drifted], labels, k) == nearest[drifted]
    old_labels, labels = labels, np.where(labels < 0, nearest, labels)
    labels[drifted[agreed]] = nearest[drifted[agreed]]
    nearest[drifted[~agreed]] = was_nearest[drifted[~agreed]]  # to be asked again next time
    if np.mean((labels != old_labels) & (old_labels >= 0)) > _FEW_MOVES or not np.bincount(labels, minlength=k).all():
        return None
    after = Clusters.none(weights.shape[0])
    after = replace(
        before, labels=after.labels, nearest=after.nearest, vectors=np.zeros_like(before.vectors), core=core
    )
    after.labels[rows], after.nearest[rows], after.vectors[rows] = labels, nearest, vectors
    return after


def _refreshed(
    graph: Graph, added: float, start: np.ndarray, last_value: float, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Ritz pairs from vectors that were good before a small change. One short filter mends what it disturbed."""
    count, seed = start.shape[1], settings.random_state
    if last_value < _TINY:
        found = spectrum(graph, count, tol=settings.tol, regularization=added, start=start, random_state=seed)
        return found.values, found.vectors
    pencil = as_pencil(graph, "symmetric", "lowest", added)[0]
    backend, dtype, root = pencil.backend, pencil.precisions[0], np.sqrt(pencil.mass / pencil.total_mass)
    x = backend.random(pencil.n, backend.padded(count), dtype, seed)
    # A trace of the noise stays, so that a column whose nodes have all gone does no harm.
    backend.set_columns(x, start + np.float32(1e-6 / pencil.n**0.5) * backend.to_host(x)[:, :count])
    backend.set_columns(backend.scale_rows(1 / root, x), np.ones((1, pencil.n_pinned)))
    cut = min(last_value / pencil.upper, 0.45)
    values, (x, _) = apply_chebyshev_filter(pencil, pair_with_product(pencil, x), cut, 1 + int(_DEGREE / np.sqrt(cut)))
    vectors = backend.to_host(backend.scale_rows(root, x))
    return values[:count] * pencil.upper, vectors[:, :count]


def _nearest_centers(vectors: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    rows, backend = unit_rows(vectors.astype(np.float32)), backend_for(len(labels), len(labels))
    sizes = np.maximum(np.bincount(labels + 1, minlength=k + 1), 1)
    centers = (backend.group_sums(rows, labels + 1, k + 1) / sizes[:, None])[1:]
    return backend.assign(rows, centers.astype(np.float32))[0]


def inherited_ids(before: Clusters, ids: np.ndarray, after: Clusters, first_unused: int, *, reuse: bool) -> np.ndarray:
    """An id for each cluster of `after`, so that as many nodes as can be keep theirs. `ids` are those of `before`.

    A cluster with no forebear gets a new id. With `reuse`, it first gets one that has fallen free.
    """
    both = (before.labels >= 0) & (after.labels >= 0)
    shape = (after.count, len(ids))
    shared = np.bincount(after.labels[both] * len(ids) + before.labels[both], minlength=shape[0] * shape[1])
    heirs, forebears = linear_sum_assignment(shared := shared.reshape(shape), maximize=True)
    inherited = np.full(after.count, -1)
    inherited[heirs] = np.where(shared[heirs, forebears] > 0, ids[forebears], -1)
    free = np.setdiff1d(np.arange(0 if reuse else first_unused, first_unused + after.count), inherited)
    inherited[inherited < 0] = free[: np.count_nonzero(inherited < 0)]
    return inherited
