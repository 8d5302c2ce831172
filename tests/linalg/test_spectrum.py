"""`spectrum` against closed forms and dense solves."""

import numpy as np
import pytest
import scipy.sparse as sp

import fiedler
from fiedler import Graph, generators, spectrum
from fiedler.linalg.eigen import fallback
from fiedler.linalg.eigen.convergence import SolverResult
from tests.awkward import check_awkward, check_contract, compiled_kernels, with_edges

LAPLACIANS = ["symmetric", "random_walk", "combinatorial", "adjacency"]


def build_disjoint_union(*graphs):
    return Graph(sp.block_diag([graph.adjacency for graph in graphs]))


@pytest.fixture(params=["small", "compiled"])
def each_backend(request):
    if request.param == "small":
        yield
    else:
        with compiled_kernels():
            yield


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize("method", ["dense", "chebyshev", "multilevel", "direct"])
@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize(("which", "tol"), [("lowest", 1e-4), ("lowest", 1e-10), ("highest", 1e-4)])
def test_every_method_meets_the_contract(method, laplacian, which, tol):
    graph = generators.block_model([100, 150, 200], 0.1, 0.005, propensities=np.linspace(1, 4, 450))
    check_contract(graph, 6, laplacian=laplacian, which=which, tol=tol, method=method)


# The last few each defeat one simpler stopping rule.
@pytest.mark.parametrize("seed", [*range(100), 703, 905, 941, 1844, 2145, 2437, 2774, 2982, 3273, 3513])
def test_ill_conditioned_graphs(seed):
    check_awkward(seed)


def test_each_component_gives_a_zero():
    result = spectrum(build_disjoint_union(*[generators.path(50)] * 8), 8)
    assert result.values.tolist() == [0] * 8
    np.testing.assert_allclose(result.vectors.T @ result.vectors, np.eye(8), atol=1e-14)


def test_an_isolated_node_is_a_component():
    result, _ = check_contract(build_disjoint_union(generators.path(20), generators.path(20), generators.path(1)), 4)
    np.testing.assert_allclose(result.values, [0, 0, 0, 1 - np.cos(np.pi / 19)])


@pytest.mark.parametrize("n", [200, 5000, 100_000])
def test_paths(n):
    result = spectrum(generators.path(n), 3, laplacian="random_walk")
    np.testing.assert_allclose(result.values, 1 - np.cos(np.pi * np.arange(3) / (n - 1)), rtol=1e-4, atol=2e-13)
    assert abs(np.corrcoef(result.vectors[:, 1], np.cos(np.pi * np.arange(n) / (n - 1)))[0, 1]) > 1 - 1e-5


@pytest.mark.parametrize("tol", [1e-4, 1e-10])
def test_a_large_shuffled_grid(tol):
    graph = generators.grid(150, 200).subgraph(np.random.default_rng(0).permutation(30_000))
    sides = [2 - 2 * np.cos(np.pi * np.arange(10) / side) for side in (150, 200)]
    result = spectrum(graph, 10, laplacian="combinatorial", tol=tol)
    np.testing.assert_allclose(result.values, np.sort(np.add.outer(*sides), axis=None)[:10], rtol=tol, atol=8e-13)
    residuals = fiedler.laplacian(graph, "combinatorial") @ result.vectors - result.vectors * result.values
    np.testing.assert_allclose(result.residuals, np.linalg.norm(residuals, axis=0), atol=1e-13)
    assert result.method == "multilevel"


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (generators.hypercube(13), [0] + [2 / 13] * 9),
        (generators.hypercube(13), [0] + [2 / 13] * 13 + [4 / 13] * 6),
        (generators.star(50_000), [0] + [1] * 5),
        (generators.complete(500), [0] + [500 / 499] * 4),
    ],
)
def test_repeated_eigenvalues(graph, expected):
    np.testing.assert_allclose(spectrum(graph, len(expected)).values, expected, rtol=1e-4)


def test_an_expander_is_not_factorised():
    rng = np.random.default_rng(0)
    graph = Graph(with_edges(generators.cycle(3000).adjacency, *rng.integers(3000, size=(2, 12_000)), 1.0))
    assert spectrum(graph, 5).method == "chebyshev"


