"""The hierarchy as `SpectralClustering` shows it."""

import itertools
import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from fiedler import Graph, SpectralClustering, metrics, similarity_graph
from fiedler.generators import block_model


def assert_nested(levels):
    for coarse, fine in itertools.pairwise(levels):
        assert coarse.n_clusters < fine.n_clusters
        assert len(set(zip(coarse.labels, fine.labels, strict=True))) == len(set(fine.labels))


@pytest.mark.parametrize(("column_count", "distance"), [(2, 6), (2, 12), (10, 8), (10, 20)])
def test_four_groups_of_four_blobs(column_count, distance):
    corners = np.pad([[0, 0], [0, 1], [1, 0], [1, 1]], ((0, 0), (0, column_count - 2)))
    centers = distance * (5 * corners[:, None] + corners).reshape(16, -1)
    X, expected = make_blobs(1600, centers=centers, random_state=0)
    model = SpectralClustering().fit(X)
    coarse, fine = model.levels_
    assert adjusted_rand_score(expected // 4, coarse.labels) == 1
    assert adjusted_rand_score(expected, fine.labels) > 0.98
    assert min(coarse.stability, fine.stability) > 0.7
    np.testing.assert_array_equal(model.labels_, fine.labels)


def test_four_groups_of_four_blocks():
    blocks = np.arange(800) // 50
    probabilities = np.select([blocks[:, None] == blocks, blocks[:, None] // 4 == blocks // 4], [0.4, 0.03], 0.001)
    upper = np.triu(np.random.default_rng(0).random((800, 800)) < probabilities, 1)
    levels = {level.n_clusters: level for level in SpectralClustering().fit(Graph(upper | upper.T)).levels_}
    assert adjusted_rand_score(blocks // 4, levels[4].labels) == 1
    assert adjusted_rand_score(blocks, levels[16].labels) == 1


def test_a_network_has_connected_nested_levels_and_one_of_high_modularity():
    network = nx.powerlaw_cluster_graph(1500, 2, 0.9, seed=0)
    graph = Graph(network)
    model = SpectralClustering().fit(graph)
    assert_nested(model.levels_)
    for labels in [model.recluster(5).labels_, *(level.labels for level in model.levels_)]:
        assert all(graph.subgraph(labels == label).n_components == 1 for label in set(labels))
    peer = nx.community.modularity(network, nx.community.louvain_communities(network, seed=0))
    assert max(metrics.modularity(graph, level.labels) for level in model.levels_) > peer - 0.005


@pytest.mark.parametrize(
    ("graph", "expected_count"),
    [
        (nx.barbell_graph(4, 0), 2),
        (nx.barbell_graph(5, 0), 2),
        (nx.ring_of_cliques(4, 4), 4),
        (nx.ring_of_cliques(150, 6), 150),
    ],
)
def test_cliques_are_counted_without_a_cap(graph, expected_count):
    assert SpectralClustering().fit(graph).n_clusters_ == expected_count


def test_blocks_near_the_limit_of_detection():
    labels = SpectralClustering().fit_predict(block_model([1000] * 2, 0.008, 0.002))
    assert adjusted_rand_score(np.arange(2000) // 1000, labels) > 0.8


def test_memory_is_linear_in_the_edges_with_ten_thousand_clusters():
    size, count = 5, 10_000
    starts = np.arange(count) * size
    edges = np.r_[
        (np.transpose(np.triu_indices(size, 1)) + starts[:, None, None]).reshape(-1, 2),
        np.c_[starts, np.roll(starts, 1) + 1],
    ]
    graph = Graph.from_indices(*edges.T, n_nodes=size * count)
    SpectralClustering().fit(graph)  # compiling takes memory too
    tracemalloc.start()
    model = SpectralClustering().fit(graph)
    assert model.n_clusters_ == model.recluster(count).n_clusters_ == count
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * graph.n_edges  # an eigenvector for each cluster would take 36,000


def test_points_and_their_graph_agree():
    rng = np.random.default_rng(0)
    digits = load_digits().data[:900]
    for X in (digits, np.repeat(digits, 1 + (np.arange(900) % 50 == 0) * 30, axis=0), rng.normal(size=(1000, 20))):
        from_graph = SpectralClustering().fit(graph := similarity_graph(X))
        np.testing.assert_array_equal(from_graph.labels_, SpectralClustering().fit_predict(X))
        assert from_graph.graph_.n_nodes == len(X)
        assert np.mean(from_graph.predict(graph.adjacency[:100]) == from_graph.labels_[:100]) > 0.95


def test_a_neighbor_graph_of_noise_from_elsewhere_is_one_cluster():
    for column_count in (2, 20):
        adjacency = similarity_graph(np.random.default_rng(0).normal(size=(1500, column_count))).adjacency
        assert SpectralClustering(affinity="precomputed").fit(adjacency).n_clusters_ == 1


@pytest.mark.parametrize("cluster_count", [3, 10, 40])
def test_recluster_agrees_with_a_fit_whatever_was_read(cluster_count):
    X = load_digits().data[:700]
    model = SpectralClustering().fit(X)
    untouched = pickle.loads(pickle.dumps(model))
    assert model.runners_up_
    np.testing.assert_array_equal(model.eigenvalues_, untouched.eigenvalues_)
    fitted = SpectralClustering(cluster_count).fit(X)
    np.testing.assert_array_equal(model.recluster(cluster_count).labels_, fitted.labels_)
    assert [level.n_clusters for level in fitted.levels_] == [level.n_clusters for level in model.levels_]


def test_labels_do_not_depend_on_row_order_or_seed():
    graph = Graph(nx.powerlaw_cluster_graph(800, 3, 0.9, seed=0))
    order = np.random.default_rng(0).permutation(800)
    labels = SpectralClustering().fit_predict(graph)
    assert labels.max() > 0
    assert (
        adjusted_rand_score(labels[order], SpectralClustering(random_state=1).fit_predict(graph.subgraph(order))) == 1
    )


def test_max_clusters_takes_a_coarser_level():
    model = SpectralClustering(max_clusters=30).fit(nx.ring_of_cliques(60, 5))
    assert 1 < model.n_clusters_ == model.levels_[-1].n_clusters <= 30


def test_a_component_as_large_as_a_cluster_is_a_cluster():
    ring = Graph(nx.ring_of_cliques(30, 6)).adjacency
    labels = SpectralClustering().fit_predict(Graph(sp.block_diag([ring, sp.csr_array(np.ones((6, 6))), ring[:2, :2]])))
    assert adjusted_rand_score(np.arange(186) // 6, labels[:186]) == 1
    assert labels[186:].tolist() == [-1, -1]
