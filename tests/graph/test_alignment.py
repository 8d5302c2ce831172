"""Labels and columns are matched by name, masks are respected, and a graph is not taken for points."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fiedler import DiffusionMap, Graph, SpectralClustering, generators, metrics, read_points, signal
from fiedler.semi_supervised import PoissonClassifier

CLASSES = np.arange(30) // 10
POINTS = np.array([[0, 0], [8, 0], [0, 8]])[CLASSES] + np.random.default_rng(0).normal(0, 0.5, (30, 2))
WEIGHTS = np.where(CLASSES[:, None] == CLASSES, 1, 0.001)
PARTIAL_LABELS = np.where(np.arange(30) % 10 == 0, CLASSES, -1)
ORDER = np.random.default_rng(0).permutation(30)


@pytest.mark.parametrize("to_labels", [pd.Series, lambda y: pd.Series(y)[::-1], lambda y: dict(enumerate(y))])
@pytest.mark.parametrize(
    ("X", "affinity"),
    [
        (Graph(WEIGHTS).subgraph(ORDER), "auto"),
        (Graph(WEIGHTS, names=list(map(str, range(30)))).subgraph(ORDER), "auto"),
        (pd.DataFrame(WEIGHTS).iloc[ORDER, ORDER], "precomputed"),
        (pd.DataFrame(POINTS).iloc[ORDER], "auto"),
    ],
)
def test_labels_follow_their_names(X, affinity, to_labels):
    model = PoissonClassifier(affinity=affinity).fit(X, to_labels(PARTIAL_LABELS))
    assert_array_equal(model.transduction_, CLASSES[ORDER])


@pytest.mark.parametrize("function", [metrics.modularity, signal.gradient, signal.smooth])
def test_scores_and_signals_follow_the_node_names(function):
    graph = Graph(WEIGHTS, names=[f"n{i}" for i in range(30)])
    assert_array_equal(function(graph, pd.Series(CLASSES, graph.names).iloc[ORDER]), function(graph, CLASSES))


def test_a_default_index_that_names_no_node_is_positional():
    graph = Graph(WEIGHTS, names=np.arange(30) + 1)
    assert_array_equal(PoissonClassifier().fit(graph, pd.Series(PARTIAL_LABELS)).transduction_, CLASSES)


def test_labels_follow_the_ids_of_a_dataset():
    points = read_points(pd.DataFrame(POINTS, index=[f"p{i}" for i in range(30)]))
    labels = {"p20": 2, "p0": 0, "p10": 1}
    for y in (labels, pd.Series(labels), {20: 2, 0: 0, 10: 1}):
        assert_array_equal(PoissonClassifier().fit(points, y).transduction_, CLASSES)


@pytest.mark.parametrize(
    "y",
    [
        np.ma.array(np.where(PARTIAL_LABELS < 0, 2, CLASSES), mask=PARTIAL_LABELS < 0),
        np.where(PARTIAL_LABELS < 0, "nan", CLASSES.astype(str)).astype(object),
    ],
)
def test_masked_labels_and_the_text_nan_are_unlabelled(y):
    assert_array_equal(PoissonClassifier().fit(POINTS, y).transduction_.astype(int), CLASSES)


def test_masked_values_are_never_used():
    with pytest.raises(ValueError, match="NaN in row 0"):
        SpectralClustering(3).fit(np.ma.masked_equal(POINTS, POINTS[0, 0]))
    with pytest.raises(ValueError, match="NaN"):
        Graph.from_edges(np.ma.masked_equal([[0, 1, 2], [1, 2, 99]], 99))
    assert Graph(np.ma.masked_less(WEIGHTS, 0.5)).n_components == 3


def test_an_adjacency_frame_is_aligned_by_name():
    frame = pd.DataFrame(WEIGHTS)
    for reordered in (frame[ORDER], frame[ORDER].rename(columns=str), pd.DataFrame(WEIGHTS, index=ORDER)):
        graph = Graph(reordered)
        assert_array_equal(graph.adjacency.toarray(), WEIGHTS - np.eye(30))
        assert_array_equal(graph.names, reordered.index)
    with pytest.raises(ValueError, match="name different nodes"):
        Graph(pd.DataFrame(np.ones((2, 2)), ["a", "b"], ["b", "c"]))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, lambda columns: read_points(pd.DataFrame(columns))])
def test_new_points_are_aligned_by_column_name(convert):
    a, b = POINTS.T
    model = SpectralClustering(3).fit(convert({"a": a, "b": b}))
    assert_array_equal(model.predict(convert({"b": b, "a": a})), model.labels_)
    with pytest.raises(ValueError, match=r"Missing from X: \['b'\]"):
        model.predict(convert({"a": a, "c": b}))


def test_weights_to_new_nodes_are_aligned_by_name():
    frame = pd.DataFrame(WEIGHTS).rename(index="n{}".format, columns="n{}".format)
    model = SpectralClustering(3, affinity="precomputed").fit(frame)
    assert_array_equal(model.predict(frame.iloc[:, ORDER]), model.labels_)


@pytest.mark.parametrize("estimator", [SpectralClustering(3), DiffusionMap()])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (WEIGHTS, 'affinity="precomputed"'),
        (generators.cycle(30).adjacency, 'affinity="precomputed"'),
        (np.triu(WEIGHTS, 1), 'affinity="precomputed"'),
        (nx.to_pandas_edgelist(nx.cycle_graph(30)), "Graph.from_edges"),
    ],
)
def test_a_graph_is_not_taken_for_points(estimator, X, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X)
