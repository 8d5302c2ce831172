"""Loops that group a graph's nodes: local moves, contraction and agglomeration.

They are plain Python, so that `interpreted` can run them with or without Numba. The caller allocates every array.
"""

import heapq

from numpy import ndarray

Csr = tuple[ndarray, ndarray, ndarray]

_MIN_SCREENED_SIZE = 16


def move_nodes(
    csr: Csr, volumes: ndarray, penalty: float, max_passes: int, labels: ndarray, parents: ndarray, scratch: tuple
) -> tuple[int, int]:
    """Move each node i to the cluster C with the highest w(i, C) - penalty vol(i) vol(C), until none moves.

    A node stays among the clusters with its own cluster's entry in `parents`. With `max_passes` 0, there is one pass
    in which only singletons move. Ties go to the lowest label, so the order within a row does not matter.
    Renumbers `labels` by first node, and returns the number of clusters and of entries read. `scratch` starts at 0.
    """
    indptr, indices, data = csr
    totals, links, sizes, candidates, unused, is_settled = scratch
    node_count = len(labels)
    for node in range(node_count):
        totals[labels[node]] += volumes[node]
        sizes[labels[node]] += 1
    unused_count = 0
    for label in range(node_count):
        if sizes[label] == 0:
            unused[unused_count] = label
            unused_count += 1
    read_count = 0
    for _ in range(max(max_passes, 1)):
        has_moved = False
        for node in range(node_count):
            own = labels[node]
            if is_settled[node] or (max_passes == 0 and sizes[own] > 1):
                continue
            is_settled[node] = 1
            start, stop = indptr[node], indptr[node + 1]
            read_count += stop - start
            volume = volumes[node]
            price = penalty * volume
            if sizes[own] > _MIN_SCREENED_SIZE:  # most nodes of a large cluster have too little weight outside to move
                surplus = 0.0
                for entry in range(start, stop):
                    surplus += data[entry] * (2 * (labels[indices[entry]] == own) - 1)
                if surplus >= price * (totals[own] - volume):
                    continue
            candidate_count = 0
            for entry in range(start, stop):
                label = labels[indices[entry]]
                candidates[candidate_count] = label
                candidate_count += links[label] == 0
                links[label] += data[entry]
            best = own
            # The margin keeps rounding errors from moving a node back and forth.
            best_gain = links[own] - price * (totals[own] - volume) + 1e-10 * volume
            for slot in range(candidate_count):
                label = candidates[slot]
                gain = links[label] - price * totals[label]
                links[label] = 0
                if gain >= best_gain and (gain > best_gain or label < best) and parents[label] == parents[own]:
                    best, best_gain = label, gain
            if best_gain < 0 and sizes[own] > 1:
                unused_count -= 1
                best = unused[unused_count]
                parents[best] = parents[own]
                totals[best] = 0
            if best == own:
                continue
            has_moved = True
            labels[node] = best
            totals[own] -= volume
            totals[best] += volume
            sizes[own] -= 1
            sizes[best] += 1
            if sizes[own] == 0:
                unused[unused_count] = own
                unused_count += 1
            if max_passes > 1:
                for entry in range(start, stop):
                    is_settled[indices[entry]] &= labels[indices[entry]] == best
        if not has_moved:
            break
    cluster_count = 0
    for node in range(node_count):
        label = labels[node]
        if sizes[label]:
            sizes[label] = 0
            unused[label] = cluster_count
            cluster_count += 1
        labels[node] = unused[label]
    return cluster_count, read_count


def list_members(labels: ndarray, starts: ndarray, members: ndarray) -> None:
    """Sort the nodes by label, so that group g is members[starts[g]:starts[g + 1]]. `starts` starts at 0."""
    for node in range(len(labels)):
        starts[labels[node]] += 1
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    for node in range(len(labels) - 1, -1, -1):
        starts[labels[node]] -= 1
        members[starts[labels[node]]] = node