def test_the_top_of_the_spectrum_shows_bipartiteness():
    assert spectrum(generators.cycle(400), 1, which="highest").values[0] == pytest.approx(2, rel=1e-4)
    assert spectrum(generators.cycle(5), 1, which="highest").values[0] == pytest.approx(1 + np.cos(np.pi / 5))


@pytest.mark.parametrize("k", [1, 60, 299, 300])
def test_any_k_up_to_n(k):
    check_contract(generators.grid(15, 20), k)


def test_graphs_without_edges():
    for laplacian in LAPLACIANS:
        for which in ("lowest", "highest"):
            check_contract(Graph(np.zeros((3, 3))), 2, laplacian=laplacian, which=which)


@pytest.mark.parametrize("graph", [generators.grid(100, 130), generators.random_regular(10_000, 4)])
def test_residuals_shrink_with_tol(graph):
    loose, tight = (spectrum(graph, 10, tol=tol).residuals.max() for tol in (1e-4, 1e-10))
    assert tight < loose / 30


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize("method", ["chebyshev", "multilevel"])
@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [0, 2, 3, 4], [4, 5, 6, 7], [1, 1, 1, 1], [1]])
def test_misleading_warm_start_skips_no_eigenvalue(method, columns):
    graph = generators.grid(23, 31)
    check_contract(graph, 4, start=spectrum(graph, 8, tol=1e-10).vectors[:, columns], method=method)


def test_a_warm_start_before_a_wide_gap_is_quickly_confirmed():
    graph = generators.block_model([10_000] * 4, 16e-4, 1e-4)
    cold = spectrum(graph, 4)
    warm = spectrum(graph, 4, start=cold)
    np.testing.assert_allclose(warm.values, cold.values, rtol=1e-4)
    assert warm.method == "chebyshev"


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize("weight", [1e-270, 1e-320])
def test_edge_weight_near_underflow(weight):
    padded = sp.block_diag([generators.grid(20, 25).adjacency, [[0]]])
    check_contract(Graph(with_edges(padded, [0], [500], weight)), 4)


def test_warm_starts_on_several_components():
    graph = build_disjoint_union(generators.grid(20, 30), generators.path(300))
    check_contract(graph, 6, start=spectrum(graph, 6))


def test_the_multilevel_method_needs_few_steps(caplog):
    with caplog.at_level("DEBUG", "fiedler.linalg.eigen.convergence"):
        spectrum(generators.grid(300, 250), 10)
    assert 0 < sum("LOBPCG step" in message for message in caplog.messages) <= 10


def test_is_deterministic_and_leaves_global_random_state():
    graph = generators.grid(100, 120)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    np.testing.assert_array_equal(spectrum(graph, 4).vectors, spectrum(graph, 4).vectors)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_signs_are_fixed():
    vectors = spectrum(generators.block_model([2000, 3000], 0.01, 0.001), 3).vectors
    assert (vectors.max(axis=0) >= -vectors.min(axis=0)).all()


def test_failure_raises(monkeypatch):
    for solver in ("lobpcg", "iterate_subspace", "slice_spectrum"):
        monkeypatch.setattr(fallback, solver, lambda _, x, *args, **kwargs: SolverResult(x, np.ones(x.shape[1]), False))
    with pytest.raises(fiedler.ConvergenceError):
        spectrum(generators.path(30_000), 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 6}, "number of nodes"),
        ({"k": 0}, "number of nodes"),
        ({"k": 2.5}, "whole number"),
        ({"k": 2, "tol": 0}, "tol"),
        ({"k": 2, "laplacian": "normalised"}, "random_walk"),
        ({"k": 2, "regularization": -1}, "regularization"),
        ({"k": 2, "start": np.ones((4, 2))}, "5 nodes"),
    ],
)
def test_invalid_parameters_raise(options, message):
    with pytest.raises(ValueError, match=message):
        spectrum(generators.path(5), **options)


def test_directed_graph_raises():
    with pytest.raises(ValueError, match="undirected"):
        spectrum(Graph([[0, 1], [0, 0]], directed=True), 1)


def test_memory_limit_raises_before_allocating():
    with pytest.raises(ValueError, match="GB of memory"):
        spectrum(generators.path(1_000_000), 500_000)
