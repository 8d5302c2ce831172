"""Graphs whose spectra are known in closed form."""

import math

import numpy as np
import scipy.sparse as sp

from fiedler.generators.limits import check_graph_size
from fiedler.graph.adjacency import check_size
from fiedler.graph.graph import Graph


def grid(*shape: int, periodic: bool = False) -> Graph:
    """Build a lattice, with its nodes numbered in row-major order.

    Each combinatorial eigenvalue is a sum of one eigenvalue of the path or cycle along each axis.

    Parameters
    ----------
    *shape : int
        Number of nodes along each axis.
    periodic : bool, default=False
        Whether to join opposite boundaries, which gives a torus.

    Returns
    -------
    Graph
        The lattice on prod(shape) nodes, with unit weights.

    Examples
    --------
    >>> grid(3, 4)
    Graph(12 nodes, 17 edges)
    """
    n = math.prod(shape) if min(shape, default=0) > 0 else 0
    check_graph_size(n, n * len(shape))
    check_size(n, 2 * n * len(shape))
    # Predecessors along each axis, then successors in reverse axis order, so indices ascend. -1 is no neighbour.
    nodes = np.arange(n, dtype=np.int32).reshape(shape)
    neighbor_table = np.empty((2 * len(shape), *shape), np.int32)
    for axis, side in enumerate(shape):
        for slot, step, boundary in ((axis, 1, 0), (-1 - axis, -1, -1)):
            neighbor_table[slot] = np.roll(nodes, step, axis)
            if not (periodic and side > 2):
                neighbor_table[slot].swapaxes(0, axis)[boundary] = -1
    neighbor_table = neighbor_table.reshape(len(neighbor_table), n)
    indptr = np.append(np.int32(0), (neighbor_table >= 0).sum(axis=0, dtype=np.int32).cumsum(dtype=np.int32))
    neighbors = neighbor_table.T.ravel()
    weights = sp.csr_array((np.ones(indptr[-1]), neighbors[neighbors >= 0], indptr), (n, n))
    if periodic:
        weights.sort_indices()
    return Graph.trusted(weights)


def path(n: int) -> Graph:
    """Build the path graph.

    Parameters
    ----------
    n : int
        Number of nodes.

    Returns
    -------
    Graph
        The path, with normalized eigenvalues 1 - cos(πj / (n - 1)).

    Examples
    --------
    >>> path(5)
    Graph(5 nodes, 4 edges)
    """
    return grid(n)


def cycle(n: int) -> Graph:
    """Build the cycle graph.

    Parameters
    ----------
    n : int
        Number of nodes.

    Returns
    -------
    Graph
        The cycle, with normalized eigenvalues 1 - cos(2πj / n).

    Examples
    --------
    >>> cycle(5)
    Graph(5 nodes, 5 edges)
    """
    return grid(n, periodic=True)


def hypercube(dimension: int) -> Graph:
    """Build the hypercube graph.

    Parameters
    ----------
    dimension : int
        The dimension d.

    Returns
    -------
    Graph
        The hypercube on 2ᵈ nodes. Its normalized eigenvalue 2j / d has multiplicity (d choose j).

    Examples
    --------
    >>> hypercube(3)
    Graph(8 nodes, 12 edges)
    """
    return grid(*[2] * dimension)


def tree(depth: int, branching: int = 2) -> Graph:
    """Build a complete tree, with its nodes numbered level by level.

    Parameters
    ----------
    depth : int
        Number of levels below the root.
    branching : int, default=2
        Number of children of each inner node.

    Returns
    -------
    Graph
        The tree, in which the parent of node i is (i - 1) // branching.

    Examples
    --------
    >>> tree(2)
    Graph(7 nodes, 6 edges)
    """
    if branching < 1:
        raise ValueError(f"branching must be at least 1, not {branching}.")
    n = sum(branching**level for level in range(depth + 1))
    check_graph_size(n, n)
    children = np.arange(1, n)
    return Graph.from_indices((children - 1) // branching, children, n_nodes=n)


def star(n: int) -> Graph:
    """Build the star graph, in which node 0 is joined to n - 1 leaves.

    Parameters
    ----------
    n : int
        Number of nodes.

    Returns
    -------
    Graph
        The star, with normalized eigenvalues 0, 2, and 1 with multiplicity n - 2.

    Examples
    --------
    >>> star(5)
    Graph(5 nodes, 4 edges)
    """
    check_graph_size(n, n)
    return Graph.from_indices(np.zeros(n - 1, int), np.arange(1, n), n_nodes=n)


def complete(n: int) -> Graph:
    """Build the complete graph.

    Parameters
    ----------
    n : int
        Number of nodes.

    Returns
    -------
    Graph
        The graph of all pairs, with normalized eigenvalues 0, and n / (n - 1) with multiplicity n - 1.

    Examples
    --------
    >>> complete(5)
    Graph(5 nodes, 10 edges)
    """
    check_graph_size(n, n * n / 2)
    return Graph.from_indices(*np.triu_indices(n, 1), n_nodes=n)
