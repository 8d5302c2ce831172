"""Widen neighbourhoods that do not span the manifold, as on a surface that was scanned in dense lines."""

import numpy as np

from fiedler.graph.neighbors import NeighborIndex

_SAMPLE_SIZE = 400
_MAX_NEIGHBORS = 512
# A neighbourhood is degenerate if the variance along one principal axis is below this multiple of the previous one's.
_MIN_VARIANCE_RATIO = 0.2
# Among k random neighbours, the ratio is below k times this in well under 1% of neighbourhoods.
_CHANCE_RATIO_PER_NEIGHBOR = 1 / 300
_MAX_DEGENERATE_FRACTION = 0.03


def choose_neighbor_count(points: np.ndarray, index: NeighborIndex, n_neighbors: int, dimension: int | None) -> int:
    """Double `n_neighbors` until nearly all neighbourhoods span the manifold's axes, and at least two.

    It is returned unchanged if doubling does not help, since then the manifold itself is thin there.
    """
    sample = points[np.random.default_rng(0).permutation(len(points))[:_SAMPLE_SIZE]]
    ratios, initial_dimension = _measure_variance_ratios(points, index, sample, n_neighbors, dimension)
    if np.mean(ratios < n_neighbors * _CHANCE_RATIO_PER_NEIGHBOR) <= _MAX_DEGENERATE_FRACTION:
        return n_neighbors
    count, initial_fraction = n_neighbors, np.mean(ratios < _MIN_VARIANCE_RATIO)
    if initial_dimension == 1 and initial_fraction > 0.8:  # a curve, whose turns must not be joined
        return n_neighbors
    while (count := 2 * count) <= min(_MAX_NEIGHBORS, len(points) // 4):
        fraction = np.mean(_measure_variance_ratios(points, index, sample, count, dimension)[0] < _MIN_VARIANCE_RATIO)
        if fraction <= _MAX_DEGENERATE_FRACTION:
            return count
        if fraction > initial_fraction + _MAX_DEGENERATE_FRACTION:
            break
    return n_neighbors


def compute_reach(distances: np.ndarray) -> np.ndarray:
    """Half a neighbour beyond each row's last, so that the last one counts, even where all are equally far."""
    return distances[:, -1] * (1 + 0.5 / distances.shape[1])


def estimate_dimension(squares: np.ndarray) -> int:
    """From (d / r)² for each point's neighbours. In a ball of dimension m, its mean is m / (m + 2)."""
    mean = float(np.median(squares.mean(axis=1)))
    return max(round(2 * mean / (1 - mean)), 1)


def _measure_variance_ratios(
    points: np.ndarray, index: NeighborIndex, sample: np.ndarray, n_neighbors: int, dimension: int | None
) -> tuple[np.ndarray, int]:
    """Each sampled point's least ratio of consecutive principal variances under the kernel, and the dimension."""
    indices, distances, _ = index.nearest(n_neighbors + 1, sample)
    reach = np.maximum(compute_reach(distances), np.finfo(float).tiny)[:, None]
    squares = np.square(distances / reach)
    dimension = dimension or estimate_dimension(squares[:, 1:])
    if dimension > points.shape[1]:  # only neighbours that crowd on the next scan line give such an estimate
        return np.zeros(len(sample)), dimension
    weights = np.square(1 - squares)[:, :, None]
    offsets = (points[indices] - sample[:, None].astype(np.float64)) / reach[:, :, None]
    offsets -= (weights * offsets).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    variances = np.linalg.svdvals(np.sqrt(weights) * offsets)[:, : max(dimension, 2)] ** 2 + np.finfo(float).tiny
    return (variances[:, 1:] / variances[:, :-1]).min(axis=1), dimension
