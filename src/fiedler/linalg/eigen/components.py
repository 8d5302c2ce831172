"""Split an eigenproblem into connected components, so that solvers meet at most one null vector."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends.protocol import Block, Traversal
from fiedler.linalg.eigen.dispatch import compute_lowest_eigenpairs
from fiedler.linalg.eigen.result import Eigenpairs
from fiedler.linalg.operator import Pencil


class ComponentEigenpairs(NamedTuple):
    """Ascending eigenvalues, with the vectors as an n x k block in the caller's node order."""

    values: np.ndarray
    vectors: Block
    residuals: np.ndarray
    method: str


def solve_by_component(
    pencil: Pencil, traversal: Traversal, k: int, *, symmetric: bool, start: Block | None = None, **options: Any
) -> ComponentEigenpairs:
    """Compute the k lowest solutions f of K f = λ M f, with fᵀMf = 1, on any number of components.

    Parameters
    ----------
    pencil : Pencil
        The operator.
    traversal : Traversal
        Its components and breadth-first order.
    k : int
        The number of eigenpairs.
    symmetric : bool
        Whether the result and `start` hold M^1/2 f in place of f.
    start : Block of shape (n, n_initial), default=None
        Approximate eigenvectors, for a warm start.
    **options
        Passed to `compute_lowest_eigenpairs`.

    Returns
    -------
    ComponentEigenpairs
        The eigenpairs. Null vectors come first, one for each component, largest component first.
    """
    if start is not None and symmetric:
        start = start / np.sqrt(pencil.mass)[:, None]
    # With a diagonal shift there is no null space, and thousands of components are best solved as one.
    if not pencil.n_pinned or traversal.labels[traversal.order[-1]] == traversal.labels[traversal.order[0]]:
        nodes = traversal.order if should_renumber(pencil, traversal) else None
        return _solve_component(pencil, nodes, k, symmetric, start, options)

    sizes = np.bincount(traversal.labels)
    stops = np.cumsum(sizes)
    largest = np.argsort(-sizes, kind="stable")[:k]
    components = [traversal.order[stops[label] - sizes[label] : stops[label]] for label in largest]
    vectors = pencil.backend.zeros(pencil.n, k)
    values = np.zeros(k)
    residuals = np.zeros(k)
    for column, nodes in enumerate(components):
        vectors[nodes, column] = _compute_row_scales(pencil.mass[nodes], symmetric)
    n_remaining = k - len(components)
    if n_remaining == 0:
        return ComponentEigenpairs(values, vectors, residuals, "components")

    components = [nodes for nodes in components if len(nodes) > 1]
    solutions = [
        _solve_component(
            pencil, nodes, min(n_remaining + 1, len(nodes)), symmetric, _select_start_columns(nodes, start), options
        )
        for nodes in components
    ]
    candidates = [
        (value, component, j)
        for component, eigenpairs in enumerate(solutions)
        for j, value in enumerate(eigenpairs.values)
        if j
    ]
    for column, (value, component, j) in enumerate(sorted(candidates)[:n_remaining], k - n_remaining):
        values[column] = value
        residuals[column] = solutions[component].residuals[j]
        vectors[components[component], column : column + 1] = solutions[component].vectors[:, j : j + 1]
    return ComponentEigenpairs(values, vectors, residuals, solutions[0].method)


def _compute_row_scales(mass: np.ndarray, symmetric: bool) -> np.ndarray:
    """Return the row scales that turn a vector of unit norm under M / ΣM into a solution."""
    return np.sqrt(mass / mass.sum()) if symmetric else np.full(len(mass), mass.sum() ** -0.5)


def _select_start_columns(nodes: np.ndarray, start: Block | None) -> Block | None:
    """Return the columns of `start` that are nonzero on `nodes`."""
    if start is None or not (is_nonzero := start[nodes].any(axis=0)).any():
        return None
    return start[:, is_nonzero]


def should_renumber(pencil: Pencil, traversal: Traversal) -> bool:
    """Check whether breadth-first order brings neighbours closer in memory. In an expander, no order does."""
    if pencil.n < 20_000 or traversal.depth < 10:
        return False
    spans = np.concatenate(pencil.backend.over_matrix(_sample_edge_spans, pencil.weights, np.arange(pencil.n)))
    return bool(np.quantile(spans, 0.9) > 4 * pencil.n / traversal.depth)


def _sample_edge_spans(weights: sp.csr_array, node_indices: np.ndarray) -> np.ndarray:
    sample = np.asarray(np.linspace(0, weights.nnz - 1, min(weights.nnz, 1000), dtype=np.int32), like=weights.indptr)
    return np.abs(
        node_indices[np.searchsorted(weights.indptr, sample, side="right") - 1] - node_indices[weights.indices[sample]]
    )


def _solve_component(
    full_pencil: Pencil, nodes: np.ndarray | None, k: int, symmetric: bool, start: Block | None, options: Any
) -> ComponentEigenpairs:
    """Solve on `nodes`, or on all. If `nodes` is a proper subset, the rows are returned in its order."""
    pencil = full_pencil
    if nodes is not None:
        pencil = full_pencil.restrict_to(nodes)
        start = None if start is None else start[nodes]
    eigenpairs: Eigenpairs = compute_lowest_eigenpairs(pencil, k, start=start, **options)
    rows = nodes if nodes is not None and pencil.n == full_pencil.n else np.arange(pencil.n, dtype=np.int32)
    out = (full_pencil if pencil.n == full_pencil.n else pencil).backend.zeros(pencil.n, k)
    pencil.backend.export(eigenpairs.vectors, k, _compute_row_scales(pencil.mass, symmetric), rows, out)
    return ComponentEigenpairs(eigenpairs.values, out, eigenpairs.residuals, eigenpairs.method)
