"""Segments drawn over their image."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fiedler.cluster.images.pixels import Pixels
from fiedler.plot.style import get_colors, prepare_axes

_TINT_OPACITY = 0.35
_CHUNK_PIXELS = 1 << 18  # pixels coloured at a time


def segments(image: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """Plot an image with each segment tinted and outlined.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, n_channels)
        The image that was segmented.
    labels : array-like of int of shape (height, width)
        The result of `segment`. Pixels labelled -1 are grey.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> len(segments([[0.0, 1.0], [0.0, 1.0]], [[0, 1], [0, 1]]).images)
    1
    """
    rgb = overlay(image, labels)
    ax = prepare_axes(ax)
    ax.imshow(rgb)
    ax.set_axis_off()
    return ax


def overlay(image: Any, labels: Any) -> np.ndarray:
    """Render an image with each segment tinted and outlined, as `segments` shows it.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, n_channels)
        The image that was segmented.
    labels : array-like of int of shape (height, width)
        The result of `segment`. Pixels labelled -1 are grey.

    Returns
    -------
    ndarray of uint8 of shape (height, width, 3)
        The RGB image.

    Examples
    --------
    >>> overlay([[0.0, 1.0], [0.0, 1.0]], [[0, 1], [0, 1]]).shape
    (2, 2, 3)
    """
    labels = np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "iu" or labels.min() < -1:
        raise ValueError("labels must hold a whole number from -1 up for each pixel, as segment returns them.")
    pixels = Pixels.of(image, labels >= 0)
    tints = (255 * get_colors([*range(int(labels.max()) + 1), -1])).astype(np.float32)
    rgb = np.empty((*labels.shape, 3), np.uint8)
    step = max(_CHUNK_PIXELS // labels.shape[1], 1)
    for rows in (np.s_[start : start + step] for start in range(0, len(labels), step)):
        tint = tints.take(labels[rows], axis=0)
        intensities = pixels.stretched(pixels.values[rows])
        blended = _TINT_OPACITY * tint + 255 * (1 - _TINT_OPACITY) * intensities
        blended[~pixels.inside[rows]] = tints[-1]
        rgb[rows] = blended
    rgb[_find_boundaries(labels, 1 + max(labels.shape) // 1000)] = 255
    return rgb


def _find_boundaries(labels: np.ndarray, width: int) -> np.ndarray:
    is_boundary = np.zeros(labels.shape, bool)
    before = width // 2
    after = width - width // 2
    for mask, values in ((is_boundary, labels), (is_boundary.T, labels.T)):
        if len(values) > width:
            mask[before : len(values) - after] |= values[width:] != values[:-width]
    return is_boundary
