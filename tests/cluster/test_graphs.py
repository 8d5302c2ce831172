import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score as ari

from fiedler import Graph, SpectralClustering, metrics, spectral_clustering
from fiedler.generators import block_model, complete, grid, path, star


def union(*graphs):
    return Graph(sp.block_diag([graph.adjacency for graph in graphs]))


def lone_nodes(n):
    return Graph(sp.csr_array((n, n)))


def two_camps():
    """Uneven degrees, with dangling paths whose cuts are lower than that between the camps."""
    activity = np.random.default_rng(0).pareto(1.5, 1000).clip(max=30) + 1
    network = nx.from_scipy_sparse_array(block_model([500, 500], 0.02, 0.003, propensities=activity).adjacency)
    for hub in np.argsort(-activity)[:5].tolist():
        nx.add_path(network, [hub, *range(len(network), len(network) + 12)])
    return Graph(network)


def test_barbell_in_every_form():
    barbell, cliques = nx.barbell_graph(10, 0), [0] * 10 + [1] * 10
    matrix = nx.to_scipy_sparse_array(barbell)
    for form in (matrix, matrix.toarray(), matrix.tolil()):
        assert SpectralClustering(2, affinity="precomputed").fit_predict(form).tolist() == cliques
        assert spectral_clustering(form, n_clusters=2).tolist() == cliques
    for form in (barbell, Graph(barbell), igraph.Graph.from_networkx(barbell)):
        assert SpectralClustering().fit_predict(form).tolist() == cliques


def test_k_components_are_the_clusters():
    model = SpectralClustering(3).fit(union(path(20), path(20), lone_nodes(1)))
    assert model.labels_.tolist() == [0] * 20 + [1] * 20 + [2]
    assert model.eigenvalues_ == pytest.approx([0, 0, 0, 0.01364], abs=1e-5)
    assert not model.conductances_.any()


def test_specks_and_fringe_do_not_use_up_clusters():
    camps = two_camps()
    graph = union(camps, lone_nodes(266), path(2))
    model = SpectralClustering(2).fit(graph)
    linked = np.flatnonzero(camps.components[:1000] == 0)
    assert ari(linked < 500, model.labels_[linked]) > 0.8
    assert (model.labels_[camps.n_nodes :] == -1).all()
    assert model.operator_ == "regularized"
    assert model.eigenvalues_[0] > 0
    assert not model.embedding_[camps.n_nodes :].any()

    textbook = SpectralClustering(2, objective="normalized_cut").fit(graph)
    assert textbook.operator_ == "random_walk"
    assert ari(linked < 500, textbook.labels_[linked]) < 0.1


