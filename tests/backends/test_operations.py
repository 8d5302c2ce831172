"""The contract that every back end keeps, against plain NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph

from fiedler import generators
from fiedler.backends.cpu import threads
from fiedler.backends.cpu.backend import CpuBackend
from fiedler.backends.small import SmallBackend
from tests.contracts import check_faults_are_spotted

N = 333
rng = np.random.default_rng(0)
HALF = sp.random_array((N, N), density=0.005, rng=rng, format="csr")
WEIGHTS = sp.csr_array(sp.triu(HALF, 1) + sp.triu(HALF, 1).T)
SCALE, GROUND, MASS = rng.uniform(0.5, 2, (3, N))


@pytest.fixture(params=[SmallBackend, CpuBackend])
def backend(request, monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 1)
    return request.param()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [4, 8, 16, 48, 64])
def test_block_operations(backend, dtype, width):
    def same(got, expected):
        np.testing.assert_allclose(got, expected, atol=100 * np.finfo(dtype).eps * np.abs(expected).max())

    stencil = backend.stencil(WEIGHTS, SCALE, GROUND, MASS, dtype)
    x, y, z = (backend.random(N, width, dtype, seed) for seed in range(3))
    x64, y64, z64 = (block.astype(float) for block in (x, y, z))
    out, b, mix = backend.empty(N, width, dtype), np.linspace(-1, 1, width), np.cos(np.arange(2 * width**2))
    matrix = SCALE[:, None] * csgraph.laplacian(WEIGHTS).toarray() + np.diag(GROUND)

    same(backend.product(stencil, x, 2.0, b, z, -3.0, out=out), 2 * matrix @ x64 + b * x64 - 3 * z64)
    same(backend.gram([x, y, z], [y, z], stencil.mass), np.c_[x64, y64, z64].T * MASS @ np.c_[y64, z64])
    same(backend.column_dots(x, y, stencil.mass), MASS @ (x64 * y64))
    same(backend.add_columns(b, x, 2.0, y, out=out), b * x64 + 2 * y64)
    same(backend.copy_columns(x, backend.empty(N, 4, np.float64)), x64[:, :4])
    same(backend.combine([x, y], mix.reshape(-1, width), z, out=x), np.c_[x64, y64] @ mix.reshape(-1, width) + z64)
    same(backend.scale_rows(MASS, y), MASS[:, None] * y64)


def test_random_blocks(backend):
    block = backend.random(20_000, 8, np.float64, 1)
    np.testing.assert_allclose(block.T @ block / len(block), np.eye(8) / 3, atol=0.01)
    np.testing.assert_array_equal(block, backend.random(20_000, 8, np.float64, 1))
    assert abs(block.mean()) < 0.01


def test_clean_copy_spots_each_fault(backend):
    assert (backend.clean_copy(WEIGHTS) != WEIGHTS).nnz == 0
    check_faults_are_spotted(backend, WEIGHTS)


@pytest.mark.parametrize(("mutual", "union"), [(1, 0), (0, 0.5), (1, 0.02)])
def test_symmetrize(backend, mutual, union):
    indices = np.array([(i + 1 + rng.permutation(29)[:5]) % 30 for i in range(30)])
    weights, one_way = rng.random((30, 5)), np.zeros((30, 30))
    np.put_along_axis(one_way, indices, weights, axis=1)
    result = backend.symmetrize(indices, weights, mutual=mutual, union=union)
    np.testing.assert_allclose(result.toarray(), mutual * np.sqrt(one_way * one_way.T) + union * (one_way + one_way.T))
    assert backend.clean_copy(result) is not None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_assemble(backend, weighted, directed):
    sources = rng.zipf(1.3, 3000) % 100
    targets, weights = (sources + rng.integers(1, 100, 3000)) % 100, rng.random(3000) if weighted else None
    arcs = np.bincount(102 * sources + targets, weights, 102**2).reshape(102, 102)
    expected = arcs if directed else (arcs + arcs.T) / np.maximum(np.sign(arcs) + np.sign(arcs.T), 1)
    result = backend.assemble(sources.astype(np.int32), targets.astype(np.int32), weights, 102, directed=directed)
    np.testing.assert_allclose(result.toarray(), expected)
    assert result.has_canonical_format
    assert directed or backend.clean_copy(result) is not None


def test_traverse(backend):
    found, (count, labels) = backend.traverse(WEIGHTS), csgraph.connected_components(WEIGHTS)
    assert len(set(zip(found.labels, labels, strict=True))) == count == found.labels.max() + 1
    assert sorted(found.order) == list(range(N))
    assert (np.diff(found.labels[found.order]) >= 0).all()
    assert backend.traverse(generators.path(100).adjacency).depth in (98, 99)


def test_traverse_an_expander_and_its_neighbours(backend):
    pieces = [generators.path(7), generators.random_regular(3000, 20), generators.star(500), generators.path(5)]
    weights = sp.block_diag([piece.adjacency for piece in pieces], format="csr")
    found = backend.traverse(weights)
    np.testing.assert_array_equal(found.labels, np.repeat(np.arange(4), [7, 3000, 500, 5]))
    assert sorted(found.order) == list(range(3512))
    if isinstance(backend, CpuBackend):
        assert (np.diff(csgraph.shortest_path(weights, indices=7)[found.order[7:3007]]) >= 0).all()


@pytest.mark.parametrize(("dtype", "width"), [(np.float32, 16), (np.float64, 16), (np.float64, 48)])
def test_solve_factored_in_place(backend, dtype, width):
    diagonal, x = SCALE * WEIGHTS.sum(axis=1) + GROUND, backend.random(N, width, dtype, 0)
    expected = np.linalg.solve(np.diag(diagonal) - SCALE[:, None] * WEIGHTS.toarray(), x)
    backend.solve_factored(backend.factorize(WEIGHTS, SCALE, diagonal), x, out=x)
    np.testing.assert_allclose(x, expected, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("weights", [WEIGHTS, 3 * WEIGHTS.sign(), 1e-200 * WEIGHTS], ids=["mixed", "equal", "tiny"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sweeps_are_gauss_seidel(weights, dtype, monkeypatch):
    monkeypatch.setattr("fiedler.backends.cpu.stencil._CACHE_BYTES", 0)  # fetch ahead, as on a large graph
    backend, scale = CpuBackend(), SCALE / weights.max()
    stencil, rhs = backend.stencil(weights, scale, GROUND, MASS, dtype), backend.random(N, 16, dtype, 0)
    matrix = scale[:, None] * csgraph.laplacian(weights).toarray() + np.diag(GROUND + 0.5)
    forward = backend.relax(stencil, 0.5, rhs, out=np.empty_like(rhs))
    np.testing.assert_allclose(forward, np.linalg.solve(np.tril(matrix), rhs), atol=100 * np.finfo(dtype).eps)
    expected = forward + np.linalg.solve(np.triu(matrix), rhs - matrix @ forward)
    np.testing.assert_allclose(
        backend.relax(stencil, 0.5, rhs, forward, out=rhs), expected, atol=100 * np.finfo(dtype).eps
    )


def test_restrict_to(backend):
    for nodes in (rng.permutation(N), rng.permutation(N)[:100]):
        np.testing.assert_array_equal(backend.restrict_to(WEIGHTS, nodes).toarray(), WEIGHTS.toarray()[nodes][:, nodes])


def test_assign_and_group_sums(backend):
    points, centers = rng.normal(size=(N, 5)), rng.normal(size=(19, 5))
    squared = ((points[:, None] - centers) ** 2).sum(axis=2)
    labels, distances = backend.assign(points, centers)
    np.testing.assert_array_equal(labels, squared.argmin(axis=1))
    np.testing.assert_allclose(distances, squared.min(axis=1))
    np.testing.assert_allclose(backend.group_sums(points, labels, 19, MASS), np.eye(19)[labels].T * MASS @ points)


def test_groups_contract_and_hide_no_bottleneck():
    weights = generators.path(1000).adjacency.tolil()
    weights[499, 500] = weights[500, 499] = 1e-6
    weights, backend = weights.tocsr(), CpuBackend()
    groups = backend.aggregate(weights)
    members = np.eye(groups.count)[groups.labels]
    between = members.T @ weights @ members
    np.testing.assert_allclose(backend.contract(weights, groups).toarray(), between - np.diag(np.diag(between)))
    assert groups.labels[499] != groups.labels[500]
    assert groups.count <= 500
