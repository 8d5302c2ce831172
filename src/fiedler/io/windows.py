"""A sequence of graphs from a table of edges with times."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fiedler.graph.column_names import find_endpoints
from fiedler.graph.graph import Graph
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.errors import attribute_errors_to
from fiedler.io.read import read_table
from fiedler.io.tables.cells import holds_numbers
from fiedler.io.tables.edges import EdgeRows, select_edge_columns
from fiedler.io.tables.table import Table
from fiedler.io.tables.timestamps import read_compact_dates, read_seconds

_LENGTH = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)?\s*([a-z]*)\s*")
# Each unit's names, and its NumPy unit and count.
_UNITS = {
    ("s", "sec", "second"): ("s", 1),
    ("min", "minute"): ("m", 1),
    ("h", "hr", "hour"): ("h", 1),
    ("d", "day"): ("D", 1),
    ("w", "week"): ("D", 7),
    ("mo", "month"): ("M", 1),
    ("y", "year"): ("Y", 1),
}


@dataclass
class Windows:
    """The non-empty time windows of an edge table, in order of time.

    Attributes
    ----------
    starts : list
        The start of each window, as a number or as an ISO date in UTC.
    whole : Dataset
        The graph of all the edges.
    """

    starts: list[Any]
    whole: Dataset
    _edges: EdgeRows = field(repr=False)
    _rows: list[np.ndarray] = field(repr=False)

    def __len__(self) -> int:
        """Return the number of windows."""
        return len(self.starts)

    def __iter__(self) -> Iterator[Graph]:
        """Yield the `Graph` of each window, on the nodes that have an edge in it."""
        all_endpoints, all_weights, _ = self._edges.concatenate()
        names = self.whole.names
        for rows in self._rows:
            nodes, endpoints = np.unique(all_endpoints[:, rows].ravel(), return_inverse=True)
            weights = None if all_weights is None else all_weights[rows]
            sources, targets = endpoints.reshape(2, -1)
            yield Graph.from_indices(sources, targets, weights, n_nodes=len(nodes), names=names[nodes])


def read_windows(source: Any, time: str, window: float | str, **options: Any) -> Windows:
    r"""Read a table of edges with times, and split it into an undirected graph for each time window.

    Parameters
    ----------
    source : str, path-like, pandas.DataFrame or polars.DataFrame
        The input, as for `read`.
    time : str
        The column of times.
    window : float or str
        The length of a window. For a numeric column, a number in the same unit. For dates or Unix seconds, a length
        with a unit, as in "20min": s, min, h, d, w, month or year.
    **options
        The keywords of `read`.

    Returns
    -------
    Windows
        An iterable of the `Graph` of each non-empty window. Its `starts` lists when they begin, and its `whole` is the
        `Dataset` of all the edges.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "calls.csv"
    >>> _ = path.write_text("from,to,day\na,b,2024-01-30\nb,c,2024-01-31\na,c,2024-03-01\n")
    >>> windows = read_windows(path, "day", "1 month")
    >>> windows.starts, list(windows)
    (['2024-01', '2024-03'], [Graph(3 nodes, 2 edges), Graph(2 nodes, 1 edges)])
    """
    length, unit = _parse_window(window)
    table = read_table(source, **{**options, "kind": "graph"})
    with attribute_errors_to(source):
        column = table.find_column(time)
        read_options = ReadOptions(**{**options, "ignore": [*options.get("ignore", ()), time], "directed": False})
        edges = EdgeRows(select_edge_columns(table, read_options, others=[column]))
        if column in (*edges.columns.used, *(find_endpoints(table.headers) or ())):
            raise ValueError(f"{table.get_title(column)!r} cannot be both the time and a part of the edge.")
        edges.add(table)
        window_indices, starts = _assign_windows(table, column, length, unit)
        whole = edges.to_dataset(read_options)
        whole.notes[:0] = table.notes
    order = np.argsort(window_indices, kind="stable")
    return Windows(starts, whole, edges, np.split(order, np.bincount(window_indices).cumsum()[:-1]))


def _parse_window(window: float | str) -> tuple[float, str]:
    """Return a length and its NumPy unit, or no unit."""
    match = _LENGTH.fullmatch(str(window).lower())
    if match and any(match.groups()) and 0 < (length := float(match[1] or 1)) < np.inf:
        if not match[2]:
            return length, ""
        for names, (unit, count) in _UNITS.items():
            if match[2] in names or (len(match[2]) > 2 and match[2].removesuffix("s") in names):
                if unit in "MY" and not length.is_integer():
                    break
                return length * count, unit
    raise ValueError(
        f"window must be a positive number, optionally with one of the units s, min, h, d or w, or a whole number of "
        f"months or years. It is {window!r}."
    )


def _assign_windows(table: Table, column: int, length: float, unit: str) -> tuple[np.ndarray, list[Any]]:
    """Return each row's window, numbered without gaps, and the start of each."""
    if not unit:
        if not holds_numbers(table.sample[column]) or read_compact_dates(table, column) is not None:
            example = table.sample[column][0][:40]
            raise ValueError(
                f"{table.get_title(column)!r} holds values such as {example!r}. For dates, give the window a unit: 7d."
            )
        [times] = table.read_numbers([column])
        window_indices, offsets = _bin_times(times - times.min(), length)
        starts = [float(f"{start:.15g}") for start in times.min() + offsets]
        return window_indices, [int(start) for start in starts] if all(map(float.is_integer, starts)) else starts
    timestamps = (read_seconds(table, column) * 1e6).round().astype("int64").astype("datetime64[us]")
    first = timestamps.min().astype(f"datetime64[{unit}]")
    if length.is_integer():
        window_indices, offsets = _bin_times((timestamps.astype(first.dtype) - first).astype(float), length)
        start_times = first + offsets.astype("int64")
    else:
        microseconds = length * np.timedelta64(1, unit).astype("timedelta64[us]").astype(float)  # type: ignore[call-overload]
        window_indices, offsets = _bin_times((timestamps - first).astype(float), microseconds)
        start_times = first + offsets.round().astype("timedelta64[us]")
    display_unit: Any = unit if unit in "YMD" and length.is_integer() else "s" if unit != "s" or length >= 1 else "us"
    return window_indices, np.datetime_as_string(start_times, display_unit).tolist()


def _bin_times(elapsed: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    # The offset keeps 0.3 / 0.1 from rounding down into the previous window.
    occupied_bins, window_indices = np.unique(np.floor(elapsed / length + 1e-9), return_inverse=True)
    return window_indices, occupied_bins * length
