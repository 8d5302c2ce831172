"""Gather the facts and fill in the page. The template escapes every value."""

import logging
import os
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.colors import to_hex

from fiedler import metrics
from fiedler.graph.graph import is_graph
from fiedler.graph.spectrum import Spectrum, spectrum
from fiedler.io.dataset import Dataset
from fiedler.io.destination import replace_atomically
from fiedler.io.messages import format_count, format_list
from fiedler.plot.style import get_colors
from fiedler.report.figures import render_figures
from fiedler.report.members import describe_features, find_members

_MAX_TABLE_ROWS = 200
_VALUES_PAST_GAP = 4


def write_report(path: str | os.PathLike[str], model: Any, data: Any = None, *, title: str = "the data") -> None:
    """Write a self-contained HTML page about a clustering, with no scripts and no links.

    Parameters
    ----------
    path : str or path-like
        The file to write. It is replaced atomically.
    model : SpectralClustering or RecursiveSpectralClustering
        A fitted estimator.
    data : Dataset, Graph, array-like or sparse matrix, default=None
        The data that `model` was fitted to. Points add a scatter plot, and a `Dataset` from `read` adds the names of
        the rows and columns.
    title : str, default="the data"
        The name of the data in the heading.

    Examples
    --------
    >>> from fiedler import SpectralClustering, generators
    >>> path = getfixture("tmp_path") / "report.html"
    >>> write_report(path, SpectralClustering(2).fit(generators.path(10)))
    >>> "2 clusters among 10 nodes" in path.read_text(encoding="utf-8")
    True
    """
    logging.getLogger(__name__).info("Drawing the report")
    graph = model.graph_
    labels = model.labels_
    k = model.n_clusters_
    dataset = data if isinstance(data, Dataset) else None
    if dataset is None and data is not None and not is_graph(data) and model.affinity != "precomputed":
        dataset = Dataset(data if hasattr(data, "tocsr") else np.asarray(data), graph.names)
    points = dataset if dataset is not None and not dataset.is_graph else None
    eigenpairs = _get_spectrum_with_gap(model)

    row_count = min(k, _MAX_TABLE_ROWS)
    features = (
        describe_features(points.data, points.columns, labels, row_count)
        if points and points.columns
        else [[]] * row_count
    )
    columns = {"color": map(to_hex, get_colors(range(row_count))), "members": find_members(graph, labels, row_count)}
    columns |= {"size": model.cluster_sizes_, "conductance": model.conductances_, "traits": features}
    items = format_count(graph.n_nodes, "point" if points else "node")
    headline = f"{format_count(k, 'cluster')} among {items}, linked by {format_count(graph.n_edges, 'edge')}."
    if unassigned_count := int((labels < 0).sum()):
        headline += f" {format_count(unassigned_count, 'node')} in tiny components got no cluster (-1, grey)."

    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=title,
        headline=headline,
        notes=dataset.notes if dataset else [],
        figures=render_figures(model, dataset, eigenpairs),
        rows=[dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)],
        has_traits=any(features),
        names=dataset.names if dataset else graph.names,
        n_hidden=k - row_count,
        sections={
            "Settings": _describe_settings(model, dataset, has_points=bool(points)),
            "Accuracy": _describe_accuracy(model, eigenpairs),
        },
    )
    with replace_atomically(Path(path)) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def _get_spectrum_with_gap(model: Any) -> Spectrum:
    """Return the estimator's eigenpairs, or compute more if they stop before the gap."""
    requested_count = min(model.n_clusters_, _MAX_TABLE_ROWS) + _VALUES_PAST_GAP
    has_spectrum = model.n_clusters_ <= _MAX_TABLE_ROWS and hasattr(model, "spectrum_")
    if has_spectrum and len(model.spectrum_.values) >= min(requested_count, model.graph_.n_nodes):
        return model.spectrum_
    clustered = model.graph_.subgraph(model.labels_ >= 0)
    operator: Any = getattr(model, "operator_", "symmetric").replace("regularized", "symmetric")
    regularization = getattr(model, "regularization_", 0.0)
    return spectrum(
        clustered, min(requested_count, clustered.n_nodes), laplacian=operator, regularization=regularization, tol=1e-3
    )


def _describe_settings(model: Any, dataset: Dataset | None, *, has_points: bool) -> dict[str, str]:
    automatic = model.n_clusters == "auto"
    levels = [str(level.n_clusters) for level in getattr(model, "levels_", [])] if automatic else []
    origin = "chosen automatically" if automatic else "given"
    facts = {"Number of clusters": f"{model.n_clusters_}, {origin}"}
    if len(levels) > 1:
        facts["Levels"] = ", ".join(levels)
    if dataset and dataset.columns:
        facts["Columns"] = format_list(dataset.columns, 30)
    if has_points:
        sigma = getattr(model, "sigma_", model.sigma)
        weights = f"Gaussian weights with σ = {sigma:.4g}" if sigma else "adaptive weights"
        neighbors = f"{model.n_neighbors or ''} nearest neighbours".strip()
        is_default_affinity = model.affinity == "auto" and model.gamma is None
        facts["Graph"] = (
            f"{neighbors}, {model.metric} distance, {weights}" if is_default_affinity else f"affinity {model.affinity}"
        )
    facts["Method"] = getattr(model, "objective", "recursive sweep cuts").replace("_", " ")
    facts["Laplacian"] = getattr(model, "operator_", "symmetric").replace("_", " ")
    if regularization := getattr(model, "regularization_", 0):
        facts["Laplacian"] += f": {regularization:.3g} is added to every degree"
    return facts | {"Seed": str(model.random_state), "Version": f"fiedler {metadata.version('fiedler')}"}


def _describe_accuracy(model: Any, eigenpairs: Spectrum) -> dict[str, str]:
    graph = model.graph_
    labels = model.labels_
    if (labels < 0).any():
        graph = graph.subgraph(labels >= 0)
        labels = labels[labels >= 0]
    facts = {
        "Eigenvalues": f"{len(eigenpairs.values)}, each within {eigenpairs.error_bounds.max():.1e} of the true one",
        "Largest residual": f"{eigenpairs.residuals.max():.1e}",
        "Solver": eigenpairs.method,
    }
    if graph.n_edges:
        facts["Weight that is cut"] = f"{2 * metrics.cut(graph, labels) / graph.degrees.sum():.2%}"
        facts["Normalized cut"] = f"{metrics.normalized_cut(graph, labels):.4g}"
        facts["Modularity"] = f"{metrics.modularity(graph, labels):.3f}"
    return facts
