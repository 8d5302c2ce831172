"""The summary of a subcommand's result, as text and as JSON."""

import json
import math
import re
from typing import Any

from fiedler.cli.flags import replace_parameters_with_flags

_MAX_TABLE_ROWS = 30


def escape_control_characters(text: str) -> str:
    """Escape the control characters in text from a file, which a terminal would interpret."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _to_json_value(value: Any) -> Any:
    """Convert NumPy values to JSON's types, with None for NaN and infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return [_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else escape_control_characters(str(value))


class Summary:
    """Sentences, notes and tables for the screen, and the same facts by name for `--json`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.notes: list[str] = []
        self.facts: dict[str, Any] = {}

    def add(self, sentence: str = "", **facts: Any) -> None:
        """Add a line of text, and its facts for JSON."""
        self.lines += [escape_control_characters(sentence)] if sentence else []
        self.facts |= {name: _to_json_value(value) for name, value in facts.items()}

    def add_table(self, name: str, **columns: Any) -> None:
        """Add columns of equal length. JSON gets every row under `name`, and the text gets the first rows."""
        rows = list(zip(*map(_to_json_value, columns.values()), strict=True))
        self.facts[name] = [dict(zip(columns, row, strict=True)) for row in rows]
        cells = [list(columns), *([_format_cell(cell) for cell in row] for row in rows[:_MAX_TABLE_ROWS])]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        self.lines += ["  " + "  ".join(map(str.rjust, row, widths)) for row in cells]
        if len(rows) > _MAX_TABLE_ROWS:
            self.lines.append(f"  and {len(rows) - _MAX_TABLE_ROWS:,} more, which --json lists")

    def format_text(self) -> str:
        """Format the lines and the notes for a terminal."""
        return "\n".join([*self.lines, *(f"Note: {escape_control_characters(note)}" for note in self._format_notes())])

    def format_json(self) -> str:
        """Format the facts and the notes as one JSON object."""
        return json.dumps({**self.facts, "notes": self._format_notes()})

    def _format_notes(self) -> list[str]:
        return list(map(replace_parameters_with_flags, self.notes))
