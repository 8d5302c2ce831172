"""Scores of a partition of a graph, and the limits that the spectrum puts on them."""

from fiedler.metrics.bounds import conductance_lower_bound, normalized_cut_lower_bound, ratio_cut_lower_bound
from fiedler.metrics.scores import conductance, cut, modularity, normalized_cut, ratio_cut, volume

__all__ = [
    "conductance",
    "conductance_lower_bound",
    "cut",
    "modularity",
    "normalized_cut",
    "normalized_cut_lower_bound",
    "ratio_cut",
    "ratio_cut_lower_bound",
    "volume",
]
