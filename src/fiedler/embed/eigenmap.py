"""Embed each connected component by its own eigenvectors, and separate the components."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends import SMALL_ROWS, backend_of, weight_range
from fiedler.backends.protocol import Block, Traversal
from fiedler.backends.resident import look_up
from fiedler.backends.small import peak_signs
from fiedler.embed.harmonics import select_independent_columns
from fiedler.embed.packing import compute_cell_centers
from fiedler.linalg.eigen.components import solve_by_component
from fiedler.linalg.operator import Pencil

# Components up to this size are solved together, as a stack of dense matrices.
_MAX_STACKED_NODES = 32
_MAX_STACK_ENTRIES = 2**22
# Small components are fetched from their back end in batches of about this many nodes.
_BATCH_NODES = 2**16
# The numbers of extra eigenvectors to search for a new direction, in turn. A sheet needs its aspect ratio.
_SEARCH_WIDTHS = (10, 24, 64)
# An edge below this fraction of both endpoints' degrees is too weak for a solver to resolve.
_MIN_RELATIVE_WEIGHT = 1e-10


class Eigenmap(NamedTuple):
    """The embedding of a graph. Components are numbered from the largest down.

    Attributes
    ----------
    positions : Block of shape (n_nodes, n_dimensions)
        The coordinates of each node.
    components : ndarray of shape (n_nodes,)
        The component of each node.
    values : ndarray of shape (n_connected_components, n_dimensions)
        The eigenvalues of each component. One of s nodes has only s - 1, and the rest are NaN.
    origins : ndarray of shape (n_connected_components, n_dimensions)
        The position of each component's origin.
    """

    positions: Block
    components: np.ndarray
    values: np.ndarray
    origins: np.ndarray

    @property
    def spread(self) -> float:
        """The result of `measure_spread` for the largest component's first two coordinates."""
        return measure_spread(
            self.positions[:, :2] if len(self.values) == 1 else self.positions[self.components == 0, :2]
        )


