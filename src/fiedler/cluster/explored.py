"""What local clustering knows of a graph: all of it, or the nodes that it has asked about."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from fiedler.backends import SMALL_ROWS
from fiedler.backends.cpu.push import Rows, State
from fiedler.graph.graph import Graph


def blank_state(n: int) -> State:
    return np.zeros(n), np.zeros(n), np.zeros(n, np.uint8), np.zeros(n, np.uint32), np.zeros(n + 1, np.uint32)


class WholeGraph:
    """A `Graph`'s rows, with a state that is wiped and used again, so that a search costs nothing for other nodes."""

    n_asked = 0
    spent = False

    def __init__(self, graph: Graph) -> None:
        weights, n = graph.adjacency, graph.n_nodes
        starts = weights.indptr.view(np.uint32)
        self.rows: Rows = (starts[:-1], starts[1:], weights.indices.view(np.uint32), weights.data, graph.degrees)
        self.state, self.names, self.volume = blank_state(n), graph.names, float(graph.degrees.sum())
        self.is_large = n > SMALL_ROWS

    def number(self, name: Any) -> int:
        if isinstance(name, (int, np.integer)) and 0 <= name < len(self.names) and self.names.item(name) == name:
            return int(name)
        if name not in self._numbers:
            hint = f" Its names are text: try {str(name)!r}." if str(name) in self._numbers else ""
            raise ValueError(f"The graph has no node named {name!r}.{hint}")
        return self._numbers[name]

    def names_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.names[nodes]

    def learn(self, n_touched: int, epsilon: float) -> bool:
        return False

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return dict(zip(self.names.tolist(), range(len(self.names)), strict=True))


class AskedGraph:
    """The rows that `neighbors` has given. Until a node is asked about, its degree is infinite: it is never pushed."""

    def __init__(self, neighbors: Callable[[Any], Any], budget: int) -> None:
        self._neighbors, self._budget = neighbors, budget
        self._numbers: dict[Any, int] = {}
        self._n_entries = self.n_asked = 0
        self._asked_volume, self._known_weights = 0.0, np.zeros(0)
        nothing = np.zeros(0, np.uint32)
        self.rows: Rows = (nothing, nothing, nothing, np.zeros(0), np.zeros(0))
        self.state, self.spent = blank_state(0), False

    @property
    def is_large(self) -> bool:
        return self.n_asked > SMALL_ROWS

    @property
    def volume(self) -> float:
        """The graph's, if every node met has been asked about. Each that has not counts as an average one.

        If they are many, the graph is taken to go on well beyond them.
        """
        met = len(self._numbers) / self.n_asked
        return self._asked_volume * met * (2 if met > 1.1 else 1)

    def number(self, name: Any) -> int:
        """A seed's number. Asks about it."""
        node = self._numbers.setdefault(name, len(self._numbers))
        if node >= len(self.rows[4]) or self.rows[4][node] == np.inf:
            self._ask([node], [name])
        return node

    def names_of(self, nodes: np.ndarray) -> np.ndarray:
        return np.fromiter(self._numbers, object, len(self._numbers))[nodes]

    def learn(self, n_touched: int, epsilon: float) -> bool:
        """Ask about the nodes that may be due for a push, the likeliest first. Returns whether there were any."""
        touched = self.state[3][:n_touched]
        unasked = touched[self.rows[4][touched] == np.inf]
        # A node's degree is at least the weight of the edges to it that are known.
        pressure = np.abs(self.state[1][unasked]) / self._known_weights[unasked]
        due = unasked[np.argsort(-pressure, kind="stable")[: np.count_nonzero(pressure > epsilon)]]
        left = self._budget - self.n_asked
        self.spent |= len(due) > left
        # Half of what is left at a time, since the answers may show better uses for the rest.
        if len(due := due[: (left + 1) // 2]):
            self._ask(due.tolist(), self.names_of(due))
        return len(due) > 0

    def _ask(self, nodes: list[int], names: Iterable[Any]) -> None:
        numbers, columns, lengths = self._numbers, [], []
        weights: list[float] = []
        for name in names:
            links = _links(name, self._neighbors(name))
            columns += [numbers.setdefault(other, len(numbers)) for other in links]
            weights += links.values()
            lengths.append(len(links))
        first, self._n_entries = self._n_entries, self._n_entries + len(columns)
        self._make_room()
        starts, ends, all_columns, all_weights, degrees = self.rows
        ends[nodes] = first + np.cumsum(lengths)
        starts[nodes] = ends[nodes] - lengths
        all_columns[first : self._n_entries], all_weights[first : self._n_entries] = columns, weights
        added = np.s_[first : self._n_entries]
        degrees[nodes] = np.bincount(np.repeat(np.arange(len(nodes)), lengths), all_weights[added], len(nodes))
        np.add.at(self._known_weights, all_columns[added], all_weights[added])
        if len(lopsided := np.flatnonzero(self._known_weights[: len(numbers)] > 1.001 * degrees[: len(numbers)])):
            raise ValueError(
                f"Node {self.names_of(lopsided)[0]!r} lists less weight than its neighbours list for it. "
                "The function must give each edge from both of its ends, with the same weight."
            )
        self._asked_volume += float(all_weights[added].sum())
        self.n_asked += len(nodes)

    def _make_room(self) -> None:
        n, (starts, ends, columns, weights, degrees) = len(self._numbers), self.rows
        if self._n_entries > len(columns):
            columns, weights = (_grown(part, self._n_entries) for part in (columns, weights))
        if n > len(starts):
            starts, ends, self._known_weights = (_grown(part, n) for part in (starts, ends, self._known_weights))
            degrees = _grown(degrees, n, np.inf)
            ranks, residuals, marks, touched = (_grown(part, n) for part in self.state[:4])
            self.state = ranks, residuals, marks, touched, np.zeros(len(ranks) + 1, np.uint32)
        self.rows = starts, ends, columns, weights, degrees


def _grown(array: np.ndarray, needed: int, fill: float = 0) -> np.ndarray:
    return np.append(array, np.full(2 * needed - len(array), fill, array.dtype))


def _links(name: Any, answer: Any) -> dict[Any, float]:
    """An answer as the weight of each neighbour, without the node itself and edges of weight 0."""
    if isinstance(answer, str) or not isinstance(answer, Iterable):
        raise TypeError(f"For {name!r} the function gave {answer!r}. It must list neighbours, or map them to weights.")
    if isinstance(answer, Mapping):
        # NetworkX maps each neighbour to the edge's attributes.
        links = {other: w.get("weight", 1.0) if isinstance(w, dict) else w for other, w in answer.items()}
        for other, weight in list(links.items()):
            if not (isinstance(weight, float | int | Real) and 0 <= float(weight) < np.inf):
                raise ValueError(f"The edge from {name!r} to {other!r} has weight {weight!r}. Give a number from 0 up.")
            if weight == 0:
                del links[other]
    else:
        links = dict.fromkeys(answer.tolist() if isinstance(answer, np.ndarray) else answer, 1.0)
        first = next(iter(links), None)
        if isinstance(first, tuple) and len(first) == 2 and not isinstance(name, tuple) and isinstance(first[1], Real):
            return _links(name, dict(links.keys()))
    links.pop(name, None)
    return links
