import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

pytest.importorskip("torch")

import torch

from fiedler import ConvergenceError, Graph, generators
from fiedler.nn import GraphConvClassifier
from fiedler.nn.networks import DEFAULT_HYPERPARAMETERS


def make_problem(size=40, seed=0):
    """Three blocks, with features that alone get about 70% right, and a quarter of the labels."""
    expected_labels = np.repeat(range(3), size)
    graph = generators.block_model([size] * 3, 10 / size, 0.3 / size, random_state=seed)
    X = np.eye(3, 5)[expected_labels] + 0.75 * np.random.default_rng(seed).standard_normal((len(expected_labels), 5))
    return X, np.where(np.arange(len(expected_labels)) % 4, -1, expected_labels), graph, expected_labels


def make_word_features(expected_labels):
    rng = np.random.default_rng(0)
    return (
        rng.random((len(expected_labels), 90)) < np.where(np.arange(90) // 30 == expected_labels[:, None], 0.1, 0.02)
    ).astype(int)


def make_short_classifier(**options):
    return GraphConvClassifier(max_epochs=30, **options)


@pytest.mark.parametrize("name", DEFAULT_HYPERPARAMETERS)
@pytest.mark.parametrize("sparse", [False, True])
def test_every_filter_learns(name, sparse):
    X, y, graph, expected_labels = make_problem()
    model = GraphConvClassifier(name, max_epochs=150).fit(
        sp.csr_array(make_word_features(expected_labels)) if sparse else X, y, graph=graph
    )
    assert np.mean(model.transduction_ == expected_labels) > (0.7 if name == "eigen" else 0.9)
    np.testing.assert_array_equal(model.transduction_[y >= 0], y[y >= 0])
    np.testing.assert_allclose(model.label_distributions_.sum(axis=1), 1)


def test_a_large_graph_and_a_new_one():
    X, y, graph, _ = make_problem(1100)
    model = pickle.loads(pickle.dumps(make_short_classifier().fit(X, y, graph=graph)))
    X, _, graph, expected_labels = make_problem(seed=1)
    assert np.mean(model.predict(X, graph=graph) == expected_labels) > 0.9
    with pytest.raises(ValueError, match="pass graph="):
        model.predict(X)


def test_storage_and_units_make_no_difference():
    dense, y, graph, expected_labels = make_problem()
    for X in (dense, make_word_features(expected_labels)):
        expected = make_short_classifier().fit(X, y, graph=graph).label_distributions_
        tensor = torch.tensor(X)
        for features in (
            sp.coo_matrix(X),
            pd.DataFrame(X),
            tensor,
            tensor.to_sparse(),
            X * np.logspace(-9, 9, X.shape[1]),
        ):
            np.testing.assert_allclose(
                make_short_classifier().fit(features, y, graph=graph).label_distributions_, expected, atol=1e-4
            )


def test_pytorch_geometric_data(geometric):
    X, y, graph, _ = make_problem()
    data = geometric.data.Data(torch.tensor(X), torch.tensor(np.array(graph.adjacency.nonzero()), dtype=torch.int64))
    expected = make_short_classifier().fit(X, y, graph=graph).label_distributions_
    for model in (
        make_short_classifier().fit(data, torch.tensor(y)),
        make_short_classifier().fit(data.x, y, graph=data.edge_index),
    ):
        np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-5)


def test_validation_stops_training_and_keeps_the_best_weights():
    X, y, graph, expected_labels = make_problem()
    is_held_out = np.arange(120) % 4 == 1
    misleading = np.where(is_held_out, (expected_labels + 1) % 3, y)
    stopped = GraphConvClassifier(patience=5).fit(X, misleading, graph=graph, validation=is_held_out)
    assert stopped.n_iter_ < 50
    plain = GraphConvClassifier(max_epochs=stopped.n_iter_ - 5).fit(X, y, graph=graph)
    np.testing.assert_array_equal(stopped.predict_proba(X, graph=graph), plain.predict_proba(X, graph=graph))


def test_seeds_decide_and_global_state_is_left_alone():
    X, y, graph, _ = make_problem()
    torch.set_num_threads(2)
    state = torch.get_rng_state()
    with torch.no_grad():
        first, repeated, other = (
            make_short_classifier(random_state=seed).fit(X, y, graph=graph).loss_curve_ for seed in (1, 1, 2)
        )
    assert first == repeated != other
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == 2


def test_dropout_keeps_the_expected_scores():
    X, y, graph, expected_labels = make_problem()
    for features in (X, make_word_features(expected_labels)):
        model = GraphConvClassifier("sgc", dropout=0.3, max_epochs=1, learning_rate=1e-9).fit(features, y, graph=graph)
        x = model._scaler(features)
        network = model.network_
        exact = network(x, graph)
        mean = sum(network.train()(x, graph) for _ in range(300)) / 300
        assert 0 < (mean - exact).norm() < 0.1 * exact.norm()


def test_a_node_without_features_or_neighbours_gets_no_label():
    _, y, graph, expected_labels = make_problem()
    X = np.vstack([make_word_features(expected_labels), np.zeros(90)])
    with_isolated_node = Graph(sp.block_diag([graph.adjacency, [[0]]]))
    assert make_short_classifier().fit(X, [*y, -1], graph=with_isolated_node).transduction_[-1] == -1


def test_points_without_a_graph():
    X, expected_labels = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
    X[5] = X[4]
    model = GraphConvClassifier().fit(
        X[:150], np.where(np.arange(150) < 10, np.array(["a", "b"])[expected_labels[:150]], None)
    )
    assert model.predict(X[150:]).tolist() == np.array(["a", "b"])[expected_labels[150:]].tolist()


def test_bad_input():
    X, y, graph, expected_labels = make_problem()
    cases = {
        "119 rows of features and the graph has 120 nodes": {"X": X[1:], "y": y[1:]},
        "119 labels for 120": {"y": y[1:]},
        "y has no labelled samples": {"y": np.full(120, -1)},
        "Only one class": {"y": np.where(y == 0, 0, -1)},
        "NaN in row 0": {"X": X * np.nan},
        "same features": {"X": np.full((120, 2), 0.1)},
        "another order": {"X": pd.DataFrame(X)[::-1]},
        "No validation node has a label": {"validation": y < 0},
        "class 2 is held out": {"validation": expected_labels == 2},
        "mask of 120 booleans": {"validation": (expected_labels == 2).astype(int)},
        "distinct node indices": {"validation": [120]},
    }
    for message, change in cases.items():
        with pytest.raises(ValueError, match=message):
            make_short_classifier().fit(**{"X": X, "y": y, "graph": graph, **change})
    for option in ({"filter": "gat"}, {"dropout": 1}, {"hidden": 0}, {"weight_decay": -1}):
        with pytest.raises(ValueError, match=next(iter(option))):
            make_short_classifier(**option).fit(X, y, graph=graph)
    with pytest.raises(ValueError, match="GB of memory"):
        make_short_classifier(hidden=10**10).fit(X, y, graph=graph)
    with pytest.raises(TypeError, match="features"):
        make_short_classifier().fit(graph, y)
    with pytest.raises(ConvergenceError, match="diverged"):
        make_short_classifier(learning_rate=1e30).fit(X, y, graph=graph)


@parametrize_with_checks(
    [make_short_classifier()], expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 is no class"}
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
