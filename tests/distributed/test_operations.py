"""The back-end contract on one, two and three workers, against the same operations in one process."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

from fiedler import Graph, generators
from fiedler.backends import on_device
from fiedler.backends.dask import assembly
from fiedler.backends.dask.backend import DaskBackend, spread
from fiedler.backends.dask.slabs import restricted
from fiedler.backends.dask.team import Each, Team
from fiedler.backends.resident import published
from fiedler.backends.small import SmallBackend

N = 333
rng = np.random.default_rng(0)
HALF = sp.triu(sp.random_array((N, N), density=0.008, rng=rng), 1)
WEIGHTS = sp.csr_array(HALF + HALF.T)
SCALE, GROUND, MASS = rng.uniform(0.5, 2, (3, N))
HOST = SmallBackend()


def dense(matrix):
    return matrix.backend.host_matrix(matrix).toarray()


def check_block_operations(matrix, dtype):
    backend, width = matrix.backend, 8
    b, mix = np.linspace(-1, 1, width), np.cos(np.arange(2 * width**2)).reshape(-1, width)
    blocks = [backend.random(N, width, dtype, seed) for seed in range(3)]
    results = []
    for owner, weights, (x, y, z) in [
        (HOST, WEIGHTS, [np.asarray(b, float) for b in blocks]),
        (backend, matrix, blocks),
    ]:
        stencil, out = owner.stencil(weights, SCALE, GROUND, MASS, dtype), owner.empty(N, width, x.dtype)
        factor = owner.factorize(weights, SCALE, SCALE * WEIGHTS.sum(axis=1) + GROUND)
        results.append(
            [
                np.array(owner.product(stencil, x, 2.0, b, z, -3.0, out=out)),
                owner.gram([x, y, z], [y, z], stencil.mass),
                owner.column_dots(x, y, stencil.mass),
                np.array(owner.add_columns(b, x, 2.0, y, out=out)),
                np.array(owner.solve_factored(factor, x, out=out)),
                np.array(owner.copy_columns(x, owner.empty(N, 4, np.float64), 2)),
                np.array(owner.combine([x, y], mix, z, out=x)),
                np.array(owner.scale_rows(MASS, y)),
            ]
        )
    for expected, got in zip(*results, strict=True):
        np.testing.assert_allclose(got, expected, atol=100 * np.finfo(dtype).eps * np.abs(expected).max())


def check_setup_operations(matrix):
    backend, nodes, labels = matrix.backend, rng.permutation(N)[:200], rng.integers(40, size=N)
    np.testing.assert_allclose(backend.row_sums(matrix), WEIGHTS.sum(axis=1))
    np.testing.assert_allclose(-matrix @ MASS, -WEIGHTS @ MASS)
    for chosen in (nodes, np.sort(nodes)):
        np.testing.assert_array_equal(
            dense(backend.restrict_to(matrix, chosen)), WEIGHTS.toarray()[np.ix_(chosen, chosen)]
        )
    np.testing.assert_allclose(dense(backend.merged(matrix, labels, 40)), HOST.merged(WEIGHTS, labels, 40).toarray())
    groups = backend.aggregate(matrix)
    np.testing.assert_allclose(
        dense(backend.contract(matrix, groups)), HOST.merged(WEIGHTS, groups.labels, groups.count).toarray()
    )
    found = backend.traverse(matrix)
    np.testing.assert_array_equal(
        found.labels, np.unique(first_nodes(HOST.traverse(WEIGHTS).labels), return_inverse=True)[1]
    )
    assert sorted(found.order) == list(range(N))
    assert (np.diff(found.labels[found.order]) >= 0).all()


def first_nodes(labels):
    return np.unique(labels, return_index=True)[1][labels]


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_the_contract(clusters, workers):
    matrix = spread(WEIGHTS, clusters(workers))
    assert len(matrix.backend.parts) == workers
    check_block_operations(matrix, np.float32)
    check_block_operations(matrix, np.float64)
    check_setup_operations(matrix)


def test_an_empty_partition(client):
    everywhere = spread(WEIGHTS)
    matrix = restricted(everywhere, np.arange(N), everywhere.backend.with_cuts([0, 100, 100, N]))
    assert matrix.backend.parts == [0, 2]
    check_block_operations(matrix, np.float64)
    check_setup_operations(matrix)


def test_a_product_fetches_a_large_halo_a_few_columns_at_a_time(client, monkeypatch):
    monkeypatch.setattr("fiedler.backends.dask.backend._LARGE_HALO", 0)
    weights, ones, b = generators.complete(90).adjacency, np.ones(90), np.linspace(-1, 1, 16)
    matrix = replace(spread(weights), n_halo=1000)  # three workers can have a halo of at most twice their rows
    backend, stencil = matrix.backend, matrix.backend.stencil(matrix, ones, ones, ones, np.float64)
    x, z = (backend.random(90, 16, np.float64, seed) for seed in range(2))
    x0, z0, before = np.asarray(x), np.asarray(z), backend.team.crew.n_tasks
    backend.product(stencil, x, 2.0, b, z, -3.0, out=z)
    assert backend.team.crew.n_tasks - before == 2 * 9
    np.testing.assert_allclose(np.asarray(z), 2 * (90 * x0 - weights @ x0) + b * x0 - 3 * z0)


def test_parts_are_balanced_by_edges_and_read_only_their_neighbours(client):
    graph = Graph(sp.block_diag([generators.grid(30, 100).adjacency, generators.complete(120).adjacency]))
    matrix = graph.distributed().weights
    work = np.add.reduceat(graph.n_links + 4, matrix.backend.cuts[:-1])
    assert work.max() < 1.02 * work.mean()
    line = generators.path(300).distributed().weights
    assert (line.n_halo, line.routes) == (4, {0: [1], 1: [0, 2], 2: [1]})


@pytest.mark.parametrize("directed", [False, True])
def test_assemble_counts_repeats_as_one_process_does(client, directed):
    ends = (rng.zipf(1.3, (2, 3000)) % 100).astype(np.int32)
    weights, team = rng.random(3000), Team(client)
    weights[1000:1500] = 1
    shares = [
        [assembly.Edges(ends[:, :1000], weights[:1000]), assembly.Edges(ends[:, 1000:1500], None)],
        [],
        [assembly.Edges(ends[:, 1500:], weights[1500:])],
    ]
    matrix = assembly.assemble(DaskBackend.even(team, 102), team.run(list, Each(shares)), directed=directed)
    graph = Graph.trusted(matrix, directed)
    is_edge = ends[0] != ends[1]
    expected = Graph.trusted(HOST.assemble(*ends[:, is_edge], weights[is_edge], 102, directed=directed), directed)
    np.testing.assert_allclose(dense(matrix), expected.adjacency.toarray())
    np.testing.assert_allclose(dense(graph.undirected().weights), expected.undirected().adjacency.toarray())
    assert HOST.clean_copy(graph.undirected().gathered().adjacency) is not None


def test_symmetrize(client):
    indices, weights = np.array([(i + 1 + rng.permutation(29)[:5]) % 30 for i in range(30)]), rng.random((30, 5))
    lists = spread(indices)
    matrix = lists.backend.symmetrize(lists, lists.backend.adopt(weights), mutual=1.0, union=0.05)
    np.testing.assert_array_equal(dense(matrix), HOST.symmetrize(indices, weights, mutual=1.0, union=0.05).toarray())


def test_depth_and_hops(client):
    line, net = generators.path(2000).distributed(), generators.block_model([500, 500], 0.02, 0.001)
    assert line.traversal.depth == 1998
    # Its order leaves few edges between the thirds.
    thirds = np.argsort(line.traversal.order) * 3 // 2000
    assert np.count_nonzero(np.diff(thirds)) < 20
    sources = np.array([3, 700])
    on = net.distributed()
    assert on.backend.median_hops(on.weights, sources) == HOST.median_hops(net.adjacency, sources)


def test_resident_arrays_act_as_numpy(client):
    plain, rows = rng.normal(size=(50, 4)), rng.permutation(50)[:20]

    def program(x):
        y = np.where(x > 0, x, 0) * np.arange(4) + plain
        y[rows, 1:3] = x[np.sort(rows)][:, :2] @ plain[:2, :2]
        y[rows[:5]] = 0
        y[:, 3] = x.argmax(axis=1)
        y /= np.einsum("ij,ij->i", x, x)[:, None]
        return np.hstack([y, x[::-1]]), MASS[:50] @ y, y.max(axis=0), np.einsum("ij,ij->", x, y), y[rows, 2]

    results = program(on_device(da.from_array(plain, chunks=(7, 3)), None))
    assert isinstance(published(results[0]), da.Array)
    for got, expected in zip(results, program(plain), strict=True):
        np.testing.assert_allclose(np.asarray(published(got)), expected)
