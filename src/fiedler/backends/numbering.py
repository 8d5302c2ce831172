"""Number names as they first appear, batch after batch."""

import unicodedata
from itertools import compress
from typing import Any

import numpy as np

_BATCH = 2**16
# A dictionary numbers this many integers in less time than the kernel takes to load.
_WORTH_COMPILING = 600_000


class Numbering:
    """With `text`, names are text: an integer stands for its digits, and an accent's two spellings are one.

    `many` says that the first batches are only the start.

    >>> numbering = Numbering()
    >>> numbering.add(np.array([7, 5]), np.array([9, 7])).tolist(), numbering.names.tolist()
    ([[0, 2], [1, 0]], [7, 9, 5])
    """

    def __init__(self, *, text: bool = False, many: bool = False) -> None:
        self._text = text
        self._table: _Dictionary | _Integers = _Dictionary(text)
        self._whole = True
        self._n_seen = many * _WORTH_COMPILING

    @property
    def names(self) -> np.ndarray:
        """The name that has each number: int64 while all came as integer arrays, and otherwise objects."""
        return self._table.names.astype(np.int64 if self._whole else object, copy=False)

    def add(self, *sides: np.ndarray) -> np.ndarray:
        """The numbers of equally long columns of names, one row a column. The columns are read across."""
        length = len(sides[0])
        self._n_seen += length * len(sides)
        if length and self._whole and not all(map(_fit_int64, sides)):
            self._start_again(_Dictionary(self._text), whole=False)
        elif self._whole and self._n_seen > _WORTH_COMPILING and isinstance(self._table, _Dictionary):
            self._start_again(_Integers(), whole=True)
        numbers = np.empty((len(sides), length), np.int32)
        for start in range(0, length, _BATCH):
            across = np.empty((min(_BATCH, length - start), len(sides)), np.int64 if self._whole else object)
            for column, side in enumerate(sides):
                across[:, column] = self._spelled(side[start : start + _BATCH])
            numbers[:, start : start + _BATCH] = self._table.number(across.ravel()).reshape(across.shape).T
        return numbers

    def _spelled(self, names: np.ndarray) -> np.ndarray:
        return as_text(names) if self._text and not self._whole else names

    def _start_again(self, table: "_Dictionary | _Integers", *, whole: bool) -> None:
        known, self._table, self._whole = self.names, table, whole
        if len(known):
            table.number(self._spelled(known))


def as_text(names: np.ndarray) -> np.ndarray:
    """Numbers as text, which is what names in files are."""
    return names if names.dtype == object else np.fromiter(map(str, names.tolist()), object, len(names))


def first_appearances(numbers: np.ndarray, n_known: int = 0) -> np.ndarray:
    """Which of these numbers, given in order of appearance after `n_known` others, are new."""
    return numbers > np.maximum.accumulate(np.append(np.int32(n_known - 1), numbers))[:-1]


def _fit_int64(names: np.ndarray) -> bool:
    return names.dtype.kind == "i" or (names.dtype.kind == "u" and names.max() < 2**63)


class _Dictionary:
    def __init__(self, text: bool) -> None:
        self._text = text
        self._numbers: dict[Any, int] = {}
        self._names = [np.empty(0, object)]

    @property
    def names(self) -> np.ndarray:
        return np.concatenate(self._names)

    def number(self, names: np.ndarray) -> np.ndarray:
        keys, n_known = names.tolist(), len(self._numbers)
        if self._text and names.dtype == object and not "".join(keys).isascii():
            keys = [unicodedata.normalize("NFC", name) for name in keys]
        # A new name gets its position for now, so that the loop needs no Python.
        positions = range(n_known, n_known + len(keys))
        numbers = np.fromiter(map(self._numbers.setdefault, keys, positions), np.int32, len(keys))
        new = numbers == np.arange(positions.start, positions.stop)
        if n_known < len(self._numbers) < positions.stop:
            self._numbers.update(zip(compress(keys, new.tolist()), positions, strict=False))
            recent = numbers >= n_known
            numbers[recent] = (n_known - 1 + new.cumsum())[numbers[recent] - n_known]
        self._names.append(names[new])
        return numbers


class _Integers:
    """A table with a slot for every possible name while names are small, and otherwise a hash table."""

    def __init__(self) -> None:
        self._known, self._count = np.empty(0, np.int64), 0
        self._slots, self._shift = np.empty(0, np.int32), 0
        self._span = 0

    @property
    def names(self) -> np.ndarray:
        return self._known[: self._count]

    def number(self, names: np.ndarray) -> np.ndarray:
        self._span = max(self._span, int(names.view(np.uint64).max()) + 1)
        most = self._count + len(names)
        direct = self._span <= max(2**24, 16 * most)
        bits = (self._span if direct else 3 * most).bit_length()
        if most > len(self._known):
            self._known, known = np.empty(2 * most, np.int64), self.names
            self._known[: self._count] = known
        if 2**bits > len(self._slots) or direct != (self._shift == 0):
            self._slots, self._shift = np.zeros(2**bits, np.int32), 0 if direct else 64 - bits
            known, self._count = self.names, 0
            self._insert(known)
        return self._insert(names)

    def _insert(self, names: np.ndarray) -> np.ndarray:
        from fiedler.backends.cpu.numbering_kernels import number_names

        numbers = np.empty(len(names), np.int32)
        self._count = number_names(names, self._slots, self._shift, self._known, self._count, numbers)
        return numbers
