"""Every public function, estimator and verb, with the inputs that it is timed on and its best peer."""

import copy
import io
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from typing import NamedTuple

import igraph
import networkx as nx
import numpy as np
import scipy.sparse as sp
import stag.cluster
import torch
from matplotlib.figure import Figure
from scipy.sparse import csgraph, linalg
from sklearn import semi_supervised as sklearn_semi

import fiedler as f
from benchmarks import wide_peers as peers
from benchmarks.geometric import import_geometric
from fiedler import cli, generators, metrics, nn, plot, semi_supervised, signal

pyg = import_geometric()

EPOCHS = 10


class Case(NamedTuple):
    """`ours(d)` takes an `Input`. So does `theirs`. Each also gets its own untimed preparation, if it has one."""

    name: str
    inputs: str
    ours: Callable
    peer: str = ""
    theirs: Callable | None = None
    prepare: Callable | None = None


def clusterer(model, inputs, *peer, **options):
    return Case(model.__name__, inputs, lambda d: model(d.k, **options).fit_predict(d.data), *peer)


def classifier(name, inputs, *peer):
    return Case(name, inputs, lambda d: getattr(semi_supervised, name)().fit(d.data, d.y).transduction_, *peer)


def graphlearning(method, **options):
    return "GraphLearning", partial(peers.graphlearning, method=method, **options)


def sklearn_knn(model):
    return "scikit-learn", lambda d: model(kernel="knn", n_jobs=-1).fit(d.X, d.y).transduction_


def picture(draw, inputs, prepare):
    def drawn(_, arguments):
        figure = Figure()
        draw(*arguments, ax=figure.subplots())
        figure.savefig(io.BytesIO())

    return Case(f"plot.{draw.__name__}", inputs, drawn, prepare=prepare)


def verb(words, inputs):
    def command(_, path):
        name, *options = (word.format(path.parent) for word in words.split())
        with redirect_stderr(io.StringIO()) as messages:
            if cli.app([name, str(path), *options], standalone_mode=False):
                raise RuntimeError(messages.getvalue())

    return Case("fiedler " + words.partition(" -o")[0].replace("{}/", ""), inputs, command, prepare=saved)


def saved(d):
    return d.saved(".")


def features(d):
    return np.float32(np.eye(d.k + 1, 32)[d.truth] + np.random.default_rng(0).normal(size=(d.n, 32)))


def network(name, layer=None):
    """A few epochs, which is too few for the labels to be worth scoring."""
    model = nn.GraphConvClassifier(name, max_epochs=EPOCHS)
    peer = ("PyG", lambda d, graph: peers.two_layers(d, graph, layer, features(d), EPOCHS)) if layer else ()
    return Case(f"GraphConvClassifier({name})", "hubs", lambda d: model.fit(features(d), d.y, graph=d.data), *peer)


def rows(d):
    return torch.ones(d.n, 16)


def part(d):
    return d.truth == 0


def nodes_of(d):
    return set(np.flatnonzero(part(d)).tolist())


def around(find):
    return lambda d, graph: [find(graph, int(seed)) for seed in d.given[:20]]


