"""Decide whether a table holds points, edges or an adjacency matrix, and read it as that."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from fiedler.graph.column_names import find_endpoints, find_user_and_item, is_id, is_unnamed, words
from fiedler.io.assembly import build_graph_from_matrix
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.matrices import could_be_adjacency
from fiedler.io.messages import format_list, make_ambiguity_error
from fiedler.io.tables.cells import holds_fractions, holds_integers, holds_numbers
from fiedler.io.tables.edges import get_declared_kind, read_edge_table
from fiedler.io.tables.headers import may_be_id
from fiedler.io.tables.numerals import looks_numeric
from fiedler.io.tables.points import read_point_table
from fiedler.io.tables.table import Table


def interpret_table(table: Table, options: ReadOptions, kind: str | None) -> Dataset:
    """Read a table as points or as a graph. `kind` decides, or else the content does."""
    dataset = select_reader(table, options, kind)(table, options)
    dataset.notes[:0] = table.notes
    dataset.table = None if dataset.is_graph else table
    return dataset


def select_reader(table: Table, options: ReadOptions, kind: str | None) -> Callable[[Table, ReadOptions], Dataset]:
    """Return the function that reads this table: as points, edges or an adjacency matrix."""
    if not any(map(any, table.sample)):
        raise ValueError("There are no rows in it.")
    if kind == "points" or (kind is None and (options.standardize or options.id_column)):
        return read_point_table
    if not options.columns and (sides := _find_adjacency_names(table)):
        # pandas numbers both sides of any square table.
        is_numbered = kind is None and holds_integers(sides[0].tolist())
        if is_numbered and not could_be_adjacency(np.column_stack(table.read_plain_numbers(sides[1]))):
            raise make_ambiguity_error("it is a square table with numbered sides")
        return partial(_read_adjacency_table, *sides)
    if not (kind or _holds_edges(table, options)):
        return read_point_table
    if not options.columns and (matrix := _read_square_matrix(table)) is not None:
        return partial(_read_adjacency_matrix, matrix, _get_matrix_names(table, len(matrix)))
    return read_edge_table


def _find_adjacency_names(table: Table) -> tuple[np.ndarray, list[int]] | None:
    """Return the row names and the column of each, if the column names recur as row names."""
    headers = {header.casefold() for header in table.headers}
    for name_column, cells in enumerate(table.sample if table.has_header and len(headers) > 2 else []):
        if name_column and all(map(looks_numeric, cells[:5])):
            continue
        if 2 * len(headers.intersection(map(str.casefold, cells))) <= len(cells):
            continue
        [names] = table.read_texts([name_column])
        matrix_columns = [j for j, cells in enumerate(table.sample) if j != name_column and table.headers[j]]
        matrix_columns = [
            j for j in matrix_columns if holds_numbers(table.sample[j][:9]) or not any(table.sample[j][:9])
        ]
        for key in (str, str.casefold):
            row_names = Counter(map(key, names))
            column_names = Counter(key(table.headers[j]) for j in matrix_columns)
            if row_names == column_names and len(row_names) == len(names):
                position = {key(table.headers[j]): j for j in matrix_columns}
                return names, [position[key(name)] for name in names]
        if 2 * len(row_names & column_names) > max(len(row_names), len(column_names)):
            unmatched = sorted((row_names - column_names) + (column_names - row_names)) or [
                row_names.most_common(1)[0][0]
            ]
            listed = format_list(list(map(repr, unmatched)))
            raise ValueError(f"An adjacency table has each name once on each side, but not so: {listed}.")
    return None


def _read_adjacency_table(names: np.ndarray, columns: list[int], table: Table, options: ReadOptions) -> Dataset:
    matrix = np.column_stack(table.read_numbers(columns, blank=0.0))
    # A table that is typed in often has only one triangle.
    if not options.directed and not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any()):
        matrix = matrix + matrix.T
    return _read_adjacency_matrix(matrix, names, table, options)


def _read_adjacency_matrix(matrix: np.ndarray, names: np.ndarray, _table: Table, options: ReadOptions) -> Dataset:
    if options.kind is None and _looks_like_distances(matrix):
        raise ValueError(
            "It looks like a table of distances, but a larger entry is read as a stronger link. "
            "Convert it to similarities, or add `kind='graph'` if it holds those."
        )
    dataset = build_graph_from_matrix(matrix, names, options)
    dataset.notes.append("Read as an adjacency table: a larger entry is a stronger link.")
    return dataset


def _looks_like_distances(matrix: np.ndarray) -> bool:
    """Return whether only the diagonal is 0, and unequal entries keep the triangle inequality up to 10%."""
    head = matrix[:100, :100]
    entries = head[~np.eye(len(head), dtype=bool)]
    if len(head) < 5 or head.diagonal().any() or not 0 < entries.min() < entries.max():
        return False
    return bool((head[:, None, :] <= 1.1 * (head[:, :, None] + head[None, :, :])).all())


def _get_matrix_names(table: Table, n_nodes: int) -> np.ndarray:
    """Return the node names of a square table whose two sides differ: the column names, else the saved row names."""
    headers = [table.headers[column] for column in table.content_columns]
    index_columns = [j for j, cells in enumerate(table.sample) if any(cells) and j not in table.content_columns]
    candidates = [] if all(map(is_unnamed, headers)) else [np.array(headers, object)]
    candidates += table.read_texts(index_columns[:1])
    return next((names for names in candidates if len(set(names) - {""}) == n_nodes), np.arange(n_nodes))


def _read_square_matrix(table: Table) -> np.ndarray | None:
    """Return the table's numbers if they form a square matrix that is not a short edge list."""
    columns = table.content_columns
    width = len(columns)
    if width < 3 or len(table.sample[0]) < min(width, 100) or find_endpoints(table.headers):
        return None
    if not table.has_rows(width) or not all(holds_numbers(table.sample[column][:5]) for column in columns):
        return None
    plain_numbers = table.read_plain_numbers(columns)
    if width <= 4 and not could_be_adjacency(np.column_stack(plain_numbers)):
        return None
    return np.column_stack(table.read_numbers(columns, plain_numbers))


