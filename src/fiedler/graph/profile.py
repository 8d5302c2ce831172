"""The properties of a graph that decide which operator and which null model suit it."""

import numpy as np

from fiedler.backends import weight_range
from fiedler.graph.graph import Graph

_MIN_LOW_DEGREE_FRACTION = 0.05
_MAX_MEAN_WEIGHT_RATIO = 10.0


def has_low_diameter(graph: Graph) -> bool:
    """Whether O(log n) hops cross the graph, unlike a mesh, a road map or the neighbour graph of a flat cloud."""
    return graph.traversal.depth <= 3 * np.log2(graph.n_nodes)


def has_uneven_degrees(graph: Graph) -> bool:
    """Whether a twentieth of the nodes have at most half the mean edge count, which no nearest-neighbour graph has."""
    edge_counts = graph.n_links[graph.n_links > 0]
    return bool(len(edge_counts) and np.mean(edge_counts <= edge_counts.mean() / 2) >= _MIN_LOW_DEGREE_FRACTION)


def is_network(graph: Graph) -> bool:
    """Whether the lowest cuts only remove low-degree nodes, unless the degrees are regularised."""
    return has_uneven_degrees(graph) and has_low_diameter(graph)


def has_heavy_tailed_weights(graph: Graph) -> bool:
    """Whether the graph is sparse, and some node's mean edge weight is over ten times the median node's."""
    lightest, heaviest = weight_range(graph.weights)
    if heaviest <= _MAX_MEAN_WEIGHT_RATIO * lightest or 4 * graph.n_edges > graph.n_nodes**2:
        return False
    is_linked = graph.n_links > 0
    means = graph.degrees[is_linked] / graph.n_links[is_linked]
    return bool(means.max() > _MAX_MEAN_WEIGHT_RATIO * np.median(means))
