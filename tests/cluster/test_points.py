import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score as ari

from fiedler import SpectralClustering, metrics, similarity_graph, spectrum


def labels_of(X, k, **options):
    return SpectralClustering(k, **options).fit_predict(X)


def test_concentric_circles(circles):
    X, truth = circles
    assert ari(truth, labels_of(X, 2)) == 1


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1, 0), (3, 0), (1e6, 0), (1, 1e8), (1e-100, 0), (1e100, 0)])
@pytest.mark.parametrize("k", [3, "auto"])
def test_units_do_not_matter(blobs, factor, shift, k):
    X, truth = blobs
    assert labels_of(X * factor + shift, k).tolist() == truth.tolist()


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, np.float32, np.int16, sp.csr_matrix, sp.coo_array, pd.DataFrame, pl.DataFrame]
)
def test_input_types(blobs, convert):
    X, truth = blobs
    model = SpectralClustering(3).fit(convert(X * 100))
    assert model.labels_.tolist() == model.predict(convert(X * 100 + 1)).tolist() == truth.tolist()


def test_memory_is_in_proportion_to_n():
    X, truth = make_blobs(50_000, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    labels_of(X[:31_000], 3)  # compiling takes memory too
    tracemalloc.start()
    labels = labels_of(X, "auto")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ari(truth, labels) > 0.99
    assert peak < 5_000 * len(X)


def test_dense_kernel_is_refused_before_it_is_allocated():
    with pytest.raises(ValueError, match=r"dense kernel.*GB.*nearest-neighbour"):
        labels_of(np.arange(1e6)[:, None], 2, gamma=1.0)


def test_noise_does_not_bridge_clusters():
    X, truth = make_moons(1500, noise=0.06, random_state=5)
    noise = np.random.default_rng(5).uniform([-1.5, -1], [2.5, 1.5], (200, 2))
    assert ari(truth, labels_of(np.vstack([X, noise]), 2)[:1500]) > 0.98


def test_long_clusters_are_not_cut_across():
    rng, lengths = np.random.default_rng(1), np.array([12, 3, 7, 2])
    truth = np.repeat(range(4), lengths * 60)
    bars = np.column_stack([rng.random(len(truth)) * lengths[truth], truth + 0.55 * rng.random(len(truth))])
    noise = rng.uniform([-1, -1], [13, 4.5], (150, 2))
    assert ari(truth, labels_of(np.vstack([bars, noise]), 4)[: len(truth)]) > 0.95


@pytest.mark.parametrize("options", [{}, {"affinity": "nearest_neighbors"}, {"gamma": 0.1}, {"sigma": "auto"}])
def test_identical_rows_share_a_label(blobs, options):
    X, truth = blobs
    model = SpectralClustering(3, **options).fit(np.vstack([X, np.repeat(X[:1], 400, axis=0)]))
    assert ari(np.append(truth, [0] * 400), model.labels_) == 1
    assert np.isfinite(model.embedding_).all()
    assert model.embedding_.shape == (550, 3)
    assert model.affinity_matrix_.shape == (550, 550)
    assert model.cluster_sizes_.tolist() == [450, 50, 50]


@pytest.mark.parametrize("k", [4, "auto"])
def test_a_distant_pile_of_repeats_is_a_cluster(blobs, k):
    X, truth = blobs
    labels = labels_of(np.vstack([X, np.full((200, 10), 30.0)]), k)
    assert ari(np.append(truth, [3] * 200), labels) == 1


def test_nothing_but_repeats():
    X = np.repeat([[0.0], [1.0], [50.0]], 20, axis=0)
    assert labels_of(X, "auto").tolist() == labels_of(X, 3).tolist() == np.repeat([0, 1, 2], 20).tolist()
    assert not labels_of(np.ones((30, 2)), "auto").any()
    with pytest.raises(ValueError, match="3 distinct rows"):
        labels_of(X, 4)


@pytest.mark.parametrize("assign_labels", ["auto", "kmeans", "cluster_qr", "discretize"])
@pytest.mark.parametrize("objective", ["auto", "normalized_cut", "ratio_cut"])
def test_every_method_finds_touching_blobs(objective, assign_labels):
    X, truth = make_blobs(1500, centers=[[0, 0], [5, 0], [0, 5], [5, 5]], random_state=0)
    model = SpectralClustering(4, objective=objective, assign_labels=assign_labels, affinity="nearest_neighbors").fit(X)
    assert ari(truth, model.labels_) > 0.92
    expected = spectrum(model.graph_, 5, laplacian=model.operator_).values
    assert model.eigenvalues_[:5] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("seed", range(40))
def test_k_clusters_whenever_there_are_k_distinct_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (rng.integers(1, 60), rng.integers(1, 5))) ** 3
    distinct, twins = np.unique(X, axis=0, return_inverse=True)
    k = int(rng.integers(1, len(distinct) + 1))
    options = {
        "assign_labels": str(rng.choice(["auto", "auto", "kmeans", "cluster_qr", "discretize"])),
        "affinity": str(rng.choice(["auto", "auto", "rbf", "nearest_neighbors", "laplacian"])),
    }
    labels = labels_of(X, k, **options)
    assert sorted(set(labels)) == list(range(k))
    assert len(set(zip(twins.ravel(), labels, strict=True))) == len(distinct)
    assert labels_of(X, "auto", **options).min() == 0


