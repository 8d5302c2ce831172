"""Write a graph and its node attributes as GraphML."""

__lazy_modules__ = ["xml.sax.saxutils"]

import re
from typing import Any, TextIO
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from fiedler.graph.graph import Graph
from fiedler.io.columns import get_python_type, to_python_values

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_graphml(file: TextIO, arrays: dict[str, Any], graph: Graph | None) -> None:
    """Write GraphML line by line, since a tree of elements would take gigabytes for a large graph."""
    if graph is None:
        raise ValueError("GraphML needs one row for each node of a graph. Write .csv, .parquet or .json.")
    columns = {name: to_python_values(np.asarray(cells)) for name, cells in arrays.items()}
    first, *attribute_names = columns
    ids = list(map(str, columns[first]))
    attributes = {name: columns[name] for name in attribute_names}
    if len(set(ids)) < len(ids) or not all(ids):
        ids, attributes = [f"n{i}" for i in range(len(ids))], {"name": ids, **attributes}
    for cell in (cell for cells in columns.values() for cell in cells if isinstance(cell, str)):
        if _NOT_XML.search(cell):
            raise ValueError(f"GraphML cannot hold the control character in {cell!r}. Write .json or .parquet.")
    ids = list(map(quoteattr, ids))

    file.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    type_names = {bool: "boolean", int: "long", float: "double", str: "string"}
    for key, name in enumerate(attributes):
        kind = type_names[get_python_type(arrays[name]) if name in arrays else str]
        file.write(f'<key id="d{key}" for="node" attr.name={quoteattr(name)} attr.type="{kind}"/>\n')
    file.write('<key id="w" for="edge" attr.name="weight" attr.type="double"/>\n')
    file.write(f'<graph edgedefault="{"directed" if graph.directed else "undirected"}">\n')
    for node, *cells in zip(ids, *attributes.values(), strict=True):
        data = (f'<data key="d{key}">{escape(str(cell))}</data>' for key, cell in enumerate(cells) if cell is not None)
        file.write(f"<node id={node}>{''.join(data)}</node>\n")
    edges = graph.gathered().adjacency.tocoo()
    edge_mask = slice(None) if graph.directed else edges.row < edges.col
    file.writelines(
        f'<edge source={ids[source]} target={ids[target]}><data key="w">{weight}</data></edge>\n'
        for source, target, weight in zip(
            edges.row[edge_mask], edges.col[edge_mask], edges.data[edge_mask], strict=True
        )
    )
    file.write("</graph>\n</graphml>\n")
