"""Interpret a dense or sparse matrix as points, an adjacency matrix or an edge list."""

from typing import Any

import numpy as np
from scipy import sparse

from fiedler.io.assembly import build_graph, build_graph_from_matrix, check_node_count
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.messages import make_ambiguity_error


def could_be_adjacency(matrix: np.ndarray) -> bool:
    """Return whether a matrix is square and non-negative, and is symmetric or has a zero diagonal."""
    if matrix.shape[0] != matrix.shape[1] or not (matrix >= 0).all():
        return False
    return not matrix.diagonal().any() or np.allclose(matrix, matrix.T)


def _could_be_edges(array: np.ndarray) -> bool:
    endpoints = array[:, :2]
    return array.shape[1] in (2, 3) and bool(
        ((endpoints >= 0) & (endpoints < np.float64(2**63)) & (endpoints == np.rint(endpoints))).all()
    )


def parse_edge_array(edges: np.ndarray, options: ReadOptions, extras: dict[str, Any], *, is_directed: bool) -> Dataset:
    """Read rows of two node numbers and an optional weight. With `n` or `names` in `extras`, numbers are indices."""
    edges = edges.T if edges.ndim == 2 and len(edges) == 2 and edges.shape[1] > 3 else edges
    if edges.ndim != 2 or not _could_be_edges(edges):
        raise ValueError("A graph is a square matrix, or rows of two node numbers and perhaps a weight.")
    endpoints = edges[:, :2].astype(np.int64)
    weights = extras.get("weights", edges[:, 2] if edges.shape[1] == 3 else None)
    if weights is not None and np.shape(weights) != (len(endpoints),):
        raise ValueError(f"There are {len(endpoints):,} edges but {np.size(weights):,} weights.")
    if "names" in extras:
        names = extras["names"]
    elif "n" in extras:
        check_node_count(n_nodes := int(extras["n"].item()), len(endpoints))
        names = np.arange(n_nodes)
    else:
        names, positions = np.unique(endpoints, return_inverse=True)
        endpoints = positions.reshape(-1, 2)
    if endpoints.size and endpoints.max() >= len(names):
        raise ValueError(f"An edge names node {endpoints.max():,}, but there are only {len(names):,} nodes, from 0.")
    if len(set(extras.get("names", ()))) not in (0, len(names)):
        names = np.arange(len(names))
    return build_graph(endpoints[:, 0], endpoints[:, 1], weights, names, options, is_arc=is_directed)


def interpret_matrix(matrix: Any, options: ReadOptions, names: np.ndarray | None = None) -> Dataset:
    """Read a dense or sparse matrix as points, an adjacency matrix or an edge list."""
    if matrix.dtype.kind not in "biuf" or matrix.ndim not in (1, 2) or 0 in matrix.shape:
        raise ValueError(f"It holds {matrix.dtype} values in the shape {matrix.shape}, not rows of real numbers.")
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    n_rows, n_columns = matrix.shape
    check_node_count(n_rows, matrix.size)
    names = np.arange(n_rows) if names is None else names
    kind = options.kind
    if sparse.issparse(matrix):
        kind = kind or ("graph" if n_rows == n_columns else "points")
    elif kind is None and could_be_adjacency(matrix):
        raise make_ambiguity_error("it is a square array that could be an adjacency matrix")
    elif kind is None and _could_be_edges(matrix):
        raise make_ambiguity_error("its first two columns are whole numbers, which may be node ids")

    if kind == "graph":
        if sparse.issparse(matrix) or (n_rows == n_columns and (n_rows > 3 or could_be_adjacency(matrix))):
            return build_graph_from_matrix(matrix, names, options)
        return parse_edge_array(matrix, options, {}, is_directed=False)
    matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix
    if options.columns or options.ignore:
        selected = _parse_column_numbers(options.columns, n_columns) or range(n_columns)
        ignored = set(_parse_column_numbers(options.ignore, n_columns))
        matrix = matrix[:, [column for column in selected if column not in ignored]]
    return Dataset(matrix, names)


def _parse_column_numbers(columns: Any, n_columns: int) -> list[int]:
    if not all(column.isdecimal() and 1 <= int(column) <= n_columns for column in columns):
        raise ValueError(f"The columns of an array have no names: give numbers from 1 to {n_columns}.")
    return [int(column) - 1 for column in columns]
