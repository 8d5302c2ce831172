"""Propagate labels by linear solves, so that every node's scores exceed the solver's error.

One solve is accurate where scores and weights are large. So the nodes that it resolves become the boundary of
another solve, at the scale of the remaining nodes.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from fiedler.backends import SMALL_ROWS, backend_of, weight_range
from fiedler.backends.protocol import Block, Matrix
from fiedler.graph.graph import Graph
from fiedler.linalg.cg import LinearSystem, solve
from fiedler.linalg.errors import ConvergenceError
from fiedler.semi_supervised.distributions import normalize_rows, sum_rows

# A diagonal shift that keeps the system in range. Nodes that it affects are left for a later solve.
_MIN_DIAGONAL_SHIFT = 1e-40
# Decaying scores are solved to this tolerance, and accepted down to this fraction of the largest.
_DECAY_TOL = 1e-10
_MIN_SCORE_FRACTION = 1e-6
# Decaying scores are solved until the solves have visited this many times the number of nodes.
_MAX_DECAY_PASSES = 8
# A fraction of a score's tolerance. The errors of several classes can partly cancel in their sum.
_SUM_ERROR_FRACTION = 0.5

Solver = Callable[[Matrix, np.ndarray, Block], Block]  # takes weights, a diagonal shift and right-hand sides


def choose_solver_tol(graph: Graph, tol: float) -> float:
    """Return the linear solver's tolerance for a score tolerance `tol`.

    Neighbours' scores differ by about 1 / depth, so a high diameter needs more digits. On a small graph they are cheap.
    """
    return max(tol * (1e-4 if graph.n_nodes <= SMALL_ROWS else min(1, 16 / max(graph.traversal.depth, 1))), 1e-12)


def find_reachable(graph: Graph, labelled: np.ndarray) -> np.ndarray:
    """Return whether each node's component has a labelled node."""
    components = graph.traversal.labels
    return (np.bincount(components, labelled) > 0)[components]


def fill_harmonically(
    graph: Graph, values: np.ndarray, unknown: np.ndarray, *, tol: float, class_weights: np.ndarray | None = None
) -> np.ndarray:
    """Make each `unknown` row of `values` the weighted mean of its neighbours' rows, in place.

    The other rows are distributions. `class_weights[i, c]` is the weight of an extra edge from node i to class c.
    """
    nodes = order_nodes(graph, unknown)
    solve_tol = choose_solver_tol(graph, tol)
    max_sum_error = max(_SUM_ERROR_FRACTION * tol, 1e-6)
    values[nodes] = 0
    while len(nodes):
        inner_weights, rhs = _restrict_system(graph, values, nodes)
        if class_weights is not None:
            rhs += class_weights[nodes]
        solver = partial(_solve_distributions, tol=solve_tol, max_sum_error=max_sum_error, depth=graph.traversal.depth)
        solution = _solve_harmonic(inner_weights, rhs, solver)
        is_resolved = _measure_sum_errors(solution) <= max_sum_error
        if not is_resolved.any():
            if solve_tol < 1e-12:
                raise ConvergenceError(f"The scores of {len(nodes):,} nodes did not reach tol={tol:g}. Increase tol.")
            solve_tol /= 100
        solution = normalize_rows(np.maximum(solution, 0, out=solution))
        solution[~is_resolved] = 0
        values[nodes] = solution
        nodes = nodes[~is_resolved]
    return values


def solve_decaying(
    graph: Graph,
    scores: np.ndarray,
    unknown: np.ndarray,
    diagonal_shift: np.ndarray,
    sources: np.ndarray,
    *,
    tol: float,
) -> np.ndarray:
    """Solve (L + diag(diagonal_shift)) f = sources ≥ 0 for the `unknown` rows of `scores`, in place.

    Return f's distributions. Far from the labels f decays exponentially. Where it cannot be resolved it stays 0, and
    the distributions are harmonic.
    """
    nodes = order_nodes(graph, unknown)
    budget = _MAX_DECAY_PASSES * max(graph.n_nodes, SMALL_ROWS)
    while 0 < len(nodes) <= budget:
        inner_weights, rhs = _restrict_system(graph, scores, nodes)
        outside = np.ones(graph.n_nodes)
        outside[nodes] = 0
        rhs += sources[nodes]
        if (unit := rhs.max()) < 1e-250:
            break
        shift = diagonal_shift[nodes] + (graph.weights @ outside)[nodes]
        scale = float((shift + graph.degrees[nodes]).max())
        shift = np.maximum(shift / scale, _MIN_DIAGONAL_SHIFT)
        inner_weights /= scale
        solution, residuals, *_ = solve(inner_weights, shift, rhs / unit, tol=_DECAY_TOL, depth=graph.traversal.depth)
        totals = sum_rows(solution)
        is_resolved = (totals > _MIN_SCORE_FRACTION * totals.max()) & (sum_rows(np.abs(residuals)) <= tol * totals)
        is_resolved &= shift + graph.degrees[nodes] / scale > _MIN_DIAGONAL_SHIFT / tol
        scores[nodes[is_resolved]] = np.maximum(solution[is_resolved], 0) * (unit / scale)
        budget = budget - len(nodes) - 100 if is_resolved.any() else 0
        nodes = nodes[~is_resolved]
    distributions = normalize_rows(scores)
    distributions[nodes] = normalize_rows(sources[nodes])
    return fill_harmonically(graph, distributions, unknown & (sum_rows(distributions) == 0), tol=tol)


