"""Find the files that a path, a directory or a glob pattern names."""

import glob
import os
import re
from pathlib import Path

from fiedler.graph.column_names import ENDPOINTS, is_strength, words
from fiedler.io.messages import format_list

PARQUET_EXTENSIONS = ("parquet", "pq")


def get_extension(path: Path) -> str:
    """Return the lower-case extension without its dot, ignoring a final .gz."""
    name = path.name.lower().removesuffix(".gz")
    return name.rpartition(".")[2] if "." in name else ""


def find_files(path: Path) -> list[Path]:
    """List the file itself, or the shards in a directory or matching a pattern, with part-2 before part-10."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if all(name[0] not in "._" for name in file.relative_to(path).parts)]
        files = [file for file in files if not file.is_dir() and not re.match("(?i)readme|licen[cs]e", file.name)]
        files = [file for file in files if get_extension(file) in PARQUET_EXTENSIONS] or files
        if not files:
            raise ValueError("This is a directory with no files in it. Name a file.")
    elif str(path) == "-" or path.exists() or not re.search(r"[*?\[]", str(path)):
        if str(path) != "-":
            path.stat()
        return [path]
    else:
        files = [Path(name) for name in glob.glob(str(path), recursive=True) if not os.path.isdir(name)]
        if not (files := [file for file in files if path.name[0] == "_" or file.name[0] != "_"]):
            raise ValueError("No file has this name, or matches it as a pattern.")
    extensions = {get_extension(file).replace("pq", "parquet").strip("0123456789") for file in files}
    if len(extensions) > 1:
        kinds = format_list([f".{extension}" if extension else "no extension" for extension in sorted(extensions)])
        raise ValueError(f"It has several kinds of file ({kinds}). Name the shards with a pattern, as in 'data/*.csv'.")
    return sorted(files, key=_get_natural_sort_key)


def describe_shards(source: Path, files: list[Path]) -> list[str]:
    """Return notes on the files. A directory such as day=3 holds the only copy of a column, which may be needed."""
    file_note = f"Read {len(files):,} files as one table: {format_list([file.name for file in files], 3)}."
    directories = {name for file in files for name in file.parent.parts if "=" in name}
    keys = sorted({name.partition("=")[0] for name in directories - set(source.parts)})
    endpoint_names = {name for pair in ENDPOINTS for name in pair}
    for key in keys:
        if "".join(words(key)) in endpoint_names or is_strength(key):
            raise ValueError(
                f"Its column {key!r} is only in the names of its directories. Partition it by another column."
            )
    notes = [file_note] if len(files) > 1 else []
    if keys:
        notes.append(f"Not used: {format_list(keys)} (only in the names of the directories).")
    return notes


def _get_natural_sort_key(path: Path) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path)))]
