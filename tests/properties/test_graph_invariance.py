"""Renumbering a graph's nodes and scaling its weights change no answer."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import procrustes

import fiedler
from fiedler import Graph, generators, metrics, semi_supervised, signal
from tests.awkward import awkward_graph

SIZES = [150, 120, 90]
BLOCKS = np.repeat(range(3), SIZES)
N = len(BLOCKS)
TOL = 1e-4

pytestmark = pytest.mark.usefixtures("either_backend")


@pytest.fixture(params=[1, 1e-9, 3e7], ids="renumbered x{:g}".format)
def factor(request):
    return request.param


def changed(graph, factor):
    """The graph whose node i was `order[i]`, with scaled weights, and that order."""
    order = np.random.default_rng(1).permutation(graph.n_nodes)
    return Graph(factor * graph.adjacency[order][:, order], graph.directed), order


def weighted(graph):
    """With weights from 1 to 2, which also part equal eigenvalues."""
    edges = graph.adjacency.tocoo() if graph.directed else sp.triu(graph.adjacency)
    weights = np.random.default_rng(2).uniform(1, 2, edges.nnz)
    return Graph.from_indices(edges.row, edges.col, weights, n_nodes=graph.n_nodes, directed=graph.directed)


def communities():
    return weighted(generators.block_model(SIZES, 0.2, 0.002))


@pytest.mark.parametrize("laplacian", ["symmetric", "random_walk", "combinatorial", "adjacency"])
@pytest.mark.parametrize("seed", range(3))
def test_eigenvalues(seed, laplacian, factor):
    graph = awkward_graph(np.random.default_rng([seed, len(laplacian)]), 400)
    unit = factor if laplacian in ("combinatorial", "adjacency") else 1
    before, after = (fiedler.spectrum(each, 6, laplacian=laplacian) for each in (graph, changed(graph, factor)[0]))
    assert (np.abs(after.values / unit - before.values) <= before.error_bounds + after.error_bounds / unit).all()


@pytest.mark.parametrize(
    "model",
    [
        fiedler.SpectralClustering(),
        fiedler.SpectralClustering(3, objective="normalized_cut", assign_labels="discretize"),
        fiedler.SpectralClustering(3, objective="ratio_cut", assign_labels="cluster_qr"),
        fiedler.SpectralClustering(3, regularization=0.25),
        fiedler.RecursiveSpectralClustering(),
        fiedler.OverlappingClustering(),
        fiedler.TemporalClustering(),
    ],
    ids=["default", "normalized", "ratio", "regularized", "recursive", "overlapping", "temporal"],
)
def test_clusters(model, factor):
    """Clusters are numbered by size, so even their numbers stay."""
    other, order = changed(communities(), factor)
    assert model.fit(other).labels_.tolist() == BLOCKS[order].tolist()


def test_directed_clusters(factor):
    graph = weighted(generators.directed_block_model(SIZES, 0.1, 0.1))
    other, order = changed(graph, factor)
    assert fiedler.DirectedClustering().fit(other).labels_.tolist() == BLOCKS[order].tolist()
    before, after = (fiedler.hermitian_spectrum(each, 3).values for each in (graph, other))
    np.testing.assert_allclose(after, before, rtol=2 * TOL)


def test_cuts(factor):
    graph = communities()
    other, order = changed(graph, factor)
    before, after = fiedler.sweep_cut(graph), fiedler.sweep_cut(other)
    assert after.mask.tolist() == before.mask[order].tolist()
    assert (after.conductance, after.lower_bound) == pytest.approx(
        (before.conductance, before.lower_bound), rel=3 * TOL
    )
    for score in (metrics.normalized_cut, metrics.modularity, metrics.conductance):
        assert score(other, BLOCKS[order]) == pytest.approx(score(graph, BLOCKS))


def test_local_cluster(factor):
    other, order = changed(communities(), factor)
    found = fiedler.local_cluster(other, int(np.flatnonzero(order == N - 1)[0]))
    assert sorted(order[found.nodes]) == np.flatnonzero(BLOCKS == 2).tolist()


@pytest.mark.parametrize("Model", [fiedler.SpectralEmbedding, fiedler.DiffusionMap])
def test_embeddings(Model, factor):
    graph = weighted(generators.grid(23, 16))
    other, order = changed(graph, factor)
    before, after = Model().fit(graph), Model().fit(other)
    np.testing.assert_allclose(after.eigenvalues_, before.eigenvalues_, rtol=2 * TOL)
    assert procrustes(after.embedding_, before.embedding_[order])[2] < 10 * TOL


@pytest.mark.parametrize(
    "name",
    ["PoissonClassifier", "HarmonicClassifier", "SoftHarmonicClassifier", "LabelPropagation", "LabelSpreading"],
)
def test_label_distributions(name, factor):
    graph, y = communities(), np.where(np.arange(N) % 30 == 0, BLOCKS, -1)
    other, order = changed(graph, factor)
    Model = getattr(semi_supervised, name)
    before, after = Model().fit(graph, y), Model().fit(other, y[order])
    assert np.mean(after.transduction_ == BLOCKS[order]) > 0.95
    np.testing.assert_allclose(after.label_distributions_, before.label_distributions_[order], atol=3e-3)


def test_minimum_cut(factor):
    other, order = changed(communities(), factor)
    y = np.where(np.arange(N) % 10 == 0, BLOCKS, -1)
    assert semi_supervised.MinCutClassifier().fit(other, y[order]).transduction_.tolist() == BLOCKS[order].tolist()


def test_filters(factor):
    graph, values = communities(), np.random.default_rng(3).normal(size=N)
    other, order = changed(graph, factor)
    for smoothed in (signal.heat, signal.smooth):
        expected = smoothed(graph, values, 0.1)[order]
        np.testing.assert_allclose(smoothed(other, values[order], 0.1 / factor), expected, atol=1e-4)
