"""A table's column of dates or times, as seconds since 1970 in UTC."""

import re
import warnings
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

from fiedler.graph.edge_weights import EARLIEST_TIMESTAMP
from fiedler.io.tables.cells import holds_numbers
from fiedler.io.tables.numerals import MONTH_NAME
from fiedler.io.tables.table import Table

_LATEST_TIMESTAMP = 1e10  # seconds since 1970, in the year 2286
_COMPACT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NUMERIC_DATE = re.compile(r"(\d\d?)[./-](\d\d?)[./-]\d{4}\b")


def read_seconds(table: Table, column: int) -> np.ndarray:
    """Return each row's time, or an error that names the first cell that holds none."""
    if holds_numbers(table.sample[column]):
        return _read_numeric_times(table, column)
    table.query("set TimeZone = 'UTC'")
    text = f"regexp_replace({table.get_text_sql(column)}, '^(\\d\\d\\d\\d-\\d\\d)$', '\\1-01')"
    timestamp = f"case when regexp_matches({text}, '^\\d\\d\\d\\d[-/]') then try_cast({text} as timestamptz) end"
    [seconds] = table.query(f"select coalesce(epoch({timestamp}), 'nan') from {{table}}")
    if not len(rows := np.flatnonzero(~np.isfinite(seconds))):
        return seconds
    cells = table.read_texts([column])[0][rows].tolist()
    day_first = _find_day_first(set(cells))
    parsed = {cell: _parse_date(cell, day_first) for cell in set(cells)}
    seconds[rows] = [parsed[cell] for cell in cells]
    for index in np.flatnonzero(np.isnan(seconds[rows]))[:1].tolist():
        explanation = (
            ", in which the day and the month could be swapped"
            if _NUMERIC_DATE.match(cells[index]) and day_first is None
            else ""
        )
        raise table.make_cell_error(
            rows[index],
            column,
            f"holds {cells[index][:40]!r}{explanation}. Write dates as 2024-01-31 or 2024-01-31 14:05:00.",
        )
    return seconds


def read_compact_dates(table: Table, column: int) -> np.ndarray | None:
    """Return each row's time if every cell is a date without separators, such as 20240131. Otherwise None."""
    width = len(table.sample[column][0])
    if width not in _COMPACT_FORMATS or not all(re.fullmatch(r"(19|20)\d+", cell) for cell in table.sample[column]):
        return None
    text = table.get_text_sql(column)
    timestamp = f"case when len({text}) = {width} then try_strptime({text}, '{_COMPACT_FORMATS[width]}') end"
    [seconds] = table.query(f"select coalesce(epoch({timestamp}), 'nan') from {{table}}")
    return seconds if np.isfinite(seconds).all() else None


def _read_numeric_times(table: Table, column: int) -> np.ndarray:
    if (seconds := read_compact_dates(table, column)) is not None:
        return seconds
    [seconds] = table.read_numbers([column])
    if not EARLIEST_TIMESTAMP < seconds.min() <= seconds.max() < _LATEST_TIMESTAMP:
        raise ValueError(
            f"{table.get_title(column)!r} holds numbers that are not Unix seconds. Give the window in the column's "
            "own unit, as a bare number."
        )
    return seconds


def _find_day_first(cells: set[str]) -> bool | None:
    """Return whether dates such as 31/01/2024 start with the day. None if the column does not show it."""
    fields = [tuple(map(int, match.groups())) for match in map(_NUMERIC_DATE.match, cells) if match]
    is_day = [any(date[position] > 12 for date in fields) for position in (0, 1)]
    return None if is_day[0] == is_day[1] else is_day[0]


def _parse_date(cell: str, day_first: bool | None) -> float:
    """Return seconds since 1970, or NaN unless the cell has a year, and a month that cannot be taken for the day."""
    starts_with_year = re.match(r"\d{4}", cell)
    if not (starts_with_year or MONTH_NAME.search(cell) or (day_first is not None and _NUMERIC_DATE.match(cell))):
        return np.nan
    try:
        # The parser only warns of a time zone that it does not know, and takes a missing year from the default.
        with warnings.catch_warnings(action="error"):
            timestamp = parser.parse(cell, default=datetime.min, dayfirst=bool(day_first) and not starts_with_year)
    except (ValueError, OverflowError, Warning):
        return np.nan
    return (
        np.nan if timestamp.year == datetime.min.year else timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()
    )
