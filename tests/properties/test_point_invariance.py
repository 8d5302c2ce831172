"""Rotating, shifting, scaling and reordering points change no answer."""

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.stats import ortho_group
from sklearn.datasets import make_swiss_roll

import fiedler
from fiedler import semi_supervised

GROUPS = np.repeat(range(3), [150, 120, 90])
TOL = 1e-4

pytestmark = pytest.mark.usefixtures("either_backend")


@pytest.fixture(params=[1, 1e-7, 3e5], ids="rotated x{:g}".format)
def factor(request):
    return request.param


@pytest.fixture(params=[3, 12], ids="{}-D".format)
def blobs(request):
    """Few dimensions are searched by a tree, and more by matrix products."""
    return 12 * np.eye(request.param)[GROUPS] + np.random.default_rng(0).normal(size=(len(GROUPS), request.param))


def moved(X, factor):
    """The points in another frame and another order, and that order."""
    rng = np.random.default_rng(1)
    order = rng.permutation(len(X))
    return factor * (X[order] @ ortho_group.rvs(X.shape[1], random_state=rng) + rng.normal(0, 1000, X.shape[1])), order


@pytest.mark.parametrize("options", [{}, {"kernel": "binary"}, {"connect": "full"}], ids=["default", "binary", "full"])
def test_eigenvalues(blobs, options, factor):
    graphs = (fiedler.similarity_graph(X, **options) for X in (blobs, moved(blobs, factor)[0]))
    before, after = (fiedler.spectrum(graph, 6).values for graph in graphs)
    np.testing.assert_allclose(after, before, rtol=2 * TOL, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        fiedler.SpectralClustering(),
        fiedler.SpectralClustering(3, affinity="nearest_neighbors"),
        fiedler.SpectralClustering(3, sigma="auto"),
        fiedler.RecursiveSpectralClustering(),
        fiedler.OverlappingClustering(),
    ],
    ids=["default", "neighbors", "sigma", "recursive", "overlapping"],
)
def test_clusters(model, blobs, factor):
    X, order = moved(blobs, factor)
    assert model.fit(X).labels_.tolist() == GROUPS[order].tolist()
    assert model.predict(X[:20] + 0.01 * factor).tolist() == GROUPS[order[:20]].tolist()


@pytest.mark.parametrize("Model", [fiedler.SpectralEmbedding, fiedler.DiffusionMap])
def test_embeddings(Model, factor):
    roll = make_swiss_roll(600, random_state=0)[0]
    X, order = moved(roll, factor)
    before, after = Model().fit(roll), Model().fit(X)
    np.testing.assert_allclose(after.eigenvalues_, before.eigenvalues_, rtol=2 * TOL)
    assert procrustes(after.embedding_, before.embedding_[order])[2] < 10 * TOL


def test_laplace_beltrami_eigenvalues_go_as_one_over_length_squared(factor):
    sphere = np.random.default_rng(0).normal(size=(600, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    before, after = (fiedler.spectrum(fiedler.laplace_beltrami(X), 5) for X in (sphere, moved(sphere, factor)[0]))
    np.testing.assert_allclose(after.values * factor**2, before.values, rtol=2 * TOL, atol=1e-9)


@pytest.mark.parametrize("name", semi_supervised.__all__)
def test_labels(name, factor):
    blobs = 12 * np.eye(3)[GROUPS] + np.random.default_rng(0).normal(size=(len(GROUPS), 3))
    X, order = moved(blobs, factor)
    y = np.where(np.arange(len(X)) % 30 == 0, GROUPS, -1)
    assert getattr(semi_supervised, name)().fit(X, y[order]).transduction_.tolist() == GROUPS[order].tolist()
