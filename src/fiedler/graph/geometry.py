"""What a nearest-neighbour graph retains of its points."""

from dataclasses import dataclass, replace

import numpy as np

from fiedler.graph.duplicates import DistinctRows
from fiedler.graph.kernels import Profile


@dataclass(frozen=True)
class Geometry:
    """Travels with the result of `similarity_graph`, so that clustering it equals clustering its points.

    `rows` groups repeated rows into nodes. `log_density` is minus the logarithm of each node's mean squared
    neighbour distance, and `is_void` marks rows that have no direction to compare. `is_flat` says that the points have
    at most three coordinates, and `dimension` is their intrinsic one. `profile` is their kind of kernel.
    """

    rows: DistinctRows
    log_density: np.ndarray
    is_void: np.ndarray
    is_flat: bool
    profile: Profile
    dimension: float

    def select_nodes(self, nodes: np.ndarray) -> "Geometry":
        """The geometry of a subgraph. `rows` still refers to the whole graph."""
        return replace(self, log_density=self.log_density[nodes], is_void=self.is_void[nodes])
