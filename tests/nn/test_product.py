import gc
import weakref

import numpy as np
import pytest
import scipy.sparse as sp

pytest.importorskip("torch")

import torch

from fiedler import Graph, nn
from fiedler.nn.operators import get_operator


def build_dense_operator(graph, normalization):
    weights = graph.adjacency.toarray().T + np.eye(graph.n_nodes) * (normalization == "gcn")
    degrees = np.maximum(weights.sum(axis=1), 1e-300)
    left, right = {"sum": (0, 0), "mean": (1, 0)}.get(normalization, (0.5, 0.5))
    return weights / np.where(weights.any(axis=1), degrees, np.inf)[:, None] ** left / degrees**right


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("normalization", ["gcn", "symmetric", "mean", "sum"])
def test_values_and_two_orders_of_gradient(implementation, random_graph, normalization, directed):
    graph = random_graph(9, directed=directed)
    x = torch.randn(9, 3, dtype=torch.float64, requires_grad=True)

    def function(x):
        return nn.propagate(x, graph, normalization=normalization)

    np.testing.assert_allclose(
        function(x).detach(), build_dense_operator(graph, normalization) @ x.detach().numpy(), atol=1e-12
    )
    assert torch.autograd.gradcheck(function, x)
    assert torch.autograd.gradgradcheck(function, x)


@pytest.mark.parametrize("width", [1, 7, 12, 16])
def test_a_large_graph_with_any_width_and_layout(random_graph, width):
    graph = random_graph(5000)
    matrix = get_operator(graph, "sum")
    for x in (torch.randn(5000, width), torch.randn(width, 5000).T, torch.randn(1, width).expand(5000, width)):
        expected = 2 * graph.adjacency @ x.numpy() - 3 * x.numpy()
        np.testing.assert_allclose(matrix.product(x, 2.0, x, -3.0), expected, atol=2e-4)


def test_the_kernel_reads_the_tensor_in_place(random_graph, monkeypatch):
    graph = random_graph(5000)
    x = torch.randn(5000, 16)
    blocks = []
    backend = get_operator(graph, "gcn")._backend
    product = backend.product
    monkeypatch.setattr(backend, "product", lambda *a, out: blocks.extend([a[1], out]) or product(*a, out=out))
    y = nn.propagate(x, graph)
    assert [block.ctypes.data for block in blocks] == [x.data_ptr(), y.data_ptr()]


def test_other_precisions_and_devices_go_to_pytorch(random_graph):
    graph = random_graph(5000)
    x = torch.randn(5000, 5)
    torch.testing.assert_close(nn.propagate(x.bfloat16(), graph).float(), nn.propagate(x, graph), atol=0.05, rtol=0.05)
    on_meta_device = x.to("meta").requires_grad_()
    nn.propagate(on_meta_device, graph).sum().backward()
    assert (on_meta_device.grad.device.type, on_meta_device.grad.shape) == ("meta", x.shape)


def test_a_rectangle_with_new_values():
    matrix = sp.random_array((7, 5), density=0.4, format="csr", rng=0)
    values = np.arange(matrix.nnz, dtype=float)
    changed = nn.SparseMatrix(matrix).with_values(values)
    matrix.data = values
    x = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    np.testing.assert_allclose((changed @ x).detach(), matrix @ x.detach().numpy())
    assert torch.autograd.gradcheck(changed.product, x)


def test_a_graph_without_edges(implementation):
    graph = Graph(np.zeros((3, 3)))
    x = torch.randn(3, 2)
    torch.testing.assert_close(nn.propagate(x, graph), x)
    assert not nn.propagate(x, graph, normalization="mean").any()


def test_operators_live_as_long_as_their_graph(random_graph):
    graph = random_graph(9)
    reference = weakref.ref(get_operator(graph, "mean"))
    assert get_operator(graph, "mean") is reference()
    del graph
    gc.collect()
    assert reference() is None


def test_bad_input(implementation, random_graph):
    graph = random_graph(9)
    with pytest.raises(ValueError, match="8 rows of features and the graph has 9 nodes"):
        nn.propagate(torch.ones(8, 4), graph)
    for shape in ((9,), (9, 0), (9, 2, 2)):
        with pytest.raises(ValueError, match="shape"):
            nn.propagate(torch.ones(shape), graph)
    for x in (np.ones((9, 4)), torch.ones(9, 4, dtype=torch.int32), torch.ones(9, 4).to_sparse()):
        with pytest.raises(TypeError, match="dense floating-point"):
            nn.propagate(x, graph)
    for z in (torch.ones(8, 4), torch.ones(9, 4, dtype=torch.float64)):
        with pytest.raises(ValueError, match="z must be 9 x 4"):
            get_operator(graph, "gcn").product(torch.ones(9, 4), z=z)
    with pytest.raises(ValueError, match="from 0 to 8"):
        nn.propagate(torch.ones(9, 4), torch.tensor([[0], [9]]))
    with pytest.raises(TypeError, match="edge_index"):
        nn.propagate(torch.ones(9, 4), torch.ones(9, 9))
