"""The public functions, the estimators and the command with device="cuda", against their results on the CPU."""

import pickle
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pandas
import pytest
import scipy.sparse as sp
import trimesh
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

import fiedler
from fiedler import generators, semi_supervised
from fiedler.backends.cuda import is_on_gpu

pytestmark = pytest.mark.usefixtures("backend")

MOONS, SIDES = make_moons(700, noise=0.09, random_state=0)
BLOBS, CENTERS = make_blobs(600, 20, centers=4, cluster_std=6, random_state=0)
FRINGED = np.random.default_rng(0).pareto(2, 900) + 1
NETWORK = generators.block_model([300] * 3, 0.03, 0.001, propensities=FRINGED)


@pytest.fixture
def nothing_fetched(backend, monkeypatch):
    """Fail if a block or a matrix larger than a sample comes to the host, other than as a result."""

    def guarded(fetch):
        def call(self, data):
            assert data.shape[0] <= 1500
            return fetch(self, data)

        return call

    for name in ("to_host", "host_matrix"):
        monkeypatch.setattr(type(backend), name, guarded(getattr(type(backend), name)))


@pytest.mark.parametrize("X", [MOONS, BLOBS, np.abs(7 * BLOBS).astype(np.uint8), MOONS[np.arange(900) % 650]], ids=len)
@pytest.mark.parametrize(
    "options",
    [{}, {"sigma": 9.0}, {"kernel": "local"}, {"metric": "cosine", "kernel": "local"}, {"connect": "full"}],
    ids=str,
)
def test_similarity_graph(X, options):
    graph, expected = fiedler.similarity_graph(X, device="cuda", **options), fiedler.similarity_graph(X, **options)
    assert is_on_gpu(graph.weights)
    differing = abs(graph.to("cpu").adjacency - expected.adjacency) > 1e-5
    assert differing.nnz <= (0.01 * expected.n_edges if X.dtype == np.uint8 else 0)  # bytes have ties


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (MOONS, {"n_clusters": 2}),
        (MOONS, {"n_clusters": 2, "sigma": "auto"}),
        (BLOBS, {}),
        (BLOBS, {"n_clusters": 4, "affinity": "nearest_neighbors", "assign_labels": "cluster_qr"}),
        (BLOBS, {"n_clusters": 4, "objective": "normalized_cut", "assign_labels": "discretize"}),
        (np.vstack([MOONS, MOONS[:50] / 100 + 9, [[20, 20]] * 3]), {"n_clusters": 3}),
        (NETWORK, {}),
        (NETWORK.adjacency, {"n_clusters": 3, "affinity": "precomputed"}),
    ],
    ids=["moons", "sigma", "blobs", "qr", "discretize", "components", "network", "matrix"],
)
def test_clustering(data, options):
    model, expected = (fiedler.SpectralClustering(device=device, **options).fit(data) for device in ("cuda", "cpu"))
    assert is_on_gpu(model.graph_.weights)
    assert adjusted_rand_score(model.labels_, expected.labels_) > 0.95
    np.testing.assert_allclose(model.eigenvalues_, expected.eigenvalues_, rtol=3e-3, atol=1e-12)
    np.testing.assert_allclose(model.conductances_, fiedler.metrics.conductance(expected.graph_, model.labels_))
    assert isinstance(model.embedding_, np.ndarray)


@pytest.mark.usefixtures("nothing_fetched")
def test_the_hierarchy_of_embeddings_with_a_zero_row():
    rng = np.random.default_rng(0)
    expected = np.arange(1020) % 6
    X = rng.normal(size=(6, 40))[expected] + rng.normal(size=(1020, 40))
    X[-1] = 0
    model = fiedler.SpectralClustering(device="cuda").fit(X)
    assert adjusted_rand_score(expected[:-1], model.levels_[-1].labels[:-1]) > 0.99
    assert model.labels_[-1] == -1


def test_points_stay_on_the_device_and_give_the_same_bits(cupy):
    X, sides = make_moons(3000, noise=0.09, random_state=0)
    first, second = (fiedler.SpectralClustering(2).fit(cupy.asarray(X)) for _ in range(2))
    assert adjusted_rand_score(first.labels_, sides) > 0.95
    np.testing.assert_array_equal(first.embedding_.get(), second.embedding_.get())
    np.testing.assert_array_equal(first.predict(cupy.asarray(X[:50])), first.labels_[:50])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).predict(X[:50]), first.labels_[:50])


@pytest.mark.parametrize("kind", [fiedler.SpectralEmbedding, fiedler.DiffusionMap])
def test_embedding(kind):
    model, expected = (kind(device=device).fit(BLOBS) for device in ("cuda", "cpu"))
    size = np.abs(expected.embedding_).max()
    np.testing.assert_allclose(model.embedding_, expected.embedding_, atol=0.02 * size)
    np.testing.assert_allclose(model.transform(BLOBS[:9] + 0.1), expected.transform(BLOBS[:9] + 0.1), atol=0.02 * size)


