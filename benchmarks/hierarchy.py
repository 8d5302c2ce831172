"""The time of the whole hierarchy: against igraph's Leiden, against EVōC, and against a fit with k given."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.metrics import adjusted_mutual_info_score

import fiedler
from benchmarks import families
from benchmarks.harness import race, ratio, row, start_table


def fit_levels(adjacency):
    """A new graph each time, so that nothing is cached."""
    return [level.labels for level in fiedler.SpectralClustering().fit(fiedler.Graph.trusted(adjacency)).levels_]


def run_leiden(graph):
    return np.array(graph.community_leiden("modularity").membership)


def fit_labels(data, cluster_count="auto"):
    return fiedler.SpectralClustering(cluster_count).fit_predict(data)


def run_evoc(X):
    from evoc import EVoC

    return EVoC().fit_predict(X)


def compare_on_networks(data):
    import igraph

    start_table("Networks", "Graph", "fiedler, s", "Leiden, s", "Ratio", "Modularity: ours / Leiden")
    for name in ("facebook_pages", "github", "lfr_50k", "com_dblp"):
        graph, _ = families.load_network(data, name)
        peer_graph = igraph.Graph(graph.n_nodes, np.transpose(sp.triu(graph.adjacency).coords))
        ours = race("fiedler", fit_levels, graph.adjacency, warm_up=(graph.adjacency,))
        peer = race("Leiden", run_leiden, peer_graph)
        best = max(fiedler.metrics.modularity(graph, labels) for labels in ours.value)
        modularities = f"{best:.3f} / {fiedler.metrics.modularity(graph, peer.value):.3f}"
        row(name, ours.time, peer.time, ratio(peer, ours), modularities)


def compare_on_embeddings(data):
    from model2vec import StaticModel

    frame = pd.read_csv(data / "text" / "mixed_topics.csv.gz")
    X = StaticModel.from_pretrained("minishlab/potion-base-8M").encode(frame["text"].tolist()).astype(np.float32)
    ours, peer = (race(method.__name__, method, X, warm_up=(X[::4],)) for method in (fit_labels, run_evoc))
    scores = " / ".join(f"{adjusted_mutual_info_score(frame['topic'], result.value):.3f}" for result in (ours, peer))
    start_table("Text embeddings", "Data", "fiedler, s", "EVōC, s", "Ratio", "AMI: ours / EVōC")
    row("mixed_topics", ours.time, peer.time, ratio(peer, ours), scores)


def compare_with_given_count(data):
    start_table("Automatic k against k given", "Data", "Automatic, s", "Given, s", "Cost")
    for name in ("points/mnist", "points/pendigits", "points/shapes/chameleon_t7_10k", "text/banking77"):
        with np.load(data / f"{name}.npz") as file:
            X, cluster_count = file["X"], int(file["y"].max()) + 1
        automatic, given = (race(name, fit_labels, X, count, warm_up=(X, count)) for count in ("auto", cluster_count))
        row(name.rpartition("/")[2], automatic.time, given.time, ratio(automatic, given))


def run(data):
    compare_on_networks(data)
    compare_on_embeddings(data)
    compare_with_given_count(data)
