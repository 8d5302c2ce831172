"""Points laid out so that scoring them against queries is a matrix product."""

from dataclasses import dataclass

import numpy as np

from fiedler.backends.cpu import search_kernels
from fiedler.backends.cpu.lanes import lane_shape
from fiedler.backends.cpu.pages import aligned_empty
from fiedler.backends.cpu.search_kernels import Panels
from fiedler.backends.cpu.shortlists import PANEL, Shortlists
from fiedler.backends.cpu.threads import even_cuts, run
from fiedler.backends.csr import frozen


@dataclass(frozen=True)
class Frame:
    """Coordinates (x - center) / unit, in which dot products neither overflow nor lose digits to an offset."""

    center: np.ndarray
    unit: float
    dtype: type

    def apply(self, rows: np.ndarray) -> np.ndarray:
        moved = rows - self.center
        with np.errstate(over="ignore"):  # such a far row is searched again in float64
            return np.multiply(moved, 1 / self.unit, out=moved).astype(self.dtype, copy=False)


class PackedPoints:
    """The given rows of `points` in the frame, in panels of one SIMD lane each."""

    def __init__(self, points: np.ndarray, frame: Frame, rows: np.ndarray) -> None:
        ids = np.pad(rows.astype(np.int32), (0, -len(rows) % PANEL), constant_values=-1)
        coordinates = aligned_empty((len(ids) // PANEL, points.shape[1], PANEL), frame.dtype)
        self._panels: Panels = (coordinates, np.empty(len(ids), frame.dtype), ids)
        cuts = even_cuts(len(coordinates), coordinates.size // 4)
        run(search_kernels.pack, cuts, frozen(points), frame.center, frame.unit, self._panels)

    def offer(self, queries: np.ndarray, lists: Shortlists) -> Shortlists:
        """Update each query's list with these points."""
        search_kernels.scan(queries, self._panels, lists, lane_shape(PANEL, PANEL))
        return lists

    def find_below(self, queries: np.ndarray, limits: np.ndarray, excluded: np.ndarray) -> np.ndarray:
        """The pairs (point, query) with ‖p‖² - 2 q·p below the query's limit, and p not in its row of `excluded`."""
        pairs = np.empty((len(queries) * len(self._panels[2]), 2), np.int32)  # untouched pages take no memory
        count = search_kernels.list_below(queries, self._panels, limits, excluded, pairs, lane_shape(PANEL, PANEL))
        return pairs[:count]
