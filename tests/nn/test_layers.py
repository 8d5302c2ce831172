import numpy as np
import pytest
import scipy.sparse as sp

pytest.importorskip("torch")

import torch

import fiedler
from fiedler import generators, nn

LAYERS = {
    "gcn": lambda: nn.GCNConv(5, 3),
    "mean": lambda: nn.MeanConv(5, 3),
    "sgc": lambda: nn.SGConv(5, 3, hops=3),
    "appnp": lambda: nn.APPNP(hops=4, alpha=0.2),
    "chebyshev 1": lambda: nn.ChebConv(5, 3, hops=1),
    "chebyshev 4": lambda: nn.ChebConv(5, 3, hops=4),
    "eigen": lambda: nn.EigenConv(5, 3, n_frequencies=4),
}


def build_layer(name):
    layer = LAYERS[name]().double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer


def build_peer_layer(peer, name, layer):
    """PyTorch Geometric's layer with the same weights."""
    if name == "appnp":
        return peer.APPNP(4, 0.2)
    if name == "mean":
        other = peer.SAGEConv(5, 3)
        linears = [other.lin_r, other.lin_l]
        biased = other.lin_l
    elif name == "sgc":
        other = peer.SGConv(5, 3, K=3)
        linears = [other.lin]
        biased = other.lin
    else:
        other = biased = peer.GCNConv(5, 3) if name == "gcn" else peer.ChebConv(5, 3, K=layer.n_terms)
        linears = [other.lin] if name == "gcn" else other.lins
    for linear, weight in zip(linears, layer.weight.chunk(layer.n_terms, dim=1), strict=True):
        linear.weight.data = weight.detach().T
    biased.bias.data = layer.bias.detach()
    return other


@pytest.mark.parametrize(
    ("name", "directed"),
    [(name, False) for name in LAYERS if name != "eigen"] + [(name, True) for name in ("gcn", "mean", "sgc", "appnp")],
)
def test_matches_pytorch_geometric(geometric, implementation, random_graph, name, directed):
    graph = random_graph(30, directed=directed, weighted=name != "mean", degree=2)
    layer = build_layer(name)
    arcs = graph.adjacency.tocoo()
    x = torch.randn(30, 5, dtype=torch.float64, requires_grad=True)
    edges = torch.tensor(np.array(arcs.coords), dtype=torch.int64)
    peer_layer = build_peer_layer(geometric.nn, name, layer)
    actual = layer(x, graph)
    expected = peer_layer(x, edges, *([] if name == "mean" else [torch.tensor(arcs.data)]))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (actual, expected)))
    if name == "mean":
        torch.testing.assert_close(layer(x, edges), actual)


@pytest.mark.parametrize("name", LAYERS)
def test_gradients(implementation, random_graph, name):
    graph = random_graph(7)
    layer = build_layer(name)
    inputs = (torch.randn(7, 5, dtype=torch.float64, requires_grad=True), *layer.parameters())

    def function(x, *_):  # the check perturbs the parameters in place
        return layer(x, graph)

    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "appnp"])
def test_sparse_features_and_renumbering(random_graph, name):
    graph = random_graph(20)
    layer = build_layer(name)
    features = sp.random_array((20, 5), density=0.3, rng=0)
    order = np.random.default_rng(0).permutation(20)
    x = torch.tensor(features.toarray())
    torch.testing.assert_close(layer(nn.SparseMatrix(features), graph), layer(x, graph))
    torch.testing.assert_close(layer(x.to_sparse(), graph), layer(x, graph))
    torch.testing.assert_close(layer(x[order], graph.subgraph(order)), layer(x, graph)[order])


@pytest.mark.parametrize("n", [12, 150])
def test_eigen_filter_scales_each_frequency(n):
    graph = generators.path(n)
    layer = nn.EigenConv(1, 1, n_frequencies=3, bias=False).double()
    layer.weight.data[:] = 1
    layer.gains.data[:, 0] = torch.tensor([2.0, 3.0, 4.0, 5.0])
    vectors = torch.tensor(np.linalg.eigh(fiedler.laplacian(graph).toarray())[1])
    for j, gain in enumerate([2, 3, 4, 5, 5]):
        torch.testing.assert_close(layer(vectors[:, [j]], graph), gain * vectors[:, [j]], atol=1e-4, rtol=0)


def test_eigen_filter_treats_components_apart(random_graph):
    graphs = [random_graph(9), generators.path(2), generators.path(6)]
    layer = build_layer("eigen")
    xs = [torch.randn(graph.n_nodes, 5, dtype=torch.float64) for graph in graphs]
    torch.testing.assert_close(
        layer(torch.cat(xs), nn.batch_graphs(graphs)[0]), torch.cat(list(map(layer, xs, graphs)))
    )


def test_bad_input(random_graph):
    with pytest.raises(ValueError, match="takes n x 5 features"):
        nn.GCNConv(5, 3)(torch.ones(9, 4), random_graph(9))
    with pytest.raises(TypeError, match="SparseMatrix"):
        nn.GCNConv(5, 3)(sp.eye_array(9, 5), random_graph(9))
    with pytest.raises(ValueError, match="undirected"):
        nn.ChebConv(5, 3)(torch.ones(9, 5), random_graph(9, directed=True))
    with pytest.raises(ValueError, match="hops"):
        nn.ChebConv(5, 3, hops=0)
    with pytest.raises(ValueError, match="alpha"):
        nn.APPNP(alpha=2)
