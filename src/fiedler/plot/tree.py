"""The dendrogram of a clustering."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from fiedler.metrics.quotient import Quotient
from fiedler.plot.style import BLUE, prepare_axes

_MAX_LEAVES = 40


def dendrogram(tree: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the tree of clusters, truncated to 40 leaves.

    Parameters
    ----------
    tree : ndarray of shape (n_clusters - 1, 4) or fitted estimator
        A SciPy linkage matrix. An estimator without `linkage_` gets the average linkage of the distances 1 - w(A, B) /
        min(vol A, vol B) between its clusters.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> len(dendrogram([[0, 1, 0.5, 2], [2, 3, 0.9, 3]]).get_xticklabels())
    3
    """
    linkage = get_linkage(tree) if hasattr(tree, "labels_") else tree
    if not len(linkage):
        raise ValueError("A dendrogram needs at least two clusters.")
    ax = prepare_axes(ax)
    linkage = np.asarray(linkage, float)
    font_size = 10 if len(linkage) < 20 else 7
    hierarchy.dendrogram(
        linkage, _MAX_LEAVES, "lastp", ax=ax, color_threshold=0, above_threshold_color=BLUE, leaf_font_size=font_size
    )
    low = linkage[-_MAX_LEAVES:, 2].min()
    high = linkage[:, 2].max()
    margin = 0.15 * ((high - low) or high or 1)
    ax.set(xlabel="cluster", ylabel="separation", ylim=(max(low - margin, 0), high + margin / 3))
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax


def get_linkage(model: Any) -> np.ndarray:
    """Return the estimator's `linkage_`, or else the average linkage of its clusters."""
    if hasattr(model, "linkage_"):
        return model.linkage_
    if model.n_clusters_ < 2:
        return np.empty((0, 4))
    quotient = Quotient.of(model.graph_, model.labels_ + 1, model.n_clusters_ + 1)
    volumes = np.maximum(quotient.volumes[1:], np.finfo(float).tiny)
    similarities = quotient.between[1:, 1:].toarray() / np.minimum.outer(volumes, volumes)
    return hierarchy.linkage(squareform(np.maximum(1 - similarities, 0), checks=False), "average")
