"""A training epoch of graph networks, against PyTorch Geometric with a sparse, cached adjacency matrix."""

import time
import warnings

import numpy as np
import scipy.sparse as sp

from benchmarks.geometric import import_geometric
from benchmarks.graphs import blocks, stored
from benchmarks.harness import race, row, start_table

# Hidden width and hops. Both sides use the same network, loss and optimiser.
FILTERS = {"gcn": (16, 2), "mean": (16, 2), "chebyshev": (16, 2), "appnp": (64, 10)}


def citation(data, name):
    """The adjacency matrix, the sparse features, all labels, and the nodes of the standard split."""
    file = np.load(data / "graphs" / f"{name}.npz")
    features = sp.csr_array((file["feat_data"], file["feat_indices"], file["feat_indptr"]), shape=file["feat_shape"])
    return stored(name)(data), features, file["y"].astype(int), file["train"], file["val"], file["test"]


def cora(data):
    adjacency, features, labels, train, _, _ = citation(data, "cora")
    return adjacency, features, np.where(np.isin(np.arange(len(labels)), train), labels, -1)


def large(data):
    """Mean degree 20, 64 dense features and 10 classes, with a tenth of the nodes labelled. The values are noise."""
    adjacency, rng = blocks(power_law=False)(data), np.random.default_rng(0)
    n = adjacency.shape[0]
    return (
        adjacency,
        rng.standard_normal((n, 64), np.float32),
        np.where(rng.random(n) < 0.1, rng.integers(10, size=n), -1),
    )


def ours(adjacency, features, y, name, dropout, epochs, torch_threads=None):
    """The classifier's own training loop."""
    from dataclasses import replace

    import torch

    import fiedler
    from fiedler.nn.features import FeatureScaler
    from fiedler.nn.networks import DEFAULT_HYPERPARAMETERS, Network
    from fiedler.nn.training import LabelledNodes, train

    if torch_threads:
        torch.set_num_threads(torch_threads)
    graph, x = fiedler.Graph(adjacency), FeatureScaler(features, normalize=False)(features)
    hyperparameters = replace(DEFAULT_HYPERPARAMETERS[name], dropout=dropout, max_epochs=epochs)
    network = Network(name, features.shape[1], int(y.max()) + 1, hyperparameters, seed=0)
    labelled = LabelledNodes.from_mask(y, y >= 0)
    return best_seconds(lambda: train(network, x, graph, hyperparameters, labelled, None)) / epochs


def geometric(adjacency, features, y, name, dropout, epochs, layout):
    """Sparse features stay sparse where the layer allows it, and only their stored values are dropped."""
    import torch
    from torch.nn import functional

    nn = import_geometric().nn
    warnings.simplefilter("ignore")

    def tensor(matrix, values=None):
        values = torch.tensor(matrix.data, dtype=torch.float32) if values is None else values
        return torch.sparse_csr_tensor(*map(torch.from_numpy, (matrix.indptr, matrix.indices)), values, matrix.shape)

    (hidden, hops), n_features, n_classes = FILTERS[name], features.shape[1], int(y.max()) + 1
    layer = {
        "gcn": lambda *widths: nn.GCNConv(*widths, cached=True, bias=False),
        "mean": lambda *widths: nn.SAGEConv(*widths, bias=False),
        "chebyshev": lambda *widths: nn.ChebConv(*widths, hops + 1, bias=False),
        "appnp": lambda *widths: torch.nn.Linear(*widths, bias=False),
    }[name]
    first, second, spread = layer(n_features, hidden), layer(hidden, n_classes), nn.APPNP(hops, 0.1, cached=True)
    graph = torch.tensor(np.array(adjacency.nonzero()), dtype=torch.int64) if layout == "edges" else tensor(adjacency)
    stays_sparse = sp.issparse(features) and name in ("gcn", "appnp")
    x = torch.tensor(features.data if stays_sparse else features.toarray() if sp.issparse(features) else features)
    nodes, classes = torch.from_numpy(np.flatnonzero(y >= 0)), torch.from_numpy(y[y >= 0])
    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimizer, over = torch.optim.Adam(groups, lr=0.01, fused=True), () if name == "appnp" else (graph,)

    def train():
        for _ in range(epochs):
            optimizer.zero_grad()
            dropped = functional.dropout(x, dropout)
            hidden = first(tensor(features, dropped) if stays_sparse else dropped, *over).relu()
            scores = second(functional.dropout(hidden, dropout), *over)
            functional.cross_entropy((scores if over else spread(scores, graph))[nodes], classes).backward()
            optimizer.step()

    return best_seconds(train) / epochs


def best_seconds(train, within=1.5):
    """The first call fills the caches and does not count."""
    train()
    times = []
    while sum(times) < within:
        start = time.perf_counter()
        train()
        times.append(time.perf_counter() - start)
    return min(times)


def milliseconds(result):
    return result.problem or f"{1000 * result.value:.4g}"


def run(data):
    peers = "PyG sparse matrix", "PyG edge list"
    start_table("One training epoch, ms", "Graph", "Filter", "Dropout", "fiedler", *peers, "Ratio")
    # PyTorch's own dropout is slow on a CPU, so GCN is also raced without it.
    cases = [("gcn", 0.5), ("gcn", 0.0), ("appnp", 0.5), ("mean", 0.5), ("chebyshev", 0.5)]
    for title, build, epochs, n_cases in (("cora", cora, 10, 5), ("block model, 200k nodes", large, 1, 2)):
        inputs = build(data)
        for name, dropout in cases[:n_cases]:
            job = (*inputs, name, dropout, epochs)
            mine = race("fiedler", ours, *job)
            # ChebConv takes no sparse matrix, and an edge list competes only on a small graph.
            layouts = ["edges"] if name == "chebyshev" else ["matrix", "edges"] if build is cora else ["matrix"]
            others = {layout: race(layout, geometric, *job, layout) for layout in layouts}
            cells = [milliseconds(others[layout]) if layout in others else "-" for layout in ("matrix", "edges")]
            finished = [other.value for other in others.values() if not other.problem]
            gain = f"{min(finished) / mine.value:.1f}x" if finished and not mine.problem else "-"
            row(title, name, dropout, milliseconds(mine), *cells, gain)
    print("\nPyG's mean and Chebyshev layers take only dense features, which is most of their time on Cora.")

    # After each of its operations PyTorch's threads spin for a while, on the cores that our kernel then needs.
    start_table("Sharing the cores: a GCN epoch on the block model", "PyTorch's threads", "ms")
    for threads in (1, None):
        row(threads or "all", milliseconds(race("fiedler", ours, *inputs, "gcn", 0.5, 1, threads)))
