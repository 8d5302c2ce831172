"""Points at the limits of floating point give the right neighbours or a ValueError."""

from contextlib import nullcontext

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import fiedler
from fiedler import semi_supervised
from fiedler.graph.neighbors import NeighborIndex
from tests.awkward import compiled_kernels


@pytest.fixture(params=[nullcontext, compiled_kernels], autouse=True)
def each_backend(request):
    with request.param():
        yield


@pytest.fixture(params=["2-D", "10-D", "sparse"])
def points(request):
    if request.param == "sparse":
        return sp.random_array((300, 200), density=0.08, rng=0, format="csr")
    return np.random.default_rng(0).normal(size=(300, int(request.param.removesuffix("-D"))))


def set_first_entry(points, value):
    (points.data if sp.issparse(points) else points.ravel())[0] = value
    return points


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_neighbors_do_not_depend_on_scale(points, scale, metric):
    expected, actual = (NeighborIndex(rows, metric=metric).nearest(5) for rows in (points, scale * points))
    np.testing.assert_array_equal(actual.indices, expected.indices)
    np.testing.assert_allclose(actual.distances, expected.distances * (scale if metric == "euclidean" else 1))


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_radius_and_full_graphs_do_not_depend_on_scale(points, scale):
    radius = np.median(NeighborIndex(points).nearest(5).distances) * 1.001
    for options in ({"radius": radius, "sigma": radius}, {"sigma": radius}):
        connect = "radius" if "radius" in options else "full"
        scaled_options = {name: scale * value for name, value in options.items()}
        actual = fiedler.similarity_graph(scale * points, connect=connect, **scaled_options)
        np.testing.assert_allclose(actual.degrees, fiedler.similarity_graph(points, connect=connect, **options).degrees)


@pytest.mark.parametrize("value", [-np.finfo(float).max, 1e160])
def test_overflowing_coordinate_is_rejected(points, value):
    index, corrupted = NeighborIndex(points), set_first_entry(points.copy(), value)
    for call in (fiedler.SpectralClustering().fit, fiedler.laplace_beltrami, lambda rows: index.nearest(3, rows)):
        with pytest.raises(ValueError, match="squared distances overflow"):
            call(corrupted)


@pytest.mark.parametrize("name", [name for name in semi_supervised.__all__ if name[0].isupper()])
def test_classifiers_reject_an_overflowing_coordinate(name):
    X = set_first_entry(np.random.default_rng(0).normal(size=(100, 2)), -np.finfo(float).max)
    with pytest.raises(ValueError, match="squared distances overflow"):
        getattr(semi_supervised, name)().fit(X, {1: 0, 2: 1})


@pytest.mark.parametrize("name", [name for name in semi_supervised.__all__ if name[0].isupper()])
def test_outlier_does_not_affect_other_labels(name):
    X, expected = make_blobs(100, centers=[[0, 0], [12, 0]], shuffle=False, random_state=0)
    model = getattr(semi_supervised, name)().fit(set_first_entry(X, -3.4e38), {1: 0, 99: 1})
    assert np.mean(model.transduction_ == expected) >= 0.98


@pytest.mark.parametrize(("dtype", "value"), [(np.float32, -np.finfo(np.float32).max), (np.float64, 1e100)])
def test_outlier_does_not_affect_other_rows(points, dtype, value):
    X = set_first_entry(points.astype(dtype), value)
    others = X[1:].toarray() if sp.issparse(X) else X[1:]
    index, expected = NeighborIndex(X), cdist(others, others)
    np.testing.assert_allclose(index.nearest(5).distances[1:], np.sort(expected)[:, 1:6], rtol=1e-5)
    np.testing.assert_allclose(index.distances()[1:, 1:], expected, atol=1e-6)
