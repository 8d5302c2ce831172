"""The families of data on which default clustering is scored. A labelled set is a pair of data and labels."""

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import StandardScaler

import fiedler

IMAGES = ["mnist", "usps", "coil20", "pendigits", "letter"]
TEXTS = ["stackoverflow", "snippets", "banking77", "clinc150"]
NETWORKS = [
    *("karate", "football", "polbooks", "polblogs", "email_eu_core"),
    *("cora", "citeseer", "pubmed", "facebook_pages", "github"),
]


def load_points(path):
    with np.load(path) as file:
        return file["X"].astype(np.result_type(file["X"], np.float32)), file["y"]


def load_network(data, name):
    with np.load(data / "graphs" / f"{name}.npz") as file:
        return fiedler.Graph.from_indices(*file["edges"].T, n_nodes=int(file["n"])), file.get("y")


def vectorize_texts(texts):
    return TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True).fit_transform(texts)


def load_shapes(data):
    paths = sorted((data / "points" / "shapes").glob("*.npz"))
    return [load_points(path) for path in paths if path.stem != "sipu_birch1"]


def load_tfidf(data):
    for name in TEXTS:
        with np.load(data / "text" / f"{name}.npz") as file:
            yield vectorize_texts(file["texts"]), file["y"]
    for name in ("cora", "citeseer"):
        with np.load(data / "graphs" / f"{name}.npz") as file:
            counts = sp.csr_array(tuple(file[f"feat_{part}"] for part in ("data", "indices", "indptr")))
            yield TfidfTransformer().fit_transform(counts), file["y"]


def load_tables(data):
    """The complete rows of the numeric columns, scaled to variance 1."""
    for path in sorted((data / "tables").glob("*.csv")):
        frame = pd.read_csv(path).dropna().drop(columns="year", errors="ignore")
        classes = frame.pop("species" if "species" in frame else frame.columns[-1])
        yield StandardScaler().fit_transform(frame.select_dtypes("number")), pd.factorize(classes)[0]


def load_many_clusters(data):
    yield from (load_network(data, name) for name in ("lfr_2k", "lfr_10k"))
    for count, size in ((90, 10), (400, 6)):
        yield fiedler.Graph(nx.ring_of_cliques(count, size)), np.repeat(np.arange(count), size)
    yield make_blobs(6000, 8, centers=150, cluster_std=0.6, random_state=0)


def generate_degenerate(_):
    """Clear clusters with a rounded or boolean column, outliers, repeats, or extreme sizes."""
    rng = np.random.default_rng(0)
    X, y = make_blobs(1500, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    yield np.column_stack([X[:, 0].round(), X[:, 1]]), y
    yield np.column_stack([X, rng.random(len(X)) < 0.3]), y
    yield np.vstack([X, rng.normal(0, 300, (12, 2))]), np.append(y, np.full(12, -1))
    X, y = make_moons(400, noise=0.05, random_state=0)
    rows = np.repeat(np.arange(400), 20)
    yield X[rows] + rng.normal(0, 1e-9, (len(rows), 2)), y[rows]
    X, y = make_blobs(600, 50, centers=4, random_state=0)
    rows = np.append(np.arange(600), np.repeat(np.arange(20), 100))
    yield X[rows], y[rows]
    yield make_blobs([10_000, 10_000, 40], centers=[[0, 0], [12, 0], [1000, 1000]], random_state=0)
    yield make_blobs(9, centers=[[0, 0], [100, 0], [0, 100]], random_state=0)


def generate_null_inputs():
    """Clouds, curves, a random graph and random documents, none of which has clusters."""
    rng = np.random.default_rng(1)
    for scales in (np.ones(1), np.ones(2), np.ones(10), np.ones(384), 1 / np.arange(1, 101), np.array([1000, 1, 1])):
        yield rng.normal(size=(2000, len(scales))) * scales
    yield rng.random((3000, 2))
    angles = rng.uniform(0, 2 * np.pi, 1000)
    yield np.column_stack([np.cos(angles), np.sin(angles)])
    yield fiedler.generators.block_model([3000], 10 / 3000, 0)
    yield vectorize_texts(" ".join(f"w{term}" for term in terms) for terms in rng.zipf(1.3, (2000, 40)) % 5000)


def simulate_meetings(data):
    """Pairs of voice embeddings and their speaker count, from windows that overlap little, partly, or almost wholly."""
    rng = np.random.default_rng(0)
    with np.load(data / "points" / "speakers.npz") as file:
        X, speakers, utterances = file["X"].astype(np.float32), file["y"], file["utterance"]
    for stride in (6, 3, 1):
        for count in (1, 2, 3, 4, 6, 10) * 3:
            rows = [
                np.flatnonzero(utterances == utterance)[::stride]
                for speaker in rng.choice(10, count, replace=False)
                for utterance in rng.permutation(np.unique(utterances[speakers == speaker]))[: rng.integers(3, 11)]
            ]
            yield X[np.concatenate(rows)], count


def load_stability_inputs(data):
    paths = [data / "points" / f"{name}.npz" for name in ("shapes/chameleon_t4_8k", "usps", "letter")]
    paths += [data / "text" / f"{name}.npz" for name in TEXTS[:3]]
    return [load_points(path)[0] for path in paths] + [load_network(data, name)[0] for name in ("power_grid", "cora")]


LABELLED = {
    "Shapes in 2-D and 3-D": load_shapes,
    "Images": lambda data: (load_points(data / "points" / f"{name}.npz") for name in IMAGES),
    "Sentence embeddings": lambda data: (load_points(data / "text" / f"{name}.npz") for name in TEXTS),
    "TF-IDF": load_tfidf,
    "Small tables, scaled": load_tables,
    "Networks": lambda data: (load_network(data, name) for name in NETWORKS),
    "44 to 400 clusters": load_many_clusters,
    "Ties, repeats and outliers": generate_degenerate,
}
