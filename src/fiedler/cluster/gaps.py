"""Read the number of clusters from gaps in the spectrum."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_BULK_SAMPLE = 8


class Gap(NamedTuple):
    """A number of clusters k, with the gap λₖ₊₁ - λₖ that speaks for it."""

    n_clusters: int
    gap: float


def eigengap(eigenvalues: ArrayLike) -> int:
    """The plain eigengap rule: the k with the largest λₖ₊₁ - λₖ, given the lowest eigenvalues.

    >>> eigengap([0, 0.20, 0.22, 0.43, 0.45])
    3
    """
    values = np.asarray(eigenvalues, np.float64)
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise ValueError("The eigengap rule needs a flat list of at least two finite eigenvalues.")
    return int(np.diff(np.sort(values)).argmax()) + 1


def ranked_gaps(values: np.ndarray, *, relative: bool) -> list[Gap]:
    """The gaps at k = 2 and up, the most telling first.

    A `relative` gap is a share of λₖ₊₁, times √k because chance gaps narrow as k grows. That suits points and meshes,
    whose eigenvalues span orders of magnitude.
    """
    gaps, ks = np.diff(values)[1:], np.arange(2, len(values))
    scores = np.sqrt(ks) * gaps / np.maximum(values[2:], np.finfo(float).tiny) if relative else gaps
    order = np.argsort(-scores, kind="stable")
    return [Gap(int(ks[at]), float(gaps[at])) for at in order if gaps[at] > 1e-12]


def count_outliers(values: np.ndarray) -> int:
    """How many of the lowest eigenvalues stand out from the bulk: the gap after them exceeds the span of the next few.

    >>> count_outliers(np.append([0.0, 0.3], np.linspace(0.4, 0.45, 10)))
    2
    """
    counts = np.arange(1, len(values) - _BULK_SAMPLE)
    is_outlying = values[counts] - values[counts - 1] > values[counts + _BULK_SAMPLE] - values[counts]
    return int(counts[is_outlying].max(initial=1))
