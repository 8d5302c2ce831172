"""The inductive and the online methods against their definitions."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from fiedler import Graph, laplacian, similarity_graph
from fiedler.semi_supervised import (
    HarmonicClassifier,
    LaplacianRLS,
    LaplacianSVM,
    MaxMarginGraphCut,
    OnlineHarmonicClassifier,
    TransductiveSVM,
    manifold,
)

PENALTIES = {"gamma": 2.0, "gamma_ambient": 1e-2, "gamma_intrinsic": 3e-3}


def make_labelled_moons(n, n_labels, noise=0.1):
    X, classes = make_moons(n, noise=noise, random_state=0)
    return X, np.where(np.arange(n) < n_labels, classes, -1), classes


def build_dense_laplacian(X):
    return laplacian(similarity_graph(X), "combinatorial").toarray()


def test_laplacian_rls_against_its_normal_equations():
    X, y, _ = make_labelled_moons(80, 10)
    gram = rbf_kernel(X, gamma=2)
    laplacian_matrix = build_dense_laplacian(X)
    label_weights = np.diag(y >= 0) / 10
    signs = 2 * y - 1.0
    top = np.column_stack(
        [label_weights @ gram + 1e-2 * np.eye(80) + 3e-3 * laplacian_matrix @ gram, label_weights.sum(axis=1)]
    )
    solution = np.linalg.solve(np.vstack([top, [*np.ones(80), 0]]), [*label_weights @ signs, 0])
    expected = rbf_kernel(X + 0.1, X, gamma=2) @ solution[:-1] + solution[-1]
    np.testing.assert_allclose(LaplacianRLS(**PENALTIES).fit(X, y).decision_function(X + 0.1), expected, atol=1e-5)


def test_laplacian_svm_against_its_dual():
    X, y, _ = make_labelled_moons(80, 10)
    gram = rbf_kernel(X, gamma=2)
    signs = 2 * y[:10] - 1.0
    response = (gram @ np.linalg.inv(2e-2 * np.eye(80) + 6e-3 * build_dense_laplacian(X) @ gram))[:, :10] * signs
    hessian = signs[:, None] * response[:10]
    balance = {"type": "eq", "fun": lambda b: b @ signs}
    dual = minimize(
        lambda b: b @ hessian @ b / 2 - b.sum(), np.zeros(10), bounds=[(0, 0.1)] * 10, constraints=balance, tol=1e-12
    ).x
    inside = np.abs(dual - 0.05).argmin()
    expected = response @ dual - (response @ dual)[inside] + signs[inside]
    np.testing.assert_allclose(LaplacianSVM(**PENALTIES).fit(X, y).decision_function(X), expected, atol=2e-3)


def test_the_primal_solver_for_many_labels_agrees(monkeypatch):
    X, y, _ = make_labelled_moons(200, 100)
    expected = LaplacianSVM(**PENALTIES).fit(X, y).decision_function(X)
    monkeypatch.setattr(manifold, "_MAX_DUAL_LABELS", 10)
    np.testing.assert_allclose(LaplacianSVM(**PENALTIES).fit(X, y).decision_function(X), expected, atol=0.05)


@pytest.mark.parametrize("classifier_class", [LaplacianRLS, LaplacianSVM])
def test_landmarks_come_close_to_the_exact_fit(classifier_class):
    X, y, _ = make_labelled_moons(600, 10)
    exact, approximate = (
        classifier_class(**PENALTIES, n_landmarks=m).fit(X, y).decision_function(X) for m in (None, 80)
    )
    np.testing.assert_allclose(approximate, exact, atol=0.01)


def test_max_margin_graph_cut_is_an_svm_on_the_confident_points():
    X, y, _ = make_labelled_moons(150, 4)
    laplacian_matrix = build_dense_laplacian(X)
    f = 2 * y - 1.0
    f[4:] = np.linalg.solve(laplacian_matrix[4:, 4:] + 0.1 * np.eye(146), -laplacian_matrix[4:, :4] @ f[:4])
    confident = np.abs(f) >= 0.05
    assert 10 < confident.sum() < 140
    model = MaxMarginGraphCut(regularization=0.1, epsilon=0.05, gamma=2, C=1).fit(X, y)
    np.testing.assert_array_equal(model.confident_, confident)
    expected = SVC(gamma=2, tol=1e-6).fit(X[confident], f[confident] > 0).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_transductive_svm_against_every_balanced_labelling(seed):
    X, classes = make_blobs([5, 5], centers=[[0, 0], [3, 0]], shuffle=False, random_state=seed)
    y = np.where(np.isin(range(10), [0, 9]), classes, -1)
    gram = rbf_kernel(X, gamma=0.3)
    objectives = []
    for ones in itertools.combinations(range(1, 9), 4):
        signs = np.where(np.isin(range(10), [*ones, 9]), 1, -1)
        svm = SVC(kernel="precomputed", C=10, tol=1e-6).fit(gram, signs)
        a = svm.dual_coef_[0]
        support = svm.support_
        objectives.append(np.abs(a).sum() - a @ gram[support][:, support] @ a / 2)
    assert TransductiveSVM(gamma=0.3).fit(X, y).objective_ == pytest.approx(min(objectives), rel=1e-2)


@pytest.mark.parametrize("fractions", [[0.25, 0.75], [0.5, 0.3, 0.2]])
def test_transductive_svm_keeps_the_class_balance(fractions):
    X = np.random.default_rng(0).normal(size=(150, 2))
    model = TransductiveSVM(class_prior=dict(enumerate(fractions))).fit(X, {i: i for i in range(len(fractions))})
    np.testing.assert_allclose(np.bincount(model.transduction_) / 150, fractions, atol=0.03)


@pytest.mark.parametrize("gamma", [0, 0.5])
def test_the_online_method_against_the_graph_with_its_centres_expanded(gamma):
    X, y, _ = make_labelled_moons(400, 4, noise=0.2)
    model = OnlineHarmonicClassifier(n_centers=60, regularization=gamma)
    for batch in np.split(np.arange(400), 8):
        model.partial_fit(X[batch], y[batch])
    assert model.multiplicities_.sum() == 400
    assert len(model.centers_) <= 64
    assert cdist(X, model.centers_).min(axis=1).max() <= model.radius_

    copies = np.repeat(np.arange(len(model.centers_)), model.multiplicities_)
    labels = dict(zip(cdist(X[:4], model.centers_[copies]).argmin(axis=1).tolist(), y[:4], strict=True))
    expanded = HarmonicClassifier(regularization=gamma).fit(Graph(model.graph_.adjacency[copies][:, copies]), labels)
    np.testing.assert_allclose(model.predict_proba(model.centers_)[copies], expanded.label_distributions_, atol=1e-5)


def test_stream_accepts_late_labels_in_constant_memory():
    X, _, classes = make_labelled_moons(40_000, 0, noise=0.05)
    model = OnlineHarmonicClassifier(n_centers=300)
    sizes = []
    for batch in np.split(X, 20):
        sizes.append(len(pickle.dumps(model.partial_fit(batch))))
    assert max(sizes[10:]) < 1.5 * max(sizes[:3])
    with pytest.raises(ValueError, match="y has no labelled samples"):
        model.predict(X[:1])
    model.partial_fit([[1.0, -0.5]], ["lower"]).partial_fit([[0.0, 1.0]], ["upper"])
    assert np.mean((model.predict(X[:2000]) == "lower") == classes[:2000]) > 0.99


def test_centres_do_not_collapse_in_many_dimensions():
    X, classes = make_blobs(3000, n_features=200, centers=4, random_state=0)
    model = OnlineHarmonicClassifier(n_centers=200).fit(X, np.where(np.arange(3000) < 20, classes, -1))
    assert len(model.centers_) >= 100
    np.testing.assert_array_equal(model.transduction_, classes)
