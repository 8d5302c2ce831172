"""Tables from delimited text. The layout is found in the first rows."""

__lazy_modules__ = ["fiedler.io.tables.unquoted"]

import re
from collections import deque
from itertools import chain, islice

from fiedler.graph.column_names import words
from fiedler.io.dataset import ReadOptions
from fiedler.io.messages import format_list
from fiedler.io.tables.cells import SPACES, holds_fractions, holds_numbers
from fiedler.io.tables.comments import (
    check_comments,
    find_commented_header,
    strip_comments,
    strip_inner_comments,
)
from fiedler.io.tables.layout import (
    Row,
    describe_titles,
    find_separator,
    find_start,
    iterate_lines,
    split_rows,
    take_first_rows,
)
from fiedler.io.tables.numerals import infer_decimal_mark, looks_numeric
from fiedler.io.tables.text import TextLayout, TextTable
from fiedler.io.tables.totals import TOTALS_NOTE, is_totals_row
from fiedler.io.tables.unquoted import UnquotedTable

# Beyond these, compiled kernels save more time than they take to load.
_MAX_QUERY_LENGTH = 2**23
_MAX_QUERY_COLUMNS = 1000
_TAIL_LENGTH = 2**16  # in which the last row is looked for


class EmptyTableError(ValueError):
    """A table is empty, which one of many shards may be."""


def _create_table(text: str, layout: TextLayout, rows: list[Row]) -> TextTable:
    is_large = len(text) > _MAX_QUERY_LENGTH or len(layout.headers) > _MAX_QUERY_COLUMNS
    if is_large and layout.separator in "\t ;,|" and not any(space in text for space in SPACES if space > " "):
        start = sum(map(len, islice(iterate_lines(text), rows[0].line - 1)))
        if text.find('"', start) < 0 and not (layout.separator == " " and "\t" in text):
            return UnquotedTable(text, layout, rows)
    return TextTable(text, layout, rows)


def _create_table_without_totals(text: str, layout: TextLayout, rows: list[Row]) -> TextTable:
    tail = text[-_TAIL_LENGTH:].rstrip(f"{SPACES}\n{layout.separator}")
    start = text.rfind("\n", 0, max(len(text) - _TAIL_LENGTH, 0) + len(tail)) + 1
    last_row = next(split_rows(islice(iterate_lines(text, start), 1), layout.separator), None)
    if len(rows) < 2 or not last_row or not is_totals_row(last_row.cells, rows[0].cells, layout.headers):
        return _create_table(text, layout, rows)
    last_line = text.count("\n", 0, start) + 1
    table = _create_table(text[:start], layout, [row for row in rows if row.line < last_line])
    table.notes.append(TOTALS_NOTE)
    return table


def _collapse_whitespace(text: str) -> str:
    """Replace runs of spaces and tabs by one space. `str.replace` is many times faster here than a pattern."""
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def _has_row_names(body: list[Row], separator: str, *, quoted: bool) -> bool:
    """Return whether rows have a cell more than the header because R wrote them, and not because of a decimal comma."""
    first = [row.cells[0] for row in body]
    is_rectangular = all(len(row.cells) == len(body[0].cells) and row.cells[-1] for row in body)
    could_be_names = quoted or separator != "," or not holds_numbers(first)
    return is_rectangular and could_be_names and len(set(first)) == len(first) and not holds_fractions(first)


def _normalize_text(text: str, separator: str | None) -> tuple[str, str, list[Row]]:
    """Return the text reduced to cells and single separators, the separator, and the first rows."""
    if hint := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):
        separator = hint[1]
        text = text[hint.end() - 1 :]
    if re.match(r"\s*.* \{('.*)?\}$", text, re.MULTILINE):
        # NetworkX ends each line of an edge list with a dictionary.
        text = re.sub(r" \{(?:.*'weight': (?:np\.\w+\()?([^,})]+))?.*\}$", _format_weight, text, flags=re.MULTILINE)
    first_lines = list(islice(filter(str.strip, iterate_lines(text)), 100))
    separator = separator or find_separator(first_lines)
    if separator == " " and '"' not in text and any(re.search(r"^ |\t|  | $", line) for line in first_lines):
        text = _collapse_whitespace(text)
    if not (rows := take_first_rows(split_rows(iterate_lines(text), separator))):
        raise EmptyTableError("There are no rows in it.")
    return text, separator, rows


