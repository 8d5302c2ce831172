"""Match rows and columns by name, wherever they have names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fiedler.graph.column_names import is_unnamed


def find_indices(keys: Sequence[Any], names: Sequence[Any]) -> list[int] | None:
    """The index of each key among `names`, or None if one is missing or `names` has duplicates.

    A number also matches its text, since the names in a file are text.

    >>> find_indices([2, 0], ["0", "1", "2"])
    [2, 0]
    """
    for convert in (lambda name: name, str):
        indices = {convert(name): index for index, name in enumerate(names)}
        if len(indices) == len(names) and all(convert(key) in indices for key in keys):
            return [indices[convert(key)] for key in keys]
    return None


def is_default_index(index: Any) -> bool:
    """Whether a pandas index is the unnamed range that a frame gets when it is given none."""
    return index.name is None and (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)


def align_to_nodes(values: Any, graph: Any) -> Any:
    """A pandas series or frame in the order of the nodes, if its own index lists their names. Otherwise `values`."""
    if not (hasattr(values, "iloc") and hasattr(graph, "names")) or is_default_index(values.index):
        return values
    order = find_indices(graph.names.tolist(), list(values.index)) if len(values) == graph.n_nodes else None
    return values if order is None else values.iloc[order]


def get_column_names(data: Any) -> list[Any] | None:
    """The names of the columns of a frame or `Dataset`, or None if it has none of its own."""
    columns = getattr(data, "columns", ())
    if hasattr(columns, "name") and is_default_index(columns):
        return None
    return None if all(str(name).startswith("column ") for name in columns) else list(columns)


def align_columns(data: Any, fitted_names: list[Any] | None) -> Any:
    """A frame or `Dataset` with its columns in the order of `fitted_names`. Unnamed columns keep their order."""
    names = get_column_names(data)
    if names is None or fitted_names is None or names == fitted_names:
        return data
    if len(names) == len(fitted_names) and (order := find_indices(fitted_names, names)) is not None:
        ordered = [names[index] for index in order]
        return data.select(ordered) if hasattr(type(data), "select") else data[ordered]
    missing, unexpected = (
        [name for name in own if name not in other] for own, other in ((fitted_names, names), (names, fitted_names))
    )
    raise ValueError(
        "The feature names should match those that were passed during fit. "
        f"Missing from X: {missing[:8]}. Not seen during fit: {unexpected[:8]}."
    )


def align_adjacency_frame(frame: Any) -> tuple[np.ndarray, list[Any] | None]:
    """A square frame as a matrix whose columns are in the order of its rows, and the node names if it has any."""
    matrix, columns = np.asarray(frame), list(frame.columns)
    if matrix.shape[0] != matrix.shape[1]:
        return matrix, None
    if not hasattr(frame, "index"):
        return matrix, None if all(is_unnamed(name) and not name.isdecimal() for name in columns) else columns
    rows = list(frame.index)
    has_default_rows, has_default_columns = is_default_index(frame.index), is_default_index(frame.columns)
    order = find_indices(rows, columns)
    # A default range may be a side that was never named, or one that was left alone while the other was reordered.
    if (has_default_rows or has_default_columns) and (
        order is None or not _is_symmetric(matrix[:, order]) or _is_symmetric(matrix)
    ):
        return matrix, rows if not has_default_rows else None if has_default_columns else columns
    if order is not None:
        return matrix[:, order], rows
    if rows != columns and not set(map(str, rows)).isdisjoint(map(str, columns)):
        raise ValueError(
            "The adjacency frame's index and columns name different nodes. Reindex both with the same names, "
            "or pass frame.to_numpy() to match them by position."
        )
    return matrix, rows


def _is_symmetric(matrix: np.ndarray) -> bool:
    return np.allclose(matrix.astype(float), matrix.T.astype(float))
