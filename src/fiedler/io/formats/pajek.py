"""Pajek networks and project files.

NetworkX's reader drops the list forms and unreadable weights in silence, and merges equal labels.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fiedler.io.assembly import build_graph, check_node_count, make_one_based_names
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.tables.layout import Row, split_rows
from fiedler.io.tables.node_names import choose_names

# The objects of a project file that are not networks. Each has a *Vertices line of its own.
_OTHER_OBJECTS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")
# What may follow an edge's endpoints in place of a weight: a drawing parameter, or time intervals.
_EDGE_PARAMETER = re.compile(r"[wcpsal]|ap|l[prca]|lphi|fos|font|[hak][12]|\[.*", re.IGNORECASE)


@dataclass
class _Network:
    """The sections read so far. `n_rows` is the size of the first mode of a two-mode network, and otherwise 0."""

    n_nodes: int = 0
    n_rows: int = 0
    labels: dict[int, str] = field(default_factory=dict)
    edges: list[tuple[int, int, float, bool]] = field(default_factory=list)
    matrices: list[list[float]] = field(default_factory=list)

    def start_section(self, section: str, cells: list[str]) -> None:
        if section == "*vertices":
            self.n_nodes = int(cells[1])
            self.n_rows = int(cells[2]) if "".join(cells[2:3]).isdecimal() else 0
        elif section == "*matrix":
            self.matrices.append([])

    def add_line(self, section: str, cells: list[str]) -> None:
        if cells[0].endswith(":") and section != "*vertices":  # the number of a relation
            cells = cells[1:]
        if section == "*vertices":
            self.labels[int(cells[0])] = cells[min(1, len(cells) - 1)]
        elif section in ("*edges", "*arcs"):
            weight = 1.0 if len(cells) == 2 or _EDGE_PARAMETER.fullmatch(cells[2]) else float(cells[2])
            self.edges.append((int(cells[0]), int(cells[1]), weight, section == "*arcs"))
        elif section in ("*edgeslist", "*arcslist"):
            self.edges += [(int(cells[0]), int(cell), 1.0, section == "*arcslist") for cell in cells[1:]]
        elif section == "*matrix":
            self.matrices[-1] += map(float, cells)
        elif self.n_nodes and section != "*description":
            raise ValueError

    def get_edges(self) -> np.ndarray:
        """Return rows of source, target, weight and whether it is an arc. A matrix row may span several lines."""
        blocks = [np.array(self.edges, float).reshape(-1, 4)]
        n_rows = self.n_rows or self.n_nodes
        n_columns = self.n_nodes - self.n_rows
        for entries in filter(None, self.matrices):
            if len(entries) != n_rows * n_columns:
                raise ValueError(f"*Matrix has {len(entries):,} entries, but needs {n_rows:,} x {n_columns:,}.")
            matrix = np.reshape(entries, (n_rows, n_columns))
            rows, columns = matrix.nonzero()
            is_arc = np.full(len(rows), not self.n_rows)
            blocks.append(np.column_stack([rows + 1, columns + 1 + self.n_rows, matrix[rows, columns], is_arc]))
        return np.concatenate(blocks)


def read_pajek(text: str, options: ReadOptions) -> Dataset:
    """Read `*Vertices`, and then any of `*Edges`, `*Arcs`, their list forms and `*Matrix`."""
    parsed = _Network()
    section = ""
    for line, cells in _get_network_rows(text):
        try:
            if cells[0].startswith("*"):
                section = cells[0].lower().partition(":")[0]
                parsed.start_section(section, cells)
            else:
                parsed.add_line(section, cells)
        except (ValueError, IndexError):
            raise ValueError(f"Line {line} does not belong under Pajek's {section}: {' '.join(cells)[:60]}") from None
    if not (n_nodes := parsed.n_nodes):
        raise ValueError("A Pajek file starts with *Vertices and a count. For an edge list, add `format='edges'`.")
    edges = parsed.get_edges()
    check_node_count(n_nodes, len(edges) + len(parsed.labels))
    endpoints = edges[:, :2].T
    if (invalid := endpoints[(endpoints < 1) | (endpoints > n_nodes)]).size:
        raise ValueError(f"An edge names vertex {invalid[0]:.0f}, but vertices go from 1 to {n_nodes:,}.")
    ids = make_one_based_names(n_nodes).tolist()
    names = choose_names([parsed.labels.get(number, name) for number, name in enumerate(ids, 1)], ids)
    sources, targets = endpoints.astype(np.int64) - 1
    dataset = build_graph(sources, targets, edges[:, 2], names, options, is_arc=edges[:, 3] == 1)
    if parsed.n_rows:
        dataset.sides = np.where(np.arange(n_nodes) < parsed.n_rows, "row", "column").astype(object)
    return dataset


def _get_network_rows(text: str) -> Iterator[Row]:
    """Return the lines of the file's one network, without comments and a project's other objects."""
    is_network = True
    has_vertices = False
    for row in split_rows(re.sub(r"(?m)^[ \t]*%.*", "", text).split("\n"), " "):
        keyword = row.cells[0].lower()
        if keyword == "*network" or keyword in _OTHER_OBJECTS:
            is_network = keyword == "*network"
        elif is_network:
            if keyword == "*vertices" and has_vertices:
                raise ValueError(f"Line {row.line} starts a second network. Save the one to read as a .net file.")
            has_vertices |= keyword == "*vertices"
            yield row
