"""Kernels that group a graph's nodes for the multilevel solver."""

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import kernel

Csr = tuple[ndarray, ndarray, ndarray]

# An edge is strong for a node if it has this share of the node's heaviest.
_STRONG = 0.25


@kernel
def strength_thresholds(csr: Csr, out: ndarray, start: int, stop: int) -> None:
    indptr, _, data = csr
    for i in range(start, stop):
        heaviest = 0.0
        for p in range(indptr[i], indptr[i + 1]):
            heaviest = max(heaviest, data[p])
        out[i] = _STRONG * heaviest


@kernel
def aggregate(csr: Csr, strong: ndarray, labels: ndarray) -> int:
    """Label the rows with groups, numbered from 0, and return their count. Columns beyond the rows join none.

    A node joins only along an edge that is strong for it, so no group hides a bottleneck. `labels` starts at -1.
    """
    indptr, indices, data = csr
    n, count = len(labels), 0
    for i in range(n):
        if labels[i] >= 0:
            continue
        ties = free = 0
        for p in range(indptr[i], indptr[i + 1]):
            j = indices[p]
            if j >= n:
                continue
            tie = data[p] >= strong[j]
            ties += tie
            free += tie & (labels[j] < 0)
        if free > 1 and 2 * free >= ties:
            labels[i] = count
            for p in range(indptr[i], indptr[i + 1]):
                j = indices[p]
                if j < n and (data[p] >= strong[j]) & (labels[j] < 0):
                    labels[j] = count
            count += 1
    for i in range(n):
        if labels[i] >= 0:
            continue
        best, partner = 0.0, i
        for p in range(indptr[i], indptr[i + 1]):
            j = indices[p]
            if (data[p] >= strong[i]) & (data[p] > best) & (j < n):
                best, partner = data[p], j
        if labels[partner] < 0:
            labels[partner] = count
            count += 1
        labels[i] = labels[partner]
    return count


@kernel
def number_by_first_node(labels: ndarray, count: int) -> None:
    """Renumber the groups by their first node, which keeps locality."""
    numbers = np.zeros(count, np.int32)
    used = 0
    for i in range(len(labels)):
        if numbers[labels[i]] == 0:
            used += 1
            numbers[labels[i]] = used
        labels[i] = numbers[labels[i]] - 1
