"""Link points that are close."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.graph import directions
from fiedler.graph.checks import (
    check_choice,
    check_magnitude,
    placed_points,
    seed_from,
)
from fiedler.graph.cloud import PointCloud
from fiedler.graph.dithering import find_coarse_steps
from fiedler.graph.duplicates import group_rows, label_near_duplicates
from fiedler.graph.graph import Graph, is_graph
from fiedler.graph.places import device_for, fetched
from fiedler.graph.recipe import Recipe

_FEW_ROWS = 28  # among fewer, the least neighbour count can exceed the size of a cluster


def similarity_graph(
    X: Any,
    *,
    connect: str = "auto",
    kernel: str = "auto",
    n_neighbors: int | None = None,
    radius: float | None = None,
    sigma: float | None = None,
    metric: str = "auto",
    random_state: Any = 0,
    device: str | None = None,
) -> Graph:
    """The graph with one node for each row of X, in which close rows are linked.

    The default is sparse and does not depend on the data's units. With W the one-way weights from each point to its
    nearest neighbours, it is √(W ∘ Wᵀ) + 0.05 (W + Wᵀ): pairs that choose each other count for most.

    Parameters
    ----------
    X
        Points as rows: an array, a sparse matrix or a data frame. A Dask array or data frame stays on the active
        client's workers, and so does its graph, which cannot then be "full".
    connect
        Which pairs are linked. Among nearest neighbours: "blend" as above, "union" if either point chooses the
        other, "mutual" if both do, "mean" for (W + Wᵀ) / 2. In these, a repeated row is linked only to its first
        occurrence. "radius" links all pairs within `radius`, and "full" all pairs.
        "auto" is "radius" if one is given, "blend" for the adaptive kernel, and otherwise "union".
    kernel
        "adaptive": exp(-a (d² - d₁²) / (dₖ² - d₁²)) + 0.003 over each point's k neighbours, with a = min(k/2, 10),
        divided by how much sparser than the median the point's surroundings are. Above 3 dimensions, the three
        nearest get the full weight, and d₃ stands for d₁. For angles between rows of over 32 columns, a is 2, or
        2.5 for sparse rows, nothing is divided, and "auto" connects by "mean".
        "binary": 1. "gaussian": exp(-d² / 2σ²).
        "local": exp(-d² / σᵢσⱼ), where σᵢ is the distance to the 7th neighbour.
        "auto" is "gaussian" if `sigma` is given, "binary" for a radius graph, "local" for a full one, or "adaptive".
    n_neighbors
        How many neighbours each point chooses, not counting itself. By default 15 in up to 3 dimensions, 20 in more,
        30 for angles between wide rows and 80 if those are sparse; and fewer among few points.
    metric
        "euclidean", or "cosine" for the Euclidean distance between rows scaled to length 1. With the adaptive
        kernel, "auto" takes "cosine" for sparse rows and embeddings, and dithers rounded and boolean columns.
    device
        "cuda" builds the graph on the GPU and keeps it there, as does a CuPy array.

    Examples
    --------
    >>> points = [[0.0], [1.0], [3.0], [7.0]]
    >>> similarity_graph(points, n_neighbors=1, kernel="binary").degrees
    array([1., 2., 2., 1.])
    >>> similarity_graph(points, radius=2.5)
    Graph(4 nodes, 2 edges)
    """
    if is_graph(X):
        raise TypeError("similarity_graph takes points, and this is already a graph. Pass it to Graph instead.")
    recipe = Recipe.choose(connect=connect, kernel=kernel, n_neighbors=n_neighbors, radius=radius, sigma=sigma)
    device = device_for(X, device)
    cloud = build_cloud(placed_points(X, device), recipe, metric=metric, random_state=seed_from(random_state))
    graph = cloud.with_repeats(cloud.graph()).to(device)
    graph.geometry = cloud.geometry
    return graph


def build_cloud(rows: Any, recipe: Recipe, *, metric: str, random_state: int) -> PointCloud:
    """The cloud of the rows. For the adaptive kernel, it is built again if the first search shows an artefact."""
    check_choice("metric", metric, ["auto", "euclidean", "cosine"])
    is_adaptive, is_automatic = recipe.kernel == "adaptive", metric == "auto"
    if is_automatic:
        metric = "cosine" if is_adaptive and directions.has_directions(rows) else "euclidean"
        if metric == "cosine":  # angles would hide a value that stands for missing data
            check_magnitude(rows)
    create_cloud = partial(PointCloud, rows, recipe, metric=metric, random_state=random_state)
    cloud = create_cloud()
    if not is_adaptive or len(cloud) <= cloud.n_neighbors:
        return cloud
    groups = label_near_duplicates(*cloud.neighbors[:2], cloud.measure_resolution())
    if groups is not None:
        cloud = create_cloud(distinct=group_rows(groups[cloud.nodes]))
    if len(cloud) < _FEW_ROWS and recipe.n_neighbors is None and (count := _count_close_neighbors(cloud)):
        recipe = replace(recipe, n_neighbors=count)
        return PointCloud(rows, recipe, metric=metric, random_state=random_state, distinct=cloud.distinct)
    if is_automatic and metric == "euclidean" and not sp.issparse(rows) and len(cloud) > 1:
        radius = float(np.median(cloud.neighbors.distances[:, -1]))
        if radius and (steps := find_coarse_steps(cloud.points, radius)).any():
            cloud = create_cloud(distinct=cloud.distinct, steps=steps)
    return cloud


def _count_close_neighbors(cloud: PointCloud) -> int:
    """The rank after which every point's neighbours are ten times as far away, or 0."""
    distances = fetched(cloud.neighbors.distances) if len(cloud) > 1 else np.empty((1, 0))
    is_gap = (distances[:, 1:] > 10 * distances[:, :-1]).all(axis=0)
    return int(is_gap.argmax()) + 1 if is_gap.any() else 0
