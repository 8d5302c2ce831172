import pickle

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph

from fiedler import Graph, generators, laplacian

W = np.array([[0, 2, 0], [2, 0, 1], [0, 1, 0]])
EDGES = [("a", "b", 2), ("b", "c", 1)]


def wide_indices(matrix):
    csr = sp.csr_array(matrix)
    csr.indices, csr.indptr = csr.indices.astype(np.int64), csr.indptr.astype(np.int64)
    return csr


def networkx_graph(kind, edges):
    graph = kind()
    graph.add_weighted_edges_from(edges)
    return graph


@pytest.mark.parametrize(
    "source",
    [
        W,
        W.tolist(),
        W.astype(np.float16),
        W + 5 * np.eye(3),
        sp.coo_matrix(W),
        sp.lil_array(W),
        sp.csc_array(W.astype(np.uint8)),
        sp.csr_array(([1, 1, 1, 2, 1, 0], [1, 1, 2, 0, 1, 0], [0, 2, 4, 6]), shape=(3, 3)),
        wide_indices(W),
        networkx_graph(nx.Graph, EDGES),
        networkx_graph(nx.MultiGraph, [("a", "b", 1), ("b", "a", 1), ("b", "c", 1), ("c", "c", 1)]),
        igraph.Graph.TupleList(EDGES, weights=True),
        Graph(W),
    ],
)
def test_every_source_gives_the_same_graph(source):
    graph = Graph(source)
    np.testing.assert_array_equal(graph.adjacency.toarray(), W)
    assert (graph.n_nodes, graph.n_edges, graph.adjacency.indices.dtype) == (3, 2, np.int32)


@pytest.mark.parametrize(
    "edges",
    [
        EDGES,
        [*EDGES, ("b", "a", 2), ("c", "b", 1)],
        [("a", "b"), ("b", "a"), ("b", "c")],
        pd.DataFrame(EDGES),
        pd.DataFrame(EDGES, columns=["Source", "Target", "Weight"]).assign(kind="x").iloc[:, ::-1],
        pl.DataFrame(EDGES, schema=["from", "to", "count"], orient="row"),
    ],
)
def test_named_edges(edges):
    graph = Graph.from_edges(edges)
    np.testing.assert_array_equal(graph.adjacency.toarray(), W)
    assert graph.names.tolist() == ["a", "b", "c"]


def test_names_come_back_exactly():
    assert Graph.from_edges([("007", 7), ("7", (1, 2))]).names.tolist() == ["007", 7, "7", (1, 2)]
    assert Graph.from_edges(np.array([[10**12, 5], [5, 1]])).names.tolist() == [10**12, 5, 1]
    assert Graph.from_edges([("b", "a")], nodes=["a", "b", "c"]).degrees.tolist() == [1, 1, 0]
    assert Graph(networkx_graph(nx.Graph, EDGES)).names.tolist() == ["a", "b", "c"]


def test_direction():
    graph = Graph(networkx_graph(nx.DiGraph, EDGES), directed=True)
    np.testing.assert_array_equal(graph.adjacency.toarray(), np.triu(W))
    np.testing.assert_array_equal(graph.undirected().adjacency.toarray(), W / 2)
    assert (graph.n_edges, graph.n_components) == (2, 1)


def test_rounding_level_asymmetry_is_forgiven():
    adjacency = Graph(W * (1 + 1e-7 * np.tri(3))).adjacency
    assert (adjacency != adjacency.T).nnz == 0


