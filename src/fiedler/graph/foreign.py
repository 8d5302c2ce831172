"""Read the graphs of NetworkX, igraph and PyTorch Geometric, without importing any of them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.graph.adjacency import from_edges
from fiedler.graph.edge_lists import EdgeList
from fiedler.graph.edge_weights import get_attribute_weights, get_record_weights


def is_foreign_graph(data: Any) -> bool:
    return _library(data) is not None


def to_matrix(graph: Any, weight: str | None = "auto") -> tuple[sp.csr_array, Any]:
    """The adjacency matrix, in which parallel edges add up, and the node names if there are any."""
    edges, n_nodes, one_entry_per_edge = _READERS[_library(graph) or ""](graph, weight)
    arcs = from_edges(edges.sources, edges.targets, edges.weights, n_nodes, edges.names, directed=True)
    return (arcs + arcs.T if one_entry_per_edge else arcs), edges.names


def _library(data: Any) -> str | None:
    for kind in type(data).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in _READERS and kind.__name__ in ("Graph", "Data"):
            return package
    return None


def _from_networkx(graph: Any, weight: str | None) -> tuple[EdgeList, int, bool]:
    indices = {node: index for index, node in enumerate(graph)}
    sources, targets, attributes = [], [], []
    for source, target, edge_attributes in graph.edges(data=True):
        sources.append(indices[source])
        targets.append(indices[target])
        attributes.append(edge_attributes)
    _, weights = get_record_weights(attributes, weight)
    edges = EdgeList(
        np.array(sources, np.int64), np.array(targets, np.int64), weights, np.fromiter(graph, object, len(graph))
    )
    return edges, len(graph), not graph.is_directed()


def _from_igraph(graph: Any, weight: str | None) -> tuple[EdgeList, int, bool]:
    ends = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2)
    _, weights = get_attribute_weights(graph.es.attributes(), graph.es.get_attribute_values, weight)
    names = graph.vs["name"] if graph.is_named() else None
    return EdgeList(ends[:, 0], ends[:, 1], weights, names), graph.vcount(), not graph.is_directed()


def _from_pyg(data: Any, weight: str | None) -> tuple[EdgeList, int, bool]:
    if data.edge_index is None:
        raise ValueError("This PyTorch Geometric Data has no edge_index. To use its points, pass data.x.")
    sources, targets = data.edge_index.cpu().numpy()
    tensor = data.edge_weight if weight == "auto" else None if weight is None else data[weight]
    weights = None if tensor is None else tensor.detach().cpu().numpy().ravel()
    return EdgeList(sources, targets, weights, None), data.num_nodes, False


_READERS = {"networkx": _from_networkx, "igraph": _from_igraph, "torch_geometric": _from_pyg}
