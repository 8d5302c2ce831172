"""A table whose cells become text or numbers only when asked, so that no type is ever guessed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import duckdb
import numpy as np

from fiedler.backends.numbering import Numbering
from fiedler.graph.column_names import is_saved_index, words
from fiedler.graph.edge_schema import NAME_SAMPLE_ROWS, TableSample
from fiedler.graph.edge_weights import SAMPLE_ROWS
from fiedler.io.messages import format_list
from fiedler.io.tables import numerals
from fiedler.io.tables.cells import SPACES, holds_numbers
from fiedler.io.tables.database import connect


class Table:
    """Named columns over a DuckDB query, whose own columns are c0, c1 and so on.

    Attributes
    ----------
    headers : list of str
        The column names, or "column 1" and so on if `has_header` is false.
    notes : list of str
        What was skipped to reach the table.
    comments : str
        The comment lines above the table.
    non_numeric_columns : set of int
        Columns that the file declares not to be numbers.
    integer_columns : set of int
        Columns that the query returns as integers.
    string_columns : set of int
        Columns that a typed source stores as text.
    index_columns : set of int
        Columns that are the index of a frame.
    """

    def __init__(self, source: str, headers: list[str], *, has_header: bool = True) -> None:
        self.source = source
        self.headers = headers
        self.has_header = has_header
        self.notes: list[str] = []
        self.comments = ""
        self.separator = ""
        self.non_numeric_columns: set[int] = set()
        self.integer_columns: set[int] = set()
        self.string_columns: set[int] = set()
        self.index_columns: set[int] = set()
        self.decimal: str | None = "."
        self.thousands = False

    @cached_property
    def database(self) -> duckdb.DuckDBPyConnection:
        """The connection, which is opened on first use."""
        return connect()

    def query(self, sql: str) -> list[np.ndarray]:
        """Run `sql`, in which {table} stands for this table, and return the columns of the result."""
        relation = self.database.sql(sql.replace("{table}", self.source))
        return [] if relation is None else list(relation.fetchnumpy().values())

    def locate_row(self, row: int) -> str:
        """Describe the position of a row in the file, for messages."""
        return f"Row {row + 1}"

    def has_rows(self, count: int) -> bool:
        """Return whether the table has exactly `count` rows."""
        return self.query(f"select count(*) from (from {{table}} limit {count + 1})")[0][0] == count

    def get_title(self, column: int) -> str:
        """Return a column's name, or its number if it has none."""
        return self.headers[column] or f"column {column + 1}"

    def make_cell_error(self, row: int, column: int, problem: str) -> ValueError:
        """Create an error that names a cell's row and column."""
        name = repr(self.headers[column]) if self.has_header and self.headers[column] else column + 1
        return ValueError(f"{self.locate_row(row)}, column {name} {problem}")

    def find_column(self, name: str) -> int:
        """Return the column with this name, in any letter case, or with this number from 1."""
        if name in self.headers:
            return self.headers.index(name)
        for column, header in enumerate(self.headers):
            if words(header) == words(name):
                return column
        if name.isdecimal() and 1 <= int(name) <= len(self.headers):
            return int(name) - 1
        raise ValueError(f"There is no column {name!r}. The columns are {format_list(self.headers, 20)}.")

    @cached_property
    def sample(self) -> list[list[str]]:
        """The text of the first rows, column by column."""
        return [list(cells) for cells in self.read_texts(range(len(self.headers)), slice(0, SAMPLE_ROWS))]

    @cached_property
    def content_columns(self) -> list[int]:
        """The columns other than empty ones and a saved row index."""
        return [j for j, cells in enumerate(self.sample) if any(cells) and not is_saved_index(self.headers[j])]

    def get_sample(self) -> TableSample:
        """Return the first rows, for the rules that tables share with frames."""
        return TableSample(self.headers, self._get_first_texts, self._get_first_numbers)

    def _get_first_texts(self, column: int) -> list[str]:
        return self.read_texts([column], slice(0, NAME_SAMPLE_ROWS))[0].tolist()

    def _get_first_numbers(self, column: int) -> np.ndarray | None:
        cells = self.sample[column]
        if any(cells) and not holds_numbers(cells):
            return None
        numbers = np.array([numerals.parse_number(cell, self.decimal or ".", thousands=True) for cell in cells])
        # A cell such as "5 ms" is a number of unknown value, and not an empty cell.
        return np.where(np.isnan(numbers) & np.array(list(map(numerals.looks_numeric, cells))), 1.0, numbers)

    def get_text_sql(self, column: int) -> str:
        """Return the SQL expression of a column as trimmed text."""
        return f"coalesce(trim(c{column}::varchar, '{SPACES}'), '')"

    def _get_number_sql(self, column: int) -> str:
        """Return the SQL expression of a column as floats, with NaN for a cell that is not a plain number."""
        cell = f"c{column}"
        if self.decimal != ".":
            cell = f"replace({cell}::varchar, '.', 'x')"
        if self.decimal == ",":
            cell = f"replace({cell}, ',', '.')"
        return f"coalesce(try_cast({cell} as double), 'nan')"

    def _get_id_sql(self, column: int, kind: str) -> str:
        """Return the SQL expression of a column as integers, with -1 where that changes the text: 007 is not 7."""
        number = f"try_cast(c{column} as {kind})"
        if column in self.integer_columns:
            return f"coalesce({number}, -1)"
        return f"case when {number}::varchar = c{column}::varchar then {number} else -1 end"

    def read_texts(self, columns: Sequence[int], rows: slice = slice(0, None)) -> list[np.ndarray]:
        """Read columns as arrays of trimmed strings."""
        selected = ", ".join(f"{self.get_text_sql(column)} as t{i}" for i, column in enumerate(columns))
        limit = "" if rows.stop is None else f"limit {rows.stop - rows.start}"
        return self.query(f"select {selected} from {{table}} {limit} offset {rows.start}") if columns else []

    def read_plain_numbers(self, columns: Sequence[int]) -> list[np.ndarray]:
        """Read columns as floats, with NaN for every cell that is not a plain number."""
        selected = ", ".join(f"{self._get_number_sql(column)} as n{i}" for i, column in enumerate(columns))
        return self.query(f"select {selected} from {{table}}")

    def read_integer_endpoints(self, used: Sequence[int]) -> list[np.ndarray] | None:
        """Read two columns as integers and any third as plain numbers. Returns None unless both hold only digits."""
        max_length = max(map(len, self.sample[used[0]] + self.sample[used[1]]))
        for kind in ("bigint",) if max_length > 8 else ("int", "bigint"):
            source, target = (self._get_id_sql(column, kind) for column in used[:2])
            arrays = self.query(f"select {source} as s, {target} as t {self._get_weight_sql(used)} from {{table}}")
            if min(arrays[0].min(), arrays[1].min()) >= 0:
                return arrays
        return None

    def read_encoded_endpoints(self, used: Sequence[int]) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return the endpoints as indices (2, n_edges), their names in order of appearance, and any plain weights."""
        source, target = (f"coalesce(c{column}::varchar, '')" for column in used[:2])
        self.query(
            f"create table edges as select {source} as s, {target} as t {self._get_weight_sql(used)} from {{table}}"
        )
        self.query("create table nodes as select s as name from edges union select t from edges")
        rows, sources, targets = self.query(
            "select edges.rowid, a.rowid::int as a, b.rowid::int as b from edges, nodes a, nodes b "
            "where s = a.name and t = b.name"
        )
        endpoints = np.empty((2, len(rows)), np.int32)
        numbering = Numbering()
        endpoints[0][rows] = sources
        endpoints[1][rows] = targets
        endpoints = numbering.add(*endpoints)
        names = self.query(f"select trim(name, '{SPACES}') from nodes")[0][numbering.names]
        return endpoints, names, self.query("select weight from edges") if used[2:] else []

    def _get_weight_sql(self, used: Sequence[int]) -> str:
        return "".join(f", {self._get_number_sql(column)} as weight" for column in used[2:])

    def read_numbers(
        self, columns: Sequence[int], plain_numbers: Sequence[np.ndarray] | None = None, *, blank: float = math.nan
    ) -> list[np.ndarray]:
        """Read columns as finite floats, or raise an error that names the first invalid cell."""
        values = dict(
            zip(columns, self.read_plain_numbers(columns) if plain_numbers is None else plain_numbers, strict=True)
        )
        unparsed_columns = [column for column in values if not np.isfinite(values[column]).all()]
        for column, cells in zip(unparsed_columns, self.read_texts(unparsed_columns), strict=True):
            for row in np.flatnonzero(~np.isfinite(values[column])).tolist():
                cell = cells[row]
                value = numerals.parse_number(cell, self.decimal, thousands=self.thousands) if cell else blank
                if not math.isfinite(value):
                    problem = f"holds {cell[:40]!r}, {numerals.explain_invalid_number(cell)}"
                    raise self.make_cell_error(
                        row, column, problem if cell else "is empty. Fill it in, or delete the row."
                    )
                values[column][row] = value
        return [values[column] for column in columns]
