"""Images with more than 8 bits, more than three bands, or no-data values."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from fiedler import read_image, segment

REGIONS = np.zeros((32, 48), int)
REGIONS[:16, 8:40] = 1
REGIONS[:, 40:] = 2
IS_VALID = np.indices(REGIONS.shape)[1] >= 3
ELEVATION = 300 + 600 * REGIONS + np.random.default_rng(0).normal(0, 5, REGIONS.shape)
SAMPLES = np.random.default_rng(0).integers(2**16, size=(5, 7, 4)).astype(np.uint16)


def encode_png(samples):
    height, width, channel_count = samples.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channel_count], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def encode_tiff(samples, byte_order="<", *, deflate=False, planar_configuration=1):
    height, width, channel_count = np.atleast_3d(samples).shape
    strip = samples.astype(samples.dtype.newbyteorder(byte_order)).tobytes()
    strip = zlib.compress(strip) if deflate else strip
    tags = {256: width, 257: height, 258: 8 * samples.itemsize, 259: 8 if deflate else 1}
    tags |= {262: 2 if channel_count > 1 else 1, 273: 8, 277: channel_count, 278: height, 279: len(strip)}
    tags |= {284: planar_configuration, 339: 2 if samples.dtype.kind == "i" else 1}
    entries = b"".join(struct.pack(f"{byte_order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = {"<": b"II", ">": b"MM"}[byte_order] + struct.pack(f"{byte_order}HI", 42, 8 + len(strip))
    return header + strip + struct.pack(f"{byte_order}H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    ("encode", "expected"),
    [
        *((encode_png, SAMPLES[..., :channel_count]) for channel_count in (2, 3, 4)),
        (encode_tiff, SAMPLES[..., :3]),
        (lambda samples: encode_tiff(samples, ">"), SAMPLES),
        (lambda samples: encode_tiff(samples, ">", deflate=True), SAMPLES[..., :3]),
        (lambda samples: b"P6 7 5 65535\n" + samples.astype(">u2").tobytes(), SAMPLES[..., :3]),
        (encode_tiff, SAMPLES[..., 0].astype(np.int8)),
        (encode_tiff, SAMPLES[..., 0].astype(np.int16)),
        (encode_tiff, SAMPLES[..., 0].astype(np.uint32) << 16),
    ],
)
def test_samples_are_read_exactly(tmp_path, encode, expected):
    (tmp_path / "image").write_bytes(encode(expected))
    assert_array_equal(read_image(tmp_path / "image"), expected)


def test_16_bit_planes_are_refused(tmp_path):
    (tmp_path / "image").write_bytes(encode_tiff(SAMPLES[..., :3], planar_configuration=2))
    with pytest.raises(ValueError, match="separate planes"):
        read_image(tmp_path / "image")


@pytest.mark.parametrize(
    ("dtype", "marker"),
    [(np.float32, np.finfo(np.float32).min), (float, 9.97e36), (np.float32, -9999), (np.int16, -32768)],
)
def test_no_data_values_are_left_out(dtype, marker):
    raster = np.where(IS_VALID, ELEVATION, marker).astype(dtype)
    assert_array_equal(segment(raster, 3), np.where(IS_VALID, REGIONS, -1))


def test_a_measurement_that_equals_a_marker_is_kept():
    assert_array_equal(segment(10 * REGIONS - 999, 3), REGIONS)


def test_the_no_data_tag_of_a_geotiff_is_applied(tmp_path):
    raster = np.where(IS_VALID, ELEVATION, 60_000).astype(np.uint16)
    Image.fromarray(raster).save(tmp_path / "raster.tif", tiffinfo={42113: "60000"})
    assert_array_equal(segment(read_image(tmp_path / "raster.tif"), 3), np.where(IS_VALID, REGIONS, -1))


@pytest.mark.parametrize("band_count", [2, 4])
@pytest.mark.parametrize("band", [ELEVATION, ELEVATION / 2000, ELEVATION.astype(np.uint16)])
def test_a_band_of_measurements_is_not_alpha(band, band_count):
    with pytest.raises(ValueError, match="not an alpha channel"):
        segment(np.dstack([band] * band_count), 3)
