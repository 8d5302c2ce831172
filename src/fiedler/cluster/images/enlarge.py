"""Carry the labels of a shrunken image back to every pixel."""

import itertools

import numpy as np
import scipy.sparse as sp
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from fiedler.cluster.images.pixels import Pixels
from fiedler.cluster.images.regions import linked_groups

_CHUNK = 1 << 18  # pixels placed at a time
_LEAST_PART = 4  # blocks; a smaller part of a region may be given away
_STEP = 0.05  # the difference in colour that weighs as much as a distance of one block


def enlarge(coarse: np.ndarray, colors: np.ndarray, pixels: Pixels, factor: int) -> np.ndarray:
    """Full-size connected regions, from the labels and mean colours of blocks of `factor` x `factor` pixels.

    A pixel near a border takes the label of the nearby block that it is most like.
    """
    rows, columns = (np.arange(side) // factor for side in pixels.inside.shape)
    labels = coarse[:, columns][rows]
    bordering = ndimage.maximum_filter(coarse, 3) != ndimage.minimum_filter(coarse, 3)
    unsure, intact = np.flatnonzero(bordering[:, columns][rows] & pixels.inside), coarse >= 0
    for start in range(0, len(unsure), _CHUNK):
        at = np.divmod(unsure[start : start + _CHUNK], len(columns))
        chosen = _likest(coarse, colors, pixels.stretched(pixels.values[at]), at, factor)
        moved = chosen != labels[at]
        labels[at], intact[at[0][moved] // factor, at[1][moved] // factor] = chosen, False
    backbone = _backbone(coarse, intact)
    np.copyto(labels, coarse[:, columns][rows], where=(backbone & ~intact)[:, columns][rows])
    labels[~pixels.inside] = -1
    return without_islands(labels, factor * np.argwhere(backbone) @ [len(columns), 1])


def _backbone(coarse: np.ndarray, intact: np.ndarray) -> np.ndarray:
    """For each region, a connected set of blocks that joins its intact parts through the fewest other blocks.

    Keeping these blocks whole stops the moved borders from cutting a narrow neck, or from erasing a small region.
    """
    flat, intact, numbers = coarse.ravel(), intact.ravel(), np.arange(coarse.size).reshape(coarse.shape)
    first = np.concatenate([numbers[:, :-1], numbers[:-1]], axis=None)
    second = np.concatenate([numbers[:, 1:], numbers[1:]], axis=None)
    same = (flat[first] == flat[second]) & (flat[first] >= 0)
    first, second = first[same], second[same]
    solid = intact[first] & intact[second]
    parts = linked_groups(len(flat), first[solid], second[solid])
    sizes = np.bincount(parts, intact)[parts]
    roots = _best_of_each(flat, sizes)
    steps = sp.csr_array((np.where(solid, 1e-6, 1), (first, second)), (len(flat), len(flat)))
    towards_root = dijkstra(steps, directed=False, indices=roots, return_predecessors=True, min_only=True)[1]
    backbone = sizes >= _LEAST_PART
    backbone[roots] = True
    tips = np.flatnonzero(backbone)
    while len(tips):
        tips = towards_root[tips]
        tips = tips[(tips >= 0) & ~backbone[np.maximum(tips, 0)]]
        backbone[tips] = True
    return backbone.reshape(coarse.shape)


def _best_of_each(labels: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """The position of the greatest merit for each label."""
    order = np.argsort(-merits, kind="stable")
    return order[np.unique(labels[order], return_index=True)[1]]


def run_starts(labels: np.ndarray) -> np.ndarray:
    """The flat position at which each run of equal labels along a row begins."""
    begins = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
    return np.flatnonzero(begins)


def without_islands(labels: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Hand each connected piece that holds none of the flat positions `anchors` to a region that it touches.

    A label with no anchor keeps its largest piece. This works on runs, of which there are far fewer than pixels.
    """
    starts, width = run_starts(labels), labels.shape[1]
    values, lengths = labels.ravel()[starts], np.diff(starts, append=labels.size)
    # Where two runs touch, one of them begins.
    here = np.tile(np.arange(len(starts)), 3)
    beside = np.concatenate([starts - width, starts + width, np.where(starts % width, starts - 1, -1)])
    real = (beside >= 0) & (beside < labels.size)
    here, there = here[real], np.searchsorted(starts, beside[real], "right") - 1
    same = values[here] == values[there]
    pieces = linked_groups(len(starts), here[same], there[same])

    owners = np.empty(pieces.max() + 1, labels.dtype)
    owners[pieces] = values
    settled = np.zeros(len(owners), bool)
    settled[pieces[np.searchsorted(starts, anchors, "right") - 1]] = True
    settled[_best_of_each(owners, np.where(settled, np.inf, np.bincount(pieces, lengths)))] = True
    touching = ~same & (values[here] >= 0) & (values[there] >= 0)
    ends = pieces[np.array([here[touching], there[touching]])]
    islands, shores = np.hstack([ends, ends[::-1]])
    while (reached := ~settled[islands] & settled[shores]).any():
        owners[islands[reached]] = owners[shores[reached]]
        settled[islands[reached]] = True
    return np.repeat(owners[pieces], lengths).reshape(labels.shape)


def _likest(
    coarse: np.ndarray, colors: np.ndarray, wanted: np.ndarray, at: tuple[np.ndarray, np.ndarray], factor: int
) -> np.ndarray:
    """For the pixels `at`, of colours `wanted`, the label of the best of the 3 x 3 blocks around."""
    choices = []
    for position, side in zip(at, coarse.shape, strict=True):
        nearby = np.clip(position // factor + np.array([[-1], [0], [1]]), 0, side - 1)
        offsets = (nearby + 0.5 - (position + 0.5) / factor).astype(np.float32)
        choices.append(list(zip(nearby, (_STEP * offsets) ** 2, strict=True)))
    best, least = np.zeros(len(wanted), coarse.dtype), np.full(len(wanted), np.inf, np.float32)
    palette = colors.reshape(coarse.size, -1)
    for (row, down), (column, across) in itertools.product(*choices):
        block = row * coarse.shape[1] + column
        change, label = palette.take(block, axis=0) - wanted, coarse.take(block)
        cost = np.einsum("ij,ij->i", change, change) + down + across
        better = (cost < least) & (label >= 0)
        best, least = np.where(better, label, best), np.where(better, cost, least)
    return best
