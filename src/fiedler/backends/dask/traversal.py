"""Components, depth and a neighbourly order of a matrix on a team, in a number of rounds that grows as log n."""

import numpy as np
import scipy.sparse as sp

from fiedler.backends.dask.part import local_backend
from fiedler.backends.dask.slabs import Slab, SlabMatrix
from fiedler.backends.dask.team import Each
from fiedler.backends.protocol import Traversal

_PIECE = 2**14  # rows expanded at a time
# Not one that a user might have shuffled the nodes with: numbers that undo the shuffle would merge all in one round.
_SEED = 0x9E3779B97F4A7C15


def traverse(matrix: SlabMatrix) -> Traversal:
    """Depths up to 3 log₂ n are those of a breadth-first search, and greater ones are extrapolated."""
    n = matrix.shape[0]
    merges = _merges(matrix)
    labels = np.arange(n, dtype=np.int32)
    for parents in merges:
        labels = parents[labels]
    firsts = np.full(labels.max() + 1, n)
    np.minimum.at(firsts, labels, np.arange(n))
    by_first_node = np.argsort(np.argsort(firsts)).astype(np.int32)
    # Listing each round's groups by their parents keeps every group, and so every neighbourhood, together.
    ranks = by_first_node
    for parents in reversed(merges):
        ranks = _inverse(np.argsort(ranks[parents], kind="stable"))
    steps = steps_to_reach(matrix, np.sort(firsts), n, exact_up_to=3 * np.log2(n))
    # The CPU's search stops once it has seen the last node, a step short.
    return Traversal(by_first_node[labels], _inverse(ranks), max(steps - 1, 0))


def _merges(matrix: SlabMatrix) -> list[np.ndarray]:
    """Each round, groups take random numbers and join their lowest neighbour. Returns each round's new groups."""
    labels, count, merges = np.arange(matrix.shape[0], dtype=np.int32), matrix.shape[0], []
    rng = np.random.default_rng(_SEED)
    while count > 1:
        numbers = rng.permutation(count).astype(np.int32)
        drawn, parents = numbers[labels], np.arange(count, dtype=np.int32)
        np.minimum.at(parents, drawn, matrix.rows.map_matrix(_least_neighbor, matrix, drawn))
        while not np.array_equal(further := parents[parents], parents):
            parents = further
        if (roots := parents == np.arange(count)).all():
            break
        merges.append((roots.cumsum(dtype=np.int32) - 1)[parents[numbers]])
        labels, count = merges[-1][labels], int(roots.sum())
    return merges


def steps_to_reach(matrix: SlabMatrix, frontier: np.ndarray, count: int, *, exact_up_to: float) -> int:
    """How many steps a search from the ascending `frontier` takes to see `count` nodes."""
    rows, widths = matrix.rows, [len(frontier)]
    seen, told = np.zeros(rows.n, bool), rows.run(lambda slab: np.zeros(slab.weights.shape[1], bool), matrix)
    seen[frontier] = True
    while (left := count - sum(widths)) > 0 and widths[-1] and len(widths) <= exact_up_to + 1:
        shares = np.split(frontier, np.searchsorted(frontier, rows.cuts[1:-1]))
        reached = np.concatenate(rows.gather(_beyond, matrix, told, Each(shares)))
        frontier = np.sort(reached[~seen[reached]])
        frontier = frontier[np.diff(frontier, prepend=-1) > 0]
        seen[frontier] = True
        widths.append(len(frontier))
    steps = len(widths) - 1
    if left <= 0 or not widths[-1]:
        return steps
    # The number of nodes within d steps goes on growing as a power of d.
    power = 1 + np.clip(np.log2(widths[-1] / widths[steps // 2]), 0, 2)
    return max(round(steps * (1 + left * power / (widths[-1] * steps)) ** (1 / power)), steps + 1)


def _least_neighbor(weights: sp.csr_array, numbers: np.ndarray) -> np.ndarray:
    return local_backend().least_neighbor(weights, numbers)


def _beyond(slab: Slab, told: np.ndarray, frontier: np.ndarray) -> np.ndarray:
    """The neighbours of this part's share of the frontier that it has not reported before."""
    n_own, before = slab.weights.shape[0], told.copy()
    for at in range(0, len(frontier), _PIECE):
        told[slab.weights[frontier[at : at + _PIECE] - slab.first].indices] = True
    new = told != before
    return np.concatenate([slab.first + np.flatnonzero(new[:n_own]), slab.halo[new[n_own:]]], dtype=np.int32)


def _inverse(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty(len(permutation), np.int32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.int32)
    return inverse
