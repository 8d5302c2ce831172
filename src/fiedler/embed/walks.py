"""Random walks that discount the density of the sample, as operators I - P."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_for
from fiedler.backends.csr import scaled, with_entries
from fiedler.backends.protocol import Traversal
from fiedler.graph.cloud import PointCloud
from fiedler.graph.graph import Graph
from fiedler.graph.inputs import GraphInput
from fiedler.graph.manifold import Manifold
from fiedler.graph.sampled import discretize
from fiedler.linalg.operator import Pencil


class Walk(NamedTuple):
    """A random walk, as an eigenproblem.

    Attributes
    ----------
    data : GraphInput or Manifold
        The input. It weights new points as the walk would.
    pencil : Pencil
        The operator I - P.
    traversal : Traversal
        The components and breadth-first order of the graph.
    sigma : float or None
        The length of a typical step along one axis.
    """

    data: GraphInput | Manifold
    pencil: Pencil
    traversal: Traversal
    sigma: float | None


def build_kernel_walk(data: GraphInput, alpha: float) -> Walk:
    """Build the walk on kᵢⱼ / (qᵢ qⱼ)^α. A kernel of points also joins each point to itself and to its duplicates."""
    graph = data.graph.to("cpu")
    counts = data.counts
    self_loop_weight = 1.0 if data.from_points else 0.0
    densities = graph.adjacency @ counts + self_loop_weight * counts
    factors = counts * np.where(densities > 0, densities, 1) ** -alpha
    weights = scaled(graph.adjacency, factors, factors)
    backend = backend_for(graph.n_nodes, graph.adjacency.nnz)
    degrees = backend.row_sums(weights)
    mass = degrees + self_loop_weight * factors**2
    mass[mass == 0] = 1
    pencil = Pencil(backend, weights, degrees, np.zeros(len(mass)), mass, 2.0, graph.traversal.depth)
    data = replace(data, link=partial(_compute_corrected_weights, data.link, factors))
    return Walk(data, pencil, graph.traversal, None if data.cloud is None else data.cloud.recipe.sigma)


def build_adaptive_walk(cloud: PointCloud, alpha: float) -> Walk:
    """Build the kernel walk's limit for short steps: the energy ∫ |∇f|² q^(2 - 2α) with the mass ∫ f² q^(2 - 2α)."""
    discretization = discretize(cloud.neighbors, None)
    cloud.forget_neighbors()
    densities = cloud.counts * discretization.densities
    factors = (densities / np.median(densities)) ** (1 - alpha)
    variance = 1 / (discretization.dimension + 6)  # along one axis of the kernel (1 - d²)²
    weights = discretization.weights if alpha == 1 else scaled(discretization.weights, factors, factors)
    mass = discretization.volumes * factors**2 * 2 / variance
    manifold = Manifold(weights, mass, cloud.nodes, 1 / cloud.counts[cloud.nodes], discretization.dimension)
    link = partial(_compute_corrected_weights, cloud.weights_to, discretization.volumes * factors)
    data = GraphInput(Graph.trusted(weights), cloud.nodes, cloud.counts, link, cloud, from_points=True)
    return Walk(data, manifold.pencil(), manifold.traversal, discretization.unit * variance**0.5)


def build_manifold_walk(manifold: Manifold, sigma: float | None) -> Walk:
    """Build the walk M⁻¹K σ² / 2. By default, a step crosses one edge."""
    pencil = manifold.pencil()
    sigma = sigma or (2 / float(np.median(pencil.degrees / pencil.mass))) ** 0.5
    step = sigma**2 / 2
    return Walk(
        manifold, replace(pencil, mass=pencil.mass / step, upper=pencil.upper * step), manifold.traversal, sigma
    )


def _compute_corrected_weights(link: Callable[[Any], sp.csr_array], factors: np.ndarray, rows: Any) -> sp.csr_array:
    weights = sp.csr_array(link(rows))
    return with_entries(weights, weights.data * factors[weights.indices])
