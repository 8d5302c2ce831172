"""Graph networks on the standard splits of Cora and Citeseer, and what the two kinds of pooling achieve."""

import numpy as np

from benchmarks.convolutions import citation
from benchmarks.harness import row, start_table

SEEDS = range(10)
PUBLISHED = {"gcn": (81.5, 70.3), "chebyshev": (81.2, 69.8), "sgc": (81.0, 71.9), "appnp": (83.3, 71.8)}
DATA_SETS = ("cora", "citeseer")


def spread(values, digits):
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"


def accuracies(data, name, kind):
    """The fit sees only the training and validation labels."""
    import fiedler

    adjacency, features, labels, train, validation, test = citation(data, name)
    graph, given = fiedler.Graph(adjacency), np.full(len(labels), -1)
    given[train], given[validation] = labels[train], labels[validation]
    for seed in SEEDS:
        model = fiedler.nn.GraphConvClassifier(kind, random_state=seed)
        yield 100 * np.mean(
            model.fit(features, given, graph=graph, validation=validation).transduction_[test] == labels[test]
        )


def minimize(loss, modules, learning_rate, epochs):
    import torch

    optimizer = torch.optim.Adam(torch.nn.ModuleList(modules).parameters(), learning_rate, fused=True)
    for _ in range(epochs):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


def min_cut_clusters(graph, x, n_clusters, seed):
    """One convolution and the pooling layer, trained on its two losses and no labels."""
    import torch

    from fiedler import nn

    generator = torch.Generator().manual_seed(seed)
    convolution = nn.MeanConv(x.shape[1], 64, generator=generator)
    pool = nn.MinCutPool(64, n_clusters, generator=generator)

    def forward():
        return pool(torch.nn.functional.elu(convolution(x, graph)), graph)

    def loss():
        pooled = forward()
        return pooled.cut_loss + pooled.orthogonality_loss

    minimize(loss, [convolution, pool], 0.002, 300)
    return forward().assignment.argmax(dim=1).numpy()


def families(rng, count):
    """Tori, random 4-regular graphs and ring lattices. Every degree is 4, so convolutions alone see no difference."""
    import networkx as nx

    from fiedler import Graph

    for _ in range(count):
        rows, columns = rng.integers(7, 13, 2).tolist()
        n = rows * columns
        torus, ring = nx.grid_2d_graph(rows, columns, periodic=True), nx.circulant_graph(n, [1, 2])
        for graph in (torus, nx.random_regular_graph(4, n, int(rng.integers(2**31))), ring):
            yield Graph(graph).subgraph(rng.permutation(n))


def family_accuracy(seed, *, levels, count=40, epochs=150):
    """Train on `count` graphs of each family and test on as many new ones. The only features are the degrees."""
    import torch

    from fiedler import nn

    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    convolutions = [nn.MeanConv(2 + 16 * bool(level), 16, generator=generator) for level in range(levels + 1)]
    head, pool = torch.nn.Linear(16 * len(convolutions), 3), nn.HierarchyPool()
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)

    def classify(graph, batch):
        x, summaries = torch.zeros(graph.n_nodes, 0), []
        for level, convolution in enumerate(convolutions):
            if level:
                x, graph, batch, _ = pool(x, graph, batch)
            degrees = np.column_stack([graph.degrees, np.diff(graph.adjacency.indptr)])
            x = convolution(torch.cat([x, torch.tensor(np.log1p(degrees) - 2).float()], dim=1), graph).relu()
            summaries.append(nn.readout(x, batch))
        return head(torch.cat(summaries, dim=1))

    training, test = (nn.batch_graphs(families(rng, count)) for _ in range(2))
    labels = torch.arange(3).repeat(count)
    minimize(
        lambda: torch.nn.functional.cross_entropy(classify(*training), labels), [*convolutions, head], 0.02, epochs
    )
    return 100 * (classify(*test).argmax(dim=1) == labels).double().mean().item()


def run(data):
    from sklearn.metrics import normalized_mutual_info_score
    from sklearn.preprocessing import normalize

    import fiedler

    start_table("Test accuracy in %, 10 seeds", "Filter", "Cora", "Published", "Citeseer", "Published")
    for kind in (*PUBLISHED, "mean", "eigen"):
        pairs = zip(DATA_SETS, PUBLISHED.get(kind, "--"), strict=True)
        row(kind, *(cell for name, known in pairs for cell in (spread(list(accuracies(data, name, kind)), 1), known)))

    start_table("Pooling", "Task", "Result")
    adjacency, features, labels, *_ = citation(data, "cora")
    graph, x = fiedler.Graph(adjacency), fiedler.nn.SparseMatrix(normalize(features, "l1"))
    scores = [normalized_mutual_info_score(labels, min_cut_clusters(graph, x, 7, seed)) for seed in SEEDS]
    row("Min-cut clusters of Cora, NMI, 10 seeds", spread(scores, 3))
    for levels in (0, 2):
        scores = [family_accuracy(seed, levels=levels) for seed in range(3)]
        row(f"Three families of graphs, {levels} levels of pooling, accuracy in %, 3 seeds", spread(scores, 1))
