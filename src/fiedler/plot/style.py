"""The colours and axes that all figures share."""

__lazy_modules__ = ["matplotlib.pyplot"]

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.pyplot import subplots

FOREGROUND = "#24303c"
MUTED = "#8a949e"
BLUE = "#2a6fbb"
ORANGE = "#ee8420"
_FIRST_COLORS = to_rgba_array(
    [BLUE, ORANGE, "#2e9e5b", "#d63c4a", "#8e5fc7", "#19b0c4", "#e377c2", "#8c5a3c", "#b3b520", "#27405f"]
)[:, :3]
_UNASSIGNED = [0.75, 0.77, 0.79]


def get_colors(labels: Any) -> np.ndarray:
    """Return an RGB row for each label. A cluster has the same colour in every figure, and -1 is grey."""
    labels = np.asarray(labels, np.intp)
    extra_labels = np.arange(len(_FIRST_COLORS), labels.max(initial=0) + 1)
    # Steps of the golden ratio keep consecutive hues far apart.
    extra_colors = hsv_to_rgb(
        np.column_stack([extra_labels * 0.618034 % 1, 0.5 + 0.2 * (extra_labels % 3), 0.9 - 0.2 * (extra_labels % 2)])
    )
    return np.vstack([_FIRST_COLORS, extra_colors, _UNASSIGNED])[labels]


def prepare_axes(ax: Axes | None) -> Axes:
    """Apply the common style to `ax`, or to the axes of a new figure."""
    if ax is None:
        ax = subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED)
    return ax


def encode_labels(labels: Any, n_items: int) -> np.ndarray:
    """Convert labels of any type, a fitted estimator or None to cluster indices from -1 up."""
    labels = np.zeros(n_items, int) if labels is None else np.asarray(getattr(labels, "labels_", labels))
    if labels.shape != (n_items,):
        raise ValueError(f"There are {labels.size:,} labels for {n_items:,} items. Give one label for each.")
    is_encoded = labels.dtype.kind in "biu" and labels.min() >= -1 and labels.max() < n_items
    return labels.astype(np.intp) if is_encoded else np.unique(labels, return_inverse=True)[1]
