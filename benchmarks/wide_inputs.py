"""Kinds of input that nothing was tuned on, at any size, with the planted cluster of each item."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import scipy.sparse as sp

import fiedler
from fiedler.generators import block_model, directed_block_model, grid


@dataclass
class Input:
    """`X` is points, an adjacency matrix, an image or a mesh's vertices. A `truth` of -1 is no cluster."""

    X: object
    truth: np.ndarray
    is_graph: bool = False
    directed: bool = False
    faces: np.ndarray | None = None

    def __post_init__(self):
        rng, self.n, self.k = np.random.default_rng(0), len(self.truth), int(self.truth.max()) + 1
        order = rng.permutation(self.n)
        self.given = order[self.truth[order] >= 0][: max(10 * self.k, self.n // 100)]
        self.y = np.full(self.n, -1)
        self.y[self.given] = self.truth[self.given]
        self.signal = rng.standard_normal(self.n)

    @property
    def data(self):
        """The points, or a graph that has yet to learn its degrees and components."""
        return fiedler.Graph.trusted(self.X, self.directed) if self.is_graph else self.X

    @cached_property
    def pairs(self):
        return np.column_stack((self.X if self.directed else sp.triu(self.X)).nonzero())

    def saved(self, folder):
        """As an edge list, a table or a picture, with a file of labels beside it."""
        import pandas as pd
        from PIL import Image

        folder = Path(mkdtemp(dir=folder))
        pd.DataFrame({"id": self.given, "label": self.y[self.given]}).to_csv(folder / "labels.csv", index=False)
        if self.X.ndim == 3:
            Image.fromarray(self.X).save(path := folder / "in.png")
        elif self.is_graph:
            pd.DataFrame(self.pairs, columns=["source", "target"]).to_csv(path := folder / "in.csv", index=False)
        else:
            pd.DataFrame(self.X).add_prefix("x").to_csv(path := folder / "in.csv", index=False, float_format="%.5f")
        return path


def text(n, rng):
    """Unit rows of 60 words from a Zipf vocabulary of 30,000, a third of them particular to one of 8 topics."""
    from sklearn.feature_extraction.text import TfidfTransformer

    topics, words = rng.integers(8, size=n), (30_000 ** rng.random((n, 60))).astype(np.int32)
    words[:, :20] = (words[:, :20] + 3000 * (1 + topics[:, None])) % 30_000
    counts = sp.csr_matrix((np.ones(words.size), words.ravel(), 60 * np.arange(n + 1)), (n, 30_000))
    counts.sum_duplicates()
    return Input(TfidfTransformer().fit_transform(counts), topics)


def _blobs(n, rng, k, dimension, spread):
    truth = rng.integers(k, size=n)
    return spread * rng.standard_normal((k, dimension))[truth] + rng.standard_normal((n, dimension)), truth


def cloud(n, rng):
    return Input(*_blobs(n, rng, 4, 5, 2.0))


def repeats(n, rng):
    """A tenth of the rows are distinct, and a few of those make up most of the rest."""
    points, truth = _blobs(n // 10, rng, 4, 5, 3.0)
    rows = np.append(np.arange(n // 10), (n // 10 * rng.random(n - n // 10) ** 4).astype(int))
    return Input(points[rows], truth[rows])


def embeddings(n, rng):
    """Ten topics that vary along 24 directions among 1,000, with a little noise on all."""
    latent, truth = _blobs(n, rng, 10, 24, 0.9)
    points = rng.random((n, 1000), np.float32)
    points += latent.astype(np.float32) @ rng.standard_normal((24, 1000), np.float32) / 5
    return Input(points, truth)


def _shuffled(adjacency, truth, rng, directed=False):
    order = rng.permutation(len(truth))
    return Input(fiedler.Graph(adjacency, directed).subgraph(order).adjacency.copy(), truth[order], True, directed)


def _blocks(n, k):
    return block_model([n // k] * k, min(10 * k / n, 0.95), 2 / n).adjacency, np.arange(n) // (n // k)


def blocks(n, rng):
    return _shuffled(*_blocks(n, 4), rng)


def many_blocks(n, rng):
    """200 blocks, or 20 nodes a block."""
    return _shuffled(*_blocks(n, min(200, n // 20)), rng)


def hubs(n, rng):
    """Four blocks, and three nodes that are each linked to 100,000 others, or to all."""
    adjacency, truth = _blocks(n, 4)
    spokes = np.concatenate([rng.permutation(n)[:100_000] for _ in range(3)])
    stars = fiedler.Graph.from_indices(np.arange(3).repeat(len(spokes) // 3), spokes, n_nodes=n)
    return _shuffled(adjacency.maximum(stars.adjacency), truth, rng)


def islands(n, rng):
    """Four blocks hold half of the nodes. The rest are paths of about five."""
    adjacency, truth = _blocks(n // 2, 4)
    links = np.flatnonzero(rng.random(n // 2 - 1) < 0.8)
    paths = fiedler.Graph.from_indices(links, links + 1, n_nodes=n // 2).adjacency
    return _shuffled(sp.block_diag([adjacency, paths]), np.append(truth, np.full(n // 2, -1)), rng)


def lattice(n, rng):
    """A grid with uneven weights, in two halves with a weak border."""
    side = round(n**0.5)
    edges, truth = sp.triu(grid(side, side).adjacency), (2 * np.arange(side**2) >= side**2).astype(int)
    weights = rng.uniform(0.2, 1, edges.nnz) * np.where(truth[edges.row] == truth[edges.col], 1, side**-1.0)
    return _shuffled(fiedler.Graph.from_indices(edges.row, edges.col, weights, n_nodes=side**2).adjacency, truth, rng)


def flows(n, rng):
    graph = directed_block_model([n // 4] * 4, 30 / n, 30 / n, flip=0.05)
    return _shuffled(graph.adjacency, np.arange(n) // (n // 4), rng, directed=True)


def terrain(n, rng):
    """A rough, bumpy sheet of triangles."""
    side = round(n**0.5)
    x, y = np.indices((side, side)).reshape(2, -1) + rng.uniform(-0.3, 0.3, (2, side**2))
    corners = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    faces = np.vstack([corners + np.array(offsets) for offsets in ([0, 1, side], [1, side + 1, side])])
    return Input(np.column_stack([x, y, side / 9 * np.sin(9 * x / side)]), np.zeros(side**2, int), faces=faces)


def picture(n, rng):
    """Six noisy patches."""
    side = round(n**0.5)
    places = np.indices((side, side)).reshape(2, -1, 1) / side
    truth = np.square(places - rng.random((2, 1, 6))).sum(axis=0).argmin(axis=1)
    pixels = rng.uniform(40, 215, (6, 3))[truth] + rng.uniform(-40, 40, (side**2, 3))
    return Input(pixels.astype(np.uint8).reshape(side, side, 3), truth)
