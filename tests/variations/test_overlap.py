from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from benchmarks.variations import best_match_f1, planted_overlaps
from fiedler import Graph, OverlappingClustering
from fiedler.generators import block_model


def test_the_planted_model():
    graph, truth = planted_overlaps()[0]
    assert graph.degrees.mean() == pytest.approx(20, rel=0.03)
    model = OverlappingClustering().fit(graph)
    assert model.n_clusters_ == 5
    assert best_match_f1(model.memberships_, truth) > 0.95
    np.testing.assert_allclose(model.weights_.sum(axis=1), 1)
    assert model.weights_.argmax(axis=1).tolist() == model.labels_.tolist()
    looser = OverlappingClustering(5, threshold=0.2).fit(graph).memberships_
    assert looser.sum() > model.memberships_.sum()


def test_a_node_in_three_cliques_and_a_stray_pair():
    cliques = [[f"{letter}{i}" for i in range(15)] + ["hub"] for letter in "abc"]
    graph = Graph.from_edges([*(pair for clique in cliques for pair in combinations(clique, 2)), ("x", "y")])
    model = OverlappingClustering(3).fit(graph)
    assert {frozenset(graph.names[column]) for column in model.memberships_.T} == set(map(frozenset, cliques))
    np.testing.assert_allclose(model.weights_[graph.names == "hub"], 1 / 3, atol=0.02)
    assert model.labels_[-2:].tolist() == [-1, -1]
    assert model.embedding_.shape == (graph.n_nodes, 3)


def test_clusters_that_are_apart_share_nothing():
    assert OverlappingClustering(3).fit(block_model([60] * 3, 0.4, 0.02)).memberships_.sum() == 180
    points = np.repeat(make_blobs(90, centers=[[0, 0], [20, 0]], random_state=0)[0], 2, axis=0)
    assert OverlappingClustering(2).fit(points).memberships_.sum(axis=0).tolist() == [90, 90]


@pytest.mark.parametrize("seed", range(12))
def test_every_cluster_has_members_whatever_the_graph(seed):
    rng = np.random.default_rng(seed)
    graph, k = block_model([20], rng.choice([0.03, 0.2, 1]), 0, random_state=seed), int(rng.choice([1, 2, 7, 20]))
    model = OverlappingClustering(k).fit(graph)
    assert model.memberships_.shape == (20, k)
    assert model.memberships_.any(axis=0).all()
    assert (model.memberships_.any(axis=1) == (model.labels_ >= 0)).all()


def test_a_bad_threshold():
    with pytest.raises(ValueError, match="threshold"):
        OverlappingClustering(threshold=2).fit(block_model([5], 1, 0))
