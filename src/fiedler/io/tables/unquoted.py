"""Large or wide tables without quotes, which compiled kernels tokenise faster than DuckDB does."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fiedler.backends.cpu import text_kernels
from fiedler.backends.cpu.threads import run_batches
from fiedler.backends.numbering import Numbering, first_appearances
from fiedler.io.tables.text import TextTable

_CHUNK_LENGTH = 2**19  # characters
_NEWLINE = ord("\n")


class _RaggedRowError(Exception):
    """A row has more or fewer cells than the table."""


class _Cells(NamedTuple):
    """Where some columns' cells lie in a chunk of text, with a row for each of its rows."""

    text: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def flatten(self, columns: slice = slice(None)) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.text, self.starts[:, columns].ravel(), self.stops[:, columns].ravel()


def _fall_back_to_query(method: Callable[..., Any]) -> Callable[..., Any]:
    """Use the method of `TextTable` on ragged rows, since it repairs them or names the line."""

    @functools.wraps(method)
    def wrapper(self: "UnquotedTable", *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except _RaggedRowError:
            return getattr(TextTable, method.__name__)(self, *arguments)

    return wrapper


class UnquotedTable(TextTable):
    """A `TextTable` whose cells are parsed by compiled kernels, with the same results."""

    @_fall_back_to_query
    def has_rows(self, count: int) -> bool:
        """Return whether the table has exactly `count` rows."""
        row_count = 0
        for cells in self._iterate_chunks([0]):
            if (row_count := row_count + len(cells.starts)) > count:
                break
        return row_count == count

    @_fall_back_to_query
    def read_texts(self, columns: Sequence[int], rows: slice = slice(0, None)) -> list[np.ndarray]:
        """Read columns as arrays of trimmed strings."""
        texts = []
        row_offset = 0
        for cells in self._iterate_chunks(columns) if columns else ():
            row_slice = slice(max(rows.start - row_offset, 0), rows.stop and rows.stop - row_offset)
            texts += _decode_cells(cells.text, cells.starts[row_slice].ravel(), cells.stops[row_slice].ravel())
            row_offset += len(cells.starts)
            if rows.stop is not None and row_offset >= rows.stop:
                break
        return [np.array(texts[j :: len(columns)], object) for j in range(len(columns))]

    @_fall_back_to_query
    def read_plain_numbers(self, columns: Sequence[int]) -> list[np.ndarray]:
        """Read columns as floats, with NaN for every cell that is not a plain number."""
        return list(np.concatenate(self._map_chunks(columns, self._parse_numbers), axis=1))

    @_fall_back_to_query
    def read_integer_endpoints(self, used: Sequence[int]) -> list[np.ndarray] | None:
        """Read two columns as integers and any third as plain numbers. Returns None unless both hold only digits."""

        def read(cells: _Cells) -> tuple[np.ndarray, np.ndarray] | None:
            endpoints = np.empty((len(cells.starts), 2), np.int64)
            if not text_kernels.whole_numbers(*cells.flatten(slice(2)), endpoints.ravel()):
                return None
            return endpoints.astype(np.int32 if endpoints.max(initial=0) < 2**31 else np.int64), self._parse_numbers(
                cells, slice(2, 3)
            )

        if not all(chunks := self._map_chunks(used, read)):
            return None
        endpoints, weights = zip(*chunks, strict=True)
        return [*np.concatenate(endpoints).T, *np.concatenate(weights, axis=1)]

    @_fall_back_to_query
    def read_encoded_endpoints(self, used: Sequence[int]) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Encode the endpoints by one hash of their names. A second hash detects collisions."""
        numbering = Numbering(many=True)
        second_hashes = np.empty(0, np.int64)
        endpoints = []
        weights = []
        names = list[str]()
        for cells in self._iterate_chunks(used):
            text, starts, stops = cells.flatten(slice(2))
            text_kernels.fingerprints(text, starts, stops, hashes := np.empty((2, len(starts)), np.int64))
            [numbers] = numbering.add(hashes[0])
            new = np.flatnonzero(first_appearances(numbers, len(names)))
            if len(names) + len(new) > len(second_hashes):
                second_hashes = np.resize(second_hashes, 2 * (len(names) + len(new)))
            second_hashes[numbers[new]] = hashes[1, new]
            if (second_hashes.take(numbers) != hashes[1]).any():
                return super().read_encoded_endpoints(used)
            names += _decode_cells(text, starts[new], stops[new])
            endpoints.append(numbers.reshape(-1, 2).T)
            weights.append(self._parse_numbers(cells, slice(2, 3)))
        return np.concatenate(endpoints, axis=1), np.array(names, object), list(np.concatenate(weights, axis=1))

    def _parse_numbers(self, cells: _Cells, columns: slice = slice(None)) -> np.ndarray:
        text, starts, stops = cells.flatten(columns)
        text_kernels.decimals(text, starts, stops, ord(self.decimal or "\0"), values := np.empty(len(starts)))
        unparsed = np.flatnonzero(values == np.inf)
        values[unparsed] = [
            float(cell.replace(",", ".")) for cell in _decode_cells(text, starts[unparsed], stops[unparsed])
        ]
        return values.reshape(cells.starts[:, columns].shape).T

    def _iterate_chunks(self, columns: Sequence[int]) -> Iterator[_Cells]:
        for start in range(0, len(self._text), _CHUNK_LENGTH):
            yield self._find_cells(np.array(columns), start, start + _CHUNK_LENGTH)

    def _map_chunks(self, columns: Sequence[int], read: Callable[[_Cells], Any]) -> list[Any]:
        chunks = {}
        column_indices = np.array(columns)

        def task(start: int, stop: int) -> None:
            chunks[start] = read(self._find_cells(column_indices, start, stop))

        run_batches(task, len(self._text), _CHUNK_LENGTH)
        return [chunks[start] for start in sorted(chunks)]

    def _find_cells(self, columns: np.ndarray, start: int, stop: int) -> _Cells:
        """Locate the cells of the lines that begin from `start` to `stop`."""
        first, last = (self._find_line_start(offset) for offset in (start, stop))
        lines = self._text[first:last]
        if lines and not lines.endswith("\n"):
            lines += "\n"
        text, bounds = self._tokenize(lines)
        # A row without content starts with a space, a separator or its end.
        first_bytes = None if bounds is None else text[1:].take(bounds[: -1 : len(self.headers)])
        if first_bytes is None or ((first_bytes <= ord(" ")) | (first_bytes == ord(self.separator))).any():
            text, bounds = self._tokenize(re.sub(rf"(?m)^[ \t{re.escape(self.separator)}]*\n", "", lines))
        if bounds is None:
            raise _RaggedRowError
        starts, stops = (side.reshape(-1, len(self.headers)) for side in (bounds[:-1] + 1, bounds[1:]))
        if np.array_equal(columns, np.arange(len(self.headers))):
            return _Cells(text, starts, stops)
        return _Cells(text, starts.take(columns, axis=1), stops.take(columns, axis=1))

    def _find_line_start(self, offset: int) -> int:
        return self._start if offset <= self._start else self._text.find("\n", offset - 1) + 1 or len(self._text)

    def _tokenize(self, lines: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the bytes, and the offsets of the delimiters or None unless every row has the table's width."""
        text = np.frombuffer(("\n" + lines).encode(), np.uint8)
        width = len(self.headers)
        line_ends = text == _NEWLINE
        bounds = np.flatnonzero(line_ends | (text == ord(self.separator)))
        is_rectangular = (
            len(bounds) - 1 == width * (np.count_nonzero(line_ends) - 1) and line_ends[bounds[::width]].all()
        )
        return text, bounds if is_rectangular else None


def _decode_cells(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> list[str]:
    """Decode the cells as lines of one text, which is faster than decoding each."""
    sizes = stops - starts + 1
    line_ends = sizes.cumsum()
    gathered = text.take(np.arange(sizes.sum()) + np.repeat(stops + 1 - line_ends, sizes))
    gathered[line_ends - 1] = _NEWLINE
    lines = gathered.tobytes().decode()
    cells = lines.split("\n")[:-1]
    return [cell.strip(" \t") for cell in cells] if " " in lines or "\t" in lines else cells
