"""Labels for some of a data set's items, from a file of their own or from one of its columns."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from fiedler.graph.column_names import is_id, is_saved_index
from fiedler.io.dataset import Dataset
from fiedler.io.formulas import unescape_formula
from fiedler.io.messages import format_count
from fiedler.io.read import read_table
from fiedler.io.tables.cells import is_missing
from fiedler.io.tables.headers import is_label, may_be_id
from fiedler.io.tables.node_names import find_similar_names, normalize_names
from fiedler.io.tables.table import Table

_ITEM_HEADERS = {"vertex", "point", "person", "user", "author", "character", "gene", "protein", "cell"}
_ITEM_HEADERS |= {"file", "image", "page"}
_NAMES_PER_BATCH = 2**18


def read_labels(path: Path, dataset: Dataset, unlabelled: Collection[str] | None = None, **options: Any) -> np.ndarray:
    """Read each item's label as text, or None, from a table of ids and labels, and extend `dataset.notes`.

    `unlabelled` lists the markers of an item without a label, besides an empty cell. The default is NA and the like.
    """
    table = read_table(path, header=False, **options)
    try:
        return _match_labels(table, dataset, unlabelled)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_label_column(dataset: Dataset, column: str, unlabelled: Collection[str] | None = None) -> np.ndarray:
    """Return each point's label as text, or None, from a partly filled column of its own table."""
    if dataset.table is None or dataset.is_graph:
        raise ValueError("Only a table of points has a column of labels. Give a file of ids and labels with --labels.")
    [cells] = dataset.table.read_texts([dataset.table.find_column(column)])
    return _parse_labels(cells[: len(dataset.names)], dataset, unlabelled)


def _is_item_header(header: str) -> bool:
    return is_id(header) or may_be_id(header) or header.casefold() in _ITEM_HEADERS


def _match_labels(table: Table, dataset: Dataset, unlabelled: Collection[str] | None) -> np.ndarray:
    columns = [normalize_names(cells) for cells in table.read_texts(range(len(table.headers)))]
    texts = {cell for cells in columns for cell in cells}
    index_by_name, name_counts = _find_items(dataset.names, texts | set(map(unescape_formula, texts)))
    columns = [[cell if cell in index_by_name else unescape_formula(cell) for cell in cells] for cells in columns]
    header, start = _find_header(table, columns, index_by_name)
    id_column, label_column = _find_columns(header, [cells[start:] for cells in columns], index_by_name)

    ids = columns[id_column]
    labels = np.full(len(dataset.names), None, object)
    for row, label in enumerate(_parse_labels(columns[label_column][start:], dataset, unlabelled), start):
        if label is None:
            continue
        if (name := ids[row]) not in index_by_name:
            is_numbered = dataset.names.dtype.kind in "iu"
            first = ", ".join(normalize_names(dataset.names[:3]))
            kind = "rows are numbered from 0" if is_numbered else f"ids are {first} and so on"
            hint = " If this is the header, name the columns id and label." if row == 0 and not any(header) else ""
            raise ValueError(f"{table.locate_row(row)} labels {name!r}, which is not in the data. Its {kind}.{hint}")
        if name_counts[name] > 1:
            raise ValueError(
                f"{table.locate_row(row)} labels {name!r}, and {name_counts[name]:,} rows of the data have that id."
            )
        if (earlier := labels[index_by_name[name]]) not in (None, label):
            raise ValueError(
                f"{table.locate_row(row)} labels {name!r} as {label!r}, and an earlier one as {earlier!r}."
            )
        labels[index_by_name[name]] = label
    return labels


def _find_items(names: Any, requested_names: set[str]) -> tuple[dict[str, int], Counter[str]]:
    """Return the index and the count of each requested name. Names on Dask workers are fetched in batches."""
    matches = []
    for start in range(0, len(names), _NAMES_PER_BATCH):
        keys = normalize_names(names[start : start + _NAMES_PER_BATCH])
        matches += [(key, item) for item, key in enumerate(keys, start) if key in requested_names]
    return dict(matches), Counter(key for key, _ in matches)


def _find_header(table: Table, columns: list[list[str]], index_by_name: dict[str, int]) -> tuple[list[str], int]:
    """Return the column names and the first row of labels. Both are text, so only the ids distinguish them."""
    if table.has_header:
        return table.headers, 0
    for row, cells in enumerate(zip(*columns, strict=True)):
        if sum(map(bool, cells)) < 2:  # a title
            continue
        # An unknown id must not pass for a header, so a header needs a word that says what it is.
        if any(map(is_label, cells)) and not any(cell in index_by_name and not is_id(cell) for cell in cells):
            return list(cells), row + 1
        if any(map(_is_item_header, cells)) and not any(cell in index_by_name for cell in cells):
            return list(cells), row + 1
        break
    return [""] * len(columns), 0


