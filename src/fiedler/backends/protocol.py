"""The operations that a back end offers.

A block is a row-major n x b array of float32 or float64 that lives wherever the back end keeps it. It is a NumPy
array or a `Resident`, and a matrix is SciPy CSR or a `ResidentMatrix`. Everything b x b is a float64 NumPy array in
the calling process, and so is every vector with one entry for each node.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

# A weight this far below the heaviest is what underflow leaves of a kernel, and would overflow the solvers.
NEGLIGIBLE = 1e-280
MAX_SIZE = 2**31 - 2  # of nodes, and of the entries stored in one place, because indices are int32

Block = Any
Matrix = Any
PerColumn = float | np.ndarray


@dataclass(frozen=True)
class Stencil:
    """The operator (A x)ᵢ = scaleᵢ Σⱼ wᵢⱼ (xᵢ - xⱼ) + groundᵢ xᵢ in one precision.

    Summing differences keeps tiny eigenvalues accurate in float32, where D x - W x would cancel to noise.
    `mass` defines the inner product in which A is symmetric. `storage` is the back end's own.
    """

    storage: Any
    mass: Any
    n: int
    dtype: np.dtype


@dataclass(frozen=True)
class Traversal:
    """Connected components, and an order in which each is contiguous and neighbours are close."""

    labels: np.ndarray
    order: np.ndarray
    depth: int


@dataclass(frozen=True)
class Groups:
    """A partition: node i is in group `labels[i]`, and group g is `members[starts[g]:starts[g + 1]]`."""

    labels: np.ndarray
    starts: np.ndarray
    members: np.ndarray

    @property
    def count(self) -> int:
        return len(self.starts) - 1


class Neighbors(NamedTuple):
    """Row numbers and ascending distances, k for each query, and the share of true neighbours found in a sample."""

    indices: np.ndarray
    distances: np.ndarray
    recall: float = 1.0


class Searcher(Protocol):
    def nearest(self, k: int, queries: Any = None) -> Neighbors:
        """The k nearest points to each query; without queries, to each point, leaving out itself."""


class BlockOperations(Protocol):
    """What the solvers call in their loops."""

    precisions: tuple[type, ...]  # those it computes in, fastest first

    def stencil(
        self, weights: Matrix, scale: np.ndarray, ground: np.ndarray, mass: np.ndarray, dtype: DTypeLike
    ) -> Stencil: ...

    def padded(self, width: int) -> int:
        """The narrowest block width, at least `width`, that the back end works with."""

    def empty(self, n: int, width: int, dtype: DTypeLike) -> Block: ...

    def vector(self, values: np.ndarray, dtype: DTypeLike) -> Any:
        """A number for each row, in the form that `restrict` takes."""

    def random(self, n: int, width: int, dtype: DTypeLike, seed: int) -> Block:
        """Independent entries, uniform on (-1, 1)."""

    def set_columns(self, x: Block, array: Block) -> Block:
        """Overwrite the leading columns with an array of n rows, or with a NumPy array of one row to repeat."""

    def to_host(self, x: Block) -> np.ndarray:
        """The block as a NumPy array, which may share its memory."""

    def copy_columns(self, x: Block, out: Block, first: int = 0) -> Block:
        """Copy as many columns as fit, from column `first` of x to the start of `out`, converting the precision."""

    def product(
        self, stencil: Stencil, x: Block, a: float, b: PerColumn, z: Block = None, c: float = 0.0, *, out: Block
    ) -> Block:
        """out = a A x + b x + c z. `out` may be z, but not x."""

    def gram(self, lefts: Sequence[Block], rights: Sequence[Block], mass: Any) -> np.ndarray:
        """[lefts]ᵀ diag(mass) [rights], for up to three blocks a side. Those on the right have one width."""

    def column_dots(self, x: Block, y: Block, mass: Any) -> np.ndarray:
        """The diagonal of xᵀ diag(mass) y."""

    def combine(self, blocks: Sequence[Block], mix: np.ndarray, add: Block = None, *, out: Block) -> Block:
        """out = [blocks] mix + add, for up to three blocks. `out` may be any of them."""

    def add_columns(self, a: PerColumn, x: Block, b: PerColumn, y: Block, *, out: Block) -> Block:
        """out = a x + b y. `out` may be x or y."""

    def scale_rows(self, factors: np.ndarray, x: Block) -> Block:
        """Multiply row i by factors[i], in place."""

    def factorize(self, weights: Matrix, scale: np.ndarray, diagonal: np.ndarray) -> Any:
        """Prepare to solve with the positive definite operator diag(diagonal) - diag(scale) weights."""

    def solve_factored(self, factor: Any, rhs: Block, *, out: Block) -> Block: ...

    def require_memory(self, n_bytes: float, what: str, way_out: str) -> None:
        """Raise ValueError unless blocks of that size in all can be had."""


class SetupOperations(Protocol):
    """What turns input into a matrix, and an embedding into labels."""

    def searcher(self, points: Any, seed: int) -> Searcher:
        """A Euclidean neighbour search among rows of floats or bytes."""

    def symmetrize(self, indices: Block, weights: Block, *, mutual: float, union: float) -> Matrix:
        """mutual √(W ∘ Wᵀ) + union (W + Wᵀ), where row i of W has `weights[i]` in the columns `indices[i]`."""

    def mean_with_transpose(self, weights: Matrix) -> Matrix: ...

    def row_sums(self, weights: Matrix) -> np.ndarray: ...

    def traverse(self, weights: Matrix) -> Traversal:
        """Search a symmetric matrix breadth first."""

    def median_hops(self, weights: Matrix, sources: np.ndarray) -> float:
        """The typical node's number of steps to the nearest of the ascending `sources`. Above 200 it may be rough."""

    def merged(self, weights: Matrix, labels: np.ndarray, n_groups: int) -> Matrix:
        """The total weight between each two of any groups."""

    def restrict_to(self, weights: Matrix, nodes: np.ndarray) -> Matrix:
        """weights[nodes][:, nodes], whose rows may be unsorted."""

    def export(self, x: Block, n_columns: int, factors: np.ndarray, rows: np.ndarray, out: Block) -> None:
        """out[rows[i]] = factors[i] x[i, :n_columns], with the sign that makes each column's largest entry positive."""

    def assign(self, points: Block, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's nearest centre, and the squared distance to it."""

    def group_sums(
        self, points: Block, labels: np.ndarray, n_groups: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Row g is the weighted sum of the points with label g."""


class RowOperations(Protocol):
    """Run NumPy code where the data lies, on runs of rows. Results by row are NumPy if 1-D, and otherwise blocks.

    A function on a matrix gets some rows of it as SciPy CSR, with columns renumbered so that row i is column i, and
    then each of `by_node` with one entry or row for each column. So `values[: part.shape[0]]` belongs to the rows.
    """

    def zeros(self, n: int, width: int) -> Block: ...

    def map_rows(self, function: Callable[..., Any], *arrays: Any) -> Any:
        """function(*arrays), for a function that treats each row by itself."""

    def over_blocks(self, function: Callable[..., Any], *arrays: Any) -> list[Any]:
        """The function's result for each run of rows."""

    def map_matrix(self, function: Callable[..., Any], weights: Matrix, *by_node: Any) -> Any:
        """function(weights, *by_node), for a function with a result for each row."""

    def over_matrix(self, function: Callable[..., Any], weights: Matrix, *by_node: Any) -> list[Any]:
        """The function's result for each run of rows."""

    def reweighted(self, function: Callable[..., Any], weights: Matrix, *by_node: Any) -> Matrix:
        """The matrix whose stored entries are function(weights, *by_node), without those that are 0."""

    def host_matrix(self, weights: Matrix) -> sp.csr_array:
        """The whole matrix in the calling process, where it may share memory and have unsorted rows."""


class Backend(BlockOperations, SetupOperations, RowOperations, Protocol):
    """All three groups of operations."""


class HostBackend(Backend, Protocol):
    """A back end in the calling process, which also takes in matrices and lists of edges."""

    def clean_copy(self, matrix: sp.csr_array) -> sp.csr_array | None:
        """A float64 copy if the matrix is sorted, exactly symmetric, hollow, finite and above NEGLIGIBLE."""

    def assemble(
        self, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, n: int, *, directed: bool
    ) -> sp.csr_array:
        """The matrix of edges between distinct int32 nodes, whose weights are positive, or 1 if None.

        Repeats add up. Unless `directed`, a pair gets the mean weight of the directions in which it is listed.
        """


class Holder(Backend, Protocol):
    """A back end whose blocks are `Resident` and whose matrices are `ResidentMatrix`."""

    def adopt(self, array: Any) -> Block:
        """A copy of a NumPy array, or of the kind of array that `publish` gives."""

    def adopt_matrix(self, weights: sp.csr_array) -> Matrix: ...

    def publish(self, x: Block) -> Any:
        """The block as an array of the back end's own library. It must not change afterwards."""

    def take_rows(self, x: Block, rows: np.ndarray) -> Block:
        """x[rows]."""

    def put_rows(self, out: Block, rows: np.ndarray, columns: Any, values: Block) -> None:
        """Overwrite the given columns (a slice or a list) of the given rows."""


@runtime_checkable
class Coarsening(Protocol):
    """What the multilevel hierarchy needs. A back end without it has its systems factorised whole."""

    def aggregate(self, weights: Matrix) -> Groups:
        """Small groups in which every node but one is tied to the group by an edge that is strong for that node."""

    def contract(self, weights: Matrix, groups: Groups) -> Matrix:
        """The total weight between each two groups."""

    def relax(self, stencil: Stencil, shift: float, rhs: Block, guess: Block = None, *, out: Block) -> Block:
        """One sweep towards (A + shift)⁻¹ rhs: forward from zero, or its adjoint from `guess`, which is not `out`."""

    def restrict(
        self, stencil: Stencil, groups: Groups, shares: Any, rhs: Block, x: Block, shift: float, *, out: Block
    ) -> Block:
        """The sum over each group of shares × (rhs - (A + shift) x)."""

    def prolong(self, groups: Groups, coarse: Block, x: Block) -> Block:
        """Add each group's row of `coarse` to its members' rows of x, in place."""


@runtime_checkable
class Tallying(Protocol):
    """Two steps that are otherwise functions on SciPy rows, for a back end whose rows are not SciPy's."""

    def weights_between(
        self, weights: Matrix, labels: np.ndarray, n_groups: int, factors: np.ndarray | None
    ) -> sp.csr_array:
        """The total weight from each group to each other, each row's first multiplied by its factor."""

    def vote(self, weights: Matrix, labels: np.ndarray, inertia: np.ndarray) -> np.ndarray:
        """For each node, the label that holds most of its weight, where its own gets `inertia` more."""
