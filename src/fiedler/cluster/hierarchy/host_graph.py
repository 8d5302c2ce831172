"""Bring a graph into this process, in a node order that does not depend on the input's."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_of
from fiedler.backends.cpu.communities import VolumeGraph
from fiedler.backends.csr import list_entry_rows
from fiedler.backends.protocol import Matrix
from fiedler.cluster.hierarchy.modularity import count_labels
from fiedler.graph.graph import Graph
from fiedler.graph.places import on_workers

MAX_FETCHED_ENTRIES = 1 << 22  # from Dask workers, which contract a larger graph first
_SIGNATURE_HOPS = 4
_GROUP_SIZE = 8  # nodes that one round on the workers contracts into one


@dataclass(frozen=True)
class HostGraph:
    """Node i of `source` is, or is contracted into, node `membership[i]` of `graph`."""

    source: Graph
    graph: VolumeGraph
    membership: np.ndarray

    @classmethod
    def fetch(cls, source: Graph, min_node_count: int = 1) -> "HostGraph":
        weights, volumes, membership = source.weights, source.degrees, np.arange(source.n_nodes)
        while on_workers(weights) and weights.nnz > MAX_FETCHED_ENTRIES:
            groups = _group_on_workers(weights, volumes)
            if not min_node_count <= count_labels(groups) < len(groups):
                break
            weights = backend_of(weights).merged(weights, groups, count_labels(groups))
            volumes, membership = np.bincount(groups, volumes), groups[membership]
        matrix = backend_of(weights).host_matrix(weights)
        unit = volumes.mean() or 1.0
        order = _order_by_structure(matrix, volumes / unit)
        ranks = np.empty(len(order), np.uint32)
        ranks[order] = np.arange(len(order))
        matrix = backend_of(matrix).restrict_to(matrix, order)
        matrix.data /= unit
        return cls(source, VolumeGraph.from_matrix(matrix, volumes[order] / unit), ranks[membership])

    @property
    def is_contracted(self) -> bool:
        return self.graph.node_count < self.source.n_nodes

    @property
    def mean_edge_count(self) -> float:
        return max(2 * self.source.n_edges / self.source.n_nodes, 1.0)

    def sum_between(self, groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each entry of `graph.contract(groups)`, Σ wᵢⱼ (vᵢ + vⱼ) / 2, for positive values v by source node."""
        if self.is_contracted:
            weights = self.source.backend.reweighted(_scale_edges, self.source.weights, values)
            sums = backend_of(weights).merged(weights, groups[self.membership], count_labels(groups))
            entries = self.graph.contract(groups).to_matrix().tocoo().coords
            return backend_of(sums).host_matrix(sums)[entries] / self.source.degrees.mean()
        weights = _scale_edges(self.graph.to_matrix(), np.bincount(self.membership, values))
        return self.graph._replace(weights=weights).contract(groups).weights


def _scale_edges(part: sp.csr_array, values: np.ndarray) -> np.ndarray:
    return part.data * (values.take(list_entry_rows(part)) + values.take(part.indices)) / 2


def _order_by_structure(matrix: sp.csr_array, volumes: np.ndarray) -> np.ndarray:
    """Sort the nodes by a number that depends on the graph within a few hops of each, and not on its index."""
    signatures = np.sqrt(volumes)
    for _ in range(_SIGNATURE_HOPS):
        sums = matrix @ signatures
        signatures = np.sqrt(volumes + sums / (sums.max() or 1.0))
    return np.argsort(signatures, kind="stable")


def _group_on_workers(weights: Matrix, volumes: np.ndarray) -> np.ndarray:
    """Each worker groups its own rows by local moves."""
    penalty = len(volumes) / (_GROUP_SIZE * volumes.sum()) * _compute_edge_fraction(weights, volumes)
    indices = np.arange(len(volumes))
    leaders = backend_of(weights).map_matrix(partial(_find_leaders, penalty), weights, volumes, indices)
    return np.unique(leaders, return_inverse=True)[1]


def _compute_edge_fraction(weights: Matrix, volumes: np.ndarray) -> float:
    """The fraction of the volume that earlier contractions have left on edges."""
    return float(backend_of(weights).row_sums(weights).sum() / volumes.sum())


def _find_leaders(penalty: float, part: sp.csr_array, volumes: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """For each of a worker's rows, the index of one member of its group."""
    count = part.shape[0]
    if count == 0:
        return indices[:0]
    graph = VolumeGraph.from_matrix(part[:, :count], volumes[:count])
    labels = graph.move_nodes(np.arange(count), penalty * graph.volumes.sum(), 4)
    return indices[np.unique(labels, return_index=True)[1]][labels]
