"""The location and scale of points, estimated so that no outlier moves them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

_SAMPLE_SIZE = 256


def estimate_center_and_unit(points: Any) -> tuple[np.ndarray, float]:
    """The median row of a sample, and a power of two near the typical row's largest offset from it.

    Dividing by a power of two is exact, so it preserves ties. Sparse rows are measured from the origin.

    >>> estimate_center_and_unit(np.array([[7.0], [10.0], [13.0], [13.0], [-1e300]]))
    (array([10.]), 4.0)
    """
    if sp.issparse(points):
        center, offsets = np.zeros(1), np.abs(points.data[:: points.nnz // _SAMPLE_SIZE + 1])
    else:
        sample = np.asarray(points[np.arange(0, len(points), len(points) // _SAMPLE_SIZE + 1)])
        center = _lower_median(sample).astype(np.float64)
        with np.errstate(over="ignore"):
            offsets = np.abs(sample - center).max(axis=1)
    typical = _lower_median(offsets[offsets > 0]) if offsets.any() else np.abs(center).max()
    return center, 2.0 ** int(np.clip(np.frexp(typical)[1], -1022, 1022))


def _lower_median(values: np.ndarray) -> np.ndarray:
    """Along the first axis. The mean of the two middle values could overflow."""
    middle = (len(values) - 1) // 2
    return np.partition(values, middle, axis=0)[middle]
