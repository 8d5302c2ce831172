"""Write tables of results. A file is replaced atomically, so a failure leaves the previous one intact."""

__lazy_modules__ = ["dask"]


import csv
import glob
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import dask
import numpy as np

from fiedler.graph.graph import Graph
from fiedler.io.columns import get_python_type, split_row_ranges, to_python_values
from fiedler.io.destination import (
    replace_atomically,
)
from fiedler.io.formats.graphml_writer import write_graphml
from fiedler.io.formulas import escape_formulas
from fiedler.io.tables.database import connect, quote_literal

TABLE_EXTENSIONS = (".csv", ".tsv", ".parquet", ".json", ".graphml")
_BATCH_CELLS = 2**19


def write_table(path: Path | None, columns: Mapping[str, Any], *, graph: Graph | None = None) -> int:
    """Write columns in the format that `path` ends with, or as CSV to standard output.

    Columns that lie on Dask workers are fetched a few rows at a time. None and NaN are empty cells.
    GraphML takes the first column as node ids and the edges from `graph`.
    Returns how many cells got an apostrophe so that no spreadsheet runs them, which happens only in CSV and TSV.
    """
    columns = {name: np.asarray(cells) if isinstance(cells, Sequence) else cells for name, cells in columns.items()}
    if path is None:
        return _write_delimited(sys.stdout, columns, ",")
    extension = path.suffix.lower()
    with replace_atomically(path) as temporary_path:
        if extension == ".parquet":
            _write_parquet(temporary_path, columns)
            return 0
        with temporary_path.open("w", encoding="utf-8", newline="") as file:
            if extension == ".json":
                _write_json(file, columns)
            elif extension == ".graphml":
                write_graphml(file, columns, graph)
            else:
                return _write_delimited(file, columns, "\t" if extension == ".tsv" else ",")
    return 0


def _iterate_batches(columns: dict[str, Any]) -> Iterator[list[np.ndarray]]:
    for rows in split_row_ranges(columns, _BATCH_CELLS):
        batch = [cells[rows] for cells in columns.values()]
        if any(hasattr(cells, "dask") for cells in batch):
            batch = list(dask.compute(*batch))
        yield batch


def _write_delimited(file: TextIO, columns: dict[str, Any], separator: str) -> int:
    escaped_count = escape_formulas(header := list(columns))
    csv.writer(file, delimiter=separator, lineterminator="\n").writerow(header)
    with tempfile.TemporaryDirectory(prefix="fiedler-") as directory, connect() as database:
        batch_path = Path(directory, "rows.csv")
        options = f"header false, delimiter '{separator}', new_line '\\n'"
        for batch in _iterate_batches(columns):
            for j in (j for j, cells in enumerate(batch) if get_python_type(cells) is str):
                escaped_count += escape_formulas(texts := batch[j].tolist())
                batch[j] = np.array(texts, object)
            _copy_batch(database, batch, list(columns), batch_path, options)
            file.write(batch_path.read_bytes().decode())
    return escaped_count


def _copy_batch(database: Any, batch: list[np.ndarray], names: list[str], path: Path, options: str) -> None:
    """Write one batch with DuckDB, which formats numbers many times faster than Python does."""
    if len(set(map(len, batch))) > 1:
        raise ValueError("One column is shorter than another.")
    kinds = {bool: ("boolean", bool), int: ("bigint", np.int64), float: ("double", float), str: ("varchar", object)}
    arrays = {}
    selected = []
    for j, (name, cells) in enumerate(zip(names, batch, strict=True)):
        kind, dtype = kinds[get_python_type(cells)]
        arrays[f"c{j}"] = np.ascontiguousarray(cells, dtype)
        cell = f"nullif(c{j}, 'nan')" if kind == "double" else f"c{j}::{kind}"
        selected.append(cell + ' as "' + name.replace('"', '""') + '"')
    database.register("batch", arrays)
    database.execute(f"copy (select {', '.join(selected)} from batch) to {quote_literal(path)} ({options})")


def _write_json(file: TextIO, columns: dict[str, Any]) -> None:
    file.write("[")
    for number, batch in enumerate(_iterate_batches(columns)):
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*map(to_python_values, batch), strict=True)]
        file.write((", " if number else "") + json.dumps(rows, ensure_ascii=False)[1:-1])
    file.write("]\n")


def _write_parquet(path: Path, columns: dict[str, Any]) -> None:
    """Write a temporary file for each batch and merge them, so that only one batch is in memory."""
    with tempfile.TemporaryDirectory(prefix="fiedler-") as directory, connect() as database:
        for number, batch in enumerate(_iterate_batches(columns)):
            _copy_batch(database, batch, list(columns), Path(directory, f"{number:09}"), "format parquet")
        batches = quote_literal(Path(glob.escape(directory), "*"))
        database.execute(
            f"copy (from read_parquet({batches}, hive_partitioning = false)) to {quote_literal(path)} (format parquet)"
        )
