"""A graph in this process with a volume for each node, and the operations that group its nodes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends.cpu import community_loops as loops
from fiedler.backends.cpu.interpreted import TIERED
from fiedler.backends.csr import check_indices, frozen
from fiedler.backends.protocol import Groups

LABEL = np.uint32  # spares compiled loops the test for a negative index


class Merges(NamedTuple):
    """Merge t joins the clusters `children[t]` into cluster n + t. `boundaries[t]` holds the sums between the two."""

    children: np.ndarray
    linkages: np.ndarray
    boundaries: np.ndarray


def list_groups(labels: np.ndarray, count: int, list_members: Callable[..., None]) -> Groups:
    """The members of each group, by a runnable form of `community_loops.list_members`."""
    check_indices(labels, count, "Group labels")
    labels = frozen(np.require(labels, LABEL, "C"))
    starts, members = np.zeros(count + 1, LABEL), np.empty(len(labels), LABEL)
    list_members(labels, starts, members)
    return Groups(labels, frozen(starts), frozen(members))


def contract_groups(
    contract_rows: Callable[..., None], csr: loops.Csr, groups: Groups, start: int, stop: int
) -> loops.Csr:
    """The quotient's rows from `start` to `stop`, by a runnable form of `community_loops.contract_rows`."""
    entry_count = len(csr[1])
    if stop - start < groups.count:
        entry_count = int(np.diff(csr[0])[groups.members[groups.starts[start] : groups.starts[stop]]].sum())
    capacity = min(entry_count, (stop - start) * groups.count) + 2
    offsets, columns, weights = out = np.empty(stop - start + 1, LABEL), np.empty(capacity, LABEL), np.empty(capacity)
    slots = np.zeros(groups.count, np.int32)
    contract_rows(csr, (groups.labels, groups.starts, groups.members), slots, out, start, stop)
    # A view would keep the whole buffer alive for as long as a small quotient is.
    is_small = 2 * int(offsets[-1]) < capacity
    stored = slice(1, offsets[-1])
    return offsets - 1, np.array(columns[stored], copy=is_small), np.array(weights[stored], copy=is_small)


class VolumeGraph(NamedTuple):
    """A symmetric CSR matrix without a diagonal. A node's volume also counts the edges contracted into it."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    volumes: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: sp.csr_array, volumes: np.ndarray) -> "VolumeGraph":
        indptr, indices = (np.require(part, np.int32, "C").view(LABEL) for part in (matrix.indptr, matrix.indices))
        return cls(indptr, indices, np.require(matrix.data, float, "C"), np.array(volumes, float))

    @property
    def csr(self) -> loops.Csr:
        """Read-only views, or Numba would compile each loop again for a matrix that is read-only itself."""
        return frozen(self.indptr), frozen(self.indices), frozen(self.weights)

    @property
    def node_count(self) -> int:
        return len(self.volumes)

    def to_matrix(self) -> sp.csr_array:
        parts = (self.weights, self.indices.view(np.int32), self.indptr.view(np.int32))
        return sp.csr_array(parts, shape=(self.node_count,) * 2)

    def move_nodes(
        self, labels: np.ndarray, resolution: float, max_passes: int, parents: np.ndarray | None = None
    ) -> np.ndarray:
        """The labels after local moves that raise the modularity at `resolution`, numbered by first node.

        With `parents`, a node joins only clusters with its own parent label. With `max_passes` 0, only singletons move.
        """
        count = self.node_count
        check_indices(labels, count, "Cluster labels")
        labels = labels.astype(LABEL)
        cluster_parents = np.zeros(count, LABEL)
        if parents is not None:
            cluster_parents[labels] = parents
        scratch = (*np.zeros((2, count)), *np.zeros((3, count + 1), LABEL), np.zeros(count, np.uint8))
        penalty = resolution / float(self.volumes.sum())
        arguments = (self.csr, self.volumes, penalty, max_passes, labels, cluster_parents, scratch)
        TIERED.run(loops.move_nodes, len(self.indices) * min(max_passes + 1, 2), *arguments)
        return labels

    def contract(self, labels: np.ndarray) -> "VolumeGraph":
        """The quotient graph, with one node for each label from 0 to the largest."""
        count = int(labels.max()) + 1
        groups = list_groups(labels, count, partial(TIERED.run, loops.list_members, self.node_count))
        contract_rows = partial(TIERED.run, loops.contract_rows, len(self.indices))
        rows = contract_groups(contract_rows, self.csr, groups, 0, count)
        return VolumeGraph(*rows, np.bincount(labels, self.volumes, count))

    def label_fragments(self, labels: np.ndarray) -> np.ndarray:
        """A label for each connected component of each cluster, numbered by first node."""
        queue, fragments = np.empty(self.node_count + 1, LABEL), np.zeros(self.node_count, LABEL)
        TIERED.run(loops.label_fragments, len(self.indices), self.csr, labels.astype(np.int64), queue, fragments)
        return fragments - 1

    def agglomerate(self, *other_sums: np.ndarray, is_balanced: bool) -> Merges:
        """Merge adjacent clusters greedily. Each of `other_sums` has a number for each entry, like the weights."""
        count = self.node_count
        sums = np.column_stack([self.weights, *other_sums])
        indptr = self.indptr.astype(np.intp)
        is_linked = np.diff(indptr) > 0
        heads, tails, slots = np.full((3, 2 * count - 1), -1)
        heads[:count] = np.where(is_linked, indptr[:-1], -1)
        tails[:count] = indptr[1:] - 1
        successors = np.arange(1, len(sums) + 1)
        successors[tails[:count][is_linked]] = -1
        volumes = np.append(self.volumes, np.zeros(count - 1))
        out = np.empty((count, 2), np.intp), np.empty(count), np.empty((count, sums.shape[1]))
        if not len(sums):
            return Merges(*(part[:0] for part in out))
        arguments = (self.indices.astype(np.intp), sums, (heads, tails, successors), volumes, is_balanced)
        merge_count = TIERED.run(loops.agglomerate, 10 * len(sums), *arguments, (np.arange(len(slots)), slots), out)
        return Merges(*(part[:merge_count] for part in out))
