"""Each cluster's typical and borderline members, and its distinctive features."""

from typing import NamedTuple

import numpy as np

from fiedler.backends.csr import with_entries
from fiedler.graph.graph import Graph

_MAX_MEMBERS = 4
_MAX_FEATURES = 3
_MIN_Z_SCORE = 0.5


class Members(NamedTuple):
    """The representative nodes of a cluster.

    Attributes
    ----------
    typical : list of int
        Nodes with a large weight inside the cluster and a small weight outside.
    borderline : list of (int, float, int)
        A node, the fraction of its weight inside the cluster, and the cluster that gets most of the remainder.
    """

    typical: list[int]
    borderline: list[tuple[int, float, int]]


def find_members(graph: Graph, labels: np.ndarray, n_clusters: int) -> list[Members]:
    """Find the typical and borderline members of the first `n_clusters` clusters."""
    weights = graph.adjacency
    degrees = graph.degrees
    is_internal = labels[weights.indices] == np.repeat(labels, np.diff(weights.indptr))
    internal_weights = with_entries(weights, weights.data * is_internal).sum(axis=1)
    fractions = np.divide(internal_weights, degrees, out=np.ones(len(labels)), where=degrees > 0)

    def find_nearest_cluster(node: int) -> int:
        entries = slice(*weights.indptr[node : node + 2])
        return (
            int(
                np.bincount(
                    labels[weights.indices[entries]] + 1, weights.data[entries] * ~is_internal[entries]
                ).argmax()
            )
            - 1
        )

    members = []
    for cluster in range(n_clusters):
        nodes = np.flatnonzero(labels == cluster)
        typical = nodes[
            np.argsort(-internal_weights[nodes] * fractions[nodes] ** 4, kind="stable")[:_MAX_MEMBERS]
        ].tolist()
        weakest = nodes[np.argsort(fractions[nodes], kind="stable")[:_MAX_MEMBERS]].tolist()
        borderline = [node for node in weakest if fractions[node] < 0.995 and node not in typical[: len(nodes) // 2]]
        typical = [node for node in typical if node not in borderline] or typical[:1]
        members.append(
            Members(typical, [(node, float(fractions[node]), find_nearest_cluster(node)) for node in borderline])
        )
    return members


def describe_features(points: np.ndarray, columns: list[str], labels: np.ndarray, n_clusters: int) -> list[list[str]]:
    """List the features whose mean in each cluster is half a standard deviation or more from the overall mean."""
    deviations = points.std(axis=0)
    overall_means = points.mean(axis=0)
    descriptions = []
    for cluster in range(n_clusters):
        means = points[labels == cluster].mean(axis=0)
        z_scores = (means - overall_means) / np.where(deviations > 0, deviations, np.inf)
        notable = [j for j in np.argsort(-abs(z_scores))[:_MAX_FEATURES] if abs(z_scores[j]) >= _MIN_Z_SCORE]
        descriptions.append([f"{'high' if z_scores[j] > 0 else 'low'} {columns[j]} ({means[j]:.3g})" for j in notable])
    return descriptions
