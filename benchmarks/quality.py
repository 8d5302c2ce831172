"""Default clustering on each family of data, by adjusted mutual information with the published labels."""

import random
import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.preprocessing import normalize

import fiedler
from benchmarks import families
from benchmarks.harness import row, start_table
from fiedler.backends.csr import from_lists
from fiedler.graph.neighbors import NeighborIndex


def run_fiedler(data, seed=0):
    return fiedler.SpectralClustering(random_state=seed).fit_predict(data)


def run_leiden(data, seed=0):
    """Modularity at resolution 1. Points get 15 neighbours, by angle if they are sparse."""
    import igraph

    if isinstance(data, fiedler.Graph):
        adjacency = data.adjacency
    else:
        index = NeighborIndex(data, metric="cosine" if sp.issparse(data) else "euclidean", random_state=seed)
        neighbors = index.nearest(min(15, data.shape[0] - 1)).indices
        adjacency = from_lists(neighbors, np.ones(neighbors.shape), data.shape[0])
    upper = sp.triu(adjacency + adjacency.T).tocoo()
    igraph.set_random_number_generator(random.Random(seed))
    graph = igraph.Graph(adjacency.shape[0], np.c_[upper.row, upper.col])
    return np.array(graph.community_leiden("modularity", weights=upper.data).membership)


def run_kmeans(data, cluster_count):
    """Sparse rows are reduced to 100 dimensions first."""
    if sp.issparse(data):
        data = normalize(TruncatedSVD(100, random_state=0).fit_transform(data))
    return KMeans(cluster_count, n_init=3, random_state=0).fit_predict(data)


def count_clusters(labels):
    return len(np.unique(labels[labels >= 0]))


def score_methods(data, expected):
    """fiedler and k-means with k given, then fiedler and Leiden without. Rows labelled as noise are not scored."""
    cluster_count, is_labelled = count_clusters(expected), expected >= 0
    model = fiedler.SpectralClustering().fit(data)
    kmeans = None if isinstance(data, fiedler.Graph) else run_kmeans(data, cluster_count)
    return [
        np.nan if labels is None else adjusted_mutual_info_score(expected[is_labelled], labels[is_labelled])
        for labels in (model.recluster(cluster_count).labels_, kmeans, model.labels_, run_leiden(data))
    ]


def measure_stability(method, data):
    """The lowest adjusted Rand index between the labels and those for three other row orders and seeds."""
    reference, scores = method(data), []
    for seed in (1, 2, 3):
        order = np.random.default_rng(seed).permutation(len(reference))
        reordered = data.subgraph(order) if isinstance(data, fiedler.Graph) else data[order]
        scores.append(adjusted_rand_score(reference[order], method(reordered, seed)))
    return min(scores)


def format_scores(scores):
    return ["" if np.isnan(score) else f"{score:.3f}" for score in scores]


def run(data):
    warnings.simplefilter("ignore")
    start_table("Mean AMI", "Family", "Sets", "fiedler, k given", "k-means, k given", "fiedler", "Leiden")
    for name, load in families.LABELLED.items():
        scores = [score_methods(*data_set) for data_set in load(data)]
        row(name, len(scores), *format_scores(np.mean(scores, axis=0)))

    methods = (run_fiedler, run_leiden)
    start_table("Cluster counts and stability", "Measure", "Sets", "fiedler", "Leiden")
    for name, inputs in (
        ("No structure: fraction with k = 1", [(each, 1) for each in families.generate_null_inputs()]),
        ("Speakers in a meeting: fraction with exact k", list(families.simulate_meetings(data))),
    ):
        fractions = [np.mean([count_clusters(method(each)) == count for each, count in inputs]) for method in methods]
        row(name, len(inputs), *format_scores(fractions))
    inputs = families.load_stability_inputs(data)
    means = [np.mean([measure_stability(method, each) for each in inputs]) for method in methods]
    row("Other row orders and seeds: lowest ARI", len(inputs), *format_scores(means))
