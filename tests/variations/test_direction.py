import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from fiedler import DirectedClustering, Graph, hermitian_spectrum
from fiedler.generators import cycle, directed_block_model
from fiedler.linalg.eigen import skew


def dense_hermitian(graph, normalized):
    net = graph.adjacency.toarray() - graph.adjacency.T.toarray()
    degrees = np.abs(net).sum(axis=1)
    root = np.sqrt(np.where(degrees > 0, degrees, 1)) if normalized else np.ones(len(net))
    return 1j * net / root / root[:, None]


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize(("n", "degree"), [(30, 5), (400, 2), (400, 12), (300, 150)])
def test_eigenpairs_match_a_dense_complex_solve(n, degree, normalized):
    rng = np.random.default_rng(n + degree)
    ends = rng.integers(n, size=(2, n * degree // 2))
    graph = Graph.from_indices(*ends, rng.lognormal(size=ends.shape[1]) * 1e5, n_nodes=n, directed=True)
    matrix, found = dense_hermitian(graph, normalized), hermitian_spectrum(graph, 4, normalized=normalized, tol=1e-8)
    np.testing.assert_allclose(found.values, np.linalg.eigvalsh(matrix)[:-5:-1], rtol=1e-8)
    np.testing.assert_allclose(found.vectors.conj().T @ found.vectors, np.eye(4), atol=1e-6)
    residuals = np.linalg.norm(matrix @ found.vectors - found.vectors * found.values, axis=0)
    assert residuals.max() < 1e-3 * found.values[0]
    np.testing.assert_allclose(found.residuals, residuals, atol=1e-9 * found.values[0])


@pytest.mark.parametrize("n", [14, 302])
def test_a_one_way_ring_has_sines_with_their_multiplicity(n):
    ring = Graph.from_indices(np.arange(n), (np.arange(n) + 1) % n, n_nodes=n, directed=True)
    found = hermitian_spectrum(ring, 3, tol=1e-8)
    np.testing.assert_allclose(found.values, np.sort(np.sin(2 * np.pi * np.arange(n) / n))[:-4:-1], rtol=1e-8)
    assert found.residuals.max() < 1e-3


def test_too_low_an_estimate_of_the_radius_is_corrected(monkeypatch):
    graph = directed_block_model([150] * 3, 0.1, 0.1)
    expected = hermitian_spectrum(graph, 2).values
    monkeypatch.setattr(skew, "_MARGIN", 0.3)
    np.testing.assert_allclose(hermitian_spectrum(graph, 2).values, expected, rtol=2e-4)


@pytest.mark.parametrize(("flip", "least", "n_vectors"), [(0, 0.97, 2), (0.1, 0.95, 2), (0.2, 0.7, 1)])
def test_the_cyclic_model(flip, least, n_vectors):
    model = DirectedClustering(5).fit(directed_block_model([1000] * 5, 0.01, 0.01, flip=flip))
    assert adjusted_rand_score(np.repeat(range(5), 1000), model.labels_) > least
    assert model.n_components_ == n_vectors


@pytest.mark.parametrize("k", [2, 3, 4, 7])
def test_the_number_of_clusters_is_found(k):
    model = DirectedClustering().fit(directed_block_model([80] * k, 0.3, 0.3, flip=0.05))
    assert adjusted_rand_score(np.repeat(range(k), 80), model.labels_) > 0.97


def test_random_directions_are_called_random():
    graph = directed_block_model([200] * 3, 0.1, 0.1, flip=0.5)
    assert DirectedClustering().fit(graph).n_clusters_ == 1
    with pytest.warns(UserWarning, match="Random directions"):
        DirectedClustering(3).fit(graph)


@pytest.mark.filterwarnings("ignore:Random directions")
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_flows_of_a_food_chain_with_an_idle_pair_and_a_loner(scale):
    weights = np.zeros((12, 12))
    weights[:4, 4:7], weights[4:7, :4], weights[4:7, 7:9], weights[9, 10], weights[10, 9] = 3, 1, 2, 5, 5
    model = DirectedClustering(3).fit(weights * scale)
    assert model.labels_.tolist() == [0] * 4 + [1] * 3 + [2] * 2 + [-1] * 3
    np.testing.assert_allclose(model.flow_ / scale, [[0, 36, 0], [12, 0, 12], [0, 0, 0]])
    assert [pair[:2] for pair in model.pairs_] == [(0, 1), (1, 2)]
    np.testing.assert_allclose(model.pairs_[0][2:], np.array([36, 12, 0.25, 12]) * [scale, scale, 1, scale])


def test_bad_input():
    for graph in (cycle(5), cycle(5).adjacency, np.zeros((3, 3))):
        with pytest.raises(ValueError, match="no net direction"):
            DirectedClustering(2).fit(graph)
    with pytest.raises(ValueError, match="more than the 2 nodes"):
        DirectedClustering(3).fit([[0, 1, 0], [0, 0, 0], [0, 0, 0]])
    with pytest.raises(ValueError, match="only 1 eigenvalues"):
        hermitian_spectrum(directed_block_model([5, 5], 0, 1), 2)
    with pytest.raises(ValueError, match="flow must be"):
        directed_block_model([5, 5], 0, 1, flow=np.ones((2, 2)))


def test_the_generator_points_arcs_as_asked():
    arcs = directed_block_model([100, 100], 0.5, 0.5, flow=[[0.5, 0.1], [0.9, 0.5]], flip=0.25).adjacency
    assert arcs.multiply(arcs.T).nnz == 0
    assert arcs[100:, :100].nnz / 5000 == pytest.approx(0.7, abs=0.04)
    assert arcs[:100, 100:].nnz / 5000 == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("size", [100, 1200])
def test_eigenvalues_above_the_noise_are_accurate(size):
    graph = directed_block_model([size] * 4, 10 / size, 10 / size, flip=0.05)
    model = DirectedClustering(4, regularization=0).fit(graph)
    assert model.n_components_ == 1
    assert model.eigenvalues_[0] == pytest.approx(hermitian_spectrum(graph, 1).values[0], rel=1e-3)
