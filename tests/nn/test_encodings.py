import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from fiedler import generators, nn


@pytest.mark.parametrize("n", [5, 100, 101, 400])
def test_a_path_gets_cosines(n):
    graph = generators.path(n)
    exact = np.sqrt(graph.degrees)[:, None] * np.cos(np.pi * np.outer(np.arange(n), [1, 2, 3]) / (n - 1))
    overlaps = nn.laplacian_encoding(graph, 3).numpy().T @ (exact / np.linalg.norm(exact, axis=0))
    np.testing.assert_allclose(np.abs(overlaps), np.eye(3), atol=1e-3)


def test_each_component_gets_its_own(random_graph):
    graphs = [random_graph(n, seed=seed) for seed, n in enumerate([12, 3, 130, 12, 130, 2])]
    union = nn.batch_graphs(graphs)[0]
    order = np.random.default_rng(0).permutation(289)
    separate = torch.cat([nn.laplacian_encoding(graph, 4) for graph in graphs])
    torch.testing.assert_close(nn.laplacian_encoding(union, 4), separate)
    torch.testing.assert_close(
        nn.laplacian_encoding(union.subgraph(order), 4).abs(), separate[order].abs(), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize(
    ("n", "edges", "filled"),
    [(0, [], 0), (1, [], 0), (3, [], 0), (1, [(0, 0)], 0), (2, [(0, 1)], 1), (5, [(0, 1), (1, 2)], 2)],
)
def test_the_transform_on_tiny_graphs(geometric, n, edges, filled):
    data = geometric.data.Data(x=torch.ones(n, 2), edge_index=torch.tensor(edges, dtype=torch.int64).reshape(-1, 2).T)
    positions = geometric.transforms.Compose([nn.LaplacianEncoding(4)])(data).laplacian_eigenvector_pe
    assert positions.shape == (n, 4)
    torch.testing.assert_close(positions.norm(dim=0), (torch.arange(4) < filled).float())
    torch.testing.assert_close(nn.LaplacianEncoding(4, attr_name=None)(data).x, torch.cat([data.x, positions], dim=1))
    assert set(data.keys()) == {"x", "edge_index"}
    assert data.x.shape == (n, 2)


def test_the_transform_matches_pytorch_geometric_up_to_sign(geometric):
    edges = torch.tensor(np.array(generators.path(20).adjacency.nonzero()), dtype=torch.int64)
    data = geometric.data.Data(edge_index=edges, num_nodes=20)
    transforms = nn.LaplacianEncoding(3), geometric.transforms.AddLaplacianEigenvectorPE(3, is_undirected=True)
    torch.testing.assert_close(
        *(transform(data).laplacian_eigenvector_pe.abs() for transform in transforms), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("seed", range(12))
def test_data_and_graph_agree_on_arcs_loops_duplicates_and_components(geometric, seed):
    edges = torch.tensor(np.random.default_rng(seed).integers(8, size=(2, 5 + seed)))
    data = geometric.data.Data(edge_index=edges, num_nodes=8)
    torch.testing.assert_close(nn.laplacian_encoding(data, 9), nn.laplacian_encoding(nn.as_graph(edges, 8), 9))
