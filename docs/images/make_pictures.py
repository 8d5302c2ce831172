"""Draw the pictures of clusters, cuts and labels."""

import numpy as np
from canvas import EXAMPLES, panels, save
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import fiedler
from fiedler import plot
from fiedler.generators import block_model, directed_block_model, overlapping_block_model
from fiedler.nn import GraphConvClassifier
from fiedler.plot.style import get_colors
from fiedler.semi_supervised import PoissonClassifier

POINTS = fiedler.read_points(EXAMPLES / "spirals.csv")
GRAPH = fiedler.read_graph(EXAMPLES / "network.csv")
ARMS, GROUPS = (fiedler.SpectralClustering().fit(data) for data in (POINTS, GRAPH))


def overview() -> None:
    figure, axes = panels(["Clusters of points", "Groups in a network", "The spectrum shows how many"], width=3.6)
    plot.clusters(POINTS, ARMS, ax=axes[0])
    plot.graph(GRAPH, GROUPS, ax=axes[1])
    plot.spectrum(GROUPS, ax=axes[2]).set_axis_on()
    save(figure, "overview")


def plots() -> None:
    figure = Figure((11, 6.5), layout="constrained")
    arguments = {
        "adjacency": (GRAPH, GROUPS),
        "clusters": (POINTS, ARMS),
        "dendrogram": (GROUPS,),
        "graph": (GRAPH, GROUPS),
        "spectrum": (GROUPS,),
        "sweep": (fiedler.sweep_cut(GRAPH),),
    }
    for name, ax in zip(arguments, figure.subplots(2, 3).flat, strict=True):
        getattr(plot, name)(*arguments[name], ax=ax)
        ax.set_title(f"plot.{name}", pad=28 if name == "sweep" else 6, family="monospace")
    save(figure, "plots")


def clustering() -> None:
    figure, axes = panels(["k-means, given k", "The similarity graph", "SpectralClustering()"])
    plot.clusters(POINTS, KMeans(3, random_state=0).fit(POINTS.data), ax=axes[0])
    plot.graph(ARMS.graph_, positions=POINTS.data, ax=axes[1]).set_aspect("equal", adjustable="datalim")
    axes[1].collections[-1].set_sizes([2])
    plot.clusters(POINTS, ARMS, ax=axes[2])
    save(figure, "clustering")


def cuts() -> None:
    places = np.random.default_rng(0).uniform(-1, 1, (1300, 2)) * [1.5, 1]
    places = places[np.abs(places[:, 1]) < 0.2 + 0.7 * np.abs(places[:, 0] - 0.3)]
    graph = fiedler.similarity_graph(places, kernel="binary", n_neighbors=8)
    cut = fiedler.sweep_cut(graph)
    figure, axes = panels(["", ""], width=4.8)
    plot.graph(graph, cut.mask, positions=places, ax=axes[0])
    plot.sweep(cut, ax=axes[1]).set_axis_on()
    save(figure, "cuts")


def labels() -> None:
    X, truth = make_moons(400, noise=0.06, random_state=1)
    y = np.where(np.arange(400) < 6, truth, -1)
    found = [y, KNeighborsClassifier(1).fit(X[:6], y[:6]).predict(X), PoissonClassifier().fit(X, y).transduction_]
    figure, axes = panels(["Six labels", "The nearest label", "PoissonClassifier"], width=3.4)
    for ax, classes in zip(axes, found, strict=True):
        ax.scatter(*X.T, c=get_colors(classes), s=10, lw=0)
        ax.scatter(*X[:6].T, c=get_colors(y[:6]), s=70, ec="black")
    save(figure, "labels")


def convolutions() -> None:
    truth, graph = np.repeat([0, 1, 2], 100), block_model([100] * 3, 0.1, 0.005)
    X = np.eye(3)[truth] + np.random.default_rng(0).normal(0, 1, (300, 3))
    y = np.where(np.arange(300) % 20 == 0, truth, -1)
    found = {
        "Logistic regression on the features": LogisticRegression().fit(X[y >= 0], y[y >= 0]).predict(X),
        "GraphConvClassifier": GraphConvClassifier().fit(X, y, graph=graph).transduction_,
    }
    figure, axes = panels([f"{name}: {np.mean(classes == truth):.0%}" for name, classes in found.items()], width=4.2)
    for ax, classes in zip(axes, found.values(), strict=True):
        for number in list(plot.graph(graph, classes, ax=ax).texts):
            number.remove()
    save(figure, "convolutions")


def segments() -> None:
    photo = fiedler.read_image(EXAMPLES / "coffee.jpg")
    figure, axes = panels(["The photograph", "8 segments", "8 by the plain method"], width=4)
    axes[0].imshow(photo)
    for ax, method in zip(axes[1:], ("contours", "plain"), strict=True):
        plot.segments(photo, fiedler.segment(photo, 8, method=method), ax=ax)
    save(figure, "segments.jpg")


def splitting() -> list[tuple[np.ndarray, np.ndarray]]:
    """Three blocks, of which the first splits at window 12. A tenth of the nodes are away in each window."""
    model, rng, windows = fiedler.TemporalClustering(), np.random.default_rng(0), []
    for step in range(20):
        graph = block_model([60, 40, 30] if step < 12 else [30, 30, 40, 30], 0.25, 0.01, random_state=step)
        model.partial_fit(graph.subgraph(rng.random(130) > 0.1))
        windows.append((model.names_, model.labels_))
    return windows


def other_kinds_of_cluster() -> None:
    cycle = directed_block_model([150, 120, 100, 80, 60], 0.15, 0.15, flip=0.1)
    shared = np.repeat([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0], [0, 0.5, 0.5]], [100, 80, 60, 30, 20], axis=0)
    pictures = {
        "flow": plot.flow(fiedler.DirectedClustering().fit(cycle)),
        "timeline": plot.timeline(splitting()),
        "memberships": plot.memberships(fiedler.OverlappingClustering().fit(overlapping_block_model(shared, 30))),
        "local": plot.local_sweep(fiedler.local_cluster(block_model([100] * 20, 0.2, 0.001), 0)),
    }
    for name, ax in pictures.items():
        ax.figure.set_size_inches(5.2, 3.4)
        save(ax.figure, name)


if __name__ == "__main__":
    for draw in (overview, plots, clustering, cuts, labels, convolutions, segments, other_kinds_of_cluster):
        draw()
