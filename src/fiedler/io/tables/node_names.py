"""Number the nodes of an edge table, whose names are text."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from fiedler.backends.numbering import Numbering
from fiedler.graph.edge_schema import Sides
from fiedler.io.tables.cells import holds_integers
from fiedler.io.tables.table import Table


def number_nodes(
    table: Table, used: list[int], numbering: Numbering, sides: Sides | None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return each edge's node indices, of shape (2, n_edges), and its plain weight if a third column is used."""
    is_integer = holds_integers(table.sample[used[0]] + table.sample[used[1]])
    if is_integer and (columns := table.read_integer_endpoints(used)):
        if not (sides and sides.is_prefixed):
            return numbering.add(*columns[:2]), columns[2:]
        unprefixed = Numbering()
        endpoints = unprefixed.add(*columns[:2])
        plain_numbers = columns[2:]
        names = unprefixed.names
    else:
        endpoints, names, plain_numbers = table.read_encoded_endpoints(used)
        _check_names(table, used, endpoints, names)
    if sides and sides.is_prefixed:
        endpoints, names = sides.split_nodes(endpoints, names)
    [numbers] = numbering.add(names)
    return endpoints if (numbers == np.arange(len(numbers))).all() else numbers.take(endpoints), plain_numbers


def _check_names(table: Table, used: list[int], ids: np.ndarray, names: np.ndarray) -> None:
    if (blank := names == "").any():
        row, side = np.argwhere(blank[ids.T])[0]
        raise table.make_cell_error(row, used[side], "is empty, but an edge needs two nodes.")
    matches_header = [names == table.headers[column] for column in used[:2] if table.has_header]
    if matches_header and all(map(np.any, matches_header)):
        for row in np.flatnonzero(matches_header[0][ids[0]] & matches_header[1][ids[1]]).tolist():
            raise table.make_cell_error(row, used[0], "repeats the header. Delete that line.")
    if holds_integers([cell for cell in table.sample[used[0]] if cell[:1] not in "#%"][:20] or ["x"]):
        for node in (node for node, name in enumerate(names) if name[0] in "#%" and name[1:].isdecimal()):
            for row in np.flatnonzero(ids[0] == node).tolist():
                raise table.make_cell_error(
                    row, used[0], f"holds {names[node]!r}. If that is a comment, put a space after the mark."
                )


def check_id_format(table: Table, column: int, others: list[str], others_title: str) -> None:
    """Refuse 7.0 in one place and 7 in another, which would be two nodes."""
    cells = table.sample[column]
    for integer_cells, float_cells in ((cells, others), (others, cells)):
        if holds_integers(integer_cells) and all(re.fullmatch(r"\d+\.0", cell) for cell in float_cells):
            problem = f"writes ids like {cells[0]}, and {others_title} like {others[0]}."
            raise table.make_cell_error(0, column, f"{problem} Names are text, so write them alike.")


def normalize_names(names: Iterable[object]) -> list[str]:
    """Convert names to the NFC text by which they are matched."""
    return [unicodedata.normalize("NFC", str(name)) for name in names]


def fold_name(name: str) -> str:
    """Return the name without letter case, letter width and final points."""
    return (name if name.isascii() else unicodedata.normalize("NFKC", name)).casefold().rstrip(".")


def find_similar_names(names: np.ndarray) -> tuple[str, str] | None:
    """Return two of these distinct names that differ only in letter case, letter width or a final point."""
    if names.dtype != object:
        return None
    joined = "\n".join(name_list := names.tolist()) + "\n"
    if joined.isascii() and joined.lower() == joined and ".\n" not in joined:
        return None
    first_by_key: dict[str, str] = {}
    for name in name_list:
        if (first := first_by_key.setdefault(fold_name(name), name)) != name:
            return first, name
    return None


def choose_names(labels: list[str], ids: list[str]) -> np.ndarray:
    """Return the labels if they tell the nodes apart, and otherwise the ids."""
    return np.array(labels if all(labels) and len(set(labels)) == len(labels) else ids, dtype=object)
