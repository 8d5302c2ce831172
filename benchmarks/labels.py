"""Learning from a few labels: accuracy and speed against GraphLearning and scikit-learn."""

import warnings

import numpy as np
import scipy.sparse as sp

from benchmarks.graphs import stored
from benchmarks.harness import race, ratio, row, start_table

DRAWS = 10
# GraphLearning gets fewer draws where it is slow, and none where its Poisson solver meets components and never ends.
PEER_DRAWS = {("mnist", "poisson"): 3, ("mnist", "laplace"): 3, ("coil20", "poisson"): 0, ("cora", "poisson"): 0}


def draw(truth, each, seed):
    """`each` labels of every class, and -1 elsewhere."""
    rng, y = np.random.default_rng(seed), np.full(len(truth), -1)
    for c in range(truth.max() + 1):
        y[rng.choice(np.flatnonzero(truth == c), each, replace=False)] = c
    return y


def load(data, name):
    file = np.load(data / "points" / f"{name}.npz")
    return file["X"], file["y"].astype(int)


def peer_graph(X):
    """GraphLearning's default: exp(-4 d² / d₁₀²) on 10 neighbours, averaged with its transpose."""
    from fiedler.graph.neighbors import NeighborIndex

    indices, distances, _ = NeighborIndex(X).nearest(10)
    weights = np.exp(-4 * (distances / distances[:, -1:]) ** 2)
    one_way = sp.csr_array((weights.ravel(), indices.ravel(), 10 * np.arange(len(X) + 1)), shape=(len(X),) * 2)
    return ((one_way + one_way.T) / 2).tocsr().sorted_indices()


def ours(name, X, y, options=None):
    import fiedler

    data = fiedler.Graph(X) if sp.issparse(X) else X
    return getattr(fiedler.semi_supervised, name)(**options or {}).fit(data, y).transduction_


def graphlearning(name, adjacency, y):
    from graphlearning import ssl

    given = np.flatnonzero(y >= 0)
    with warnings.catch_warnings(action="ignore"):
        return getattr(ssl, name)(sp.csr_matrix(adjacency)).fit_predict(given, y[given])


def svm(X, y):
    from sklearn.svm import SVC

    return SVC(C=10).fit(X[y >= 0], y[y >= 0]).predict(X)


def stream(n_batches, size=10_000):
    """The accuracy on new points after a stream of two moons with one label each."""
    from sklearn.datasets import make_moons

    from fiedler.semi_supervised import OnlineHarmonicClassifier

    model = OnlineHarmonicClassifier().partial_fit([[0.0, 1.0], [1.0, -0.5]], [0, 1])
    for seed in range(n_batches):
        model.partial_fit(make_moons(size, noise=0.07, random_state=seed)[0])
    return model.score(*make_moons(size, noise=0.07, random_state=n_batches))


def percent(found, truth, y):
    return np.nan if found is None else 100 * np.mean((found == truth)[y < 0])


def accuracy(data, names=("mnist", "usps", "pendigits", "coil20", "cora")):
    from fiedler import similarity_graph

    columns = ("Poisson", "Harmonic", "GraphLearning Poisson", "GraphLearning Laplace")
    start_table(f"Accuracy in % with 1 / 5 labels a class, mean of {DRAWS} draws", "Data", *columns)
    for name in names:
        if name == "cora":
            graph = theirs = stored(name)(data)
            truth = np.load(data / "graphs" / "cora.npz")["y"].astype(int)
        else:
            X, truth = load(data, name)
            graph, theirs = similarity_graph(X).adjacency, peer_graph(X)
        cells = []
        contenders = [(ours, method, graph, DRAWS) for method in ("PoissonClassifier", "HarmonicClassifier")]
        contenders += [
            (graphlearning, peer, theirs, PEER_DRAWS.get((name, peer), DRAWS)) for peer in ("poisson", "laplace")
        ]
        for fit, method, adjacency, n_draws in contenders:
            if n_draws == 0:
                cells.append("diverges")
                continue
            draws = [[draw(truth, each, seed) for seed in range(n_draws)] for each in (1, 5)]
            means = [np.mean([percent(fit(method, adjacency, y), truth, y) for y in ys]) for ys in draws]
            cells.append("{:.1f} / {:.1f}".format(*means) + f" (first {n_draws})" * (n_draws < DRAWS))
        row(name, *cells)


def speed(data):
    from sklearn.datasets import make_swiss_roll

    start_table(
        "One solve on the same graph, 5 labels a class",
        "Graph",
        "Method",
        "fiedler, s",
        "%",
        "GraphLearning, s",
        "%",
        "Ratio",
    )
    roll, turn = make_swiss_roll(50_000, random_state=0)
    sets = {"mnist": load(data, "mnist"), "swiss roll": (roll, np.digitize(turn, np.quantile(turn, [0.25, 0.5, 0.75])))}
    for name, (X, truth) in sets.items():
        adjacency, y = peer_graph(X), draw(truth, 5, 0)
        for method, options, peer in (
            ("HarmonicClassifier", {}, "laplace"),
            ("PoissonClassifier", {"refine": False}, "poisson"),
        ):
            job = (method, adjacency, y, options)
            mine = race("fiedler", ours, *job, warm_up=job)
            theirs = race(
                peer, graphlearning, peer, adjacency, y, warm_up=(peer, sp.csr_array(1 - np.eye(2)), np.arange(2))
            )
            cells = [cell for one in (mine, theirs) for cell in (one.time, f"{percent(one.value, truth, y):.1f}")]
            row(name, peer, *cells, ratio(theirs, mine))


def kernel_machines(data):
    start_table("MNIST from pixels, 5 labels a class, one draw", "Method", "%", "Seconds", "Peak MB")
    X, truth = load(data, "mnist")
    y = draw(truth, 5, 0)
    names = ("PoissonClassifier", "LaplacianRLS", "LaplacianSVM")
    for result in [race("SVC on the labels", svm, X, y), *(race(name, ours, name, X, y) for name in names)]:
        row(result.name, f"{percent(result.value, truth, y):.1f}", result.time, f"{result.peak_mb:.0f}")


def online():
    start_table("A stream of two moons", "Points", "%", "Seconds", "Peak MB")
    for n_batches in (10, 100):
        result = race("online", stream, n_batches, warm_up=(1,))
        row(f"{n_batches * 10_000:,}", f"{100 * (result.value or np.nan):.1f}", result.time, f"{result.peak_mb:.0f}")


def run(data):
    accuracy(data)
    speed(data)
    kernel_machines(data)
    online()
