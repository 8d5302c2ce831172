"""The loops of local clustering. See `interpreted.runner`.

Node i's neighbours are `columns[starts[i]:ends[i]]`. Each loop looks only at the nodes that it is led to.
"""

from typing import Any

import numpy as np

Rows = tuple[Any, Any, Any, Any, Any]  # starts, ends, columns, weights, degrees
State = tuple[Any, Any, Any, Any, Any]  # ranks, residuals, marks, touched, queue
Sweep = tuple[Any, float, Any, int]  # order, its volume, the conductance of the prefixes to choose from, the best size

UNSEEN, SEEN, QUEUED = 0, 1, 2
# Pushing more than the residual, as in successive over-relaxation, settles in several times fewer pushes.
_OVERSHOOT = 1.5
_POLISHES = 3  # passes
_LARGEST_SHARE = 2 / 3  # of the graph's volume: larger prefixes only leave some far corner out
_MOST_VISITS = 20_000_000  # edges in one call, so that Ctrl-C is heard
DUST = 1e-12  # of a volume: what rounding leaves of a cut of 0
NO_CLUSTER = 0.5  # a conductance that half of any graph has


def push(rows: Rows, state: State, n_touched: int, teleport: float, epsilon: float) -> tuple[int, bool]:
    """Move residuals into ranks and on to neighbours, until each is below `epsilon` times its node's degree in size.

    `touched[:n_touched]` lists the nodes that are not UNSEEN. Returns their new number, and whether the work is done.
    """
    starts, ends, columns, weights, degrees = rows
    ranks, residuals, marks, touched, queue = state
    head = tail = visits = 0
    for at in range(n_touched):
        i = touched[at]
        marks[i] = SEEN
        if abs(residuals[i]) > epsilon * degrees[i]:
            queue[tail], marks[i] = i, QUEUED
            tail += 1
    while head != tail and visits < _MOST_VISITS:
        i = queue[head]
        head = head + 1 if head + 1 < len(queue) else 0
        visits += ends[i] - starts[i]
        amount = _OVERSHOOT * residuals[i]
        ranks[i] += teleport * amount
        residuals[i] -= amount
        share = (1 - teleport) * amount / degrees[i]
        for p in range(starts[i], ends[i]):
            j = columns[p]
            residuals[j] += share * weights[p]
            if marks[j] == UNSEEN:
                touched[n_touched], marks[j] = j, SEEN
                n_touched += 1
            if marks[j] == SEEN and abs(residuals[j]) > epsilon * degrees[j]:
                queue[tail], marks[j] = j, QUEUED
                tail = tail + 1 if tail + 1 < len(queue) else 0
        marks[i] = SEEN
        if abs(residuals[i]) > epsilon * degrees[i]:
            queue[tail], marks[i] = i, QUEUED
            tail = tail + 1 if tail + 1 < len(queue) else 0
    return n_touched, head == tail


def sweep(rows: Rows, state: State, n_seeds: int, n_touched: int, teleport: float, total: float) -> Sweep:
    """The seeds, then the pushed nodes by falling rank over degree, in a graph of volume `total`."""
    starts, ends, columns, weights, degrees = rows
    ranks, residuals, marks, touched, queue = state
    keys, n = np.empty(n_touched), 0
    for at in range(n_seeds, n_touched):
        i = touched[at]
        if ranks[i] != 0:
            queue[n], keys[n] = i, -(ranks[i] + teleport * residuals[i]) / degrees[i]
            n += 1
    by_key, n = np.argsort(keys[:n]), n + n_seeds
    order, profile = np.empty(n, np.intp), np.empty(n)
    cut = volume = 0.0
    n_allowed, best = n_seeds, n_seeds - 1
    for at in range(n):
        i = touched[at] if at < n_seeds else queue[by_key[at - n_seeds]]
        cut, volume = cut + degrees[i], volume + degrees[i]
        for p in range(starts[i], ends[i]):
            if marks[columns[p]] == QUEUED:
                cut -= 2 * weights[p]
        order[at], marks[i] = i, QUEUED
        profile[at] = cut / max(min(volume, total - volume), DUST * total) if cut >= DUST * volume else 0.0
        if at >= n_seeds and volume <= _LARGEST_SHARE * total:
            n_allowed, best = at + 1, at if profile[at] < profile[best] else best
    for at in range(n):
        marks[order[at]] = SEEN
    # A whole component is the answer where nothing inside it is a cluster.
    if profile[n - 1] == 0 and profile[best] >= NO_CLUSTER:
        n_allowed, best = n, n - 1
    return order, volume, profile[:n_allowed], best + 1


def polish(rows: Rows, marks: Any, order: Any, size: int, n_seeds: int, total: float) -> tuple[Any, float, float]:
    """The nodes, cut and volume of a prefix after single nodes have moved in or out while that lowers cut / volume."""
    starts, ends, columns, weights, degrees = rows
    nearby, cut, volume = min(2 * size + 8, len(order)), 0.0, 0.0
    # The first pass only takes in the prefix.
    for turn in range(1 + _POLISHES):
        moved = False
        for at in range(n_seeds if turn else 0, nearby if turn else size):
            i = order[at]
            sign, change = -1.0 if marks[i] == QUEUED else 1.0, degrees[i]
            for p in range(starts[i], ends[i]):
                if marks[columns[p]] == QUEUED:
                    change -= 2 * weights[p]
            after = volume + sign * degrees[i]
            if turn == 0 or (sign * change * volume < sign * cut * degrees[i] and after < _LARGEST_SHARE * total):
                cut, volume, moved = cut + sign * change, after, True
                marks[i] = QUEUED if sign > 0 else SEEN
        if not moved:
            break
    nodes, n = np.empty(nearby, np.intp), 0
    for at in range(nearby):
        if marks[order[at]] == QUEUED:
            nodes[n], marks[order[at]] = order[at], SEEN
            n += 1
    return nodes[:n], cut, volume


def wipe(ranks: Any, residuals: Any, marks: Any, touched: Any, n_touched: int) -> None:
    for at in range(n_touched):
        i = touched[at]
        ranks[i], residuals[i], marks[i] = 0.0, 0.0, UNSEEN