def _lists_users_and_items(table: Table, columns: list[int], numeric: set[int]) -> bool:
    """Return whether users and items both repeat, with at most a weight and a time beside them."""
    endpoints = find_user_and_item(table.headers)
    if not endpoints or not set(endpoints) <= set(columns) or len(numeric - set(endpoints)) > 2:
        return False
    return all(len(set(cells)) < len(cells) for cells in map(table.get_sample().get_texts, endpoints))


def _holds_edges(table: Table, options: ReadOptions) -> bool:
    """Return whether the rows are edges rather than points. Raises where they could be either."""
    if get_declared_kind(table):
        return True
    sample = table.sample
    share_names = table.get_sample().share_names
    columns = [table.find_column(name) for name in options.columns] or table.content_columns
    numeric = {column for column in columns if holds_numbers(sample[column])}
    if (endpoints := find_endpoints(table.headers)) and set(endpoints) <= set(columns):
        has_fractions = any(endpoint in numeric and holds_fractions(sample[endpoint]) for endpoint in endpoints)
        if has_fractions or (len(numeric - set(endpoints)) > 2 and not share_names(*endpoints)):
            titles = format_list([table.headers[endpoint] for endpoint in endpoints])
            raise make_ambiguity_error(f"{titles} are named like nodes but do not look so")
        return True
    if _lists_users_and_items(table, columns, numeric):
        return True
    if not options.columns and (matrix := _read_square_matrix(table)) is not None and could_be_adjacency(matrix):
        raise make_ambiguity_error("it is a square table that could be an adjacency matrix")
    if len(columns) < 2:
        return False

    pair = columns[:2]
    first, second = (sample[column] for column in pair)
    headers = [table.headers[column] for column in pair]
    if is_id(headers[0]) and not is_id(headers[1]) and len(set(first)) == len(first):
        return False
    if holds_integers(first + second):
        if len(columns) > 4 or words(headers[0])[:1] == ["x"]:
            return False
        if not table.has_header or all(is_id(name) or may_be_id(name) for name in headers) or share_names(*pair):
            raise make_ambiguity_error("its first two columns are whole numbers, which may be node ids")
        return False
    if any(column in numeric and holds_fractions(sample[column]) for column in pair) or all(
        map(looks_numeric, first + second)
    ):
        return False
    if len(columns) <= 3 and share_names(*pair):
        if numeric.issuperset(pair):
            raise make_ambiguity_error("its first two columns share values, which may be node names")
        return True
    if numeric.intersection(pair):
        return False
    if len(numeric) == 1 or (numeric and share_names(*pair)):
        raise make_ambiguity_error("its first two columns are text, which may be node names")
    return not numeric