def small_graphs(d):
    return [generators.cycle(20 + at % 10) for at in range(d.n // 25)]


def fitted(model):
    return lambda d: (model(d.k).fit(d.data),)


def windows(d):
    return ([(np.arange(d.n), np.roll(d.truth, step)) for step in range(10)],)


def block_odds(n):
    return (np.eye(200) * min(2000 / n, 0.9) + 2 / n).tolist()


# fmt: off
CASES = [
    Case("Graph", "hubs", lambda d: f.Graph(d.X), "PyGSP", lambda d, _: peers.NATIVE["PyGSP"](d)),
    Case("Graph.from_edges", "hubs", lambda d: f.Graph.from_edges(d.pairs),
         "igraph", lambda d, _: igraph.Graph(d.pairs)),
    Case("Graph.components", "islands", lambda d: d.data.n_components,
         "SciPy", lambda d: csgraph.connected_components(d.X)),
    Case("similarity_graph", "repeats cloud", lambda d: f.similarity_graph(d.X), "scikit-learn", peers.knn),
    Case("laplacian", "hubs", lambda d: f.laplacian(d.data), "SciPy", lambda d: csgraph.laplacian(d.X, True).tocsr()),
    Case("spectrum", "hubs many_blocks", lambda d: f.spectrum(d.data, d.k), "SciPy", lambda d: peers.lanczos(d, d.k)),
    Case("spectrum", "islands", lambda d: f.spectrum(d.data, 10)),
    Case("sweep_cut", "hubs islands", lambda d: f.sweep_cut(d.data), "SciPy", lambda d: peers.lanczos(d, 2)),
    Case("local_cluster, 20 seeds", "hubs lattice", around(partial(f.local_cluster, volume=500)),
         "STAG", around(lambda graph, seed: stag.cluster.local_cluster(graph, seed, 500)), lambda d: d.data),
    Case("local_cluster, no volume", "hubs lattice", lambda d: f.local_cluster(d.data, int(d.given[0]))),
    clusterer(f.SpectralClustering, "text repeats embeddings hubs islands many_blocks",
         "scikit-learn", peers.clustering),
    Case("SpectralClustering, automatic k", "repeats cloud hubs islands many_blocks",
         lambda d: f.SpectralClustering().fit_predict(d.data)),
    Case("SpectralClustering.predict", "cloud", lambda d, model: model[0].predict(d.X),
         prepare=fitted(f.SpectralClustering)),
    clusterer(f.RecursiveSpectralClustering, "hubs islands many_blocks"),
    clusterer(f.OverlappingClustering, "hubs islands many_blocks"),
    clusterer(f.DirectedClustering, "flows", "SciPy", peers.directed_clustering),
    Case("DirectedClustering, automatic k", "flows", lambda d: f.DirectedClustering().fit_predict(d.data)),
    Case("hermitian_spectrum", "flows", lambda d: f.hermitian_spectrum(d.data, 1),
         "SciPy", lambda d: peers.hermitian(d, 1)),
    Case("TemporalClustering.partial_fit", "hubs islands many_blocks",
         lambda d, model: copy.deepcopy(model[0]).partial_fit(d.data).labels_, prepare=fitted(f.TemporalClustering)),
    Case("SpectralEmbedding", "repeats hubs islands", lambda d: f.SpectralEmbedding().fit(d.data),
         "scikit-learn", peers.embedding),
    Case("DiffusionMap", "repeats cloud hubs islands", lambda d: f.DiffusionMap().fit(d.data)),
    Case("layout", "hubs islands", lambda d: f.layout(d.data), "NetworkX", lambda _, g: nx.spectral_layout(g)),
    Case("laplace_beltrami", "repeats cloud", lambda d: f.laplace_beltrami(d.X)),
    Case("Mesh", "terrain", lambda d: f.Mesh(d.X, d.faces)),
    Case("spectrum of a Mesh", "terrain", lambda _, mesh: f.spectrum(mesh, 10), prepare=lambda d: f.Mesh(d.X, d.faces)),
    Case("segment", "picture", lambda d: f.segment(d.X, d.k), "scikit-image", peers.regions),
    Case("segment, plain", "picture", lambda d: f.segment(d.X, d.k, method="plain")),

    classifier("PoissonClassifier", "hubs lattice many_blocks", *graphlearning("poisson")),
    classifier("PoissonClassifier", "islands repeats"),
    classifier("HarmonicClassifier", "hubs lattice many_blocks", *graphlearning("laplace")),
    classifier("SoftHarmonicClassifier", "hubs islands"),
    classifier("LabelPropagation", "repeats cloud", *sklearn_knn(sklearn_semi.LabelPropagation)),
    classifier("LabelSpreading", "repeats cloud", *sklearn_knn(sklearn_semi.LabelSpreading)),
    classifier("LabelSpreading", "hubs lattice", *graphlearning("randomwalk", alpha=0.999)),
    classifier("MinCutClassifier", "lattice", "igraph", peers.min_cut),
    classifier("MinCutClassifier", "hubs cloud many_blocks"),
    *(classifier(name, "repeats text")
      for name in ("LaplacianRLS", "LaplacianSVM", "MaxMarginGraphCut", "TransductiveSVM")),
    classifier("OnlineHarmonicClassifier", "repeats embeddings"),

    Case("metrics.cut", "hubs", lambda d: metrics.cut(d.data, part(d)),
         "NetworkX", lambda d, g: nx.cut_size(g, nodes_of(d))),
    Case("metrics.volume", "hubs", lambda d: metrics.volume(d.data, part(d)),
         "NetworkX", lambda d, g: nx.volume(g, nodes_of(d))),
    Case("metrics.conductance", "hubs", lambda d: metrics.conductance(d.data, part(d)),
         "STAG", lambda d, g: stag.cluster.conductance(g, np.flatnonzero(part(d)))),
    Case("metrics.normalized_cut", "many_blocks", lambda d: metrics.normalized_cut(d.data, d.truth)),
    Case("metrics.ratio_cut", "islands", lambda d: metrics.ratio_cut(d.data, d.data.components)),
    Case("metrics.modularity", "hubs many_blocks", lambda d: metrics.modularity(d.data, d.truth),
         "igraph", lambda d, g: g.modularity(d.truth.tolist(), "weight")),
    *(Case(f"metrics.{name}_lower_bound", "hubs",
         lambda d, name=name: getattr(metrics, f"{name}_lower_bound")(d.data, d.k))
      for name in ("conductance", "normalized_cut", "ratio_cut")),

    Case("signal.gradient", "hubs", lambda d: signal.gradient(d.data, d.signal),
         "PyGSP", lambda d, g: (g.compute_differential_operator(), g.grad(d.signal))),
    Case("signal.divergence", "hubs", lambda d: signal.divergence(d.data, np.ones(d.X.nnz // 2)),
         "PyGSP", lambda d, g: (g.compute_differential_operator(), g.div(np.ones(g.n_edges)))),
    Case("signal.dirichlet_energy", "hubs", lambda d, g: signal.dirichlet_energy(g, d.signal),
         "PyGSP", lambda d, g: g.dirichlet_energy(d.signal), lambda d: d.data),
    Case("signal.heat", "hubs lattice islands", lambda d: signal.heat(d.data, d.signal, 3),
         "SciPy", lambda d: linalg.expm_multiply(-3 * csgraph.laplacian(d.X).tocsr(), d.signal)),
    Case("signal.smooth", "hubs lattice", lambda d: signal.smooth(d.data, d.signal, 5),
         "SciPy", lambda d: linalg.cg(sp.eye_array(d.n) + 5 * csgraph.laplacian(d.X).tocsr(), d.signal, rtol=1e-6)),
    Case("signal.low_pass", "lattice", lambda d: signal.low_pass(d.data, d.signal, 1),
         "PyGSP", lambda d, g: peers.pygsp_filter(d, g, lambda x: 1 / (1 + x**8), 120)),
    Case("signal.band_pass", "hubs", lambda d: signal.band_pass(d.data, d.signal, 0.5, 1, laplacian="symmetric")),
    Case("signal.fourier_basis", "lattice", lambda d: signal.fourier_basis(d.data, 20),
         "PyGSP", lambda _, g: copy.copy(g).compute_fourier_basis(20)),

    Case("generators.block_model", "blocks",
         lambda d: generators.block_model([d.n // 200] * 200, min(2000 / d.n, 0.9), 2 / d.n),
         "igraph", lambda d, _: igraph.Graph.SBM(block_odds(d.n), [d.n // 200] * 200)),
    Case("generators.directed_block_model", "blocks",
         lambda d: generators.directed_block_model([d.n // 4] * 4, 9 / d.n, 9 / d.n)),
    Case("generators.overlapping_block_model", "blocks",
         lambda d: generators.overlapping_block_model(np.eye(4)[d.truth], 10)),
    Case("generators.random_regular", "blocks", lambda d: generators.random_regular(d.n, 10),
         "igraph", lambda d, _: igraph.Graph.K_Regular(d.n, 10)),
    Case("generators.grid", "blocks", lambda d: generators.grid(d.n // 100, 100),
         "igraph", lambda d, _: igraph.Graph.Lattice([d.n // 100, 100], circular=False)),

    network("gcn", partial(pyg.nn.GCNConv, cached=True)),
    network("mean", pyg.nn.SAGEConv),
    *map(network, ("chebyshev", "eigen", "sgc", "appnp")),
    Case("nn.laplacian_encoding", "islands blocks", lambda d: nn.laplacian_encoding(d.data, 8),
         "PyG", lambda _, g: pyg.transforms.AddLaplacianEigenvectorPE(8, is_undirected=True, tol=1e-3)(g)),
    Case("nn.HierarchyPool", "hubs", lambda d: nn.HierarchyPool()(rows(d), d.data)),
    Case("nn.MinCutPool", "hubs", lambda d: nn.MinCutPool(16, 8)(rows(d), d.data)),
    Case("nn.readout", "many_blocks", lambda d: nn.readout(rows(d), torch.from_numpy(d.truth)),
         "PyG", lambda d, _: pyg.nn.global_mean_pool(rows(d), torch.from_numpy(d.truth))),
    Case("nn.batch_graphs", "blocks", lambda _, graphs: nn.batch_graphs(graphs), prepare=small_graphs),

    picture(plot.clusters, "text embeddings", lambda d: (d.X, d.truth)),
    picture(plot.graph, "islands", lambda d: (d.data, d.truth)),
    picture(plot.adjacency, "many_blocks", lambda d: (d.data, d.truth)),
    picture(plot.sweep, "hubs", lambda d: (f.sweep_cut(d.data),)),
    picture(plot.dendrogram, "hubs", fitted(f.SpectralClustering)),
    picture(plot.memberships, "hubs", fitted(f.OverlappingClustering)),
    picture(plot.flow, "flows", fitted(f.DirectedClustering)),
    picture(plot.timeline, "blocks", windows),
    picture(plot.segments, "picture", lambda d: (d.X, d.truth.reshape(d.X.shape[:2]))),

    Case("read_graph", "hubs", lambda _, path: f.read_graph(path), prepare=saved),
    Case("read_points", "repeats", lambda _, path: f.read_points(path), prepare=saved),
    verb("cluster -k 4 -o {}/out.csv", "repeats islands"),
    verb("cluster --report {}/page.html -o {}/out.csv", "hubs"),
    verb("cut -o {}/out.csv", "hubs"),
    verb("spectrum -o {}/out.csv", "islands"),
    verb("embed -o {}/out.csv", "islands"),
    verb("draw -o {}/out.png", "islands"),
    verb("segment -o {}/out.png", "picture"),
    verb("label --labels {}/labels.csv -o {}/out.csv", "hubs"),
]
# fmt: on
