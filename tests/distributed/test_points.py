import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import fiedler
from fiedler.backends import on_device, recall
from fiedler.backends.dask import search
from fiedler.backends.dask.regions import Regions
from fiedler.graph.cloud import PointCloud
from fiedler.graph.inputs import GraphInput, graph_input
from fiedler.graph.neighbors import NeighborIndex
from fiedler.graph.recipe import Recipe


def cloud(n, d, *, repeats=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) + 1e6
    X[rng.integers(n, size=repeats)] = X[rng.integers(n // 10, size=repeats)] if repeats else X[:0]
    return X


def lazy(X):
    return da.from_array(X, chunks=(len(X) // 4 + 1, 2))


def assert_same_graph(graph, expected):
    assert graph.is_resident
    np.testing.assert_allclose(graph.gathered().adjacency.toarray(), expected.adjacency.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("n", "d", "repeats", "options"),
    [
        (900, 2, 0, {}),
        (900, 30, 300, {}),
        (600, 3, 100, {"kernel": "local", "connect": "mutual"}),
        (600, 8, 0, {"sigma": 2.0, "n_neighbors": 250}),
        (600, 2, 50, {"radius": 0.3, "kernel": "local"}),
        (5, 2, 0, {"radius": 1.0}),
        (5, 2, 0, {}),
        (1, 2, 0, {}),
    ],
)
def test_the_graph_is_the_one_of_a_single_process(client, n, d, repeats, options):
    X = cloud(n, d, repeats=repeats)
    assert_same_graph(fiedler.similarity_graph(lazy(X), **options), fiedler.similarity_graph(X, **options))


def test_a_data_frame_with_piles_of_copies_stays_on_the_workers(client, nothing_gathered):
    X = np.vstack([cloud(500, 3) - 1e6, np.full((60, 3), [50, 0, 0])])
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).astype({"c": "Float64"})
    model, expected = fiedler.SpectralClustering(), fiedler.similarity_graph(X, metric="cosine")
    nothing_gathered(100)
    graph = graph_input(model, dd.from_pandas(frame, npartitions=5), metric="cosine").row_graph
    np.testing.assert_allclose(graph.degrees, expected.degrees)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


def test_queries_and_subsets(client, monkeypatch):
    monkeypatch.setattr(search, "_ROUND_BYTES", 10_000)
    X = cloud(800, 10)
    rows, chosen = on_device(lazy(X), None), np.arange(799, 100, -2)
    index, truth = NeighborIndex(rows[chosen]), cdist(X[:100], X[chosen])
    for queries in (X[:100], rows[:100], on_device(lazy(X[:100]), None)):
        found = index.nearest(4, queries)
        np.testing.assert_array_equal(np.asarray(found.indices), np.argsort(truth)[:, :4])
        np.testing.assert_allclose(np.asarray(found.distances), np.sort(truth)[:, :4])


@pytest.mark.parametrize("options", [{}, {"radius": 0.5, "sigma": 0.3}])
def test_new_points_are_linked_in_batches(client, monkeypatch, options):
    monkeypatch.setattr("fiedler.graph.inputs._BATCH_ENTRIES", 5000)
    X, model = cloud(700, 2), fiedler.SpectralClustering()
    here, there = (
        GraphInput.of_cloud(PointCloud(rows, Recipe.choose(**options), metric="euclidean", random_state=0))
        for rows in (X[:500], on_device(lazy(X[:500]), None))
    )
    expected = here.shares(model, X[500:])
    for data in (here, there):
        np.testing.assert_allclose(data.map_shares(lambda w: w @ X[:500], model, lazy(X[500:])), expected @ X[:500])


def test_a_shorter_reach_keeps_the_recall(client, monkeypatch, caplog):
    monkeypatch.setattr(recall, "_CHEAP_WORK", 0)
    X = cloud(3000, 40) * 0.9 ** np.arange(40)
    with caplog.at_level("INFO", search.__name__):
        found = NeighborIndex(on_device(lazy(X), None)).nearest(10)
    assert (np.asarray(found.distances)[:500] <= np.sort(cdist(X[:500], X))[:, 10:11] * (1 + 1e-9)).mean() >= 0.98
    assert 0.95 <= found.recall < 1
    (sent,) = (int(record.args[0].replace(",", "")) for record in caplog.records if record.name == search.__name__)
    assert sent < 1.4 * len(X)  # where asking every region would send each point twice


@pytest.mark.parametrize("count", [1, 3, 32])
def test_regions_are_even_and_their_gaps_are_lower_bounds(count):
    X = cloud(1600, 4)
    regions = Regions.balancing(X, count)
    homes = regions.homes(X)
    assert np.ptp(np.bincount(homes, minlength=count)) <= 3
    assert (regions.gaps(X[:200])[:, homes] <= cdist(X[:200], X) + 1e-9).all()


def test_a_frame_of_edges(client):
    edges = pd.DataFrame({"source": ["a", "b", "c"], "target": ["b", "c", "d"]})
    data = graph_input(fiedler.SpectralClustering(), dd.from_pandas(edges, npartitions=2), affinity="precomputed")
    assert_same_graph(data.graph, fiedler.Graph.from_edges(edges))


def test_refusals(client):
    X, model = cloud(100, 3), fiedler.SpectralClustering()
    for options in ({"gamma": 1.0}, {"affinity": "cosine"}, {"affinity": "precomputed"}):
        with pytest.raises(ValueError, match=r"X\.compute"):
            graph_input(model, lazy(X), **options)
    with pytest.raises(ValueError, match="column 'name'"):
        graph_input(model, dd.from_pandas(pd.DataFrame({"x": [1, 2], "name": ["a", "b"]})))
    with pytest.raises(ValueError, match="real numbers"):
        graph_input(model, da.zeros((0, 3)))
    X[77, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 77, column 1"):
        graph_input(model, lazy(X))
