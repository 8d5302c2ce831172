"""Comment lines in delimited text, and lines that only resemble them."""

import re
from collections import Counter
from itertools import chain, islice

from fiedler.graph.column_names import find_endpoints, is_id
from fiedler.io.tables.layout import (
    COMMENT,
    iterate_lines,
    split_rows,
)
from fiedler.io.tables.numerals import looks_numeric


def strip_comments(text: str) -> tuple[str, list[str]]:
    """Blank the comments, so that lines keep their numbers. Returns the text and its leading comments."""
    leading_lines: list[str] = []
    for line in iterate_lines(text):
        is_unspaced_comment = re.match(r"[#%][^,;\t]*$|[#%]\d", line) and not re.search(r"^[#%]\S+\s+[#%]|[,;]", line)
        if line.strip() and not (COMMENT.match(line) or is_unspaced_comment):
            break
        leading_lines.append(line)
    leading_lines = leading_lines[: _count_comment_lines(leading_lines, text)]
    text = "\n" * len(leading_lines) + text[sum(map(len, leading_lines)) :]
    return strip_inner_comments(text), [line.strip() for line in leading_lines if line.strip()]


def _count_comment_lines(leading_lines: list[str], text: str) -> int:
    """Count the `leading_lines` that are comments. A line such as `#python ann` may be an edge."""
    lines = filter(str.strip, iterate_lines(text, sum(map(len, leading_lines))))
    body = [_split_words(line) for line in islice(lines, 1000) if not COMMENT.match(line)]
    marked = {
        index: _split_words(line)
        for index, line in enumerate(leading_lines)
        if line.strip() and not COMMENT.match(line)
    }
    if not marked or (body and (looks_numeric(body[0][0]) or re.search("[,;]", body[0][0]))):
        return len(leading_lines)
    width = len(body[0] if body else marked[max(marked)])
    rows = {index: cells for index, cells in marked.items() if len(cells) == width > 1 and not _is_header_row(cells)}
    if not rows or (body and _is_header_row(body[0])):
        return len(leading_lines)
    counts = Counter(cell for cells in chain(body, rows.values()) for cell in cells[:2])
    first = min(rows)
    if not body or any(counts[cell] > 1 for cell in rows[first][:2]) or any(cells[0][0] in "#%" for cells in body):
        return first
    if any(looks_numeric(below) and not looks_numeric(cell) for cell, below in zip(rows[first], body[0], strict=True)):
        return len(leading_lines)
    raise ValueError(
        f"Line {first + 1} could be a comment or a row. Put a space after the mark, or its first cell in quotes."
    )


def _split_words(line: str) -> list[str]:
    return line.replace("|", " ").split() or [""]


def _is_header_row(cells: list[str]) -> bool:
    return find_endpoints(cells) is not None or is_id(cells[0])


def strip_inner_comments(text: str) -> str:
    """Blank the lines that can only be comments."""
    return COMMENT.sub("", text) if "#" in text or "%" in text or "`" in text else text


def find_commented_header(comments: list[str], separator: str, width: int) -> list[str]:
    """Return the names in the last comment, where `numpy.savetxt` and SNAP put them."""
    names = next((row.cells for row in split_rows([line.lstrip("#% ") for line in comments[-1:]], separator)), [])
    return names if len(names) == width and (separator != " " or _is_header_row(names)) else []


def check_comments(text: str, header_line: int, separator: str, width: int) -> None:
    """Reject a line that starts like a comment but has all the cells of a row, such as `% change,1,2`."""
    for match in COMMENT.finditer(text) if separator != " " and ("#" in text or "%" in text) else ():
        if (
            match[0].count(separator) == width - 1 > 0
            and (line := text.count("\n", 0, match.start()) + 1) > header_line
        ):
            raise ValueError(f"Line {line} could be a comment or a row. Delete it, or put its first cell in quotes.")
