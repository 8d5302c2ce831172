"""Write a table as a directory of partitions. Dask workers write the columns that they hold."""

__lazy_modules__ = ["dask"]

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask

from fiedler.io.columns import split_row_ranges
from fiedler.io.destination import changes_input, check_writable
from fiedler.io.write import TABLE_EXTENSIONS, write_table

PARTITION_CELLS = 2**22


def check_output_directory(directory: Path, *, inputs: Iterable[Path] = ()) -> None:
    """Raise now unless `directory` is new or empty, can be written, and is outside every input."""
    target = directory.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ValueError(f"{directory} already holds something. Name a new or empty directory, or a file in it.")
    if any(changes_input(directory / _get_partition_name(directory, 0), source) for source in inputs):
        raise ValueError(f"Writing {directory} would change the input. Choose a directory outside it.")
    check_writable(directory, target if target.exists() else target.parent)


def write_partitions(directory: Path, columns: Mapping[str, Any], *, client: Any = None) -> int:
    """Write part-00000.parquet and so on, or the format of the directory's extension. Returns as `write_table`."""
    if client is not None:
        columns = {name: cells.to_dask() if hasattr(cells, "to_dask") else cells for name, cells in columns.items()}
    with _fill_atomically(directory) as temporary_path:
        partitions = [
            (
                temporary_path / _get_partition_name(directory, number),
                {name: cells[rows] for name, cells in columns.items()},
            )
            for number, rows in enumerate(split_row_ranges(columns, PARTITION_CELLS))
        ]
        if client is None:
            return sum(write_table(*partition) for partition in partitions)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            futures = client.compute([dask.delayed(_write_partition)(*partition) for partition in partitions])
        try:
            return sum(client.gather(futures))
        finally:
            client.cancel(futures)


def _get_partition_name(directory: Path, number: int) -> str:
    extension = directory.suffix.lower()
    return f"part-{number:05}{extension if extension in TABLE_EXTENSIONS and extension != '.graphml' else '.parquet'}"


def _write_partition(path: Path, columns: dict[str, Any]) -> int:
    if not path.parent.is_dir():
        raise ValueError(f"A worker cannot see {path.parents[1]}. Name a shared directory, or one file.")
    return write_table(path, columns)


@contextmanager
def _fill_atomically(directory: Path) -> Iterator[Path]:
    """Yield a hidden directory whose files move to `directory` only if the block ends without an error."""
    target = directory.resolve()
    is_new = not target.exists()
    temporary_path = (target.parent if is_new else target) / f".fiedler-{uuid4().hex}"
    temporary_path.mkdir()
    try:
        yield temporary_path
        if is_new:
            temporary_path.rename(target)
        else:
            for partition in list(temporary_path.iterdir()):
                partition.rename(target / partition.name)
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)
