"""Block models with direction and with overlap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from fiedler.generators.limits import check_graph_size
from fiedler.generators.random import block_model, sort_unique
from fiedler.graph.checks import seed_from
from fiedler.graph.graph import Graph


def directed_block_model(
    sizes: Sequence[int],
    p_in: float,
    p_out: float,
    *,
    flow: ArrayLike | None = None,
    flip: float = 0.0,
    random_state: Any = 0,
) -> Graph:
    """Sample a `block_model` and give each edge one direction.

    Parameters
    ----------
    sizes : sequence of int
        Number of nodes in each block. The block labels are `np.repeat(range(len(sizes)), sizes)`.
    p_in : float
        Probability of an edge between two nodes of one block.
    p_out : float
        Probability of an edge between nodes of different blocks.
    flow : array-like of shape (n_blocks, n_blocks), default=None
        `flow[a, b]` is the probability that an edge between blocks a and b points to b, so flow + flowᵀ = 1. By default
        each block points to the next, and of three or more the last points to the first. All other edges point either
        way.
    flip : float, default=0.0
        Probability that an arc is then reversed.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the random choices.

    Returns
    -------
    Graph
        A directed graph on sum(sizes) nodes, with unit weights.

    Examples
    --------
    >>> directed_block_model([2, 1], 0.0, 1.0).adjacency.toarray()
    array([[0., 0., 1.],
           [0., 0., 1.],
           [0., 0., 0.]])
    """
    k = len(sizes)
    if flow is None:
        successors = np.eye(k, k=1) if k < 3 else np.roll(np.eye(k), 1, axis=1)
        flow = (1 + successors - successors.T) / 2
    flow = np.asarray(flow, np.float64)
    if flow.shape != (k, k) or not (flow >= 0).all() or not np.allclose(flow + flow.T, 1) or not 0 <= flip <= 1:
        raise ValueError(f"flow must be {k} x {k} probabilities with flow + flow.T = 1, and flip a probability.")
    seed = int(random_state) if isinstance(random_state, int | np.integer) else seed_from(random_state)
    edges = sp.triu(block_model(sizes, p_in, p_out, random_state=seed).adjacency, format="coo")
    blocks = np.repeat(np.arange(k), sizes)
    forward_probabilities = flip + (1 - 2 * flip) * flow
    is_forward = (
        np.random.default_rng([seed, 1]).random(edges.nnz) < forward_probabilities[blocks[edges.row], blocks[edges.col]]
    )
    endpoints = np.where(is_forward, edges.row, edges.col), np.where(is_forward, edges.col, edges.row)
    return Graph.from_indices(*endpoints, n_nodes=len(blocks), directed=True)


def overlapping_block_model(weights: ArrayLike, degree: float, *, mixing: float = 0.1, random_state: Any = 0) -> Graph:
    """Sample a block model in which a node may belong to several blocks.

    With Z for `weights`, the expected edge counts are proportional to Z ((1 - mixing) I + mixing) Zᵀ. A pair that is
    drawn several times is joined once.

    Parameters
    ----------
    weights : array-like of shape (n_nodes, n_blocks)
        Non-negative membership of each node in each block.
    degree : float
        Approximate mean degree.
    mixing : float, default=0.1
        Edge rate between blocks relative to the rate within a block, from 0 to 1.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the random choices.

    Returns
    -------
    Graph
        An undirected graph with unit weights.

    Examples
    --------
    >>> overlapping_block_model([[1, 0], [0.5, 0.5], [0, 1]], 100, mixing=0).n_edges
    2
    """
    weights = np.asarray(weights, np.float64)
    if weights.ndim != 2 or not ((weights >= 0) & (weights < np.inf)).all() or not weights.any(axis=0).all():
        raise ValueError("weights must be an n x k array of numbers from 0 up, with a member in each block.")
    if not (0 < degree < np.inf and 0 <= mixing <= 1):
        raise ValueError(f"degree={degree} must be positive, and mixing={mixing} must lie between 0 and 1.")
    n = len(weights)
    rng = np.random.default_rng(random_state)
    check_graph_size(n, n * degree / 2)
    # Mixing is modelled as one more block, which contains every node.
    blocks = np.column_stack([weights, weights.sum(axis=1)]).T
    rates = blocks.sum(axis=1) ** 2 * np.append(np.full(len(blocks) - 1, 1 - mixing), mixing)
    counts = rng.poisson(n * degree / 2 * rates / rates.sum())
    endpoints = np.hstack([rng.choice(n, (2, m), p=z / z.sum()) for z, m in zip(blocks, counts, strict=True)])
    return Graph.from_indices(*np.divmod(sort_unique(endpoints.min(axis=0) * n + endpoints.max(axis=0)), n), n_nodes=n)
