"""The transductive methods against dense solves, brute force and scikit-learn."""

import itertools
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve
from scipy.special import softmax
from sklearn import semi_supervised as sklearn_models
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel

from fiedler import Graph, generators, laplacian, metrics
from fiedler.semi_supervised import (
    HarmonicClassifier,
    LabelPropagation,
    LabelSpreading,
    MinCutClassifier,
    PoissonClassifier,
    SoftHarmonicClassifier,
)

METHODS = [
    HarmonicClassifier(),
    HarmonicClassifier(regularization=0.5),
    SoftHarmonicClassifier(),
    SoftHarmonicClassifier(regularization=0.5),
    LabelPropagation(),
    LabelSpreading(),
    PoissonClassifier(),
    PoissonClassifier(screening=0, refine=False),
    PoissonClassifier(screening=0.1, refine=False),
    MinCutClassifier(),
]
each_method = pytest.mark.parametrize("model", METHODS, ids=repr)


def randomize_weights(graph, decades, seed=0):
    upper_triangle = sp.triu(graph.adjacency).tocsr()
    upper_triangle.data = 10 ** np.random.default_rng(seed).uniform(-decades, 0, upper_triangle.nnz)
    return Graph(upper_triangle + upper_triangle.T)


def draw_labels(n, n_classes=3, labels_per_class=2, seed=0):
    y = np.full(n, -1)
    y[np.random.default_rng(seed).choice(n, n_classes * labels_per_class, replace=False)] = (
        np.arange(n_classes * labels_per_class) % n_classes
    )
    return y, (y[:, None] == np.arange(n_classes)).astype(float)


def normalize_rows(scores):
    return scores / scores.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module", params=[(12, 20), (100, 100)], ids=["small", "large"])
def problem(request):
    graph = randomize_weights(generators.grid(*request.param), 1)
    return graph, sp.csr_array(laplacian(graph, "combinatorial")), *draw_labels(graph.n_nodes)


@pytest.mark.parametrize("gamma", [0, 0.01])
def test_harmonic(problem, gamma):
    graph, laplacian_matrix, y, expected = problem
    expected = expected.copy()
    unlabelled = y < 0
    system = laplacian_matrix[unlabelled][:, unlabelled] + gamma * sp.eye_array(unlabelled.sum())
    expected[unlabelled] = spsolve(system.tocsc(), graph.adjacency[unlabelled][:, ~unlabelled] @ expected[~unlabelled])
    actual = HarmonicClassifier(regularization=gamma).fit(graph, y).label_distributions_
    np.testing.assert_allclose(actual, normalize_rows(expected), atol=2e-4)


@pytest.mark.parametrize(("gamma", "unlabelled_weight"), [(0, 0), (0.01, 0), (0, 0.02)])
def test_soft_harmonic(problem, gamma, unlabelled_weight):
    graph, laplacian_matrix, y, one_hot = problem
    expected = spsolve(
        (laplacian_matrix + sp.diags_array(gamma + np.where(y < 0, unlabelled_weight, 2.0))).tocsc(), 2 * one_hot
    )
    model = SoftHarmonicClassifier(regularization=gamma, label_weight=2, unlabelled_weight=unlabelled_weight).fit(
        graph, y
    )
    np.testing.assert_allclose(model.label_distributions_, normalize_rows(expected), atol=2e-4)


@pytest.mark.parametrize("alpha", [0.8, 0.99])
def test_label_spreading(problem, alpha):
    graph, _, y, one_hot = problem
    system = (1 - alpha) * sp.eye_array(len(y)) + alpha * laplacian(graph, "symmetric")
    actual = LabelSpreading(alpha=alpha).fit(graph, y).label_distributions_
    np.testing.assert_allclose(actual, normalize_rows(spsolve(system.tocsc(), one_hot)), atol=2e-4)


@pytest.mark.parametrize("screening", [0, 0.001])
def test_poisson(problem, screening):
    graph, laplacian_matrix, y, one_hot = problem
    sources = (one_hot - 1 / 3) * (y >= 0)[:, None]
    u = spsolve((laplacian_matrix + sp.diags_array((screening or 1e-11) * graph.degrees)).tocsc(), sources)
    u -= graph.degrees @ u / graph.degrees.sum()
    actual = PoissonClassifier(screening=screening, refine=False, tol=1e-6).fit(graph, y).label_distributions_
    np.testing.assert_allclose(actual[y < 0], softmax(3 * u / u.max(axis=1).mean(), axis=1)[y < 0], atol=5e-3)


