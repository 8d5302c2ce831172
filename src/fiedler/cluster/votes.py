"""Let neighbours vote for a label."""

import math
from functools import partial

import numpy as np
import scipy.sparse as sp

from fiedler.backends.protocol import Block, Stencil, Tallying
from fiedler.backends.resident import look_up
from fiedler.graph.graph import Graph
from fiedler.graph.spectrum import as_pencil
from fiedler.linalg.operator import Pencil
from fiedler.metrics.quotient import crossing_edges, is_dense

_CHUNK = 1 << 20  # tallies held at a time
_INERTIA = 0.1  # a node's vote for its own cluster, as a share of its degree: it keeps pairs from trading places
_SMOOTH_UP_TO = 5_000_000  # entries; in a larger graph, the borders are too small a part to repay the passes
_WALK = 4  # steps


def heaviest_label(
    links: sp.csr_array, labels: np.ndarray, k: int, own: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """For each row of weights, the label from 0 to k - 1 whose columns hold the most, or -1 if none holds any.

    Columns labelled -1 do not vote. `own` is one more vote for each row, as labels and weights.
    """
    n, step = links.shape[0], max(_CHUNK // (k + 1), 1)
    winners = np.empty(n, np.intp)
    for start in range(0, n, step):
        rows = slice(start, min(start + step, n))
        starts = links.indptr[start : rows.stop + 1]
        entries, firsts = slice(starts[0], starts[-1]), 1 + (k + 1) * np.arange(len(starts) - 1)
        cells = np.repeat(firsts, np.diff(starts)) + labels[links.indices[entries]]
        tallies = np.bincount(cells, links.data[entries], len(firsts) * (k + 1)).astype(float, copy=False)
        if own is not None:
            tallies[firsts + own[0][rows]] += own[1][rows]
        tallies[firsts - 1] = 0
        winners[rows] = tallies.reshape(-1, k + 1).argmax(axis=1) - 1
    return winners


def smooth_borders(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Twice, move each node on a border to the cluster that holds most of its weight, unless one would be emptied."""
    if graph.weights.nnz > _SMOOTH_UP_TO or is_dense(graph):
        return labels
    return vote_until_settled(graph, labels, max_rounds=2)


def vote_until_settled(graph: Graph, labels: np.ndarray, max_rounds: int = 8) -> np.ndarray:
    """Move each node to the cluster that holds most of its weight, until none moves or a cluster would be emptied."""
    backend, weights, k = graph.backend, graph.weights, int(labels.max()) + 1
    inertia = _INERTIA * graph.degrees
    if isinstance(backend, Tallying):
        vote = backend.vote
    else:
        vote = partial(backend.map_matrix, partial(_vote, k))
        inertia *= backend.map_matrix(_is_on_border, weights, labels)
    for _ in range(max_rounds if inertia.any() else 0):
        moved = vote(weights, labels, inertia)
        if not np.bincount(moved, minlength=k).all() or np.array_equal(moved, labels):
            break
        labels = moved
    return labels


def _is_on_border(weights: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    border = np.zeros(weights.shape[0], bool)
    for edges in crossing_edges(weights, labels):
        border[edges.rows] = True
    return border


def _vote(k: int, weights: sp.csr_array, labels: np.ndarray, inertia: np.ndarray) -> np.ndarray:
    """The new label of each row. Only those with inertia take part."""
    moved, border = labels[: weights.shape[0]].copy(), np.flatnonzero(inertia[: weights.shape[0]])
    moved[border] = heaviest_label(weights[border], labels, k, (labels[border], inertia[border]))
    return moved


def follow_walks(graph: Graph, labels: np.ndarray, k: int) -> np.ndarray:
    """A few times, move each node to its likeliest cluster, given where short random walks from it land.

    The likelihood is a block model's: a walk lands in a cluster in proportion to its volume, times `pull` for its own
    cluster and `push` for any other. A node with few links leans on the prior, which favours large clusters.
    """
    backend, pencil = graph.backend, as_pencil(graph, "random_walk")[0]
    stencil, shares = pencil.get_operator(pencil.precisions[0]), graph.degrees / graph.degrees.sum()
    evidence, table = (
        2 * (graph.n_links[:, None] + 1).astype(stencil.dtype),
        np.eye(k, backend.padded(k), 0, stencil.dtype),
    )
    for _ in range(3):
        start = look_up(backend, table, labels)
        landings = _landings(pencil, stencil, start)
        volumes, staying = np.bincount(labels, shares, k), float(shares @ np.einsum("ij,ij->i", landings, start))
        if not (chance := volumes @ volumes) < staying < 1 - 1e-6:
            break
        pull, push = staying / chance, (1 - staying) / (1 - chance)
        odds = landings[:, :k] * math.log(pull / push)
        odds -= (pull - push) * volumes
        odds *= evidence
        odds += np.log(np.bincount(labels, minlength=k))
        moved = odds.argmax(axis=1)
        if not np.bincount(moved, minlength=k).all() or np.array_equal(moved, labels):
            break
        labels = moved
    return labels


def _landings(pencil: Pencil, stencil: Stencil, start: Block) -> Block:
    """The mean of P start, P² start, … for the walk P = I - 2A."""
    backend = pencil.backend
    total, spare = (backend.empty(pencil.n, start.shape[1], start.dtype) for _ in range(2))
    latest = start
    for _ in range(_WALK - 1):
        latest = backend.product(stencil, latest, -2.0, 1.0, start, 1.0, out=total)
        total, spare = spare, total
    return backend.product(stencil, latest, -2 / _WALK, 1 / _WALK, out=total)
