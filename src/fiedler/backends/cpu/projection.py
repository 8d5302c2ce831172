"""The coordinates in which the approximate search compares rows: their leading principal components, or all."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from fiedler.backends.cpu.packed_points import Frame
from fiedler.backends.cpu.pages import aligned_empty
from fiedler.backends.cpu.quantized_cells import WIDTH_MULTIPLE
from fiedler.backends.cpu.threads import run_batches

_MAX_SQUARED_NORM = 1e30  # in the frame. Beyond it, sums of squares could overflow float32.


@dataclass(frozen=True)
class Projection:
    """Coordinates along the orthonormal columns of `axes`, or all of the frame's."""

    frame: Frame
    axes: np.ndarray | None = None

    @classmethod
    def principal(cls, points: np.ndarray, frame: Frame, rng: np.random.Generator) -> "Projection | None":
        """Onto the leading axes, up to where their variances level off. None if they hold too little of it."""
        n, d = points.shape
        most = min(d // 3, 128)
        if most < 16:
            return None
        sample, squared_norms = _apply_frame(frame, points[rng.choice(n, min(n, 3000), replace=False)])
        sample = sample[squared_norms <= 1e4 * np.quantile(squared_norms, 0.9)]  # an outlier would hold all variance
        sample -= sample.mean(axis=0)
        start = sample[: most + 16].T
        axes = scipy.linalg.qr(sample.T @ (sample @ start), mode="economic", check_finite=False)[0]
        inside = sample @ axes
        variances, rotation = np.linalg.eigh(inside.T @ inside)
        shares = variances[::-1][:most] / (np.vdot(sample, sample) or 1.0)
        excess = np.cumsum(shares - shares[-1])
        count = _pad_width(int(np.searchsorted(excess, 0.99 * excess[-1])) + 1)
        return cls(frame, axes @ rotation[:, ::-1][:, :count]) if shares.sum() > 0.4 else None

    def apply(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' coordinates, padded with zeros, and the squared norm of the residual that those leave out."""
        width = rows.shape[1] if self.axes is None else self.axes.shape[1]
        coordinates = aligned_empty((len(rows), _pad_width(width)), self.frame.dtype)
        residuals: np.ndarray = np.zeros(len(rows), self.frame.dtype)

        def fill(start: int, stop: int) -> None:
            moved, squared_norms = _apply_frame(self.frame, rows[start:stop])
            coordinates[start:stop, :width] = projected = moved if self.axes is None else moved @ self.axes
            coordinates[start:stop, width:] = 0
            if self.axes is not None:
                residuals[start:stop] = squared_norms - np.vecdot(projected, projected)

        run_batches(fill, len(rows), 2**17 // rows.shape[1] + 1)
        return coordinates, residuals

    def estimate_residual_weight(self, rows: np.ndarray, neighbors: np.ndarray) -> float:
        """The weight of a point's squared residual in its distances: 1 for noise, 0 if neighbours share theirs."""
        if self.axes is None:
            return 0.0
        apart = self.apply(np.subtract(rows, neighbors, dtype=np.float64) + self.frame.center)[1]
        total = self.apply(rows)[1] + self.apply(neighbors)[1]
        return float(np.clip(np.median(apart) / (np.median(total) or 1.0), 0, 1) ** 2)

    def estimate_intruder_fraction(
        self, queries: np.ndarray, neighbors: np.ndarray, others: np.ndarray, residual_weight: float
    ) -> float:
        """The mean fraction of `others` that score better than a query's worst true neighbour.

        `neighbors` is query x neighbour x feature. Without any loss, it is the fraction of points that are neighbours.
        """
        projected_queries = self.apply(queries)[0]

        def score(rows: np.ndarray) -> np.ndarray:
            coordinates, residuals = self.apply(rows)
            norms = np.vecdot(coordinates, coordinates) + residual_weight * residuals
            return norms - 2 * projected_queries @ coordinates.T

        n, k, d = neighbors.shape
        own_scores = score(neighbors.reshape(-1, d)).reshape(n, n, k)[np.arange(n), np.arange(n)]
        return float(np.mean(score(others) < own_scores.max(axis=1, keepdims=True)))


def _pad_width(width: int) -> int:
    return width + -width % WIDTH_MULTIPLE


def _apply_frame(frame: Frame, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the frame and their squared norms. Extreme rows move to the origin, and are searched exactly."""
    moved = frame.apply(rows)
    with np.errstate(over="ignore"):
        squared_norms = np.vecdot(moved, moved)
    is_extreme = squared_norms > _MAX_SQUARED_NORM
    moved[is_extreme] = squared_norms[is_extreme] = 0
    return moved, squared_norms
