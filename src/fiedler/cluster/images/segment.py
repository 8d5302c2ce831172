"""`segment`: the steps that both methods share."""

import logging
from typing import Any, Literal, get_args

import numpy as np
from scipy import ndimage

from fiedler.backends.blas import serial_blas
from fiedler.cluster.images.contours import segment_by_contours
from fiedler.cluster.images.cues import spread_outwards
from fiedler.cluster.images.enlarge import enlarge, run_starts
from fiedler.cluster.images.pixels import Pixels
from fiedler.cluster.images.plain import MAX_PLAIN_PIXELS, segment_pixels
from fiedler.graph.checks import check_choice, check_count, check_positive, seed_from

Method = Literal["contours", "plain"]

MAX_SEGMENTS = 1_000
# The default method shrinks an image to about this many pixels, for which its filters are sized.
_WORKING_PIXELS = 150_000
_SPECK = 0.01  # of the mean segment
_USUAL_SEGMENTS = 10


def segment(
    image: Any,
    n_segments: int | Literal["auto"] = "auto",
    *,
    mask: Any = None,
    method: Method = "contours",
    sigma: float | None = None,
    radius: float | None = None,
    random_state: Any = 0,
) -> np.ndarray:
    """Divide an image into segments. Returns H x W labels from 0, the largest segment, up.

    Parameters
    ----------
    image
        A Pillow image, or an H x W array with a last axis for grey and alpha, RGB or RGBA. Any range of values will do.
    n_segments
        How many segments, or "auto".
    mask
        H x W, true at the pixels to segment. The others, and fully transparent ones, get -1 and have no effect.
    method
        "contours" merges superpixels into connected regions. The cost of a border is the product of its contour
        strength, the difference in colour and texture, the jump in the eigenvectors, and a term for size.
        "plain" clusters the graph of all pixels, with weights exp(-d²/2r²) (exp(-c²/2σ²) + 0.001) between those at
        distance d ≤ r whose colours differ by c.
    sigma, radius
        For "plain": σ as a share of the image's range of values (by default the mean of c), and r (by default 2).

    Examples
    --------
    >>> image = np.zeros((40, 60))
    >>> image[10:30, 20:50] = 1
    >>> segment(image, 2)[::10, ::10]
    array([[0, 0, 0, 0, 0, 0],
           [0, 0, 1, 1, 1, 0],
           [0, 0, 1, 1, 1, 0],
           [0, 0, 0, 0, 0, 0]], dtype=int32)
    """
    _check_options(n_segments, method, sigma, radius)
    k, seed = None if n_segments == "auto" else int(n_segments), seed_from(random_state)
    whole = Pixels.of(image, mask)
    box = _bounding_box(whole.inside)
    pixels = Pixels(whole.values[box], whole.inside[box])
    factor = _shrink_factor(pixels, method)
    colors, inside = pixels.shrunk(factor)
    if k and k > inside.sum():
        raise ValueError(f"There are too few pixels for {k:,} segments. Ask for at most {inside.sum():,}.")

    core = _main_pieces(inside, k)
    if method == "plain":
        found = segment_pixels(colors, core, k, seed, sigma=sigma, radius=radius or 2.0)
    else:
        with serial_blas():
            found = segment_by_contours(colors, core, k, seed)
    found = np.where(inside, spread_outwards(found, found >= 0), -1).astype(np.int32)
    if factor > 1:
        logging.getLogger(__name__).info("Placing borders at full size")
        found = enlarge(found, colors, pixels, factor)
    labels = np.full(whole.inside.shape, -1, np.int32)
    labels[box] = _by_size(found)
    return labels


def areas(labels: np.ndarray) -> np.ndarray:
    """The number of pixels in each segment."""
    starts = run_starts(labels)
    return np.bincount(labels.ravel()[starts] + 1, np.diff(starts, append=labels.size))[1:].astype(np.int64)


def _check_options(n_segments: Any, method: Any, sigma: Any, radius: Any) -> None:
    check_count("n_segments", n_segments, "auto")
    check_choice("method", method, get_args(Method))
    check_positive("sigma", sigma, None)
    check_positive("radius", radius, None)
    if n_segments != "auto" and n_segments > MAX_SEGMENTS:
        raise ValueError(f"{n_segments:,} segments are too many. Ask for at most {MAX_SEGMENTS:,}.")
    if method != "plain" and (sigma or radius):
        raise ValueError("sigma and radius belong to the plain method. Choose it, or leave them out.")
    if radius and radius < 1:
        raise ValueError(f"radius is in pixels and must be at least 1, not {radius!r}.")


def _bounding_box(inside: np.ndarray) -> tuple[slice, ...]:
    used = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    return tuple(slice(positions[0], positions[-1] + 1) for positions in used)


def _shrink_factor(pixels: Pixels, method: Method) -> int:
    size = pixels.inside.size
    if method == "contours":
        return max(1, round(np.sqrt(size / _WORKING_PIXELS)))
    if size > MAX_PLAIN_PIXELS:
        raise ValueError(
            f"The plain method takes at most {MAX_PLAIN_PIXELS:,} pixels, and this image has {size:,}. "
            "Scale it down, or use the default method."
        )
    return 1


def _main_pieces(inside: np.ndarray, k: int | None) -> np.ndarray:
    """The pieces of the mask that get segments of their own: the k largest, less any specks that k can do without."""
    if inside.all():
        return inside
    pieces = ndimage.label(inside)[0]
    sizes = np.bincount(pieces.ravel())[1:]
    largest = np.argsort(-sizes, kind="stable")[: k or MAX_SEGMENTS]
    sizeable = np.count_nonzero(sizes >= _SPECK * sizes.sum() / (k or _USUAL_SEGMENTS))
    needed = np.searchsorted(np.cumsum(sizes[largest]), k or 1) + 1
    return np.isin(pieces, largest[: max(sizeable, needed) if sizeable else None] + 1)


def _by_size(labels: np.ndarray) -> np.ndarray:
    ranks = np.argsort(np.argsort(-areas(labels), kind="stable"))
    return np.append(ranks, -1).astype(np.int32)[labels]
