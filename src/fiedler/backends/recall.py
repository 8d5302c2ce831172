"""The promise of every approximate neighbour search, and how it is measured: on a sample whose neighbours are known."""

import numpy as np

SAMPLE = 256  # queries
# The recall required on the sample. It is over three standard errors above the 0.95 promised.
SAMPLE_RECALL = 0.975
_CHEAP_WORK = 2.5e10  # multiplications


def is_cheap(n_queries: int, n_points: int, dimensions: int) -> bool:
    """Whether scoring all pairs of dense rows takes so little time that the search should be exact."""
    return n_queries * n_points * (dimensions + 16) <= _CHEAP_WORK


def sample_recall(found: np.ndarray, truth: np.ndarray) -> float:
    """The share of true neighbours found, from both lists' ascending distances, so that ties count.

    The first of each list is left out, since it is the sampled point itself.

    >>> sample_recall(np.array([[0.0, 1.0, 3.0]]), np.array([[0.0, 1.0, 2.0]]))
    0.5
    """
    return float((found[:, min(1, found.shape[1] - 1) :] <= truth[:, -1:] * (1 + 1e-9)).mean())