@pytest.mark.parametrize("uneven", [False, True])
def test_a_large_block_model(uneven):
    activity = np.random.default_rng(0).pareto(2, 24_000).clip(max=30) + 1 if uneven else None
    model = SpectralClustering().fit(block_model([6000] * 4, 2.5e-3, 1.5e-4, propensities=activity))
    assert ari(np.arange(24_000) // 6000, model.labels_) > 0.97
    assert model.n_clusters_ == len(model.eigenvalues_) == 4
    assert model.spectrum_.residuals.max() < 0.01
    assert model.recluster(6).n_clusters_ == 6


def test_specks_are_used_when_k_needs_them():
    labels = SpectralClustering(102).fit_predict(union(complete(100), lone_nodes(3)))
    assert set(labels) == set(range(102))


def test_surplus_components_of_one_size_are_grouped():
    model = SpectralClustering(3).fit(union(*[path(50)] * 8))
    assert model.cluster_sizes_.tolist() == [150, 150, 100]
    assert metrics.cut(model.graph_, model.labels_) == 0


def test_hundreds_of_islands_are_not_specks():
    labels = SpectralClustering(2).fit_predict(union(path(12), *[path(4)] * 400))
    assert np.bincount(labels).tolist() == [808, 804]


def test_small_surplus_components_leave_the_clusters_to_the_giant():
    labels = SpectralClustering(2).fit_predict(union(block_model([300, 300], 0.1, 0.005), *[path(8)] * 5))
    assert ari(np.arange(600) < 300, labels[:600]) == 1
    assert (labels[600:] == -1).all()


@pytest.mark.parametrize("first", [two_camps(), grid(30, 30)], ids=["network", "mesh"])
def test_no_cluster_spans_components(first):
    first = first.subgraph(first.components == 0)
    labels = SpectralClustering(4).fit_predict(union(first, path(6), complete(5)))
    assert labels[first.n_nodes :].tolist() == [2] * 6 + [3] * 5
    assert set(labels[: first.n_nodes]) == {0, 1}


def test_a_mesh_gets_compact_balanced_parts():
    model = SpectralClustering(4).fit(grid(40, 40))
    assert model.operator_ == "symmetric"
    assert model.cluster_sizes_.min() > 330
    assert metrics.cut(model.graph_, model.labels_) <= 1.45 * 80  # diagonal borders cost √2 times the best
    assert all(model.graph_.subgraph(model.labels_ == part).n_components == 1 for part in range(4))


@pytest.mark.parametrize("graph", [complete(12), star(12), path(12), lone_nodes(12), union(star(6), path(6))])
@pytest.mark.parametrize("k", [1, 2, 5, 11, 12])
def test_degenerate_graphs_give_k_clusters(graph, k):
    assert set(SpectralClustering(k).fit_predict(graph)) == set(range(k))


def test_scaling_weights_and_renumbering_change_nothing():
    graph = block_model([60, 90, 120], 0.3, 0.02)
    order = np.random.default_rng(0).permutation(270)
    labels = SpectralClustering().fit_predict(graph)
    assert ari(np.repeat(range(3), [60, 90, 120]), labels) == 1
    assert SpectralClustering().fit_predict(Graph(graph.adjacency * 1e-9)).tolist() == labels.tolist()
    assert SpectralClustering().fit_predict(graph.subgraph(order)).tolist() == labels[order].tolist()


def test_one_way_weights_are_averaged_with_a_warning():
    upper = sp.triu(nx.to_scipy_sparse_array(nx.barbell_graph(5, 0)))
    with pytest.warns(UserWarning, match="averaged with its transpose"):
        model = SpectralClustering(2, affinity="precomputed").fit(upper)
    assert set(model.affinity_matrix_.data) == {0.5}


def test_a_negative_entry_is_named():
    with pytest.raises(ValueError, match=r"\(0, 1\) has a negative weight"):
        spectral_clustering([[1, -0.5], [-0.5, 1]], n_clusters=2)


def test_predict_takes_the_weights_of_new_nodes():
    model = SpectralClustering(2).fit(nx.barbell_graph(5, 0))
    links = np.zeros((3, 10))
    links[0, [0, 1, 9]] = links[1, 7] = 1
    assert model.predict(links).tolist() == [0, 1, -1]
    with pytest.raises(ValueError, match="features"):
        model.predict(np.ones((1, 4)))


@pytest.mark.parametrize("n_lone", [1, 2, 3, 9])
def test_lone_nodes_take_no_cluster_from_a_small_graph(n_lone):
    labels = SpectralClustering(3).fit_predict(union(block_model([20] * 3, 0.6, 0.02), lone_nodes(n_lone), path(2)))
    assert ari(np.arange(60) // 20, labels[:60]) == 1
    assert (labels[60:] == -1).all()


def test_the_largest_of_a_crowd_of_specks_are_specks():
    labels = SpectralClustering(3).fit_predict(union(block_model([1000] * 3, 0.03, 0.001), *map(path, range(3, 13))))
    assert ari(np.arange(3000) // 1000, labels[:3000]) > 0.99
    assert (labels[3000:] == -1).all()
