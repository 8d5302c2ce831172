"""Both neighbour searches against all pairs in float64."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist


def cloud(kind, n, d):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(n, d))
    return {
        "normal": normal,
        "float32": normal.astype(np.float32),
        "bytes": rng.integers(256, size=(n, d), dtype=np.uint8),
        "ties": rng.integers(3, size=(n, d)),
        "repeats": normal[rng.integers(n // 30 + 1, size=n)],
        "offset": normal + 1e9,
        "tight clusters": normal + 1e6 * normal[np.arange(n) % 5],
        "outlier": normal * np.where(np.arange(n) == 9, 1e12, 1)[:, None],
    }[kind]


def check(found, truth):
    indices, distances = np.asarray(found.indices), np.asarray(found.distances)
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, : indices.shape[1]], rtol=1e-5)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, indices, 1), rtol=1e-12)
    assert np.diff(np.sort(indices, axis=1), axis=1).all()


@pytest.mark.parametrize("d", [3, 21])
@pytest.mark.parametrize(
    "kind", ["normal", "float32", "bytes", "ties", "repeats", "offset", "tight clusters", "outlier"]
)
def test_the_search_is_exact(backend, monkeypatch, kind, d):
    monkeypatch.setattr("fiedler.backends.cuda.search._BATCH", 100)
    monkeypatch.setattr("fiedler.backends.cuda.search._TILE_BYTES", 30_000)
    points, queries = np.split(cloud(kind, 540, d), [503])
    searcher = backend.searcher(backend.adopt(points), 0)
    check(searcher.nearest(10), cdist(points, points) + np.diag(np.full(503, np.inf)))
    check(searcher.nearest(3, queries), cdist(queries, points))


@pytest.mark.parametrize("d", [3, 21])
@pytest.mark.parametrize("n", [2, 16, 17, 40])
def test_all_other_points_can_be_asked_for(backend, n, d):
    points = cloud("normal", n, d)
    check(backend.searcher(backend.adopt(points), 0).nearest(n - 1), cdist(points, points) + np.diag([np.inf] * n))


@pytest.mark.parametrize("d", [3, 21])
@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_units_do_not_matter(backend, unit, d):
    plain, scaled = (backend.searcher(backend.adopt(cloud("normal", 99, d) * by), 0).nearest(5) for by in (1, unit))
    np.testing.assert_array_equal(scaled.distances, np.asarray(plain.distances) * unit)


def test_half_precision_products_accumulate_in_single_precision(cupy):
    """In a float16 sum, terms of 2⁻¹² would vanish beside the first. Tiles have this layout."""
    left = np.full((256, 1024), 2.0**-12, np.float16)
    left[:, 0] = 1
    product = cupy.asarray(left) @ cupy.ones((512, 1024), np.float16).T
    np.testing.assert_array_equal(product.get(), np.float16(1 + 1023 * 2.0**-12))
