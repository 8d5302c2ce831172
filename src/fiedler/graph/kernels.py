"""Turn distances into edge weights."""

from dataclasses import dataclass

import numpy as np

from fiedler.backends.small_search import squared_lengths
from fiedler.graph.places import map_rows

# Every neighbour keeps a little weight, or a tight pair of points would be all but cut off.
_FLOOR = 0.003
# Distances that all lie within this share of each other are ties, which rounding must not tell apart.
_TIED = 0.01
_LEAST_EXPONENT = -300
_MIN_NEIGHBORS = 7


@dataclass(frozen=True)
class Profile:
    """The default neighbour count for one kind of points, and the steepness of the adaptive kernel."""

    neighbor_count: int
    steepness: float
    root_factor: float = np.inf  # n rows get at most this many times √n neighbours

    def count_neighbors(self, row_count: int) -> int:
        """Few rows leave room for few neighbours."""
        limit = min(row_count // 4, self.root_factor * row_count**0.5)
        return int(min(self.neighbor_count, max(limit, _MIN_NEIGHBORS)))


# A steep kernel follows thin manifolds. Between texts, the nearest neighbour is little better than the thirtieth, and
# one rare word can make it, so many neighbours have to vote with similar weights.
FLAT = Profile(15, 7.5)
SPATIAL = Profile(20, 10.0)
EMBEDDINGS = Profile(30, 2.0, root_factor=0.8)
TERMS = Profile(80, 2.5, root_factor=2.0)


def adaptive(distances: np.ndarray, steepness: float, n_full: int = 1) -> np.ndarray:
    """exp(-a (d² - d₁²) / (dₖ² - d₁²)) + 0.003 along each row of ascending distances d₁ … dₖ, where a is `steepness`.

    Measuring from the nearest neighbour keeps contrast in high dimensions, where all distances are alike.
    With `n_full`, that many neighbours get the full weight, and the farthest of them stands for d₁.

    >>> adaptive(np.sqrt([[1.0, 2.0, 4.0]]), 1.5).round(3)
    array([[1.003, 0.61 , 0.226]])
    """
    exponents = distances / _positive(distances[:, -1:])
    np.square(exponents, out=exponents)
    nearest = exponents[:, n_full - 1 : n_full].copy()
    exponents -= nearest
    exponents[:, :n_full] = 0
    exponents *= -steepness / np.maximum(1 - nearest, _TIED)
    return np.add(np.exp(exponents, out=exponents), _FLOOR, out=exponents)


def sparseness(distances: np.ndarray) -> np.ndarray:
    """Each row's mean squared distance, as a multiple of the median row's."""
    unit = float(_positive(distances[:, -1].max()))
    squares = map_rows(distances, lambda rows: squared_lengths(rows / unit))
    # Floored, so that a logarithm or a reciprocal stays finite.
    return np.clip(squares / _positive(np.median(squares)), 1e-12, 1e12)


def estimate_dimension(distances: np.ndarray) -> float:
    """The median over rows of the maximum-likelihood estimate 1 / mean log(dₖ / dⱼ), and at least 1."""
    growths = map_rows(distances, lambda rows: -np.log(np.maximum(rows / _positive(rows[:, -1:]), 1e-30)).sum(axis=1))
    growth = np.median(growths) / max(distances.shape[1] - 1, 1)
    return float(1 / np.clip(growth, 1e-3, 1))


def gaussian_exponent(distances: np.ndarray, sigma: float) -> np.ndarray:
    """-d² / 2σ²."""
    with np.errstate(over="ignore"):
        return -0.5 * np.square(distances / sigma)


def local_exponent(distances: np.ndarray, row_scales: np.ndarray, column_scales: np.ndarray) -> np.ndarray:
    """-d² / σᵢσⱼ, Zelnik-Manor and Perona's local scaling."""
    with np.errstate(over="ignore"):
        return -(distances / _positive(row_scales)) * (distances / _positive(column_scales))


def exp(exponents: np.ndarray) -> np.ndarray:
    """The weights, in place. Those so small that their products would underflow become 0."""
    exponents[exponents < _LEAST_EXPONENT] = -np.inf
    return np.exp(exponents, out=exponents)


def _positive(scales: np.ndarray) -> np.ndarray:
    """A scale is 0 only where its distances are, and then any divisor will do."""
    return np.where(scales > 0, scales, 1.0)
