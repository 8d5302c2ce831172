"""One table in many files or in one large file, split into chunks that can be read independently."""

import gzip
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fiedler.graph.column_names import words
from fiedler.io.dataset import ReadOptions
from fiedler.io.errors import attribute_errors_to
from fiedler.io.formats.matrix_market import MARKET_BANNER
from fiedler.io.formats.unsupported import check_signature
from fiedler.io.messages import format_list
from fiedler.io.source import GZIP_MAGIC, decode_text, read_bytes
from fiedler.io.tables.delimited import EmptyTableError, ends_inside_quotes, read_continued, read_delimited
from fiedler.io.tables.table import Table
from fiedler.io.tables.text import TextLayout, TextTable
from fiedler.io.tables.typed import get_row_group_sizes, read_parquet

CHUNK_CELLS = 2**23
CHUNK_BYTES = 2**25
_HEAD_BYTES = 2**21


class Chunk(NamedTuple):
    """The rows from `start` to `stop` of a Parquet file, or the lines of text that begin in that range of bytes.

    `path` is absolute, since a worker has a directory of its own, and `name` is as the user gave it.
    """

    name: str
    path: Path
    start: int
    stop: int
    is_whole_file: bool


@dataclass
class Shards:
    """Files that make one table. The first that has rows decides what the columns are, and how text is laid out."""

    files: list[Path]
    options: ReadOptions
    is_parquet: bool
    first: Path | None = None
    headers: list[str] | None = None
    layout: TextLayout | None = None

    def read_head(self) -> Table | None:
        """Read a table of the first rows, or return None for Matrix Market. Call this before reading any chunk."""
        for file in self.files:
            with attribute_errors_to(file):
                try:
                    table = self._read_head_of(file)
                    self.first = file
                    break
                except EmptyTableError:
                    if file == self.files[-1]:
                        raise
        self.headers = table.headers if table else None
        self.layout = table.layout if isinstance(table, TextTable) else None
        return table

    def _read_head_of(self, file: Path) -> Table | None:
        if self.is_parquet:
            if not get_row_group_sizes(file):
                raise EmptyTableError("There are no rows in it.")
            return read_parquet([file])
        text = decode_text(_read_first_lines(file) or read_bytes(file), self.options.encoding)
        if not self.options.format:
            check_signature(text)
        return None if MARKET_BANNER.match(text) else read_delimited(text, self.options)

    def split(self, *, split_text: bool) -> list[Chunk]:
        """Split the files into chunks. Text files are split only with `split_text`."""
        max_rows = CHUNK_CELLS // len(self.headers or [""])
        chunks = []
        for file in self.files:
            with attribute_errors_to(file):
                boundaries = (
                    _find_row_boundaries(file, max_rows) if self.is_parquet else _find_byte_boundaries(file, split_text)
                )
            chunks += [
                Chunk(str(file), file.absolute(), *span, is_whole_file=len(boundaries) == 2)
                for span in pairwise(boundaries)
            ]
        return chunks

    def read(self, chunks: list[Chunk], consume: Callable[[Table, list[int]], None]) -> None:
        """Call `consume` with each chunk's table, and the index in it of each column of the first table.

        Errors name the file, and count lines from its start.
        """
        for chunk in chunks:
            with (
                attribute_errors_to(chunk.name, partial(_count_preceding_rows, chunk, self.is_parquet)),
                suppress(EmptyTableError),
            ):
                table = self._read_chunk(chunk)
                consume(table, self._match_columns(table.headers))

    def _read_chunk(self, chunk: Chunk) -> Table:
        if self.layout is None:
            return read_parquet([chunk.path], rows=range(chunk.start, chunk.stop))
        text = decode_text(read_bytes(chunk.path) if chunk.is_whole_file else _read_lines(chunk), self.options.encoding)
        if not chunk.is_whole_file and text.count('"') % 2 and ends_inside_quotes(text, self.layout.separator):
            raise ValueError(
                "A quoted cell runs over several lines, so it cannot be read in chunks. Save it as Parquet."
            )
        if chunk.start == 0 and chunk.name == str(self.first):
            return read_delimited(text, self.options)
        return read_continued(text, self.layout, self.options, starts_file=chunk.start == 0)

    def _match_columns(self, headers: list[str]) -> list[int]:
        chunk_names, first = ([words(header) for header in names] for names in (headers, self.headers or []))
        if chunk_names == first:
            return list(range(len(chunk_names)))
        if sorted(chunk_names) != sorted(first):
            raise ValueError(
                f"Its columns are {format_list(headers)}, but {self.first} has {format_list(self.headers or [])}."
            )
        return list(map(chunk_names.index, first))


def _find_row_boundaries(file: Path, max_rows: int) -> list[int]:
    boundaries = [0]
    end = 0
    for size in get_row_group_sizes(file):
        if end + size - boundaries[-1] > max_rows and end > boundaries[-1]:
            boundaries.append(end)
        end += size
    return [*boundaries, end] if end else []


def _find_byte_boundaries(file: Path, split_text: bool) -> list[int]:
    size = file.stat().st_size
    if split_text and size > CHUNK_BYTES and not _is_gzipped(file) and _read_first_lines(file):
        n_chunks = -(-size // CHUNK_BYTES)
        return [size * chunk // n_chunks for chunk in range(n_chunks + 1)]
    return [0, size]


def _is_gzipped(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(2) == GZIP_MAGIC


def _read_first_lines(file: Path) -> bytes:
    """Read the first lines, or nothing if the file cannot be split at line ends (UTF-16, multi-line cells)."""
    with gzip.open(file) if _is_gzipped(file) else file.open("rb") as stream:
        start = stream.read(_HEAD_BYTES)
    lines = start if len(start) < _HEAD_BYTES else start[: start.rfind(b"\n") + 1]
    has_open_quote = b'"' in lines and any(line.count(b'"') % 2 for line in lines.splitlines())
    return b"" if b"\0" in lines or has_open_quote else lines


def _read_lines(chunk: Chunk) -> bytes:
    with chunk.path.open("rb") as stream:
        if chunk.start:
            stream.seek(chunk.start - 1)
            stream.readline()
        lines = stream.read(max(chunk.stop - stream.tell(), 0))
        return lines + stream.readline() if lines and not lines.endswith(b"\n") else lines


def _count_preceding_rows(chunk: Chunk, is_parquet: bool) -> int:
    if is_parquet or chunk.start == 0:
        return chunk.start
    with chunk.path.open("rb") as stream:
        sizes = (min(CHUNK_BYTES, chunk.start - 1 - offset) for offset in range(0, chunk.start - 1, CHUNK_BYTES))
        return 1 + sum(stream.read(size).count(b"\n") for size in sizes)
