import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from fiedler.backends import recall
from fiedler.backends.cpu import sparse_search
from fiedler.graph.duplicates import distinct_rows
from fiedler.graph.neighbors import NeighborIndex
from tests.awkward import compiled_kernels


def points(kind, n):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(n, 20))
    return {
        "plane": lambda: noise[:, :2],
        "lattice": lambda: rng.integers(5, size=(n, 3)),
        "float32": lambda: noise.astype(np.float32),
        "bytes": lambda: rng.integers(256, size=(n, 12), dtype=np.uint8),
        "offset": lambda: noise + 1e8,
        "huge": lambda: noise * 1e30,
        "tiny": lambda: noise * 1e-30,
        "outlier": lambda: np.vstack([noise[1:], np.full(20, 1e6)]),
        "tight": lambda: noise + 1e4 * rng.normal(size=(5, 20))[rng.integers(5, size=n)],
        "copies": lambda: noise[rng.integers(n // 20, size=n)],
        "sparse": lambda: sp.random_array((n, 300), density=0.05, rng=rng, format="csr"),
        "sparse huge": lambda: 1e30 * points("sparse", n),
        "sparse offset": lambda: sp.hstack([points("sparse", n), np.full((n, 1), 2020)], "csr"),
    }[kind]()


def true_distances(queries, X, metric="euclidean"):
    distances = cdist(*(rows.toarray() if sp.issparse(rows) else rows for rows in (queries, X)), metric)
    return np.sqrt(2 * distances) if metric == "cosine" else distances


def check_exact(X, metric):
    index, truth = NeighborIndex(X, metric=metric), true_distances(X, X, metric)
    close = {"rtol": 1e-5, "atol": 1e-7 * np.median(truth)}
    np.testing.assert_allclose(index.nearest(5, X[:40]).distances[:, 1:], np.sort(truth[:40])[:, 1:5], **close)
    np.fill_diagonal(truth, np.inf)
    found = pickle.loads(pickle.dumps(index)).nearest(7)
    np.testing.assert_allclose(found.distances, np.sort(truth)[:, :7], **close)
    np.testing.assert_allclose(found.distances, np.take_along_axis(truth, found.indices, 1), **close)


KINDS = ["plane", "lattice", "float32", "bytes", "offset", "huge", "tiny", "outlier", "tight", "copies"]
KINDS += ["sparse", "sparse huge", "sparse offset"]


@pytest.mark.parametrize(
    ("kind", "metric"), [*((k, "euclidean") for k in KINDS), ("bytes", "cosine"), ("sparse", "cosine")]
)
def test_exact_searches(kind, metric):
    check_exact(points(kind, 600), metric)
    with compiled_kernels():
        check_exact(points(kind, 600), metric)


@pytest.mark.parametrize(("intrinsic", "noise", "approximate"), [(6, 0.01, True), (10, 0.5, True), (96, 1.0, False)])
def test_recall_stays_above_95_percent(monkeypatch, intrinsic, noise, approximate):
    monkeypatch.setattr(recall, "_CHEAP_WORK", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, intrinsic)) @ rng.normal(size=(intrinsic, 96)) + noise * rng.normal(size=(12_000, 96))
    index, queries = NeighborIndex(X[300:]), X[:300]
    own, new = index.nearest(10), index.nearest(10, queries)
    reach = np.sort(true_distances(X[:600], X[300:]))
    assert (own.distances[:300] <= reach[300:, 10:11] * (1 + 1e-9)).mean() >= 0.95
    assert (new.distances <= reach[:300, 9:10] * (1 + 1e-9)).mean() >= 0.95
    assert own.recall >= 0.95
    assert own.recall < 1 or not approximate


@pytest.mark.parametrize("unit_length", [True, False])
def test_recall_among_sparse_rows(monkeypatch, unit_length):
    monkeypatch.setattr(sparse_search, "_PRODUCT_COST", 20)
    rng, n = np.random.default_rng(0), 4000
    words = (5000 ** rng.random((n, 30))).astype(int) - 1
    words[:, :12] = rng.integers(5000, size=(n // 20, 12))[rng.integers(n // 20, size=n)]
    X = sp.csr_array((rng.normal(1, 0.5, words.size), (np.arange(n).repeat(30), words.ravel())), (n, 5000))
    X = normalize(X) if unit_length else X
    found = NeighborIndex(X).nearest(10)
    truth = euclidean_distances(X[:500], X)
    np.testing.assert_allclose(found.distances[:500], np.take_along_axis(truth, found.indices[:500], 1))
    assert (found.distances[:500] <= np.sort(truth)[:, 10:11] * (1 + 1e-9)).mean() >= 0.95
    assert found.recall < 1 or not unit_length


@pytest.mark.parametrize("kind", ["offset", "bytes", "sparse"])
def test_all_distances_are_exactly_symmetric(kind):
    X = points(kind, 300)
    table = NeighborIndex(X).distances()
    np.testing.assert_array_equal(table, table.T)
    np.testing.assert_allclose(table, true_distances(X, X), atol=1e-7 * table.max())


@pytest.mark.parametrize("kind", ["plane", "offset", "sparse"])
def test_radius(kind):
    X = points(kind, 200)
    truth = true_distances(X, X)
    radius = np.quantile(truth, 0.1001)
    index, expected = NeighborIndex(X), truth * (truth <= radius)
    np.testing.assert_allclose(index.within(radius, X[:50]).toarray(), expected[:50], atol=1e-6)
    np.testing.assert_allclose(index.linked_within(radius, lambda d, *_: d).toarray(), expected, atol=1e-6)


def test_bad_requests():
    index = NeighborIndex(points("plane", 10))
    with pytest.raises(ValueError, match="1 to 9"):
        index.nearest(10)
    with pytest.raises(ValueError, match="3 features"):
        index.nearest(1, np.ones((1, 3)))
    with pytest.raises(ValueError, match="smaller radius"):
        NeighborIndex(X := points("plane", 100_000)).within(100, X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("width", [2, 100])
def test_distinct_rows(form, width):
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 1.0], (500, width)) * (rng.random((500, width)) < 1.5 / width)
    first, inverse, counts = distinct_rows(form(X))
    np.testing.assert_array_equal(X[first][inverse], X)
    np.testing.assert_array_equal(counts, np.bincount(inverse))
    assert len(first) == len(np.unique(X + 0.0, axis=0))


def test_round_numbers_do_not_collide():
    values = np.concatenate([np.arange(-8, 9), 2.0 ** np.arange(-12, 0), -(2.0 ** np.arange(4, 12))])
    X = np.stack(np.meshgrid(values, values, values), axis=-1).reshape(-1, 3)
    assert len(distinct_rows(X).first) == len(X)
