"""Parse numbers with decimal commas, thousands separators and units."""

import math
import re
import unicodedata
from collections.abc import Iterable

_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_FRACTION = {mark: re.compile(rf"[-+]?[\d ]*[{mark}]\d+([eE][-+]?\d+)?") for mark in ".,"}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group} ']\d{{3}})+([{mark}]\d*)?") for mark, group in (".,", ",.")
}
# 1,234 and 1.234 mean different things in different countries.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥<>~]? ?-?\d+([ ,.']\d{3})*([.,]\d+)? ?([%$€£°]| [^\W\d]\S{0,4}|[kmc]?[gm])?[-)]?")
MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)


def _normalize(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")


def looks_numeric(cell: str) -> bool:
    """Return whether the cell is meant as a number, even if a unit or currency keeps it from being read as one."""
    cell = _normalize(cell)
    return bool(_PLAIN.fullmatch(cell) or (_WITH_UNIT.fullmatch(cell) and not MONTH_NAME.search(cell)))


def infer_decimal_mark(cells: Iterable[str], default: str) -> str | None:
    """Return the decimal mark that most cells prove, else `default`, or None if the cells contradict that."""
    votes = {".": 0, ",": 0}
    is_doubtful = False
    for cell in map(_normalize, cells):
        if _AMBIGUOUS.fullmatch(cell):
            is_doubtful |= default not in cell
        else:
            for mark in votes:
                grouped = _GROUPED[mark].fullmatch(cell)
                votes[mark] += bool(_FRACTION[mark].fullmatch(cell) or (grouped and mark in cell))
    if votes["."] != votes[","]:
        return max(votes, key=votes.__getitem__)
    return None if is_doubtful and not votes[default] else default


def parse_number(cell: str, mark: str | None, *, thousands: bool) -> float:
    """Parse a cell, or return NaN. A single group, as in 1,234, is read as thousands only with `thousands`."""
    cell = _normalize(cell)
    if _AMBIGUOUS.fullmatch(cell) and not (mark and (mark in cell or thousands)):
        return math.nan
    mark = mark or "."
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(f"[^-0-9{mark}]", "", cell)
    if _PLAIN.fullmatch(cell) and {".": ",", ",": "."}[mark] not in cell:
        return float(cell.replace(",", "."))
    return math.nan


def explain_invalid_number(cell: str) -> str:
    """Return the end of the error message for a cell that is not a number."""
    if _AMBIGUOUS.fullmatch(_normalize(cell)):
        return "which reads two ways. Name the decimal mark with `decimal='.'` or `decimal=','`"
    return "not a finite number. Correct it, or leave the column out with `ignore`."
