"""Node features, scaled and stored in the form that the networks read fastest."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from fiedler.nn.layer import Features
from fiedler.nn.product import SparseMatrix

# Features with fewer nonzeros than this fraction are treated as counts or indicators, however they are stored.
_MAX_SPARSE_DENSITY = 0.1


def as_array(data: Any) -> Any:
    """Convert a tensor to a NumPy or SciPy array, and return anything else unchanged."""
    if not isinstance(data, torch.Tensor):
        return data
    if data.layout == torch.strided:
        return data.numpy(force=True)
    entries = data.detach().cpu().to_sparse_coo().coalesce()
    return sp.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=entries.shape)


class FeatureScaler:
    """Converts features to float32, and with `normalize` removes the unit of each column.

    Sparse columns are scaled to a maximum norm of 1, and then each row to an L1 norm of 1, as is usual for word counts.
    Dense columns are standardised.
    """

    def __init__(self, rows: Any, *, normalize: bool) -> None:
        n_nonzero = rows.count_nonzero() if sp.issparse(rows) else np.count_nonzero(rows)
        self._sparse = n_nonzero < _MAX_SPARSE_DENSITY * rows.shape[0] * rows.shape[1]
        self._normalize = normalize
        if not normalize:
            return
        rows = self._convert_storage(rows)
        if self._sparse:
            scales = abs(rows).max(axis=0).toarray().ravel()
        else:
            self._center = rows.mean(axis=0, dtype=np.float64)
            # A constant column's deviation is rounding error, which must not be amplified.
            scales = np.where(rows.min(axis=0) < rows.max(axis=0), rows.std(axis=0, dtype=np.float64), 0)
        if not scales.any():
            raise ValueError("Every node has the same features. To label by the graph alone, use PoissonClassifier.")
        self._factors = 1 / np.where(scales > 0, scales, np.inf)

    def __call__(self, rows: Any) -> Features:
        """Scale `rows` with the fitted statistics."""
        rows = self._convert_storage(rows)
        if not self._sparse:
            if self._normalize:
                rows = rows - self._center
                rows *= self._factors
            return torch.from_numpy(np.array(rows, np.float32, order="C"))
        if self._normalize:
            rows.data *= self._factors.take(rows.indices)
            totals = abs(rows).sum(axis=1)
            rows.data /= np.repeat(np.where(totals > 0, totals, 1), np.diff(rows.indptr))
        return SparseMatrix(rows.astype(np.float32))

    def _convert_storage(self, rows: Any) -> Any:
        if not self._sparse:
            return rows.toarray() if sp.issparse(rows) else rows
        rows = sp.csr_array(rows if sp.issparse(rows) else rows.astype(np.result_type(rows, np.float32), copy=False))
        rows = rows.astype(np.float64)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return rows
