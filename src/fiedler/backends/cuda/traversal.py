"""Connected components and breadth-first depths, with all nodes at work at once."""

import cupy
import numpy as np

from fiedler.backends.cuda.launch import Array, kernels
from fiedler.backends.cuda.matrix import Csr
from fiedler.backends.protocol import Traversal

_WARP = 32
_MOST_WARPS = 8192  # as many as a large card holds
_LEVELS = 64  # the most that are queued before the host looks whether the search has ended


def traverse(matrix: Csr) -> Traversal:
    """Each component is searched from its first node. The order is by component, then by depth, then by number."""
    labels, roots = number_trees(_first_of_component(matrix))
    depths = hops_from(matrix, roots)
    deepest = int(depths.max())
    order = cupy.argsort(labels.astype(np.int64) * (deepest + 1) + depths)
    return Traversal(labels.get(), order.astype(np.int32).get(), deepest)


def flattened(parents: Array) -> Array:
    """Each node's root, in a forest whose roots are their own parents."""
    while ((above := parents[parents]) != parents).any():
        parents = above
    return parents


def number_trees(roots_of: Array) -> tuple[Array, Array]:
    """Labels in the order of the roots, and those roots."""
    is_root = roots_of == cupy.arange(len(roots_of), dtype=np.int32)
    return (cupy.cumsum(is_root, dtype=np.int32) - 1)[roots_of], cupy.flatnonzero(is_root)


def _first_of_component(matrix: Csr) -> Array:
    """Hook each tree to the lowest that it touches, until no edge joins two. Two rounds at least halve the trees."""
    parents, ends = cupy.arange(matrix.shape[0], dtype=np.int32), (matrix.rows(), matrix.indices)
    joining = cupy.flatnonzero(ends[0] < ends[1])
    while len(joining):
        left, right = ends[0][joining], ends[1][joining]
        cupy.minimum.at(parents, cupy.maximum(left, right), cupy.minimum(left, right))
        parents = flattened(parents)
        ends = parents[left], parents[right]
        joining = cupy.flatnonzero(ends[0] != ends[1])
    return parents


def hops_from(matrix: Csr, roots: Array) -> Array:
    """Each node's number of steps from the nearest of the distinct roots, or -1."""
    n, module = matrix.shape[0], kernels("traversal")
    depths, sizes = cupy.full(n, -1, np.int32), cupy.zeros(n + _LEVELS + 1, np.int32)
    frontier, following = cupy.empty(n, np.int32), cupy.empty(n, np.int32)
    depths[roots], sizes[0], frontier[: len(roots)] = 0, len(roots), roots
    depth, n_warps = 0, min(n // _WARP + 1, _MOST_WARPS)
    while int(sizes[depth]):
        for _ in range(min(depth + 4, _LEVELS)):
            queues = (frontier, following, sizes, depths)
            module.launch("visit_level", n_warps, _WARP, matrix.indptr, matrix.indices, depth, *queues)
            depth, frontier, following = depth + 1, following, frontier
    return depths
