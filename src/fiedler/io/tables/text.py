"""A table of delimited text, which DuckDB reads from a private copy."""

import csv
import io
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from fiedler.io.messages import format_count
from fiedler.io.tables.cells import SPACES
from fiedler.io.tables.database import quote_literal
from fiedler.io.tables.layout import Row, iterate_lines, split_rows
from fiedler.io.tables.table import Table

_CHUNK_LENGTH = 2**18


class TextLayout(NamedTuple):
    """How a table is written. `header_row` counts the rows of titles above its header, if it has one among its rows."""

    separator: str
    headers: list[str]
    has_header: bool
    header_row: int | None
    decimal: str | None
    thousands: bool


class TextTable(Table):
    """A table in `text`, which has no comments left, from its row `rows[0]` on."""

    def __init__(self, text: str, layout: TextLayout, rows: list[Row]) -> None:
        super().__init__("", headers := layout.headers, has_header=layout.has_header)
        self.layout = layout
        self.decimal = layout.decimal
        self.thousands = layout.thousands
        self.separator = layout.separator
        columns = zip_longest(headers, *(row.cells for row in rows), fillvalue="")
        self.sample = [list(cells[1:]) for cells in islice(columns, len(headers))]
        self._skipped_lines = rows[0].line - 1
        self._text = text
        self._start = sum(map(len, islice(iterate_lines(text), self._skipped_lines)))
        self._is_normalized = False

    @cached_property
    def _temporary_path(self) -> Path:
        directory = tempfile.mkdtemp(prefix="fiedler-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        return Path(directory, "table.csv")

    def _store(self, text: str, start: int, separator: str) -> None:
        with self._temporary_path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(iterate_lines(text, start, min_length=_CHUNK_LENGTH))
        names = [f"c{j}" for j in range(len(self.headers))]
        columns = ", ".join(f"{name}: varchar" for name in names)
        # The first test is fast, and decides almost every row.
        self.source = f"""(
            from read_csv({quote_literal(self._temporary_path)}, auto_detect = false, header = false,
                delim = {quote_literal(separator)}, quote = '"', escape = '"', new_line = '\\n',
                columns = {{{columns}}})
            where case when c0 >= '!' then true else trim(concat({", ".join(names)}), '{SPACES}') <> '' end
        )"""

    def _iterate_rows(self) -> Iterator[Row]:
        for line, cells in split_rows(iterate_lines(self._text, self._start), self.separator):
            yield Row(line + self._skipped_lines, cells)

    def _normalize(self) -> None:
        """Write the rows again in the strict form, or name the line that has no such form."""
        width = len(self.headers)

        def fit_to_width(row: Row) -> list[str]:
            if len(row.cells) < width or any(row.cells[width:]):
                raise ValueError(
                    f"Line {row.line} has {format_count(len(row.cells), 'cell')} where the table has {width}. "
                    "Correct it, and put quotes around a cell that holds the separator."
                )
            return row.cells[:width]

        self._store(format_csv(map(fit_to_width, self._iterate_rows())), 0, ",")
        self._is_normalized = True

    def query(self, sql: str) -> list[np.ndarray]:
        """Run `sql` on a temporary copy of the text, which is normalised if DuckDB cannot parse it."""
        # DuckDB keeps a quote that follows spaces as part of the cell.
        if not self.source and '"' in self._text and self.separator != " " and ' "' in self._text:
            self._normalize()
        elif not self.source:
            self._store(self._text, self._start, self.separator)
        try:
            return super().query(sql)
        except (duckdb.InvalidInputException, duckdb.ConversionException):
            if self._is_normalized:
                raise
            self._normalize()
            return super().query(sql)

    def has_rows(self, count: int) -> bool:
        """Return whether the table has exactly `count` rows."""
        # A query on thousands of columns is slow to plan.
        return self._text.count("\n") + 1 >= count and super().has_rows(count)

    def locate_row(self, row: int) -> str:
        """Return the line number of a row, for messages."""
        return f"Line {next(islice(self._iterate_rows(), row, None)).line}"


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Format rows as strict CSV."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()
