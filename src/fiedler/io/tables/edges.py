"""A graph from a table with one edge a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fiedler.backends.numbering import Numbering, as_text
from fiedler.graph.column_names import is_id, is_saved_index, words
from fiedler.graph.edge_schema import Sides, find_sides, mark_endpoints, select_endpoints, select_weight_column
from fiedler.graph.edge_weights import holds_timestamps
from fiedler.io.assembly import build_graph
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.messages import format_list
from fiedler.io.tables.cells import holds_integers, holds_numbers
from fiedler.io.tables.node_names import check_id_format, find_similar_names, number_nodes
from fiedler.io.tables.table import Table

_KONECT = re.compile(r"^%\s*(sym|asym|bip)\b", re.IGNORECASE | re.MULTILINE)
_SNAP = re.compile(r"^#\s*(directed|undirected|nodes(?=:\s*\d))", re.IGNORECASE | re.MULTILINE)


def get_declared_kind(table: Table) -> str:
    """Return the kind of graph that the comments of a KONECT or SNAP file declare, or ""."""
    match = _KONECT.search(table.comments) or _SNAP.search(table.comments)
    return match[1].lower() if match else ""


def _select_columns(table: Table, options: ReadOptions) -> list[int]:
    """Return the source, the target and, if there is one, the weight."""
    named_weight = [] if options.weight in ("auto", None) else [table.find_column(str(options.weight))]
    if options.columns:
        if len(options.columns) not in (2, 3):
            raise ValueError("For a graph, `columns` takes the source, the target and optionally the weight.")
        if len(options.columns) == 3 and options.weight != "auto":
            raise ValueError("`columns` and `weight` both select the weight. Give one of them.")
        return [*map(table.find_column, options.columns), *named_weight]
    excluded = {*map(table.find_column, options.ignore), *named_weight}
    # An empty column counts if it has a name: a weight without values is an error, not a list without weights.
    named_columns = [
        column for column, header in enumerate(table.headers) if table.has_header and not is_saved_index(header)
    ]
    columns = sorted({*table.content_columns, *named_columns} - excluded)
    is_konect = bool(_KONECT.search(table.comments))
    sample = table.get_sample()
    endpoints = select_endpoints(sample, columns[:2] if is_konect else columns)
    headers = [table.headers[column] for column in endpoints]
    if table.has_header and words(headers[0]) in (["id"], ["name"]) and not (is_id(headers[1]) or options.kind):
        [[n_rows]] = table.query("select count(*) from {table}")
        raise ValueError(f"This lists {n_rows:,} nodes ({format_list(headers)}) but no edges. Give the file of edges.")
    others = [column for column in columns if column not in endpoints]
    if options.weight != "auto" or not others:
        return endpoints + named_weight
    if is_konect and (numbers := sample.get_numbers(others[0])) is not None:
        return endpoints if holds_timestamps(numbers) else [*endpoints, others[0]]
    return endpoints + select_weight_column(sample, others, "auto")


class EdgeColumns(NamedTuple):
    """The roles of an edge table's columns, as inferred from its first rows.

    `used` are the source, the target and optionally the weight, and `direction_columns` holds Gephi's Type column.
    `first_row` is stored if nothing says whether it is a header.
    """

    used: list[int]
    direction_columns: list[int]
    declared_kind: str
    column_titles: list[str]
    unused: list[str]
    first_ids: list[str]
    first_row: list[str]
    is_space_separated: bool
    sides: Sides | None

    @property
    def is_directed(self) -> bool:
        """Whether the file's comments declare a directed graph."""
        return self.declared_kind in ("asym", "directed")


def select_edge_columns(table: Table, options: ReadOptions, others: Sequence[int] = ()) -> EdgeColumns:
    """Infer the roles of the columns. `others` are columns that the caller uses."""
    used = _select_columns(table, options)
    sample = table.sample
    check_id_format(table, used[1], sample[used[0]], "the other column")
    types = [column for column, header in enumerate(table.headers) if words(header) == ["type"]]
    direction_columns = [j for j in types if {cell.lower() for cell in sample[j]} & {"directed", "undirected"}][:1]
    used_columns = [*used, *others, *direction_columns]
    declared_kind = get_declared_kind(table)
    bipartite = True if options.bipartite is None and declared_kind == "bip" else options.bipartite
    return EdgeColumns(
        used,
        direction_columns,
        declared_kind,
        column_titles=list(map(table.get_title, used_columns)),
        unused=[table.get_title(column) for column in table.content_columns if column not in used_columns],
        first_ids=sample[used[0]],
        first_row=[cells[0] for cells in sample] if options.header is None and not table.has_header else [],
        is_space_separated=table.separator == " ",
        sides=find_sides(table.get_sample(), used[:2], bipartite),
    )


