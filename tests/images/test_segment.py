import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

from fiedler import segment
from fiedler.cluster.images.enlarge import enlarge, without_islands
from fiedler.cluster.images.pixels import Pixels, to_lab
from fiedler.cluster.images.plain import pixel_graph
from fiedler.cluster.images.regions import Regions, merge

METHODS = ["contours", "plain"]


def scene(height=60, width=80, noise=4):
    """A disc and a bar on a background, as 8-bit RGB, with the true labels from the largest down."""
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    truth = np.where(np.hypot(y - 0.5, x - 0.35) < 0.28, 1, 2 * (x > 0.85))
    image = np.array([[60, 120, 200], [210, 70, 50], [60, 170, 60]])[truth]
    return (image + np.random.default_rng(0).integers(-noise, noise + 1, image.shape)).astype(np.uint8), truth


def assert_connected(labels, k):
    assert labels.max() + 1 == k
    assert [ndimage.label(labels == label)[1] for label in range(k)] == [1] * k


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize("noise", [0, 4])
def test_finds_the_shapes_exactly(method, k, noise):
    image, truth = scene(noise=noise)
    assert_array_equal(segment(image, k, method=method), truth)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("method", "k"), [("contours", 16), ("contours", "auto"), ("plain", 2), ("plain", "auto")])
def test_no_segment_of_a_chequerboard_mixes_the_greys(method, k, seed):
    dark = (np.indices((48, 48)) // 12).sum(axis=0) % 2 == 1
    image = np.where(dark, 0.3, 0.7) + np.random.default_rng(seed).normal(0, 0.01, dark.shape)
    labels = segment(image, k, method=method, random_state=seed)
    assert not set(labels[dark]) & set(labels[~dark])


def test_a_large_chequerboard_keeps_its_corners():
    tiles = np.indices((240, 240)) // 60
    labels = segment(tiles.sum(axis=0) % 2 == 1)
    assert adjusted_rand_score((4 * tiles[0] + tiles[1]).ravel(), labels.ravel()) == 1


def test_texture_alone_tells_regions_apart():
    rough = np.indices((120, 160))[1] >= 70
    image = np.random.default_rng(0).normal(0, np.where(rough, 0.15, 0.02))
    assert adjusted_rand_score(rough.ravel(), segment(image, 2).ravel()) > 0.9


def test_a_wide_gradient_stays_whole():
    image = np.tile(np.linspace(0.3, 1, 200), (150, 1))
    image[60:90, 120:150] = 0
    assert_array_equal(segment(image, 2), image == 0)


def test_an_image_without_regions_is_one_segment():
    assert not segment(np.full((50, 70), 9)).any()
    assert not segment(np.random.default_rng(0).random((150, 200, 3))).any()


def test_borders_of_a_large_image_are_placed_at_full_size():
    image, truth = scene(1001, 1303)
    assert_array_equal(segment(image, 3), truth)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3), (31, 17, 3), (90, 70, 3), (601, 703)])