def read_delimited(
    text: str, options: ReadOptions, *, separator: str | None = None, headers: list[str] | None = None
) -> TextTable:
    """Infer the layout of delimited text, and return its table."""
    original = text
    text, comments = strip_comments(text)
    text, separator, rows = _normalize_text(text, separator)
    start, has_header = (0, False) if headers else find_start(rows, options.header)
    titles = rows[:start]
    body = rows[start + 1 if has_header else start :]
    if not body:
        raise EmptyTableError("There are no rows below the header.")
    width = len(body[0].cells)
    if has_header:
        headers = rows[start].cells
        if len(headers) == width - 1 and _has_row_names(body, separator, quoted='"' in text[:1000]):
            headers = ["", *headers]
        check_comments(original, rows[start].line, separator, width)
    elif options.header is None:
        headers = headers or find_commented_header(comments, separator, width)

    names = headers or [f"column {j + 1}" for j in range(width)]
    while len(names) > 1 and not (headers and names[-1]) and not any(any(r.cells[len(names) - 1 :]) for r in body):
        names = names[:-1]
    cells = (cell for row in body for cell in row.cells[:50])
    decimal = options.decimal or infer_decimal_mark(cells, "," if separator == ";" else ".")
    thousands = bool(options.decimal) or separator in ",;"
    layout = TextLayout(separator, names, bool(headers), start if has_header else None, decimal, thousands)
    table = _create_table_without_totals(text, layout, body)
    table.comments = "\n".join(comments)
    if titles:
        table.notes.insert(0, describe_titles(titles))
    return table


def read_continued(text: str, layout: TextLayout, options: ReadOptions, *, starts_file: bool) -> TextTable:
    """Read more rows of a table. A further file may repeat the header, with its columns in any order."""
    original = text
    header_line = 0
    text = strip_comments(text)[0] if starts_file else strip_inner_comments(text)
    text, separator, rows = _normalize_text(text, layout.separator)
    header_rows = rows[: layout.header_row + 1] if starts_file and layout.header_row is not None else []
    for start, row in enumerate(header_rows):
        if _normalize_headers(row.cells) == _normalize_headers(layout.headers):
            # R omits the name of the column of row names.
            headers = ["", *row.cells] if len(row.cells) < len(layout.headers) else row.cells
            headers = headers[: len(layout.headers)]
            layout = layout._replace(headers=headers)
            header_line = row.line
            rows = rows[start + 1 :]
            break
    else:
        start, has_header = find_start(rows, options.header) if starts_file else (0, False)
        # Words that occur only once may be the header of another table.
        if header_rows and not any(looks_numeric(cell) or text.count(cell) > 1 for cell in rows[0].cells):
            has_header = True
        if has_header:
            first = (
                f"that of the first file is {format_list(layout.headers)}"
                if layout.has_header
                else "the first has none"
            )
            raise ValueError(
                f"Its header is {format_list(rows[start].cells)}, but {first}. Give all the same one, or none."
            )
    if not rows:
        raise EmptyTableError("There are no rows below the header.")
    if layout.header_row is not None:
        check_comments(original, header_line, separator, len(layout.headers))
    return _create_table_without_totals(text, layout._replace(separator=separator), rows)


def _normalize_headers(headers: list[str]) -> list[list[str]]:
    return sorted(filter(None, map(words, headers)))


def ends_inside_quotes(text: str, separator: str) -> bool:
    """Return whether the text ends within a quoted cell."""
    lines = chain(iterate_lines(text), ["end"])
    return deque(split_rows(lines, separator), 1)[0].cells != ["end"]


def _format_weight(match: re.Match[str]) -> str:
    return f" {match[1] or 1}"
