"""What an expert would call in other libraries. `NATIVE` gives each its own kind of graph, outside the timing."""

import igraph
import networkx
import numpy as np
import pygsp
import scipy.sparse as sp
import skimage.graph
import skimage.segmentation
import stag.graph
import torch
from graphlearning import ssl
from scipy.sparse import csgraph, linalg
from sklearn import cluster, manifold, neighbors, preprocessing
from torch.nn import functional

from benchmarks.geometric import import_geometric

pyg = import_geometric()


def _igraph(d):
    graph = igraph.Graph(d.n, d.pairs.tolist())
    graph.es["weight"] = sp.triu(d.X).data.tolist()
    return graph


def _networkx(d):
    graph = networkx.empty_graph(d.n)
    graph.add_edges_from(d.pairs.tolist())
    return graph


def _pygsp(d):
    graph = pygsp.graphs.Graph(sp.csr_matrix(d.X, copy=True))
    graph.estimate_lmax(method="bounds")
    return graph


def _stag(d):
    return stag.graph.Graph(sp.csc_matrix(d.X))


def _geometric(d):
    return pyg.data.Data(edge_index=torch.from_numpy(np.array(d.X.nonzero(), np.int64)), num_nodes=d.n)


NATIVE = {"igraph": _igraph, "NetworkX": _networkx, "PyGSP": _pygsp, "STAG": _stag, "PyG": _geometric}


def knn(d):
    if d.is_graph:
        return d.X
    one_way = neighbors.kneighbors_graph(d.X, 10, n_jobs=-1)
    return (one_way + one_way.T) / 2


def lanczos(d, k):
    """The top of the normalised adjacency matrix. On many components it misses some of the repeated values."""
    weights = knn(d)
    scale = sp.diags_array(np.maximum(np.ravel(weights.sum(axis=1)), 1e-9) ** -0.5)
    return linalg.eigsh(scale @ weights @ scale, k, which="LA", tol=1e-3, rng=0)


def shift_invert(d, k):
    return linalg.eigsh(csgraph.laplacian(d.X, normed=True).tocsc(), k, sigma=-1e-9, tol=1e-4, rng=0)


def _solver(d):
    """Factorising is best while it is small."""
    return "arpack" if d.n <= 2000 else "lobpcg"


def clustering(d):
    options = {"eigen_solver": _solver(d), "assign_labels": "cluster_qr", "random_state": 0}
    return cluster.spectral_clustering(knn(d), n_clusters=d.k, **options)


def embedding(d):
    return manifold.spectral_embedding(knn(d), n_components=2, eigen_solver=_solver(d), random_state=0)


def hermitian(d, k):
    net = d.X - d.X.T
    scale = sp.diags_array(abs(net).sum(axis=1) ** -0.5)
    return linalg.eigsh(1j * (scale @ net @ scale), k, which="LA", tol=1e-3, rng=0)[1]


def directed_clustering(d):
    rows = preprocessing.normalize(np.ascontiguousarray(hermitian(d, d.k // 2)).view(float))
    return cluster.KMeans(d.k, n_init=4, random_state=0).fit_predict(rows)


def graphlearning(d, method, **options):
    return getattr(ssl, method)(sp.csr_matrix(knn(d)), **options).fit_predict(d.given, d.y[d.given])


def min_cut(d, graph):
    """Class 0 against the rest."""
    graph, terminals = graph.copy(), d.n + (d.y[d.given] > 0)
    graph.add_vertices(2)
    graph.add_edges(np.column_stack([d.given, terminals]).tolist(), {"weight": [1e9] * len(d.given)})
    return np.array(graph.st_mincut(d.n, d.n + 1, "weight").membership[: d.n])


def pygsp_filter(d, graph, response, order):
    return pygsp.filters.Filter(graph, response).filter(d.signal, order=order)


def regions(d):
    patches = skimage.segmentation.slic(d.X, compactness=30, n_segments=400)
    return skimage.graph.cut_normalized(patches, skimage.graph.rag_mean_color(d.X, patches, mode="similarity"), rng=0)


def two_layers(d, data, layer, features, epochs):
    """The same network, loss and optimiser as `GraphConvClassifier`, on a sparse and cached adjacency matrix."""
    x, y, given = (torch.from_numpy(part) for part in (features, d.y, d.given))
    adjacency, layers = (
        pyg.utils.to_torch_csr_tensor(data.edge_index, size=d.n),
        (layer(x.shape[1], 16), layer(16, d.k)),
    )
    optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).parameters(), 0.01, weight_decay=5e-4)
    for _ in range(epochs):
        optimizer.zero_grad()
        hidden = layers[0](functional.dropout(x), adjacency).relu()
        functional.cross_entropy(layers[1](functional.dropout(hidden), adjacency)[given], y[given]).backward()
        optimizer.step()
    return layers[1](layers[0](x, adjacency).relu(), adjacency).argmax(dim=1)
