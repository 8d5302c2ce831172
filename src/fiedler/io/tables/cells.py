"""Tests on a sample of a column's cells."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fiedler.io.tables import numerals

SPACES = " \t\xa0\u3000\u200b\ufeff"
_PLAIN_NUMBERS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?+(?:e-?[0-9]++)?+(?:\0|\Z))++")


def holds_numbers(cells: Sequence[str]) -> bool:
    """Return whether at least half of the cells that hold anything are meant as numbers."""
    if _PLAIN_NUMBERS.fullmatch("\0".join(cells)):
        return True
    present_cells = [cell for cell in cells if not is_missing(cell)]
    return 0 < len(present_cells) <= 2 * sum(map(numerals.looks_numeric, present_cells))


def holds_fractions(cells: Sequence[str]) -> bool:
    """Return whether any cell is a number with a fractional part."""
    return any(mark in cell.removesuffix(".0") and numerals.looks_numeric(cell) for cell in cells for mark in ".,")


def holds_integers(cells: Sequence[str]) -> bool:
    """Return whether every cell consists of digits."""
    return all(map(str.isdecimal, cells))


_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "missing", "?", "-", "--", ".", "inf", "-inf"}


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty or a marker such as NA."""
    return cell.casefold() in _MISSING
