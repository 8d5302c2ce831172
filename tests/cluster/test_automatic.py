import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari

from fiedler import SpectralClustering, eigengap, similarity_graph, spectrum
from fiedler.cluster import eigenbasis
from fiedler.generators import block_model, grid, path, random_regular


def count(data, **options):
    return SpectralClustering(**options).fit(data).n_clusters_


def test_the_plain_rule():
    assert eigengap([0, 0.20, 0.22, 0.43, 0.45]) == 3
    assert eigengap([0, 0.17, 0.37, 0.39, 0.41]) == 2
    assert eigengap([0, 0.5, 0.6]) == 1
    with pytest.raises(ValueError, match="at least two"):
        eigengap([0.0])


@pytest.mark.parametrize("shape", [(30, 2), (300, 2), (1500, 2), (800, 3), (500, 10), (400, 100)])
@pytest.mark.parametrize("seed", range(2))
def test_a_single_gaussian_is_one_cluster(shape, seed):
    assert count(np.random.default_rng(seed).normal(size=shape)) == 1


@pytest.mark.parametrize(
    "graph",
    [
        block_model([500], 0.01, 0),
        block_model([300], 0.2, 0),
        random_regular(400, 4),
        nx.barabasi_albert_graph(500, 3, seed=0),
        grid(20, 25),
        path(200),
    ],
)
def test_a_featureless_graph_is_one_cluster(graph):
    assert count(graph) == 1


@pytest.mark.parametrize(
    ("sizes", "p_in", "p_out"),
    [([20] * 2, 0.6, 0.05), ([200] * 5, 0.05, 0.003), ([300, 150, 80], 0.2, 0.01), ([30] * 50, 0.6, 0.002)],
)
def test_clear_blocks_are_counted(sizes, p_in, p_out):
    assert count(block_model(sizes, p_in, p_out)) == len(sizes)


def test_blobs_in_high_dimensions():
    assert count(make_blobs(2000, 50, centers=8, cluster_std=8, random_state=1)[0]) == 8


def test_fifty_touching_blobs():
    X, truth = make_blobs(3000, centers=6.0 * np.indices((5, 10)).reshape(2, -1).T, random_state=0)
    model = SpectralClustering().fit(X)
    assert model.n_clusters_ == 50
    assert ari(truth, model.labels_) > 0.97
    assert count(X, max_clusters=20) <= 20


@pytest.mark.parametrize("seed", range(4))
def test_long_clusters_are_not_counted_twice(seed):
    assert count(make_moons(1000, noise=0.07, random_state=seed)[0]) == 2
    assert count(make_circles(1000, noise=0.06, factor=0.4, random_state=seed)[0]) == 2


def test_another_k_reuses_the_spectrum(monkeypatch):
    X, truth = make_blobs(800, centers=[[0, 0], [5, 0], [0, 7], [5, 7]], random_state=0)
    model = SpectralClustering().fit(X)
    assert model.n_clusters_ == 4
    assert model.runners_up_[0] == (2, pytest.approx(model.eigenvalues_[2] - model.eigenvalues_[1]))
    with monkeypatch.context() as patch:
        patch.delattr(eigenbasis, "eigenpairs")
        assert ari(truth // 2, model.recluster(2).labels_) > 0.98
    before = model.eigenvalues_.copy()
    assert model.recluster(40).n_clusters_ == 40
    assert (model.n_clusters, model.n_clusters_, model.eigenvalues_.tolist()) == ("auto", 4, before.tolist())


@pytest.mark.parametrize("affinity", ["auto", "rbf"])
@pytest.mark.parametrize("k", [2, "auto"])
def test_automatic_sigma_follows_the_units(circles, affinity, k):
    X, truth = circles
    X = X + 0.03 * np.random.default_rng(0).normal(size=X.shape)
    small, large = (SpectralClustering(k, sigma="auto", affinity=affinity).fit(X * scale) for scale in (1, 1000))
    assert ari(truth, small.labels_) == ari(truth, large.labels_) == 1
    assert large.sigma_ == pytest.approx(1000 * small.sigma_)


def test_automatic_sigma_has_the_widest_gap(blobs):
    X = blobs[0]
    sigma = SpectralClustering(3, sigma="auto", affinity="rbf").fit(X).sigma_
    gaps = [np.diff(spectrum(similarity_graph(X, connect="full", sigma=sigma * f), 4).values)[-1] for f in (0.5, 1, 2)]
    assert np.argmax(gaps) == 1


@pytest.mark.parametrize("affinity", ["auto", "rbf"])
def test_automatic_sigma_does_not_shatter_the_graph(affinity):
    X, truth = make_blobs(400, centers=[[0, 0], [6, 0]], random_state=0)
    model = SpectralClustering(2, sigma="auto", affinity=affinity).fit(np.vstack([X, [[3, 9], [3, 9.1]]]))
    assert ari(truth, model.labels_[:400]) > 0.95
