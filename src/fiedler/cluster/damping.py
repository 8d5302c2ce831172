"""Keep a few very heavy edges from taking over the leading eigenvectors."""

import numpy as np
import scipy.sparse as sp

from fiedler.backends.csr import with_entries
from fiedler.graph.graph import Graph

_SAMPLE = 10_000  # weights that the median is taken of


def damped(weights: sp.csr_array) -> sp.csr_array:
    """Each weight w becomes log₂(1 + |w| / median |w|), with its sign. So the median weight becomes 1."""
    if ((weights.data == 1) | (weights.data == -1)).all():
        return weights
    sizes = np.abs(weights.data)
    sizes /= median_size(sizes)
    np.log1p(sizes, out=sizes)
    sizes /= np.log(2)
    return with_entries(weights, np.copysign(sizes, weights.data, out=sizes))


def damp_graph(graph: Graph) -> Graph:
    """`damped` for a graph wherever it lives."""
    medians = graph.backend.over_matrix(lambda part: median_size(part.data), graph.weights)
    median = float(np.median([value for value in medians if value]))
    return Graph.trusted(graph.backend.reweighted(lambda part: np.log1p(part.data / median) / np.log(2), graph.weights))


def median_size(sizes: np.ndarray) -> float:
    return float(np.median(sizes[:: len(sizes) // _SAMPLE + 1])) if len(sizes) else 0.0
