"""From eigenvectors to labels, looking at their rows alone. Each method fits on a sample and passes over all once."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.linalg

from fiedler.backends import backend_for, backend_of
from fiedler.backends.protocol import Block
from fiedler.backends.resident import Resident
from fiedler.cluster.kmeans import best_centers, spread_seeds

_CHUNK = 1 << 20  # entries scaled and assigned at a time


@dataclass(frozen=True)
class Sample:
    """Row numbers, and how many rows each stands for."""

    rows: np.ndarray
    weights: np.ndarray

    @classmethod
    def draw(cls, vectors: Block, size: int, rng: np.random.Generator) -> "Sample":
        """About `size` rows. Half are drawn by squared length, which is large in a small cluster, so none is missed."""
        n = len(vectors)
        if n <= size:
            return cls(np.arange(n), np.ones(n))
        lengths = np.einsum("ij,ij->i", vectors, vectors)
        expected = np.minimum(0.5 * size * (1 / n + lengths / lengths.sum()), 1)
        rows = np.flatnonzero(rng.random(n) < expected)
        return cls(rows, 1 / expected[rows])


class Rounder:
    """Clusters the rows of `vectors`, or of their leading columns."""

    def __init__(self, vectors: Block, *, n_init: int, random_state: int, sample_size: int = 1000) -> None:
        self.vectors, self.n_init = vectors, n_init
        self.rng = np.random.default_rng(random_state)
        self.sample = Sample.draw(vectors, sample_size + 30 * vectors.shape[1], self.rng)
        self._sampled = np.asarray(vectors[self.sample.rows])

    def kmeans(self, k: int, factors: np.ndarray, *, unit: bool = True, n_init: int | None = None) -> np.ndarray:
        """k-means after column j is multiplied by `factors[j]` and, if `unit`, rows are scaled to length 1.

        One start is the pivots of a QR factorisation. The other `n_init` - 1 are random.
        """
        points, weights = _scaled(self._sampled, factors, unit), self.sample.weights
        starts = [spread_seeds(points, weights, k, self.rng) for _ in range((n_init or self.n_init) - 1)]
        starts.append(
            points[self._pivots(k)] if k <= self.vectors.shape[1] else spread_seeds(points, weights, k, self.rng)
        )
        return self._assign(best_centers(points, weights, starts), factors, unit)

    def qr(self, k: int) -> np.ndarray:
        """Damle, Minden and Ying's method: rotate the k pivot rows onto the axes, and take each row's largest entry."""
        rotation = scipy.linalg.polar(self._sampled[self._pivots(k), :k].T)[0]
        return np.abs(self.vectors[:, :k] @ rotation).argmax(axis=1)

    def discretize(self, k: int) -> np.ndarray:
        """Yu and Shi's method: alternate between the nearest axis for each unit row and the best rotation for that."""
        points = _scaled(self._sampled, np.ones(k), True)
        axes, labels = scipy.linalg.polar(points[self._pivots(k)])[0], np.full(len(points), -1)
        for _ in range(50):
            labels, previous = (points @ axes.T).argmax(axis=1), labels
            if np.array_equal(labels, previous):
                break
            axes = scipy.linalg.polar(backend_for(0, 0).group_sums(points, labels, k, self.sample.weights))[0]
        return self._assign(axes, np.ones(k), True)

    def _pivots(self, k: int) -> np.ndarray:
        """k sampled rows that are as nearly orthogonal as can be found."""
        leading = self._sampled[:, :k].astype(np.float32)
        return scipy.linalg.qr(leading.T, mode="r", pivoting=True, check_finite=False)[1][:k]

    def _assign(self, centers: np.ndarray, factors: np.ndarray, unit: bool) -> np.ndarray:
        backend, scale = backend_of(self.vectors), partial(_scaled, factors=factors, unit=unit)
        if isinstance(self.vectors, Resident):
            return backend.assign(backend.map_rows(scale, self.vectors), centers)[0]
        step = max(_CHUNK // len(factors), 1)
        chunks = (self.vectors[start : start + step] for start in range(0, len(self.vectors), step))
        return np.concatenate([backend.assign(scale(chunk), centers)[0] for chunk in chunks])


def unit_rows(vectors: Block) -> Block:
    """Scale rows to length 1, in place. Zero rows stay."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= (1 / np.where(lengths > np.finfo(vectors.dtype).tiny, lengths, 1))[:, None]
    return vectors


def exactly(k: int, labels: np.ndarray, vectors: Block) -> np.ndarray:
    """Labels 0 to k - 1, each in use. For each that is not, the largest cluster is halved along its widest column."""
    sizes = np.bincount(labels, minlength=k)
    for unused in np.flatnonzero(sizes == 0):
        members = np.flatnonzero(labels == (largest := sizes.argmax()))
        some = np.asarray(vectors[members[:: len(members) // 1000 + 1]])
        column = vectors[members, int(some.var(axis=0).argmax())]
        moved = members[np.argsort(column, kind="stable")[: len(members) // 2]]
        labels[moved] = unused
        sizes[largest], sizes[unused] = len(members) - len(moved), len(moved)
    return labels


def _scaled(rows: np.ndarray, factors: np.ndarray, unit: bool) -> np.ndarray:
    factors = np.asarray(factors, like=rows)
    if not unit:  # raw rows can differ by too many orders of magnitude for float32
        return rows[:, : len(factors)] * factors
    return unit_rows(np.multiply(rows[:, : len(factors)], factors, dtype=np.float32))
