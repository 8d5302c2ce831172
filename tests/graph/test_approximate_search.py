"""The approximate searches keep the neighbours of groups too rare for their sample of queries."""

import numba
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from fiedler.backends import recall
from fiedler.backends.cpu import byte_lanes, quantized_cells, sparse_search
from fiedler.backends.cpu.shortlists import Shortlists
from fiedler.graph.neighbors import NeighborIndex

N_RARE = 25


def measure_recall(X, rows, k=10):
    """Of these rows, after checking that the search was approximate."""
    neighbors = NeighborIndex(X).nearest(k)
    assert neighbors.recall < 1
    distances = euclidean_distances(X[rows].astype(float), X.astype(float))
    radii = np.sort(distances)[:, k : k + 1]
    return np.mean(np.take_along_axis(distances, neighbors.indices[rows], axis=1) <= radii * (1 + 1e-6))


@pytest.mark.parametrize("kind", ["shifted", "near duplicates", "noisy", "large", "beside an outlier"])
@pytest.mark.parametrize("n_features", [40, 96], ids=["all coordinates", "projected"])
def test_rare_dense_group(monkeypatch, n_features, kind):
    monkeypatch.setattr(recall, "_CHEAP_WORK", 0)
    rng, n = np.random.default_rng(0), 16_000
    axes = np.linalg.qr(rng.normal(size=(n_features, n_features)))[0]
    X = rng.normal(size=(n, 10)) @ axes[:10] + 0.1 * rng.normal(size=(n, n_features))
    noise = rng.normal(size=(N_RARE, n_features))
    X[:N_RARE] = {
        "shifted": X[:N_RARE] + 6 * axes[-1],
        "near duplicates": X[0] + 0.002 * noise,
        "noisy": X[:N_RARE] + noise,
        "large": 10 * X[:N_RARE],
    }.get(kind, X[:N_RARE])
    X[-1, 0] = -3.4e38 if kind == "beside an outlier" else 0
    assert measure_recall(X.astype(np.float32), np.arange(N_RARE)) >= 0.95


def test_single_nearest_neighbor_of_new_rows(monkeypatch):
    monkeypatch.setattr(recall, "_CHEAP_WORK", 0)
    queries, X = np.split(np.random.default_rng(0).normal(size=(16_000, 16)), [600])
    neighbors = NeighborIndex(X).nearest(1, queries)
    assert neighbors.recall < 1
    assert np.mean(neighbors.indices[:, 0] == euclidean_distances(queries, X).argmin(axis=1)) >= 0.95


def test_rare_sparse_rows_with_many_small_entries(monkeypatch):
    monkeypatch.setattr(sparse_search, "_PRODUCT_COST", 20)
    rng, n, n_words = np.random.default_rng(0), 8000, 1000
    words = rng.integers(n_words, size=(n, 30))
    words[:, :12] = rng.integers(n_words, size=(n // 20, 12))[rng.integers(n // 20, size=n)]
    short_rows = sp.csr_array((rng.uniform(0.5, 1.5, words.size), (np.arange(n).repeat(30), words.ravel())))
    long_rows = sp.random_array((12, n_words), density=0.6, rng=rng)
    assert measure_recall(normalize(sp.vstack([long_rows, short_rows], "csr")), np.arange(12)) >= 0.95


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["normal", "signs", "one-hot"])
def test_quantized_distances_are_close(kind, dtype):
    rng, n, d = np.random.default_rng(0), 70, 1024
    offsets = {"normal": rng.normal(size=(n, d)), "signs": rng.choice([-1, 1], (n, d)), "one-hot": np.eye(n, d)}[kind]
    offsets = offsets * np.geomspace(0.1, 10, n)[:, None]
    points, center = (5 + offsets).astype(dtype), np.full((1, d), 5, dtype)
    cells = quantized_cells.QuantizedCells(points, center, np.zeros(n, np.uint16), np.zeros(n, dtype))
    lists = Shortlists.empty(n, n, dtype)
    cells.offer(points, np.zeros(n, int), np.arange(n), lists)
    scores, norms = np.take_along_axis(lists.scores, np.argsort(lists.best()), axis=1), np.linalg.norm(offsets, axis=1)
    errors = np.abs(scores - euclidean_distances(offsets, squared=True)) / np.outer(norms, norms)
    assert np.quantile(errors, 0.9) < quantized_cells.RELATIVE_ERROR
    assert errors.max() < 0.4  # an overflow of the 16-bit sums would give about 4


def test_byte_products_without_avx2(monkeypatch):
    monkeypatch.setattr(byte_lanes, "HAS_AVX2", False)
    rng, out, store = np.random.default_rng(0), np.empty(64, np.float32), quantized_cells.store
    queries, points = rng.integers(128, size=(2, 8), dtype=np.uint8), rng.integers(-60, 60, (32, 8), dtype=np.int8)
    codes, initial = points.reshape(32, 2, 4).transpose(1, 0, 2).copy(), np.zeros(64, np.int16)

    @numba.njit
    def multiply(queries, codes, initial, out):
        first, second = byte_lanes.multiply_codes(queries, 0, codes, initial, 0, out)
        store(out, 0, first)
        store(out, 32, second)

    multiply(queries, codes, initial, out)
    np.testing.assert_array_equal(out.reshape(2, 32), queries.astype(int) @ points.T)
