"""Triangle meshes and their cotangent Laplacian."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components

from fiedler.graph.duplicates import distinct_rows
from fiedler.graph.graph import Graph
from fiedler.graph.manifold import Manifold
from fiedler.graph.neighbors import NeighborIndex

# No triangle counts as flatter than this ratio of height to longest side, which keeps its cotangents finite.
_FLATTEST = 1e-4
# In `Mesh.graph`, an edge weighs at least this. That of equilateral triangles weighs 0.58.
_LIGHTEST = 0.01
# Vertices are joined if they are closer than both: a few float32 roundings of a coordinate, and a fraction of an edge.
_WELD_ROUNDING = 1e-6
_WELD_EDGE_FRACTION = 1e-4
_BATCH = 8192  # triangles measured at a time, so that their sides stay in cache


class Mesh(Manifold):
    """A triangle mesh, as its Laplace-Beltrami operator.

    An edge weighs (cot α + cot β) / 2, where α and β are the angles that face it, and a vertex has a third of its
    triangles' area as its mass. Obtuse angles give negative weights, which are kept. Borders are free (Neumann).

    Vertices at one position, up to rounding, are joined, and a triangle counts once. A vertex in no triangle has no
    mass, and takes the values of the nearest one that is.

    Parameters
    ----------
    vertices
        n x 3 positions, or n x 2.
    faces
        m x 3 vertex numbers, from 0.

    Examples
    --------
    >>> from fiedler import spectrum
    >>> square = Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]])
    >>> 6 * square.mass, square.stiffness.toarray()[0]
    (array([2., 1., 2., 1.]), array([ 1. , -0.5,  0. , -0.5]))
    >>> spectrum(square, 2).values.round(6)
    array([0., 3.])
    """

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        self.vertices, self.faces = _checked(vertices, faces)
        first, inverse = _weld(self.vertices, self.faces)
        triangles = _proper_triangles(inverse[self.faces])
        used = np.bincount(triangles.ravel(), minlength=len(first)) > 0
        numbers = np.cumsum(used, dtype=np.int32) - 1
        self._first, self._triangles, self.on_surface = first[used], numbers[triangles], used[inverse]
        positions, nodes = self.vertices[self._first], numbers[inverse]
        weights, areas = _cotangent_weights(positions, self._triangles)
        if not used.all():
            strays = self.vertices[~self.on_surface]
            nodes[~self.on_surface] = NeighborIndex(positions).nearest(1, strays).indices[:, 0]
        super().__init__(weights, areas, nodes, self.on_surface / np.bincount(nodes, self.on_surface)[nodes], 2)

    def __repr__(self) -> str:
        return f"Mesh({len(self.vertices):,} vertices, {len(self.faces):,} triangles)"

    @cached_property
    def graph(self) -> Graph:
        """The edges, with their cotangent weights raised to at least 0.01, for the tasks that need a `Graph`.

        A vertex that repeats an earlier one's position is tied to it, and a vertex in no triangle is isolated.
        """
        edges, n, originals = sp.triu(self.weights), len(self.vertices), self._first[self.nodes]
        repeats = np.flatnonzero(self.on_surface & (originals != np.arange(n)))
        sources, targets = np.r_[self._first[edges.row], repeats], np.r_[self._first[edges.col], originals[repeats]]
        weights = np.r_[np.maximum(edges.data, _LIGHTEST), np.ones(len(repeats))]
        return Graph.from_indices(sources, targets, weights, n_nodes=n)


def _checked(vertices: ArrayLike, faces: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    positions, corners = np.array(vertices, np.float64), np.array(faces)
    if positions.ndim != 2 or positions.shape[1] not in (2, 3):
        raise ValueError(f"vertices must be n x 3 or n x 2 positions, and their shape is {positions.shape}.")
    if not np.isfinite(positions).all():
        at = np.isfinite(positions).all(axis=1).argmin()
        raise ValueError(f"Vertex {at} (counting from 0) is at {positions[at].tolist()}. Give it a finite position.")
    if corners.size == 0:
        raise ValueError("The mesh has no faces. For bare points, use laplace_beltrami.")
    if corners.ndim != 2 or corners.shape[1] != 3 or corners.dtype.kind not in "iu":
        raise ValueError("faces must be m x 3 whole numbers. Split other polygons into triangles.")
    for number in (corners.min(), corners.max()):
        if not 0 <= number < len(positions):
            raise ValueError(f"A face uses vertex {number}, but they are numbered from 0 to {len(positions) - 1}.")
    positions.flags.writeable = corners.flags.writeable = False
    return positions, corners


def _weld(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first vertex at each position, and the index of each vertex's position."""
    first, inverse, _ = distinct_rows(vertices)
    sampled_corners = vertices[faces[:: len(faces) // _BATCH + 1]]
    edge_length = np.median(np.linalg.norm(sampled_corners[:, 1] - sampled_corners[:, 0], axis=1))
    tolerance = min(_WELD_ROUNDING * np.abs(sampled_corners).max(), _WELD_EDGE_FRACTION * edge_length)
    if not len(pairs := _find_close_pairs(vertices[first], tolerance)):
        return first, inverse
    _, groups = connected_components(sp.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(first),) * 2))
    welded = distinct_rows(groups[:, None])
    return first[welded.first], welded.inverse[inverse]


