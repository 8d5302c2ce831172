"""Excel and OpenDocument workbooks. A cell that holds a number is never converted through text."""

__lazy_modules__ = ["python_calamine"]

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from fiedler.graph.edge_weights import SAMPLE_ROWS
from fiedler.io.dataset import ReadOptions
from fiedler.io.messages import format_list
from fiedler.io.tables.cells import SPACES
from fiedler.io.tables.layout import COMMENT, Row, describe_titles, find_start, take_first_rows
from fiedler.io.tables.numerals import infer_decimal_mark
from fiedler.io.tables.table import Table
from fiedler.io.tables.totals import TOTALS_NOTE, is_totals_row

_UNCACHED_FORMULA = re.compile(rb"(</f>|<f\b[^>]*/>)\s*(<v\s*/>|<v></v>)?\s*</c>")
_EMPTY_TEXT_RESULT = re.compile(rb'<c [^>]*t="str".*?</c>', re.DOTALL)


class SheetTable(Table):
    """Cells as text (c0, c1 and so on), and those that the sheet stores as numbers also as floats (v0, v1)."""

    def __init__(self, headers: list[str], rows: list[Row], values: list[list[Any]], *, has_header: bool) -> None:
        super().__init__("sheet", headers, has_header=has_header)
        self._lines = [row.line for row in rows]
        arrays = {}
        for column in range(len(headers)):
            arrays[f"c{column}"] = np.array([row.cells[column] for row in rows], object)
            arrays[f"v{column}"] = np.array(
                [row[column] if _is_number(row[column]) else np.nan for row in values], float
            )
        self.database.register("sheet", arrays)
        self.sample = [arrays[f"c{column}"][:SAMPLE_ROWS].tolist() for column in range(len(headers))]
        self._numbers = [arrays[f"v{column}"] for column in range(len(headers))]

    def read_plain_numbers(self, columns: Sequence[int]) -> list[np.ndarray]:
        """Read columns as floats, taking numeric cells directly from the sheet."""
        # A query on hundreds of columns is slow to plan, and only text cells need one.
        with_text = [column for column in columns if np.isnan(self._numbers[column]).any()]
        parsed = dict(zip(with_text, super().read_plain_numbers(with_text), strict=True)) if with_text else {}
        return [parsed.get(column, self._numbers[column]) for column in columns]

    def locate_row(self, row: int) -> str:
        """Return the sheet's number of a row, for messages."""
        return f"Line {self._lines[row]}"

    def _get_number_sql(self, column: int) -> str:
        return f"coalesce(nullif(v{column}, 'nan'), {super()._get_number_sql(column)})"


def read_workbook(path: Path, options: ReadOptions) -> Table:
    """Read the named sheet, or else the first visible one that holds a table."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if options.sheet not in (None, *book.sheet_names):
            raise ValueError(f"There is no sheet {options.sheet!r}. The sheets are {format_list(book.sheet_names)}.")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = [options.sheet] if options.sheet else visible or book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise ValueError(f"This is not a readable workbook ({error}).") from None
    tables = [name for name, sheet in sheets.items() if sheet.height > 2 and sheet.width > 1] or list(sheets)
    if any(sheets[name].height > sheets[tables[0]].height for name in tables):
        raise ValueError(f"Several sheets hold a table: {format_list(tables)}. Choose one with `sheet`.")
    table = _read_sheet(sheets[tables[0]], options)
    _check_formulas(path, table, options)
    if len(book.sheet_names) > 1:
        table.notes.append(f"Read the sheet {tables[0]!r}; `sheet` chooses another.")
    return table


def _read_sheet(sheet: Any, options: ReadOptions) -> Table:
    values = dict(enumerate(sheet.to_python(), (sheet.start or (0, 0))[0] + 1))
    all_rows = (Row(line, list(map(_format_cell, cells))) for line, cells in values.items())
    rows = [row for row in all_rows if any(row.cells[1:]) or (row.cells[0] and not COMMENT.match(row.cells[0]))]
    if not rows:
        raise ValueError("There are no rows in it.")
    start, has_header = find_start(take_first_rows(iter(rows)), options.header)
    if not (body := rows[start + 1 if has_header else start :]):
        raise ValueError("There are no rows below the header.")
    headers = rows[start].cells if has_header else [f"column {j + 1}" for j in range(len(body[0].cells))]
    notes = [describe_titles(rows[:start])] if start else []
    if len(body) > 1 and is_totals_row(body[-1].cells, body[0].cells, headers):
        body = body[:-1]
        notes = [*notes, TOTALS_NOTE]
    table = SheetTable(headers, body, [values[row.line] for row in body], has_header=has_header)
    text_cells = (cell for row in take_first_rows(iter(body)) for cell in values[row.line] if isinstance(cell, str))
    table.notes = notes
    table.decimal = options.decimal or infer_decimal_mark(text_cells, ".")
    table.thousands = True
    return table


def _check_formulas(path: Path, table: Table, options: ReadOptions) -> None:
    """Reject formulas without stored results, as scripts write them, whose column would appear empty."""
    ignored = set(map(table.find_column, options.ignore))
    empty = [j for j, cells in enumerate(table.sample) if table.headers[j] and not any(cells) and j not in ignored]
    if options.columns or not (empty and table.has_header and zipfile.is_zipfile(path)):
        return
    with zipfile.ZipFile(path) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/sheet"))
        if any(_UNCACHED_FORMULA.search(_EMPTY_TEXT_RESULT.sub(b"", sheet)) for sheet in sheets):
            raise ValueError(
                f"The column {table.get_title(empty[0])!r} is empty, "
                "and the workbook has formulas without stored results. "
                "Open and save it in a spreadsheet program, or leave the column out with `ignore`."
            )


def _is_number(value: object) -> bool:
    return type(value) in (float, int)


def _format_cell(value: object) -> str:
    # A workbook stores every number as a float.
    is_integer = isinstance(value, float) and value.is_integer() and abs(value) < 1e17
    return f"{value:.0f}" if is_integer else str(value).strip(SPACES)
