import itertools

import networkx as nx
import numpy as np
import pytest

from fiedler import Graph, metrics
from fiedler.generators import block_model, path

KARATE = nx.karate_club_graph()
CLUBS = np.array([KARATE.nodes[node]["club"] for node in KARATE])
OFFICERS = np.flatnonzero(CLUBS == "Officer").tolist()


@pytest.mark.parametrize("side", [OFFICERS, set(OFFICERS), np.array(OFFICERS), CLUBS == "Officer"])
def test_a_set_scores_as_in_networkx(side):
    assert metrics.cut(KARATE, side) == nx.cut_size(KARATE, OFFICERS, weight="weight")
    assert metrics.volume(KARATE, side) == nx.volume(KARATE, OFFICERS, weight="weight")
    assert metrics.conductance(KARATE, side) == pytest.approx(nx.conductance(KARATE, OFFICERS, weight="weight"))
    assert metrics.normalized_cut(KARATE, side) == pytest.approx(
        nx.normalized_cut_size(KARATE, OFFICERS, weight="weight")
    )
    assert metrics.ratio_cut(KARATE, side) == pytest.approx(2 * metrics.cut(KARATE, side) / 17)


@pytest.mark.parametrize("names", [[0, 1, 2, 3], [5, 70, 900, 10**12], list("abcd"), [0.5, 1.0, 1.5, 2.0]])
def test_labels_of_any_kind_score_as_in_networkx(names):
    codes = np.random.default_rng(0).integers(4, size=34)
    labels, sets = np.array(names)[codes], [np.flatnonzero(codes == code).tolist() for code in range(4)]
    assert metrics.conductance(KARATE, labels) == pytest.approx(
        [nx.conductance(KARATE, s, weight="weight") for s in sets]
    )
    expected = nx.community.modularity(KARATE, sets, resolution=1.5)
    assert metrics.modularity(KARATE, labels, resolution=1.5) == pytest.approx(expected)


def test_a_graph_of_many_chunks():
    graph = block_model([1500], 0.2, 0)
    labels = np.random.default_rng(0).integers(300, size=1500)
    assert metrics.cut(graph, labels) == (graph.adjacency.toarray() * (labels[:, None] != labels)).sum() / 2


def test_minus_one_is_no_cluster():
    labels = [0, 0, -1, 1, 1]
    assert metrics.volume(path(5), labels).tolist() == [3, 3]
    assert metrics.cut(path(5), labels) == 2
    assert metrics.normalized_cut(path(5), labels) == pytest.approx(2 / 3)


def test_sets_without_edges_score_zero():
    assert metrics.conductance(path(4), []) == metrics.conductance(path(4), np.ones(4, bool)) == 0
    with pytest.raises(ValueError, match="no edges"):
        metrics.modularity(np.zeros((3, 3)), [0, 1, 1])


@pytest.mark.parametrize("parts", [[0, 0, 1], [1, 9], [True, False], ["a"], [0, 1, 0, 1, 0], np.zeros((4, 1))])
def test_what_is_neither_labels_nor_a_set_is_refused(parts):
    with pytest.raises(ValueError, match="each of the 4 nodes"):
        metrics.cut(path(4), parts)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("k", [2, 3])
def test_bounds_against_brute_force(seed, k):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((7, 7)) < 0.6, 1) * rng.lognormal(0, 1.5, (7, 7)) + 0.01 * np.eye(7, k=1)
    weights, graph = upper + upper.T, Graph(upper + upper.T)
    members = np.eye(k)[[labels for labels in itertools.product(range(k), repeat=7) if len(set(labels)) == k]]
    cuts = np.einsum("pic,ij,pjc->pc", members, weights, 1 - members)
    leakage = cuts / (graph.degrees @ members)
    assert 0 < metrics.normalized_cut_lower_bound(graph, k) <= leakage.sum(axis=1).min()
    assert 0 < metrics.ratio_cut_lower_bound(graph, k) <= (cuts / members.sum(axis=1)).sum(axis=1).min()
    assert 0 < metrics.conductance_lower_bound(graph, k) <= leakage.max(axis=1).min()
