"""All the minimum cuts between a source and a sink, for real weights."""

import numpy as np
import scipy.sparse as sp

from fiedler.backends import SMALL_ROWS
from fiedler.backends.cpu.flow import discharge, measure_heights
from fiedler.backends.cpu.interpreted import runner

# Cuts whose weights differ by less than this fraction are ties.
_TIE_TOLERANCE = 1e-13


class MinimumCuts:
    """All minimum cuts between a source and a sink.

    Parameters
    ----------
    weights : csr_array of shape (n, n)
        Symmetric capacities, with sorted indices.
    supply, demand : ndarray of shape (n,)
        The capacities from the source, and to the sink.

    Attributes
    ----------
    min_side, max_side : ndarray of shape (n,)
        Masks of the smallest and the largest source side of a minimum cut.

    Examples
    --------
    >>> chain = sp.csr_array([[0, 1.0, 0], [1, 0, 1], [0, 1, 0]])
    >>> cuts = MinimumCuts(chain, np.array([2.0, 0, 0]), np.array([0, 0, 2.0]))
    >>> cuts.min_side.tolist(), cuts.max_side.tolist()
    ([True, False, False], [True, True, False])
    """

    def __init__(self, weights: sp.csr_array, supply: np.ndarray, demand: np.ndarray) -> None:
        n = len(supply)
        starts = weights.indptr.astype(np.uint32)
        columns = weights.indices.astype(np.uint32)
        arcs = sp.csr_array((np.arange(weights.nnz, dtype=np.uint32), weights.indices, weights.indptr), weights.shape)
        reverse_arcs = arcs.tocsc().data
        residual_capacity = weights.data.copy()
        self._arcs = (starts, columns, reverse_arcs)
        self._compiled = n > SMALL_ROWS
        self._heights = np.empty(n, np.int32)
        self._queue = np.empty(n + 1, np.uint32)
        # Excess that cannot reach the sink dominates the time, so flow is sent from the side with less capacity.
        is_reversed = supply.sum() > demand.sum()
        excess = demand - supply if is_reversed else supply - demand
        while n_active := self._update_heights(residual_capacity, excess):
            state = (excess, self._heights, self._queue, n_active, starts[:-1].copy())
            runner(discharge, self._compiled)((*self._arcs, residual_capacity), *state, weights.nnz // 2 + 1)
        source_side = (self._heights == n) != is_reversed
        cut_weight = supply @ ~source_side + demand @ source_side + source_side @ (weights @ ~source_side)
        tolerance = 2 * _TIE_TOLERANCE * cut_weight
        residual_capacity[residual_capacity <= tolerance] = 0
        excess[np.abs(excess) <= tolerance] = 0
        if is_reversed:
            self._reverse_capacity = residual_capacity
            residual_capacity = residual_capacity[reverse_arcs]
            excess = -excess
        else:
            self._reverse_capacity = residual_capacity[reverse_arcs]
        self._update_heights(residual_capacity, excess)
        self.max_side = self._heights == n
        self.min_side = self._compute_closure(excess > 0)

    def find_side_containing(self, preferred: np.ndarray) -> np.ndarray:
        """Return the smallest source side that contains all the `preferred` nodes that any can."""
        return self._compute_closure(self.min_side | (preferred & self.max_side))

    def _compute_closure(self, nodes: np.ndarray) -> np.ndarray:
        """Return `nodes`, and all nodes reachable from them in the residual graph."""
        self._update_heights(self._reverse_capacity, -nodes.astype(np.float64))
        return self._heights < len(nodes)

    def _update_heights(self, residual_capacity: np.ndarray, excess: np.ndarray) -> int:
        return runner(measure_heights, self._compiled)(
            (*self._arcs, residual_capacity), excess, self._heights, self._queue
        )
