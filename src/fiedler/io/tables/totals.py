"""The row of totals that a spreadsheet has under a table."""

import re

from fiedler.graph.column_names import find_endpoints
from fiedler.io.tables.numerals import looks_numeric

TOTALS_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?|all|average|mean", re.IGNORECASE)
TOTALS_NOTE = "Skipped the last row, which holds totals or averages."


def is_totals_row(cells: list[str], first_row: list[str], headers: list[str]) -> bool:
    """Return whether a table's last row holds totals and cannot be an edge, since it lacks an endpoint.

    A row that is as complete as `first_row` is not decided here: only its values can tell.
    """
    labels = [cell for cell in cells if cell and not looks_numeric(cell)]
    if not any(map(looks_numeric, cells)) or not all(map(TOTALS_LABEL.fullmatch, labels)) or len(first_row) < 2:
        return False
    columns = find_endpoints(headers) or [column for column, cell in enumerate(first_row) if cell][:2]
    endpoints = [cells[column] if column < len(cells) else "" for column in columns]
    is_named = [not looks_numeric(first_row[column]) for column in columns if column < len(first_row)]
    if not labels:
        return not any(endpoints) and (all(is_named) or find_endpoints(headers) is not None)
    if all(not endpoint or endpoint in labels for endpoint in endpoints):
        return True
    # "Total 127", in which the number has moved into the column of targets.
    return len(cells) < len(first_row) or (all(is_named) and labels[0].casefold() not in ("all", "average", "mean"))