@dataclass(frozen=True)
class Embedder:
    """Coordinates are solutions of K f = λ M f with variance 1 under M, times `axis_scale(λ)`.

    That holds for the largest component. Each other one is scaled to an area in proportion to its nodes.
    """

    n_components: int
    tol: float
    seed: int
    skip_harmonics: bool = False
    axis_scale: Callable[[np.ndarray], np.ndarray] = np.ones_like

    def embed(self, pencil: Pencil, traversal: Traversal) -> Eigenmap:
        """Embed all components of `pencil`, which `traversal` lists."""
        logging.getLogger(__name__).info("Finding %d coordinates for %s nodes", self.n_components, f"{pencil.n:,}")
        pencil, traversal = _drop_negligible_edges(pencil, traversal)
        sizes = np.bincount(traversal.labels)
        if len(sizes) == 1 and pencil.n > _MAX_STACKED_NODES:
            values, vectors = self.embed_component(pencil, traversal)
            origin = np.zeros((1, self.n_components))
            return Eigenmap(vectors * self.axis_scale(values), np.zeros(pencil.n, np.intp), values[None], origin)

        by_size = np.argsort(-sizes, kind="stable")
        components = np.argsort(by_size)[traversal.labels]
        sizes = sizes[by_size]
        order = traversal.order[np.argsort(components[traversal.order], kind="stable")]
        positions = pencil.backend.zeros(pencil.n, self.n_components)
        summaries = []
        for nodes, values, vectors in self._solve_each(pencil, order, sizes):
            if len(values) == 1:
                vectors *= self.axis_scale(np.nan_to_num(values))
                summaries.append((values, vectors.min(axis=0)[None], vectors.max(axis=0)[None]))
            else:
                axis_scales = self.axis_scale(np.nan_to_num(values))[:, None]
                stack = vectors.reshape(len(values), -1, self.n_components) * axis_scales
                vectors = stack.reshape(vectors.shape)
                summaries.append((values, stack.min(axis=1), stack.max(axis=1)))
            positions[nodes] = vectors
        values, lows, highs = map(np.vstack, zip(*summaries, strict=True))
        scales, origins = _place_components(lows, highs, sizes)
        positions *= scales[components, None]
        positions += look_up(pencil.backend, origins, components)
        return Eigenmap(positions, components, values, origins)

    def embed_component(self, pencil: Pencil, traversal: Traversal) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues and coordinates of one component, without its first eigenpair."""
        n_requested = self.n_components
        start = None
        for n_extra in _SEARCH_WIDTHS if self.skip_harmonics and n_requested > 1 else (0,):
            count = min(n_requested + n_extra + 1, pencil.n)
            eigenpairs = solve_by_component(
                pencil, traversal, count, symmetric=False, start=start, tol=self.tol, seed=self.seed
            )
            selected = select_independent_columns(eigenpairs.vectors[:, 1:], n_requested, self.seed) if n_extra else []
            if len(selected) == n_requested or count == pencil.n:
                break
            start = eigenpairs.vectors
        # Where there are too few directions, as on a curve, the lowest harmonics fill in.
        columns = 1 + np.sort([*selected, *(j for j in range(count - 1) if j not in selected)][:n_requested])
        return self._pad_columns(
            eigenpairs.values[columns], eigenpairs.vectors[:, columns] * np.sqrt(pencil.total_mass)
        )

    def _solve_each(self, pencil: Pencil, order: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield the nodes, eigenvalues and vectors of each run of components of equal size."""
        offsets = np.append(0, np.cumsum(sizes))
        first = 0
        while first < len(sizes):
            is_large = (first == 0 and sizes[0] > _MAX_STACKED_NODES) or sizes[first] > SMALL_ROWS
            stop = first + 1
            if not is_large:
                stop = min(int(np.searchsorted(offsets, offsets[first] + _BATCH_NODES)), len(sizes))
            batch = pencil.restrict_to(nodes := order[offsets[first] : offsets[stop]])
            if is_large:
                yield nodes, *self._solve_single(batch)
            else:
                yield from self._solve_small(batch, nodes, sizes[first:stop])
            first = stop

    def _solve_small(self, batch: Pencil, nodes: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        weights = batch.backend.host_matrix(batch.weights)
        offsets = np.cumsum(sizes)
        first = 0
        negated = -sizes
        while first < len(sizes):
            size = int(sizes[first])
            # Harmonics are only looked for where there are several nodes to each coordinate.
            skips_harmonics = self.skip_harmonics and size >= 4 * (self.n_components + 1)
            is_stacked = size <= _MAX_STACKED_NODES and not skips_harmonics
            stop = int(np.searchsorted(negated, -size, "right"))
            max_count = 1 + _MAX_STACK_ENTRIES // size**2 if is_stacked else 1
            stop = min(stop, first + max_count)
            rows = slice(offsets[first] - size, offsets[stop - 1])
            block = weights[rows, rows]
            by_node = (batch.degrees[rows], batch.diagonal_shift[rows], batch.mass[rows])
            component = Pencil(backend_of(block), block, *by_node, batch.upper, min(batch.depth, size))
            yield nodes[rows], *(self._solve_stacked(component, size) if is_stacked else self._solve_single(component))
            first = stop

    def _solve_single(self, pencil: Pencil) -> tuple[np.ndarray, Block]:
        """Solve one component whose nodes need no renumbering."""
        values, vectors = self.embed_component(pencil, Traversal(np.zeros(pencil.n, np.int32), np.arange(pencil.n), 0))
        return values[None], vectors

    def _solve_stacked(self, pencil: Pencil, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Solve consecutive components of one size."""
        entries = pencil.symmetric_form().tocoo()
        mass = pencil.mass.reshape(-1, size, 1)
        matrices = np.zeros((len(mass), size, size))
        matrices[entries.row // size, entries.row % size, entries.col % size] = entries.data
        root_mass = np.sqrt(mass / mass.sum(axis=1, keepdims=True))
        # Move the null vector clear of any value that rounds to 0.
        values, vectors = np.linalg.eigh(matrices - root_mass * root_mass.mT)
        columns = slice(1, self.n_components + 1)
        vectors = vectors[:, :, columns] / root_mass
        vectors *= peak_signs(vectors.min(axis=1), vectors.max(axis=1))[:, None]
        return self._pad_columns(np.maximum(values[:, columns], 0) * pencil.upper, np.concatenate(vectors))

    def _pad_columns(self, values: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not (n_missing := self.n_components - vectors.shape[1]):
            return values, vectors
        padding = np.full((*values.shape[:-1], n_missing), np.nan)
        return np.concatenate([values, padding], axis=-1), vectors @ np.eye(vectors.shape[1], self.n_components)


def measure_spread(positions: Block) -> float:
    """Return the fraction of an axis that the central 80% of the rows span, on the axis where it is smallest."""
    axes = (positions[:, axis] for axis in range(positions.shape[1]))
    lowest, low, high, highest = np.transpose([np.quantile(axis, [0, 0.1, 0.9, 1]) for axis in axes])
    return float(np.min(np.divide(high - low, highest - lowest, out=np.ones(len(low)), where=highest > lowest)))


def _place_components(lows: np.ndarray, highs: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a scale and an offset for each component's bounding box, which leave the first unchanged."""
    extents = (highs - lows).max(axis=1)
    sides = (extents[0] or 1.0) * np.sqrt(sizes / sizes[0])
    scales = sides / np.where(extents > 0, extents, sides)
    centers = scales[:, None] * (lows + highs) / 2
    return scales, compute_cell_centers(sides, lows.shape[1]) + centers[0] - centers


def _drop_negligible_edges(pencil: Pencil, traversal: Traversal) -> tuple[Pencil, Traversal]:
    """Split distant groups of points into components. Gaussian weights join them, and each would collapse."""
    backend = pencil.backend
    degrees = pencil.degrees
    if not 0 < weight_range(pencil.weights)[0] < _MIN_RELATIVE_WEIGHT * degrees.max():
        return pencil, traversal
    pruned = backend.reweighted(_prune_weights, pencil.weights, degrees)
    return replace(pencil, weights=pruned, degrees=backend.row_sums(pruned)), backend.traverse(pruned)


def _prune_weights(weights: sp.csr_array, degrees: np.ndarray) -> np.ndarray:
    min_degrees = np.minimum(np.repeat(degrees[: weights.shape[0]], np.diff(weights.indptr)), degrees[weights.indices])
    return np.where(weights.data < _MIN_RELATIVE_WEIGHT * min_degrees, 0, weights.data)
