"""The back end for small inputs: NumPy and SciPy calls, with nothing to compile."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.sparse import csgraph

from fiedler.backends import memory
from fiedler.backends.csr import blend, check_structure, from_lists, summing, with_entries
from fiedler.backends.factor import Factor
from fiedler.backends.protocol import NEGLIGIBLE, PerColumn, Searcher, Stencil, Traversal
from fiedler.backends.small_search import TREE_DIMENSIONS, AllPairsSearcher, TreeSearcher


class SmallBackend:
    """See `Backend` for what each operation does. Its products are accurate in float64 only."""

    precisions: tuple[type, ...] = (np.float64,)

    def stencil(
        self, weights: sp.csr_array, scale: np.ndarray, ground: np.ndarray, mass: np.ndarray, dtype: DTypeLike
    ) -> Stencil:
        n = len(mass)
        coupling = with_entries(weights, weights.data * np.repeat(scale, np.diff(weights.indptr)))
        diagonal = (self.row_sums(coupling) + ground)[:, None]
        storage = (coupling.toarray() if coupling.nnz > n * n // 8 else coupling, diagonal)
        return Stencil(storage, mass, n, np.dtype(dtype))

    def padded(self, width: int) -> int:
        return width

    def empty(self, n: int, width: int, dtype: DTypeLike) -> np.ndarray:
        return np.empty((n, width), dtype)

    def zeros(self, n: int, width: int) -> np.ndarray:
        return np.zeros((n, width))

    def vector(self, values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return values.astype(dtype)

    def random(self, n: int, width: int, dtype: DTypeLike, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).uniform(-1, 1, (n, width)).astype(dtype, copy=False)

    def set_columns(self, x: np.ndarray, array: np.ndarray) -> np.ndarray:
        x[:, : array.shape[1]] = array
        return x

    def to_host(self, x: np.ndarray) -> np.ndarray:
        return x

    def copy_columns(self, x: np.ndarray, out: np.ndarray, first: int = 0) -> np.ndarray:
        shared = min(x.shape[1] - first, out.shape[1])
        out[:, :shared] = x[:, first : first + shared]
        return out

    def product(
        self,
        stencil: Stencil,
        x: np.ndarray,
        a: float,
        b: PerColumn,
        z: np.ndarray | None = None,
        c: float = 0.0,
        *,
        out: np.ndarray,
    ) -> np.ndarray:
        coupling, diagonal = stencil.storage
        result = coupling @ x
        result *= -a
        if z is not None:
            result += c * z
        np.multiply(a * diagonal + b, x, out=out)
        return np.add(out, result, out=out)

    def gram(self, lefts: Sequence[np.ndarray], rights: Sequence[np.ndarray], mass: np.ndarray) -> np.ndarray:
        weighted = [mass[:, None] * right for right in rights]
        return np.vstack([np.hstack([left.T @ right for right in weighted]) for left in lefts])

    def column_dots(self, x: np.ndarray, y: np.ndarray, mass: np.ndarray) -> np.ndarray:
        return mass @ (x * y)

    def combine(
        self, blocks: Sequence[np.ndarray], mix: np.ndarray, add: np.ndarray | None = None, *, out: np.ndarray
    ) -> np.ndarray:
        total, row = blocks[0] @ mix[: blocks[0].shape[1]], blocks[0].shape[1]
        for block in blocks[1:]:
            total += block @ mix[row : row + block.shape[1]]
            row += block.shape[1]
        return np.add(total, 0.0 if add is None else add, out=out)

    def add_columns(self, a: PerColumn, x: np.ndarray, b: PerColumn, y: np.ndarray, *, out: np.ndarray) -> np.ndarray:
        return np.add(a * x, b * y, out=out)

    def scale_rows(self, factors: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.multiply(x, factors[:, None], out=x)

    def factorize(self, weights: sp.csr_array, scale: np.ndarray, diagonal: np.ndarray) -> Factor:
        return Factor(weights, scale, diagonal)

    def solve_factored(self, factor: Factor, rhs: np.ndarray, *, out: np.ndarray) -> np.ndarray:
        return self.set_columns(out, factor.solve(rhs))

    def require_memory(self, n_bytes: float, what: str, way_out: str) -> None:
        memory.require_memory(n_bytes, what, way_out)

    def map_rows(self, function: Callable[..., Any], *arrays: Any) -> Any:
        return function(*arrays)

    def over_blocks(self, function: Callable[..., Any], *arrays: Any) -> list[Any]:
        return [function(*arrays)]

    map_matrix, over_matrix = map_rows, over_blocks

    def reweighted(self, function: Callable[..., np.ndarray], weights: sp.csr_array, *by_node: Any) -> sp.csr_array:
        result = with_entries(weights, function(weights, *by_node))
        if not result.data.all():
            result = result.copy()
            result.eliminate_zeros()
        return result

    def host_matrix(self, weights: sp.csr_array) -> sp.csr_array:
        return weights

    def searcher(self, points: np.ndarray | sp.csr_array, seed: int) -> Searcher:
        return TreeSearcher(points) if points.shape[1] <= TREE_DIMENSIONS else AllPairsSearcher(points)

    def clean_copy(self, matrix: sp.csr_array) -> sp.csr_array | None:
        check_structure(matrix)
        copy = sp.csr_array(matrix, dtype=np.float64, copy=True)
        if (
            not copy.has_canonical_format
            or copy.diagonal().any()
            or not ((copy.data > NEGLIGIBLE) & (copy.data < np.inf)).all()
        ):
            return None
        flipped = copy.T.tocsr()
        same = np.array_equal(flipped.indices, copy.indices) and np.array_equal(flipped.data, copy.data)
        return copy if same and np.array_equal(flipped.indptr, copy.indptr) else None

    def assemble(
        self, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, n: int, *, directed: bool
    ) -> sp.csr_array:
        arcs = sp.csr_array((np.ones(len(sources)) if weights is None else weights, (sources, targets)), shape=(n, n))
        if directed:
            return arcs
        total, listed = arcs + arcs.T, arcs.sign()
        total.data /= (listed + listed.T).data
        return total

    def symmetrize(self, indices: np.ndarray, weights: np.ndarray, *, mutual: float, union: float) -> sp.csr_array:
        return blend(one_way := from_lists(indices, weights, len(indices)), one_way.T.tocsr(), mutual, union)

    def mean_with_transpose(self, weights: sp.csr_array) -> sp.csr_array:
        half = weights * 0.5
        return half + half.T.tocsr()

    def row_sums(self, weights: sp.csr_array) -> np.ndarray:
        return weights @ np.ones(weights.shape[1])

    def traverse(self, weights: sp.csr_array) -> Traversal:
        # On a symmetric matrix the strong components are the components, and need no transpose.
        _, labels = csgraph.connected_components(weights, connection="strong")
        reached, parents = csgraph.breadth_first_order(weights, int(np.argmax(labels == np.bincount(labels).argmax())))
        node, depth = reached[-1], 0
        while (node := parents[node]) >= 0:
            depth += 1
        return Traversal(labels, np.argsort(labels, kind="stable"), depth)

    def median_hops(self, weights: sp.csr_array, sources: np.ndarray) -> float:
        return float(np.median(csgraph.dijkstra(weights, indices=sources, unweighted=True, min_only=True)))

    def merged(self, weights: sp.csr_array, labels: np.ndarray, n_groups: int) -> sp.csr_array:
        edges = weights.tocoo()
        rows, columns = labels[edges.row], labels[edges.col]
        apart = rows != columns
        return sp.csr_array((edges.data[apart], (rows[apart], columns[apart])), shape=(n_groups, n_groups))

    def restrict_to(self, weights: sp.csr_array, nodes: np.ndarray) -> sp.csr_array:
        return weights[nodes][:, nodes]

    def export(self, x: np.ndarray, n_columns: int, factors: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
        scaled = x[:, :n_columns] * factors[:, None]
        out[rows] = scaled * peak_signs(scaled.min(axis=0), scaled.max(axis=0))

    def assign(self, points: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = points @ (-2 * centers.T)
        scores += np.einsum("ij,ij->i", centers, centers)
        labels = scores.argmin(axis=1)
        nearest = scores[np.arange(len(points)), labels] + np.einsum("ij,ij->i", points, points)
        return labels, np.maximum(nearest, 0)

    def group_sums(
        self, points: np.ndarray, labels: np.ndarray, n_groups: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        return summing(labels, n_groups, weights) @ points


def padded_width(width: int) -> int:
    """The narrowest width, at least `width`, whose rows fill or evenly divide cache lines."""
    return 4 if width <= 4 else 8 if width <= 8 else -(-width // 16) * 16


def peak_signs(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """+1 for a column whose entry of largest magnitude is positive, and -1 otherwise."""
    return np.where(highest >= -lowest, 1.0, -1.0)
