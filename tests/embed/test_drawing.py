import io
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

import fiedler
from fiedler.cli import app
from fiedler.generators import block_model, cycle, grid


def run_command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result


def read_output(*arguments):
    return pd.read_csv(io.StringIO(run_command(*arguments).stdout), index_col="id")


@pytest.fixture
def ring(tmp_path):
    names = ["$a_$", "<b>&", *(f"n{i}" for i in range(10))]
    pd.DataFrame({"source": names, "target": np.roll(names, 1)}).to_csv(tmp_path / "ring.csv", index=False)
    return tmp_path / "ring.csv"


@pytest.mark.parametrize("shape", [(14, 11), (9, 8, 7)])
def test_a_grid_is_drawn_along_its_axes(shape):
    positions = fiedler.layout(grid(*shape), len(shape))
    assert np.abs(positions).max() == 1
    for actual, expected in zip(positions.T, np.indices(shape).reshape(len(shape), -1), strict=True):
        assert abs(np.corrcoef(actual, expected)[0, 1]) > 0.98


def test_direction_is_ignored():
    directed = pdist(fiedler.layout(nx.cycle_graph(8, nx.DiGraph)))
    undirected = pdist(fiedler.layout(cycle(8)))
    assert_allclose(directed / directed.max(), undirected / undirected.max())


@pytest.mark.parametrize("graph", [nx.empty_graph(1), nx.empty_graph(7), nx.path_graph(2), nx.complete_graph(3)])
def test_tiny_graphs(graph):
    positions = fiedler.layout(graph, 3)
    assert np.isfinite(positions).all()
    assert pdist(positions).min(initial=1) > 0.5


def test_thousands_of_components_fill_a_square():
    positions = fiedler.layout(sp.block_diag([cycle(5).adjacency] * 3_000))
    assert len(np.unique(positions.round(6), axis=0)) == 15_000
    assert np.ptp(positions, axis=0).min() > 1


def test_pendant_paths_do_not_collapse_layout():
    network = nx.from_scipy_sparse_array(block_model([200, 200, 200], 0.1, 0.005).adjacency)
    for anchor in (0, 200, 400):
        nx.add_path(network, [anchor, *range(len(network), len(network) + 10)])
    blocks = fiedler.layout(network)[:600].reshape(3, 200, 2)
    assert pdist(blocks.mean(axis=1)).min() > 0.5


def test_embed_command_matches_the_estimators(tmp_path):
    points = np.random.default_rng(0).random((200, 2)) * [3, 1]
    np.save(path := tmp_path / "points.npy", points)
    assert_allclose(read_output("embed", path, "-d", 3), fiedler.SpectralEmbedding(3).fit_transform(points))
    actual = read_output("embed", path, "--method", "diffusion", "--alpha", 0.5, "--steps", 2, "--skip-harmonics")
    assert_allclose(actual, fiedler.DiffusionMap(alpha=0.5, time=2, skip_harmonics=True).fit_transform(points))
    assert "--method diffusion" in run_command("embed", path, "--alpha", 1, status=1).stderr
    assert "needs at least 201 samples" in run_command("embed", path, "-d", 200, status=1).stderr


def test_draw_command_writes_coordinates(ring):
    radii = np.linalg.norm(read_output("draw", ring), axis=1)
    assert_allclose(radii, radii[0])
    assert read_output("draw", ring, "-d", 3).columns.tolist() == ["x", "y", "z"]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_draw_command_writes_figures(ring, tmp_path, dimensions):
    run_command("draw", ring, "-d", dimensions, "-o", tmp_path / "ring.png")
    assert imread(tmp_path / "ring.png")[..., :3].min() < 0.5
    run_command("draw", ring, "-d", dimensions, "-o", tmp_path / "ring.svg")
    assert ElementTree.parse(tmp_path / "ring.svg").getroot().tag.endswith("svg")
    assert ".png" in run_command("draw", ring, "-o", tmp_path / "ring.gif", status=1).stderr
