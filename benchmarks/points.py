"""From raw rows to labels, against scikit-learn and against the pipeline that an expert would assemble."""

import warnings

import numpy as np
import scipy.sparse as sp

from benchmarks.eigenpairs import noise, normalized
from benchmarks.harness import race, ratio, row, start_table


def ours(X, k):
    import fiedler

    return fiedler.SpectralClustering(k).fit(X).labels_


def ours_gamma(X, k):
    import fiedler

    return fiedler.SpectralClustering(k, gamma=0.3).fit(X).labels_


def scikit_learn_gamma(X, k):
    from sklearn.cluster import SpectralClustering

    return SpectralClustering(k, gamma=0.3, random_state=0).fit(X).labels_


def scikit_learn(X, k):
    from sklearn.cluster import SpectralClustering

    with warnings.catch_warnings(action="ignore"):
        return SpectralClustering(k, affinity="nearest_neighbors", n_jobs=-1, random_state=0).fit(X).labels_


def scikit_learn_default(X, k):
    from sklearn.cluster import SpectralClustering

    with warnings.catch_warnings(action="ignore"):
        return SpectralClustering(k, random_state=0).fit(X).labels_


def expert(X, k):
    from pynndescent import NNDescent

    found = NNDescent(X.astype(np.float32), n_neighbors=11, random_state=0, n_jobs=-1)
    return from_neighbors(found.neighbor_graph[0][:, 1:], k)


def expert_exact(X, k):
    from sklearn.neighbors import NearestNeighbors

    return from_neighbors(NearestNeighbors(n_neighbors=10, n_jobs=-1).fit(X).kneighbors(return_distance=False), k)


def from_neighbors(neighbors, k):
    """Lanczos on the normalized adjacency matrix, and k-means on unit rows."""
    from scipy.sparse.linalg import eigsh
    from sklearn.cluster import KMeans

    n = len(neighbors)
    one_way = sp.csr_array((np.ones(10 * n), neighbors.ravel(), 10 * np.arange(n + 1, dtype=np.int32)), (n, n))
    adjacency = one_way + one_way.T
    vectors = eigsh(normalized(adjacency), k, which="LA", tol=1e-4, v0=noise(adjacency))[1]
    return KMeans(k, n_init=4, random_state=0).fit(vectors / np.linalg.norm(vectors, axis=1)[:, None]).labels_


def touching_blobs(n, dimensions=3, k=8):
    """Unit Gaussians at the corners of a cube of side 5, so that the neighbour graph is connected."""
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n)
    return rng.normal(size=(n, dimensions)) + 5.0 * (labels[:, None] >> np.arange(dimensions) & 1), labels


def embeddings(n, k=20):
    """Unit rows of 1,000 entries: topics and subtopics along 64 directions of falling weight, and noise along all."""
    rng = np.random.default_rng(0)
    subtopics = rng.integers(30 * k, size=n)
    means = rng.normal(size=(k, 64)).repeat(30, axis=0) + rng.normal(size=(30 * k, 64))
    latent = (0.6 * means[subtopics] + rng.normal(size=(n, 64))) / np.arange(1, 65) ** 0.4
    X = latent.astype(np.float32) @ rng.standard_normal((64, 1000), np.float32)
    X += 2 * rng.standard_normal(X.shape, np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True), subtopics // 30


def documents(n, k=20, vocabulary=50_000):
    """About 100 words each by Zipf's law, of which a quarter are ranked in their topic's own order."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(0)
    topics, rows = rng.integers(k, size=n), np.repeat(np.arange(n, dtype=np.int32), rng.poisson(100, n))
    ranks = (vocabulary ** rng.random(len(rows))).astype(np.int32) - 1
    orders = np.array([rng.permutation(vocabulary) for _ in range(k)], np.int32)
    words = np.where(rng.random(len(rows)) < 0.25, orders[topics[rows], ranks], ranks)
    return TfidfTransformer().fit_transform(sp.csr_array((np.ones(len(rows)), (rows, words)), (n, vocabulary))), topics


def copies(n):
    X, labels = touching_blobs(n // 20)
    drawn = np.random.default_rng(0).integers(len(X), size=n)
    return X[drawn], labels[drawn]


def compare(name, X, truth, peer, limit, warm_up_rows=1000, side=ours):
    from sklearn.metrics import adjusted_mutual_info_score

    k = len(np.unique(truth))
    warm_up = (X[:: max(X.shape[0] // warm_up_rows, 1)], k)
    results = [race(one.__name__, one, X, k, limit=limit, warm_up=warm_up) for one in (side, peer)]
    scores = ["-" if r.value is None else f"{adjusted_mutual_info_score(truth, r.value):.3f}" for r in results]
    memory = " / ".join(f"{'>' * bool(r.problem)}{r.peak_mb:.0f}" for r in results)
    peer_name = peer.__name__.replace("_", "-", 1).replace("_", ", ")
    row(name, peer_name, results[0].time, results[1].time, ratio(*results[::-1]), " / ".join(scores), memory)


def run(data):
    from sklearn.datasets import load_digits

    def stored(name):
        file = np.load(data / "points" / f"{name}.npz")
        return file["X"], file["y"]

    start_table(
        "Points to labels", "Data", "Peer", "fiedler, s", "Peer, s", "Ratio", "AMI: ours / peer", "MB: ours / peer"
    )
    compare("mnist", *stored("mnist"), expert, limit=300, warm_up_rows=10_000)
    compare("sipu_birch1", *stored("shapes/sipu_birch1"), scikit_learn, limit=120)
    compare("1M points in 3-D", *touching_blobs(1_000_000), scikit_learn, limit=30)
    compare("200,000 points in 10-D", *touching_blobs(200_000, 10), scikit_learn, limit=15, warm_up_rows=5000)
    compare("50,000 embeddings in 1,000-D", *embeddings(50_000), expert, limit=30, warm_up_rows=10_000)
    compare("20,000 tf-idf rows", *documents(20_000), expert_exact, limit=30, warm_up_rows=4000)
    compare("100,000 rows, 5,000 distinct", *copies(100_000), scikit_learn, limit=15, warm_up_rows=20_000)
    compare("5,000 points in 10-D, gamma=0.3", *touching_blobs(5000, 10), scikit_learn_gamma, limit=15, side=ours_gamma)
    compare("digits", *load_digits(return_X_y=True), scikit_learn, limit=30)
    for name in ("usps", "pendigits", "coil20"):
        compare(name, *stored(name), scikit_learn, limit=30)
    for n, dimensions, k in ((2000, 10, 8), (2000, 2, 4), (200, 2, 4)):
        for peer in (scikit_learn, scikit_learn_default):
            compare(f"{n:,} points in {dimensions}-D", *touching_blobs(n, dimensions, k), peer, limit=30)
