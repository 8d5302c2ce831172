"""Divide an image into many small connected patches that cross no edge."""

import numpy as np

from fiedler.cluster.images.cues import Cues
from fiedler.cluster.images.regions import Regions, crossings, linked_groups, merge

_FLAT_BASIN = 8  # pixels along the side of a basin where the image is flat


def superpixels(cues: Cues, *, least: int, most: int) -> np.ndarray:
    """Watershed basins, merged by colour until there are `most` patches. Pixels outside get -1."""
    inside = cues.inside
    basins = _basins(cues)
    if basins.max() + 1 < least:
        basins = np.arange(len(basins))
    labels = np.full(inside.shape, -1)
    labels[inside] = basins
    sums = np.column_stack([np.bincount(basins), *(np.bincount(basins, plane[inside]) for plane in cues.planes)])
    first, second = (labels.ravel()[side] for side in crossings(labels))
    regions = Regions.between(sums, first, second, np.ones((len(first), 1)))
    labels[inside] = merge(regions, _cost, most, pace=0.5)[basins]
    return labels


def _cost(regions: Regions) -> np.ndarray:
    """Low for small regions of like colour with a long border, which keeps the patches compact."""
    costs = (regions.distances(regions.means) + 2) * regions.pair_sizes / np.sqrt(regions.border_sums[:, 0])
    # In a row of equal costs each region would wait for the next. Steps of the golden ratio break such ties.
    return costs * (1 + 0.01 * (np.arange(len(costs)) * 0.618034 % 1))


def _basins(cues: Cues) -> np.ndarray:
    """For each inside pixel, the local minimum of the gradient that it drains to, by way of like colours."""
    shape, inside = cues.inside.shape, cues.inside.ravel()
    dimples = [np.abs(np.arange(side, dtype=np.float32) % _FLAT_BASIN - _FLAT_BASIN // 2) for side in shape]
    height = (cues.gradient + 0.001 * np.add.outer(*dimples)).ravel()
    planes = cues.planes.reshape(len(cues.planes), -1)
    best, moves = np.full_like(height, np.inf), np.zeros(len(height), np.intp)
    for step, sideways in ((1, True), (shape[1], False)):
        before, after = np.s_[:-step], np.s_[step:]
        change = planes[:, after] - planes[:, before]
        jumps = np.sqrt(np.einsum("ci,ci->i", change, change))
        # Blurring hides a thin line, or a corner where four regions meet. Nothing drains across such a jump.
        passable = jumps <= height[before] + height[after] + 10
        passable &= inside[before] & inside[after]
        if sideways:
            passable[shape[1] - 1 :: shape[1]] = False
        for here, there, move in ((before, after, step), (after, before, -step)):
            effort = height[there] + jumps
            better = passable & (height[there] < height[here]) & (effort < best[here])
            best[here] = np.where(better, effort, best[here])
            moves[here] = np.where(better, move, moves[here])
    numbers, pixels = np.cumsum(inside) - 1, np.flatnonzero(inside)
    return linked_groups(len(pixels), np.arange(len(pixels)), numbers[pixels + moves[pixels]])
