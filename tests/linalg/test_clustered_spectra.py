"""Eigenvalues inside a cluster that is far from 0 and wider than the solver's block."""

import numpy as np
import pytest
import scipy.sparse as sp

from fiedler import Graph, generators, spectrum
from fiedler.graph.spectrum import as_pencil
from fiedler.linalg.eigen import fallback
from fiedler.linalg.eigen.convergence import StoppingCriterion
from fiedler.linalg.eigen.initialization import create_initial_block
from fiedler.linalg.eigen.slicing import slice_spectrum
from fiedler.linalg.eigen.subspace import iterate_subspace
from tests.awkward import with_edges

N_NODES = 21_000  # too many for the dense fallback


def build_wheel(n_rim):
    spokes = np.ones((1, n_rim))
    return Graph(sp.block_array([[None, spokes], [spokes.T, generators.cycle(n_rim).adjacency]]))


def build_lollipop(n_clique, n_path):
    blocks = [generators.complete(n_clique).adjacency, generators.path(n_path).adjacency]
    return Graph(with_edges(sp.block_diag(blocks), [n_clique - 1], [n_clique], 1.0))


@pytest.mark.parametrize("can_slice", [True, False])
def test_highest_eigenvalue_of_a_product_with_a_cycle(monkeypatch, can_slice):
    monkeypatch.setattr(fallback, "_can_slice", lambda _: can_slice)
    graph = Graph(sp.kronsum(generators.cycle(N_NODES // 10).adjacency, generators.complete(10).adjacency))
    assert spectrum(graph, 1, which="highest").values[0] == pytest.approx(14 / 11, rel=1e-4)


def test_lowest_adjacency_eigenvalues_of_a_lollipop():
    values = spectrum(build_lollipop(50, N_NODES), 3, laplacian="adjacency").values
    np.testing.assert_allclose(values, -2, rtol=1e-4)


def test_cluster_above_the_null_vector_of_a_wheel():
    expected = [0, *(3 - 2 * np.cos(2 * np.pi * np.array([1, 1]) / N_NODES))]
    values = spectrum(build_wheel(N_NODES), 3, laplacian="combinatorial").values
    np.testing.assert_allclose(values, expected, rtol=1e-4)


@pytest.mark.parametrize("tol", [1e-4, 1e-10])
@pytest.mark.parametrize("graph", [build_wheel(400), build_lollipop(20, 400)])
def test_slicing_matches_a_dense_solve_from_noise(graph, tol):
    pencil = as_pencil(graph, "combinatorial")[0]
    result = slice_spectrum(pencil, create_initial_block(pencil, 8, np.float64, None, 0), StoppingCriterion(4, tol))
    assert result.converged
    expected = np.linalg.eigvalsh(pencil.symmetric_form().toarray())[:4]
    np.testing.assert_allclose(result.values[:4], expected, rtol=tol, atol=1e-13)


def test_gap_free_filter_finds_an_eigenvalue_just_below_a_cluster():
    # One heavier edge splits a localised eigenvector off the top of a cycle's spectrum, by 4 times the tolerance.
    graph = Graph(with_edges(generators.cycle(2000).adjacency, [0], [1], 0.02))
    pencil, origin, _ = as_pencil(graph, "combinatorial", "highest")
    criterion = StoppingCriterion(1, 1e-4, origin / pencil.upper)
    noise = create_initial_block(pencil, 4, np.float64, None, 0)
    result = iterate_subspace(pencil, noise, criterion, min_value=0, gap_free=True)
    assert result.converged
    assert origin - pencil.upper * result.values[0] == pytest.approx(4 * 1.02**2 / 1.04, rel=1e-4)