@pytest.mark.parametrize(
    "name", ["PoissonClassifier", "HarmonicClassifier", "SoftHarmonicClassifier", "LabelSpreading", "LabelPropagation"]
)
def test_classifiers(name):
    y = np.where(np.arange(700) < 12, SIDES, -1)
    model, expected = (getattr(semi_supervised, name)(device=device).fit(MOONS, y) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(model.label_distributions_, expected.label_distributions_, atol=1e-3)
    np.testing.assert_array_equal(model.predict(MOONS[:50] + 0.01), expected.predict(MOONS[:50] + 0.01))


def test_results_are_the_kind_of_array_that_was_given(cupy):
    from cupyx.scipy.sparse import csr_matrix

    weights = generators.grid(20, 25).adjacency
    expected = fiedler.spectrum(weights, 4, device="cuda").vectors
    assert isinstance(expected, np.ndarray)
    with_loops = sp.csr_matrix(weights + sp.eye_array(500), dtype=np.float32)
    for matrix in (csr_matrix(sp.csr_matrix(weights)), csr_matrix(with_loops), cupy.asarray(weights.toarray())):
        np.testing.assert_array_equal(fiedler.spectrum(matrix, 4).vectors.get(), expected)
        np.testing.assert_array_equal(
            fiedler.spectrum(matrix, 4, device="cpu").vectors, fiedler.spectrum(weights, 4).vectors
        )


@pytest.mark.parametrize("options", [{"sigma": "auto"}, {"gamma": 20}, {"affinity": "laplacian"}], ids=str)
def test_cupy_points_never_end_on_the_cpu(cupy, options):
    model = fiedler.SpectralClustering(2, **options).fit(cupy.asarray(MOONS[:300]))
    assert is_on_gpu(model.graph_.weights)


def test_a_mesh_is_solved_on_the_device(cupy):
    sphere = trimesh.creation.icosphere(3)
    mesh = fiedler.Mesh(sphere.vertices, sphere.faces)
    with patch.object(cupy, "empty", wraps=cupy.empty) as allocations:
        found = fiedler.spectrum(mesh, 9, device="cuda")
        assert allocations.called
    np.testing.assert_allclose(found.values, [0] + [2] * 3 + [6] * 5, rtol=0.02)
    assert fiedler.SpectralEmbedding(device="cuda").fit_transform(mesh).shape == (642, 2)


def test_a_graph_moves_both_ways():
    graph = fiedler.Graph([[0, 2], [0, 0]], directed=True, names=["a", "b"], device="cuda")
    assert graph.to("cuda") is graph.to(None) is graph
    back = graph.undirected().to("cpu")
    assert (back.adjacency.toarray().tolist(), back.names.tolist()) == ([[0, 1], [1, 0]], ["a", "b"])


def test_bad_input_is_named(cupy):
    with pytest.raises(ValueError, match="not symmetric"):
        fiedler.Graph(sp.csr_array([[0, 2], [1, 0]]), device="cuda")
    with pytest.raises(ValueError, match="NaN in row 1, column 0"):
        fiedler.similarity_graph(cupy.asarray(np.array([[0, 1], [np.nan, 2]])))
    with pytest.raises(ValueError, match="device must be cpu or cuda"):
        fiedler.spectrum(NETWORK, 2, device="gpu")


def test_too_little_memory_is_a_clear_error(backend, monkeypatch):
    with pytest.raises(ValueError, match="GPU has too little memory"):
        backend.empty(2**31, 2**10, np.float64)
    monkeypatch.setattr("fiedler.backends.cuda.store.free_bytes", lambda: 1000)
    with pytest.raises(ValueError, match="GB on the GPU"):
        fiedler.spectrum(NETWORK, 9, device="cuda")


NO_DRIVER = """
import types
def count(): raise RuntimeError('cudaErrorNoDevice')
cupy = types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=types.SimpleNamespace(getDeviceCount=count)))
"""


@pytest.mark.parametrize(
    ("setting", "message"), [("cupy = None", "needs CuPy"), (NO_DRIVER, "found no NVIDIA GPU")], ids=["cupy", "gpu"]
)
def test_nothing_falls_back_to_the_cpu(setting, message):
    program = f"{setting}\nimport sys, fiedler\nsys.modules['cupy'] = cupy\nfiedler.spectrum([[0]], 1, device='cuda')"
    assert message in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "verb", [["cluster", "-k", "2"], ["spectrum", "-k", "3"], ["embed"], ["label", "--label-column", "side"]], ids=str
)
def test_the_command(verb, tmp_path, monkeypatch, backend):
    # Python 3.12 has no lazy imports, so there the command loads DuckDB when it is imported.
    from fiedler.cli import app

    uploads, adopt = [], type(backend).adopt
    monkeypatch.setattr(type(backend), "adopt", lambda self, rows: uploads.append(rows.shape) or adopt(self, rows))
    table = pandas.DataFrame(MOONS, columns=["x", "y"])
    if verb[0] == "label":
        table["side"] = np.where(np.arange(700) < 12, np.array(["a", "b"])[SIDES], None)
    table.to_csv(tmp_path / "points.csv", index=False)
    for device in ("cuda", "cpu"):
        arguments = [*verb, str(tmp_path / "points.csv"), "--device", device, "-o", str(tmp_path / f"{device}.csv")]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert uploads == [MOONS.shape]
    pandas.testing.assert_frame_equal(
        *(pandas.read_csv(tmp_path / f"{name}.csv") for name in ("cuda", "cpu")), atol=2e-3
    )
