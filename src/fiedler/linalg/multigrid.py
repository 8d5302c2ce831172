"""Aggregation multigrid: a hierarchy of coarser operators, and the cycle that approximates the inverse."""

from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fiedler.backends import backend_of
from fiedler.backends.protocol import Block, Coarsening, Groups
from fiedler.linalg.operator import Pencil

_MAX_COARSEST_NODES = 300
# Far below a large graph, a larger level is factorised if it is sparse: smaller ones would cost more calls than work.
_MAX_SPARSE_COARSEST_NODES = 2500
_MAX_SPARSE_ROW_ENTRIES = 8
_MIN_SPARSE_REDUCTION = 40
# A piecewise-constant vector has more energy than the smooth one it stands for, so coarse edges are weakened by this.
# The cycle stays positive definite if it is below 2, and applies only to levels that are visited twice or factorised.
_OVERCORRECTION = 1.85
# A level is visited twice if it costs at most this fraction of the last one that was, which bounds the cycle's cost.
_MAX_COST_FRACTION = 0.38


@dataclass(frozen=True)
class Level:
    """One level of the hierarchy."""

    pencil: Pencil
    groups: Groups | None = None  # the nodes of the next level
    is_visited_twice: bool = False  # whether a cycle visits the next level twice
    is_factorized: bool = False  # a last level that is not factorised is only smoothed


def coarsen(pencil: Pencil, *, exact: bool = False) -> list[Level]:
    """Build the multigrid hierarchy.

    Parameters
    ----------
    pencil : Pencil
        The finest operator.
    exact : bool, default=False
        Build one factorised level, so that the cycle is a sparse direct solve.

    Returns
    -------
    list of Level
        The levels, from fine to coarse.
    """
    levels = []
    if exact or not isinstance(pencil.backend, Coarsening) or _has_stiff_negative_edge(pencil):
        return [Level(pencil, is_factorized=True)]
    budget = _MAX_COST_FRACTION * (pencil.weights.nnz + 4 * pencil.n)
    is_coarsest = pencil.n <= _MAX_COARSEST_NODES
    sparse_coarsest = min(_MAX_SPARSE_COARSEST_NODES, pencil.n // _MIN_SPARSE_REDUCTION)
    while pencil.can_coarsen and not is_coarsest:
        backend = cast(Coarsening, pencil.backend)
        groups = backend.aggregate(pencil.weights)
        if groups.count > 0.9 * pencil.n:
            break
        weights = backend.contract(pencil.weights, groups)
        cost = weights.nnz + 4 * groups.count
        is_sparse = weights.nnz <= _MAX_SPARSE_ROW_ENTRIES * groups.count
        is_coarsest = groups.count <= (max(_MAX_COARSEST_NODES, sparse_coarsest) if is_sparse else _MAX_COARSEST_NODES)
        levels.append(Level(pencil, groups, is_visited_twice=cost <= budget and not is_coarsest))
        if cost <= budget or is_coarsest:
            weights /= _OVERCORRECTION
            budget = _MAX_COST_FRACTION * cost
        mass = np.bincount(groups.labels, pencil.mass)
        diagonal_shift = (
            np.zeros(groups.count) if pencil.n_pinned else np.bincount(groups.labels, pencil.diagonal_shift)
        )
        coarse_backend = pencil.backend if sp.issparse(weights) else backend_of(weights)  # SciPy cannot coarsen further
        pencil = Pencil(coarse_backend, weights, coarse_backend.row_sums(weights), diagonal_shift, mass, pencil.upper)
    return [*levels, Level(pencil, is_factorized=is_coarsest)]


def _has_stiff_negative_edge(pencil: Pencil) -> bool:
    """Detect sliver triangles, whose huge weights of both signs cause errors that a cycle does not reduce."""
    if not pencil.can_coarsen or not sp.issparse(pencil.weights):  # meshes stay in the calling process
        return False
    weights = pencil.weights.data
    return bool((lowest := weights.min(initial=0)) < 0 and -lowest > 300 * np.median(np.abs(weights)))


class MultigridCycle:
    """A symmetric positive definite approximation of (A + shift)⁻¹.

    Parameters
    ----------
    levels : list of Level
        The result of `coarsen`.
    dtype : dtype
        The precision of the blocks.
    shift : float
        The multiple of the identity to add to A.
    """

    def __init__(self, levels: list[Level], dtype: DTypeLike, shift: float) -> None:
        self._levels = levels
        self._dtype = dtype
        self._width = 0
        self._scratch: dict[tuple[int, str], Block] = {}
        self._operators = [level.pencil.get_operator(dtype) for level in levels if not level.is_factorized]
        self._mass_fractions = [
            fine.pencil.backend.vector(fine.pencil.mass / coarse.pencil.mass.take(fine.groups.labels), dtype)
            for fine, coarse in pairwise(levels)
            if fine.groups
        ]
        self.set_shift(shift)

    def set_shift(self, shift: float) -> None:
        """Change the shift, and factorise the coarsest level again."""
        self.shift = shift
        if self._levels[-1].is_factorized:
            self._factor = self._levels[-1].pencil.factorize(shift)

    def __call__(self, rhs: Block, *, out: Block, workspace: Block = None) -> Block:
        """Apply the cycle. `out` may be `rhs`. A `workspace` block of the same shape saves an allocation."""
        if rhs.shape[1] != self._width:
            self._width = rhs.shape[1]
            self._scratch = {}
        return self._visit(0, rhs, out, workspace)

    def _get_scratch(self, depth: int, role: str) -> Block:
        if (depth, role) not in self._scratch:
            pencil = self._levels[depth].pencil
            self._scratch[depth, role] = pencil.backend.empty(pencil.n, self._width, self._dtype)
        return self._scratch[depth, role]

    def _visit(self, depth: int, rhs: Block, out: Block, workspace: Block = None) -> Block:
        level = self._levels[depth]
        if level.is_factorized:
            return level.pencil.backend.solve_factored(self._factor, rhs, out=out)
        backend = cast(Coarsening, level.pencil.backend)
        operator = self._operators[depth]
        x = backend.relax(
            operator, self.shift, rhs, out=self._get_scratch(depth, "guess") if workspace is None else workspace
        )
        if level.groups is not None:
            coarse = self._get_scratch(depth + 1, "rhs")
            backend.restrict(operator, level.groups, self._mass_fractions[depth], rhs, x, self.shift, out=coarse)
            correction = (
                self._visit_twice(depth + 1, coarse)
                if level.is_visited_twice
                else self._visit(depth + 1, coarse, coarse)
            )
            backend.prolong(level.groups, correction, x)
        return backend.relax(operator, self.shift, rhs, x, out=out)

    def _visit_twice(self, depth: int, rhs: Block) -> Block:
        """Solve, and then solve for the residual. Overwrites `rhs`."""
        backend = self._levels[depth].pencil.backend
        first = self._visit(depth, rhs, self._get_scratch(depth, "first"))
        backend.product(self._operators[depth], first, -1.0, -self.shift, rhs, 1.0, out=rhs)
        return backend.add_columns(1.0, first, 1.0, self._visit(depth, rhs, rhs), out=rhs)
