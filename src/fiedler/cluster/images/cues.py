"""What tells regions apart: colour, texture, and the contours where either changes."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from fiedler.cluster.images.pixels import to_lab

# Colours are scaled to this standard deviation, about that of a photograph in L*a*b* units.
_CONTRAST = 30.0
_COLOR_RANGE = 192.0  # that the histograms span, around the mean colour
_DIRECTIONS, _OCTAVES = 4, 7
_CELL = 3  # pixels along the side of a cell, which has one local histogram


class Cues:
    """Measurements of an H x W x channels image with values from 0 to 1. Only pixels that are `inside` affect them."""

    def __init__(self, colors: np.ndarray, inside: np.ndarray) -> None:
        self.inside = inside
        if (colors[..., 1:] == colors[..., :-1]).all():  # grey saved as RGB
            colors = colors[..., :1]
        # Carrying colours outwards keeps the rim of a mask from looking like a contour.
        planes = to_lab(spread_outwards(colors, inside))
        planes[1:] *= 2  # shading changes lightness, so hue says more about objects
        counted = planes.reshape(len(planes), -1).compress(inside.ravel(), axis=1)
        deviation = np.sqrt(counted.var(axis=1, dtype=np.float64).sum())
        planes -= counted.mean(axis=1)[:, None, None]
        self.planes = planes * np.float32(_CONTRAST / max(deviation, 0.01))

    @cached_property
    def gradient(self) -> np.ndarray:
        """How fast the slightly blurred colour changes at each pixel."""
        return _steepness(_blurred(self.planes, 1))

    def sharp_contours(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Between side-by-side pixels: the gradient over its mean nearby, which is high on a lone edge."""
        surround = self.gradient
        for _ in range(3):  # nearly a Gaussian of width 8, for far less work
            surround = ndimage.uniform_filter(surround, 15)
        planes = self.planes.reshape(len(self.planes), -1)
        # Blurring spreads an edge onto pairs that only lie beside it. Their own difference exposes them.
        steps = np.linalg.norm(planes.take(first, axis=1) - planes.take(second, axis=1), axis=0)
        gradient = np.minimum(_midway(self.gradient, first, second), 2 * steps)
        return gradient / (_midway(surround, first, second) + 0.5)

    def broad_contours(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How fast the local colour histogram changes, in Hellinger distance. It sees a border between textures."""
        rows, columns = (np.arange(side) // _CELL for side in self.inside.shape)
        shape = (rows[-1] + 1, columns[-1] + 1)
        cells = (rows[:, None] * shape[1] + columns).ravel()
        counts = np.vstack([_color_histograms(plane.ravel(), cells, 16) for plane in self.planes])
        shares = (counts / np.bincount(cells).astype(np.float32)).reshape(-1, *shape)
        change = _steepness(np.sqrt(_blurred(shares, 5 / _CELL) + 0.01))
        return _midway(ndimage.uniform_filter(change[rows][:, columns], _CELL), first, second)

    def histograms(self, labels: np.ndarray) -> np.ndarray:
        """A row for each region: counts of each colour channel, and, with double weight, of the kinds of texture."""
        groups = labels[self.inside]
        colors = [_color_histograms(plane[self.inside], groups, 32) for plane in self.planes]
        return np.vstack([*colors, 2 * _counts(self._textures()[self.inside], groups, _DIRECTIONS * _OCTAVES)]).T

    def _textures(self) -> np.ndarray:
        """Each pixel's kind of texture: the direction of its finest gradient of lightness, and the size in octaves."""
        down, across = _slopes(self.planes[0])
        direction = (np.arctan2(down, across) * (_DIRECTIONS / np.pi) + _DIRECTIONS + 0.5).astype(np.intp)
        octave = np.minimum(np.log2(1 + 4 * np.sqrt(down**2 + across**2)), _OCTAVES - 1).astype(np.intp)
        return octave * _DIRECTIONS + direction % _DIRECTIONS


def spread_outwards(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Give every pixel the value of the nearest one that is `known`."""
    if known.all():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]


def _midway(values: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (values.take(first) + values.take(second)) / 2


def _counts(bins: np.ndarray, groups: np.ndarray, n_bins: int) -> np.ndarray:
    n = int(groups.max()) + 1
    return np.bincount(bins * n + groups, minlength=n_bins * n).reshape(n_bins, n).astype(np.float32)


def _color_histograms(values: np.ndarray, groups: np.ndarray, n_bins: int) -> np.ndarray:
    """A column for each group. Counts leak into the next bins, so that near colours are alike."""
    bins = np.clip((values / _COLOR_RANGE + 0.5) * n_bins, 0, n_bins - 1).astype(np.intp)
    return _blur_matrix(n_bins, 2 / 3) @ _counts(bins, groups, n_bins)


def _blur_matrix(n: int, width: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(n, dtype=np.float32), width, axis=0)


def _blurred(planes: np.ndarray, width: float) -> np.ndarray:
    return ndimage.gaussian_filter(planes, width, truncate=3, axes=(1, 2))


def _slopes(array: np.ndarray) -> list[np.ndarray]:
    """Central differences down and across."""
    return [np.gradient(array, axis=axis) if array.shape[axis] > 1 else np.zeros_like(array) for axis in (-2, -1)]


def _steepness(planes: np.ndarray) -> np.ndarray:
    return np.sqrt(sum(np.einsum("cij,cij->ij", slope, slope) for slope in _slopes(planes)))