def test_any_image_gives_k_connected_regions_by_size(shape):
    rng = np.random.default_rng(shape)
    for image in (rng.random(shape), np.zeros(shape)):
        k = int(rng.integers(1, min(shape[0] * shape[1], 300) + 1))
        labels = segment(image, k)
        assert labels.shape == shape[:2]
        assert_connected(labels, k)
        assert (np.diff(np.bincount(labels.ravel())) <= 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_type_and_range_of_values_do_not_matter(method):
    image, truth = scene()
    for same in (image / 255, image.astype(np.uint16) * 4, (image - 128.0).astype(np.int8), image * 1e-9 - 5e-7):
        assert_array_equal(segment(same, 3, method=method), truth)


def test_grey_saved_as_rgb_is_still_grey():
    grey = ndimage.gaussian_filter(np.random.default_rng(0).random((90, 120)), 3)
    assert_array_equal(segment(np.dstack([grey] * 3), 9), segment(grey, 9))


def test_the_plain_method_divides_an_image_with_no_clear_cut():
    assert segment(ndimage.gaussian_filter(np.random.default_rng(0).random((40, 50)), 3), method="plain").any()
    assert not segment(np.ones((40, 50)), method="plain").any()


def test_a_palette_image_is_read_as_colours():
    image, truth = scene()
    assert_array_equal(segment(Image.fromarray(image).quantize(200), 3), truth)


@pytest.mark.parametrize(("method", "size"), [("contours", (60, 80)), ("contours", (700, 900)), ("plain", (60, 80))])
def test_hidden_pixels_get_no_label_and_have_no_effect(method, size):
    image, truth = scene(*size)
    y, x = np.indices(size)
    mask = (x + y > size[0] // 3) & (y > 2)
    labels = segment(image, 3, mask=mask, method=method)
    assert_array_equal(labels, np.where(mask, truth, -1))
    spoilt = np.where(mask[..., None], image, np.nan)
    assert_array_equal(segment(np.dstack([spoilt, mask]), 3, method=method), labels)
    assert_array_equal(segment(np.ma.masked_invalid(spoilt), 3, method=method), labels)


@pytest.mark.parametrize("method", METHODS)
def test_pieces_of_a_mask(method):
    image, mask = np.zeros((40, 100)), np.zeros((40, 100), bool)
    mask[:, :40] = mask[:, 60:80] = mask[:, 90:] = mask[0, 44] = True
    at = np.s_[0, [0, 44, 60, 90]]
    assert segment(image, 3, mask=mask, method=method)[at].tolist() == [0, 0, 1, 2]
    assert segment(image, 2, mask=mask, method=method)[at].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(5))
def test_a_ragged_mask_is_labelled_throughout(method, seed):
    rng = np.random.default_rng(seed)
    mask, k = rng.random((20, 25)) < 0.1 + 0.15 * seed, int(rng.integers(1, 30))
    labels = segment(rng.random(mask.shape), k, mask=mask, method=method)
    assert_array_equal(labels >= 0, mask)
    assert np.unique(labels[mask]).tolist() == list(range(k))


def test_the_pixel_graph_follows_its_formula():
    colors = np.random.default_rng(0).random((4, 5, 3))
    apart, change = (
        np.linalg.norm(rows[:, None] - rows, axis=2) for rows in (np.argwhere(np.ones((4, 5))), colors.reshape(-1, 3))
    )
    expected = np.exp(-(apart**2) / 18) * (np.exp(-(change**2) / 0.5) + 0.001) * ((apart > 0) & (apart <= 3))
    assert_allclose(pixel_graph(colors, np.ones((4, 5), bool), sigma=0.5, radius=3).adjacency.toarray(), expected)


def test_lab_of_known_colours():
    lab = to_lab(np.array([[[1, 1, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]]], np.float32))[:, 0].T
    assert_allclose(lab, [[100, 0, 0], [53.24, 80.09, 67.20], [32.30, 79.19, -107.86], [0, 0, 0]], atol=0.1)


def test_islands_join_a_region_that_they_touch():
    labels = np.array([[0, 0, 1, 1, 0], [0, 0, 1, 1, 2], [2, 2, 2, -1, -1]])
    assert without_islands(labels, np.array([0])).tolist() == [[0, 0, 1, 1, 1], [0, 0, 1, 1, 1], [2, 2, 2, -1, -1]]


def test_moving_borders_does_not_cut_a_narrow_neck():
    coarse = np.zeros((9, 20), np.int32)
    coarse[2:7, 1:7] = coarse[2:7, 13:19] = 1
    pixels = Pixels.of(np.kron(coarse, np.ones((4, 4))))
    pixels.values[16:18, 28:52] = 1
    pixels.values[16:18, 40] = 0
    coarse[4, 7:13] = 1
    labels = enlarge(coarse, pixels.shrunk(4)[0], pixels, 4)
    assert labels[16, 10] == labels[16, 65] == 1
    assert_connected(labels, 2)


def test_a_hairline_in_the_mask_of_a_large_image_moves_no_region():
    image, truth = scene(700, 900)
    mask = np.ones(truth.shape, bool)
    mask[301] = False
    assert_array_equal(segment(image, 3, mask=mask), np.where(mask, truth, -1))


def test_a_sky_takes_its_stars_in_a_few_rounds():
    n, rounds = 2000, []
    sizes = np.append(1e6, np.ones(n))[:, None]
    sky = Regions.between(sizes, np.zeros(n, int), np.arange(1, n + 1), np.ones((n, 1)))
    assert not merge(sky, lambda regions: rounds.append(1) or regions.pair_sizes, 1, pace=0.5).any()
    assert len(rounds) < 20


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((3, 20, 30)), {}, "last axis"),
        (np.zeros((0, 4)), {}, "shape is"),
        (np.array([[0, np.nan]]), {}, "row 0, column 1"),
        (np.zeros((4, 4, 4)), {}, "transparent"),
        (np.zeros((4, 4)), {"mask": np.ones((4, 5))}, "mask has shape"),
        (np.zeros((4, 4)), {"n_segments": 17}, "at most 16"),
        (np.zeros((4, 4)), {"n_segments": 2.5}, "whole number"),
        (np.zeros((4, 4)), {"n_segments": 1001}, "at most 1,000"),
        (np.zeros((4, 4)), {"sigma": 0.1}, "plain method"),
        (np.zeros((4, 4)), {"method": "plain", "radius": 0.5}, "at least 1"),
        (np.zeros((1500, 1500), np.uint8), {"method": "plain"}, "2,000,000 pixels"),
        (np.broadcast_to(0, (9000, 9000)), {}, "80 megapixels"),
    ],
)
def test_bad_input(image, options, message):
    with pytest.raises(ValueError, match=message):
        segment(image, **options)


def test_a_path_is_not_an_image():
    with pytest.raises(TypeError, match="read_image"):
        segment("photo.jpg")


def test_the_default_method_loads_nothing_slow():
    code = (
        "import sys, numpy, fiedler; fiedler.segment(numpy.random.default_rng(0).random((600, 700)), 1000);"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
