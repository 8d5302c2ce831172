"""Distinguish eigenvectors that add a direction from harmonics, which are functions of earlier ones."""

import numpy as np

from fiedler.graph.neighbors import NeighborIndex

_SAMPLE_SIZE = 2_000
_MAX_NEIGHBORS = 6
# A harmonic leaves about none of its variance unexplained, and a new direction all. Where their eigenvalues are
# close the two mix, and one of the mixtures is at least half new.
_MIN_UNEXPLAINED_FRACTION = 0.45


def select_independent_columns(vectors: np.ndarray, count: int, seed: int) -> list[int]:
    """Select up to `count` columns, in order, of which none can be predicted from those selected before it.

    The prediction for a row is the mean over its nearest other rows in the columns selected so far.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).uniform(0, np.pi, (2, 500))
    >>> select_independent_columns(np.cos([x, 2 * x, 3 * x, y]).T, 2, 0)
    [0, 3]
    """
    n = len(vectors)
    sample = np.asarray(vectors[np.random.default_rng(seed).choice(n, min(n, _SAMPLE_SIZE), replace=False)])
    n_neighbors = min(max(n // 40, 2), _MAX_NEIGHBORS, n - 1)
    # Later columns oscillate within a neighbourhood, and would all look new.
    sample = sample[:, : max(len(sample) // (n_neighbors + 2), 1)]
    selected = [0]
    variances = sample.var(axis=0)
    while len(selected) < count:
        neighbors = NeighborIndex(sample[:, selected]).nearest(n_neighbors).indices
        unexplained = np.square(sample - sample[neighbors].mean(axis=1)).mean(axis=0)
        candidates = np.flatnonzero((unexplained >= _MIN_UNEXPLAINED_FRACTION * variances)[selected[-1] + 1 :])
        if len(candidates) == 0:
            break
        selected.append(selected[-1] + 1 + int(candidates[0]))
    return selected
