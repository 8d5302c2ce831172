import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score as ari

from fiedler import Graph, RecursiveSpectralClustering, metrics, sweep_cut
from fiedler.generators import block_model, grid, hypercube, path, random_regular


def random_graph(seed, n=9):
    """Connected, with weights over several orders of magnitude."""
    rng = np.random.default_rng(seed)
    upper = np.triu((rng.random((n, n)) < 0.3) + np.eye(n, k=1), 1) * rng.lognormal(0, 2, (n, n))
    return Graph(upper + upper.T)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("tol", [1e-4, 0.3])
def test_cheeger_against_brute_force(seed, tol):
    graph = random_graph(seed)
    weights, masks = graph.adjacency.toarray(), np.array(list(itertools.product([0, 1], repeat=9)))[1:-1]
    cuts = np.einsum("si,ij,sj->s", masks, weights, 1 - masks)
    least = (cuts / np.minimum(masks @ graph.degrees, (1 - masks) @ graph.degrees)).min()
    cut = sweep_cut(graph, tol=tol)
    assert cut.lower_bound <= least <= cut.conductance * (1 + 1e-12) <= cut.upper_bound
    assert metrics.volume(graph, cut.mask) <= metrics.volume(graph, ~cut.mask)


@pytest.mark.parametrize("objective", ["conductance", "normalized_cut", "ratio_cut"])
@pytest.mark.parametrize("seed", range(3))
def test_the_profile_scores_every_prefix(objective, seed):
    graph, score = random_graph(seed, 15), getattr(metrics, objective)
    cut = sweep_cut(graph, objective=objective)
    assert cut.profile == pytest.approx([score(graph, cut.order[:size]) for size in range(1, 15)])
    assert cut.value == pytest.approx(cut.profile.min())
    assert cut.value == pytest.approx(score(graph, cut.mask))


def test_sign_and_median_splits():
    lollipop = nx.lollipop_graph(10, 20)
    by_sign = sweep_cut(lollipop, split="sign")
    assert ari(by_sign.mask, by_sign.vector < 0) == 1
    assert sweep_cut(lollipop, split="median").mask.sum() == 15
    assert sweep_cut(lollipop).conductance <= by_sign.conductance


def test_a_disconnected_graph_is_cut_between_components():
    cut = sweep_cut(sp.block_diag([path(n).adjacency for n in (5, 4, 1, 8)]))
    assert (cut.conductance, cut.lower_bound, cut.upper_bound) == (0, 0, 0)
    assert cut.mask.tolist() == [False] * 10 + [True] * 8
    assert sweep_cut(np.zeros((2, 2))).mask.sum() == 1


def test_a_very_thin_bridge():
    weights = nx.to_numpy_array(nx.barbell_graph(6, 0))
    weights[5, 6] = weights[6, 5] = 1e-20
    cut = sweep_cut(weights)
    assert cut.lower_bound <= cut.conductance <= cut.upper_bound
    assert cut.conductance == pytest.approx(1e-20 / 30, rel=1e-9, abs=0)


def test_bad_input():
    with pytest.raises(ValueError, match="two nodes"):
        sweep_cut([[0]])
    with pytest.raises(ValueError, match="split must be one of"):
        sweep_cut(path(4), split="half")


@pytest.mark.parametrize(
    ("family", "eigenvalue_power", "conductance_power"),
    [
        (lambda size: path(100 * size), -2, -1),
        (lambda size: grid(20 * size, 14 * size), -1, -1 / 2),
        (lambda size: grid(12 * size, 8 * size, 8 * size), -2 / 3, -1 / 3),
        (lambda size: Graph(nx.balanced_tree(2, 5 + 2 * size)), -1, -1),
        (lambda size: random_regular(500 * size**2, 6), 0, 0),
    ],
    ids=["path", "2-D grid", "3-D grid", "binary tree", "expander"],
)
def test_growth_with_n(family, eigenvalue_power, conductance_power):
    graphs = [family(1), family(2)]
    small, large = map(sweep_cut, graphs)
    growth = np.log(graphs[1].n_nodes / graphs[0].n_nodes)
    assert np.log(large.eigenvalue / small.eigenvalue) / growth == pytest.approx(eigenvalue_power, abs=0.07)
    assert np.log(large.conductance / small.conductance) / growth == pytest.approx(conductance_power, abs=0.07)


@pytest.mark.parametrize("dimension", [3, 6, 9])
def test_the_lower_bound_is_tight_on_hypercubes(dimension):
    cube = hypercube(dimension)
    cut, face = sweep_cut(cube), metrics.conductance(cube, np.arange(2**dimension) % 2 == 0)
    assert cut.lower_bound <= face == pytest.approx(1 / dimension)
    assert cut.lower_bound == pytest.approx(face, rel=1e-3)
    assert cut.conductance <= cut.upper_bound


def nested_blocks():
    pairs = sp.block_diag([block_model([40, 40], 0.5, 0.03, random_state=seed).adjacency for seed in range(2)])
    return Graph(pairs + block_model([80, 80], 0, 0.002).adjacency), np.repeat(range(4), 40)


@pytest.mark.parametrize("stop", [{"n_clusters": 4}, {"max_conductance": 0.15}, {}])
def test_recursion_recovers_a_hierarchy(stop):
    graph, truth = nested_blocks()
    model = RecursiveSpectralClustering(**stop).fit(graph)
    assert ari(truth, model.labels_) == 1
    assert hierarchy.is_valid_linkage(model.linkage_) and hierarchy.is_monotonic(model.linkage_)
    assert ari(truth // 2, hierarchy.fcluster(model.linkage_, 2, "maxclust")[model.labels_]) == 1
    assert model.cut_conductances_[0] == pytest.approx(metrics.conductance(graph, truth < 2))


def test_recursion_stops_at_whichever_limit_comes_first():
    graph = nested_blocks()[0]
    assert RecursiveSpectralClustering(4, max_conductance=0.02).fit(graph).n_clusters_ == 2
    assert RecursiveSpectralClustering(3, max_conductance=0.5).fit(graph).n_clusters_ == 3
    assert RecursiveSpectralClustering(max_conductance=0).fit(graph).linkage_.shape == (0, 4)


def test_recursion_on_points_and_components(circles, blobs):
    assert ari(circles[1], RecursiveSpectralClustering(2).fit_predict(circles[0])) == 1
    assert ari(blobs[1], RecursiveSpectralClustering().fit(blobs[0]).predict(blobs[0] + 0.1)) == 1
    parts = sp.block_diag([path(n).adjacency for n in (300, 300, 1)])
    assert RecursiveSpectralClustering(4, affinity="precomputed").fit(parts).cluster_sizes_.tolist() == [150] * 4


@pytest.mark.parametrize("seed", range(15))
def test_recursion_reaches_any_k(seed):
    graph = block_model([20], 0.12, 0, random_state=seed)
    assert set(RecursiveSpectralClustering(seed + 5).fit_predict(graph)) - {-1} == set(range(seed + 5))


def test_recursion_keeps_the_least_size():
    assert RecursiveSpectralClustering(max_conductance=1, min_cluster_size=10).fit(path(50)).cluster_sizes_.min() >= 10
    with pytest.raises(ValueError, match="min_cluster_size"):
        RecursiveSpectralClustering(6, min_cluster_size=10).fit(path(50))


def test_recursion_does_not_tear_blocks_whose_eigenvalues_are_close():
    assert (
        ari(np.arange(800) // 20, RecursiveSpectralClustering(40).fit_predict(block_model([20] * 40, 0.5, 0.002)))
        > 0.98
    )