class EdgeChunk(NamedTuple):
    """Each row's node indices, of shape (2, n_edges), and its weight and direction if the table gives them."""

    endpoints: np.ndarray
    weights: np.ndarray | None
    is_directed: np.ndarray | None


@dataclass
class EdgeRows:
    """The edges of a sequence of tables, with one numbering of their nodes."""

    columns: EdgeColumns
    numbering: Numbering = field(default_factory=lambda: Numbering(text=True))
    chunks: list[EdgeChunk] = field(default_factory=list)

    def add(self, table: Table, column_indices: Sequence[int] | None = None) -> None:
        """Append a table's edges. `column_indices` maps each column of the first table to its index in this one."""
        column_indices = column_indices or range(len(table.headers))
        used = [column_indices[column] for column in self.columns.used]
        check_id_format(table, used[0], self.columns.first_ids, "the first rows")
        endpoints, plain_numbers = number_nodes(table, used, self.numbering, self.columns.sides)
        weights = is_directed = None
        for weights in table.read_numbers(used[2:], plain_numbers):
            for row in np.flatnonzero(weights < 0)[:1].tolist():
                problem = f"holds the negative weight {weights[row]:g}. Weights are strengths, from 0 up."
                raise table.make_cell_error(row, used[2], problem)
        for column in self.columns.direction_columns:
            [is_directed] = table.query(
                f"select lower({table.get_text_sql(column_indices[column])}) = 'directed' from {{table}}"
            )
        self.chunks.append(EdgeChunk(endpoints, weights, is_directed))

    def concatenate(self) -> EdgeChunk:
        """Merge the chunks into one, and return it."""
        if len(self.chunks) > 1:
            fields = zip(*self.chunks, strict=True)
            self.chunks = [
                EdgeChunk._make(None if arrays[0] is None else np.concatenate(arrays, -1) for arrays in fields)
            ]
        return self.chunks[0]

    def to_dataset(self, options: ReadOptions) -> Dataset:
        """Build the graph of all the edges."""
        endpoints, weights, is_arc = self.concatenate()
        names = self.numbering.names
        is_directed = self.columns.is_directed if is_arc is None else is_arc
        if self.columns.first_row:
            check_first_row(self.columns, endpoints.shape[1], len(names), endpoints[:, 1:].min(initial=2))
        dataset = build_graph(endpoints[0], endpoints[1], weights, as_text(names), options, is_arc=is_directed)
        if self.columns.sides:
            dataset.sides = self.columns.sides.label_nodes(mark_endpoints([endpoints], len(names)))
        return annotate_dataset(dataset, self.columns, find_similar_names(names))


def read_edge_table(table: Table, options: ReadOptions) -> Dataset:
    """Read a table with one edge in each row."""
    rows = EdgeRows(select_edge_columns(table, options))
    rows.add(table)
    return rows.to_dataset(options)


def annotate_dataset(dataset: Dataset, columns: EdgeColumns, similar_names: tuple[str, str] | None) -> Dataset:
    """Record the used columns in `dataset`, and add notes on unused columns, similar names and sides."""
    dataset.columns = columns.column_titles
    if similar_names:
        dataset.notes.append(f"Names are exact, so {similar_names[0]!r} and {similar_names[1]!r} are two nodes.")
    if columns.unused:
        dataset.notes.append(f"Not used: {format_list(columns.unused)}.")
    if columns.sides and dataset.sides is not None:
        dataset.notes.append("The graph is bipartite, with the sides {!r} and {!r}.".format(*columns.sides.titles))
    return dataset


def check_first_row(columns: EdgeColumns, n_rows: int, n_nodes: int, min_later_node: int) -> None:
    """Reject a first edge that could be a header. `min_later_node` is the lowest node index in the other rows."""
    first = columns.first_row
    if columns.declared_kind in ("sym", "asym", "bip"):  # KONECT has no header row
        return
    if holds_integers(first):
        is_ambiguous = len(first) == 2 and int(first[1]) == n_rows - 1 > 4 and 0 <= n_nodes - int(first[0]) <= 2
        header = "the numbers of nodes and edges"
    else:
        # Two words that occur in no other row.
        is_text = not any(holds_numbers([cell]) for cell in first)
        is_ambiguous = is_text and not columns.is_space_separated and n_rows > 1 and min_later_node > 1
        header = "a header"
    if is_ambiguous:
        raise ValueError(
            f"The first row ({format_list(first)}) could be {header} or an edge. "
            "Add `header=True` to skip it, or `header=False`."
        )
