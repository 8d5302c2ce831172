"""Errors that start with the name of the malformed file."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

_PARSE_ERRORS = (ValueError, OverflowError, EOFError, duckdb.Error, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)


class FileFormatError(ValueError):
    """An error that already names its file."""


@contextmanager
def convert_parser_errors(kind: str) -> Iterator[None]:
    """Convert any exception of a third-party parser to a ValueError that names the format `kind`."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"This could not be read as {kind}: {error}") from None


def get_source_name(source: Any) -> str:
    """Return the name of a path, a frame or standard input, for messages."""
    name = "The frame" if hasattr(source, "columns") else os.fspath(source)
    return "Standard input" if name == "-" else name


@contextmanager
def attribute_errors_to(source: Any, count_preceding_rows: Callable[[], int] = int) -> Iterator[None]:
    """Convert each error of a malformed file to a one-line `FileFormatError` that starts with the file's name.

    For a chunk, `count_preceding_rows` gives the offset that turns its line numbers into those of the file.
    """
    try:
        yield
    except FileFormatError:
        raise
    except _PARSE_ERRORS as error:
        problem = (str(error).strip() or "It is cut short.").splitlines()[0]
        problem = re.sub(
            r"^(Line|Row) (\d+)", lambda match: f"{match[1]} {int(match[2]) + count_preceding_rows()}", problem
        )
        raise FileFormatError(f"{get_source_name(source)}: {problem}") from None
