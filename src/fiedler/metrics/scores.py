"""Cuts, volumes and modularity.

Each function takes a graph and `parts`, which is one of

- a set S, as a boolean mask, or as a list or set of fewer than n node indices;
- one label for each node, of any type. Clusters come in the order of their sorted labels. A node labelled -1 is in no
  cluster, and its edges count as leaving the clusters that they touch.

A pandas series whose index lists the node names is matched by name.
"""

from collections.abc import Set as AbstractSet
from typing import Any, NamedTuple

import numpy as np

from fiedler.graph.alignment import align_to_nodes
from fiedler.graph.graph import Graph, as_undirected
from fiedler.metrics.quotient import Quotient, ratio


def cut(graph: Any, parts: Any) -> float:
    """Compute the total weight of the edges that leave a set or join different clusters.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    parts : array-like or set
        A label for each node, with -1 for no cluster. Or one set S, as a boolean mask of shape (n_nodes,) or as fewer
        than n_nodes node indices. A pandas series is matched to the nodes by name.

    Returns
    -------
    float
        Σ wᵢⱼ over the edges whose endpoints have different labels.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> cut(path(6), [0, 1, 2]), cut(path(6), [0, 0, 1, 1, 2, 2])
    (1.0, 2.0)
    """
    return float(_parse_partition(graph, parts).quotient.cuts.sum() / 2)


def volume(graph: Any, parts: Any) -> Any:
    """Compute the volume vol(S), which is the sum of the degrees in S.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    parts : array-like or set
        A label for each node, with -1 for no cluster. Or one set S, as a boolean mask of shape (n_nodes,) or as fewer
        than n_nodes node indices. A pandas series is matched to the nodes by name.

    Returns
    -------
    float or ndarray of shape (n_clusters,)
        The volume of the set, or of each cluster in the order of the sorted labels.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> volume(path(6), [0, 0, 1, 1, 2, 2])
    array([3., 4., 3.])
    """
    partition = _parse_partition(graph, parts)
    return partition.select_clusters(np.bincount(partition.labels, partition.graph.degrees, len(partition.is_cluster)))


def conductance(graph: Any, parts: Any) -> Any:
    """Compute the conductance φ(S) = cut(S) / min(vol(S), vol(V) - vol(S)).

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    parts : array-like or set
        A label for each node, with -1 for no cluster. Or one set S, as a boolean mask of shape (n_nodes,) or as fewer
        than n_nodes node indices. A pandas series is matched to the nodes by name.

    Returns
    -------
    float or ndarray of shape (n_clusters,)
        The conductance of the set, or of each cluster in the order of the sorted labels. It is 0 if no edge is cut.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> conductance(path(6), {0, 1, 2})
    0.2
    """
    partition = _parse_partition(graph, parts)
    return partition.select_clusters(partition.quotient.conductances)


def ratio_cut(graph: Any, parts: Any) -> float:
    """Compute the ratio cut Σ cut(S) / |S|.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    parts : array-like or set
        A label for each node, with -1 for no cluster. Or one set S, as a boolean mask of shape (n_nodes,) or as fewer
        than n_nodes node indices. A pandas series is matched to the nodes by name.

    Returns
    -------
    float
        The sum over the clusters, or over a set and its complement.

    References
    ----------
    .. [1] L. Hagen and A. B. Kahng, "New spectral methods for ratio cut partitioning and clustering", IEEE Transactions
       on Computer-Aided Design, 1992.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> ratio_cut(path(6), [0, 0, 1, 1, 2, 2])
    2.0
    """
    partition = _parse_partition(graph, parts)
    quotient = partition.quotient
    is_cluster = partition.is_cluster
    return float(ratio(quotient.cuts, quotient.sizes)[is_cluster].sum())


