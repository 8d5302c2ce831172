import numpy as np
import pytest
import scipy.sparse as sp

from fiedler import Graph, generators
from fiedler.backends.factor import count_negative
from fiedler.graph.spectrum import as_pencil
from fiedler.linalg.eigen.convergence import StoppingCriterion
from fiedler.linalg.eigen.lanczos import solve_lanczos
from tests.awkward import check_contract, with_edges


def build_spider(n_legs, length):
    """Join paths at one endpoint. Eigenvectors that are 0 at the centre have multiplicity n_legs - 1."""
    paths = sp.block_diag([sp.csr_array((1, 1))] + [generators.path(length).adjacency] * n_legs)
    return Graph(with_edges(paths, 1 + length * np.arange(n_legs), np.zeros(n_legs, int), 1.0))


@pytest.mark.parametrize("tol", [1e-3, 1e-9])
@pytest.mark.parametrize("tau", [0.0, 0.01])
def test_a_grid_is_certified(tol, tau):
    pencil = as_pencil(generators.grid(30, 30), "combinatorial", tau=tau)[0]
    result = solve_lanczos(pencil, StoppingCriterion(20, tol), 1e-4, 0)
    side = 2 - 2 * np.cos(np.pi * np.arange(30) / 30)
    expected = np.sort(np.add.outer(side, side), axis=None)[:20] + tau
    np.testing.assert_allclose(result.values * pencil.upper, expected, rtol=tol, atol=1e-13)


@pytest.mark.parametrize("n_legs", [5, 6, 9, 14, 30])
def test_multiplicity_above_block_size_skips_no_eigenvalue(n_legs):
    check_contract(build_spider(n_legs, 600 // n_legs), 16, method="direct")


def test_inertia_count():
    laplacian = as_pencil(generators.cycle(12), "combinatorial")[0]
    assert [count_negative(laplacian.symmetric_form(-threshold)) for threshold in (-0.1, 0.03, 0.6, 1.1)] == [
        0,
        1,
        7,
        12,
    ]
    assert count_negative(sp.csr_array([[0.0, 1.0], [1.0, 0.0]])) == -1
