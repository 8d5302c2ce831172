"""Find the table in a text: its separator, where it starts, and whether it has a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice, repeat
from typing import NamedTuple

from fiedler.graph.column_names import find_endpoints, find_user_and_item, is_id
from fiedler.io.messages import format_count
from fiedler.io.tables.cells import SPACES, holds_fractions, holds_integers, holds_numbers, is_missing
from fiedler.io.tables.numerals import looks_numeric

# A mark followed by a letter or digit may be a name, as in #python.
COMMENT = re.compile(r"^ *(?:[#%](?:[ #%].*)?|```\w*)$", re.MULTILINE)
_HEAD_ROWS = 120
_HEAD_COLUMNS = 200
_MAX_TITLE_ROWS = 30


class Row(NamedTuple):
    """The cells of a row, and the number of its first line."""

    line: int
    cells: list[str]


def iterate_lines(text: str, start: int = 0, *, min_length: int = 0) -> Iterator[str]:
    """Yield lines with their line ends, or runs of lines of at least `min_length`, without copying the text."""
    while start < len(text):
        end = text.find("\n", start + min_length) + 1 or len(text)
        yield text[start:end]
        start = end


def split_rows(lines: Iterable[str], separator: str, *, quote: str = '"') -> Iterator[Row]:
    """Yield the non-empty rows, each with the number of its first line."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            if any(cells := list(map(str.strip, raw, repeat(SPACES)))):
                if reader.line_num > line and raw[-1].endswith("\n") and separator in raw[-1]:
                    raise csv.Error
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"Line {line} opens a quote that is never closed, or has a cell that is too long.") from None