def normalized_cut(graph: Any, parts: Any) -> float:
    """Compute the normalized cut Σ cut(S) / vol(S).

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    parts : array-like or set
        A label for each node, with -1 for no cluster. Or one set S, as a boolean mask of shape (n_nodes,) or as fewer
        than n_nodes node indices. A pandas series is matched to the nodes by name.

    Returns
    -------
    float
        The sum over the clusters, or over a set and its complement.

    References
    ----------
    .. [1] J. Shi and J. Malik, "Normalized cuts and image segmentation", IEEE Transactions on Pattern Analysis and
       Machine Intelligence, 2000.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> normalized_cut(path(6), [0, 1, 2])
    0.4
    """
    partition = _parse_partition(graph, parts)
    quotient = partition.quotient
    is_cluster = partition.is_cluster
    return float(quotient.leakage[is_cluster].sum())


def modularity(graph: Any, parts: Any, *, resolution: float = 1.0) -> float:
    """Compute the modularity Σ (vol(S) - cut(S)) / vol(V) - γ (vol(S) / vol(V))².

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    parts : array-like or set
        A label for each node, with -1 for no cluster. Or one set S, as a boolean mask of shape (n_nodes,) or as fewer
        than n_nodes node indices. A pandas series is matched to the nodes by name.
    resolution : float, default=1.0
        The factor γ. Larger values favour smaller clusters.

    Returns
    -------
    float
        The sum over the clusters, or over a set and its complement.

    Raises
    ------
    ValueError
        If the graph has no edges.

    References
    ----------
    .. [1] M. E. J. Newman and M. Girvan, "Finding and evaluating community structure in networks", Physical Review E,
       2004.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> round(modularity(path(6), [0, 0, 0, 1, 1, 1]), 6)
    0.3
    """
    partition = _parse_partition(graph, parts)
    quotient = partition.quotient
    is_cluster = partition.is_cluster
    if (total_volume := quotient.volumes.sum()) == 0:
        raise ValueError("Modularity is not defined for a graph with no edges.")
    volume_fractions = quotient.volumes / total_volume
    return float((volume_fractions - quotient.cuts / total_volume - resolution * volume_fractions**2)[is_cluster].sum())


class _Partition(NamedTuple):
    graph: Graph
    labels: np.ndarray  # each node's group
    is_cluster: np.ndarray  # which of the groups are clusters
    is_set: bool

    @property
    def quotient(self) -> Quotient:
        return Quotient.of(self.graph, self.labels, len(self.is_cluster))

    def select_clusters(self, values: np.ndarray) -> Any:
        return float(values[1]) if self.is_set else values[self.is_cluster]


def _parse_partition(graph: Any, parts: Any) -> _Partition:
    graph = as_undirected(graph)
    n = graph.n_nodes
    is_set = isinstance(parts, AbstractSet | range)
    values = np.asarray(list(parts) if is_set else align_to_nodes(parts, graph))
    if values.shape != (n,) or is_set:
        values = _indices_to_mask(values, n)
    if values.dtype == bool:
        return _Partition(graph, values.astype(np.intp), np.ones(2, bool), is_set=True)
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise ValueError("parts contains NaN. Use -1 for a node that is in no cluster.")
    if values.dtype.kind == "i" and values.min() >= -1 and values.max() < n:  # counting is quicker than sorting
        shifted = values.astype(np.intp) + 1
        present = np.bincount(shifted) > 0
        names = np.flatnonzero(present) - 1
        labels = (present.cumsum() - 1)[shifted]
    else:
        names, labels = np.unique(values, return_inverse=True)
    return _Partition(graph, labels, names.astype(object) != -1, is_set=False)


def _indices_to_mask(nodes: np.ndarray, n: int) -> np.ndarray:
    mask = np.zeros(n, bool)
    if nodes.ndim == 1 and nodes.dtype.kind in "iu" and len(nodes) and nodes.min() >= 0 and nodes.max() < n:
        mask[nodes] = True
    if nodes.ndim != 1 or mask.sum() != len(nodes):
        raise ValueError(
            f"parts must hold a label or a boolean for each of the {n:,} nodes, or distinct node indices from 0 "
            f"to {n - 1:,}. Its {nodes.size:,} values are neither. For node names, use np.isin(graph.names, names)."
        )
    return mask
