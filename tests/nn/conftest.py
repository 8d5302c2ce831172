from importlib.util import find_spec

import numpy as np
import pytest
import scipy.sparse as sp

from benchmarks.geometric import import_geometric
from fiedler import Graph


@pytest.fixture
def geometric():
    """The `torch_geometric` package. One that is installed but cannot be imported fails the test."""
    if find_spec("torch_geometric") is None:
        pytest.skip("torch_geometric is not installed.")
    return import_geometric()


@pytest.fixture
def random_graph():
    """Uneven weights, and a last node that is isolated."""

    def build(n, *, directed=False, weighted=True, degree=4, seed=0):
        rng = np.random.default_rng(seed)
        sources, targets = rng.integers(n - 1, size=(2, degree * n))
        graph = Graph.from_indices(sources, targets, rng.uniform(0.1, 3, degree * n), n_nodes=n, directed=directed)
        return graph if weighted else Graph(sp.csr_array(graph.adjacency > 0), directed)

    return build


@pytest.fixture(autouse=True)
def one_thread():
    """PyTorch's spinning threads stall when tests run side by side."""
    try:
        import torch
    except ImportError:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["small", "fused"])
def implementation(request, monkeypatch):
    """Run on PyTorch's product, and on the compiled kernel as a large graph would."""
    from fiedler.backends import backend_for

    if request.param == "fused":
        monkeypatch.setattr("fiedler.nn.product.backend_for", lambda *_: backend_for(10**6, 10**7))
