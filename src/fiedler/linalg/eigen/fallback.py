"""The iterative eigensolvers, and the order in which they take over from one another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends.protocol import Block
from fiedler.linalg.eigen.convergence import SolverResult, StoppingCriterion
from fiedler.linalg.eigen.initialization import create_initial_block
from fiedler.linalg.eigen.lobpcg import lobpcg
from fiedler.linalg.eigen.slicing import slice_spectrum
from fiedler.linalg.eigen.subspace import can_filter_gap_free, iterate_subspace
from fiedler.linalg.multigrid import Level, coarsen
from fiedler.linalg.operator import Pencil

Method = Literal["auto", "dense", "chebyshev", "multilevel", "direct"]
# The tightest tolerance that float32 is asked for.
_FLOAT32_TOL = 1e-6
_MIN_CHEBYSHEV_VALUE = 1e-2  # once started, the Chebyshev filter continues down to this eigenvalue
_MAX_NODES_WITH_HUBS = 200_000  # SuperLU's ordering takes time as n² where a row is dense


Candidate = tuple[str, SolverResult]  # the name of a method, and its result


@dataclass(kw_only=True)
class SolverState:
    """The configuration of the next solver run, which each fallback changes.

    Attributes
    ----------
    pencil : Pencil
        The operator.
    criterion : StoppingCriterion
        The requested accuracy.
    method : {"chebyshev", "multilevel", "direct"}
        The method of the next run.
    x : Block of shape (n, width)
        The current vectors, in the precision of the next run.
    initial_width : int
        The width of `x` before any widening.
    seed : int
        The seed of any added columns.
    multilevel_threshold : float
        The eigenvalue below which LOBPCG is faster than the Chebyshev filter.
    levels : list of Level or None
        The multigrid hierarchy, once built.
    last_value : float or None
        The largest Ritz value of the previous run.
    has_tried_gap_free : bool
        Whether a gap-free method has run.
    """

    pencil: Pencil
    criterion: StoppingCriterion
    method: Method
    x: Block
    initial_width: int
    seed: int
    multilevel_threshold: float
    levels: list[Level] | None = None
    last_value: float | None = None
    has_tried_gap_free: bool = False

    def continue_from(self, result: SolverResult) -> None:
        """Start the next run from the vectors of `result`."""
        self.x = result.vectors
        self.last_value = result.values[-1]


class _Fallback(NamedTuple):
    """A condition on the last run, and the change to make. An action that runs a solver returns its result."""

    applies: Callable[[SolverState, SolverResult], bool]
    action: Callable[[SolverState, SolverResult], Candidate | None]


def iterate_with_fallbacks(state: SolverState) -> Iterator[Candidate]:
    """Run solvers until no fallback applies, each from the vectors of the previous one.

    Parameters
    ----------
    state : SolverState
        The configuration of the first run. It is modified in place.

    Yields
    ------
    method : str
        The name of the method.
    result : SolverResult
        A result that reports convergence. The caller verifies it, and resumes the iteration to reject it.
    """
    while True:
        criterion = state.criterion
        if state.x.dtype == np.float32:
            criterion = replace(criterion, tol=max(criterion.tol, _FLOAT32_TOL))
        result = _run_solver(state, criterion)
        if result.converged and criterion.tol == state.criterion.tol:
            yield state.method, result
        state.continue_from(result)
        fallback = next((row for row in _FALLBACK_ORDER if row.applies(state, result)), None)
        if fallback is None:
            return
        if candidate := fallback.action(state, result):
            yield candidate


def _run_solver(state: SolverState, criterion: StoppingCriterion) -> SolverResult:
    pencil = state.pencil
    if state.method == "chebyshev":
        return iterate_subspace(
            pencil, state.x, criterion, min_value=min(state.multilevel_threshold, _MIN_CHEBYSHEV_VALUE)
        )
    state.levels = state.levels or coarsen(pencil, exact=state.method == "direct")
    if state.levels[0].is_factorized:
        state.method = "direct"
    max_steps = 24 if state.method == "multilevel" and _is_factorization_fast(pencil) else 200
    # A block is widened only in a tight cluster, where one step can show a gap that the next ones close.
    n_checks = 3 if state.x.shape[1] > state.initial_width else 1
    return lobpcg(state.levels, state.x, criterion, max_steps=max_steps, last_value=state.last_value, n_checks=n_checks)


def _can_use_multilevel(state: SolverState, _: SolverResult) -> bool:
    return state.method == "chebyshev" and not state.pencil.is_composite


def _has_chebyshev_failed(state: SolverState, result: SolverResult) -> bool:
    """Check for a failure of the Chebyshev filter that more precision cannot fix."""
    if result.converged or not _can_use_multilevel(state, result):
        return False
    return result.is_below_min_value or state.x.dtype == np.float64


def _is_float32(state: SolverState, _: SolverResult) -> bool:
    return state.x.dtype == np.float32


def _can_use_direct(state: SolverState, _: SolverResult) -> bool:
    return state.method == "multilevel" and _can_factorize(state.pencil.n, state.pencil.depth)


def _can_try_gap_free(state: SolverState, _: SolverResult) -> bool:
    return not state.has_tried_gap_free


def _can_widen_block(state: SolverState, _: SolverResult) -> bool:
    width = state.x.shape[1]
    return width < 8 * state.initial_width and 8 * width <= state.pencil.n


def _use_multilevel(state: SolverState, _: SolverResult) -> None:
    state.method = "multilevel"


def _use_float64(state: SolverState, _: SolverResult) -> None:
    backend = state.pencil.backend
    state.x = backend.copy_columns(state.x, backend.empty(state.pencil.n, state.x.shape[1], np.float64))


def _use_direct(state: SolverState, _: SolverResult) -> None:
    state.method = "direct"
    state.levels = None


def _try_gap_free(state: SolverState, stalled: SolverResult) -> Candidate | None:
    state.has_tried_gap_free = True
    name, result = _solve_without_gap(state.pencil, stalled, state.criterion)
    state.continue_from(result)
    return (name, result) if result.converged else None


def _widen_block(state: SolverState, _: SolverResult) -> None:
    width = state.x.shape[1]
    state.criterion = replace(state.criterion, n_initial=width)
    wider = create_initial_block(state.pencil, 2 * width, np.float64, None, state.seed + width)
    state.x = state.pencil.backend.copy_columns(state.x, wider)


# After each run that is not accepted, the first row that applies is taken.
_FALLBACK_ORDER = (
    _Fallback(_has_chebyshev_failed, _use_multilevel),
    _Fallback(_is_float32, _use_float64),
    _Fallback(_can_use_direct, _use_direct),
    _Fallback(_can_use_multilevel, _use_multilevel),
    _Fallback(_can_try_gap_free, _try_gap_free),
    _Fallback(_can_widen_block, _widen_block),
)


def _solve_without_gap(pencil: Pencil, stalled: SolverResult, criterion: StoppingCriterion) -> Candidate:
    """Continue with a method whose error bound holds inside a cluster of eigenvalues that is wider than the block."""
    if _can_slice(pencil):
        return "direct", slice_spectrum(pencil, stalled.vectors, criterion)
    if can_filter_gap_free(pencil.n, criterion.compute_tolerances(stalled.values)[criterion.k - 1]):
        return "chebyshev", iterate_subspace(pencil, stalled.vectors, criterion, min_value=0, gap_free=True)
    return "chebyshev", replace(stalled, converged=False)


def _is_factorization_fast(pencil: Pencil) -> bool:
    """Check for small separators on the host, where a factorisation costs a few dozen steps."""
    return sp.issparse(pencil.weights) and pencil.n < 25 * pencil.depth**2


def _can_factorize(n_nodes: int, depth: int) -> bool:
    """Check that a separator, which is about one level of a breadth-first search, makes a small dense matrix."""
    return n_nodes < 3000 * max(depth, 3)


def _can_slice(pencil: Pencil) -> bool:
    """Check that the operator can be factorised. A few hubs lower any diameter, but add only a few dense rows."""
    if pencil.is_composite:
        return False
    if _can_factorize(pencil.n, pencil.depth):
        return True
    if not sp.issparse(pencil.weights) or pencil.n > _MAX_NODES_WITH_HUBS:
        return False
    non_hubs = np.flatnonzero(np.diff(pencil.weights.indptr) < 10 * np.sqrt(pencil.n))
    traversal = pencil.backend.traverse(pencil.backend.restrict_to(pencil.weights, non_hubs)) if len(non_hubs) else None
    return traversal is not None and _can_factorize(int(np.bincount(traversal.labels).max()), traversal.depth)
