import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

from fiedler import Graph, RecursiveSpectralClustering, SpectralClustering, generators, plot, sweep_cut


@pytest.fixture
def ax():
    return Figure().subplots()


def test_spectrum_shades_the_gap(ax):
    assert plot.spectrum([0, 0.17, 0.37, 0.39, 0.41], ax=ax) is ax
    assert ax.patches[0].get_bbox().intervaly == pytest.approx([0.17, 0.37])


def test_sweep_keeps_the_minimum_and_draws_the_bounds(ax):
    weights = np.where(np.arange(4999) == 1233, 1e-3, 1.0)
    cut = sweep_cut(Graph.from_indices(np.arange(4999), np.arange(1, 5000), weights, n_nodes=5000))
    profile, mark, upper, lower = plot.sweep(cut, ax=ax).lines
    assert len(profile.get_xdata()) <= 2000
    assert profile.get_xydata()[profile.get_ydata().argmin()] == pytest.approx(mark.get_xydata()[0])
    assert (lower.get_ydata()[0], upper.get_ydata()[0]) == (cut.lower_bound, cut.upper_bound)


def test_adjacency_sorts_by_cluster(ax):
    image = plot.adjacency(Graph.from_indices([0, 1], [2, 3], [5, 7], n_nodes=4), list("baba"), ax=ax).images[0]
    assert image.get_array().tolist() == [[0, 7, 0, 0], [7, 0, 0, 0], [0, 0, 0, 5], [0, 0, 5, 0]]


def test_a_large_adjacency_keeps_its_total_weight(ax):
    image = plot.adjacency(generators.cycle(1500), ax=ax).images[0].get_array()
    assert (image.shape, image.sum()) == ((250, 250), 3000)


def test_a_sample_of_many_points_keeps_the_smallest_cluster(ax):
    labels = (np.arange(300_000) < 3).astype(int)
    markers = (
        plot.clusters(np.column_stack([labels, np.arange(len(labels))]), labels, ax=ax).collections[0].get_offsets()
    )
    assert len(markers) < 35_000
    assert markers[:, 0].sum() == 3


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [1, 2, 9])
def test_clusters_of_any_width(ax, convert, width):
    points = np.random.default_rng(0).normal(size=(40, width))
    assert plot.clusters(convert(points), ax=ax).collections[0].get_offsets().shape == (40, 2)


def test_graph_draws_each_edge_once_and_components_apart(ax):
    graph = Graph(sparse.block_diag([generators.cycle(n).adjacency for n in (12, 8)] + [[[0]]]))
    lines, markers = plot.graph(graph, ax=ax).collections
    assert len(lines.get_segments()) == 20
    assert len(np.unique(markers.get_offsets().round(6), axis=0)) == 21


@pytest.mark.parametrize("estimator", [SpectralClustering, RecursiveSpectralClustering])
def test_dendrogram_has_a_leaf_for_each_cluster(ax, estimator):
    plot.dendrogram(estimator(4).fit(generators.path(40)), ax=ax)
    assert sorted(label.get_text() for label in ax.get_xticklabels()) == list("0123")


def test_wrong_label_count(ax):
    with pytest.raises(ValueError, match="2 labels for 3 items"):
        plot.graph(generators.path(3), [0, 1], ax=ax)
