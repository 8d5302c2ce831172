import numpy as np
import pytest
import scipy.sparse as sp

from fiedler.backends.cpu.tallies import CpuTallies


def labelled_graph(n_groups):
    rng = np.random.default_rng(0)
    weights = sp.random_array((1500, 1500), density=0.005, rng=rng, format="csr")
    labels = rng.integers(n_groups, size=1500)
    return weights, labels, np.eye(n_groups)[labels], rng.random(1500)


@pytest.mark.parametrize("n_groups", [1, 7, 1100])
def test_weights_between(n_groups):
    weights, labels, members, factors = labelled_graph(n_groups)
    expected = sp.csr_array(members.T * factors) @ (weights @ members) * (1 - np.eye(n_groups))
    np.testing.assert_allclose(CpuTallies().weights_between(weights, labels, n_groups, factors).toarray(), expected)


def test_vote():
    weights, labels, members, inertia = labelled_graph(5)
    expected = (weights @ members + inertia[:, None] * members).argmax(axis=1)
    np.testing.assert_array_equal(CpuTallies().vote(weights, labels, inertia), expected)
