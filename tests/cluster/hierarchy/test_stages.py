"""Each stage between a graph and its levels, by itself."""

import itertools

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from fiedler import Graph, Level, metrics, similarity_graph
from fiedler.cluster.connectivity import connect_clusters
from fiedler.cluster.eigenbasis import Eigenbasis
from fiedler.cluster.hierarchy import scales
from fiedler.cluster.hierarchy.bottlenecks import Density, MergeTree, count_by_eigengaps
from fiedler.cluster.hierarchy.build import cut_graph
from fiedler.cluster.hierarchy.dendrogram import Dendrogram
from fiedler.cluster.hierarchy.host_graph import HostGraph
from fiedler.cluster.hierarchy.levels import group_by_position, nest_scales
from fiedler.cluster.hierarchy.selection import Scores
from fiedler.generators import block_model, grid, path

BLOCKS = block_model([60] * 6, 0.3, 0.01)
BLOCK_LABELS = np.arange(360) // 60


def make_scores(counts, retentions, agreements):
    return Scores(*(np.array(values, float) for values in (counts, retentions, agreements, agreements)), 100)


def test_host_graph_does_not_depend_on_node_order_or_units():
    other = Graph(1e9 * BLOCKS.subgraph(np.random.default_rng(0).permutation(360)).adjacency)
    first, second = (HostGraph.fetch(graph).graph.to_matrix().toarray() for graph in (BLOCKS, other))
    np.testing.assert_allclose(first, second)


@pytest.mark.parametrize("seed", range(3))
def test_rand_index_matches_scikit_learn(seed):
    labels, other = np.random.default_rng(seed).integers(4, size=(2, 50))
    other[:30] = labels[:30]
    assert scales.compute_rand_index(labels, other) == pytest.approx(adjusted_rand_score(labels, other))


def test_perturbed_weights_are_symmetric_and_match_the_volumes():
    perturbed = scales.perturb_weights(HostGraph.fetch(BLOCKS).graph, 0)
    weights = perturbed.to_matrix().toarray()
    np.testing.assert_allclose(weights, weights.T)
    np.testing.assert_allclose(weights.sum(axis=1), perturbed.volumes)
    assert perturbed.weights.std() > 0.3 * perturbed.weights.mean()


@pytest.mark.parametrize("is_small", [False, True], ids=["large", "small"])
def test_the_sweep_passes_through_the_planted_blocks(is_small, monkeypatch):
    monkeypatch.setattr(scales, "is_small_graph", lambda graph: is_small)
    host = HostGraph.fetch(BLOCKS)
    space = scales.ScaleSpace.explore(host.graph, 16)
    scale = space.scales[Scores.from_space(space, 18).select_scales()[0]]
    assert adjusted_rand_score(BLOCK_LABELS, scale.labels[host.membership]) == 1
    assert scale.effective_count == pytest.approx(6, rel=0.01)
    assert scale.retention == pytest.approx(metrics.modularity(BLOCKS, BLOCK_LABELS) / (5 / 6), rel=0.001)


def test_selection_prefers_the_finer_of_two_stable_scales_and_keeps_both():
    scores = make_scores([64, 16, 9, 4, 1], [0.5, 0.99, 0.99, 1, 0], [0.4, 1, 0.6, 1, 0])
    assert scores.select_scales() == [1, 3]


@pytest.mark.parametrize(("agreement", "expected"), [(0.75, [2]), (0.5, [])])
def test_a_stable_overview_needs_no_peak(agreement, expected):
    scores = make_scores([64, 32, 16, 8], [0.9] * 4, [0.9, 0.8, agreement, 0.4])
    assert scores.select_scales()[0] == 0
    assert scores.select_overview(0) == expected


@pytest.mark.parametrize(
    ("retention", "agreement", "exceeds_random_graph", "exceeds_cloud"),
    [(0.3, 0.1, False, False), (0.9, 0.6, True, False), (0.4, 0.6, True, True), (0.99, 0.95, True, True)],
)
def test_null_models(retention, agreement, exceeds_random_graph, exceeds_cloud):
    scores = make_scores([10], [retention], [agreement])
    assert scores.exceeds_random_graph() == exceeds_random_graph
    assert scores.exceeds_cloud(is_high_dimensional=True) == exceeds_cloud


@pytest.mark.parametrize("anchor", range(4))
def test_scales_are_made_to_nest(anchor):
    graph = HostGraph.fetch(grid(20, 20)).graph
    coarse_to_fine = list(scales.sweep_resolutions(graph, 16))[6::-2]
    labelings = nest_scales(graph, coarse_to_fine, anchor)
    assert labelings[0].max() < labelings[-1].max()
    for coarse, fine in itertools.pairwise(labelings):
        assert len(set(zip(coarse, fine, strict=True))) == fine.max() + 1
        assert graph.label_fragments(coarse).max() == coarse.max()


def test_dendrogram_cuts():
    dendrogram = Dendrogram(5, np.array([[0, 3], [1, 2], [5, 6]]))
    assert dendrogram.accumulate(np.arange(5)).tolist() == [0, 1, 2, 3, 4, 3, 3, 6]
    assert dendrogram.cut(3).tolist() == [1, 2, 2, 1, 0]
    assert dendrogram.cut(1).tolist() == [1, 1, 1, 1, 0]


def test_groups_by_position():
    level = Level(4, np.array([0, 1, 2, 3, -1]), 1.0)
    (coarser,) = group_by_position(level, np.array([[0.0], [11.0], [1.0], [12.0]]))
    assert adjusted_rand_score(coarser.labels, [0, 1, 0, 1, -1]) == 1
    assert (coarser.labels[-1], coarser.stability) == (-1, 0.9)
    assert group_by_position(level, np.arange(4.0)[:, None]) == []


@pytest.mark.parametrize(("distance", "expected_count"), [(0, 1), (5.5, 3)])
def test_both_bottleneck_tests_count_touching_blobs(distance, expected_count):
    X, _ = make_blobs(1200, centers=distance * np.array([[0, 0], [1, 0], [0, 1]]), random_state=0)
    graph = similarity_graph(X)
    density = Density(graph.geometry.log_density, graph.geometry.dimension)
    assert density.dimension == pytest.approx(2, abs=0.2)
    tree = MergeTree.build(graph, density)
    assert tree.select_clusters().max() + 1 == expected_count
    assert count_by_eigengaps(Eigenbasis(graph, np.ones(1200), "symmetric", 0, 1e-3, 0), density, 1) == expected_count


@pytest.mark.parametrize("cluster_count", [1, 40, 150, 400])
def test_a_cut_has_the_requested_number_of_connected_clusters(cluster_count):
    graph = Graph(nx.barabasi_albert_graph(400, 2, seed=0))
    labels = cut_graph(graph, cluster_count)
    assert set(labels) == set(range(cluster_count))
    assert all(graph.subgraph(labels == label).n_components == 1 for label in range(cluster_count))


def test_fragments_join_an_adjacent_cluster():
    labels = np.array([0, 0, 0, 1, 1, 1, 2, 0, 0, 1, 2, 2])
    connected = connect_clusters(path(12), labels)
    assert connected[:6].tolist() == [0, 0, 0, 1, 1, 1]
    assert np.diff(connected).min() == 0
    assert set(connected) == {0, 1, 2}