@pytest.mark.parametrize("padding", [0, 40_000])
@pytest.mark.parametrize(
    ("entry", "message"),
    [(np.nan, r"\(0, 1\).*NaN"), (np.inf, "infinite"), (-3, r"\(0, 1\).*negative.*-3"), (1, "directed=True")],
)
def test_bad_weights(entry, message, padding):
    matrix = W.astype(float)
    matrix[0, 1] = entry
    with pytest.raises(ValueError, match=message):
        Graph(sp.block_diag([matrix, sp.csr_array((padding, padding))], format="csr"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph(np.ones((2, 3))), "square"),
        (lambda: Graph(np.ones((0, 0))), "no nodes"),
        (lambda: Graph(W * 1j), "real"),
        (lambda: Graph(W, names=["a"]), "1 names for 3"),
        (lambda: Graph.from_edges([]), "no nodes"),
        (lambda: Graph.from_edges([("a", None)]), "missing"),
        (lambda: Graph.from_edges(pd.DataFrame({"source": [1, np.nan], "target": [2, 3]})), "missing"),
        (lambda: Graph.from_edges([("a", "b", "heavy")]), "weight"),
        (lambda: Graph.from_edges([("a", "b", -1)]), "from a to b"),
        (lambda: Graph.from_edges([("a", "b")], nodes=["a"]), "'b'"),
        (lambda: Graph.from_edges(["ab"]), "source, target"),
        (lambda: Graph.from_indices([0], [3], n_nodes=3), "0 to 2"),
        (lambda: Graph.from_indices([0], [1], n_nodes=10**12), "at most"),
        (lambda: Graph(W).subgraph([0, 0]), "once"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_graph_cannot_be_changed():
    source = sp.csr_array(W.astype(float))
    graph = pickle.loads(pickle.dumps(Graph(source)))
    source.data[:] = 9
    graph.adjacency.data = np.zeros(4)
    for array in (graph.adjacency.data, graph.degrees, graph.components):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5
    np.testing.assert_array_equal(graph.adjacency.toarray(), W)


def test_components_are_numbered_by_size():
    assert Graph.from_indices([1, 3, 4], [2, 4, 5], n_nodes=6).components.tolist() == [2, 1, 1, 0, 0, 0]


def test_laplacians_match_scipy():
    graph = Graph(sp.block_diag([W, [[0]]]))
    dense = graph.adjacency.toarray()
    np.testing.assert_allclose(laplacian(graph).toarray(), csgraph.laplacian(dense, normed=True))
    np.testing.assert_allclose(laplacian(graph, "combinatorial").toarray(), csgraph.laplacian(dense))
    np.testing.assert_allclose(
        laplacian(graph, "random_walk").toarray(), csgraph.laplacian(dense) / [[2], [3], [1], [1]]
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (generators.path(7), nx.path_graph(7)),
        (generators.cycle(7), nx.cycle_graph(7)),
        (generators.grid(2, 3, 4), nx.grid_graph([2, 3, 4])),
        (generators.grid(3, 4, periodic=True), nx.grid_graph([3, 4], periodic=True)),
        (generators.hypercube(4), nx.hypercube_graph(4)),
        (generators.tree(3, 3), nx.balanced_tree(3, 3)),
        (generators.star(6), nx.star_graph(5)),
        (generators.complete(6), nx.complete_graph(6)),
    ],
)
def test_generators_match_networkx(ours, theirs):
    assert nx.is_isomorphic(nx.from_scipy_sparse_array(ours.adjacency), theirs)


@pytest.mark.parametrize(("n", "degree"), [(1000, 3), (50, 24), (10, 9), (10, 0)])
def test_random_regular(n, degree):
    graph = generators.random_regular(n, degree)
    assert (graph.degrees == degree).all()
    assert graph.n_edges == n * degree / 2


@pytest.mark.parametrize("propensities", [None, np.tile([1, 3], 750)])
def test_block_model_densities(propensities):
    dense = generators.block_model([500, 1000], 0.04, 0.01, propensities=propensities).adjacency.toarray()
    densities = [dense[:500, :500].mean(), dense[500:, 500:].mean(), dense[:500, 500:].mean()]
    np.testing.assert_allclose(densities, [0.04, 0.04, 0.01], rtol=0.05)
    assert dense[1::2].sum() / dense[::2].sum() == pytest.approx(1 if propensities is None else 3, rel=0.06)