def test_a_speck_of_points_joins_the_nearest_cluster():
    X, truth = make_moons(2000, noise=0.07, random_state=0)
    speck = [3.5, 0.5] + 0.01 * np.random.default_rng(0).normal(size=(9, 2))
    model = SpectralClustering(2, n_neighbors=8).fit(np.vstack([X, speck]))
    assert model.graph_.n_components > 1
    assert ari(np.append(truth, [1] * 9), model.labels_) > 0.99
    assert (model.labels_[-9:] == model.labels_[X[:, 0].argmax()]).all()


def test_surplus_components_of_points_are_grouped_by_position():
    X, truth = make_blobs(400, centers=[[0, 0], [200, 0], [20, 0], [220, 0]], random_state=0)
    assert ari(truth % 2, labels_of(X, 2)) == 1


def test_cosine_ignores_length(blobs):
    X, truth = blobs
    stretched = X * np.random.default_rng(0).lognormal(0, 2, (150, 1))
    assert ari(truth, labels_of(stretched, 3, metric="cosine")) == 1


def test_fitted_results_agree_with_the_public_functions():
    X = make_blobs(600, centers=[[0, 0], [5, 0], [0, 5]], random_state=1)[0]
    model = SpectralClustering(3).fit(X)
    assert (model.affinity_matrix_ != similarity_graph(X).adjacency).nnz == 0
    assert model.conductances_ == pytest.approx(metrics.conductance(model.graph_, model.labels_))
    assert model.cluster_sizes_.tolist() == sorted(np.bincount(model.labels_), reverse=True)
    assert np.linalg.norm(model.embedding_, axis=1) == pytest.approx(1)
    assert model.predict(X).tolist() == model.labels_.tolist()


@pytest.mark.parametrize("options", [{}, {"affinity": "nearest_neighbors"}, {"gamma": 30}, {"sigma": 0.1}])
def test_predict_new_points(options):
    X, truth = make_moons(900, noise=0.05, random_state=0)
    model = SpectralClustering(2, **options).fit(X[:600])
    assert ari(truth, np.append(model.labels_, model.predict(X[600:]))) == 1
    assert model.predict([[1e3, 0.0]])[0] == model.labels_[X[:600, 0].argmax()]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, "NaN in row 1, column 1"),
        (sp.csr_array([[0, 1], [np.inf, 0]]), {}, "infinity in row 1, column 0"),
        (np.empty((0, 2)), {}, "0 sample"),
        ([1.0, 2.0], {}, "Reshape"),
        (np.eye(3), {"n_clusters": 4}, "more than the n_samples=3"),
        (np.eye(3), {"n_clusters": 0}, "n_clusters must be"),
        (np.eye(3), {"n_clusters": 2.5}, "n_clusters must be"),
        (np.eye(3), {"affinity": "gauss"}, "affinity must be one of"),
        (np.eye(3), {"gamma": 1, "sigma": 1}, "only one"),
        (np.eye(3), {"sigma": "auto", "affinity": "precomputed"}, "needs points"),
        (np.eye(3), {"regularization": -1}, "regularization must be"),
        (np.eye(3), {"n_clusters": 2, "n_components": 3, "assign_labels": "discretize"}, "n_components"),
    ],
)
def test_bad_input_names_its_cause(X, options, message):
    with pytest.raises(ValueError, match=message):
        SpectralClustering(**options).fit(X)


@pytest.mark.parametrize("spread", [1.0, 0.3])
def test_rough_eigenvectors_give_the_clusters_of_exact_ones(spread):
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=1200)
    X = 4 * np.eye(6, 12)[truth] + spread * rng.normal(size=(1200, 12))
    rough, exact = (SpectralClustering(6, eigen_tol=tol).fit(X) for tol in ("auto", 1e-8))
    assert ari(rough.labels_, exact.labels_) > 0.98
    np.testing.assert_allclose(rough.eigenvalues_[:6], exact.eigenvalues_[:6], rtol=1e-3, atol=1e-12)
