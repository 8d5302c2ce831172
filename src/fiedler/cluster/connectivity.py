"""Make every cluster connected."""

import numpy as np
import scipy.sparse as sp

from fiedler.backends.csr import list_entry_rows
from fiedler.cluster.votes import heaviest_label
from fiedler.graph.graph import Graph
from fiedler.metrics.quotient import Quotient


def connect_clusters(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Keep each cluster's largest connected fragment, and move each other one to the adjacent cluster with most weight.

    Every component of the graph must hold the largest fragment of some cluster, as it does if no cluster spans two.
    """
    cluster_count = int(labels.max()) + 1
    fragments = Graph.trusted(graph.backend.reweighted(_keep_inner_edges, graph.weights, labels)).components
    fragment_count = int(fragments.max()) + 1
    if fragment_count == cluster_count:
        return labels
    owners = np.empty(fragment_count, np.intp)
    owners[fragments] = labels
    # Components are numbered from the largest down.
    assigned = np.full(fragment_count, -1)
    assigned[np.unique(owners, return_index=True)[1]] = np.arange(cluster_count)
    between = Quotient.of(graph, fragments, fragment_count).between
    while len(pending := np.flatnonzero(assigned < 0)):
        assigned[pending] = heaviest_label(between[pending], assigned, cluster_count)
        if (assigned[pending] < 0).all():
            assigned[pending] = owners[pending]
    return assigned[fragments]


def _keep_inner_edges(weights: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    return weights.data * (labels[list_entry_rows(weights)] == labels[weights.indices])
