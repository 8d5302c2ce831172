"""Flows between clusters, shared members, and clusters over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from scipy.cluster import hierarchy

from fiedler.plot.style import FOREGROUND, get_colors, prepare_axes

_MAX_DRAWN_NODES = 1500
_MIN_ARROW_FRACTION = 0.05  # of the strongest net flow


def flow(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the clusters of a directed graph on a circle, with an arrow for each large net flow.

    A disc's area is proportional to its cluster's size, and an arrow's width to its net flow. The order on the circle
    follows the largest flows. At most 2k arrows are drawn.

    Parameters
    ----------
    model : DirectedClustering
        A fitted estimator.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from fiedler import DirectedClustering, generators
    >>> graph = generators.directed_block_model([20, 20, 20], 0.5, 0.5)
    >>> len(flow(DirectedClustering(3).fit(graph)).patches)
    3
    """
    ax = prepare_axes(ax)
    k = model.n_clusters_
    net_flow = model.flow_ - model.flow_.T
    tour = [int(net_flow.sum(axis=1).argmax())]
    while len(tour) < k:
        tour.append(
            max((other for other in range(k) if other not in tour), key=lambda other: net_flow[tour[-1], other])
        )
    angles = np.argsort(tour) * 2 * np.pi / k
    positions = np.column_stack([np.sin(angles), np.cos(angles)])
    areas = min(1400, 7000 / k) * np.maximum(model.cluster_sizes_ / model.cluster_sizes_.max(), 0.15)
    ax.scatter(positions[:, 0], positions[:, 1], s=areas, c=get_colors(range(k)), zorder=2)
    for cluster, (x, y) in enumerate(positions):
        ax.text(x, y, str(cluster), color="white", ha="center", va="center", weight="bold")
    for source, target in zip(
        *np.unravel_index(np.argsort(-net_flow, axis=None)[: 2 * k], net_flow.shape), strict=True
    ):
        if net_flow[source, target] > _MIN_ARROW_FRACTION * net_flow.max():
            fraction = net_flow[source, target] / net_flow.max()
            style = f"simple,tail_width={5 * fraction},head_width={4 + 9 * fraction},head_length={5 + 6 * fraction}"
            margins = {"shrinkA": areas[source] ** 0.5 / 2 + 3, "shrinkB": areas[target] ** 0.5 / 2 + 3}
            endpoints = tuple(positions[source]), tuple(positions[target])
            ax.add_patch(
                FancyArrowPatch(
                    *endpoints, arrowstyle=style, color=FOREGROUND, alpha=0.3 + 0.5 * fraction, lw=0, **margins
                )
            )
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect="equal")
    ax.set_axis_off()
    return ax


def memberships(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot a stacked bar of each node's weights in the clusters that contain it.

    Nodes are sorted by their strongest cluster, and then by their second. Above 1,500 nodes, a sample is drawn.

    Parameters
    ----------
    model : OverlappingClustering
        A fitted estimator.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from fiedler import OverlappingClustering, generators
    >>> graph = generators.block_model([20, 20, 20], 0.6, 0.03)
    >>> len(memberships(OverlappingClustering(3).fit(graph)).collections)
    3
    """
    ax = prepare_axes(ax)
    weights = model.weights_ * model.memberships_
    totals = weights.sum(axis=1)
    n, k = weights.shape
    is_primary = np.arange(k) == model.labels_[:, None]
    secondary_weights = np.where(is_primary, 0, weights)
    secondary_labels = np.where(secondary_weights.any(axis=1), secondary_weights.argmax(axis=1), -1)
    order = np.lexsort((secondary_weights.sum(axis=1), secondary_labels, model.labels_ % (k + 1)))
    sample_indices = order[np.linspace(0, n - 1, min(n, _MAX_DRAWN_NODES)).astype(int)]
    fractions = weights[sample_indices] / np.where(totals[sample_indices] > 0, totals[sample_indices], 1)[:, None]
    edges = np.linspace(0, n, len(sample_indices) + 1)
    ax.stackplot(edges, np.vstack([fractions, fractions[-1]]).T, colors=get_colors(range(k)), step="post", lw=0)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set(xlim=(0, n), ylim=(0, 1), xlabel="nodes, sorted by cluster", ylabel="weight")
    return ax


def timeline(windows: Sequence[tuple[Any, Any]], *, ax: Axes | None = None) -> Axes:
    """Plot each node's cluster over time, with a row for each node and a column for each window.

    A cell is white where the node is absent. Nodes with similar histories are adjacent. Above 1,500 nodes, a sample
    is drawn.

    Parameters
    ----------
    windows : sequence of (array-like, array-like)
        `(names_, labels_)` of a `TemporalClustering` after each window.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> timeline([(["a", "b"], [0, 1]), (["b"], [1])]).get_xlabel()
    'window'
    """
    names = list(
        dict.fromkeys(name for window_names, _ in windows for name in np.asarray(window_names, object).tolist())
    )
    if not names:
        raise ValueError("windows has no nodes. Give (names, labels) for at least one window.")
    sample = np.random.default_rng(0).permutation(len(names))[:_MAX_DRAWN_NODES]
    rows = {names[index]: row for row, index in enumerate(sample)}
    grid = np.full((len(rows) + 1, len(windows)), -2)
    for column, (window_names, labels) in enumerate(windows):
        grid[[rows.get(name, -1) for name in np.asarray(window_names, object).tolist()], column] = labels
    grid = grid[:-1]
    modal_labels = [np.bincount(row[row > -2] + 1).argmax() for row in grid]
    leaf_order = hierarchy.leaves_list(hierarchy.linkage(grid, "average", "hamming")) if len(grid) > 1 else [0]
    grid = grid[np.lexsort((np.argsort(leaf_order), modal_labels))]
    ax = prepare_axes(ax)
    image = np.where(grid[..., None] == -2, 1.0, get_colors(np.maximum(grid, -1)))
    ax.imshow(image, aspect="auto", interpolation="nearest", extent=(-0.5, len(windows) - 0.5, len(names), 0))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="window", ylabel="nodes")
    return ax
