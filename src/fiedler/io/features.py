"""The features of a graph's nodes, from a file of their own."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fiedler.graph.graph import Graph
from fiedler.io.dataset import Dataset
from fiedler.io.formulas import unescape_formula
from fiedler.io.messages import format_count, format_list
from fiedler.io.read import read_points
from fiedler.io.tables.node_names import normalize_names


def read_features(path: Path, graph_dataset: Dataset, **options: Any) -> Any:
    """Read a row of features for each node of `graph_dataset`, matched by id, and extend its notes.

    An edge list cannot name a node without edges, so the file's other rows are added to the graph as isolated nodes.
    """
    points = read_points(path, **options)
    nodes = normalize_names(graph_dataset.names)
    values = points.data
    ids = normalize_names(points.names)
    if points.names.dtype.kind in "iu":
        values, ids = _infer_row_ids(path, values, nodes)
    node_set = set(nodes)
    ids = [name if name in node_set else unescape_formula(name) for name in ids]
    # Advice on distances is for points that become a graph.
    graph_dataset.notes += [f"{path.name}: {note}" for note in points.notes if "`standardize=True`" not in note]

    row_by_id = {name: row for row, name in enumerate(ids)}
    if len(row_by_id) < len(ids):
        raise ValueError(f"{path} has more than one row for {Counter(ids).most_common(1)[0][0]!r}. Keep one.")
    if missing := [name for name in nodes if name not in row_by_id]:
        raise ValueError(
            f"{path} has no features for {len(missing):,} of the graph's {len(nodes):,} nodes: "
            f"{format_list(missing, 3)}. Its rows are {format_list(ids, 3)}. "
            "Give each node a row, with its name in a column called id."
        )
    if isolated := [name for name in ids if name not in node_set]:
        graph_dataset.notes.append(
            f"{format_count(len(isolated), 'row')} of {path.name} with no edges became isolated nodes."
        )
        graph_dataset.names = np.array([*nodes, *isolated], object)
        if graph_dataset.sides is not None:
            graph_dataset.sides = np.append(graph_dataset.sides, np.full(len(isolated), None))
        weights = sparse.block_diag([graph_dataset.data.adjacency, sparse.csr_array((len(isolated),) * 2)])
        graph_dataset.data = Graph(weights, names=graph_dataset.names)
    return values[[row_by_id[name] for name in (*nodes, *isolated)]]


def _infer_row_ids(path: Path, values: Any, nodes: list[str]) -> tuple[Any, list[str]]:
    """Return the features and ids of a matrix without names. The ids are in a column, or are the row numbers."""
    n_rows = values.shape[0]
    if all(name.isdecimal() for name in nodes):
        if isinstance(values, np.ndarray):
            for column in np.flatnonzero(np.ptp(values, axis=0) >= len(nodes) - 1):
                ids = [f"{value:.17g}" for value in values[:, column].tolist()]
                if set(ids) >= set(nodes):
                    return np.delete(values, column, axis=1), ids
        # Only the full range shows that the rows count these nodes, and whether from 0 or from 1.
        first = min(map(int, nodes))
        last = max(map(int, nodes))
        if first in (0, 1) and last - first + 1 == n_rows:
            return values, list(map(str, range(first, last + 1)))
    raise ValueError(
        f"{path} has {format_count(n_rows, 'row')} without ids, and the graph's {len(nodes):,} nodes are not "
        f"numbered from 0 to {n_rows - 1} or from 1 to {n_rows}. "
        "Give each row its node's name, in a column called id."
    )
