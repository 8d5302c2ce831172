"""Points and nodes in the plane. Large inputs are drawn from an even sample."""

__lazy_modules__ = ["sklearn.decomposition"]

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from sklearn.decomposition import PCA

from fiedler.embed.drawing import layout
from fiedler.graph.graph import Graph
from fiedler.plot.style import FOREGROUND, MUTED, encode_labels, get_colors, prepare_axes

_MAX_MARKERS = 30_000
_MAX_EDGES = 15_000
_MAX_ANNOTATIONS = 30
_MIN_MARKERS_PER_CLUSTER = 20
_PROJECTION = np.array([[0.866, -0.25], [0.5, 0.433], [0.0, 0.866]])


def clusters(points: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plot points coloured by cluster.

    Points with more than two features are projected on their first two principal axes.

    Parameters
    ----------
    points : array-like or sparse matrix of shape (n_points, n_features)
        The points. Above 30,000, a sample is drawn.
    labels : array-like of shape (n_points,) or fitted estimator, default=None
        The cluster of each point, with -1 for none. None puts all points in one cluster.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> clusters([[0, 0], [0, 1], [5, 5]], [0, 0, 1]).collections[0].get_offsets().shape
    (3, 2)
    """
    points = sp.csr_array(points) if sp.issparse(points) else np.asarray(points)
    points = points.reshape(-1, 1) if points.ndim == 1 else points
    labels = encode_labels(labels, points.shape[0])
    ax = prepare_axes(ax)
    sample_indices = _sample_indices(labels)
    rows = points[sample_indices]
    if rows.shape[1] > 2 and len(sample_indices) > 2:
        solver = "arpack" if sp.issparse(rows) else "randomized"
        positions = PCA(2, svd_solver=solver, random_state=0).fit(rows[:5000].astype(float)).transform(rows)
        ax.set(xlabel="principal axis 1", ylabel="principal axis 2")
    else:
        rows = rows.toarray() if sp.issparse(rows) else rows
        positions = np.column_stack([rows, sample_indices])[:, :2]
        ax.set(ylabel="row" if rows.shape[1] == 1 else "")
    width, height = np.ptp(positions, axis=0)
    if rows.shape[1] > 1 and width / 4 < height < 4 * width:
        ax.set_aspect("equal", adjustable="datalim")
    _draw_markers(ax, positions, labels[sample_indices])
    return ax


def graph(graph: Any, labels: Any = None, *, positions: Any = None, ax: Axes | None = None) -> Axes:
    """Plot a graph with its nodes coloured by cluster.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        A directed or undirected graph, in any form that `Graph` accepts.
    labels : array-like of shape (n_nodes,) or fitted estimator, default=None
        The cluster of each node, with -1 for none. None puts all nodes in one cluster.
    positions : array-like of shape (n_nodes, 2) or (n_nodes, 3), default=None
        The node coordinates. None uses `layout(graph)`.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from fiedler.generators import cycle
    >>> len(graph(cycle(6)).collections[0].get_segments())
    6
    """
    graph = graph if isinstance(graph, Graph) else Graph(graph, directed=True)
    labels = encode_labels(labels, graph.n_nodes)
    positions = layout(graph) if positions is None else np.asarray(positions, float)
    if positions.shape not in ((graph.n_nodes, 2), (graph.n_nodes, 3)):
        raise ValueError(f"positions must have the shape ({graph.n_nodes}, 2 or 3), not {positions.shape}.")
    positions = project_to_plane(positions)
    ax = prepare_axes(ax)
    weights = graph.adjacency
    entries = np.random.default_rng(0).choice(weights.nnz, min(weights.nnz, 2 * _MAX_EDGES), replace=False)
    endpoints = np.column_stack([np.searchsorted(weights.indptr, entries, "right") - 1, weights.indices[entries]])
    endpoints = endpoints if graph.directed else endpoints[endpoints[:, 0] < endpoints[:, 1]]
    opacity = float(np.clip(12 / np.sqrt(len(endpoints) + 1), 0.12, 0.7))
    lines = LineCollection(
        positions[endpoints], colors=MUTED, alpha=opacity, lw=0.3 + opacity, rasterized=len(endpoints) > 2000
    )  # type: ignore[arg-type]
    ax.add_collection(lines)
    sample_indices = _sample_indices(labels)
    _draw_markers(ax, positions[sample_indices], labels[sample_indices])
    ax.set_axis_off()
    return ax


def project_to_plane(positions: np.ndarray) -> np.ndarray:
    """Return 2-D positions unchanged, and an axonometric projection of 3-D positions."""
    return positions if positions.shape[1] == 2 else positions @ _PROJECTION


def _sample_indices(labels: np.ndarray) -> np.ndarray:
    """Sample indices in random order, so that no cluster hides another, including some of each cluster."""
    rng = np.random.default_rng(0)
    sizes = np.bincount(labels + 1)
    min_count = min(_MIN_MARKERS_PER_CLUSTER, _MAX_MARKERS / len(sizes))
    probabilities = np.maximum(_MAX_MARKERS / len(labels), min_count / sizes[labels + 1])
    return rng.permutation(np.flatnonzero(rng.random(len(labels)) < probabilities))


def _draw_markers(ax: Axes, positions: np.ndarray, labels: np.ndarray) -> None:
    size = float(np.clip(9000 / len(labels), 1.5, 45))
    is_small = len(labels) <= 2000
    line_width = size / 60 if is_small else 0
    x, y = positions.T
    ax.scatter(x, y, s=size, c=get_colors(labels), lw=line_width, ec="white", zorder=2, rasterized=not is_small)
    cluster_labels = np.unique(labels[labels >= 0])
    for label in cluster_labels if 1 < len(cluster_labels) <= _MAX_ANNOTATIONS else []:
        members = positions[labels == label]
        # On a member, since the middle of a ring lies in another cluster.
        anchor = members[np.square(members - np.median(members, axis=0)).sum(axis=1).argmin()]
        box = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": get_colors([label])[0], "alpha": 0.9}
        ax.annotate(
            str(label), anchor, (0, 9), textcoords="offset points", ha="center", size=8, color=FOREGROUND, bbox=box
        )
