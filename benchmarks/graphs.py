"""The kinds of graph that the eigensolver is raced on, as SciPy matrices."""

import numpy as np
import scipy.sparse as sp


def from_pairs(sources, targets, weights, n):
    half = sp.csr_array((weights, (sources.astype(np.int32), targets.astype(np.int32))), shape=(n, n))
    return half.maximum(half.T).tocsr()


def stored(name):
    def load(data):
        file = np.load(data / "graphs" / f"{name}.npz")
        return from_pairs(*file["edges"].T, np.ones(len(file["edges"])), int(file["n"]))

    return load


def swiss_roll(_, n=200_000):
    from scipy.spatial import KDTree
    from sklearn.datasets import make_swiss_roll

    points = make_swiss_roll(n, random_state=0)[0]
    neighbors = KDTree(points).query(points, 11, workers=-1)[1][:, 1:]
    return from_pairs(np.repeat(np.arange(n), 10), neighbors.ravel(), np.ones(10 * n), n)


def photo(_):
    """A 512 x 512 photograph's pixel grid, weighted as in scikit-learn's segmentation example."""
    from skimage.data import camera

    from fiedler.generators import grid

    grey, edges = camera().ravel() / 255, sp.triu(grid(512, 512).adjacency).tocoo()
    steps = np.abs(grey[edges.row] - grey[edges.col])
    return from_pairs(edges.row, edges.col, np.exp(-steps / steps.std()) + 1e-6, len(grey))


def tetrahedral_mesh(_, n=259_000):
    """The Delaunay mesh of a jittered lattice in a box, numbered as the lattice is."""
    from scipy.spatial import Delaunay

    shape = np.round(np.array([0.8, 1.0, 1.25]) * n ** (1 / 3)).astype(int)
    lattice = np.indices(shape).reshape(3, -1).T
    points = lattice + np.random.default_rng(0).uniform(-0.3, 0.3, lattice.shape)
    starts, targets = Delaunay(points).vertex_neighbor_vertices
    sources = np.repeat(np.arange(len(points)), np.diff(starts))
    short = np.linalg.norm(points[sources] - points[targets], axis=1) < 2.5  # the hull's slivers are no elements
    return from_pairs(sources[short], targets[short], np.ones(short.sum()), len(points))


def blocks(power_law, n=200_000):
    """Ten blocks in random order, with mean degree 20 and a fifth of the edges between blocks."""

    def build(_):
        from fiedler.generators import block_model

        rng = np.random.default_rng(0)
        propensities = np.minimum(rng.pareto(1.5, n) + 1, 300) if power_law else None
        graph = block_model([n // 10] * 10, 160 / n, 4 / (0.9 * n), propensities=propensities)
        return graph.subgraph(rng.permutation(np.flatnonzero(graph.components == 0))).adjacency.copy()

    return build


GRAPHS = {
    "swiss roll": swiss_roll,
    "photo": photo,
    "road_usroads48": stored("road_usroads48"),
    "road_florida": stored("road_florida"),
    "com_dblp": stored("com_dblp"),
    "3-D mesh": tetrahedral_mesh,
    "github": stored("github"),
    "block model": blocks(power_law=False),
    "power-law blocks": blocks(power_law=True),
}
