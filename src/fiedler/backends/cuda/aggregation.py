"""Group a graph's nodes for the next level. It follows the CPU's rule, in rounds that decide many groups at once."""

import cupy
import numpy as np

from fiedler.backends.cuda.launch import Array
from fiedler.backends.cuda.matrix import Csr, tally
from fiedler.backends.cuda.traversal import flattened, number_trees

# An edge is strong for a node if it has this share of the node's heaviest.
_STRONG = 0.25
_ROUNDS = 8


def aggregate(matrix: Csr) -> tuple[Array, int]:
    """Each node's group and the number of groups, for an exactly symmetric matrix. Groups keep the nodes' order."""
    n, rows, columns, data = matrix.shape[0], matrix.rows(), matrix.indices, matrix.data
    heaviest = matrix.row_maxima()
    # Distinct, above 0, and scattered, or else each round would decide only the end of a path.
    ranks = _scrambled(cupy.arange(1, n + 1, dtype=np.uint32))
    ties = cupy.flatnonzero((data >= _STRONG * heaviest[columns]) & (data > 0))
    parents = _stars(rows[ties], columns[ties], ranks)

    # The other nodes follow their heaviest edge. With a fixed rule among equals, the only cycles are pairs.
    nodes, best = cupy.arange(n, dtype=np.int32), cupy.zeros(n, np.uint32)
    edges = cupy.flatnonzero((parents < 0)[rows] & (data == heaviest[rows]) & (data > 0))
    rows, columns = rows[edges], columns[edges]
    cupy.maximum.at(best, rows, ranks[columns])
    chosen = cupy.flatnonzero(best[rows] == ranks[columns])
    parents[rows[chosen]] = columns[chosen]
    parents = cupy.where(parents < 0, nodes, parents)
    labels, roots = number_trees(
        flattened(cupy.where(parents[parents] == nodes, cupy.minimum(parents, nodes), parents))
    )
    return labels, len(roots)


def _stars(seeds: Array, members: Array, ranks: Array) -> Array:
    """Each node's seed, or -1. A seed needs two of the nodes tied to it, and half of them. Higher ranks go first."""
    n = len(ranks)
    parents, needed = cupy.full(n, -1, np.int32), cupy.maximum((tally(seeds, n) + 1) // 2, 2)
    for _ in range(_ROUNDS):
        bids = ranks * (tally(seeds, n) >= needed)
        hopeful = cupy.flatnonzero(bids[seeds])
        if not len(hopeful):
            break
        seeds, members, highest = seeds[hopeful], members[hopeful], bids.copy()
        cupy.maximum.at(highest, members, bids[seeds])
        won = highest[members] == bids[seeds]
        founds = (highest == bids) & (tally(seeds[won], n) >= needed)
        taken = cupy.flatnonzero(won & founds[seeds])
        parents[members[taken]] = seeds[taken]
        parents = cupy.where(founds, cupy.arange(n, dtype=np.int32), parents)
        free = cupy.flatnonzero((parents[seeds] < 0) & (parents[members] < 0))
        seeds, members = seeds[free], members[free]
    return parents


def _scrambled(numbers: Array) -> Array:
    """A one-to-one mixing of 32 bits that keeps 0."""
    for factor in (0x85EBCA6B, 0xC2B2AE35):
        numbers = (numbers ^ (numbers >> np.uint32(16))) * np.uint32(factor)
    return numbers ^ (numbers >> np.uint32(16))
