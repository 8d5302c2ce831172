"""Kernels that check, build, search and renumber a sparse matrix, given as row starts, columns and weights."""

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import inline, kernel
from fiedler.backends.cpu.lanes import prefetch
from fiedler.backends.protocol import NEGLIGIBLE

Csr = tuple[ndarray, ndarray, ndarray]

# A level this many times the last marks an expander, where the order within a level does not matter.
_EXPLOSIVE = 8


@kernel
def copy_and_check(
    csr: Csr, bits: ndarray, columns: ndarray, weights: ndarray, start: int, stop: int
) -> tuple[bool, int]:
    """Copy rows, and say whether they are clean. The checksums of all rows of a symmetric matrix add to 0 mod 2⁶⁴.

    An entry adds a hash of its weight's `bits` and its unordered ends, with a sign that tells the triangle.
    """
    indptr, indices, data = csr
    n, clean, checksum = len(indptr) - 1, True, np.uint64(0)
    for i in range(start, stop):
        previous = -1
        for p in range(indptr[i], indptr[i + 1]):
            j, weight = indices[p], data[p]
            columns[p], weights[p] = j, weight
            clean &= (j > previous) & (j != i) & (j < n) & (weight > NEGLIGIBLE) & (weight < np.inf)
            previous = j
            mixed = np.uint64(min(i, j) << 32 | max(i, j)) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(29)) ^ bits[p]) * np.uint64(0xD6E8FEB86659FD93)
            mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            mixed ^= mixed >> np.uint64(32)
            checksum += mixed if j > i else np.uint64(0) - mixed
    return clean, checksum  # type: ignore[return-value]


@kernel
def row_sums(csr: Csr, out: ndarray, start: int, stop: int) -> None:
    indptr, _, data = csr
    for i in range(start, stop):
        total = 0.0
        for p in range(indptr[i], indptr[i + 1]):
            total += data[p]
        out[i] = total


@kernel
def least_neighbor(indptr: ndarray, indices: ndarray, values: ndarray, out: ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        least = np.int32(2**31 - 1)
        for p in range(indptr[i], indptr[i + 1]):
            least = min(least, values[indices[p]])
        out[i] = least


@inline
def _join_from_outside(csr: Csr, seen: ndarray, order: ndarray, tail: int) -> int:
    """Append each unseen node with a seen neighbour. Once a level is huge, the first few looks find one."""
    indptr, indices, _ = csr
    first = tail
    for i in range(len(seen)):
        if not seen[i]:
            for p in range(indptr[i], indptr[i + 1]):
                if seen[indices[p]]:
                    order[tail] = i
                    tail += 1
                    break
    for at in range(first, tail):
        seen[order[at]] = 1
    return tail


@kernel
def breadth_first(csr: Csr, labels: ndarray, order: ndarray) -> int:
    """Fill in `labels`, which starts at 0, and `order`, which has one spare place. Returns the greatest depth."""
    indptr, indices, _ = csr
    n = len(indptr) - 1
    seen = np.zeros(n, np.uint8)
    head = tail = component = deepest = 0
    for root in range(n):
        if seen[root]:
            continue
        seen[root], order[tail] = 1, root
        first, depth = tail, 0
        tail += 1
        level_start, level_end = first, tail
        while head < tail < n:
            if head == level_end:
                explodes = tail - head > max(_EXPLOSIVE * (head - level_start), n // 16)
                depth, level_start, level_end = depth + 1, head, tail
                if explodes:
                    head, tail = tail, _join_from_outside(csr, seen, order, tail)
                    continue
            if head + 16 < tail:
                prefetch(indptr, order[head + 16])
                for line in (0, 15):
                    prefetch(indices, indptr[order[head + 8]] + line)
            i = order[head]
            head += 1
            for p in range(indptr[i], indptr[i + 1]):
                j = indices[p]
                order[tail] = j  # kept only if j is new: a branch here would be mispredicted
                tail += 1 - seen[j]
                seen[j] = 1
        for at in range(first, tail if component else 0):
            labels[order[at]] = component
        component, deepest = component + 1, max(deepest, depth)
    return deepest


@kernel
def gather_rows(csr: Csr, nodes: ndarray, rank: ndarray, out: Csr, start: int, stop: int) -> None:
    """Copy the rows `nodes`, with column j renamed rank[j]."""
    indptr, indices, data = csr
    new_indptr, new_indices, new_data = out
    for row in range(start, stop):
        prefetch(indptr, nodes[min(row + 24, stop - 1)])
        ahead = indptr[nodes[min(row + 12, stop - 1)]]
        for line in (0, 8):
            prefetch(indices, ahead + line)
            prefetch(data, ahead + line)
        i, at = nodes[row], np.int64(new_indptr[row])
        for p in range(indptr[i], indptr[i + 1]):
            new_indices[at], new_data[at] = rank[indices[p]], data[p]
            at += 1


@kernel
def sort_lists(indices: ndarray, weights: ndarray, columns: ndarray, values: ndarray, start: int, stop: int) -> None:
    """Order each short list of distinct columns, by counting the smaller ones."""
    k = indices.shape[1]
    for i in range(start, stop):
        for a in range(k):
            place, column = 0, indices[i, a]
            for b in range(k):
                place += indices[i, b] < column
            columns[i * k + place], values[i * k + place] = column, weights[i, a]


@kernel
def merge_rows(
    forward: Csr, back: Csr, mutual: float, union: float, out: Csr, counting: bool, start: int, stop: int
) -> None:
    """Rows of mutual √(forward ∘ back) + union (forward + back). While `counting`, only their lengths are stored."""
    indptr, columns, weights = out
    end = 1 << 40
    for i in range(start, stop):
        p, p_stop, q, q_stop = np.int64(forward[0][i]), forward[0][i + 1], np.int64(back[0][i]), back[0][i + 1]
        at = 0 if counting else np.int64(indptr[i])
        while p < p_stop or q < q_stop:
            left = forward[1][p] if p < p_stop else end
            right = back[1][q] if q < q_stop else end
            there = forward[2][p] if left <= right else 0.0
            here = back[2][q] if right <= left else 0.0
            p += left <= right
            q += right <= left
            weight = mutual * (np.sqrt(there) * np.sqrt(here)) + union * (there + here)
            if weight > 0:
                if not counting:
                    columns[at], weights[at] = min(left, right), weight
                at += 1
        if counting:
            indptr[i + 1] = at
