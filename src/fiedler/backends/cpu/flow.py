"""The loops of a maximum flow on real capacities, by pushing and relabelling (Goldberg and Tarjan 1988).

There is no source or sink. A node's `excess` is positive if it has flow to give, and negative if it can take some.
Arc p runs to `columns[p]`, has `room[p]` left, and is the reverse of arc `twins[p]`. See `interpreted.runner`.
"""

from typing import Any

Network = tuple[Any, Any, Any, Any]  # starts, columns, twins, room


def measure_heights(network: Network, excess: Any, heights: Any, queue: Any) -> int:
    """Each node's number of open arcs to one that can take flow, or n. Queues those that can give, the highest first.

    Returns their number.
    """
    starts, columns, twins, room = network
    n, tail = len(excess), 0
    for i in range(n):
        heights[i] = 0 if excess[i] < 0 else n
        if excess[i] < 0:
            queue[tail] = i
            tail += 1
    head = n_active = 0
    while head < tail:
        i = queue[head]
        head += 1
        for p in range(starts[i], starts[i + 1]):
            j = columns[p]
            if heights[j] == n and room[twins[p]] > 0:
                heights[j], queue[tail] = heights[i] + 1, j
                tail += 1
        if excess[i] > 0:
            queue[n_active] = i
            n_active += 1
    for at in range(n_active // 2):
        queue[at], queue[n_active - 1 - at] = queue[n_active - 1 - at], queue[at]
    return n_active


def discharge(network: Network, excess: Any, heights: Any, queue: Any, tail: int, resume: Any, budget: int) -> None:
    """Push the queued nodes' excess downhill, raising those that are stuck, until raising has read `budget` arcs."""
    starts, columns, twins, room = network
    n, head = len(excess), 0
    while head != tail and budget > 0:
        i = queue[head]
        head = head + 1 if head < n else 0
        left, below = excess[i], heights[i] - 1
        for p in range(resume[i], starts[i + 1]):
            j = columns[p]
            if heights[j] == below and room[p] > 0:
                amount, had = min(left, room[p]), excess[j]
                room[p] -= amount
                room[twins[p]] += amount
                excess[j], left = had + amount, left - amount
                if had <= 0 < had + amount:
                    queue[tail] = j
                    tail = tail + 1 if tail < n else 0
                if left == 0:
                    resume[i] = p
                    break
        excess[i] = left
        if left > 0:
            lowest = n
            for p in range(starts[i], starts[i + 1]):
                if room[p] > 0 and heights[columns[p]] < lowest:
                    lowest, resume[i] = heights[columns[p]], p
            budget -= 8 + starts[i + 1] - starts[i]
            heights[i] = min(lowest + 1, n)
            if heights[i] < n:
                queue[tail] = i
                tail = tail + 1 if tail < n else 0
