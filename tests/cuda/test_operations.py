"""The contract that every back end keeps, against plain NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import csgraph

from fiedler import generators
from fiedler.backends.protocol import Coarsening, Holder, Tallying
from fiedler.backends.small import SmallBackend
from tests.contracts import check_faults_are_spotted

N = 333
HOST = SmallBackend()
SCALE, GROUND, MASS = np.random.default_rng(0).uniform(0.5, 2, (3, N))


def symmetric(density, *, hubs=0):
    rng = np.random.default_rng(0)
    dense = rng.random((N, N)) * (rng.random((N, N)) < density)
    dense[:hubs] = rng.random((hubs, N)) * (np.arange(N) < np.linspace(125, N, hubs)[:, None])
    return sp.csr_array(np.triu(dense, 1) + np.triu(dense, 1).T)


SCATTERED, WITH_HUBS, EMPTY = symmetric(0.005), symmetric(0.01, hubs=20), symmetric(0)
MATRICES = pytest.mark.parametrize("weights", [SCATTERED, WITH_HUBS, EMPTY], ids=["scattered", "hubs", "empty"])


def same_matrix(backend, found, expected):
    fetched = backend.host_matrix(found)
    assert fetched.has_canonical_format
    assert fetched.data.all()
    np.testing.assert_allclose(fetched.toarray(), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("dtype", "width"), [*((dtype, width) for dtype in ("f4", "f8") for width in (4, 16, 48)), ("f8", 3), ("f4", 80)]
)
def test_block_operations(backend, dtype, width):
    def same(got, expected):
        np.testing.assert_allclose(got, expected, atol=100 * np.finfo(dtype).eps * np.abs(expected).max())

    stencil = backend.stencil(backend.adopt_matrix(WITH_HUBS), SCALE, GROUND, MASS, dtype)
    x, y, z = (backend.random(N, width, dtype, seed) for seed in range(3))
    x64, y64, z64 = (np.asarray(block, float) for block in (x, y, z))
    out, b = backend.empty(N, width, dtype), np.linspace(-1, 1, width)
    mix = np.cos(np.arange(2 * width**2)).reshape(width, -1).T
    matrix = SCALE[:, None] * csgraph.laplacian(WITH_HUBS).toarray() + np.diag(GROUND)

    same(backend.product(stencil, x, 2.0, b, z, -3.0, out=out), 2 * matrix @ x64 + b * x64 - 3 * z64)
    same(backend.product(stencil, x, 1, 2, out=out), matrix @ x64 + 2 * x64)
    same(backend.gram([x, y, z], [y, z], stencil.mass), np.c_[x64, y64, z64].T * MASS @ np.c_[y64, z64])
    same(backend.column_dots(x, y, stencil.mass), MASS @ (x64 * y64))
    same(backend.add_columns(b, x, 2.0, y, out=out), b * x64 + 2 * y64)
    narrow = backend.copy_columns(x, backend.empty(N, min(width, 4), dtype))
    same(backend.gram([y, narrow], [narrow], stencil.mass), np.c_[y64, x64[:, :4]].T * MASS @ x64[:, :4])
    same(backend.combine([x, y], mix, z, out=x), np.c_[x64, y64] @ mix + z64)
    same(backend.product(stencil, y, 1.0, 0.0, z, 1.0, out=z), matrix @ y64 + z64)
    same(backend.scale_rows(MASS, y), MASS[:, None] * y64)


def test_no_operation_is_missing(backend):
    wanted = {name for protocol in (Holder, Coarsening, Tallying) for name in dir(protocol) if name[0] != "_"}
    assert wanted <= set(dir(backend))


def test_the_product_of_a_constant_is_exactly_zero(backend):
    stencil = backend.stencil(backend.adopt_matrix(WITH_HUBS), SCALE, 0 * GROUND, MASS, np.float32)
    x, out = (backend.adopt(np.full((N, 4), 1 / 3, np.float32)) for _ in range(2))
    assert not np.asarray(backend.product(stencil, x, 1.0, 0.0, out=out)).any()


def test_random_blocks(backend):
    block = np.asarray(backend.random(20_000, 8, np.float64, 1))
    np.testing.assert_allclose(block.T @ block / len(block), np.eye(8) / 3, atol=0.01)
    np.testing.assert_array_equal(block, backend.random(20_000, 8, np.float64, 1))
    assert abs(block.mean()) < 0.01


def test_clean_copy_spots_each_fault(backend):
    same_matrix(backend, backend.clean_copy(SCATTERED), SCATTERED.toarray())
    check_faults_are_spotted(backend, SCATTERED)


@pytest.mark.parametrize(("mutual", "union"), [(1, 0), (0, 0.5), (1, 0.02), (-1, 1)])
def test_symmetrize(backend, mutual, union):
    rng = np.random.default_rng(0)
    lists = np.array([(i + 1 + rng.permutation(29)[:5]) % 30 for i in range(30)]), rng.random((30, 5))
    found = backend.symmetrize(*map(backend.adopt, lists), mutual=mutual, union=union)
    same_matrix(backend, found, HOST.symmetrize(*lists, mutual=mutual, union=union).toarray())


@MATRICES
def test_operations_on_matrices(backend, weights):
    matrix, dense, rng = backend.adopt_matrix(weights), weights.toarray(), np.random.default_rng(0)
    np.testing.assert_allclose(backend.row_sums(matrix), dense.sum(axis=1))
    np.testing.assert_allclose(matrix @ MASS, dense @ MASS)
    np.testing.assert_allclose(matrix @ backend.adopt(dense[:, :5]), dense @ dense[:, :5])
    same_matrix(backend, backend.reweighted(lambda part: part.data * (part.data > 0.5), matrix), dense * (dense > 0.5))
    same_matrix(backend, backend.mean_with_transpose(backend.adopt_matrix(sp.triu(weights, format="csr"))), dense / 2)
    for nodes in (rng.permutation(N), rng.permutation(N)[:100]):
        same_matrix(backend, backend.restrict_to(matrix, nodes), dense[nodes][:, nodes])


@MATRICES
def test_traverse(backend, weights):
    found, (count, labels) = backend.traverse(backend.adopt_matrix(weights)), csgraph.connected_components(weights)
    np.testing.assert_array_equal(found.labels, labels)
    firsts = np.unique(labels, return_index=True)[1]
    depths = csgraph.dijkstra(weights, indices=firsts, unweighted=True, min_only=True)
    np.testing.assert_array_equal(found.order, np.lexsort((depths, labels)))
    assert (found.depth, found.labels.max()) == (depths.max(), count - 1)


def test_traverse_goes_deep(backend):
    assert backend.traverse(backend.adopt_matrix(generators.path(300).adjacency)).depth == 299


def test_export(backend):
    x, rows = np.random.default_rng(0).normal(size=(N, 8)), np.random.default_rng(1).permutation(N)
    found, expected = backend.zeros(N, 5), np.zeros((N, 5))
    backend.export(backend.adopt(x), 5, MASS, rows, found)
    HOST.export(x, 5, MASS, rows, expected)
    np.testing.assert_array_equal(found, expected)


def test_assign_and_group_sums(backend):
    points, centers = np.random.default_rng(0).normal(size=(N, 5)), np.random.default_rng(1).normal(size=(19, 5))
    squared = ((points[:, None] - centers) ** 2).sum(axis=2)
    labels, distances = backend.assign(backend.adopt(points), centers)
    np.testing.assert_array_equal(labels, squared.argmin(axis=1))
    np.testing.assert_allclose(distances, squared.min(axis=1))
    sums = backend.group_sums(backend.adopt(points), labels // 10, 3, MASS)
    np.testing.assert_allclose(sums, np.eye(3)[labels // 10].T * MASS @ points)


@MATRICES
def test_contract(backend, weights):
    groups = backend.aggregate(matrix := backend.adopt_matrix(weights))
    members = np.eye(groups.count)[groups.labels]
    between = members.T @ weights @ members
    same_matrix(backend, backend.contract(matrix, groups), between - np.diag(np.diag(between)))
    assert members.any(axis=0).all()


@MATRICES
def test_tallies(backend, weights):
    matrix, labels = backend.adopt_matrix(weights), np.arange(N) % 7
    members = np.eye(7)[labels]
    between = members.T * MASS @ weights @ members * (1 - np.eye(7))
    np.testing.assert_allclose(backend.weights_between(matrix, labels, 7, MASS).toarray(), between)
    same_matrix(backend, backend.merged(matrix, labels, 7), HOST.merged(weights, labels, 7).toarray())
    votes = weights @ members + members * MASS[:, None] / 4
    np.testing.assert_array_equal(backend.vote(matrix, labels, MASS / 4), votes.argmax(axis=1))
    sources = np.arange(0, N, 5)
    assert backend.median_hops(matrix, sources) == HOST.median_hops(weights, sources)


def test_groups_hide_no_bottleneck(backend):
    weights = generators.path(1000).adjacency.tolil()
    weights[499, 500] = weights[500, 499] = 1e-6
    groups = backend.aggregate(backend.adopt_matrix(weights.tocsr()))
    assert groups.labels[499] != groups.labels[500]
    assert set(np.diff(groups.labels)) == {0, 1}
    assert groups.count <= 400
