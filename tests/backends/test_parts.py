"""The CPU back end on some rows of a matrix: their own columns first, and then a halo."""

import numpy as np
import pytest
import scipy.sparse as sp

from fiedler import generators
from fiedler.backends.cpu import threads
from fiedler.backends.cpu.backend import CpuBackend

rng = np.random.default_rng(0)
HALF = sp.triu(generators.grid(12, 15).adjacency).multiply(rng.uniform(0.5, 2, (180, 180)))
ORDER = rng.permutation(180)
WEIGHTS = sp.csr_array(HALF + HALF.T)[ORDER][:, ORDER]
BACKEND = CpuBackend()


@pytest.fixture(autouse=True, params=[1, 3])
def _threads(request, monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 1)
    threads.use_threads(request.param)
    assert threads.n_threads() == request.param
    yield
    threads.use_threads(None)


@pytest.mark.parametrize("n", [0, 1, 100])
def test_product_and_restriction(n):
    part, (scale, ground, shares) = WEIGHTS[:n], rng.uniform(0.5, 2, (3, n))
    stencil, groups = BACKEND.stencil(part, scale, ground, shares, np.float64), BACKEND.aggregate(part)
    x, z, out = BACKEND.random(180, 4, np.float64, 0), BACKEND.random(n, 4, np.float64, 1), np.empty((n, 4))
    np.testing.assert_allclose(BACKEND.row_sums(part), part.sum(axis=1))
    image = (scale * part.sum(axis=1) + ground)[:, None] * x[:n] - scale[:, None] * (part @ x)
    np.testing.assert_allclose(BACKEND.product(stencil, x, 2.0, 3.0, z, 4.0, out=out), 2 * image + 3 * x[:n] + 4 * z)
    assert len(groups.labels) == n
    coarse = BACKEND.restrict(stencil, groups, shares, z, x, 0.5, out=np.empty((groups.count, 4)))
    np.testing.assert_allclose(coarse, np.eye(groups.count)[groups.labels].T * shares @ (z - image - 0.5 * x[:n]))


@pytest.mark.parametrize("part", [WEIGHTS[:1], WEIGHTS[:100], sp.csr_array((1, 1))], ids=["row", "rows", "alone"])
def test_a_backward_sweep_keeps_the_solution(part):
    n, ones = part.shape[0], np.ones(part.shape[0])
    stencil, x = BACKEND.stencil(part, ones, ones, ones, np.float64), BACKEND.random(part.shape[1], 4, np.float64, 0)
    rhs = BACKEND.product(stencil, x, 1.0, 0.5, out=np.empty((n, 4)))
    np.testing.assert_allclose(BACKEND.relax(stencil, 0.5, rhs, x, out=np.empty((n, 4))), x[:n])
    assert np.isfinite(BACKEND.relax(stencil, 0.5, rhs, out=np.full((n, 4), np.nan))).all()


def test_a_heavy_halo_edge_makes_the_others_weak():
    part = sp.csr_array(np.array([[0.0, 1, 100, 0], [1, 0, 0, 100]]))
    assert BACKEND.aggregate(part).count == 2
    assert BACKEND.aggregate(part[:, :2]).count == 1


def test_random_rows_are_those_of_the_whole_block():
    whole = BACKEND.random(50, 8, np.float32, 3)
    np.testing.assert_array_equal(BACKEND.random(20, 8, np.float32, 3, first_row=13), whole[13:33])


def test_least_neighbor():
    part, values = sp.csr_array(sp.vstack([WEIGHTS[:50], sp.csr_array((1, 180))])), ORDER.astype(np.int32) - 90
    expected = np.where(part.toarray() > 0, values, 2**31 - 1).min(axis=1)
    np.testing.assert_array_equal(BACKEND.least_neighbor(part, values), expected)


@pytest.mark.parametrize("wanted", [slice(0, 0), slice(0, 1), slice(40, 130), slice(100, None)], ids=str)
def test_assembling_some_rows(wanted):
    edges = sp.triu(WEIGHTS).tocoo()
    part = BACKEND.assemble(edges.row, edges.col, edges.data, 180, directed=False, rows=wanted)
    np.testing.assert_array_equal(part.toarray(), WEIGHTS.toarray()[wanted])


def test_long_dense_products_run_in_rounds(monkeypatch):
    monkeypatch.setattr(threads, "_ROUND", 20)
    x, mix, mass = BACKEND.random(180, 16, np.float64, 0), rng.normal(size=(16, 16)), rng.random(180)
    np.testing.assert_allclose(BACKEND.gram([x], [x], mass), x.T * mass @ x)
    np.testing.assert_allclose(BACKEND.combine([x], mix, out=np.empty_like(x)), x @ mix)


@pytest.mark.parametrize(("n", "width"), [(1, 4), (90, 16), (179, 48), (180, 32)])
def test_a_nearly_full_matrix(n, width, monkeypatch):
    monkeypatch.setattr("fiedler.backends.cpu.stencil._LEAST_FULL", 0)
    dense, (scale, ground) = np.maximum(rng.uniform(-1, 2, (n, 180)), 0), rng.uniform(0.5, 2, (2, n))
    stencil = BACKEND.stencil(sp.csr_array(dense), scale, ground, scale, np.float32)
    x, z = BACKEND.random(180, width, np.float32, 0), BACKEND.random(n, width, np.float32, 1)
    image = (scale * dense.sum(axis=1) + ground)[:, None] * x[:n] - scale[:, None] * (dense @ x)
    expected = 2 * image + 3 * x[:n] + 4 * z
    assert stencil.storage.full is not None
    np.testing.assert_allclose(BACKEND.product(stencil, x, 2.0, 3.0, z, 4.0, out=z), expected, atol=1e-3)
