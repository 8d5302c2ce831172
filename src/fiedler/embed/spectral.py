"""`SpectralEmbedding`, and the function that scikit-learn offers beside it."""

import copy
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from fiedler.backends.resident import published
from fiedler.embed.base import GraphEmbedding, check_dimensions
from fiedler.embed.eigenmap import Eigenmap, Embedder
from fiedler.embed.walks import Walk
from fiedler.graph.checks import as_points, seed_from, solver_tolerance
from fiedler.graph.graph import Graph, is_graph
from fiedler.graph.inputs import GraphInput, checked_points, graph_input, undirected_graph
from fiedler.graph.manifold import Manifold
from fiedler.graph.places import device_for
from fiedler.graph.recipe import Recipe
from fiedler.graph.spectrum import Operator, as_pencil, spectrum

# An embedding whose `spread` is below this separates a few outliers, and maps the rest to almost one point.
_MIN_SPREAD = 0.1


class SpectralEmbedding(GraphEmbedding):
    """Laplacian eigenmaps: the coordinates are the lowest solutions of L f = λ D f after the constant one.

    They have fᵀDf = 1, and their entry of largest magnitude is positive. It takes every parameter of scikit-learn's
    class of the same name. On a `Mesh` or another `Manifold`, the problem is K f = λ M f.

    Each connected component gets its own coordinates, in a separate area that is proportional to its size.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    affinity : str or callable, default="auto"
        How points become a graph: "auto" for `similarity_graph`, "nearest_neighbors", "rbf", another of scikit-learn's
        kernels, or a function from X to the weight matrix. With "precomputed", X is an adjacency matrix, and with
        "precomputed_nearest_neighbors" a matrix of distances. A graph object needs no affinity.
        If the default weights collapse most points together and 0/1 weights do not, "auto" takes the latter.
    n_neighbors : int, default=None
        By default as in `similarity_graph`, or 10 (counting the point itself) with the neighbour affinities.
    radius : float, default=None
        Join all pairs within this distance, as in `similarity_graph`.
    kernel : {"auto", "adaptive", "binary", "gaussian", "local"}, default="auto"
        The edge weights, as in `similarity_graph`. "binary" gives 0/1 weights.
    sigma : float, default=None
        The width of the heat weights exp(-d² / 2σ²).
    gamma : float, default=None
        The kernel's coefficient, by default 1 / n_features. With affinity "auto" it selects "rbf", exp(-gamma d²).
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between points.
    skip_harmonics : bool, default=False
        Skip eigenvectors that are functions of the earlier ones, so that a long, thin sheet unrolls.
        Unless another parameter sets the weights, points then get the operator of `laplace_beltrami`, in the units of
        `DiffusionMap`: on a plain neighbour graph, the second direction shows only where the points are sparse.
    eigen_tol : float or "auto", default="auto"
        The relative tolerance of the eigenvalues. "auto" is 1e-4.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.
    device : {"cpu", "cuda"}, default=None
        Where to compute. By default, where X is.
    eigen_solver : {"arpack", "lobpcg", "amg"}, default=None
        Accepted for compatibility with scikit-learn. It does not change the result.
    n_jobs : int, default=None
        Ignored. Accepted for compatibility with scikit-learn.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The coordinates.
    component_labels_ : ndarray of shape (n_samples,)
        Each sample's connected component, numbered from the largest down.
    eigenvalues_ : ndarray of shape (n_components,)
        The λ of each coordinate in the largest component, ascending.
    graph_ : Graph
        The graph, with a node for each sample.
    affinity_matrix_ : {ndarray, sparse matrix} of shape (n_samples, n_samples)
        Its adjacency matrix, which is dense where scikit-learn's is.

    References
    ----------
    .. [1] M. Belkin and P. Niyogi, "Laplacian eigenmaps for dimensionality reduction and data representation",
       Neural Computation 15(6), 2003.

    Examples
    --------
    >>> from sklearn.datasets import make_swiss_roll
    >>> X, along = make_swiss_roll(2000, random_state=0)
    >>> model = SpectralEmbedding(skip_harmonics=True).fit(X[:1500])
    >>> bool(abs(np.corrcoef(model.transform(X[1500:])[:, 0], along[1500:])[0, 1]) > 0.95)
    True
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        affinity: Any = "auto",
        n_neighbors: int | None = None,
        radius: float | None = None,
        kernel: str = "auto",
        sigma: float | None = None,
        gamma: float | None = None,
        metric: str = "euclidean",
        skip_harmonics: bool = False,
        eigen_tol: float | str = "auto",
        random_state: Any = 0,
        device: str | None = None,
        eigen_solver: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.kernel = kernel
        self.sigma = sigma
        self.gamma = gamma
        self.metric = metric
        self.skip_harmonics = skip_harmonics
        self.eigen_tol = eigen_tol
        self.random_state = random_state
        self.device = device
        self.eigen_solver = eigen_solver
        self.n_jobs = n_jobs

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
        tol = solver_tolerance(self.eigen_tol, self.eigen_solver)
        walk = self._build_walk(X)
        eigenmap = self._embed_walk(walk, tol)
        if isinstance(walk.data, GraphInput) and (cloud := walk.data.cloud) is not None:
            if self._has_default_weights and not self.skip_harmonics and eigenmap.spread < _MIN_SPREAD:
                # In noise, weights that fall with distance nearly disconnect pairs of mutual neighbours.
                binary_cloud = copy.copy(cloud)
                binary_cloud.recipe = Recipe.choose(kernel="binary", n_neighbors=self.n_neighbors)
                binary_walk = _build_walk_on_graph(GraphInput.of_cloud(binary_cloud))
                binary_cloud.forget_neighbors()
                if (binary_eigenmap := self._embed_walk(binary_walk, tol)).spread >= _MIN_SPREAD:
                    walk = binary_walk
                    eigenmap = binary_eigenmap
            cloud.forget_neighbors()
        data = walk.data
        pencil = walk.pencil
        self.eigenvalues_ = eigenmap.values[0]
        # Where all close pairs are joined, a new point also has the self-loop of weight 1 that a fitted one lacks.
        joins_all_close_pairs = (
            isinstance(data, GraphInput) and data.cloud is not None and not data.cloud.recipe.by_neighbors
        )
        self_loop_mass = pencil.n if joins_all_close_pairs else 0
        edge_mass_fraction = pencil.total_mass / (pencil.total_mass + self_loop_mass)
        return self._store_results(data, eigenmap, 1 - edge_mass_fraction * eigenmap.values)

    @property
    def graph_(self) -> Graph:
        """The graph, with a node for each sample."""
        return self._fitted_input.row_graph

    @property
    def affinity_matrix_(self) -> Any:
        """The adjacency matrix of `graph_`."""
        return self._fitted_input.affinity_matrix

    @property
    def _fitted_input(self) -> GraphInput:
        check_is_fitted(self)
        if self._data is None:
            raise AttributeError("A model of a manifold has no graph_. A mesh has its own .graph.")
        return self._data

    @property
    def _has_default_weights(self) -> bool:
        """Whether no parameter sets the weights."""
        return (self.affinity, self.kernel, self.radius, self.sigma, self.gamma) == ("auto", "auto", None, None, None)

    def _build_walk(self, X: Any) -> Walk:
        if isinstance(X, Manifold):
            return Walk(X, X.pencil(), X.traversal, None)
        if self.skip_harmonics and self._has_default_weights and not is_graph(X):
            return self._build_adaptive_walk(X, alpha=1.0)
        return _build_walk_on_graph(self._build_graph_input(X))

    def _embed_walk(self, walk: Walk, tol: float) -> Eigenmap:
        return self._compute_eigenmap(walk, tol, partial(np.full_like, fill_value=walk.pencil.total_mass**-0.5))

    def _build_graph_input(self, X: Any) -> GraphInput:
        if self.radius is not None or self.kernel != "auto":
            if is_graph(X) or self.affinity != "auto" or self.gamma is not None:
                raise ValueError('radius and kernel require X to be points, affinity="auto" and gamma=None.')
            options = {"n_neighbors": self.n_neighbors, "radius": self.radius, "sigma": self.sigma}
            return GraphInput.of_cloud(self._build_cloud(X, Recipe.choose(kernel=self.kernel, **options)))  # type: ignore[arg-type]
        if callable(self.affinity) and not is_graph(X):
            weights = self.affinity(checked_points(self, X))
            return GraphInput.of_graph(
                undirected_graph(weights, device_for(X, self.device)), _reject_new_points, weights
            )
        gamma = self.gamma
        if gamma is None and self.sigma is None and self.affinity == "rbf" and not is_graph(X):
            gamma = 1 / as_points(X).shape[1]
        return graph_input(
            self,
            X,
            affinity=self.affinity,
            n_neighbors=self.n_neighbors,
            gamma=gamma,
            sigma=self.sigma,
            metric=self.metric,
            random_state=self.random_state,
            device=self.device,
            keep_neighbors=self._has_default_weights,
        )


def _build_walk_on_graph(data: GraphInput) -> Walk:
    return Walk(data, as_pencil(data.graph, "random_walk")[0], data.graph.traversal, None)


def _reject_new_points(_: Any) -> sp.csr_array:
    raise ValueError('A callable affinity cannot weight new points. Fit and transform weights as "precomputed".')


def spectral_embedding(
    adjacency: Any,
    *,
    n_components: int = 8,
    norm_laplacian: bool = True,
    drop_first: bool = True,
    skip_harmonics: bool = False,
    eigen_tol: float | str = "auto",
    random_state: Any = 0,
    device: str | None = None,
    eigen_solver: str | None = None,
) -> np.ndarray:
    """Compute the coordinates of a graph's nodes, as `SpectralEmbedding` does.

    Parameters
    ----------
    adjacency : {array-like, sparse matrix} of shape (n_nodes, n_nodes), or graph
        The graph.
    n_components : int, default=8
        The number of coordinates.
    norm_laplacian : bool, default=True
        Whether to solve L f = λ D f, or else L f = λ f.
    drop_first : bool, default=True
        If False, return the unmodified lowest eigenvectors, which start with one for each connected component.
    skip_harmonics : bool, default=False
        Skip eigenvectors that are functions of the earlier ones, so that a long, thin sheet unrolls.
        It requires `drop_first=True`.
    eigen_tol : float or "auto", default="auto"
        The relative tolerance of the eigenvalues. "auto" is 1e-4.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.
    device : {"cpu", "cuda"}, default=None
        Where to compute. By default, where `adjacency` is.
    eigen_solver : {"arpack", "lobpcg", "amg"}, default=None
        Accepted for compatibility with scikit-learn. It does not change the result.

    Returns
    -------
    ndarray of shape (n_nodes, n_components)
        The coordinates.

    References
    ----------
    .. [1] M. Belkin and P. Niyogi, "Laplacian eigenmaps for dimensionality reduction and data representation",
       Neural Computation 15(6), 2003.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> np.abs(spectral_embedding(path(3), n_components=1)).round(3).ravel()
    array([0.707, 0.   , 0.707])
    """
    tol = solver_tolerance(eigen_tol, eigen_solver)
    graph = undirected_graph(adjacency, device)
    operator: Operator = "random_walk" if norm_laplacian else "combinatorial"
    if not drop_first:
        if skip_harmonics:
            raise ValueError("skip_harmonics needs drop_first=True.")
        return spectrum(graph, n_components, laplacian=operator, tol=tol, random_state=random_state).vectors
    check_dimensions(n_components, graph.n_nodes, graph.n_nodes)
    pencil = as_pencil(graph, operator)[0]
    embedder = Embedder(int(n_components), tol, seed_from(random_state), skip_harmonics)
    return published(embedder.embed(pencil, graph.traversal).positions / np.sqrt(pencil.total_mass))