def _find_close_pairs(positions: np.ndarray, tolerance: float) -> np.ndarray:
    """Index pairs within `tolerance`. Projections discard most positions faster than a tree is built."""
    candidates = np.arange(len(positions))
    for direction in np.random.default_rng(0).normal(size=(4, positions.shape[1])):
        projections = positions[candidates] @ (direction / np.linalg.norm(direction))
        order = np.argsort(projections)
        is_close = np.diff(projections[order], prepend=-np.inf, append=np.inf) <= tolerance
        candidates = candidates[order[is_close[:-1] | is_close[1:]]]
    if not len(candidates):
        return np.empty((0, 2), int)
    from scipy.spatial import KDTree

    return candidates[KDTree(positions[candidates]).query_pairs(tolerance, output_type="ndarray")]


def _proper_triangles(faces: np.ndarray) -> np.ndarray:
    """Those with three different corners, once each."""
    a, b, c = faces.T
    lowest, highest = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    ordered = np.column_stack([lowest, a + b + c - lowest - highest, highest])[(a != b) & (b != c) & (c != a)]
    return ordered[distinct_rows(ordered).first]


def _cotangent_weights(positions: np.ndarray, triangles: np.ndarray) -> tuple[sp.csr_array, np.ndarray]:
    """The weights, and each vertex's area. An edge between right angles is stored, with weight 0."""
    n, corners = len(positions), np.ascontiguousarray(triangles.T)
    coordinates = np.zeros((3, n))
    coordinates[: positions.shape[1]] = positions.T
    halves, areas, has_area = np.empty((2, *corners.shape)), np.empty(len(triangles)), False
    for batch in (np.s_[start : start + _BATCH] for start in range(0, len(triangles), _BATCH)):
        places = coordinates.take(corners[:, batch], axis=1)  # by axis, corner and triangle
        sides = places[:, [2, 0, 1]] - places[:, [1, 2, 0]]  # each faces its corner
        doubled_areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1], axis=0), axis=0)
        squares = np.einsum("xct,xct->ct", sides, sides)
        least = _FLATTEST * squares.max(axis=0)
        has_area |= bool((doubled_areas > least).any())
        areas[batch] = np.maximum(doubled_areas, least) / 2
        halves[..., batch] = (squares.sum(axis=0) - 2 * squares) / (8 * areas[batch])
    if not has_area:
        raise ValueError("No triangle of the mesh has any area. Check the vertices and faces.")
    ends = corners[[1, 2, 0, 2, 0, 1]].ravel(), corners[[2, 0, 1, 1, 2, 0]].ravel()
    weights = sp.csr_array((halves.ravel(), ends), shape=(n, n))
    return weights, np.bincount(corners.ravel(), np.tile(areas / 3, 3), n)
