import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image
from typer.testing import CliRunner

from fiedler import plot, read_image, segment
from fiedler.cli import app
from fiedler.io.image import read_mask

EXPECTED_LABELS = np.zeros((32, 48), int)
EXPECTED_LABELS[:16, 8:40] = 1
EXPECTED_LABELS[:, 40:] = 2
PHOTO = Image.fromarray(np.array([[20, 40, 120], [240, 220, 90], [200, 60, 50]], np.uint8)[EXPECTED_LABELS])
IS_OPAQUE = np.indices(EXPECTED_LABELS.shape)[1] >= 3


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FIEDLER_TRACEBACK", raising=False)
    PHOTO.save("photo.png")


def run(arguments, **options):
    return CliRunner().invoke(app, ["segment", *arguments.split()], catch_exceptions=False, **options)


@pytest.mark.parametrize(
    "name",
    ["L.png", "LA.png", "P.png", "RGBA.png", "P.gif", "RGB.bmp", "RGB.ppm", "CMYK.tif", "F.tif", "I.tif", "LAB.tif"],
)
def test_lossless_forms_give_the_same_segments(name):
    PHOTO.convert(Path(name).stem, palette=Image.Palette.ADAPTIVE).save(name)
    assert_array_equal(segment(read_image(name), 3), EXPECTED_LABELS)


@pytest.mark.parametrize("name", ["RGB.jpg", "L.jpg", "CMYK.jpg", "RGB.webp"])
def test_lossy_forms_give_nearly_the_same_segments(name):
    PHOTO.convert(Path(name).stem).save(name, quality=90)
    assert np.mean(segment(read_image(name), 3) == EXPECTED_LABELS) > 0.97


@pytest.mark.parametrize(("name", "dtype"), [("deep.png", "<u2"), ("deep.tif", "<u2"), ("deep.tif", ">u2")])
def test_sixteen_bits_are_kept(name, dtype):
    values = (30_000 + EXPECTED_LABELS).astype(dtype)
    Image.fromarray(values).save(name)
    assert_array_equal(read_image(name), values)
    assert_array_equal(segment(read_image(name), 3), EXPECTED_LABELS)


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif"])
def test_exif_rotation_is_applied(name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    PHOTO.transpose(Image.Transpose.ROTATE_90).save(name, exif=exif)
    assert np.abs(read_image(name) - np.asarray(PHOTO, int)).mean() < 8


@pytest.mark.parametrize("mode", ["P", "L", "I;16"])
def test_a_transparent_colour_is_left_out(mode):
    image = Image.fromarray(EXPECTED_LABELS.astype(np.uint16 if mode == "I;16" else np.uint8))
    if mode == "P":
        image.putpalette([0, 0, 255, 0, 255, 0, 255, 0, 0])
    image.save("keyed.png", transparency=2)
    assert_array_equal(segment(read_image("keyed.png"), 2), np.where(EXPECTED_LABELS == 2, -1, EXPECTED_LABELS))


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("bits.png", IS_OPAQUE),
        ("ones.png", IS_OPAQUE.astype(np.uint8)),
        ("lossy.jpg", 255 * IS_OPAQUE.astype(np.uint8)),
        ("painted.png", (IS_OPAQUE[..., None] * [0, 0, 0, 255]).astype(np.uint8)),
    ],
)
def test_masks_as_people_save_them(name, array):
    Image.fromarray(array).save(name)
    assert_array_equal(read_mask(name), IS_OPAQUE)


def test_only_the_first_page_is_read_with_a_warning():
    PHOTO.save("pages.tif", save_all=True, append_images=[PHOTO.rotate(180)])
    with pytest.warns(UserWarning, match="first"):
        assert_array_equal(read_image("pages.tif"), PHOTO)


@pytest.mark.parametrize("side", [9000, 12_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    content = Path("photo.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    Path("huge.png").write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(ValueError, match="80 megapixels"):
        read_image("huge.png")


@pytest.mark.parametrize(("length", "message"), [(0, "not an image"), (80, "incomplete")])
def test_a_broken_file_is_named(length, message):
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:length])
    with pytest.raises(ValueError, match=f"cut.png.*{message}"):
        read_image("cut.png")


def test_the_command_draws_an_overlay():
    result = run("- -k 3 -o out.png --json", input=Path("photo.png").read_bytes())
    assert [row["size"] for row in json.loads(result.stdout)["segments"]] == np.bincount(
        EXPECTED_LABELS.ravel()
    ).tolist()
    assert_array_equal(Image.open("out.png"), plot.overlay(PHOTO, EXPECTED_LABELS))


@pytest.mark.parametrize("options", ["-o out.npy", "--numbers -o out.png", "--numbers -o out.TIF"])
def test_the_command_writes_exact_labels(options):
    Image.fromarray(IS_OPAQUE).save("mask.png")
    assert "96 pixels left at -1" in run(f"photo.png --mask mask.png {options}").stderr
    name = options.split()[-1]
    written = np.load(name) if name == "out.npy" else np.asarray(Image.open(name)).astype(np.int16)
    assert_array_equal(written, np.where(IS_OPAQUE, EXPECTED_LABELS, -1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photo.png", "-o segments.png"),
        ("photo.png -o photo.png", "overwrite"),
        ("other.png --mask photo.png -o photo.png", "overwrite"),
        ("photo.png --numbers -o out.jpg", "JPEG would change"),
        ("photo.png -o out.csv", "end its name with .png"),
        ("photo.png -k 0 -o out.png", "-k takes"),
        ("absent.png -o out.png", "No such file"),
    ],
)
def test_the_command_refuses(arguments, message):
    result = run(arguments)
    assert result.exit_code == 1
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["photo.png"]


def test_the_overlay_outlines_boundaries_and_greys_unlabelled_pixels():
    ax = plot.segments(PHOTO, np.where(IS_OPAQUE, EXPECTED_LABELS, -1), ax=Figure().subplots())
    image = ax.images[0].get_array()
    assert np.flatnonzero((image[5] == 255).all(axis=1)).tolist() == [2, 7, 39]
    assert len(np.unique(image[:, :2].reshape(-1, 3), axis=0)) == 1
