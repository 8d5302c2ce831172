"""The base class of the embedding estimators: their fitted attributes, and the extension to new points."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fiedler.backends import backend_of, gpu_for
from fiedler.backends.cuda import is_on_gpu
from fiedler.backends.protocol import Neighbors
from fiedler.backends.resident import look_up, mixed, published
from fiedler.embed.eigenmap import Eigenmap, Embedder
from fiedler.embed.walks import Walk, build_adaptive_walk
from fiedler.graph.checks import as_points, check_count, seed_from
from fiedler.graph.cloud import PointCloud
from fiedler.graph.inputs import PRECOMPUTED, GraphInput, checked_points, copy_fitted_points
from fiedler.graph.manifold import Manifold
from fiedler.graph.misplaced_graphs import check_not_adjacency
from fiedler.graph.places import fetched
from fiedler.graph.recipe import Recipe
from fiedler.graph.sampled import manifold_recipe, widen_neighborhoods
from fiedler.graph.spectrum import moved_pencil


def check_dimensions(n_components: int, n_rows: int, n_nodes: int) -> None:
    """Raise ValueError unless `n_components` is a positive integer below the number of distinct rows, `n_nodes`."""
    check_count("n_components", n_components)
    if n_components >= n_nodes:
        actual = f"n_samples={n_rows}"
        if n_nodes < n_rows:
            actual += f", of which {n_nodes} are distinct"
        raise ValueError(f"n_components={n_components} needs at least {n_components + 1} samples, but {actual}.")


class GraphEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Base class of the embeddings. A subclass's `fit` calls `_compute_eigenmap`, and then `_store_results`."""

    n_components: int
    affinity: Any
    n_neighbors: int | None
    metric: str
    skip_harmonics: bool
    random_state: Any
    device: str | None = None
    eigenvalues_: np.ndarray

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit the embedding, and return a copy of `embedding_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features), graph or Manifold
            Points, a graph or a mesh.
        y : None, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The coordinates.
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Embed new points by Nyström's formula, f(x) = Σⱼ pⱼ fⱼ / (1 - λ), with p their weights scaled to sum to 1.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            New points. After fitting a graph, each row holds a new node's weights to the fitted nodes.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
            The coordinates. A fitted point gets its fitted coordinates, and a node with no edge gets NaN.
        """
        check_is_fitted(self)
        if self._data is None:
            raise ValueError("transform needs a model of points or of a graph. For a manifold, use embedding_.")
        cloud = self._data.cloud
        embedding = self._data.map_shares(partial(self._interpolate, cloud), self, X)
        if cloud is not None and not cloud.recipe.by_neighbors:
            nearest = cloud.index.nearest(1, checked_points(self, X, reset=False))
            use_nearest = (nearest.distances[:, 0] == 0) | np.isnan(embedding[:, 0])
            embedding[use_nearest] = np.asarray(self._positions[nearest.indices[use_nearest, 0]])
        return embedding

    def _interpolate(self, cloud: PointCloud | None, probabilities: sp.csr_array) -> np.ndarray:
        embedding = mixed(probabilities, self._extension_values)
        embedding[probabilities.sum(axis=1) == 0] = np.nan
        if cloud is not None and cloud.recipe.by_neighbors:
            is_duplicate = np.diff(probabilities.indptr) == 1
            embedding[is_duplicate] = np.asarray(
                self._positions[probabilities.indices[probabilities.indptr[:-1][is_duplicate]]]
            )
        return embedding

    def __sklearn_tags__(self) -> Any:
        """Declare sparse input, and pairwise input for a precomputed affinity."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.affinity in PRECOMPUTED
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def _build_cloud(self, X: Any, config: Recipe) -> PointCloud:
        rows = copy_fitted_points(self, X, resident=gpu_for(X, self.device) is not None, device=self.device)
        check_not_adjacency(rows)
        return PointCloud(rows, config, metric=self.metric, random_state=seed_from(self.random_state))

    def _build_adaptive_walk(self, X: Any, alpha: float) -> Walk:
        cloud = self._build_cloud(X, manifold_recipe(as_points(X).shape[0], self.n_neighbors))
        check_dimensions(self.n_components, len(cloud.nodes), len(cloud))
        if self.n_neighbors is None:
            widen_neighborhoods(cloud)
        cloud.neighbors = Neighbors(*map(fetched, cloud.neighbors))  # the operator is assembled on the host
        return build_adaptive_walk(cloud, alpha)

    def _compute_eigenmap(self, walk: Walk, tol: float, axis_scale: Callable[[np.ndarray], np.ndarray]) -> Eigenmap:
        check_dimensions(self.n_components, len(walk.data.nodes), walk.pencil.n)
        embedder = Embedder(int(self.n_components), tol, seed_from(self.random_state), self.skip_harmonics, axis_scale)
        points = getattr(getattr(walk.data, "cloud", None), "points", None)
        gpu = backend_of(points) if is_on_gpu(points) else gpu_for(None, self.device)
        return embedder.embed(moved_pencil(walk.pencil, gpu), walk.traversal)

    def _store_results(self, data: GraphInput | Manifold, eigenmap: Eigenmap, attenuation: np.ndarray) -> Self:
        """Set the fitted attributes. A mean over neighbours scales each coordinate by `attenuation`, such as 1 - λ."""
        self.embedding_ = published(data.per_row(eigenmap.positions).copy())
        self.component_labels_ = data.per_row(eigenmap.components)
        self._data = data if isinstance(data, GraphInput) else None
        if self._data is None:
            return self
        attenuation = np.nan_to_num(attenuation, nan=1.0)
        cloud = self._data.cloud
        if cloud is not None and cloud.recipe.by_neighbors:
            # Among few points 1 - λ nears 0, and dividing by it would put a new point far outside the embedding.
            attenuation = np.maximum(attenuation, 0.5)
        gains = np.divide(1, attenuation, out=np.zeros_like(attenuation), where=np.abs(attenuation) > 1e-8)
        origins, gains = (
            look_up(backend_of(eigenmap.positions), table, eigenmap.components) for table in (eigenmap.origins, gains)
        )
        self._positions = eigenmap.positions
        self._extension_values = origins + gains * (eigenmap.positions - origins)
        return self
