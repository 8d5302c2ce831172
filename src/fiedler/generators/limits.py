"""The size check that all generators share."""

from fiedler.backends.memory import require_memory


def check_graph_size(n_nodes: int, n_edges: float) -> None:
    """Raise ValueError if a graph would be empty or exceed the available memory."""
    if n_nodes < 1:
        raise ValueError(f"A graph needs at least one node, not {n_nodes}.")
    require_memory(24 * n_nodes + 80 * n_edges, f"A graph of {n_nodes:,} nodes", "Reduce the number of nodes or edges.")
