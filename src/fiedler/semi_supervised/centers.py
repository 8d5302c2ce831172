"""The doubling algorithm for k centres (Charikar et al. 1997), which summarises a stream in bounded memory."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from fiedler.backends.scale import estimate_center_and_unit
from fiedler.graph.neighbors import NeighborIndex

_BATCH_ROWS = 8192


class StreamingCenters:
    """At most `max_centers` points of a stream, each representing `counts` points within `max_distance` of it.

    A point within `radius` of a centre is assigned to it, and any other becomes a centre. When there are too many,
    the radius doubles and they merge. In many dimensions that would leave very few, so the radius grows by less.

    Examples
    --------
    >>> centers = StreamingCenters(2, n_features=1)
    >>> centers.add(np.array([[0.0], [0.1], [5.0]]))
    >>> centers.points.ravel(), centers.counts, centers.assignments
    (array([0., 5.]), array([2, 1]), array([0, 0, 1]))
    """

    def __init__(self, max_centers: int, *, n_features: int) -> None:
        self.max_centers = max_centers
        self.radius = 0.0
        self.max_distance = 0.0
        self.points = np.empty((0, n_features))
        self.counts = np.empty(0, np.int64)
        self.assignments = np.empty(0, np.intp)  # the centre of each point of the latest `add`

    def add(self, points: np.ndarray) -> None:
        """Assign a batch of points to centres, creating and merging centres as needed."""
        self.assignments = np.full(len(points), -1)
        for start in range(0, len(points), _BATCH_ROWS):
            rows = np.arange(start, min(start + _BATCH_ROWS, len(points)))
            while len(rows := self._assign_covered(points, rows)):
                new_rows, rows = np.split(rows, [max(self.max_centers // 2, 64)])
                representatives, groups = _build_greedy_net(_compute_distances(points[new_rows]) <= self.radius)
                self.assignments[new_rows] = len(self.points) + groups
                self.points = np.vstack([self.points, points[new_rows[representatives]]])
                self.counts = np.append(self.counts, np.bincount(groups))
                while len(self.points) > self.max_centers:
                    self._merge()

    def _assign_covered(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Assign the rows that lie within `radius` of a centre, and return the others."""
        if len(rows) == 0 or len(self.points) == 0:
            return rows
        neighbors = NeighborIndex(self.points).nearest(1, points[rows].astype(np.float64))
        is_covered = neighbors.distances[:, 0] <= self.radius
        self.assignments[rows[is_covered]] = neighbors.indices[is_covered, 0]
        self.counts += np.bincount(neighbors.indices[is_covered, 0], minlength=len(self.counts))
        return rows[~is_covered]

    def _merge(self) -> None:
        distances = _compute_distances(self.points)
        base_radius = max(self.radius, distances[~np.eye(len(distances), dtype=bool)].min())
        for growth in 2 ** (0.5 ** np.arange(7)):
            representatives, groups = _build_greedy_net(distances <= growth * base_radius)
            if 2 * len(representatives) >= self.max_centers:
                break
        self.radius = float(growth * base_radius)
        self.max_distance += self.radius
        self.points = self.points[representatives]
        self.counts = np.bincount(groups, self.counts).astype(np.int64)
        self.assignments = np.append(groups, -1)[self.assignments]


def _compute_distances(points: np.ndarray) -> np.ndarray:
    return euclidean_distances(points - estimate_center_and_unit(points)[0])


def _build_greedy_net(is_close: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Select points of which no two are close. Return them, and for every point the index of a close one."""
    representatives: list[int] = []
    groups = np.full(len(is_close), -1)
    for point in range(len(is_close)):
        if groups[point] < 0:
            groups[is_close[point] & (groups < 0)] = len(representatives)
            representatives.append(point)
    return np.array(representatives), groups
