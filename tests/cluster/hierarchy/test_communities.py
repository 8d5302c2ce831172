"""Local moves, contraction and agglomeration, against dense definitions."""

import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fiedler import Graph, metrics
from fiedler.backends.cpu import communities
from fiedler.backends.cpu.communities import VolumeGraph
from fiedler.backends.cpu.interpreted import TieredRunner
from fiedler.cluster.hierarchy.dendrogram import Dendrogram
from fiedler.cluster.hierarchy.modularity import run_leiden, run_louvain, split_clusters

pytestmark = pytest.mark.parametrize("seed", range(3))


def make_graph(seed, node_count=40, density=0.1):
    upper = sp.triu(sp.random_array((node_count, node_count), density=density, rng=seed), 1)
    matrix = sp.csr_array(upper + upper.T)
    return VolumeGraph.from_matrix(matrix, matrix.sum(axis=1)), matrix.toarray()


def compute_modularity(weights, labels, resolution):
    degrees = weights.sum(axis=1)
    surplus = weights - resolution * np.outer(degrees, degrees) / degrees.sum()
    return surplus[labels[:, None] == labels].sum() / degrees.sum()


def test_contraction_is_the_indicator_product(seed):
    graph, weights = make_graph(seed)
    labels = np.random.default_rng(seed).permutation(40) % 7
    indicator = np.eye(7)[labels]
    expected = indicator.T @ weights @ indicator
    quotient = graph.contract(labels)
    np.testing.assert_allclose(quotient.volumes, expected.sum(axis=1))
    np.testing.assert_allclose(quotient.to_matrix().toarray(), expected - np.diag(expected.diagonal()))


@pytest.mark.parametrize("resolution", [0.5, 2.0])
def test_local_moves_end_where_no_single_move_helps(seed, resolution):
    graph, weights = make_graph(seed)
    labels = np.random.default_rng(seed).integers(5, size=40)
    for _ in range(20):
        labels = graph.move_nodes(labels, resolution, 5)
    reached = compute_modularity(weights, labels, resolution)
    for node, label in itertools.product(range(40), range(labels.max() + 2)):
        moved = np.where(np.arange(40) == node, label, labels)
        assert compute_modularity(weights, moved, resolution) <= reached + 1e-9


def test_subclusters_are_connected_and_stay_inside_their_cluster(seed):
    graph, _ = make_graph(seed)
    parents = np.arange(40) % 3
    labels = split_clusters(graph, parents, 1.0)
    assert labels.max() < 39
    assert len(set(zip(labels, parents, strict=True))) == labels.max() + 1
    np.testing.assert_array_equal(graph.label_fragments(labels), labels)


def test_fragments_are_the_components_of_the_inner_edges(seed):
    graph, weights = make_graph(seed)
    labels = np.random.default_rng(seed).integers(2, size=40)
    expected = connected_components(weights * (labels[:, None] == labels))[1]
    np.testing.assert_array_equal(graph.label_fragments(labels), expected)


@pytest.mark.parametrize("is_balanced", [False, True])
def test_agglomeration_is_greedy(seed, is_balanced):
    graph, weights = make_graph(seed, 25)
    merges = graph.agglomerate(2 * graph.weights, is_balanced=is_balanced)
    dendrogram = Dendrogram(25, merges.children)
    assert len(merges.children) == 25 - connected_components(weights)[0]
    for step, linkage in enumerate(merges.linkages):
        indicator = np.eye(25 - step)[dendrogram.cut(25 - step)]
        between = indicator.T @ weights @ indicator
        volumes = np.maximum(between.sum(axis=1), 1e-100)
        factors = 1 / np.outer(volumes, volumes) if is_balanced else np.add.outer(1 / volumes, 1 / volumes)
        assert linkage == pytest.approx(np.triu(between * factors, 1).max())
    np.testing.assert_allclose(merges.boundaries[:, 1], 2 * merges.boundaries[:, 0])


def test_leiden_reaches_the_known_optimum_of_the_karate_club(seed):
    club = Graph(nx.to_numpy_array(nx.karate_club_graph(), weight=None))
    club = club.subgraph(np.random.default_rng(seed).permutation(34))
    graph = VolumeGraph.from_matrix(club.adjacency, club.degrees)
    labels, _ = run_louvain(graph, np.arange(34), 1.0)
    assert metrics.modularity(club, run_leiden(graph, labels, 1.0).astype(int)) == pytest.approx(0.4198, abs=0.005)


def test_interpreted_and_compiled_loops_give_the_same_bits(seed, monkeypatch):
    graph, _ = make_graph(seed, 200, 0.05)
    results = []
    for entry_count in (0, np.inf):
        runner = TieredRunner()
        runner.entry_count = entry_count
        monkeypatch.setattr(communities, "TIERED", runner)
        labels = run_leiden(graph, np.arange(200), 2.0)
        results.append((labels, *graph.contract(labels).agglomerate(is_balanced=False)))
    for interpreted, compiled in zip(*results, strict=True):
        np.testing.assert_array_equal(interpreted, compiled)
