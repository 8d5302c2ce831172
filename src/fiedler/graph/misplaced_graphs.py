"""Refuse a graph that was passed where points are expected."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.graph.adjacency import one_way_entry
from fiedler.graph.column_names import find_endpoints, find_user_and_item

# With this many entries a row, a diagonal of points' coordinates is rarely all 0.
_MIN_ENTRIES_PER_ROW = 4
_MIN_NODES = 4


def check_not_edges(data: Any) -> None:
    """Refuse a data frame whose column names say that it lists edges."""
    if not (hasattr(data, "columns") and hasattr(data, "dtypes")):
        return
    labels = list(data.columns)
    headers = list(map(str, labels))
    endpoints = find_endpoints(headers) or find_user_and_item(headers)
    if endpoints and not any("float" in str(data[labels[column]].dtype).lower() for column in endpoints):
        source, target = (headers[column] for column in endpoints)
        raise ValueError(
            f"X has the columns {source!r} and {target!r}, so it lists edges. Pass Graph.from_edges(X), "
            "or X.to_numpy() if its rows are points."
        )


def check_not_adjacency(rows: Any) -> None:
    """Refuse a square, non-negative matrix that is symmetric or has a zero diagonal."""
    is_local = isinstance(rows, np.ndarray) or sp.issparse(rows)
    if not is_local or not _MIN_NODES <= rows.shape[0] == rows.shape[1] or not 0 <= rows.min() < rows.max():
        return
    matrix = sp.csr_array(rows.astype(np.float64))
    diagonal_count = np.count_nonzero(matrix.diagonal())
    if matrix.nnz == diagonal_count:
        return
    if (diagonal_count == 0 and matrix.nnz >= _MIN_ENTRIES_PER_ROW * rows.shape[0]) or one_way_entry(matrix) is None:
        raise ValueError(
            f"X is a {rows.shape[0]:,} x {rows.shape[1]:,} matrix that looks like weights or distances between its "
            'rows. Give affinity="precomputed" for weights, "precomputed_nearest_neighbors" for distances, or '
            '"nearest_neighbors" if its rows are points.'
        )
