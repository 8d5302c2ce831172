"""Default clustering on the kinds of input that users have."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

from fiedler import Graph, SpectralClustering, similarity_graph
from fiedler.generators import block_model

TOPICS = np.arange(600) // 150


def make_term_counts(topic_fraction):
    """Documents whose terms follow Zipf's law, apart from a fraction that come from their topic's 60 terms."""
    rng = np.random.default_rng(0)
    background = 1 / np.arange(1, 2001)
    topics = np.array([np.isin(np.arange(2000), rng.choice(2000, 60)) for _ in range(4)])
    probabilities = (1 - topic_fraction) * background / background.sum()
    probabilities = probabilities + topic_fraction * topics / topics.sum(axis=1, keepdims=True)
    return sp.csr_array(rng.multinomial(rng.integers(30, 100, 600), probabilities[TOPICS]))


@pytest.mark.parametrize("is_weighted", [False, True], ids=["counts", "tfidf"])
def test_documents_need_no_metric_and_an_empty_one_changes_nothing(is_weighted):
    counts = make_term_counts(0.45)
    X = TfidfTransformer().fit_transform(counts) if is_weighted else counts
    padded = sp.vstack([X, sp.csr_array((3, 2000))], format="csr")
    for model in (SpectralClustering().fit(padded), SpectralClustering(4).fit(padded)):
        assert adjusted_rand_score(TOPICS, model.labels_[:600]) > 0.9
        assert model.labels_[600:].tolist() == [-1] * 3
        assert model.predict(padded[598:]).tolist() == model.labels_[598:].tolist()


def test_documents_without_topics_are_one_cluster():
    assert SpectralClustering().fit(TfidfTransformer().fit_transform(make_term_counts(0))).n_clusters_ == 1


@pytest.mark.parametrize("length_variation", [0, 0.1])
def test_embeddings_need_no_metric(length_variation):
    rng = np.random.default_rng(0)
    expected = np.arange(1200) % 12
    X = rng.normal(size=128) + 0.45 * rng.normal(size=(12, 128))[expected] + rng.normal(size=(1200, 128))
    X *= rng.lognormal(0, length_variation, (1200, 1)) / np.linalg.norm(X, axis=1, keepdims=True)
    model = SpectralClustering().fit(X[:1100])
    assert adjusted_rand_score(expected, np.append(model.labels_, model.predict(X[1100:]))) > 0.95
    assert (model.affinity_matrix_ != similarity_graph(X[:1100], metric="cosine").adjacency).nnz == 0


def test_a_rounded_column_splits_nothing():
    X, expected = make_moons(5000, noise=0.06, random_state=0)
    X[:, 0] = X[:, 0].round(1)
    assert adjusted_rand_score(expected, SpectralClustering().fit_predict(X)) > 0.95


def test_a_boolean_column_splits_nothing():
    X, expected = make_blobs(900, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    X = np.c_[X, np.random.default_rng(0).random(900) < 0.3]
    assert adjusted_rand_score(expected, SpectralClustering().fit_predict(X)) == 1


@pytest.mark.parametrize(("other_count", "step"), [(1, 0.3), (2, 20)], ids=["parallel lines", "wide step"])
def test_a_discrete_column_can_still_separate_clusters(other_count, step):
    expected = np.arange(600) % 2
    X = np.c_[np.random.default_rng(0).random((600, other_count)), step * expected]
    assert adjusted_rand_score(expected, SpectralClustering(2).fit_predict(X)) == 1


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_near_duplicates_count_as_duplicates(noise):
    X, expected = make_blobs(800, 32, centers=4, cluster_std=3, random_state=0)
    rows = np.append(np.arange(800), np.repeat(np.arange(12), 40))
    X = X[rows] + noise * np.random.default_rng(0).normal(size=(len(rows), 32))
    assert adjusted_rand_score(expected[rows], SpectralClustering().fit_predict(X)) == 1


def test_every_row_nearly_duplicated():
    X, expected = (np.repeat(part, 20, axis=0) for part in make_moons(300, noise=0.05, random_state=0))
    X += 1e-9 * np.random.default_rng(0).normal(size=X.shape)
    assert adjusted_rand_score(expected, SpectralClustering().fit_predict(X)) == 1


def test_heavily_repeated_rows():
    X, expected = make_blobs(1000, 30, centers=5, center_box=(-5, 5), random_state=0)
    rows = np.append(np.arange(1000), np.random.default_rng(0).zipf(1.5, 12_000) % 1000)
    assert adjusted_rand_score(expected[rows], SpectralClustering().fit_predict(X[rows])) == 1


@pytest.mark.parametrize("cluster_count", [3, "auto"])
def test_heavy_tailed_weights(cluster_count):
    upper = sp.triu(block_model([600] * 3, 0.03, 0.002).adjacency, format="csr")
    upper.data = np.random.default_rng(0).zipf(2, upper.nnz).astype(float)
    labels = SpectralClustering(cluster_count).fit_predict(Graph(upper + upper.T))
    assert adjusted_rand_score(np.arange(1800) // 600, labels) > 0.9


@pytest.mark.parametrize("cluster_count", [2, "auto"])
def test_a_small_distant_group_is_a_cluster(cluster_count):
    X, _ = make_blobs([10_000, 40], centers=[[0, 0], [0, 100]], random_state=0)
    assert SpectralClustering(cluster_count).fit(X).cluster_sizes_.tolist() == [10_000, 40]


def test_three_clusters_of_three():
    X, expected = make_blobs(9, centers=[[0, 0], [100, 0], [0, 100]], random_state=0)
    assert adjusted_rand_score(expected, SpectralClustering().fit_predict(X)) == 1


@pytest.mark.parametrize("seed", range(2))
def test_curves_and_anisotropic_clouds_are_one_cluster(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, 1000)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    for X in (circle, rng.normal(size=(1000, 3)) * [1000, 1, 1], rng.normal(size=(1000, 50)) / np.arange(1, 51)):
        assert SpectralClustering().fit(X).n_clusters_ == 1
