"""The graph format of METIS and Chaco."""

from itertools import chain

import numpy as np
from scipy import sparse

from fiedler.io.assembly import build_graph_from_matrix, make_one_based_names
from fiedler.io.dataset import Dataset, ReadOptions


def read_metis(text: str, options: ReadOptions) -> Dataset:
    """Read a line `n m [format [constraints]]`, and then one line of neighbours for each node."""
    lines = [line for line in text.lstrip().split("\n") if not line.lstrip().startswith("%")]
    while lines and not lines[0].strip():
        del lines[0]
    header = lines[0].split() if lines else []
    hint = "If this is an edge list, add `format='edges'`."
    if not 2 <= len(header) <= 4 or not all(field.isdecimal() for field in header):
        raise ValueError(f"A METIS file starts with its numbers of nodes and edges. {hint}")
    n_nodes = int(header[0])
    n_edges = int(header[1])
    has_sizes, has_node_weights, has_edge_weights = (flag == "1" for flag in [*header, "0"][2].zfill(3)[-3:])
    node_weight_count = max(int([*header, "1", "1"][3]), 1) if has_node_weights else 0
    leading = node_weight_count + (1 if has_sizes else 0)

    # An empty line is a node with no neighbours, unless the count shows that it is only spacing.
    sizes = [len(line.split()) for line in lines[1:]]
    if any(sizes[n_nodes:]):
        sizes = list(filter(None, sizes))
    if not 0 < n_nodes <= len(sizes) or any(sizes[n_nodes:]):
        line_count = sum(map(bool, sizes))
        raise ValueError(f"The header claims {n_nodes:,} nodes, but {line_count:,} lines of neighbours follow. {hint}")
    step = 2 if has_edge_weights else 1
    lengths = np.array(sizes[:n_nodes])
    counts = np.maximum(lengths - leading, 0)
    values = np.fromiter(map(float, chain.from_iterable(map(str.split, lines[1:]))), float)
    values = values[np.arange(len(values)) >= np.repeat(lengths.cumsum() - counts, lengths)]
    if (counts % step).any() or len(values) != 2 * step * n_edges:
        raise ValueError(f"The header claims {n_edges:,} edges, but the lines hold {len(values) / (2 * step):g}.")
    sources = np.repeat(np.arange(n_nodes), counts // step)
    targets = values[::step] - 1
    if (invalid := np.flatnonzero((targets < 0) | (targets >= n_nodes) | (targets % 1 != 0))).size:
        raise ValueError(
            f"Node {sources[invalid[0]] + 1} lists {targets[invalid[0]] + 1:g}, but nodes go from 1 to {n_nodes}."
        )
    weights = values[1::2] if has_edge_weights else np.ones(len(values))
    matrix = sparse.coo_array((weights, (sources, targets.astype(np.int64))), shape=(n_nodes, n_nodes))
    return build_graph_from_matrix(matrix, make_one_based_names(n_nodes), options)
