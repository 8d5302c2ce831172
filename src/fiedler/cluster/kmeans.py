"""Weighted k-means for the few thousand rows of a sample.

scikit-learn's costs milliseconds a call in set-up, and its OpenMP threads can hang a forked process.
"""

from collections.abc import Iterable

import numpy as np

from fiedler.backends.small import SmallBackend

_MAX_STEPS = 50
_STALL = 1e-3  # stop when a step gains less than this share
_HOST = SmallBackend()


def best_centers(points: np.ndarray, weights: np.ndarray, starts: Iterable[np.ndarray]) -> np.ndarray:
    """Run Lloyd's algorithm from each set of centres, and keep the result with the least squared error."""
    return min((_lloyd(points, weights, start) for start in starts), key=lambda result: result[0])[1]


def spread_seeds(points: np.ndarray, weights: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each centre is the best of a few rows drawn in proportion to their squared error."""
    norms = np.einsum("ij,ij->i", points, points)
    errors, chosen = np.full(len(points), np.inf, points.dtype), list[int]()
    shares = weights.astype(points.dtype)
    for draws in rng.random((k, 2 + int(np.log(k)))):
        odds = np.cumsum(weights * errors if chosen else weights)
        trials = np.minimum(np.searchsorted(odds, draws * odds[-1]), len(points) - 1)
        after = (-2 * points[trials]) @ points.T
        after += norms
        after += norms[trials, None]
        np.minimum(np.maximum(after, 0, out=after), errors, out=after)
        best = (after @ shares).argmin() if chosen else 0
        errors = after[best]
        chosen.append(trials[best])
    return points[chosen]


def _lloyd(points: np.ndarray, weights: np.ndarray, centers: np.ndarray) -> tuple[float, np.ndarray]:
    k, previous = len(centers), np.inf
    for _ in range(_MAX_STEPS):
        labels, errors = _HOST.assign(points, centers)
        error, masses = float(weights @ errors), np.bincount(labels, weights, k)
        sums = _HOST.group_sums(points, labels, k, weights.astype(points.dtype))
        centers = (sums / np.where(masses > 0, masses, 1)[:, None]).astype(points.dtype)
        if len(empty := np.flatnonzero(masses == 0)[: len(points)]):
            centers[empty] = points[np.argsort(-errors)[: len(empty)]]
        if error >= (1 - _STALL) * previous:
            break
        previous = error
    return error, centers
