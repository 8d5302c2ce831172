"""The behaviour that all classifiers share."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.estimator_checks import check_estimator

from fiedler import semi_supervised
from fiedler.semi_supervised import HarmonicClassifier, LaplacianRLS, PoissonClassifier, SoftHarmonicClassifier

each_classifier = pytest.mark.parametrize(
    "classifier_class", [getattr(semi_supervised, name) for name in semi_supervised.__all__ if name[0].isupper()]
)


def draw_one_label_per_class(expected, seed=0):
    rng = np.random.default_rng(seed)
    y = np.full(len(expected), -1)
    for c in np.unique(expected):
        y[rng.choice(np.flatnonzero(expected == c))] = c
    return y


@each_classifier
def test_scikit_learns_checks(classifier_class):
    expected_failures = {"check_classifiers_classes": "-1 is not a class"}
    model = classifier_class(max_samples=100) if classifier_class.__name__ == "TransductiveSVM" else classifier_class()
    results = check_estimator(model, expected_failed_checks=expected_failures, on_skip=None, on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


@each_classifier
@pytest.mark.parametrize("seed", range(3))
def test_two_moons_from_one_label_each(classifier_class, seed):
    (X, expected), (queries, new_expected) = (make_moons(400, noise=0.06, random_state=s) for s in (seed, seed + 10))
    model = classifier_class().fit(X, draw_one_label_per_class(expected, seed))
    assert np.mean(model.transduction_ == expected) >= 0.99
    assert model.score(queries, new_expected) >= 0.99
    for distributions in (model.label_distributions_, model.predict_proba(queries)):
        assert distributions.min() >= 0
        np.testing.assert_allclose(distributions.sum(axis=1), 1)


@each_classifier
@pytest.mark.parametrize(
    ("names", "missing"),
    [
        ([10, 1, 4], -1),
        ([10.0, 1.0, 4.0], np.nan),
        (["z", "a", "NA"], None),
        (["z", "a", "m"], np.nan),
        (["z", "a", "m"], -1),
    ],
)
def test_label_types_round_trip(classifier_class, names, missing):
    X, expected = make_blobs(90, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    y = [missing if c < 0 else names[c] for c in draw_one_label_per_class(expected)]
    model = classifier_class().fit(X, y)
    assert model.classes_.tolist() == sorted(names)
    assert model.transduction_.tolist() == model.predict(X + 0.01).tolist() == [names[c] for c in expected]


@each_classifier
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([-1] * 6, "y has no labelled samples"),
        ([1, -1, -1, -1, -1, 1], "Only one class, 1,"),
        ({0: "a", 6: "b"}, "label for 6, but no sample"),
        ([0, 1], "2 labels for 6 samples"),
        (["a", None, None, None, None, 2], "mix text and numbers"),
    ],
)
def test_invalid_labels_raise(classifier_class, y, message):
    with pytest.raises(ValueError, match=message):
        classifier_class().fit(np.arange(6.0)[:, None], y)


@each_classifier
def test_invariance_to_scale_offset_and_duplicate_rows(classifier_class):
    X, expected = make_blobs(100, centers=[[0, 0], [12, 0]], random_state=0)
    rows = np.append(np.arange(100), [np.argmax(expected == 0)] * 60 + [np.argmax(expected == 1)] * 60)
    y = np.append(draw_one_label_per_class(expected), [-1] * 120)
    for transformed in (X * 1e-6, X * 1e6, X + 1e8):
        np.testing.assert_array_equal(classifier_class().fit(transformed[rows], y).transduction_, expected[rows])


@each_classifier
def test_identical_rows_with_different_labels(classifier_class):
    distributions = classifier_class().fit(np.ones((4, 2)), [0, 1, -1, -1]).label_distributions_
    np.testing.assert_allclose(distributions.sum(axis=1), 1)
    np.testing.assert_allclose(distributions[2], distributions[3])


def test_labels_by_name():
    graph = nx.path_graph("dcba")
    expected = ["x", "x", "y", "y"]
    for y in ({"a": "y", "d": "x"}, pd.Series({"a": "y", "b": None, "c": None, "d": "x"}, dtype="string")):
        assert PoissonClassifier().fit(graph, y).transduction_.tolist() == expected
    frame = pd.DataFrame({"size": [0, 1, 10, 11]}, index=list("dcba"))
    assert LaplacianRLS().fit(frame, {"a": "y", "d": "x"}).transduction_.tolist() == expected


def test_unlabelled_component_takes_nearest_class_with_lower_confidence():
    X, expected = make_blobs([50] * 3, centers=[[0, 0], [100, 0], [130, 0]], shuffle=False, random_state=0)
    model = HarmonicClassifier().fit(X, {0: 0, 50: 1})
    np.testing.assert_array_equal(model.transduction_, expected > 0)
    np.testing.assert_array_equal(model.reached_, expected < 2)
    np.testing.assert_allclose(model.label_distributions_[100:, 1], 0.75)


def test_soft_labels_can_be_overridden():
    X, expected = make_moons(400, noise=0.06, random_state=0)
    y = np.where(np.arange(400) < 100, expected, -1)
    y[:4] = 1 - y[:4]
    np.testing.assert_array_equal(SoftHarmonicClassifier().fit(X, y).transduction_, expected)
    np.testing.assert_array_equal(HarmonicClassifier().fit(X, y).transduction_[:4], y[:4])


@pytest.mark.parametrize("classifier_class", [HarmonicClassifier, PoissonClassifier, LaplacianRLS])
def test_self_training_accepts_classifier(classifier_class):
    X, expected = make_blobs(120, centers=[[0, 0], [10, 0]], random_state=0)
    model = SelfTrainingClassifier(classifier_class()).fit(X, np.where(np.arange(120) < 12, expected, -1))
    assert np.mean(model.transduction_ == expected) > 0.9
    assert model.score(X, expected) > 0.95


def test_self_training_spreads_its_errors_where_the_graph_does_not():
    X, expected = make_moons(400, noise=0.06, random_state=1)
    y = np.where(np.arange(400) < 6, expected, -1)
    base = KNeighborsClassifier(3)
    assert SelfTrainingClassifier(base).fit(X, y).score(X, expected) < base.fit(X[:6], y[:6]).score(X, expected) - 0.2
    assert PoissonClassifier().fit(X, y).score(X, expected) == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("HarmonicClassifier", {"regularization": -1}),
        ("HarmonicClassifier", {"tol": 0.5}),
        ("SoftHarmonicClassifier", {"label_weight": 0}),
        ("PoissonClassifier", {"screening": "none"}),
        ("LabelSpreading", {"alpha": 1}),
        ("LabelPropagation", {"kernel": "cubic"}),
        ("LaplacianSVM", {"gamma_ambient": 0}),
        ("TransductiveSVM", {"class_prior": {0: 1}}),
        ("OnlineHarmonicClassifier", {"n_centers": 0}),
    ],
)
def test_error_names_invalid_parameter(name, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        getattr(semi_supervised, name)(**options).fit(np.arange(6.0)[:, None], {0: 0, 5: 1})
