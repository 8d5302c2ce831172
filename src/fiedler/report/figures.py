"""The report's figures, each with a caption that says how to read it."""

import base64
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list

from fiedler import plot
from fiedler.cluster.sweep import sweep_cut
from fiedler.graph.profile import has_low_diameter
from fiedler.graph.spectrum import Spectrum
from fiedler.io.dataset import Dataset
from fiedler.plot.tree import get_linkage


class ReportFigure(NamedTuple):
    """A PNG image as a data URL, with its title and caption."""

    title: str
    caption: str
    data_url: str


def _render_figure(title: str, caption: str, draw: Callable[[Axes], object]) -> ReportFigure:
    figure = Figure((5.2, 3.9), layout="constrained")
    png = io.BytesIO()
    draw(figure.subplots())
    figure.savefig(png, format="png", dpi=170)
    return ReportFigure(title, caption, "data:image/png;base64," + base64.b64encode(png.getvalue()).decode())


def _draw_points(ax: Axes, dataset: Dataset, labels: np.ndarray) -> None:
    plot.clusters(dataset.data, labels, ax=ax)
    if len(dataset.columns) <= 2:
        for name, axis in zip(dataset.columns, (ax.xaxis, ax.yaxis), strict=False):
            axis.set_label_text(name[:60], parse_math=False)


def _project_embedding(model: Any) -> np.ndarray | None:
    """Project the embedding so that the clusters lie near a circle, or return None if the layout suffices."""
    k = model.n_clusters_
    labels = model.labels_
    if not (3 < k <= 60 and hasattr(model, "spectrum_") and has_low_diameter(model.graph_)):
        return None
    embedding = model.embedding_
    is_assigned = labels >= 0
    angles = np.argsort(leaves_list(get_linkage(model)))[labels[is_assigned]] * 2 * np.pi / k
    projection = np.linalg.lstsq(embedding[is_assigned], np.column_stack([np.sin(angles), np.cos(angles)]))[0]
    return embedding @ projection


def render_figures(model: Any, dataset: Dataset | None, eigenpairs: Spectrum) -> Iterator[ReportFigure]:
    """Yield the figures that apply to a fitted estimator."""
    graph = model.graph_
    labels = model.labels_
    k = model.n_clusters_
    if dataset is not None and not dataset.is_graph:
        is_planar = dataset.shape[1] <= 2
        caption = (
            "Each point, coloured by cluster." if is_planar else "A flat view: clusters that overlap here may be apart."
        )
        yield _render_figure("Clusters", caption, lambda ax: _draw_points(ax, dataset, labels))

    positions = _project_embedding(model)
    caption = "Nodes are placed by two eigenvectors, so well-linked ones lie together."
    if positions is not None:
        caption = "The embedding, seen from the side that spreads the clusters out. Linked clusters lie side by side."
    yield _render_figure("Graph", caption, lambda ax: plot.graph(graph, labels, positions=positions, ax=ax))
    caption = "One small eigenvalue for each cluster, then a gap, is a sign of clear clusters."
    yield _render_figure("Spectrum", caption, lambda ax: plot.spectrum(eigenpairs.values[: 2 * k + 8], k, ax=ax))
    caption = "Links inside the squares stay within a cluster; the others are cut."
    yield _render_figure("Adjacency", caption, lambda ax: plot.adjacency(graph, labels, ax=ax))

    largest = graph if graph.n_components == 1 else graph.subgraph(graph.components == 0)
    if largest.n_nodes > 2:
        subject = "the graph" if largest is graph else "the largest component"
        caption = f"Cuts of {subject} in two along the Fiedler vector. No cut at all lies below the dotted line."
        yield _render_figure("Sweep", caption, lambda ax: plot.sweep(sweep_cut(largest, tol=1e-3), ax=ax))
    if 2 < k <= 2000:
        caption = "Clusters that join low down are the most closely linked."
        yield _render_figure("Dendrogram", caption, lambda ax: plot.dendrogram(model, ax=ax))
