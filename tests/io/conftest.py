import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly, and give its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def get_edge_weights():
    """A graph as {(name, name): weight}, with each undirected edge once and its names sorted."""

    def edges(graph):
        entries = graph.adjacency.tocoo()
        pairs = zip(graph.names[entries.row].tolist(), graph.names[entries.col].tolist(), entries.data, strict=True)
        return {(a, b): weight for a, b, weight in pairs if graph.directed or a < b}

    return edges
