"""Parquet files and data frames, whose typed columns DuckDB reads as they are."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fiedler.io.tables.database import connect, quote_literal
from fiedler.io.tables.table import Table

_NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")


class _ArrowStream:
    """A frame that DuckDB reads through the Arrow C interface. Given a polars frame itself, it would import PyArrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._frame.__arrow_c_stream__(requested_schema)


def _quote_path(path: Path) -> str:
    path.stat()
    return quote_literal(glob.escape(str(path.resolve())))


def get_row_group_sizes(path: Path) -> list[int]:
    """Return the number of rows in each group of a Parquet file that has any."""
    groups = f"select distinct row_group_id, row_group_num_rows from parquet_metadata({_quote_path(path)}) order by 1"
    return [size for _, size in connect().execute(groups).fetchall() if size]


def read_parquet(files: list[Path], rows: range | None = None) -> Table:
    """Read the files as one table, or some `rows` of one file."""
    names = ", ".join(map(_quote_path, files))
    source = f"read_parquet([{names}], hive_partitioning = false, union_by_name = {len(files) > 1})"
    table = Table("", [])
    headers, types = _describe_columns(table, source)
    # DuckDB skips row groups by this hidden column, unless the file has one of that name.
    if rows and "file_row_number" not in map(str.lower, headers):
        source += f" where file_row_number >= {rows.start} and file_row_number < {rows.stop}"
    elif rows:
        source = f"(from {source} limit {len(rows)} offset {rows.start})"
    return _select_columns(table, source, headers, types)


def read_frame(frame: Any) -> Table:
    """Read a pandas or polars frame as a table. The levels of a pandas index are its first columns."""
    table = Table("", [])
    labels = list(frame.columns)
    if not labels:
        raise ValueError("It has no columns.")
    if hasattr(frame, "iloc"):
        labels = [*frame.index.names, *labels]
        table.index_columns = set(range(frame.index.nlevels))
        frame = _flatten_pandas(frame)
        # By default, the type of a column of objects is inferred from a sample.
        table.database.execute(f"set pandas_analyze_sample = {max(len(frame), 1)}")
    else:
        frame = _ArrowStream(frame)
    table.database.register("frame", frame)
    return _select_columns(table, "frame", list(map(_format_label, labels)), _describe_columns(table, "frame")[1])


def _flatten_pandas(frame: Any) -> Any:
    """Return the index and the columns as plain columns, with the types that DuckDB lacks converted."""
    frame = frame.set_axis([f"c{column}" for column in range(frame.shape[1])], axis=1)
    frame = frame.rename_axis([f"level{level}" for level in range(frame.index.nlevels)]).reset_index()
    conversions = {}
    for name, dtype in frame.dtypes.items():
        if dtype.name.startswith(("float16", "Sparse")) and dtype.kind in "iuf":
            conversions[name] = "float64"
        elif dtype.name.startswith(("category", "period", "interval", "complex", "Sparse")):
            conversions[name] = "string"
    return frame.astype(conversions) if conversions else frame


def _format_label(label: Any) -> str:
    levels = label if isinstance(label, tuple) else (label,)
    return " ".join(str(level) for level in levels if level is not None)


def _describe_columns(table: Table, source: str) -> tuple[list[str], list[str]]:
    """Return the names and the SQL types of the columns of `source`."""
    description = table.database.execute(f"describe from {source}").fetchall()
    return [row[0] for row in description], [row[1] for row in description]


def _select_columns(table: Table, source: str, headers: Sequence[str], types: Sequence[str]) -> Table:
    """Make `table` read `source`. A column of number lists becomes one column for each position."""
    columns: list[tuple[str, str]] = []
    for position, (name, kind) in enumerate(zip(headers, types, strict=True), 1):
        cell = f"#{position}"
        if kind.endswith("]") and _NUMERIC_TYPE.fullmatch(kind.partition("[")[0]):
            [(length,)] = table.database.execute(f"select max(len({cell})) from {source}").fetchall()
            columns += [(f"{name}[{i}]", f"({cell})[{i + 1}]") for i in range(length or 0)]
        elif _NUMERIC_TYPE.fullmatch(kind):
            if "INT" in kind:
                table.integer_columns.add(len(columns))
            columns.append((name, cell))
        else:
            table.string_columns.add(len(columns))
            # Older writers store text as bytes.
            columns.append(
                (name, f"coalesce(try(decode({cell})), {cell}::varchar)" if kind == "BLOB" else f"{cell}::varchar")
            )
    selected = ", ".join(f"{cell} as c{j}" for j, (_, cell) in enumerate(columns))
    table.source = f"(select {selected} from {source})"
    table.headers = [name.strip() for name, _ in columns]
    return table
