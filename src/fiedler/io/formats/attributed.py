"""A graph from nodes and edges that carry attributes, as in GML and GraphML."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fiedler.graph.edge_weights import get_record_weights
from fiedler.io.assembly import build_graph
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.messages import format_list
from fiedler.io.tables.node_names import choose_names


@dataclass
class AttributedGraph:
    """The attributes of each node by its id, and each edge's endpoints, direction and attributes."""

    nodes: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    endpoints: list[tuple[str, str]] = field(default_factory=list)
    is_arc: list[bool] = field(default_factory=list)
    edge_attributes: list[dict[str, Any]] = field(default_factory=list)

    def add_node(self, node_id: str, attributes: Mapping[str, Any]) -> None:
        """Add a node, whose id must be new."""
        if node_id in self.nodes:
            raise ValueError(f"Two nodes have the id {node_id!r}.")
        self.nodes[node_id] = {key.lower(): value for key, value in attributes.items()}

    def add_edge(self, source: str, target: str, attributes: dict[str, Any], *, is_arc: bool) -> None:
        """Add an edge. Its endpoints may be declared later."""
        self.endpoints.append((source, target))
        self.is_arc.append(is_arc)
        self.edge_attributes.append(attributes)

    def to_dataset(self, options: ReadOptions) -> Dataset:
        """Select the weight attribute, and build the graph."""
        if not self.nodes:
            raise ValueError("There are no nodes in it.")
        indices = {node_id: index for index, node_id in enumerate(self.nodes)}
        try:
            endpoints = np.array([(indices[source], indices[target]) for source, target in self.endpoints], np.int64)
        except KeyError as error:
            raise ValueError(f"An edge names the node {error.args[0]!r}, which is not declared.") from None
        for attributes in self.edge_attributes:
            for key in options.ignore:
                attributes.pop(key, None)
        weight_key, weights = get_record_weights(self.edge_attributes, options.weight)
        sources, targets = endpoints.reshape(-1, 2).T
        dataset = build_graph(sources, targets, weights, self._get_names(), options, is_arc=np.array(self.is_arc, bool))
        if weight_key is not None:
            dataset.notes.append(f"Weights are the edge attribute {weight_key!r}.")
        if unused := sorted(set().union(*self.edge_attributes) - {weight_key}):
            dataset.notes.append(f"Not used: {format_list(unused)}.")
        return dataset

    def _get_names(self) -> np.ndarray:
        """Return the ids, or the name attributes if the ids are generated numbers."""
        ids = list(self.nodes)
        if not all(re.fullmatch(r"n?\d+(::n\d+)*", node_id) for node_id in ids):
            return np.array(ids, object)
        return choose_names([str(node.get("name", node.get("label", ""))) for node in self.nodes.values()], ids)
