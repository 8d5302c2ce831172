"""Points from a table: which columns are measurements, and which one names the rows."""

import re

import numpy as np

from fiedler.graph.column_names import is_id, is_saved_index, is_time, words
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.messages import format_count, format_list
from fiedler.io.tables.cells import holds_fractions, holds_integers, holds_numbers
from fiedler.io.tables.headers import is_label, may_be_id
from fiedler.io.tables.table import Table
from fiedler.io.tables.totals import TOTALS_LABEL, TOTALS_NOTE

_MIN_EXPECTED_REPEATS = 25  # measurements that dense would repeat, so distinct values were assigned
_MIN_SERIAL_ROWS = 20
_HEADER_SAMPLE_ROWS = 200
_EARLIEST_DATE = 19000101


def _is_integer(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _is_distinct(values: np.ndarray) -> bool:
    return len(set(values.tolist())) == len(values)


def _is_row_id(header: str, values: np.ndarray, *, is_first: bool) -> bool:
    """Return whether a numeric column identifies the rows rather than measuring them, in any row order."""
    if header == "x" or not 0 < len(values) - 1 <= values.max() - values.min() or not _is_integer(values):
        return False
    steps = np.diff(np.sort(values))
    row_count = len(values)
    if not steps.all():
        return False
    if may_be_id(header):
        return True
    # A few measurements can be consecutive by chance, but seldom in order too.
    is_long_or_ordered = row_count > 9 or abs(np.diff(values).sum()) == np.abs(np.diff(values)).sum()
    if (steps == 1).all() and row_count > (3 if is_first else 4) and is_long_or_ordered:
        return is_first or values.min() in (0, 1)
    expected_repeats = row_count**2 / (2 * steps.sum() / np.gcd.reduce(steps.clip(max=2**53).astype(np.int64)))
    return is_first and ((row_count > 9 and np.ptp(steps) == 0) or expected_repeats > _MIN_EXPECTED_REPEATS)


def _may_be_serial_numbers(header: str, values: np.ndarray) -> bool:
    """Return whether a column holds long whole numbers that are distinct or, like account numbers, of one length."""
    if header in ("x", "y", "z") or values.max() < 1000 or not _is_integer(values):
        return False
    return 6 <= len(f"{values.min():.0f}") == len(f"{values.max():.0f}") or _is_distinct(values)


def _check_serial_numbers(table: Table, features: dict[int, np.ndarray]) -> None:
    """Refuse columns that may be ids if they would outweigh all the other features."""
    if len(next(iter(features.values()))) < _MIN_SERIAL_ROWS:
        return
    candidates = [
        column for column, values in features.items() if _may_be_serial_numbers(table.headers[column], values)
    ]
    others = [values for column, values in features.items() if column not in candidates] if candidates else []
    if others and sum(features[column].var() for column in candidates) > 10 * sum(values.var() for values in others):
        title = table.get_title(max(candidates, key=lambda column: features[column].var()))
        raise ValueError(
            f"{title!r} holds whole numbers that would dominate all distances. "
            "If they are ids, add `id_column` or `ignore` with that name. "
            "If they are measurements, add `standardize=True`, or list the features in `columns`."
        )


def _check_numeric_header(values: np.ndarray) -> None:
    """Refuse a first row that may name the columns, as wavelengths or years do."""
    if len(values) < 6 or values.shape[1] < 2:
        return
    first = values[0]
    body = values[1:_HEADER_SAMPLE_ROWS]
    low = body.min(axis=0)
    high = body.max(axis=0)
    is_outlier = np.mean((first < 2 * low - high) | (first > 2 * high - low)) > 0.5
    is_integer_above_fractions = _is_integer(first) and len(set(first)) == len(first) and np.mean(body % 1 != 0) > 0.8
    steps = np.diff(first)
    body_steps = np.diff(body)
    is_ordered = len(first) > 2 and abs(np.sign(steps).sum()) == len(steps)
    is_ordered &= np.mean(np.abs(np.sign(body_steps).sum(axis=1)) == len(steps)) < 0.5 or bool(is_outlier)
    # Many ordered values, or a few evenly spaced ones, are an axis whatever lies below them.
    is_axis = is_ordered and (len(first) > 9 or (len(first) > 4 and np.allclose(steps, steps[0])))
    if is_axis or sum(map(bool, (is_outlier, is_integer_above_fractions, is_ordered))) > 1:
        listed = format_list([f"{value:g}" for value in first], 4)
        raise ValueError(f"The first row ({listed}) could be a header or a point. Add `header=True` or `header=False`.")


def _is_named_id(header: str, cells: list[str]) -> bool:
    """Return whether the header names an id. An "index" with fractions is a measurement."""
    return is_id(header) and ("id" in words(header) or not holds_fractions(cells))


def _is_only_integer_column(features: dict[int, np.ndarray], column: int) -> bool:
    """Return whether this column may hold serial numbers, and every other column of numbers has fractions."""
    others = [values for j, values in features.items() if j != column and np.isfinite(values).all()]
    column_values = features[column]
    return (
        len(column_values) > 2
        and len(others) > 1
        and _is_distinct(column_values)
        and _may_be_serial_numbers("", column_values)
        and not any(map(_is_integer, others))
    )


def _classify_columns(table: Table, candidates: list[int]) -> tuple[dict[int, np.ndarray], dict[int, str]]:
    """Return the features as plain numbers, and the reason for excluding each other column."""
    sample = table.sample
    reasons = {}
    features = dict(zip(candidates, table.read_plain_numbers(candidates), strict=True))
    numeric_fractions = {column: np.isfinite(values).mean() for column, values in features.items()}
    first = next((column for column, cells in enumerate(sample) if any(cells)), 0)
    for column, values in features.items():
        header = table.headers[column]
        cells = sample[column]
        if not any(cells) and not numeric_fractions[column]:
            reasons[column] = "empty"
        elif (
            column in table.index_columns
            or _is_named_id(header, cells)
            or (column == first and is_saved_index(header))
            or header.startswith(("Unnamed: 0", "__"))
        ):
            reasons[column] = "id"
        elif column in table.non_numeric_columns or not (numeric_fractions[column] >= 0.5 or holds_numbers(cells)):
            reasons[column] = "text"
        elif holds_integers(cells) and (column in table.string_columns or re.search(r" 0\d\d", " ".join(["", *cells]))):
            reasons[column] = "id"
        elif is_label(header) and _is_integer(values[np.isfinite(values)]):
            reasons[column] = "label"
        elif is_time(header) and (values > _EARLIEST_DATE).all():
            reasons[column] = "time"
        elif len(reasons) < len(features) - 1 and (
            _is_row_id(header, values, is_first=column == first)
            or (column == first and not table.has_header and _is_only_integer_column(features, first))
        ):
            reasons[column] = "id"
    return {column: values for column, values in features.items() if column not in reasons}, reasons


def _select_row_names(table: Table, reasons: dict[int, str]) -> tuple[int | None, np.ndarray | None]:
    """Return the best column to name the rows: an id, else distinct text, else a saved index."""

    def get_priority(column: int) -> int:
        header = table.headers[column]
        return 2 if is_saved_index(header) else 0 if is_id(header) or column in table.index_columns else 1

    candidates = sorted((column for column in reasons if reasons[column] in ("id", "text")), key=get_priority)[:6]
    named = list(zip(candidates, table.read_texts(candidates), strict=True))
    distinct = (pair for pair in named if all(pair[1]) and _is_distinct(pair[1]))
    return next(distinct, named[0] if named and get_priority(candidates[0]) == 0 else (None, None))


def read_point_table(table: Table, options: ReadOptions) -> Dataset:
    """Read a table with one point in each row."""
    reasons = dict.fromkeys(map(table.find_column, options.ignore), "ignored")
    requested_id = None if options.id_column is None else table.find_column(options.id_column)
    candidates = [column for column in range(len(table.headers)) if column not in reasons and column != requested_id]
    features, exclusions = _classify_columns(table, candidates) if candidates else ({}, {})
    used = [column for column in map(table.find_column, options.columns) if column not in reasons] or list(features)
    if not used:
        n_rows = int(table.query("select count(*) from {table}")[0][0])
        raise ValueError(
            f"Its {format_count(n_rows, 'row')} hold no measurements: "
            f"the columns {format_list(table.headers)} are ids or text. "
            "Choose columns with `columns`, or read it as edges with `kind='graph'`."
        )
    reasons |= {column: reason for column, reason in exclusions.items() if column not in used}
    values = np.array(table.read_numbers(used, None if options.columns else list(features.values()))).T.copy()
    if options.header is None and not table.has_header:
        _check_numeric_header(values)
    if not (options.columns or options.standardize):
        _check_serial_numbers(table, features)
    id_column, names = (
        _select_row_names(table, reasons)
        if requested_id is None
        else (requested_id, table.read_texts([requested_id])[0])
    )

    notes = []
    if _ends_with_totals(table, values, reasons):
        values = values[:-1]
        notes.append(TOTALS_NOTE)
    if id_column is not None:
        notes.append(f"Rows are named by {table.get_title(id_column)}.")
    unused = [f"{table.get_title(j)} ({reason})" for j, reason in sorted(reasons.items()) if j != id_column]
    if unused:
        notes.append(f"Not used: {format_list(unused)}.")
    names = np.arange(len(values)) if names is None else names[: len(values)]
    return Dataset(values, names, [table.get_title(column) for column in used], notes, id_column=id_column)


def _ends_with_totals(table: Table, values: np.ndarray, others: dict[int, str]) -> bool:
    sums = values[:-1].sum(axis=0)
    if len(values) < 3 or not np.isclose([sums, sums / (len(values) - 1)], values[-1], rtol=1e-2).any():
        return False
    return any(
        TOTALS_LABEL.fullmatch(cells[0]) for cells in table.read_texts(list(others), slice(len(values) - 1, None))
    )
