"""Assemble the edges that a reader parsed into a graph, with notes on what was merged."""

import numpy as np
from scipy import sparse

from fiedler.backends.memory import require_memory
from fiedler.backends.numbering import as_text
from fiedler.graph.adjacency import MAX_SIZE, one_way_entry
from fiedler.graph.graph import Graph
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.messages import format_count

_BYTES_PER_NODE = 150
_MAX_ISOLATED_NODES = 1_000_000
_NODES_PER_ENTRY = 20


def check_node_count(n_nodes: int, n_entries: int) -> None:
    """Refuse a size that a header only claims, before anything is allocated for it."""
    if not 0 < n_nodes <= MAX_SIZE:
        raise ValueError(f"The header claims {n_nodes:,} nodes, but a graph has from 1 to {MAX_SIZE:,}.")
    if n_nodes > _MAX_ISOLATED_NODES + _NODES_PER_ENTRY * n_entries:
        entries = f"only {n_entries:,} {'entry' if n_entries == 1 else 'entries'}"
        raise ValueError(f"The header claims {n_nodes:,} nodes for {entries}. Correct it, or save a list of edges.")
    require_memory(n_nodes * _BYTES_PER_NODE, f"The header claims {n_nodes:,} nodes, which", "Check the header.")


def make_one_based_names(n_nodes: int) -> np.ndarray:
    """Return the names "1" to `n_nodes`."""
    return as_text(np.arange(1, n_nodes + 1))


def build_graph(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    names: np.ndarray,
    options: ReadOptions,
    *,
    is_arc: bool | np.ndarray = False,
) -> Dataset:
    """Build a graph from edges between indices of `names`. `is_arc` is the file's direction, of all edges or each."""
    weights = None if options.weight is None else weights
    loop_count, listed_count = count_loops_and_edges(sources, targets, weights)
    directed = bool(np.any(is_arc)) if options.directed is None else options.directed
    if directed and np.ndim(is_arc) and np.any(is_arc):
        sources, targets, weights = add_reverse_arcs(sources, targets, weights, ~np.asarray(is_arc))
    # A self-loop is dropped, even if its weight is invalid.
    if weights is not None and loop_count and not 0 <= weights.min() <= weights.max() < np.inf:
        weights = np.where(sources == targets, 0.0, weights)
    graph = Graph.from_indices(sources, targets, weights, n_nodes=len(names), names=names, directed=directed)
    if directed and options.directed is None and (graph.adjacency != graph.adjacency.T).nnz == 0:
        graph = graph.undirected()
    return Dataset(graph, graph.names, notes=describe_merged_edges(graph, loop_count, listed_count))


def count_loops_and_edges(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> tuple[int, int]:
    """Count the self-loops, and the other edges of nonzero weight."""
    is_edge = sources != targets
    edge_count = int(np.count_nonzero(is_edge))
    return len(is_edge) - edge_count, edge_count if weights is None else int(np.count_nonzero(is_edge & (weights != 0)))


def add_reverse_arcs(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, is_undirected: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Append the reverse of each edge in the mask `is_undirected`."""
    weights = None if weights is None else np.r_[weights, weights[is_undirected]]
    return np.r_[sources, targets[is_undirected]], np.r_[targets, sources[is_undirected]], weights


def describe_merged_edges(graph: Graph, loop_count: int, listed_count: int) -> list[str]:
    """Return the notes on ignored self-loops and summed duplicate edges."""
    notes = [f"Ignored {format_count(loop_count, 'self-loop')}."] if loop_count else []
    if listed_count > graph.n_edges:
        reverse = "" if graph.directed else ", unless every edge is listed both ways"
        notes.append(f"{listed_count:,} listed edges make {graph.n_edges:,}: repeats add up{reverse}.")
    return notes


def build_graph_from_matrix(matrix: np.ndarray | sparse.sparray, names: np.ndarray, options: ReadOptions) -> Dataset:
    """Build a graph from its adjacency matrix. It is directed unless the matrix is symmetric."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"An adjacency matrix is square, but this is {matrix.shape[0]:,} x {matrix.shape[1]:,}.")
    entries = sparse.coo_array(matrix, dtype=float)
    entries.eliminate_zeros()
    is_asymmetric = one_way_entry(abs(entries.tocsr())) is not None
    dataset = build_graph(entries.row, entries.col, entries.data, names, options, is_arc=is_asymmetric)
    if not is_asymmetric:
        dataset.notes = [note for note in dataset.notes if "self-loop" in note]
    return dataset