def contract_rows(csr: Csr, groups: Csr, slots: ndarray, out: Csr, start: int, stop: int) -> None:
    """Write the weights from the groups `start` to `stop` to all others. `groups` holds labels, starts and members.

    Entry 0 of `out` collects the edges inside groups, so its row offsets count from 1. `slots` starts at 0.
    """
    indptr, indices, data = csr
    labels, starts, members = groups
    offsets, columns, weights = out
    used = 1
    offsets[0] = used
    weights[0] = 0.0
    for group in range(start, stop):
        first = used
        for member in range(starts[group], starts[group + 1]):
            node = members[member]
            for entry in range(indptr[node], indptr[node + 1]):
                other = labels[indices[entry]]
                columns[used] = other
                weights[used] = 0.0
                is_new = (slots[other] < first) & (other != group)
                slot = used if is_new else slots[other]
                slots[other] = slot
                used += is_new
                weights[slot if other != group else 0] += data[entry]
        offsets[group - start + 1] = used


def agglomerate(
    columns: ndarray, sums: ndarray, lists: Csr, volumes: ndarray, is_balanced: bool, scratch: tuple, out: Csr
) -> int:
    """Merge the two adjacent clusters with the highest linkage, until none are adjacent. Returns the merge count.

    The linkage is w(A, B) / (vol(A) vol(B)) if `is_balanced`, and otherwise w(A, B) (1 / vol(A) + 1 / vol(B)).
    Entry e is an edge to `columns[e]` whose weight is `sums[e, 0]`; further columns of `sums` are added up alike.
    `lists` chains each cluster's entries: the first, the last, and each entry's successor or -1.
    Merge t makes cluster n + t, and `out` receives its two children, its linkage and the sums between the children.
    """
    heads, tails, successors = lists
    roots, slots = scratch
    children, linkages, boundaries = out
    leaf_count = (len(volumes) + 1) // 2
    merge_count = 0
    # Each key is at least the cluster's best linkage with any older cluster, so a rescan confirms the top one.
    heap = [(-1e308, leaf) for leaf in range(leaf_count)]
    while heap:
        key, cluster = heapq.heappop(heap)
        if roots[cluster] != cluster:
            continue
        entry = heads[cluster]
        last = -1
        while entry >= 0:  # add up the entries that now lead to one cluster
            other = columns[entry]
            while roots[other] != other:
                roots[other] = roots[roots[other]]
                other = roots[other]
            if other != cluster and slots[other] >= 0:
                for column in range(sums.shape[1]):
                    sums[slots[other], column] += sums[entry, column]
            elif other != cluster:
                slots[other] = entry
                columns[entry] = other
                if last < 0:
                    heads[cluster] = entry
                else:
                    successors[last] = entry
                last = entry
            entry = successors[entry]
        if last < 0:
            continue
        successors[last] = -1
        tails[cluster] = last
        best, best_linkage = last, -1.0
        entry = heads[cluster]
        while entry >= 0:
            other = columns[entry]
            slots[other] = -1
            outflow = sums[entry, 0] / volumes[cluster]
            linkage = outflow / volumes[other] if is_balanced else outflow + sums[entry, 0] / volumes[other]
            if linkage > best_linkage or (linkage == best_linkage and other < columns[best]):
                best, best_linkage = entry, linkage
            entry = successors[entry]
        if best_linkage < -key:
            heapq.heappush(heap, (-best_linkage, cluster))
            continue
        other, union = columns[best], leaf_count + merge_count
        children[merge_count, 0] = cluster
        children[merge_count, 1] = other
        linkages[merge_count] = best_linkage
        for column in range(sums.shape[1]):
            boundaries[merge_count, column] = sums[best, column]
        merge_count += 1
        roots[cluster] = union
        roots[other] = union
        volumes[union] = volumes[cluster] + volumes[other]
        heads[union] = heads[cluster]
        successors[tails[cluster]] = heads[other]
        tails[union] = tails[other]
        heapq.heappush(heap, (-1e308, union))
    return merge_count


def label_fragments(csr: Csr, labels: ndarray, queue: ndarray, out: ndarray) -> None:
    """Number the connected components of each cluster from 1, by first node. `out` starts at 0."""
    indptr, indices, _ = csr
    fragment_count = 0
    for first in range(len(labels)):
        if out[first]:
            continue
        fragment_count += 1
        out[first] = fragment_count
        queue[0] = first
        head, tail = 0, 1
        while head < tail:
            node = queue[head]
            head += 1
            for entry in range(indptr[node], indptr[node + 1]):
                other = indices[entry]
                queue[tail] = other
                is_new = (out[other] == 0) & (labels[other] == labels[first])
                out[other] += fragment_count * is_new
                tail += is_new
