"""Escape the cells that a spreadsheet would evaluate as formulas."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    pass

# A signed number is only a number to a spreadsheet.
_FORMULA = re.compile(r"(?![-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)(\s*[-+=@＝＋－＠]|[\t\r])")
_MAY_BE_FORMULA = re.compile(r"\0[-+=@＝＋－＠\s]")


def escape_formulas(cells: list[Any]) -> int:
    """Put an apostrophe before each text that a spreadsheet would run, and count those."""
    if not _MAY_BE_FORMULA.search("\0" + "\0".join(map(str, cells))):
        return 0
    formulas = [row for row, cell in enumerate(cells) if isinstance(cell, str) and _FORMULA.match(cell)]
    for row in formulas:
        cells[row] = "'" + cells[row]
    return len(formulas)


def unescape_formula(cell: str) -> str:
    """Return a cell without the apostrophe that `write_table` puts before a formula in CSV and TSV."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
