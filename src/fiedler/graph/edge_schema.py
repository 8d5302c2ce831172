"""The rule that finds the endpoints in a table of edges, and whether they name one set of nodes or two."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fiedler.backends.numbering import Numbering
from fiedler.graph.column_names import (
    find_endpoints,
    find_user_and_item,
    get_entity_words,
    is_strength,
    is_unnamed,
    words,
)
from fiedler.graph.edge_weights import select_weight

NAME_SAMPLE_ROWS = 100_000


class TableSample(NamedTuple):
    """A table's headers, a column's first `NAME_SAMPLE_ROWS` cells as text, and its numbers for `select_weight`."""

    headers: list[str]
    get_texts: Callable[[int], Sequence[str]]
    get_numbers: Callable[[int], np.ndarray | None]

    def share_names(self, first: int, second: int) -> bool:
        """Whether two columns draw on the same names, as the endpoints of edges do."""
        first_names, second_names = (set(self.get_texts(column)) - {""} for column in (first, second))
        return 10 * len(first_names & second_names) > min(len(first_names), len(second_names))


class Sides(NamedTuple):
    """The two sets of nodes in a bipartite list of edges.

    With `is_prefixed`, a node's name starts with the title of its side. Without it, a name that turns up on both
    sides is one node if `may_merge`, and otherwise an error.
    """

    titles: tuple[str, str]
    is_prefixed: bool
    may_merge: bool = False

    def split_nodes(self, endpoints: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The endpoints (2 x m) and prefixed names of a graph in which no node is both a source and a target."""
        numbering = Numbering()
        endpoints = numbering.add(endpoints[0], endpoints[1] + len(names))
        sides, indices = np.divmod(numbering.names, len(names))
        prefixed = (
            f"{self.titles[side]} {name}" for side, name in zip(sides.tolist(), names[indices].tolist(), strict=True)
        )
        return endpoints, np.fromiter(prefixed, object, len(sides))

    def label_nodes(self, masks: np.ndarray) -> np.ndarray | None:
        """Each node's side, given the result of `mark_endpoints`. None if the list is not bipartite after all."""
        if not masks.all(axis=0).any():
            return np.array(self.titles, object)[masks[1].astype(int)]
        if not self.may_merge:
            raise _shared_ids_error(self.titles)
        return None


def mark_endpoints(batches: Iterable[np.ndarray], n_nodes: int) -> np.ndarray:
    """Which nodes are a source and which a target (2 x n), in batches of endpoints (2 x m)."""
    masks = np.zeros((2, n_nodes), bool)
    for sources, targets in batches:
        masks[0][sources] = masks[1][targets] = True
    return masks


def select_endpoints(sample: TableSample, columns: list[int]) -> list[int]:
    """The source and the target among `columns`: by name, or else the first two that are not an id or a weight."""
    headers = [sample.headers[column] for column in columns]
    if pair := find_endpoints(headers) or find_user_and_item(headers):
        return [columns[index] for index in pair]
    if len(columns) < 2:
        raise ValueError("An edge list needs two columns, separated by commas, semicolons, tabs or spaces.")
    if len(columns) == 2:
        return columns
    if is_strength(headers[0]) or is_strength(headers[1]):
        return [columns[index] for index in np.argsort(list(map(is_strength, headers)), kind="stable")[:2]]
    first, second, third = columns[:3]
    if words(headers[0]) in (["id"], ["edge", "id"], ["index"]):
        edge_ids = sample.get_texts(first)
        if len(set(edge_ids)) == len(edge_ids) and sample.share_names(second, third):
            return [second, third]
    is_text = [sample.get_numbers(column) is None for column in columns]
    if is_text[1] and is_text[2]:
        if sample.share_names(first, third) and not sample.share_names(first, second):
            endpoints = [first, third]  # around a relation, as in `a knows b`
        elif is_unnamed(headers[1]) and not sample.share_names(first, second):
            raise _unclear_endpoints_error()
        else:
            endpoints = [first, second]
        other_columns = [
            column for column, text in zip(columns, is_text, strict=True) if text and column not in endpoints
        ]
        if any(
            is_unnamed(sample.headers[column]) and sample.share_names(endpoints[1], column) for column in other_columns
        ):
            raise _unclear_endpoints_error()  # as in an adjacency list
        return endpoints
    if not is_text[0] and not is_text[2] and _starts_with_time(sample, first, second, third):
        raise _unclear_endpoints_error()
    return [first, second]


def select_weight_column(sample: TableSample, columns: list[int], weight: str | None) -> list[int]:
    """The weight among `columns`, as a list of one column or none."""
    headers = [sample.headers[column] for column in columns]
    index = select_weight(headers, lambda index: sample.get_numbers(columns[index]), weight)
    return [] if index is None else [columns[index]]


def find_sides(sample: TableSample, endpoints: Sequence[int], bipartite: bool | None) -> Sides | None:
    """The two sides, if `bipartite` or the headers name two kinds of node. None for one set of nodes."""
    source, target = (sample.headers[column] for column in endpoints)
    if bipartite is not None:
        titles = ("row", "column") if is_unnamed(source) or source == target else (source, target)
        return Sides(titles, is_prefixed=True) if bipartite else None
    source_kind, target_kind = set(get_entity_words(source)), set(get_entity_words(target))
    if not source_kind or not target_kind or source_kind & target_kind or find_endpoints([source, target]):
        return None
    source_names, target_names = (set(sample.get_texts(column)) for column in endpoints)
    has_shared_names = not source_names.isdisjoint(target_names)
    if find_user_and_item([source, target]):
        return Sides((source, target), is_prefixed=has_shared_names)
    # Equal text in two columns is one node. Equal numbers may come from two independent counters.
    is_numbered = all(map(str.isdecimal, source_names | target_names))
    if has_shared_names and is_numbered:
        raise _shared_ids_error((source, target))
    return None if has_shared_names else Sides((source, target), is_prefixed=False, may_merge=not is_numbered)


def _starts_with_time(sample: TableSample, first: int, second: int, third: int) -> bool:
    """Whether rows may be `time source target`: the second column shares more names with the third than the first."""
    numbers = sample.get_numbers(first)
    if (
        numbers is None
        or (np.diff(numbers) < 0).any()
        or not all(is_unnamed(sample.headers[j]) for j in (first, third))
    ):
        return False
    times, sources, targets = (set(sample.get_texts(column)) for column in (first, second, third))
    return len(sources) > 9 and len(sources & targets) > len(sources | targets) / 2 > len(sources & times)


def _unclear_endpoints_error() -> ValueError:
    return ValueError(
        "It is unclear which columns are the source and the target. Name them with --columns SOURCE,TARGET."
    )


def _shared_ids_error(titles: tuple[str, str]) -> ValueError:
    return ValueError(
        f"{titles[0]!r} and {titles[1]!r} hold some of the same ids. Give --bipartite (bipartite=True) if those are "
        "different nodes, or --no-bipartite (bipartite=False) if they are the same."
    )
