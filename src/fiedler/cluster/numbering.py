"""Final adjustments of labels by node."""

import numpy as np

from fiedler.cluster.rounding import exactly
from fiedler.graph.inputs import GraphInput


def tie_twins(data: GraphInput, labels: np.ndarray, k: int) -> np.ndarray:
    """Where identical rows are separate nodes, as in a full graph, give them one label and keep all k in use."""
    if len(labels) != len(data.nodes) or (firsts := data.nodes == np.arange(len(labels))).all():
        return labels
    if len(members := np.flatnonzero(firsts & (labels >= 0))) < k:
        members = np.flatnonzero(firsts)
    labels[members] = exactly(k, np.maximum(labels[members], 0), members[:, None])
    return labels[data.nodes]


def by_size(labels: np.ndarray, data: GraphInput, k: int) -> np.ndarray:
    """Renumber from the largest cluster down, and among equals by first node, so that the numbers carry no chance."""
    firsts = np.full(k + 1, len(labels))
    np.minimum.at(firsts, labels + 1, np.arange(len(labels)))
    order = np.lexsort((firsts[1:], -np.bincount(labels + 1, data.counts, k + 1)[1:]))
    return np.append(-1, np.argsort(order))[labels + 1]
