"""Positions for drawing a graph."""

from dataclasses import replace
from typing import Any

import numpy as np

from fiedler.backends.protocol import Traversal
from fiedler.embed.eigenmap import Embedder, measure_spread
from fiedler.graph.checks import check_count, seed_from
from fiedler.graph.graph import Graph
from fiedler.graph.manifold import Manifold
from fiedler.graph.spectrum import as_pencil
from fiedler.linalg.operator import Pencil

_TOL = 1e-3
# A layout is regularised if the central 80% of the nodes span less than this fraction of some axis.
_MIN_SPREAD = 0.2
_REGULARIZATION = 0.25  # as a fraction of the mean degree


def layout(graph: Any, n_components: int = 2, *, skip_harmonics: bool = False, random_state: Any = 0) -> np.ndarray:
    """Compute positions for the nodes of a graph or mesh, from the lowest solutions of L f = λ D f.

    Components are placed side by side, and direction is ignored. A social network's lowest eigenvectors localise on
    its low-degree nodes, and map the rest to almost one point. Then a quarter of the mean degree is added to every
    degree, and large distances are compressed. For the unmodified eigenvectors, use `spectral_embedding`.

    Parameters
    ----------
    graph : Graph, Manifold or any input of Graph
        The graph, in the calling process.
    n_components : int, default=2
        The number of coordinates: 2 for the plane, 3 for space.
    skip_harmonics : bool, default=False
        Skip eigenvectors that are functions of the earlier ones, so that a long, thin sheet unrolls.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.

    Returns
    -------
    ndarray of shape (n_nodes, n_components)
        The positions, between -1 and 1.

    References
    ----------
    .. [1] Y. Koren, "Drawing graphs by eigenvectors: theory and practice", Computers and Mathematics with
       Applications 49, 2005.

    Examples
    --------
    >>> from fiedler.generators import cycle
    >>> radii = np.linalg.norm(layout(cycle(100)), axis=1)
    >>> np.unique(radii.round(2))
    array([1.])
    """
    check_count("n_components", n_components)
    options = (int(n_components), _TOL, seed_from(random_state), skip_harmonics)
    if isinstance(graph, Manifold):
        positions = graph.per_row(Embedder(*options).embed(graph.pencil(), graph.traversal).positions)
    else:
        graph = (graph if isinstance(graph, Graph) else Graph(graph, directed=True)).undirected()
        _ = graph.adjacency  # raises for a graph on workers or a GPU, before any work
        positions = _LayoutEmbedder(*options).embed(as_pencil(graph, "random_walk")[0], graph.traversal).positions
    positions -= (positions.min(axis=0) + positions.max(axis=0)) / 2
    return positions / (np.abs(positions).max() or 1.0)


class _LayoutEmbedder(Embedder):
    def embed_component(self, pencil: Pencil, traversal: Traversal) -> tuple[np.ndarray, np.ndarray]:
        values, unregularized = super().embed_component(pencil, traversal)
        if pencil.n <= self.n_components or measure_spread(unregularized) >= _MIN_SPREAD:
            return values, unregularized
        regularization = np.full(pencil.n, _REGULARIZATION * pencil.degrees.mean())
        _, vectors = super().embed_component(
            replace(pencil, diagonal_shift=regularization, mass=pencil.mass + regularization), traversal
        )
        return values, max(_compress_outliers(vectors), _compress_outliers(unregularized), key=measure_spread)


def _compress_outliers(positions: np.ndarray) -> np.ndarray:
    """Scale distances from the median logarithmically, beyond the radius that contains 80% of the nodes."""
    offsets = positions - np.median(positions, axis=0)
    radii = np.linalg.norm(offsets, axis=1, keepdims=True)
    radii = np.maximum(radii / (np.quantile(radii, 0.8) or 1.0), 1)
    return offsets * (1 + np.log(radii) / 2) / radii
