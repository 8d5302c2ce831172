"""`SpectralClustering`, and the function that scikit-learn offers beside it."""

import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fiedler.cluster.bandwidth import widest_gap_sigma
from fiedler.cluster.base import GraphClusterer
from fiedler.cluster.gaps import Gap
from fiedler.cluster.hierarchy.levels import Level
from fiedler.cluster.partition import LAPLACIANS, Partition, Partitioner, Settings
from fiedler.graph.checks import check_choice, check_count, check_positive, seed_from, solver_tolerance
from fiedler.graph.cloud import PointCloud
from fiedler.graph.graph import is_graph
from fiedler.graph.inputs import GraphInput, graph_input
from fiedler.graph.spectrum import Spectrum


class SpectralClustering(GraphClusterer):
    """Clusters of points or of a graph's nodes, from the structure of a random walk on the graph.

    It looks for k clusters S with a low normalized cut, Σ cut(S) / vol(S). It takes every parameter of scikit-learn's
    class of the same name, and needs none.

    Parameters
    ----------
    n_clusters
        A number, or "auto" for the best level of the hierarchy, which may have one cluster.
    max_clusters
        With "auto", pass over levels with more clusters than this. By default there is no limit.
    affinity
        How points become a graph: "auto" for `similarity_graph`, "nearest_neighbors", "rbf", another of scikit-learn's
        kernels, or a function of two rows. With "precomputed", X is an adjacency matrix, and with
        "precomputed_nearest_neighbors" a matrix of distances. A graph object needs no affinity.
    n_neighbors
        By default as in `similarity_graph`. With scikit-learn's neighbour affinities, 10 counting the point itself.
    sigma
        Use Gaussian weights exp(-d² / 2σ²): between neighbours, or between all pairs with affinity "rbf".
        "auto" takes the σ with the widest gap λₖ₊₁ - λₖ.
    gamma
        The kernel's coefficient. With affinity "auto" it selects "rbf", exp(-gamma d²).
    metric
        "euclidean", "cosine", or "auto", which takes angles for sparse rows and embeddings. See `similarity_graph`.
    objective
        "auto" adapts the embedding to the graph. "normalized_cut" and "ratio_cut" are the textbook methods:
        k eigenvectors of the random-walk or combinatorial Laplacian, as they are.
    assign_labels
        "kmeans", "cluster_qr" or "discretize" on k eigenvectors. "auto" uses a few more, and checks on the graph.
    regularization
        The share of the mean degree that is added to every degree. "auto" is 0.125 on networks and otherwise 0.
    n_components
        Run k-means on exactly this many eigenvectors.
    n_init
        Starts of k-means: by default 10, or 3 where the graph checks the result. On a network, 30 for few clusters
        and 2 for over 50.
    eigen_tol
        The relative accuracy of the eigenvalues. "auto" is 1e-3.
    device
        "cpu", or "cuda" for a GPU. By default the work is done where X is.
    degree, coef0, kernel_params
        Passed to a kernel other than "rbf".
    eigen_solver, n_jobs, verbose
        Accepted for scikit-learn's sake. They do not change the answer.

    Attributes
    ----------
    labels_
        Clusters are numbered from the largest down. -1 marks a graph's tiny components, and rows that have no
        nonzero column in common with any other.
    levels_
        Nested `Level` objects, coarse to fine. With "auto", `labels_` is one of them. They do not depend on
        `n_clusters`, and with a number they are computed when first read.
    n_clusters_, cluster_sizes_, conductances_
        The number of clusters, and each one's size and conductance.
    eigenvalues_, spectrum_, operator_, regularization_
        The eigenvalues, the whole `Spectrum` of the graph without its specks, its operator ("symmetric",
        "regularized", "random_walk" or "combinatorial"), and the amount added to each degree.
    embedding_
        A row of eigenvector entries for each item, scaled to length 1 if `objective` is "auto".
    runners_up_
        Up to three other values of k with wide eigengaps, the widest first, as (n_clusters, gap). See `recluster`.
    graph_, affinity_matrix_
        The graph, with a node for each row, and its adjacency matrix, which is dense where scikit-learn's is.
    sigma_
        The Gaussian kernel's σ, or None.

    Examples
    --------
    >>> angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    >>> ring = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> model = SpectralClustering().fit(np.vstack([ring, 2 * ring]))
    >>> model.n_clusters_, model.cluster_sizes_.tolist()
    (2, [100, 100])
    >>> model.predict([[0.0, 1.1], [1.9, 0.0]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        affinity: Any = "auto",
        n_neighbors: int | None = None,
        sigma: float | str | None = None,
        gamma: float | None = None,
        metric: str = "auto",
        objective: str = "auto",
        assign_labels: str = "auto",
        regularization: float | str = "auto",
        max_clusters: int | None = None,
        n_components: int | None = None,
        n_init: int | None = None,
        eigen_tol: float | str = "auto",
        random_state: Any = 0,
        device: str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        eigen_solver: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.sigma = sigma
        self.gamma = gamma
        self.metric = metric
        self.objective = objective
        self.assign_labels = assign_labels
        self.regularization = regularization
        self.max_clusters = max_clusters
        self.n_components = n_components
        self.n_init = n_init
        self.eigen_tol = eigen_tol
        self.random_state = random_state
        self.device = device
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.eigen_solver = eigen_solver
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster points (an array, sparse matrix or data frame) or a graph. `y` is ignored."""
        settings = self._settings()
        k = None if self.n_clusters == "auto" else int(self.n_clusters)
        if self.sigma == "auto":
            data, k = self._input_with_best_sigma(X, k, settings)
        else:
            data = self._input(X, self.affinity, self.sigma)
        partitioner = Partitioner(data.merge_repeats() if self.objective == "auto" else data, settings)
        return self._adopt(partitioner, partitioner.partition(k) if k else partitioner.select_partition())

    def recluster(self, n_clusters: int) -> Self:
        """The model that a fit with this number of clusters gives. It reuses this one's graph."""
        check_is_fitted(self)
        check_count("n_clusters", n_clusters)
        other = copy.copy(self).set_params(n_clusters=n_clusters)
        return other._adopt(self._partitioner, self._partitioner.partition(int(n_clusters)))

    @property
    def levels_(self) -> list[Level]:
        check_is_fitted(self)
        levels = self._partitioner.hierarchy.levels
        return [replace(level, labels=self._data.per_row(level.labels).copy()) for level in levels]

    @property
    def eigenvalues_(self) -> np.ndarray:
        return self._fitted.spectrum.values

    @property
    def spectrum_(self) -> Spectrum:
        return self._fitted.spectrum.published()

    @property
    def embedding_(self) -> Any:
        return self._fitted.embedding

    @property
    def runners_up_(self) -> list[Gap]:
        return self._fitted.runners_up

    @property
    def _fitted(self) -> Partition:
        check_is_fitted(self)
        return self._partition

    def _adopt(self, partitioner: Partitioner, partition: Partition) -> Self:
        self._partitioner, self._partition = partitioner, partition
        self.operator_, self.regularization_ = partition.basis.operator, partition.basis.regularization
        self.sigma_ = None if partition.data.cloud is None else partition.data.cloud.recipe.sigma
        return self._keep(partition.data, partition.labels)

    def _settings(self) -> Settings:
        check_count("n_clusters", self.n_clusters, "auto")
        check_count("max_clusters", self.max_clusters, None)
        check_count("n_components", self.n_components, None)
        check_count("n_init", self.n_init, None)
        check_choice("objective", self.objective, LAPLACIANS)
        check_choice("assign_labels", self.assign_labels, ["auto", "kmeans", "cluster_qr", "discretize"])
        check_positive("regularization", self.regularization, "auto", 0)
        check_positive("sigma", self.sigma, "auto", None)
        return Settings(
            objective=self.objective,
            assign_labels=self.assign_labels,
            regularization=None if self.regularization == "auto" else float(self.regularization),
            n_components=self.n_components,
            n_init=self.n_init,
            max_clusters=self.max_clusters,
            tol=solver_tolerance(self.eigen_tol, self.eigen_solver, auto=Settings.tol),
            random_state=seed_from(self.random_state),
        )

    def _input(self, X: Any, affinity: Any, sigma: Any, *, keep_neighbors: bool = False) -> GraphInput:
        named = {} if callable(affinity) else {"degree": self.degree, "coef0": self.coef0}
        return graph_input(
            self,
            X,
            affinity=affinity,
            n_neighbors=self.n_neighbors,
            gamma=self.gamma,
            sigma=sigma,
            metric=self.metric,
            kernel_params={**(self.kernel_params or {}), **named},
            random_state=self.random_state,
            device=self.device,
            keep_neighbors=keep_neighbors,
        )

    def _input_with_best_sigma(self, X: Any, k: int | None, settings: Settings) -> tuple[GraphInput, int]:
        if is_graph(X) or self.affinity not in ("auto", "rbf") or self.gamma is not None:
            raise ValueError('sigma="auto" needs points, affinity "auto" or "rbf", and no gamma.')
        default = self._input(X, "auto", None, keep_neighbors=True)
        # A wide kernel always favours one cluster, so k is settled first.
        k = k or Partitioner(default, settings).count_clusters()
        cloud = cast(PointCloud, default.cloud)
        spacing = cloud.spacing or 1.0
        widest = 4 * spacing
        if self.affinity == "rbf":
            widest = max(widest, spacing / cloud.step)
            cloud = cast(PointCloud, self._input(X, "rbf", widest).cloud)
        sigma = widest_gap_sigma(cloud, k, spacing=spacing, widest=widest, random_state=settings.random_state)
        cloud = cloud.with_sigma(sigma)
        data = GraphInput.of_cloud(cloud)
        cloud.forget_neighbors()
        return data, k


def spectral_clustering(affinity: Any, *, n_clusters: int | str = "auto", **options: Any) -> np.ndarray:
    """The labels of a graph or an adjacency matrix. `options` are those of `SpectralClustering`.

    >>> from scipy.sparse import block_diag
    >>> cliques = block_diag([np.ones((3, 3)), np.ones((2, 2))])
    >>> spectral_clustering(cliques, n_clusters=2).tolist()
    [0, 0, 0, 1, 1]
    """
    return SpectralClustering(n_clusters, affinity="precomputed", **options).fit(affinity).labels_
