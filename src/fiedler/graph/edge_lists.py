"""Number the nodes of a list of named edges."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fiedler.backends.numbering import Numbering
from fiedler.graph.checks import fill_masked
from fiedler.graph.column_names import is_saved_index
from fiedler.graph.edge_schema import (
    NAME_SAMPLE_ROWS,
    Sides,
    TableSample,
    find_sides,
    mark_endpoints,
    select_endpoints,
    select_weight_column,
)
from fiedler.graph.edge_weights import SAMPLE_ROWS, to_numbers


class EdgeList(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    names: Any


class FrameSchema(NamedTuple):
    """The labels of a frame's source, target and perhaps weight columns, and its sides if it is bipartite."""

    columns: list[Any]
    sides: Sides | None


def number_edges(
    edges: Any, nodes: Sequence[Any] | None, weight: str | None = "auto", bipartite: bool | None = None
) -> EdgeList:
    """Number nodes as in `nodes`, or as they first appear."""
    if hasattr(edges, "columns"):
        edges = with_index_as_columns(edges)
        schema = find_frame_schema(edges.head(NAME_SAMPLE_ROWS), weight, bipartite)
        edges, sides = edges[schema.columns], schema.sides
    elif weight not in ("auto", None):
        raise ValueError(f"weight={weight!r} names a column, but the edges are not a data frame.")
    else:
        sides = Sides(("row", "column"), is_prefixed=True) if bipartite else None
    numbering = numbering_from(nodes)
    ends, weights = add_edges(numbering, edges, sides)
    names = numbering.names
    check_names(names)
    if nodes is not None and len(names) > len(nodes):
        raise unlisted(names[len(nodes)])
    if sides:
        sides.label_nodes(mark_endpoints([ends], len(names)))
    return EdgeList(ends[0], ends[1], None if weight is None else weights, names)


def with_index_as_columns(frame: Any) -> Any:
    """A pandas frame with its named index levels as columns, as after `groupby(["source", "target"])`."""
    levels = getattr(getattr(frame, "index", None), "names", [None])
    return frame.reset_index() if all(name is not None and name not in frame.columns for name in levels) else frame


def find_frame_schema(head: Any, weight: str | None, bipartite: bool | None) -> FrameSchema:
    """Apply the rules for a table of edges to the first rows of a frame."""
    labels = list(head.columns)
    if len(labels) < 2:
        raise ValueError(f"Edges need the columns source, target and perhaps weight, and these have {len(labels)}.")
    sample = TableSample(
        headers=list(map(str, labels)),
        get_texts=cache(lambda column: list(map(str, head[labels[column]].to_list()))),
        get_numbers=lambda column: to_numbers(
            [value for value in head[labels[column]].head(SAMPLE_ROWS).to_list() if not _is_missing(value)]
        ),
    )
    columns = [column for column, header in enumerate(sample.headers) if not is_saved_index(header)]
    endpoints = select_endpoints(sample, columns)
    weight_column = select_weight_column(sample, [column for column in columns if column not in endpoints], weight)
    return FrameSchema(
        [labels[column] for column in endpoints + weight_column], find_sides(sample, endpoints, bipartite)
    )


def numbering_from(nodes: Sequence[Any] | None) -> Numbering:
    numbering = Numbering()
    if nodes is not None:
        numbering.add(np.fromiter(nodes, object, len(nodes)))
        if len(numbering.names) < len(nodes):
            raise ValueError("A name appears twice in `nodes`. List each node once.")
    return numbering


def add_edges(numbering: Numbering, edges: Any, sides: Sides | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The indices of their endpoints (2 x m), and their weights. A frame has only the columns of its schema."""
    sources, targets, weights = _columns(edges)
    if not (sides and sides.is_prefixed and len(sources)):
        return numbering.add(sources, targets), weights
    unprefixed = Numbering()
    endpoints = unprefixed.add(sources, targets)
    check_names(unprefixed.names)
    endpoints, names = sides.split_nodes(endpoints, unprefixed.names)
    return numbering.add(names)[0].take(endpoints), weights


def check_names(names: np.ndarray) -> None:
    if names.dtype == object and any(map(_is_missing, names)):
        raise ValueError("An edge has a missing source or target. Fill it in or drop that edge.")


def unlisted(name: Any) -> ValueError:
    return ValueError(f"An edge names {name!r}, which is not in `nodes`. Add it there, or drop the edge.")


def is_dask_frame(edges: Any) -> bool:
    return hasattr(edges, "columns") and hasattr(edges, "__dask_graph__")


def _is_missing(name: Any) -> bool:
    # NaN is unequal to itself, and pandas' NA answers NA.
    return name is None or (not isinstance(name, str | np.generic) and (name == name) is not True)


def _columns(edges: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    if hasattr(edges, "columns"):
        columns = [edges[name].to_numpy() for name in edges.columns]
    elif isinstance(edges, np.ndarray) and edges.ndim == 2:
        edges = np.asarray(fill_masked(edges))
        columns = list(edges.T)
        if edges.dtype.kind == "f" and np.isfinite(edges[:, :2]).all() and (edges[:, :2] % 1 == 0).all():
            columns[:2] = edges[:, :2].T.astype(np.int64)
    else:
        rows = list(edges)
        if any(isinstance(row, str) or not hasattr(row, "__len__") or len(row) not in (2, 3) for row in rows):
            raise ValueError("Each edge must be (source, target) or (source, target, weight).")
        columns = [np.fromiter((row[side] for row in rows), object, len(rows)) for side in (0, 1)]
        columns.append(np.fromiter((row[2] if len(row) == 3 else 1.0 for row in rows), object, len(rows)))
    if len(columns) not in (2, 3):
        raise ValueError(f"Edges need the columns source, target and perhaps weight, and these have {len(columns)}.")
    try:
        return columns[0], columns[1], columns[2].astype(np.float64) if len(columns) == 3 else None
    except (TypeError, ValueError) as error:
        raise ValueError(f"An edge's third item is its weight and must be a number: {error}") from None
