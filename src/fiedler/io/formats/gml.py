"""The Graph Modelling Language.

NetworkX's parser reads 1e-05, which igraph writes, as 1, and refuses the repeated edges of well-known files.
"""

import html
import re
from typing import Any

from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.formats.attributed import AttributedGraph

# A comment, the end of a list, a key with its value, or anything else, which is an error.
_TOKEN = re.compile(r"""#.*|(\])|([A-Za-z_][\w.-]*+)(?:\s|#.*)*+(\[|"[^"]*"|[^\s\[\]"]+)|(\S)""")
_ENTITY = re.compile(r"&#?\w+;")

Pairs = list[tuple[str, Any]]


def read_gml(text: str, options: ReadOptions) -> Dataset:
    """Read a GML file that holds one graph."""
    graphs = [value for key, value in _parse(text) if key.lower() == "graph" and isinstance(value, list)]
    if len(graphs) != 1:
        raise _make_syntax_error(f"it has {len(graphs)} graphs, and needs one")
    graph = AttributedGraph()
    is_directed = ("directed", "1") in graphs[0]
    for key, pairs in graphs[0]:
        if key == "node":
            attributes = _get_attributes(pairs, "id")
            graph.add_node(attributes.pop("id"), attributes)
        elif key == "edge":
            attributes = _get_attributes(pairs, "source", "target")
            is_arc = attributes.pop("directed", "1" if is_directed else "0") == "1"
            graph.add_edge(attributes.pop("source"), attributes.pop("target"), attributes, is_arc=is_arc)
    return graph.to_dataset(options)


def _parse(text: str) -> Pairs:
    """Return the (key, value) pairs at the top level. A value is text, or a list of pairs."""
    stack: list[Pairs] = [[]]
    for match in _TOKEN.finditer(text):
        list_end, key, value, unexpected = match.groups()
        if unexpected or (list_end and len(stack) == 1):
            line = text.count("\n", 0, match.start()) + 1
            raise _make_syntax_error(f"line {line} has {match[0]!r} where a key and its value belong")
        if list_end:
            stack.pop()
        elif value == "[":
            pairs: Pairs = []
            stack[-1].append((key, pairs))
            stack.append(pairs)
        elif key:
            stack[-1].append((key, _ENTITY.sub(lambda entity: html.unescape(entity[0]), value.strip('"'))))
    if len(stack) > 1:
        raise _make_syntax_error("a list is never closed")
    return stack[0]


def _get_attributes(pairs: Pairs | str, *required_keys: str) -> dict[str, Any]:
    attributes = dict(pairs) if isinstance(pairs, list) else {}
    for key in required_keys:
        if not isinstance(attributes.get(key), str):
            raise _make_syntax_error(f"a node or edge has no {key}")
    return attributes


def _make_syntax_error(problem: str) -> ValueError:
    return ValueError(f"This could not be read as GML: {problem}.")
