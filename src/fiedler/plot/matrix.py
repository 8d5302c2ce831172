"""The adjacency matrix as an image."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from fiedler.graph.graph import Graph
from fiedler.plot.style import FOREGROUND, encode_labels, get_colors, prepare_axes

_MAX_RESOLUTION = 250


def adjacency(graph: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plot the adjacency matrix, with the nodes sorted by cluster and each cluster's block outlined.

    Nodes labelled -1 come last. Above 250 nodes, a cell sums the weights between two ranges of nodes.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        A directed or undirected graph, in any form that `Graph` accepts.
    labels : array-like of shape (n_nodes,) or fitted estimator, default=None
        The cluster of each node, with -1 for none. None puts all nodes in one cluster.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> adjacency(path(4), [0, 0, 1, 1]).images[0].get_array().shape
    (4, 4)
    """
    graph = graph if isinstance(graph, Graph) else Graph(graph, directed=True)
    n = graph.n_nodes
    weights = graph.adjacency
    has_labels = labels is not None
    labels = encode_labels(labels, n)
    k = int(labels.max()) + 1
    resolution = min(n, _MAX_RESOLUTION)
    node_bins = np.empty(n, np.int32)
    node_bins[np.argsort(np.where(labels < 0, k, labels), kind="stable")] = np.arange(n) * resolution // n
    entry_bins = np.repeat(node_bins * resolution, np.diff(weights.indptr)) + node_bins[weights.indices]
    image = np.bincount(entry_bins, weights.data, resolution * resolution).reshape(resolution, resolution)

    ax = prepare_axes(ax)
    low, high = np.quantile(image[image > 0], [0.02, 1]) if image.any() else (1, 1)
    colormap = LinearSegmentedColormap.from_list("weights", ["#d5dbe1", FOREGROUND])
    ax.imshow(image, colormap, LogNorm(min(low, high / 4), high), extent=(0, n, n, 0), interpolation="nearest")
    if has_labels:
        sizes = np.bincount(labels + 1, minlength=k + 1)[1:]
        blocks = [Rectangle((end - size,) * 2, size, size) for end, size in zip(sizes.cumsum(), sizes, strict=True)]
        ax.add_collection(
            PatchCollection(blocks, facecolor="none", edgecolor=get_colors(range(k)), lw=1.5, clip_on=False)
        )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True))
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.spines[:].set(visible=True, color="#d5dbe1", zorder=0)
    ax.set(xlabel="nodes, sorted by cluster" if has_labels else "nodes")
    return ax
