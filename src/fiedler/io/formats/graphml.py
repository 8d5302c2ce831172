"""GraphML.

NetworkX's reader skips nested graphs and the defaults of keys for all elements, and refuses mixed directions.
"""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.errors import convert_parser_errors
from fiedler.io.formats.attributed import AttributedGraph


class _Keys:
    """The attributes that a document declares for its nodes or for its edges, and their defaults."""

    def __init__(self, root: Element, domain: str) -> None:
        keys = [key for key in root.iterfind("{*}key") if key.get("for", "all") in (domain, "all")]
        self._names = {key.get("id"): key.get("attr.name", key.get("id", "")) for key in keys}
        defaults = {self._names[key.get("id")]: key.findtext("{*}default") for key in keys}
        self._defaults = {name: text.strip() for name, text in defaults.items() if text}

    def get_attributes(self, element: Element) -> dict[str, Any]:
        attributes = dict(self._defaults)
        for data in element:
            if not data.tag.endswith("data"):
                continue
            if len(data):  # yEd's drawing of the element
                if label := data.findtext(".//{*}NodeLabel", "").strip():
                    attributes.setdefault("label", label)
            elif text := (data.text or "").strip():
                attributes[self._names.get(data.get("key"), data.get("key", ""))] = text
        return attributes


def read_graphml(content: bytes, options: ReadOptions) -> Dataset:
    """Read a GraphML file. Nested graphs are flattened, and a node that contains one stays a node."""
    with convert_parser_errors("GraphML"):
        root = ElementTree.fromstring(content.lstrip())
    if (graph_count := len(root.findall("{*}graph"))) != 1:
        raise ValueError(f"It has {graph_count} top-level graphs, and a GraphML file is read only if it has one.")
    if root.find(".//{*}hyperedge") is not None:
        raise ValueError("It has hyperedges, which are not read. Replace each with edges between its nodes.")
    graph = AttributedGraph()
    node_keys = _Keys(root, "node")
    edge_keys = _Keys(root, "edge")
    for node in root.iterfind(".//{*}graph/{*}node"):
        graph.add_node(_get_required(node, "id"), node_keys.get_attributes(node))
    for subgraph in root.iterfind(".//{*}graph"):
        directed_by_default = "true" if subgraph.get("edgedefault") == "directed" else "false"
        for edge in subgraph.iterfind("{*}edge"):
            source = _get_required(edge, "source")
            target = _get_required(edge, "target")
            is_arc = edge.get("directed", directed_by_default) in ("true", "1")
            graph.add_edge(source, target, edge_keys.get_attributes(edge), is_arc=is_arc)
            # Scripts often declare no nodes.
            graph.nodes.setdefault(source, {})
            graph.nodes.setdefault(target, {})
    return graph.to_dataset(options)


def _get_required(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        raise ValueError(f"A node or edge has no {name} attribute.")
    return value
