"""The lowest eigenpairs of a pencil: select a method, verify its result in float64, and fall back until it holds."""

from collections.abc import Iterator

import numpy as np

from fiedler.backends.blas import serial_blas
from fiedler.backends.memory import fits_in_memory
from fiedler.backends.protocol import Block, Coarsening
from fiedler.linalg.eigen.convergence import SolverResult, StoppingCriterion
from fiedler.linalg.eigen.dense import estimate_dense_bytes, solve_dense
from fiedler.linalg.eigen.fallback import Method, SolverState, iterate_with_fallbacks
from fiedler.linalg.eigen.initialization import create_initial_block
from fiedler.linalg.eigen.lanczos import solve_lanczos
from fiedler.linalg.eigen.lobpcg import estimate_initial_shift
from fiedler.linalg.eigen.result import Eigenpairs, measure_eigenpairs
from fiedler.linalg.errors import ConvergenceError
from fiedler.linalg.multigrid import coarsen
from fiedler.linalg.operator import Pencil

# With a larger tolerance, a solver may stop before it finds an eigenvector that is weak in the initial block.
_MAX_TOL = 1e-3
# Where the block's last eigenvalue is below this, multilevel steps beat Chebyshev's, which grow as 1 / √λ.
_MULTILEVEL_THRESHOLD = 6e-3
_DIRECT_THRESHOLD = 4e-2  # the same threshold where the cycle is a small direct solve
_MIN_LANCZOS_PAIRS = 12  # with fewer pairs, LOBPCG is faster than Lanczos on any graph


def compute_lowest_eigenpairs(
    pencil: Pencil,
    k: int,
    *,
    tol: float,
    origin: float = 0.0,
    start: Block | None = None,
    seed: int = 0,
    method: Method = "auto",
) -> Eigenpairs:
    """Compute the k lowest solutions of K f = λ M f.

    Each eigenvalue is within ``tol * |λ - origin| + 4e-14 * pencil.upper`` of the exact one.

    Parameters
    ----------
    pencil : Pencil
        The operator. It has at most one null vector.
    k : int
        The number of eigenpairs.
    tol : float
        The relative tolerance of the eigenvalues.
    origin : float, default=0.0
        The value that `tol` is relative to.
    start : Block of shape (n, n_initial), default=None
        Approximate eigenvectors, for a warm start.
    seed : int, default=0
        The seed of the initial block.
    method : {"auto", "dense", "chebyshev", "multilevel", "direct"}, default="auto"
        The first method to try.

    Returns
    -------
    Eigenpairs
        The eigenpairs, ascending.

    Raises
    ------
    ConvergenceError
        If no method reaches `tol`.

    Examples
    --------
    >>> from fiedler import generators
    >>> from fiedler.graph.spectrum import as_pencil
    >>> pencil = as_pencil(generators.path(3), "combinatorial")[0]
    >>> compute_lowest_eigenpairs(pencil, 3, tol=1e-6).values.round(6)
    array([0., 1., 3.])
    """
    width = _choose_block_width(pencil, k)
    if method == "dense" or 4 * width > pencil.n or (method == "auto" and pencil.n <= max(200, 10 * width)):
        return solve_dense(pencil, k)
    n_initial = 0 if start is None else min(start.shape[1], k)
    criterion = StoppingCriterion(k, min(tol, _MAX_TOL), origin / pencil.upper, n_initial)
    with serial_blas():
        initial = None if start is None else start[:, :n_initial]
        for name, result in _generate_candidates(pencil, criterion, width, initial, seed, method):
            eigenpairs = measure_eigenpairs(pencil, result, k, name)
            drift = np.abs(eigenpairs.values / pencil.upper - np.maximum(result.values[:k], 0))
            if (drift <= criterion.compute_tolerances(result.values)[:k]).all():
                return eigenpairs
    if fits_in_memory(estimate_dense_bytes(pencil)) and pencil.n <= 20_000:
        return solve_dense(pencil, k)
    raise ConvergenceError(f"No method reached tol={tol:g} for k={k} eigenpairs. Increase tol or change k.")


def _choose_block_width(pencil: Pencil, k: int) -> int:
    """Add guard columns to k. They speed up convergence, and show the gap that bounds the error."""
    return pencil.backend.padded(k + max(4, k // 7))


def _generate_candidates(
    pencil: Pencil, criterion: StoppingCriterion, width: int, start: Block | None, seed: int, method: Method
) -> Iterator[tuple[str, SolverResult]]:
    """Select the first method, and yield each result that reports convergence with the name of its method."""
    has_multigrid = isinstance(pencil.backend, Coarsening)
    threshold = 0.0
    if pencil.can_coarsen:
        threshold = _MULTILEVEL_THRESHOLD if has_multigrid else _DIRECT_THRESHOLD
    if not has_multigrid and start is None and _should_use_lanczos(pencil, criterion.k, method):
        shift = estimate_initial_shift(coarsen(pencil, exact=True), width)
        if certified := solve_lanczos(pencil, criterion, shift, seed):
            yield "direct", certified
    if method == "auto":  # on a graph of depth d, the eigenvalue at the block's end is near width / d²
        method = "multilevel" if pencil.n_pinned and 0.6 * width < threshold * pencil.depth**2 else "chebyshev"
    if method == "chebyshev" and pencil.n >= 64:  # columns up to a cache line cost little, and span eigenvalue clusters
        width = max(width, 8 if pencil.is_composite else 16)
    state = SolverState(
        pencil=pencil,
        criterion=criterion,
        method=method,
        x=create_initial_block(pencil, width, pencil.precisions[0], start, seed),
        initial_width=width,
        seed=seed,
        multilevel_threshold=threshold,
    )
    yield from iterate_with_fallbacks(state)


def _should_use_lanczos(pencil: Pencil, k: int, method: Method) -> bool:
    """Check that Lanczos saves more solves than its second factorisation costs, whose rows fill in as n / depth²."""
    has_small_separators = pencil.n_pinned and pencil.can_coarsen and k * pencil.depth**2 >= 3 * pencil.n
    return k >= _MIN_LANCZOS_PAIRS and (method == "direct" or (method != "chebyshev" and bool(has_small_separators)))
