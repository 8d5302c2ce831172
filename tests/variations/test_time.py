import pickle

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from fiedler import Graph, TemporalClustering, spectrum
from fiedler.cluster import temporal
from fiedler.generators import block_model

BLOCKS = np.repeat(range(4), 100)


def drawn(blocks, seed, degree=8, mixing=0.2):
    sizes, n = np.bincount(blocks), len(blocks)
    graph = block_model(sizes, (1 - mixing) * degree * n / (sizes @ sizes), mixing * degree / n, random_state=seed)
    return Graph(graph.subgraph(np.argsort(np.argsort(blocks, kind="stable"))).adjacency)


def settled(k="auto", **options):
    return TemporalClustering(k, **options).fit(drawn(BLOCKS, seed) for seed in range(12))


@pytest.mark.parametrize(("k", "count", "target"), [("auto", 40, 4), (5, 50, 4), (4, 30, 1), ("auto", 3, 2)])
def test_a_split_or_a_migration_shows_within_three_windows(k, count, target):
    model, after = settled(k), np.where(np.arange(400) < count, target, BLOCKS)
    before = model.labels_
    for seed in range(3):
        model.partial_fit(drawn(after, 100 + seed))
    assert adjusted_rand_score(after, model.labels_) > 0.98
    assert np.mean(model.labels_[:count] != model.labels_[99]) > 0.9
    if k != 5:
        assert np.mean(model.labels_[count:] == before[count:]) > 0.99


def test_a_split_after_a_long_past_is_seen_and_kept():
    model, after = TemporalClustering().fit(drawn(BLOCKS, seed) for seed in range(30)), BLOCKS.copy()
    after[:50] = 4
    counts = [model.partial_fit(drawn(after, 100 + seed)).n_clusters_ for seed in range(6)]
    assert counts[2:] == [5] * 4
    assert sorted(model.cluster_ids_) == list(range(5))


def test_a_disturbance_changes_nothing():
    model = settled()
    before = model.labels_
    for seed in range(4):
        assert not model.partial_fit(drawn(BLOCKS, 100 + seed, mixing=1)).changed_.any()
    assert model.labels_.tolist() == before.tolist()


def test_smoothing_sees_what_no_window_shows():
    windows = [drawn(BLOCKS, seed, degree=3, mixing=0.5) for seed in range(15)]
    scores = [adjusted_rand_score(BLOCKS, TemporalClustering(4, decay=d).fit(windows).labels_) for d in (0, "auto")]
    assert scores[0] < 0.3 < 0.97 < scores[1]


def test_the_memory_is_the_decayed_sum_and_has_that_spectrum():
    windows = [drawn(BLOCKS, seed) for seed in range(3)]
    model = TemporalClustering(4, decay=0.5).fit(windows)
    expected = sum(share * window.adjacency for share, window in zip((0.25, 0.5, 1), windows, strict=True))
    assert abs(model.graph_.adjacency - expected).max() == 0
    added = model._clusters.regularization * model.graph_.degrees.mean()
    np.testing.assert_allclose(model.eigenvalues_, spectrum(expected, 4, regularization=added).values, rtol=2e-3)
    np.testing.assert_allclose(np.linalg.norm(model.embedding_, axis=1), 1)


def test_nodes_come_and_go_by_name_in_any_order():
    rng, model, ids = np.random.default_rng(0), TemporalClustering(4), {}
    for step in range(12):
        blocks = np.arange(25 * step, 25 * step + 300) % 4
        graph = Graph(drawn(blocks, step, degree=20), names=[f"n{25 * step + i}" for i in range(300)])
        model = pickle.loads(pickle.dumps(model)).partial_fit(graph.subgraph(rng.permutation(300)[:270]))
        for name, label in zip(model.names_, model.labels_, strict=True):
            assert ids.setdefault(int(name[1:]) % 4, label) == label
    assert sorted(ids.values()) == [0, 1, 2, 3]


def test_memory_is_bounded():
    model = TemporalClustering(1, decay=0.5)
    for step in range(40):
        model.partial_fit(Graph.from_edges([(step, step + 1)]))
    assert model.graph_.n_nodes < 10


def test_a_small_change_is_followed_from_a_warm_start(monkeypatch):
    weights = drawn(BLOCKS, 0, degree=20).adjacency
    model = TemporalClustering().fit(weights)
    expected, order = model.labels_.copy(), np.arange(400)
    order[[0, 399]], expected[[0, 399]] = [399, 0], expected[[399, 0]]
    monkeypatch.delattr(temporal, "from_scratch")
    assert model.partial_fit(weights[order][:, order]).labels_.tolist() == expected.tolist()
    assert np.flatnonzero(model.changed_).tolist() == [0, 399]


def test_empty_windows_and_unlinked_nodes():
    model = TemporalClustering(2)
    assert model.partial_fit(np.zeros((3, 3))).labels_.tolist() == [-1, -1, -1]
    linked = Graph.from_edges([(0, 1), (2, 3)], nodes=range(5))
    for window in (linked, np.zeros((5, 5)), np.zeros((5, 5)), linked):
        assert model.partial_fit(window).labels_.tolist() == [0, 0, 1, 1, -1]


def test_bad_input():
    with pytest.raises(ValueError, match="decay"):
        TemporalClustering(decay=2).partial_fit(drawn(BLOCKS, 0))
    with pytest.raises(ValueError, match="share a name"):
        TemporalClustering().partial_fit(Graph(np.ones((2, 2)), names=["a", "a"]))
    with pytest.raises(ValueError, match="no windows"):
        TemporalClustering().fit([])
