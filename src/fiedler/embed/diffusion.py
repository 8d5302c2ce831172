"""`DiffusionMap`: coordinates whose Euclidean distances are the diffusion distances of a random walk."""

from numbers import Real
from typing import Any, Self

import numpy as np

from fiedler.embed.base import GraphEmbedding
from fiedler.embed.walks import build_kernel_walk, build_manifold_walk
from fiedler.graph.checks import check_choice, check_positive, solver_tolerance
from fiedler.graph.graph import is_graph
from fiedler.graph.inputs import GraphInput, graph_input
from fiedler.graph.manifold import Manifold
from fiedler.graph.recipe import Recipe

# The Gaussian kernel is truncated at this many σ, where it is below 4e-6.
_CUTOFF_SIGMAS = 5.0


class DiffusionMap(GraphEmbedding):
    """The diffusion map: the coordinates are (1 - λ)ᵗ ψ, where P ψ = (1 - λ) ψ for a random walk P.

    The walk takes the kernel k, divides it by the densities q = Σⱼ kᵢⱼ to get kᵢⱼ / (qᵢ qⱼ)^α, and scales each row to
    sum to 1. Each ψ has variance 1 under the walk's stationary distribution, and its entry of largest magnitude is
    positive. Components are separated as in `SpectralEmbedding`.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    alpha : float, default=1.0
        α, from 0 to 1. With 1, only the geometry matters and not the sampling density. With 0, the walk drifts to
        dense regions. With 0.5, its stationary distribution is the density itself.
    time : float, default=1
        t, the number of steps. Larger values shrink the later coordinates.
    sigma : float or "auto", default="auto"
        A number gives the kernel exp(-d² / 2σ²), between pairs within 5σ or between `n_neighbors` neighbours.
        With "auto", each point has its own width, as in `laplace_beltrami`, and the walk is rescaled to diffuse
        everywhere as it would with the median width. That suits any range of densities.
    n_neighbors : int, default=None
        The number of neighbours. With sigma "auto", the default is that of `laplace_beltrami`.
    affinity : {"auto", "precomputed"}, default="auto"
        With "precomputed", X is the kernel. A graph object needs no affinity.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between points.
    skip_harmonics : bool, default=False
        Skip eigenvectors that are functions of the earlier ones, so that a long, thin sheet unrolls.
    eigen_tol : float or "auto", default="auto"
        The relative tolerance of the eigenvalues. "auto" is 1e-4.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.
    device : {"cpu", "cuda"}, default=None
        Where to compute. By default, where X is.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The coordinates.
    component_labels_ : ndarray of shape (n_samples,)
        Each sample's connected component, numbered from the largest down.
    eigenvalues_ : ndarray of shape (n_components,)
        The λ of each coordinate in the largest component: eigenvalues of I - P, ascending.
    sigma_ : float or None
        The kernel's width, or None for a graph. With alpha 1, 2λ / σ² approaches the Laplace-Beltrami eigenvalue.

    References
    ----------
    .. [1] R. R. Coifman and S. Lafon, "Diffusion maps", Applied and Computational Harmonic Analysis 21(1), 2006.

    Examples
    --------
    >>> even = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    >>> angles = even + 0.8 * np.sin(even)
    >>> ring = DiffusionMap().fit_transform(np.column_stack([np.cos(angles), np.sin(angles)]))
    >>> np.unique(np.linalg.norm(ring, axis=1).round(1))
    array([1.4])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        alpha: float = 1.0,
        time: float = 1,
        sigma: float | str = "auto",
        n_neighbors: int | None = None,
        affinity: str = "auto",
        metric: str = "euclidean",
        skip_harmonics: bool = False,
        eigen_tol: float | str = "auto",
        random_state: Any = 0,
        device: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.time = time
        self.sigma = sigma
        self.n_neighbors = n_neighbors
        self.affinity = affinity
        self.metric = metric
        self.skip_harmonics = skip_harmonics
        self.eigen_tol = eigen_tol
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Compute the embedding of X.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features), graph or Manifold
            Points, a graph or a mesh.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) <= 1):
            raise ValueError(f"alpha must be a number from 0 to 1, not {self.alpha!r}.")
        check_positive("time", self.time, 0)
        check_positive("sigma", self.sigma, "auto")
        check_choice("affinity", self.affinity, ["auto", "precomputed"])
        tol = solver_tolerance(self.eigen_tol)
        sigma = None if self.sigma == "auto" else float(self.sigma)
        is_precomputed = is_graph(X) or self.affinity == "precomputed"
        # Without a kernel to step by, the operator G is a rate, and a step is P = exp(-G).
        is_continuous = isinstance(X, Manifold) or (sigma is None and not is_precomputed)
        if isinstance(X, Manifold):
            walk = build_manifold_walk(X, sigma)
        elif is_precomputed:
            walk = build_kernel_walk(graph_input(self, X, affinity=self.affinity, sigma=sigma), self.alpha)
        elif sigma is None:
            walk = self._build_adaptive_walk(X, self.alpha)
        else:
            radius = _CUTOFF_SIGMAS * sigma if self.n_neighbors is None else None
            config = Recipe.choose(sigma=sigma, radius=radius, n_neighbors=self.n_neighbors)
            walk = build_kernel_walk(GraphInput.of_cloud(self._build_cloud(X, config)), self.alpha)

        def compute_attenuation(values: np.ndarray) -> np.ndarray:
            return np.exp(-values) if is_continuous else 1 - values

        eigenmap = self._compute_eigenmap(walk, tol, lambda values: np.abs(compute_attenuation(values)) ** self.time)
        self.sigma_ = walk.sigma
        self.eigenvalues_ = -np.expm1(-eigenmap.values[0]) if is_continuous else eigenmap.values[0]
        return self._store_results(walk.data, eigenmap, compute_attenuation(eigenmap.values))
