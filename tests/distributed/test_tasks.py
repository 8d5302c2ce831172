"""Solvers and estimators on workers give what one process gives, and fetch no block or matrix."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import fiedler
from fiedler import Graph, generators, spectrum
from fiedler.backends.dask import backend
from fiedler.cluster.hierarchy import host_graph
from fiedler.semi_supervised import HarmonicClassifier, PoissonClassifier
from tests.awkward import check_contract

BLOCKS = generators.block_model([100, 150, 200], 0.1, 0.005, propensities=np.linspace(1, 4, 450))


def disjoint(*graphs):
    return Graph(sp.block_diag([graph.adjacency for graph in graphs]))


ISLANDS = disjoint(generators.path(3), BLOCKS, generators.path(1), generators.grid(5, 9), generators.path(3))


@pytest.mark.parametrize(
    ("workers", "method", "options"),
    [
        (1, "chebyshev", {"laplacian": "random_walk"}),
        (1, "multilevel", {"laplacian": "combinatorial"}),
        (1, "direct", {}),
        (2, "chebyshev", {"laplacian": "adjacency", "which": "highest"}),
        (2, "multilevel", {"tol": 1e-10}),
        (2, "direct", {"laplacian": "random_walk"}),
        (3, "chebyshev", {"regularization": 2.0}),
        (3, "multilevel", {"laplacian": "random_walk"}),
        (3, "direct", {"laplacian": "combinatorial"}),
        (3, "dense", {}),
    ],
)
def test_every_method_meets_the_contract(clusters, workers, method, options):
    def on_workers(graph, *arguments, **given):
        found = spectrum(graph.distributed(clusters(workers)), *arguments, **given)
        assert isinstance(found.vectors, da.Array)
        return replace(found, vectors=found.vectors.compute())

    check_contract(BLOCKS, 4, method=method, solve=on_workers, **options)


def test_a_shuffled_grid_with_coarse_levels_on_all_workers(client, monkeypatch, nothing_gathered):
    monkeypatch.setattr(backend, "_ONE_WORKER_ENTRIES", 10_000)
    graph = generators.grid(120, 170).subgraph(np.random.default_rng(0).permutation(20_400))
    nothing_gathered(300)
    found = spectrum(graph.distributed(), 4, laplacian="combinatorial")
    sides = [2 - 2 * np.cos(np.pi * np.arange(4) / side) for side in (120, 170)]
    np.testing.assert_allclose(found.values, np.sort(np.add.outer(*sides), axis=None)[:4], rtol=1e-4, atol=1e-12)
    assert found.method == "multilevel"


def test_components_and_a_warm_start(client):
    graph, expected = ISLANDS.distributed(), spectrum(ISLANDS, 7)
    found = spectrum(graph, 7, start=spectrum(graph, 6))
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-4, atol=1e-12)
    np.testing.assert_allclose(np.abs(found.vectors.compute().T @ expected.vectors), np.eye(7), atol=1e-2)


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (generators.block_model([150, 200, 250], 0.15, 0.004), {"n_clusters": 3}),
        (disjoint(BLOCKS, generators.path(1)), {}),
        (generators.grid(10, 60), {"n_clusters": 3, "objective": "normalized_cut", "assign_labels": "cluster_qr"}),
    ],
    ids=["blocks", "automatic", "textbook"],
)
def test_clustering(client, graph, options):
    expected = fiedler.SpectralClustering(**options).fit(graph)
    model = fiedler.SpectralClustering(**options).fit(graph.distributed())
    assert model.n_clusters_ == expected.n_clusters_ == 3
    assert adjusted_rand_score(model.labels_, expected.labels_) > 0.98
    np.testing.assert_allclose(np.sort(model.conductances_), np.sort(expected.conductances_), rtol=0.05)
    np.testing.assert_allclose(model.eigenvalues_[:3], expected.eigenvalues_[:3], rtol=2e-3, atol=1e-12)
    assert isinstance(model.embedding_, da.Array)
    assert model.embedding_.shape == expected.embedding_.shape
    new = graph.adjacency[:20]
    np.testing.assert_array_equal(model.predict(new), model.labels_[:20])


@pytest.mark.parametrize("cluster_count", ["auto", 40])
def test_workers_contract_a_graph_for_the_hierarchy(client, monkeypatch, cluster_count):
    graph = generators.block_model([100] * 40, 0.2, 0.0005)
    order = np.random.default_rng(0).permutation(4000)
    monkeypatch.setattr(host_graph, "MAX_FETCHED_ENTRIES", graph.n_edges)
    labels = fiedler.SpectralClustering(cluster_count).fit_predict(graph.subgraph(order).distributed())
    assert adjusted_rand_score(labels, order // 100) > 0.99


def test_workers_contract_a_graph_of_flat_points(client, monkeypatch):
    X, expected = make_blobs(3000, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    monkeypatch.setattr(host_graph, "MAX_FETCHED_ENTRIES", 20_000)
    labels = fiedler.SpectralClustering().fit_predict(da.from_array(X, chunks=1000))
    assert adjusted_rand_score(labels, expected) > 0.98


def test_a_large_graph_is_clustered_without_fetching_it(client, nothing_gathered):
    graph = generators.block_model([7000] * 3, 0.003, 0.0001)
    nothing_gathered(5000)
    labels = fiedler.SpectralClustering(3).fit_predict(graph.distributed())
    assert adjusted_rand_score(labels, np.arange(21_000) // 7000) > 0.999


@pytest.mark.parametrize("graph", [BLOCKS, ISLANDS], ids=["connected", "islands"])
def test_embedding(client, nothing_gathered, graph):
    expected = fiedler.SpectralEmbedding().fit(graph)
    nothing_gathered(450)
    model = fiedler.SpectralEmbedding().fit(graph.distributed())
    size = np.abs(expected.embedding_).max()
    np.testing.assert_allclose(model.embedding_.compute()[3:453], expected.embedding_[3:453], atol=0.01 * size)
    np.testing.assert_array_equal(model.component_labels_, expected.component_labels_)
    new = graph.adjacency[10:15]
    np.testing.assert_allclose(model.transform(new), expected.transform(new), atol=0.01 * size)


def weakly_bridged():
    weights = generators.grid(8, 40).adjacency.tocoo()
    weights.data = np.where((weights.row % 40 < 20) != (weights.col % 40 < 20), 1e-30, 1.0)
    return Graph(weights)


@pytest.mark.parametrize(
    ("model", "graph", "y"),
    [
        (HarmonicClassifier(), ISLANDS, {0: 1, 5: 0, 150: 1, 400: 2}),
        (HarmonicClassifier(), weakly_bridged(), {0: 0, 10: 1}),
        (HarmonicClassifier(regularization=0.1), BLOCKS, {5: 0, 150: 1, 400: 2}),
        (PoissonClassifier(), ISLANDS, {0: 1, 5: 0, 150: 1, 400: 2, 455: 0, 490: 2}),
    ],
    ids=["harmonic", "wild weights", "fading", "poisson"],
)
def test_classifiers(client, nothing_gathered, model, graph, y):
    expected = clone(model).fit(graph, y)
    nothing_gathered(100)
    model.fit(graph.distributed(), y)
    np.testing.assert_allclose(model.label_distributions_.compute(), expected.label_distributions_, atol=1e-3)
    np.testing.assert_array_equal(model.transduction_, expected.transduction_)
    np.testing.assert_array_equal(model.predict(graph.adjacency[:9]), expected.predict(graph.adjacency[:9]))


def test_what_needs_one_process_says_so(client):
    graph = BLOCKS.distributed()
    with pytest.raises(ValueError, match="gathered"):
        fiedler.sweep_cut(graph)
    assert (graph.gathered().adjacency != BLOCKS.adjacency).nnz == 0
