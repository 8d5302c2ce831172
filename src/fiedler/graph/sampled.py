"""The Laplace-Beltrami operator of points that were sampled, however unevenly, from a manifold."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln

from fiedler.backends import backend_for
from fiedler.backends.protocol import Neighbors
from fiedler.graph.checks import as_points, check_count, seed_from
from fiedler.graph.cloud import PointCloud
from fiedler.graph.graph import is_graph
from fiedler.graph.isotropy import choose_neighbor_count, compute_reach, estimate_dimension
from fiedler.graph.manifold import Manifold
from fiedler.graph.places import fetched
from fiedler.graph.recipe import Recipe

_BALANCING_STEPS = 6
# An outlier is drawn in until its reach is this multiple of its neighbours', or it would own an eigenvector.
_WIDEST_REACH = 1.5
# Of the median reach. A clump of all but equal points would otherwise get rates that drown the lowest eigenvalues.
_NARROWEST_REACH = 1e-3
# In many dimensions, estimated densities span so many powers of ten that the extremes would break away.
_MANY_DIMENSIONS = 5
_DENSITY_RANGE = 10.0  # either side of the median


def laplace_beltrami(
    X: Any, *, n_neighbors: int | None = None, dimension: int | None = None, random_state: Any = 0
) -> Manifold:
    """The Laplace-Beltrami operator of the manifold on which the points lie, whatever their density.

    Point i has the kernel kᵢⱼ = (1 - dᵢⱼ² / rᵢ²)², where rᵢ reaches its last neighbour. The volumes v are balanced so
    that Σⱼ kᵢⱼ vⱼ is the kernel's integral, and are the masses. In m dimensions, the energy is Σᵢ vᵢ |∇f|ᵢ² with
    |∇f|ᵢ² = m Σⱼ kᵢⱼ vⱼ (fᵢ - fⱼ)² / Σⱼ kᵢⱼ vⱼ dᵢⱼ². So eigenvalues are in the units of X, as 1 / length².
    From five dimensions up, density is discounted only within a factor of ten of the median.

    Parameters
    ----------
    n_neighbors
        By default 32, and down to 12 below 1,800 points. More average out randomness in the sample, and blur the shape.
        The default is doubled, up to 512, while neighbourhoods do not reach across the lines of a scan.
    dimension
        That of the manifold: 1 for a curve, 2 for a surface. By default it is measured.

    Examples
    --------
    >>> from fiedler import spectrum
    >>> even = np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    >>> angles = even + 0.7 * np.sin(even)
    >>> circle = laplace_beltrami(np.column_stack([np.cos(angles), np.sin(angles)]))
    >>> circle.dimension, spectrum(circle, 5).values.round(1)
    (1, array([0., 1., 1., 4., 4.]))
    """
    if is_graph(X) or isinstance(X, Manifold):
        raise TypeError("laplace_beltrami takes points. A Mesh already is this operator, and a graph has `laplacian`.")
    check_count("dimension", dimension, None)
    rows = as_points(X)
    recipe = manifold_recipe(rows.shape[0], n_neighbors)
    cloud = PointCloud(rows, recipe, metric="euclidean", random_state=seed_from(random_state))
    if len(cloud) < 2:
        raise ValueError("A manifold needs at least two distinct points.")
    if n_neighbors is None:
        widen_neighborhoods(cloud, dimension)
    found = discretize(cloud.neighbors, dimension)
    m, weights = found.dimension, found.weights
    if (m + 2) * abs(np.log10(found.unit)) > 250:
        raise ValueError(f"Volumes in {m} dimensions do not fit a float at this scale. Scale X so that it is near 1.")
    weights.data *= found.unit ** (m - 2)
    return Manifold(weights, found.volumes * found.unit**m, cloud.nodes, 1 / cloud.counts[cloud.nodes], m)


def widen_neighborhoods(cloud: PointCloud, dimension: int | None = None) -> None:
    """Raise the cloud's neighbour count if it is a scan in physical coordinates, with lines too far apart for it."""
    is_spatial = not sp.issparse(cloud.points) and cloud.points.shape[1] in (2, 3) and cloud.metric == "euclidean"
    if is_spatial and dimension != 1 and len(cloud) >= 8 * cloud.n_neighbors:
        cloud.n_neighbors = choose_neighbor_count(fetched(cloud.points), cloud.index, cloud.n_neighbors, dimension)


def manifold_recipe(n_rows: int, n_neighbors: int | None) -> Recipe:
    """Few points get fewer neighbours, which would otherwise reach across the manifold's folds."""
    return Recipe.choose(n_neighbors=int(np.clip(0.75 * n_rows**0.5, 12, 32)) if n_neighbors is None else n_neighbors)


class Discretization(NamedTuple):
    """Weights, masses and points per volume, with lengths in multiples of `unit`, a kernel's median reach."""

    weights: sp.csr_array
    volumes: np.ndarray
    densities: np.ndarray
    dimension: int
    unit: float


def discretize(neighbors: Neighbors, dimension: int | None) -> Discretization:
    """The operator that `laplace_beltrami` describes."""
    indices, (n, k) = neighbors.indices, neighbors.indices.shape
    reach = compute_reach(neighbors.distances)
    unit = float(np.median(reach)) or 1.0
    reach = np.maximum(reach, _NARROWEST_REACH * unit)
    squares = np.square(neighbors.distances / reach[:, None])
    m = dimension or estimate_dimension(squares)
    widest = np.maximum(_WIDEST_REACH * np.median(reach[indices[:, :: k // 8 + 1]], axis=1), unit)
    reach = np.minimum(reach, widest) / unit

    kernel = np.square(1 - squares)
    starts = np.arange(n + 1, dtype=np.int32) * np.int32(k)
    sums = sp.csr_array((kernel.ravel(), indices.ravel(), starts), shape=(n, n))
    integrals = 2 * np.exp(m * np.log(np.sqrt(np.pi) * reach) - gammaln(3 + m / 2))
    if m >= _MANY_DIMENSIONS:
        typical = np.median(integrals)
        integrals = np.clip(integrals, typical / _DENSITY_RANGE, typical * _DENSITY_RANGE)
    densities = (1 + kernel.sum(axis=1)) / integrals
    volumes = 1 / densities
    for _ in range(_BALANCING_STEPS if m < _MANY_DIMENSIONS else 0):
        volumes *= integrals / (volumes + sums @ volumes)

    kernel *= volumes[indices]
    moments = np.maximum(np.einsum("ij,ij->i", kernel, squares), 0.01 * kernel.sum(axis=1))
    kernel *= (m * volumes / (reach**2 * moments))[:, None]
    weights = backend_for(n, n * k).symmetrize(indices, kernel, mutual=0.0, union=1.0)
    return Discretization(weights, volumes, densities, m, unit)
