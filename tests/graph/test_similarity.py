import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from fiedler import similarity_graph
from fiedler.generators import path
from fiedler.graph.cloud import PointCloud
from fiedler.graph.recipe import Recipe

X = np.random.default_rng(0).normal(size=(80, 4))
DISTANCES = cdist(X, X)
SORTED = np.sort(DISTANCES, axis=1)
CHOSEN = (SORTED[:, [5]] >= DISTANCES) & (DISTANCES > 0)
PAIRS = {
    "union": (CHOSEN | CHOSEN.T, {"n_neighbors": 5}),
    "mutual": (CHOSEN & CHOSEN.T, {"n_neighbors": 5}),
    "mean": (CHOSEN / 2 + CHOSEN.T / 2, {"n_neighbors": 5}),
    "radius": ((DISTANCES <= 1.5) & (DISTANCES > 0), {"radius": 1.5}),
    "full": (DISTANCES > 0, {}),
}
WEIGHTS = {
    "binary": (1.0, {}),
    "gaussian": (np.exp(-(DISTANCES**2) / (2 * 0.7**2)), {"sigma": 0.7}),
    "local": (np.exp(-(DISTANCES**2) / np.outer(SORTED[:, 7], SORTED[:, 7])), {}),
}


def weights_of(points, **options):
    return similarity_graph(points, **options).adjacency.toarray()


@pytest.mark.parametrize("connect", PAIRS)
@pytest.mark.parametrize("kernel", WEIGHTS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, lambda rows: rows + 1e6])
def test_every_graph_matches_its_formula(connect, kernel, form):
    (pairs, how), (weights, width) = PAIRS[connect], WEIGHTS[kernel]
    found = weights_of(form(X), connect=connect, kernel=kernel, **how, **width)
    np.testing.assert_allclose(found, pairs * weights, rtol=1e-6)


def test_the_default_matches_its_formula():
    squares = SORTED[:, 1:21] ** 2
    one_way = np.exp(-10 * (DISTANCES**2 - squares[:, [2]]).clip(0) / (squares[:, -1:] - squares[:, [2]])) + 0.003
    one_way *= (DISTANCES > 0) & (SORTED[:, [20]] >= DISTANCES)
    one_way /= np.maximum(squares.mean(axis=1) / np.median(squares.mean(axis=1)), 1)[:, None]
    np.testing.assert_allclose(weights_of(X), np.sqrt(one_way * one_way.T) + 0.05 * (one_way + one_way.T), rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"connect": "full"}, {"radius": 0.5}])
def test_cosine_is_euclidean_on_unit_rows(options):
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_allclose(weights_of(X, metric="cosine", **options), weights_of(units, **options), rtol=1e-6)


def test_repeats_hang_on_their_first_occurrence():
    graph = similarity_graph(np.vstack([X, X[[3, 3, 9]]]), kernel="binary")
    assert graph.adjacency[80:].indices.tolist() == [3, 3, 9]
    assert (graph.adjacency[:80, :80] != similarity_graph(X, kernel="binary").adjacency).nnz == 0


@pytest.mark.parametrize("options", [{}, {"kernel": "local"}, {"connect": "full"}, {"radius": 1.0}])
@pytest.mark.parametrize("points", [np.ones((1, 2)), np.ones((20, 2)), np.eye(2), np.eye(30), np.eye(5, dtype=bool)])
def test_degenerate_points_give_finite_weights(points, options):
    graph = similarity_graph(points, **options)
    assert graph.n_nodes == len(points)
    assert np.isfinite(graph.adjacency.data).all()


@pytest.mark.parametrize("options", [{"connect": "full"}, {"radius": 1.5, "kernel": "local"}, {"sigma": 0.7}, {}])
def test_new_points_lean_to_their_nearest_node(options):
    cloud = PointCloud(X, Recipe.choose(**options), metric="euclidean", random_state=0)
    assert cloud.weights_to(X + 1e-3).toarray().argmax(axis=1).tolist() == list(range(80))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"connect": "radius"}, "go together"),
        ({"kernel": "gaussian"}, "go together"),
        ({"connect": "full", "n_neighbors": 3}, "neither n_neighbors"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"sigma": -1}, "sigma must be"),
        ({"metric": "manhattan"}, "metric must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        similarity_graph(X, **options)


def test_a_graph_is_not_points():
    with pytest.raises(TypeError, match="already a graph"):
        similarity_graph(path(3))
