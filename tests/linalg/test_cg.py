import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from fiedler import Graph, generators
from fiedler.linalg.cg import LinearSystem, solve


def randomize_weights(graph):
    upper_triangle = sp.triu(graph.adjacency).tocsr()
    upper_triangle.data = 10 ** np.random.default_rng(0).uniform(-3, 3, upper_triangle.nnz)
    return Graph(upper_triangle + upper_triangle.T)


GRAPHS = {
    "path": lambda: generators.path(20_000),
    "small grid": lambda: generators.grid(20, 30),
    "ill-conditioned grid": lambda: randomize_weights(generators.grid(100, 100)),
    "expander": lambda: generators.random_regular(800, 4),
    "star": lambda: generators.star(20_000),
}


def build_system(graph, n_columns):
    rng = np.random.default_rng(0)
    diagonal_shift = np.zeros(graph.n_nodes)
    diagonal_shift[rng.choice(graph.n_nodes, 3)] = 1
    matrix = (sp.diags_array(graph.degrees + diagonal_shift) - graph.adjacency).tocsc()
    return matrix, diagonal_shift, rng.normal(size=(graph.n_nodes, n_columns))


def compute_energy_errors(matrix, actual, rhs):
    expected = spsolve(matrix, rhs).reshape(rhs.shape)
    return np.sqrt(((actual - expected) * (matrix @ (actual - expected))).sum(axis=0) / (expected * rhs).sum(axis=0))


@pytest.mark.parametrize("preconditioner", ["auto", "diagonal", "multilevel", "direct"])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_error_is_within_tol(name, preconditioner):
    graph = GRAPHS[name]()
    matrix, diagonal_shift, rhs = build_system(graph, 3)
    for tol in (1e-3, 1e-6):
        solution = solve(
            graph.adjacency, diagonal_shift, rhs, tol=tol, depth=graph.traversal.depth, preconditioner=preconditioner
        )
        assert compute_energy_errors(matrix, solution.values, rhs).max() <= tol
        residuals = (rhs - matrix @ solution.values) / matrix.diagonal()[:, None]
        np.testing.assert_allclose(solution.residuals, residuals, atol=1e-11 * np.abs(solution.values).max())


def test_each_of_many_columns_is_solved_at_its_own_scale():
    graph = generators.grid(100, 100)
    matrix, diagonal_shift, rhs = build_system(graph, 40)
    scales = np.append(0, np.logspace(-60, 60, 39))
    solution = solve(graph.adjacency, diagonal_shift, rhs * scales, tol=1e-6, depth=graph.traversal.depth).values
    assert not solution[:, 0].any()
    assert compute_energy_errors(matrix, solution[:, 1:] / scales[1:], rhs[:, 1:]).max() <= 1e-6


def test_multigrid_bounds_step_count_on_a_mesh():
    graph = generators.grid(300, 300)
    _, diagonal_shift, rhs = build_system(graph, 2)
    assert solve(graph.adjacency, diagonal_shift, rhs, tol=1e-5, depth=graph.traversal.depth).n_steps <= 25


def test_nodes_without_edges():
    diagonal_shift = np.arange(1.0, 40_001)
    solution = solve(
        sp.csr_array((len(diagonal_shift),) * 2), diagonal_shift, diagonal_shift[:, None] ** 2, tol=1e-8, depth=0
    )
    np.testing.assert_allclose(solution.values[:, 0], diagonal_shift, rtol=1e-6)


def test_system_is_reusable_for_several_right_hand_sides():
    graph = GRAPHS["ill-conditioned grid"]()
    matrix, diagonal_shift, rhs = build_system(graph, 75)
    linear_system = LinearSystem(graph.adjacency, diagonal_shift, 32, depth=graph.traversal.depth)
    for columns in (rhs[:, :70], rhs[:, 70:]):
        assert compute_energy_errors(matrix, linear_system.solve(columns, tol=1e-5).values, columns).max() <= 1e-5