def order_nodes(graph: Graph, mask: np.ndarray) -> np.ndarray:
    """Return the indices in `mask` in breadth-first order, unless the diameter is too low for that to add locality."""
    order = graph.traversal.order
    return order[mask[order]] if graph.traversal.depth >= 10 else np.flatnonzero(mask)


def _restrict_system(graph: Graph, values: np.ndarray, nodes: np.ndarray) -> tuple[Matrix, Block]:
    """Return the weights among `nodes`, and W @ values on them, where their own rows of `values` are 0."""
    weights = graph.weights
    known = np.flatnonzero(sum_rows(values))
    if graph.is_resident:
        rhs = (weights @ values)[nodes]
    elif len(nodes) < len(known):
        rhs = weights[nodes] @ values
    else:
        rhs = (weights[known].T @ values[known]).take(nodes, 0)
    return graph.backend.restrict_to(weights, nodes), rhs


def _measure_sum_errors(distributions: Block) -> np.ndarray:
    """Return each row's distance from a sum of 1, which the exact solution has."""
    return np.abs(sum_rows(distributions) - 1)


def _solve_distributions(
    weights: Matrix, diagonal_shift: np.ndarray, rhs: Block, *, tol: float, max_sum_error: float, depth: int
) -> Block:
    """Solve until all rows sum to 1, since one row can do so by chance while its scores are wrong."""
    system = LinearSystem(weights, diagonal_shift, rhs.shape[1], depth=depth)
    return system.solve_until(rhs, lambda x: _measure_sum_errors(x.values).max() / max_sum_error, tol=tol).values


def _solve_harmonic(inner_weights: Matrix, rhs: np.ndarray, solver: Solver) -> np.ndarray:
    """Solve (L + diag(row sums of rhs)) f = rhs, accurately at least where each component's `rhs` is largest."""
    diagonal_shift = sum_rows(rhs)
    magnitudes = np.append(
        diagonal_shift[diagonal_shift > 0], weight_range(inner_weights) if inner_weights.nnz else diagonal_shift.max()
    )
    if magnitudes.max() / 1e10 < magnitudes.min() and 1e-10 < magnitudes.max() < 1e10:
        with suppress(ConvergenceError):
            return solver(inner_weights, diagonal_shift, rhs)
    with suppress(ConvergenceError):
        return _solve_rescaled(inner_weights, rhs, solver, max_weight=1e8, relative_shift=0)
    # Some subgraph is nearly disconnected. A diagonal shift drives its scores to 0, which leaves it for a later solve.
    return _solve_rescaled(inner_weights, rhs, solver, max_weight=1e5, relative_shift=1e-12)


def _solve_rescaled(
    inner_weights: Matrix, rhs: np.ndarray, solver: Solver, *, max_weight: float, relative_shift: float
) -> np.ndarray:
    """Solve with `rhs` scaled to sum to 1 on each component.

    No edge then carries a flow above 1, so the endpoints of one above `max_weight` barely differ, and are merged.
    """
    backend = backend_of(inner_weights)
    components = backend.traverse(inner_weights).labels
    totals = np.bincount(components, sum_rows(rhs))[components]
    heavy_edges = backend.reweighted(
        lambda shard, total: (shard.data / max_weight > total[shard.indices]).astype(np.float64), inner_weights, totals
    )
    groups = backend.traverse(heavy_edges).labels
    # Capped, since the edges inside a group could overflow.
    scaled = backend.reweighted(
        lambda shard, total: np.minimum(shard.data, max_weight * total[shard.indices]) / total[shard.indices],
        inner_weights,
        totals,
    )
    weights = backend.merged(scaled, groups, n_groups := int(groups.max()) + 1)
    group_rhs = backend_of(weights).zeros(n_groups, rhs.shape[1])
    for column in range(rhs.shape[1]):
        group_rhs[:, column] = np.bincount(groups, rhs[:, column] / totals)
    diagonal_shift = sum_rows(group_rhs) + relative_shift * backend_of(weights).row_sums(weights) + _MIN_DIAGONAL_SHIFT
    return solver(weights, diagonal_shift, group_rhs * (group_rhs > 1e-14))[groups]
