"""Read and write images, with Pillow."""

import io
import os
import re
import struct
import sys
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION

from fiedler.cluster.images.pixels import MAX_PIXELS, add_color_key_alpha, check_size, decoded
from fiedler.io.destination import replace_atomically

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
LABEL_EXTENSIONS = (".png", ".tif", ".tiff", ".npy")
# Pillow reads more formats, but runs an external program for some.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP", "PPM", "JPEG2000")
_JPEG_FORMATS = ("JPEG", "MPO")  # the second is a phone's photograph with a preview or depth map attached
_UNLABELLED = 2**16 - 1
_16_BIT_COLOR = re.compile(r"(RGB[AX]?|LA);16([BLN])")


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Read an image, and apply its EXIF orientation.

    Parameters
    ----------
    path : str or path-like
        A JPEG, PNG, TIFF, WebP, AVIF, GIF, BMP, PPM or JPEG 2000 file, or "-" for standard input.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, n_channels)
        Grey or RGB samples at the file's bit depth, with alpha last if the image has transparency.

    Raises
    ------
    ValueError
        If the file is malformed, or has over 80 megapixels. The size is checked before decoding.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "red.png"
    >>> Image.new("RGB", (4, 3), "red").save(path)
    >>> read_image(path).shape
    (3, 4, 3)
    """
    return _read_array(Path(path))[0]


def read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a mask of the pixels that are neither black nor transparent, or of the opaque ones if all are black."""
    array, format_name = _read_array(Path(path))
    array = np.atleast_3d(array)
    is_opaque = np.ones(array.shape[:2], bool)
    if array.shape[2] in (2, 4):
        array, is_opaque = array[..., :-1], array[..., -1] > 0
    brightness = array.max(axis=2)
    # JPEG compression leaves small nonzero values in black regions.
    mask = is_opaque & (brightness > (brightness.max() / 2 if format_name in _JPEG_FORMATS else 0))
    return mask if mask.any() or is_opaque.all() else is_opaque


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Save 8-bit RGB in the format that `path` ends with."""
    options = {"quality": 90} if path.suffix.lower() in (".jpg", ".jpeg") else {"compress_level": 1}
    with replace_atomically(path) as temporary_path:
        Image.fromarray(rgb).save(temporary_path, format=None, **options)


def write_labels(path: Path, labels: np.ndarray) -> None:
    """Save labels exactly. PNG has no negative numbers, so there -1 is 65535, and marked as transparent."""
    with replace_atomically(path) as temporary_path:
        if temporary_path.suffix == ".npy":
            with temporary_path.open("wb") as file:
                np.save(file, labels)
        elif temporary_path.suffix == ".png":
            transparency = _UNLABELLED if labels.min() < 0 else None
            Image.fromarray(labels.astype(np.uint16)).save(temporary_path, transparency=transparency)
        else:
            Image.fromarray(labels).save(temporary_path, compression="tiff_adobe_deflate")


def _read_array(path: Path) -> tuple[np.ndarray, str | None]:
    with io.BytesIO(sys.stdin.buffer.read()) if str(path) == "-" else path.open("rb") as file:
        try:
            # Our own limit is lower, and `decoded` applies it.
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(file, formats=_FORMATS)
            if getattr(image, "is_animated", False) and image.format not in _JPEG_FORMATS:
                warnings.warn(f"{path} has several frames or pages. Only the first was read.", stacklevel=3)
            is_16_bit_color = bool(image.tile and _16_BIT_COLOR.fullmatch(_get_raw_mode(image.tile[0])))
            _check_interleaved(image)
            return _decode_16_bit_color(file, image) if is_16_bit_color else decoded(image), image.format
        except Image.DecompressionBombError:
            raise ValueError(f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.") from None
        except UnidentifiedImageError:
            raise ValueError(f"{path} is not an image that can be read. Save it as PNG, JPEG or TIFF.") from None
        except (OSError, SyntaxError, EOFError, IndexError, TypeError, struct.error) as error:
            raise ValueError(f"{path} is damaged or incomplete ({error}). Copy or save it again.") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def _check_interleaved(image: Image.Image) -> None:
    """Reject a TIFF of over 8 bits that stores each band in its own plane, which Pillow misreads."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(PLANAR_CONFIGURATION) == 2 and len(image.getbands()) > 1 and max(tags[BITSPERSAMPLE]) > 8:
        raise ValueError("Its 16-bit bands are stored as separate planes. Save it with interleaved pixels.")


def _get_raw_mode(tile: Any) -> str:
    """Return Pillow's name for the layout of the samples in the file."""
    if tile.codec_name == "ppm" and tile.args[0] == "RGB" and tile.args[-1] > 255:
        return "RGB;16B"
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _decode_16_bit_color(file: IO[bytes], image: ImageFile.ImageFile) -> np.ndarray:
    """Decode twice, in opposite byte orders, since Pillow keeps only the high byte of each sample."""
    check_size(*image.size)
    raw_mode = _get_raw_mode(image.tile[0])
    channels, _, byte_order = raw_mode.partition(";16")
    if channels == "LA":
        return _decode_as(file, "RGBA").view(">u2").astype(np.uint16)
    is_big_endian = byte_order == "B" or (byte_order == "N" and sys.byteorder == "big")
    high_bytes = _decode_as(file, raw_mode).astype(np.uint16)
    low_bytes = _decode_as(file, f"{channels};16{'L' if is_big_endian else 'B'}")
    return add_color_key_alpha(high_bytes << 8 | low_bytes, image.info.get("transparency"))


def _decode_as(file: IO[bytes], raw_mode: str) -> np.ndarray:
    image = Image.open(file, formats=_FORMATS)
    for index, tile in enumerate(image.tile):
        if tile.codec_name == "ppm":
            image.tile[index] = tile._replace(codec_name="raw", args=raw_mode)
        else:
            image.tile[index] = tile._replace(
                args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode
            )
    return np.asarray(ImageOps.exif_transpose(image))
