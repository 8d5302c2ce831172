"""Seeded random graphs, built in time proportional to their edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fiedler.generators.limits import check_graph_size
from fiedler.graph.graph import Graph


def block_model(
    sizes: Sequence[int], p_in: float, p_out: float, *, propensities: ArrayLike | None = None, random_state: Any = 0
) -> Graph:
    """Sample a stochastic block model, optionally degree-corrected.

    With propensities θ, nodes i and j are joined with probability 1 - (1 - p)^(θᵢθⱼ), which is about p θᵢθⱼ.

    Parameters
    ----------
    sizes : sequence of int
        Number of nodes in each block. The block labels are `np.repeat(range(len(sizes)), sizes)`.
    p_in : float
        Probability of an edge between two nodes of one block.
    p_out : float
        Probability of an edge between nodes of different blocks.
    propensities : array-like of shape (n_nodes,), default=None
        Positive relative degrees θ, which are scaled to mean 1 in each block. None gives θ = 1.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the random choices.

    Returns
    -------
    Graph
        An undirected graph on sum(sizes) nodes, with unit weights.

    References
    ----------
    .. [1] P. W. Holland, K. B. Laskey and S. Leinhardt, "Stochastic blockmodels: First steps", Social Networks, 1983.
    .. [2] B. Karrer and M. E. J. Newman, "Stochastic blockmodels and community structure in networks", Physical Review
       E, 2011.

    Examples
    --------
    >>> block_model([3, 3], 1.0, 0.0)
    Graph(6 nodes, 6 edges)
    """
    if not (0 <= p_in <= 1 and 0 <= p_out <= 1) or min(sizes, default=0) < 1:
        raise ValueError(f"sizes must be at least 1, and p_in={p_in} and p_out={p_out} must lie between 0 and 1.")
    rng = np.random.default_rng(random_state)
    n = int(sum(sizes))
    check_graph_size(n, (p_in * sum(int(size) ** 2 for size in sizes) + p_out * n * n) / 2)
    theta = None if propensities is None else np.asarray(propensities, np.float64)
    if theta is not None and (theta.shape != (n,) or not (theta > 0).all() or max(p_in, p_out) == 1):
        raise ValueError(f"propensities must be {n:,} positive numbers, and need p_in and p_out below 1.")
    block_stops = np.cumsum(sizes)
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    cumulative_propensities = None if theta is None else np.cumsum(theta / (np.bincount(blocks, theta) / sizes)[blocks])
    pairs = []
    for start, stop in zip((block_stops - sizes).tolist(), block_stops.tolist(), strict=True):
        pairs.append(_draw_pairs(rng, range(start, stop), range(start, stop), p_in, cumulative_propensities))
        pairs.append(_draw_pairs(rng, range(start, stop), range(stop, n), p_out, cumulative_propensities))
    sources, targets = np.concatenate(pairs, axis=1)
    return Graph.from_indices(sources[sources < targets], targets[sources < targets], n_nodes=n)


def _draw_pairs(
    rng: np.random.Generator, rows: range, columns: range, p: float, cumulative_propensities: np.ndarray | None
) -> np.ndarray:
    """Draw distinct ordered pairs from `rows` x `columns`, as an array of shape (2, n_pairs)."""
    pair_count = len(rows) * len(columns)
    if cumulative_propensities is None:
        pair_codes = rng.choice(pair_count, rng.binomial(pair_count, p), replace=False, shuffle=False)
    else:
        count = rng.poisson(-np.log1p(-p) * pair_count)
        # Propensities have mean 1 in each block, so a block spans its own range of numbers on the running sum.
        i, j = (
            np.searchsorted(
                cumulative_propensities[side.start : side.stop - 1], rng.uniform(side.start, side.stop, count)
            )
            for side in (rows, columns)
        )
        pair_codes = sort_unique(i * len(columns) + j)
    return np.stack(np.divmod(pair_codes, max(len(columns), 1))) + np.array([[rows.start], [columns.start]])


def sort_unique(codes: np.ndarray) -> np.ndarray:
    """Return the sorted distinct codes. The hash table of `np.unique` is many times slower than sorting."""
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) > 0]


def random_regular(n: int, degree: int, *, random_state: Any = 0) -> Graph:
    """Sample a simple graph in which every node has the same degree.

    For degree d ≥ 3 it is an expander with high probability, with normalized λ₂ near 1 - 2√(d - 1) / d.

    Parameters
    ----------
    n : int
        Number of nodes.
    degree : int
        The degree d, below n. The product n d must be even.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the random choices.

    Returns
    -------
    Graph
        An undirected graph with n d / 2 edges of weight 1.

    Examples
    --------
    >>> set(random_regular(100, 3).degrees.tolist())
    {3.0}
    """
    if not 0 <= degree < n or n * degree % 2:
        raise ValueError(f"No graph on {n} nodes has degree {degree}: it must be below n, and n × degree even.")
    check_graph_size(n, n * degree / 2)
    if 2 * degree >= n:
        complement = random_regular(n, n - 1 - degree, random_state=random_state)
        return Graph(1 - complement.adjacency.toarray())
    rng = np.random.default_rng(random_state)
    edges = rng.permutation(np.repeat(np.arange(n), degree)).reshape(-1, 2)
    while True:
        edges = np.column_stack([np.minimum(*edges.T), np.maximum(*edges.T)])
        codes = edges[:, 0] * n + edges[:, 1]
        is_invalid = edges[:, 0] == edges[:, 1]
        sorted_codes = np.sort(codes)
        # Only edges that share their source with a duplicate can be duplicates.
        candidates = np.flatnonzero(np.isin(edges[:, 0], sorted_codes[1:][np.diff(sorted_codes) == 0] // n))
        is_invalid[np.delete(candidates, np.unique(codes[candidates], return_index=True)[1])] = True
        if not is_invalid.any():
            return Graph.from_indices(*edges.T, n_nodes=n)
        # Self-loops and duplicates are paired again, with a few valid edges so that a valid pairing exists.
        is_invalid[rng.integers(len(edges), size=1 + is_invalid.sum() // 4)] = True
        edges[is_invalid] = rng.permutation(edges[is_invalid].ravel()).reshape(-1, 2)
