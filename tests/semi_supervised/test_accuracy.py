"""The default tolerances hold where the energy norm says little, and rare classes keep their size."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import splu
from sklearn.datasets import make_moons
from sklearn.metrics import f1_score

from benchmarks.labels import draw
from fiedler import Graph, generators
from fiedler.semi_supervised import HarmonicClassifier, PoissonClassifier


def draw_counts(classes, counts, seed):
    """counts[c] labels of each class c, and -1 elsewhere."""
    rng = np.random.default_rng(seed)
    y = np.full(len(classes), -1)
    for label, count in enumerate(counts):
        y[rng.choice(np.flatnonzero(classes == label), count, replace=False)] = label
    return y


@pytest.mark.parametrize("regularization", [0, 1e-7])
@pytest.mark.parametrize("labels_per_class", [2, 20])
@pytest.mark.parametrize(("layer", "coupling"), [(generators.path(70), 1e-6), (generators.complete(50), 1e-4)])
def test_harmonic_scores_meet_tol_across_light_edges(layer, coupling, labels_per_class, regularization):
    weights = sp.csr_array(sp.kronsum(layer.adjacency, coupling * generators.path(80).adjacency))
    y = draw(np.arange(weights.shape[0]) % 3, labels_per_class, seed=0)
    system = sp.csr_array(sp.diags_array(weights.sum(axis=1) + regularization) - weights)
    free = y < 0
    expected = splu(sp.csc_array(system[free][:, free])).solve(weights[free][:, ~free] @ np.eye(3)[y[~free]])
    actual = HarmonicClassifier(regularization=regularization).fit(Graph(weights), y).label_distributions_[free]
    np.testing.assert_allclose(actual, expected / expected.sum(axis=1, keepdims=True), rtol=0, atol=1e-4)


@pytest.mark.parametrize("refine", [True, False])
def test_poisson_converges_on_a_large_block_model(refine):
    graph = generators.block_model([10_000] * 4, 16 / 10_000, 1 / 10_000)
    y = draw(np.arange(40_000) // 10_000, 1, seed=0)
    actual, expected = (PoissonClassifier(refine=refine, **options).fit(graph, y) for options in ({}, {"tol": 1e-9}))
    assert np.mean(actual.transduction_ == expected.transduction_) > 0.99


def build_topics(n_topics=40, size=100):
    """Clusters on a ring, each also linked to the adjacent ones, and each node's cluster."""
    ring = generators.cycle(n_topics).adjacency.toarray()
    probabilities = np.kron(0.15 * np.eye(n_topics) + 5e-4 * ring + 5e-5, np.ones((size, size), np.float32))
    upper = sp.csr_array(np.triu(np.random.default_rng(0).random(probabilities.shape, np.float32) < probabilities, 1))
    return sp.csr_array(upper + upper.T, dtype=float), np.arange(n_topics * size) // size


@pytest.mark.parametrize("label_counts", [(15, 5), (100, 10), (20, 5, 5)])
@pytest.mark.parametrize("n_components", [1, 2])
def test_poisson_keeps_rare_classes_small(label_counts, n_components):
    weights, topics = build_topics()
    expected = np.select([topics == 0, (topics == 20) & (len(label_counts) == 3)], [1, 2])
    y = np.concatenate([draw_counts(expected, label_counts, seed) for seed in range(n_components)])
    actual = PoissonClassifier().fit(Graph(sp.block_diag([weights] * n_components)), y).transduction_
    assert f1_score(np.tile(expected, n_components), actual, average=None).min() > 0.9


def test_poisson_does_not_shrink_a_class_whose_labels_are_adjacent():
    X, expected = make_moons(2000, noise=0.06, shuffle=False, random_state=0)
    y = draw_counts(expected, (0, 10), seed=0)
    y[:10] = 0
    assert np.mean(PoissonClassifier().fit(X, y).transduction_ == expected) > 0.99