def _find_columns(header: list[str], columns: list[list[str]], index_by_name: dict[str, int]) -> tuple[int, int]:
    """Return the column of ids and that of labels."""
    filled = [j for j, cells in enumerate(columns) if any(cells) or header[j]]
    if len(filled) > 2:
        filled = [j for j in filled if any(columns[j]) and not (any(header) and is_saved_index(header[j]))]
    if len(filled) == 2:
        first, second = filled
        if is_id(header[first]) or is_label(header[second]):
            return first, second
        if is_id(header[second]) or is_label(header[first]):
            return second, first
        unknown_counts = [sum(cell not in index_by_name for cell in columns[j]) for j in filled]
        return (
            (second, first)
            if unknown_counts[1] == 0 and 2 * unknown_counts[0] > len(columns[first])
            else (first, second)
        )
    ids = [j for j in filled if is_id(header[j])] or [j for j in filled if _is_item_header(header[j])]
    ids = [j for j in ids if all(cell in index_by_name for cell in columns[j] if cell)] or ids
    labels = [j for j in filled if is_label(header[j])]
    if len(ids) == len(labels) == 1 and ids != labels:
        return ids[0], labels[0]
    raise ValueError(
        f"It has {format_count(len(filled), 'column')}. Give each item's id and its label: "
        "in two columns, or in the only ones named id and label."
    )


def _find_missing_markers(labels: dict[str, Any], lists_all_items: bool) -> set[str]:
    """Return the cells that mean unlabelled, among the keys of `labels`.

    NA among codes such as EU, or - beside +, may be a class. It is one if the table has another way to leave an item
    unlabelled: an empty cell, or no row.
    """
    # "None" and "missing" are valid names for a class.
    markers = {cell for cell in labels if is_missing(cell) and cell.casefold() not in ("none", "nil", "missing")}
    classes = {labels[cell] for cell in labels.keys() - markers}
    if classes not in ({"-1", "1"}, {"-1", "+1"}):
        markers |= {cell for cell in labels if labels[cell] == "-1"}
    resembles_classes = {"NA": all(name.isupper() and len(name) > 1 for name in classes), "-": "+" in classes}
    for marker, resembles in resembles_classes.items():
        if marker in markers and classes and (resembles or len(classes) == 1):
            if lists_all_items and "" not in labels:
                raise ValueError(
                    f"{marker!r} could be a class or mean unlabelled. "
                    f"Add `unlabelled=[{marker!r}]` for the second, "
                    "or `unlabelled=[]` if only empty cells are unlabelled."
                )
            markers.remove(marker)
    return markers


def _parse_labels(cells: Any, dataset: Dataset, unlabelled: Collection[str] | None) -> np.ndarray:
    """Convert cells to labels, with None for the markers of a missing label."""
    spellings = Counter(cells)
    notes = dataset.notes
    labels: dict[str, str | None] = dict(zip(spellings, normalize_names(spellings), strict=True))
    if all(re.fullmatch(r"-?\d+([.,]0+)?", cell) for cell in spellings if not is_missing(cell)):
        # pandas writes a column of whole numbers with gaps as 1.0
        labels = {cell: re.sub(r"[.,]0+$", "", cell) for cell in spellings}
    if unlabelled is None:
        markers = _find_missing_markers(labels, lists_all_items=len(cells) >= len(dataset.names))
    else:
        markers = {cell for cell in spellings if not cell or cell in unlabelled or labels[cell] in unlabelled}
    notes += [
        f"{format_count(spellings[cell], 'cell')} holding {cell!r} counted as unlabelled."
        for cell in sorted(markers)
        if cell
    ]
    labels |= dict.fromkeys(markers)
    # Red and red are one class, but a and A may well be two. The more frequent spelling is used for both.
    words = list(dict.fromkeys(word for cell, _ in spellings.most_common() if (word := labels[cell]) and len(word) > 2))
    while pair := find_similar_names(np.array(words, object)):
        notes.append(f"The label {pair[1]!r} was read as {pair[0]!r}.")
        labels = {cell: pair[0] if label == pair[1] else label for cell, label in labels.items()}
        words.remove(pair[1])
    return np.fromiter(map(labels.get, cells), object, len(cells))