@pytest.mark.parametrize("options", [{"gamma": 0.5}, {"kernel": "rbf"}, {"kernel": lambda a, b: rbf_kernel(a, b, 0.3)}])
@pytest.mark.parametrize("name", ["LabelPropagation", "LabelSpreading"])
def test_matches_scikit_learn(name, options):
    X, _ = make_blobs(90, random_state=0)
    X, queries = np.split(X / (6 if options.get("kernel") == "rbf" else 1), [70])
    X[1] = X[0]
    y, _ = draw_labels(70)
    actual = globals()[name](**options).fit(X, y)
    expected = getattr(sklearn_models, name)(**options, max_iter=100_000, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(actual.label_distributions_, expected.label_distributions_, atol=1e-5)
    np.testing.assert_allclose(actual.predict_proba(queries), expected.predict_proba(queries), atol=1e-5)


def solve_harmonic_exactly(weights, one_hot):
    """Eliminate the unlabelled nodes in rational arithmetic."""
    transitions = np.vectorize(Fraction)(weights)
    unlabelled = np.flatnonzero(~one_hot.any(axis=1))
    for node in unlabelled:
        transitions[node, node] = 0
        transitions[node] /= transitions[node].sum()
        incoming = transitions[:, node].copy()
        transitions[:, node] = 0
        transitions += np.outer(incoming, transitions[node])
    return np.where(one_hot.any(axis=1)[:, None], one_hot, transitions.astype(float) @ one_hot)


@pytest.mark.parametrize("decades", [10, 30, 300])
@pytest.mark.parametrize("seed", range(4))
def test_harmonic_scores_with_ill_conditioned_weights(decades, seed):
    graph = randomize_weights(generators.grid(3, 5), decades, seed)
    y, one_hot = draw_labels(15, 2, 1, seed)
    actual = HarmonicClassifier().fit(graph, y).label_distributions_
    np.testing.assert_allclose(actual, solve_harmonic_exactly(graph.adjacency.toarray(), one_hot), atol=1e-4)


@each_method
def test_labels_cross_a_long_path(model):
    actual = model.fit(generators.path(20_000), {0: 1, 19_999: 0}).transduction_
    np.testing.assert_array_equal(actual, np.repeat([1, 0], 10_000))


@each_method
def test_last_label_propagates_to_end_of_long_path(model):
    assert (model.fit(generators.path(20_000), {0: 0, 50: 1}).transduction_[50:] == 1).all()


@each_method
@pytest.mark.parametrize("bridge_weight", [1e-12, 1e-200])
def test_label_crosses_low_weight_bridge(model, bridge_weight):
    weights = sp.block_diag([generators.path(4).adjacency, generators.complete(5).adjacency]).toarray()
    weights[3, 4] = weights[4, 3] = bridge_weight
    assert (model.fit(Graph(weights), {0: 0, 3: 1}).transduction_[3:] == 1).all()


@each_method
def test_components_take_their_own_class_or_none(model):
    graph = Graph(sp.block_diag([generators.path(5).adjacency] * 4 + [np.zeros((2, 2))]))
    model.fit(graph, {0: "b", 7: "c", 10: "a", 14: "c", 21: "a"})
    labels = model.transduction_.tolist()
    assert labels[:10] == ["b"] * 5 + ["c"] * 5
    assert set(labels[10:15]) == {"a", "c"}
    assert labels[15:] == [None] * 6 + ["a"]
    assert model.reached_.tolist() == [label is not None for label in labels]
    np.testing.assert_allclose(model.label_distributions_[15:21], 1 / 3)
    np.testing.assert_allclose(model.label_distributions_.sum(axis=1), 1)
    assert model.predict(np.eye(22)[[1, 16]]).tolist() == ["b", None]
    assert model.fit(graph, {0: 4, 7: 2}).transduction_[10:].tolist() == [-1] * 12


@each_method
def test_label_propagates_across_asymmetric_neighbors(model):
    x = np.array([0, 2, 2.1, 2.25, 2.45, 2.7])
    model = type(model)(**model.get_params() | {"n_neighbors": 4})
    assert model.fit(np.append(x, x + 100)[:, None], {0: 0, 6: 1}).transduction_.tolist() == [0] * 6 + [1] * 6


@pytest.mark.parametrize("model", [model for model in METHODS if not getattr(model, "regularization", 0)], ids=repr)
@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_scaling_weights_and_renumbering_nodes_change_nothing(model, factor):
    graph = randomize_weights(generators.grid(15, 15), 1)
    y, _ = draw_labels(225)
    expected = model.fit(graph, y).label_distributions_
    order = np.random.default_rng(0).permutation(225)
    actual = model.fit(Graph(graph.adjacency[order][:, order] * factor), y[order]).label_distributions_
    np.testing.assert_allclose(actual, expected[order], atol=1e-4)


def compute_cut_weight(weights, labels):
    return (weights * (labels[:, None] != labels)).sum() / 2


@pytest.mark.parametrize("decades", [1e-11, 1, 40])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_min_cut_against_every_labelling(seed, n_classes, decades):
    graph = randomize_weights(generators.random_regular(10, 3, random_state=seed), decades, seed)
    y, _ = draw_labels(10, n_classes, 1, seed)
    weights = graph.adjacency.toarray()
    labels = y.copy()
    min_weight = np.inf
    for labels[y < 0] in itertools.product(range(n_classes), repeat=10 - n_classes):
        min_weight = min(min_weight, compute_cut_weight(weights, labels))
    actual = MinCutClassifier().fit(graph, y).transduction_
    np.testing.assert_array_equal(actual[y >= 0], y[y >= 0])
    assert compute_cut_weight(weights, actual) <= (2 - 2 / n_classes + 1e-12) * min_weight


def test_min_cut_against_networkx():
    graph = randomize_weights(generators.grid(20, 20), 3)
    y = np.repeat([0, -1, 1], [20, 360, 20])
    network = nx.from_scipy_sparse_array(graph.adjacency, edge_attribute="capacity")
    network.add_edges_from((("source", "sink")[y[node]], node) for node in np.flatnonzero(y >= 0))
    actual = compute_cut_weight(graph.adjacency.toarray(), MinCutClassifier().fit(graph, y).transduction_)
    assert actual == pytest.approx(nx.maximum_flow_value(network, "source", "sink"), rel=1e-12)


def test_compiled_min_cut_against_scipy():
    rng = np.random.default_rng(0)
    edges = sp.triu(generators.grid(70, 70).adjacency)
    graph = Graph.from_indices(edges.row, edges.col, rng.integers(1, 9, edges.nnz), n_nodes=4900)
    y = np.where(rng.random(4900) < 0.1, rng.integers(2, size=4900), -1)
    merged = np.eye(2, dtype=int)[y] * (y >= 0)[:, None]
    merged = sp.hstack([merged, sp.diags_array(y < 0, dtype=int)])
    capacities = sp.csr_array(merged.T @ graph.adjacency @ merged, dtype=np.int32)
    actual = MinCutClassifier().fit(graph, y).transduction_
    assert metrics.cut(graph, actual) == csgraph.maximum_flow(capacities, 0, 1).flow_value


def test_min_cut_assigns_nodes_outside_isolating_cuts():
    # Each class is cheapest to cut off at its label. Yet "a" has most weight to class 0, and "b" to class 1.
    edges = [(0, "a", 3), (1, "b", 3), (2, "a", 1), (2, "b", 1), (3, "a", 1), (3, "b", 1), ("a", "b", 1.5)]
    graph = Graph.from_edges(edges, nodes=[0, 1, 2, 3, "a", "b"])
    assert MinCutClassifier().fit(graph, [0, 1, 2, 3, -1, -1]).transduction_[4:].tolist() == [0, 1]


def test_min_cut_splits_ties_half_way_among_many_classes():
    y = np.full(45, -1)
    y[::11] = [3, 0, 4, 1, 2]
    actual = MinCutClassifier().fit(generators.path(45), y).transduction_
    np.testing.assert_array_equal(actual, np.repeat(y[::11], [6, 11, 11, 11, 6]))


def test_label_spreading_does_not_favor_majority_class_at_low_diameter():
    expected = np.repeat([0, 1, 2], [150, 120, 90])
    y = np.full(360, -1)
    y[:5], y[150:154], y[270:273] = 0, 1, 2
    actual = LabelSpreading().fit(generators.block_model([150, 120, 90], 0.2, 0.002), y).transduction_
    assert np.mean(actual == expected) > 0.97