def _find_modal_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of cells, and how many rows have it."""
    return max(Counter(len(row.cells) for row in rows).items(), key=lambda item: item[::-1], default=(0, 0))


def find_separator(lines: list[str]) -> str:
    """Return the separator that gives most of these lines the same number of cells."""
    nonblank_lines = [line for line in lines if line.strip()]
    # Such lines would also split at decimal commas, or at the tabs among the spaces.
    if all(re.fullmatch(r"\s*([-+]?[\d.]+(,\d+)?([eE][-+]?\d+)?(\s+|$)){2,}", line) for line in nonblank_lines[:20]):
        return "\t" if all("\t" in line and " " not in line for line in nonblank_lines) else " "
    if not re.search(r"[,\d]", nonblank_lines[0]) and all(
        re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in nonblank_lines[1:]
    ):
        return ";"  # One named column, with decimal commas.
    best = ""
    best_count = 0
    for separator in "\t;,|":
        widths = Counter(len(next(csv.reader([line[:10_000]], delimiter=separator))) for line in nonblank_lines)
        count = max((count for width, count in widths.items() if width > 1), default=0)
        if 2 * (len(nonblank_lines) - widths[1]) >= len(nonblank_lines) and count > best_count:
            best = separator
            best_count = count
    return best or (" " if 2 * sum(len(line.split()) > 1 for line in nonblank_lines) >= len(nonblank_lines) else ",")


def _is_header(cells: list[str], below: list[Row]) -> bool:
    if (
        find_endpoints(cells)
        or find_user_and_item(cells)
        or (is_id(cells[0]) and all(row.cells[0] != cells[0] for row in below))
    ):
        return True
    if not below:
        return not any(map(looks_numeric, cells))
    columns = [[row.cells[j] for row in below if j < len(row.cells)] for j in range(min(len(cells), _HEAD_COLUMNS))]
    if _names_both_sides(cells, columns[0]):
        return True
    above_numbers = [cell for cell, column in zip(cells, columns, strict=False) if holds_numbers(column[:20])]
    numbers = [cell for cell in above_numbers if looks_numeric(cell)]
    word_cells = [cell for cell in above_numbers if cell not in numbers and not is_missing(cell)]
    # A name that recurs in the first two columns is a node.
    if len(cells) <= 3 and not holds_fractions(columns[0]):
        word_cells = [cell for cell in word_cells if not any(cell in column for column in columns[:2])]
    if not holds_integers(numbers):
        return False
    # One word among numbers is more likely a bad cell than a header.
    if len(word_cells) > (1 if numbers else 0):
        return any(re.search(r"^[^\d#]|\d\D{2}", cell) for cell in word_cells)
    if len(numbers) < 2:
        return False
    # Years head the columns of many tables, and pandas numbers unnamed columns from 0.
    values = list(map(int, numbers))
    if 1800 <= values[0] < values[-1] < 2100 and values == sorted(set(values)):
        return bool(word_cells) or values[-1] - values[0] == len(values) - 1
    differs_from_data = len(values) > 3 or not cells[0] or not holds_integers(columns[0] + columns[1])
    return values == list(range(len(values))) and differs_from_data


def _names_both_sides(cells: list[str], first_column: list[str]) -> bool:
    """Return whether this row heads an adjacency table, or has the blank corner above a saved index."""
    if len(cells) < 2 or not all(cells[1:]) or not all(first_column):
        return False
    if not cells[0] and (not holds_numbers(first_column) or holds_integers(first_column + cells[1:])):
        return True
    is_row_index = holds_integers(first_column) and len(set(first_column)) == len(first_column)
    if not cells[0] and is_row_index and not any(map(looks_numeric, cells)):
        return True
    square = len(first_column) == min(len(cells), _HEAD_ROWS) - 1 > 2
    return square and len(set(cells)) == len(cells) and set(first_column) <= set(cells[1:])


def find_start(rows: list[Row], header: bool | None) -> tuple[int, bool]:
    """Return the index of the row that starts the table, and whether that row is a header."""
    width, _ = _find_modal_width(rows)
    fill_counts = Counter(chain.from_iterable(compress(range(len(row.cells)), row.cells) for row in rows))
    filled_columns = sorted(j for j, count in fill_counts.items() if 2 * count > len(rows)) or sorted(fill_counts)

    def spans_table(cells: list[str]) -> bool:
        # A header may leave the first name blank, or leave it out as R does.
        cells = ["", *cells] if len(cells) == width - 1 > 1 else cells
        return all(j < len(cells) and cells[j] for j in filled_columns[1:] or filled_columns)

    for start, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        has_gap_below = start + 2 < len(rows) and rows[start + 1].line > row.line + 1
        is_title = has_gap_below and _starts_with_header(rows[start + 1 :], width, filled_columns[0])
        if spans_table(row.cells) and not (is_title or _precedes_header(rows[start : start + 3])):
            has_header = _starts_with_header(rows[start:], width, filled_columns[0]) if header is None else header
            above = rows[:start]
            if has_header or (
                start and (_holds_one_text(above) or (row.line > above[-1].line + 1 and not _holds_data(above)))
            ):
                return start, has_header
            break
    return 0, _starts_with_header(rows, width, 0) if header is None else header


def _precedes_header(rows: list[Row]) -> bool:
    """Return whether three rows are a title as wide as the table, a header and a row of numbers."""
    if len(rows) < 3 or any(map(is_id, rows[0].cells)) or sum(map(looks_numeric, rows[2].cells)) < 2:
        return False
    names = rows[1].cells
    return len(set(names)) == len(rows[2].cells) and not any(looks_numeric(name) or is_missing(name) for name in names)


def _holds_one_text(rows: list[Row]) -> bool:
    return all(not any(row.cells[1:]) and not looks_numeric(row.cells[0]) for row in rows)


def _holds_data(rows: list[Row]) -> bool:
    return any(holds_numbers(row.cells) for row in rows)


def _starts_with_header(rows: list[Row], width: int, margin: int) -> bool:
    cells = rows[0].cells
    if len(cells) == width - 1 > 1 and not any(map(looks_numeric, cells)):
        cells = ["", *cells]
    below = [Row(row.line, row.cells[margin:] or [""]) for row in rows[1:]]
    return _is_header(cells[margin:] or [""], below)


def describe_titles(titles: list[Row]) -> str:
    """Return the note on the rows above a table."""
    first_text = next(filter(None, titles[0].cells))
    return f"Skipped {format_count(len(titles), 'line')} above the table, from {first_text[:40]!r}."


def take_first_rows(rows: Iterator[Row]) -> list[Row]:
    """Return the rows from which the layout is inferred."""
    return list(islice(rows, _HEAD_ROWS))
