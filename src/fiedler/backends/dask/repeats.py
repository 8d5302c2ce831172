"""Spread a matrix among distinct points over all of their copies, on the workers."""

import numpy as np
import scipy.sparse as sp

from fiedler.backends.dask.slabs import Slab, SlabMatrix, from_whole_rows
from fiedler.backends.dask.team import Each


def renumbered_plus(matrix: SlabMatrix, numbers: np.ndarray, extra: sp.csr_array) -> SlabMatrix:
    """The larger matrix `extra`, plus `matrix` with node j moved to numbers[j], which ascend from 0."""
    rows = matrix.rows.with_cuts(np.append(numbers, extra.shape[0])[list(matrix.rows.cuts)])
    by_column = matrix.apply(matrix.rows.run, lambda _, own: own, (numbers,))
    pieces = Each([extra[own] for own in rows.ranges])
    return from_whole_rows(rows, rows.run(_own_rows, matrix, by_column, pieces))


def _own_rows(slab: Slab, numbers: np.ndarray, extra: sp.csr_array) -> sp.csr_array:
    entries = slab.weights.tocoo()
    return extra + sp.csr_array((entries.data, (numbers[entries.row] - numbers[0], numbers[entries.col])), extra.shape)
