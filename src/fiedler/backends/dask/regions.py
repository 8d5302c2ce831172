"""Cut space into regions that hold equally many points, by planes across the directions of greatest spread."""

from dataclasses import dataclass

import numpy as np

_CHUNK_ENTRIES = 2**18


@dataclass(frozen=True)
class Regions:
    """A point's height over plane j is (x - center) · normals[j] - levels[j].

    Region r lies above the planes j for which sides[r, j] is 1, and below those for which it is -1.

    >>> regions = Regions.balancing(np.array([[0.0], [1.0], [3.0], [4.0]]), 2)
    >>> np.sort(regions.gaps(np.array([[0.5]]))).tolist()
    [[0.0, 1.5]]
    """

    center: np.ndarray
    normals: np.ndarray
    levels: np.ndarray
    sides: np.ndarray

    @classmethod
    def balancing(cls, sample: np.ndarray, count: int) -> "Regions":
        center = np.median(sample, axis=0).astype(np.float64)
        normals, levels = np.zeros((count - 1, len(center))), np.zeros(count - 1)
        sides, waiting = np.zeros((count, count - 1), np.int8), [(sample - center, 0, count)]
        while waiting:
            points, first, stop = waiting.pop()
            if stop - first == 1:
                continue
            middle = (first + stop) // 2
            plane = middle - 1
            sides[first:middle, plane], sides[middle:stop, plane] = -1, 1
            normals[plane] = _widest_direction(points)
            heights = points @ normals[plane]
            levels[plane] = np.quantile(heights, (middle - first) / (stop - first)) if len(points) else 0.0
            above = heights > levels[plane]
            waiting += [(points[~above], first, middle), (points[above], middle, stop)]
        return cls(center, normals, levels, sides)

    def gaps(self, rows: np.ndarray) -> np.ndarray:
        """For each row and region, a lower bound on the distance between them."""
        heights = (rows - self.center) @ self.normals.T - self.levels
        return np.column_stack(
            [(heights[:, side != 0] * -side[side != 0]).max(axis=1, initial=0) for side in self.sides]
        )

    def homes(self, rows: np.ndarray) -> np.ndarray:
        """The region that each row lies in."""
        return np.concatenate([self.gaps(rows[chunk]).argmin(axis=1) for chunk in self._chunks(rows)])

    def within(self, rows: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """For each row and region, whether the region may come within the row's reach."""
        return np.concatenate([self.gaps(rows[chunk]) <= reach[chunk, None] for chunk in self._chunks(rows)])

    def _chunks(self, rows: np.ndarray) -> list[slice]:
        step = _CHUNK_ENTRIES // (rows.shape[1] + len(self.sides)) + 1
        return [slice(start, start + step) for start in range(0, max(len(rows), 1), step)]


def _widest_direction(points: np.ndarray) -> np.ndarray:
    """A unit vector near the first principal axis."""
    direction = np.random.default_rng(0).normal(size=points.shape[1])
    if len(points) and (offsets := points - points.mean(axis=0)).any():
        offsets /= np.abs(offsets).max()
        for _ in range(8):
            direction = offsets @ direction @ offsets
    return direction / np.linalg.norm(direction)
