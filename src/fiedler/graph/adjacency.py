"""Turn a matrix or a list of arcs into a clean adjacency matrix, or say what is wrong with it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from fiedler.backends import backend_for
from fiedler.backends.csr import check_structure
from fiedler.backends.memory import require_memory
from fiedler.backends.protocol import MAX_SIZE, NEGLIGIBLE
from fiedler.graph.checks import fill_masked
from fiedler.graph.mirrored_edges import is_mirrored

# W[i, j] and W[j, i] may differ by this share: float32 kernels computed in either order do.
_ROUNDING = 1e-5


def validated(matrix: Any, directed: bool) -> sp.csr_array:
    """A sorted float64 copy without self-loops or stored zeros, exactly symmetric unless `directed`."""
    csr = _as_square_csr(matrix)
    backend = backend_for(csr.shape[0], csr.nnz)
    if (clean := backend.clean_copy(csr)) is not None:
        return clean
    csr = sp.csr_array(csr, dtype=np.float64, copy=True)
    csr.sum_duplicates()
    rows = np.repeat(np.arange(csr.shape[0], dtype=np.int32), np.diff(csr.indptr))
    csr.data[rows == csr.indices] = 0
    check_weights(csr.data, lambda at: f"Entry ({rows[at]}, {csr.indices[at]})")
    csr.data[csr.data < NEGLIGIBLE * csr.data.max(initial=0)] = 0
    csr.eliminate_zeros()
    if directed or backend.clean_copy(csr) is not None:
        return csr
    if (pair := one_way_entry(csr)) is not None:
        i, j = pair
        raise ValueError(
            f"The matrix is not symmetric: entry ({i}, {j}) is {csr[i, j]:g} and ({j}, {i}) is {csr[j, i]:g}. Use "
            "Graph(W, directed=True) to keep direction, or Graph(W, directed=True).undirected() to average it."
        )
    return backend.mean_with_transpose(csr)


def one_way_entry(csr: sp.csr_array) -> tuple[int, int] | None:
    """An entry that differs from its mirror image by more than rounding, if there is one."""
    flipped = csr.T.tocsr()
    excess = (abs(csr - flipped) - _ROUNDING * csr.maximum(flipped)).tocoo()
    if excess.nnz == 0:
        return None
    # Rounding may also leave dust in place of a zero, far below all else in both its rows.
    degrees = csr.sum(axis=1) + flipped.sum(axis=1)
    beyond = excess.data - 1e-14 * np.minimum(degrees[excess.row], degrees[excess.col])
    at = beyond.argmax()
    return (int(excess.row[at]), int(excess.col[at])) if beyond[at] > 0 else None


def from_edges(
    sources: ArrayLike, targets: ArrayLike, weights: ArrayLike | None, n_nodes: int, names: Any, *, directed: bool
) -> sp.csr_array:
    """Check the edges, drop the self-loops, and count repeats as `Graph.from_indices` says."""
    starts, ends = np.asarray(fill_masked(sources)), np.asarray(fill_masked(targets))
    values = None if weights is None else np.asarray(fill_masked(weights), np.float64)
    if starts.ndim != 1 or starts.shape != ends.shape or (values is not None and values.shape != ends.shape):
        raise ValueError("Sources, targets and weights must be flat lists of one length.")
    check_size(n_nodes, 2 * len(starts))
    for side in (starts, ends):
        if len(side) and not (side.dtype.kind in "iu" and side.min() >= 0 and side.max() < n_nodes):
            raise ValueError(f"Node numbers must be whole numbers from 0 to {n_nodes - 1:,}.")
    keep = starts != ends
    if values is not None:
        known = range(n_nodes) if names is None else names
        check_weights(values, lambda at: f"The edge from {known[starts[at]]} to {known[ends[at]]}")
        keep &= values > NEGLIGIBLE * values.max(initial=0)
    chosen = slice(None) if keep.all() else keep
    starts, ends = (side.astype(np.int32, copy=False)[chosen] for side in (starts, ends))
    if not directed and not is_mirrored(starts, ends):
        starts, ends = np.minimum(starts, ends), np.maximum(starts, ends)
    # SciPy builds a few hundred thousand edges in less time than the kernels take to load.
    backend = backend_for(n_nodes if len(starts) > 300_000 else 0, len(starts))
    return backend.assemble(starts, ends, None if values is None else values[chosen], n_nodes, directed=directed)


def sealed(csr: sp.csr_array) -> sp.csr_array:
    """A new matrix object on the same arrays, made read-only, so that no holder can change what another sees."""
    parts = (csr.data, csr.indices.astype(np.int32, copy=False), csr.indptr.astype(np.int32, copy=False))
    result = sp.csr_array(parts, shape=csr.shape)
    for part in (result.data, result.indices, result.indptr):
        part.flags.writeable = False
    result.has_canonical_format = True
    return result


def _as_square_csr(matrix: Any) -> sp.csr_array:
    if not sp.issparse(matrix):
        matrix = np.asarray(matrix.filled(0) if np.ma.isMaskedArray(matrix) else matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"An adjacency matrix must be square, and this has shape {matrix.shape}. "
            "Use Graph.from_edges for a list of edges, or similarity_graph for points."
        )
    if matrix.dtype.kind not in "biufO":
        raise ValueError(f"Weights must be real numbers, not {matrix.dtype}. Use Graph.from_edges for named edges.")
    if sp.issparse(matrix):
        check_size(matrix.shape[0], matrix.nnz)
        check_structure(matrix)
        return sp.csr_array(matrix if matrix.format == "csr" else matrix.astype(np.float64))
    matrix = matrix.astype(np.float64, copy=False)
    stored = matrix != 0
    lengths = np.count_nonzero(stored, axis=1)
    check_size(len(matrix), int(lengths.sum()))
    columns = np.broadcast_to(np.arange(len(matrix), dtype=np.int32), matrix.shape)[stored]
    return sp.csr_array((matrix[stored], columns, np.append(0, lengths.cumsum()).astype(np.int32)), shape=matrix.shape)


def check_size(n_nodes: int, n_entries: int) -> None:
    if n_nodes < 1:
        raise ValueError("The graph has no nodes. Give at least one row or edge.")
    if max(n_nodes, n_entries) > MAX_SIZE:
        raise ValueError(f"A graph can have at most {MAX_SIZE:,} nodes and {MAX_SIZE // 2:,} edges.")
    require_memory(24 * n_nodes + 24 * n_entries, f"A graph of {n_nodes:,} nodes", "Use a part of it.")


def check_weights(weights: np.ndarray, describe: Callable[[int], str]) -> None:
    if (valid := (weights >= 0) & (weights < np.inf)).all():
        return
    at = int(valid.argmin())
    if np.isnan(weights[at]):
        raise ValueError(f"{describe(at)} has weight NaN. Fill in the missing weights or drop those edges.")
    if np.isinf(weights[at]):
        raise ValueError(f"{describe(at)} has an infinite weight. Replace it with a finite one.")
    raise ValueError(
        f"{describe(at)} has a negative weight, {weights[at]:g}. Weights are similarities and must be at least 0: "
        "clip them at 0, or shift or exponentiate them."
    )
