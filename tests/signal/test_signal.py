import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import expm_multiply
from scipy.special import erfc
from trimesh.creation import icosphere

from fiedler import Graph, Mesh, laplacian, signal
from fiedler.generators import cycle, grid, path, star
from fiedler.signal.chebyshev import fit_chebyshev_series

KINDS = ["combinatorial", "symmetric", "random_walk"]


def make_disconnected_problem(seed, n=60):
    """Random weights, several components and an isolated node."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.lognormal(size=(n, n)) * (rng.random((n, n)) < 0.06), 1)
    upper[0] = 0
    return Graph(upper + upper.T), rng.normal(size=(n, 3))


def apply_dense_filter(graph, values, response, kind):
    root = np.sqrt(np.where((graph.degrees > 0) & (kind == "random_walk"), graph.degrees, 1))[:, None]
    frequencies, basis = np.linalg.eigh(laplacian(graph, "symmetric" if kind == "random_walk" else kind).toarray())
    return (basis * response(frequencies)) @ basis.T @ (root * values) / root


def evaluate_low_pass(x, cutoff, width):
    return erfc(4 * (x - cutoff) / width) / 2


@pytest.mark.parametrize("seed", range(5))
def test_calculus_identities(seed):
    graph, f = make_disconnected_problem(seed)
    flow, operator = np.random.default_rng(seed).normal(size=(graph.n_edges, 3)), laplacian(graph, "combinatorial")
    gradients = signal.gradient(graph, f)
    assert_allclose(gradients.T @ flow, -f.T @ signal.divergence(graph, flow))
    assert_allclose(-signal.divergence(graph, gradients), operator @ f, atol=1e-12)
    assert_allclose(signal.dirichlet_energy(graph, f), np.diag(f.T @ operator @ f))
    assert_allclose(signal.dirichlet_energy(graph, f + 1e7), np.square(gradients).sum(axis=0), rtol=1e-6)
    assert signal.dirichlet_energy(graph, f[:, 0], laplacian="symmetric") == pytest.approx(
        f[:, 0] @ laplacian(graph) @ f[:, 0]
    )
    i, j = signal.edges(graph).T
    assert_allclose(gradients[:, 0], np.sqrt(graph.adjacency[i, j]) * (f[j, 0] - f[i, 0]))


@pytest.mark.parametrize("kind", KINDS)
def test_fourier_transform_diagonalises_the_laplacian(kind):
    graph, f = make_disconnected_problem(0)
    basis = signal.fourier_basis(graph, laplacian=kind)
    coefficients = basis.transform(f)
    assert_allclose(basis.inverse_transform(coefficients), f, atol=1e-10)
    assert_allclose(basis.transform(laplacian(graph, kind) @ f), basis.frequencies[:, None] * coefficients, atol=1e-9)


def test_a_cosine_on_a_path_has_one_frequency():
    basis = signal.fourier_basis(path(400), 6)
    coefficients = basis.transform(np.cos(3 * np.pi * (np.arange(400) + 0.5) / 400))
    assert_allclose(np.abs(coefficients), np.sqrt(200) * (np.arange(6) == 3), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
@pytest.mark.parametrize(
    ("function", "arguments", "response"),
    [
        (signal.heat, [2.5], lambda x: np.exp(-2.5 * x)),
        (signal.heat, [0], np.ones_like),
        (signal.smooth, [4], lambda x: 1 / (1 + 4 * x)),
        (signal.smooth, [3000], lambda x: 1 / (1 + 3000 * x)),
        (signal.low_pass, [0.8], lambda x: evaluate_low_pass(x, 0.8, 0.4)),
        (signal.high_pass, [0.8], lambda x: 1 - evaluate_low_pass(x, 0.8, 0.4)),
        (signal.band_pass, [0.5, 1.5], lambda x: evaluate_low_pass(x, 1.5, 0.5) - evaluate_low_pass(x, 0.5, 0.25)),
        (signal.apply_filter, [np.cos], np.cos),
        (signal.apply_filter, [lambda x: x < 0.7], lambda x: x < 0.7),
    ],
)
def test_filters_match_the_dense_matrix_function(function, arguments, response, tol, kind):
    graph, f = make_disconnected_problem(1)
    error = function(graph, f, *arguments, laplacian=kind, tol=tol) - apply_dense_filter(graph, f, response, kind)
    assert np.linalg.norm(error) <= tol * np.linalg.norm(f)


@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-10])
def test_degree_is_near_the_minimum_for_the_tolerance(tol):
    x, series = np.linspace(0, 8, 2001), fit_chebyshev_series(lambda x: np.exp(-5 * x), 8.0, tol)
    errors = [
        np.abs(np.polynomial.chebyshev.chebval(x / 4 - 1, c) - np.exp(-5 * x)).max() for c in (series, series[:-1])
    ]
    assert errors[0] <= tol < errors[1]


def test_a_narrow_band_is_not_missed():
    wave = np.cos(np.pi / 2 * np.arange(8))
    assert_allclose(signal.band_pass(cycle(8), wave + 1, 2 - 1e-7, 2 + 1e-7), wave, atol=1e-6)


@pytest.mark.parametrize("n_signals", [1, 21])
def test_large_shuffled_graph(n_signals):
    rng = np.random.default_rng(0)
    graph, f = grid(150, 150).subgraph(rng.permutation(22_500)), rng.normal(size=(22_500, n_signals))
    before, operator = f.copy(), laplacian(graph, "combinatorial")
    assert_allclose(signal.heat(graph, f, 1.5, tol=1e-9), expm_multiply(-1.5 * operator, f), atol=1e-8)
    assert_allclose(signal.dirichlet_energy(graph, f), np.einsum("ij,ij->j", f, operator @ f))
    assert (f == before).all()


@pytest.mark.parametrize("graph", [grid(100, 100), star(20_000)])
@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
@pytest.mark.parametrize("tol", [1e-3, 1e-6])
def test_rounding_stays_within_the_tolerance(graph, scale, tol):
    f = scale * np.random.default_rng(0).normal([0, 100], size=(graph.n_nodes, 2))
    approximate, exact = (signal.heat(graph, f, 5, laplacian="symmetric", tol=t) for t in (tol, 1e-11))
    assert (np.linalg.norm(approximate - exact, axis=0) <= tol * np.linalg.norm(f, axis=0)).all()


def test_signals_on_a_mesh():
    sphere = icosphere(2)
    mesh = Mesh(sphere.vertices * [4, 1, 1], sphere.faces)
    f, stiffness = mesh.vertices, mesh.stiffness.toarray()
    assert_allclose(signal.heat(mesh, f, 0.3), scipy.linalg.expm(-0.3 * stiffness / mesh.mass[:, None]) @ f, atol=1e-5)
    assert signal.dirichlet_energy(mesh, f).sum() == pytest.approx(2 * mesh.mass.sum())
    smoothed = signal.smooth(mesh, f, 50, tol=1e-9)
    assert_allclose(smoothed + 50 * stiffness @ smoothed / mesh.mass[:, None], f, atol=1e-6)
    basis = signal.fourier_basis(mesh)
    assert_allclose(basis.inverse_transform(basis.transform(f)), f, atol=1e-9)
    with pytest.raises(TypeError, match=r"\.graph"):
        signal.gradient(mesh, f)


def test_a_graph_without_edges():
    graph = Graph(sp.csr_array((3, 3)))
    assert_allclose(signal.heat(graph, [1, 2, 3], 5), [1, 2, 3], rtol=1e-6)
    assert signal.divergence(graph, signal.gradient(graph, [1, 2, 3])).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: signal.heat(path(3), [1, 2], 1), "3 rows"),
        (lambda: signal.heat(path(3), [1, np.nan, 2], 1), "row 1"),
        (lambda: signal.heat(path(3), [1, 2, 3], -1), "time"),
        (lambda: signal.heat(path(3), [1, 2, 3], 1, tol=0), "tol"),
        (lambda: signal.heat(path(3), [1, 2, 3], 1, laplacian="adjacency"), "laplacian"),
        (lambda: signal.divergence(path(3), [1, 2, 3]), "each edge"),
        (lambda: signal.band_pass(path(3), [1, 2, 3], 2, 1), "low < high"),
        (lambda: signal.apply_filter(path(3), [1, 2, 3], np.reciprocal), "λ = 0"),
        (lambda: signal.apply_filter(path(4000), np.ones(4000), lambda x: x < 1), "less steep"),
        (lambda: signal.fourier_basis(path(10_001)), "Give k"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("tol", [1e-4, 1e-9])
@pytest.mark.parametrize("n", [300, 4000])
def test_a_very_long_diffusion_takes_a_few_solves(n, tol, caplog):
    modes = np.cos(np.pi * np.outer(np.arange(n) + 0.5, [0, 1, 3, n // 2]) / n)
    frequencies, time = 2 - 2 * np.cos(np.pi * np.array([0, 1, 3, n // 2]) / n), n * n / 20
    with caplog.at_level("INFO"):
        result = signal.heat(path(n), modes.sum(axis=1), time, tol=tol)
    assert np.linalg.norm(result - modes @ np.exp(-time * frequencies)) <= tol * np.linalg.norm(modes.sum(axis=1))
    assert n < 4000 or "linear solves" in caplog.text
