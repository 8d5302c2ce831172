"""Images as arrays: checks, transparency, masks and colours."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLEFORMAT

MAX_PIXELS = 80_000_000
_GDAL_NODATA_TAG = 42113
_NO_DATA_MARKERS = (-999, -9999, -99999, -999999, -(2**15), 1 - 2**15, -(2**31), 1 - 2**31)
_MIN_FILL_MAGNITUDE = 1e19  # fill values of float rasters run from 1e20 to the type's limit
# By sample format and bit depth: Pillow stores these TIFF samples with the opposite signedness.
_TIFF_DTYPES = {((2,), (8,)): np.int8, ((1,), (32,)): np.uint32}

# From linear sRGB to CIE XYZ, with each row divided by that of the white point.
_TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8727]], np.float32)
_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)


@dataclass(frozen=True)
class Pixels:
    """H x W x 1 or H x W x 3 `values` of any real type, which count only where `inside` is true."""

    values: np.ndarray
    inside: np.ndarray

    @classmethod
    def of(cls, image: Any, mask: Any = None) -> "Pixels":
        """Check an array or a Pillow image. Masked, fully transparent and no-data pixels are outside."""
        if isinstance(image, str | os.PathLike):
            raise TypeError("image must be an array or a Pillow image. Load a file with fiedler.read_image(path).")
        values = _with_channels(decoded(image) if isinstance(image, Image.Image) else np.asarray(image))
        inside: np.ndarray = np.ones(values.shape[:2], bool)
        if np.ma.is_masked(image):
            inside &= ~image.mask.reshape(values.shape).any(axis=2)
        if values.shape[2] in (2, 4):
            _check_alpha(values[..., -1][inside], channel_count=values.shape[2])
            values, inside = values[..., :-1], inside & (values[..., -1] > 0)
        if mask is not None:
            inside &= _checked_mask(mask, inside.shape)
        if values.dtype.kind in "if":
            inside &= ~_find_no_data(values, inside)
        if not inside.any():
            raise ValueError("No pixel is left: all are transparent, hold no data or are outside the mask.")
        if values.dtype.kind == "f" and (faulty := inside & ~np.isfinite(values).all(axis=2)).any():
            row, column = divmod(int(faulty.argmax()), inside.shape[1])
            raise ValueError(f"The image has NaN or infinity in row {row}, column {column}. Fill it in or mask it.")
        return cls(values.view(np.uint8) if values.dtype == bool else values, inside)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value inside."""
        counted = self.values if self.inside.all() else self.values[self.inside]
        return float(counted.min()), float(counted.max())

    def stretched(self, values: np.ndarray) -> np.ndarray:
        """Some of the values, or means of them, as float32 on a scale where the limits are 0 and 1."""
        low, high = self.limits
        return np.clip((values - low) / (high - low or 1), 0, 1).astype(np.float32)

    def shrunk(self, factor: int) -> tuple[np.ndarray, np.ndarray]:
        """The stretched mean of the inside pixels of each square block, and whether the block has any."""
        values = self.values if self.inside.all() else np.where(self.inside[..., None], self.values, 0)
        counts = _block_sums(self.inside, factor)
        return self.stretched(_block_sums(values, factor) / np.maximum(counts, 1)[..., None]), counts > 0


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise ValueError(f"The image is {width:,} x {height:,} pixels, and the limit is {limit}. Scale it down.")


def decoded(image: Image.Image) -> np.ndarray:
    """The upright picture as grey or RGB, with an alpha channel if it has transparency."""
    check_size(*image.size)
    tags = getattr(image, "tag_v2", {})
    dtype = _TIFF_DTYPES.get((tags.get(SAMPLEFORMAT, (1,)), tags.get(BITSPERSAMPLE, ())))
    image = ImageOps.exif_transpose(image)
    if dtype or image.mode.startswith(("I", "F")):  # converting these would clip them to 8 bits
        grey = np.asarray(image).view(dtype) if dtype else np.asarray(image)
        no_data = tags.get(_GDAL_NODATA_TAG)
        return add_color_key_alpha(grey, image.info.get("transparency") if no_data is None else float(no_data))
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.asarray(image if image.mode == mode else image.convert(mode))


def add_color_key_alpha(values: np.ndarray, color_key: Any) -> np.ndarray:
    """Append an alpha channel that is 0 where `values` equal `color_key`, unless that is None."""
    if color_key is None:
        return values
    channels = np.atleast_3d(values)
    is_keyed = (np.isnan(channels) if np.isnan(color_key).any() else channels == color_key).all(axis=2)
    opaque = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
    return np.dstack([values, np.where(is_keyed, 0, opaque).astype(values.dtype)])


def _check_alpha(alpha: np.ndarray, channel_count: int) -> None:
    """Refuse a last channel that holds measurements. Alpha has 8 bits, reaches full opacity, or is on or off."""
    if alpha.dtype == np.uint8 or alpha.size == 0:
        return
    low, high = alpha.min(), alpha.max()
    if (low >= 0 and float(high) in (1, 255, 65535)) or ((alpha == 0) | (alpha == high)).all():
        return
    raise ValueError(
        f"The last of {channel_count} channels runs from {low:g} to {high:g}, so it is not an alpha channel. "
        "Pass one or three bands, such as image[..., :3], and give transparency as mask."
    )


def _find_no_data(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The pixels that hold a fill value, or a marker such as -9999 that lies far below all measurements."""
    is_missing = np.zeros(values.shape, bool)
    if values.dtype.kind == "f":
        is_missing = np.isfinite(values) & (np.abs(values) > np.float64(_MIN_FILL_MAGNITUDE))
    is_valid = inside[..., None] & ~is_missing
    lowest = values.min(where=is_valid, initial=0)
    if float(lowest) in _NO_DATA_MARKERS:
        others = values[is_valid & (values > lowest)]
        if others.size and others.min() > 0.9 * float(lowest):
            is_missing |= values == lowest
    return is_missing.any(axis=2)


def to_lab(colors: np.ndarray) -> np.ndarray:
    """CIE L*a*b* planes, 3 x H x W, of H x W x 3 sRGB values from 0 to 1. Grey gives the plane L* alone."""
    rgb = np.ascontiguousarray(colors.reshape(-1, colors.shape[2]).T)
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = _TO_XYZ @ linear if len(rgb) == 3 else linear
    roots = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    lab = _TO_LAB @ roots if len(rgb) == 3 else 116 * roots
    lab[0] -= 16
    return lab.reshape(-1, *colors.shape[:2])


def _with_channels(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"image must hold real numbers, not {array.dtype}.")
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise ValueError(
            f"image must be height x width, with up to 4 channels on a last axis, and its shape is {array.shape}."
        )
    check_size(array.shape[1], array.shape[0])
    return np.atleast_3d(array)


def _checked_mask(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = decoded(mask) if isinstance(mask, Image.Image) else np.asarray(np.ma.filled(mask, 0))
    if array.dtype.kind not in "biuf":
        raise TypeError("mask must be an array that is true at the pixels to segment.")
    if array.shape != shape:
        raise ValueError(f"The mask has shape {array.shape} and the image {shape}. Give one value for each pixel.")
    return array > 0


def _block_sums(array: np.ndarray, factor: int) -> np.ndarray:
    for _ in range(2):  # strided slices, so that the whole image is never held as floats
        total = array[::factor].astype(np.float64)
        for offset in range(1, factor):
            rows = array[offset::factor]
            total[: len(rows)] += rows
        array = total.swapaxes(0, 1)
    return array
