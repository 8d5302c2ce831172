from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

from fiedler import Graph, local_cluster
from fiedler.backends.cpu import push
from fiedler.backends.cpu.interpreted import runner
from fiedler.cluster.explored import WholeGraph
from fiedler.generators import block_model


def lister(graph, calls=None):
    weights = graph.adjacency

    def neighbors(node):
        if calls is not None:
            calls[node] += 1
        row = slice(*weights.indptr[node : node + 2])
        return zip(weights.indices[row].tolist(), weights.data[row].tolist(), strict=True)

    return neighbors


def weighted_blocks(seed):
    edges = block_model([40] * 6, 0.4, 0.01, random_state=seed).adjacency.tocoo()
    return Graph.from_indices(edges.row, edges.col, np.random.default_rng(seed).uniform(1, 3, edges.nnz), n_nodes=240)


@pytest.mark.parametrize("compiled", [False, True])
def test_pushes_come_within_epsilon_of_pagerank(compiled):
    graph = weighted_blocks(0)
    known = WholeGraph(graph)
    ranks, residuals, marks, _, _ = known.state
    residuals[0], marks[0] = 1, push.SEEN
    runner(push.push, compiled)(known.rows, known.state, 1, 0.1, 1e-6)
    exact = np.linalg.solve(np.eye(240) - 0.9 * graph.adjacency.toarray() / graph.degrees, 0.1 * np.eye(240)[0])
    assert (np.abs(ranks - exact) <= 1e-6 * graph.degrees).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_graph_and_a_function_give_the_block_and_its_true_conductance(seed):
    graph, calls = weighted_blocks(seed), Counter()
    expected = 1 - graph.adjacency[40:80, 40:80].sum() / graph.degrees[40:80].sum()
    for source in (graph, graph, lister(graph, calls)):
        found = local_cluster(source, [45, 70])
        assert sorted(found.nodes) == list(range(40, 80))
        assert found.nodes[:2].tolist() == [45, 70]
        assert found.conductance == pytest.approx(expected)
    assert max(calls.values()) == 1
    assert found.n_queries == len(calls)


def test_a_large_graph_from_several_threads():
    graph = block_model([200] * 20, 0.1, 0.0005)
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda block: local_cluster(graph, 200 * block), range(20)))
    assert [sorted(each.nodes) for each in found] == np.arange(4000).reshape(20, -1).tolist()


def test_the_budget_holds_on_an_endless_grid():
    asked = []

    def neighbors(node):
        asked.append(node)
        return [(node[0] + dx, node[1] + dy) for dx, dy in ((0, 1), (1, 0), (0, -1), (-1, 0))]

    with pytest.warns(UserWarning, match="max_queries=50"):
        found = local_cluster(neighbors, (0, 0), max_queries=50)
    assert len(asked) == len(set(asked)) == 50
    assert (0, 0) in set(found.nodes)
    assert local_cluster(neighbors, (0, 0), volume=100).n_queries < 150


def test_names_components_and_networkx():
    graph = nx.relabel_nodes(nx.barbell_graph(6, 0), str)
    graph.add_edges_from(["xy", "yz", "zx"])
    graph.add_node("alone")
    for source in (graph, graph.neighbors, graph.adj.get):
        assert set(local_cluster(source, "0").nodes) == set("012345")
        for seed, nodes in (("x", set("xyz")), ("alone", {"alone"})):
            found = local_cluster(source, seed)
            assert (set(found.nodes), found.conductance) == (nodes, 0)
    with pytest.raises(ValueError, match="try '3'"):
        local_cluster(graph, 3)


@pytest.mark.parametrize(
    ("answers", "error", "message"),
    [
        ({0: [1], 1: [2], 2: []}, ValueError, "both of its ends"),
        ({0: {1: -1}}, ValueError, "weight -1"),
        ({0: [1]}, TypeError, "gave None"),
    ],
)
def test_bad_answers(answers, error, message):
    with pytest.raises(error, match=message):
        local_cluster(answers.get, 0)


def test_pushes_that_pause_for_ctrl_c_find_the_same_cluster(monkeypatch):
    monkeypatch.setattr(push, "_MOST_VISITS", 50)
    assert sorted(local_cluster(weighted_blocks(0), [45, 70]).nodes) == list(range(40, 80))
