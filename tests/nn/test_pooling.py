import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

pytest.importorskip("torch")

import torch

from benchmarks.convolution_accuracy import family_accuracy, min_cut_clusters
from fiedler import Graph, generators, nn


@pytest.mark.parametrize("reduce", ["mean", "sum", "max"])
def test_readout(reduce):
    x = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    batch = torch.tensor([3, 0, 3, 1, 0, 3])
    function = {"mean": torch.mean, "sum": torch.sum, "max": torch.amax}[reduce]
    expected = [function(x[batch == g], dim=0) if g != 2 else x.new_zeros(3) for g in range(4)]
    torch.testing.assert_close(nn.readout(x, batch, reduce=reduce), torch.stack(expected))
    torch.testing.assert_close(nn.readout(x, reduce=reduce), function(x, dim=0, keepdim=True))
    assert torch.autograd.gradcheck(lambda x: nn.readout(x, batch, reduce=reduce), x)
    with pytest.raises(ValueError, match="each of the 6 nodes"):
        nn.readout(x, batch[1:], reduce=reduce)


def test_hierarchy_pooling_contracts_connected_groups(random_graph):
    graph, batch = nn.batch_graphs([random_graph(40, degree=2), Graph([[0]]), generators.grid(6, 7)])
    x = torch.randn(graph.n_nodes, 2, dtype=torch.float64)
    pooled = nn.HierarchyPool(reduce="sum")(x, graph, batch)
    members = np.eye(pooled.graph.n_nodes)[pooled.groups]
    between = members.T @ graph.adjacency @ members
    assert pooled.graph.n_nodes < graph.n_nodes / 2
    np.testing.assert_allclose(pooled.graph.adjacency.toarray(), between - np.diag(np.diag(between)))
    np.testing.assert_allclose(pooled.x, members.T @ x.numpy())
    assert torch.equal(pooled.batch[pooled.groups], batch)
    assert all(graph.subgraph(column > 0).n_components == 1 for column in members.T)


def test_hierarchy_pooling_ends_at_a_node_for_each_component():
    graph, batch = nn.batch_graphs([generators.path(20), generators.cycle(9)])
    x = torch.ones(29, 1)
    for _ in range(6):
        x, graph, batch, _ = nn.HierarchyPool(reduce="sum")(x, graph, batch)
    assert (x.flatten().tolist(), batch.tolist()) == ([20, 9], [0, 1])


def test_pooling_tells_families_of_regular_graphs_apart():
    assert family_accuracy(7, levels=2, count=15, epochs=80) > 85


def test_min_cut_matches_pytorch_geometric(geometric, implementation, random_graph):
    graph, batch = nn.batch_graphs([random_graph(9), random_graph(14)])
    pool = nn.MinCutPool(4, 3).double()
    x = torch.randn(23, 4, dtype=torch.float64, requires_grad=True)
    arcs = graph.adjacency.tocoo()
    weights = torch.tensor(arcs.data / np.sqrt(graph.degrees[arcs.row] * graph.degrees[arcs.col]))
    dense = geometric.utils.to_dense_adj(torch.tensor(np.array(arcs.coords), dtype=torch.int64), batch, weights)
    padded, mask = geometric.utils.to_dense_batch(x, batch)
    expected = geometric.nn.dense_mincut_pool(padded, dense, padded @ pool.scores.weight + pool.scores.bias, mask)
    actual = pool(x, graph, batch)[:4]
    torch.testing.assert_close(actual, expected)
    gradients = (torch.autograd.grad(sum(tensor.square().sum() for tensor in side), x) for side in (actual, expected))
    torch.testing.assert_close(*gradients)
    order = np.random.default_rng(0).permutation(23)
    torch.testing.assert_close(pool(x[order], graph.subgraph(order), batch[order])[:4], actual)
    torch.testing.assert_close(pool(x[:9], random_graph(9)).adjacency, actual[1][:1])


@pytest.mark.parametrize("k", [1, 3])
def test_min_cut_without_edges_has_finite_gradients(k):
    x = torch.randn(4, 2, requires_grad=True)
    sum(tensor.sum() for tensor in nn.MinCutPool(2, k)(x, Graph(np.zeros((4, 4))))).backward()
    assert x.grad.isfinite().all()


def test_min_cut_on_a_graph_whose_square_would_not_fit():
    x = torch.randn(300_000, 2, requires_grad=True)
    pooled = nn.MinCutPool(2, 2)(x, generators.cycle(300_000))
    pooled.cut_loss.backward()
    assert -1 < pooled.cut_loss < 0
    assert x.grad.any()


def test_min_cut_finds_planted_blocks():
    graph = generators.block_model([30] * 3, 0.4, 0.01)
    blocks = np.repeat(range(3), 30)
    x = torch.tensor(np.eye(3)[blocks]).float() + 0.5 * torch.randn(90, 3)
    assert adjusted_rand_score(blocks, min_cut_clusters(graph, x, 3, seed=0)) > 0.9
