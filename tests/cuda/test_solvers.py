"""The solver grid and the accuracy contract, on the CUDA back end."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

import fiedler
from fiedler import generators
from fiedler.graph.spectrum import as_pencil
from fiedler.linalg import cg
from tests.awkward import awkward_problem, check_contract
from tests.contracts import check_cycle

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("method", ["dense", "chebyshev", "multilevel", "direct"])
@pytest.mark.parametrize("laplacian", ["symmetric", "random_walk", "combinatorial", "adjacency"])
@pytest.mark.parametrize(("which", "tol"), [("lowest", 1e-4), ("lowest", 1e-10), ("highest", 1e-4)])
def test_every_method_meets_the_contract(method, laplacian, which, tol):
    graph = generators.block_model([100, 100, 150], 0.08, 0.004, propensities=np.linspace(1, 4, 350))
    check_contract(graph, 6, device="cuda", laplacian=laplacian, which=which, tol=tol, method=method)


@pytest.mark.parametrize("seed", [*range(8), *range(9, 13)])
def test_awkward_graphs(seed):
    graph, k, options = awkward_problem(seed)
    check_contract(graph, k, device="cuda", **options)


def test_a_shuffled_grid_takes_few_steps_and_repeats_its_bits(caplog):
    graph = generators.grid(110, 190).subgraph(np.random.default_rng(0).permutation(20_900)).to("cuda")
    with caplog.at_level("DEBUG", "fiedler"):
        found = fiedler.spectrum(graph, 4, laplacian="combinatorial")
    sides = [2 - 2 * np.cos(np.pi * np.arange(4) / side) for side in (110, 190)]
    np.testing.assert_allclose(found.values, np.sort(np.add.outer(*sides), axis=None)[:4], rtol=1e-4, atol=8e-13)
    assert found.method == "multilevel"
    assert 0 < caplog.text.count("LOBPCG step") <= 10
    np.testing.assert_array_equal(found.vectors, fiedler.spectrum(graph, 4, laplacian="combinatorial").vectors)


@pytest.mark.parametrize("graph", [generators.grid(24, 30), generators.path(1200), generators.random_regular(720, 3)])
def test_the_cycle_is_a_good_symmetric_preconditioner(graph):
    check_cycle(as_pencil(graph.to("cuda"), "symmetric")[0])


@pytest.mark.parametrize("preconditioner", ["diagonal", "multilevel", "direct"])
@pytest.mark.parametrize("n_columns", [1, 35])
def test_linear_systems(backend, preconditioner, n_columns):
    graph, rng = generators.grid(25, 30), np.random.default_rng(0)
    ground, rhs = 1.0 * (rng.random(750) < 0.02), rng.normal(size=(750, n_columns))
    weights = backend.adopt_matrix(graph.adjacency)
    found = cg.solve(weights, ground, backend.adopt(rhs), tol=1e-9, depth=53, preconditioner=preconditioner)
    truth = spsolve(sp.csc_array(fiedler.laplacian(graph, "combinatorial") + sp.diags_array(ground)), rhs)
    np.testing.assert_allclose(found.values, truth.reshape(750, -1), atol=1e-6)
