import csv
import io
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from typer.testing import CliRunner

from fiedler import generators
from fiedler.cli import app

N = 40
EXPECTED_LABELS = {str(node): "ab"[node // 20] for node in range(N)}
FEATURES = np.eye(2, 3)[np.arange(N) // 20] + 0.2 * np.random.default_rng(0).random((N, 3))
ORDER = np.random.default_rng(1).permutation(N)


def write_csv(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows] if header else rows)


def write_network(first=0):
    """Two blocks, in which node 25 has no edges and so is not listed."""
    pairs = np.argwhere(np.triu(generators.block_model([20, 20], 0.4, 0.02).adjacency.toarray()))
    write_csv("edges.csv", ["source", "target"], pairs[(pairs != 25).all(axis=1)] + first)
    write_csv("labels.csv", ["id", "label"], [(node + first, EXPECTED_LABELS[str(node)]) for node in (0, 1, 38, 39)])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FIEDLER_TRACEBACK", raising=False)
    write_network()
    write_csv("named.csv", ["id", "u", "v", "w"], [(node, *FEATURES[node]) for node in ORDER])


def run_label(*arguments, file="edges.csv"):
    return CliRunner().invoke(app, ["label", file, "--labels", "labels.csv", *arguments])


def predict_labels(*arguments, **options):
    pytest.importorskip("torch")
    result = run_label("--method", "gcn", *arguments, **options)
    assert result.exit_code == 0, result.stderr
    return {row["id"]: row["label"] for row in csv.DictReader(io.StringIO(result.stdout))}


def test_rows_are_matched_to_nodes_in_every_form():
    write_csv("bare.csv", None, [(node, *(FEATURES[node] > 0.5).astype(int)) for node in ORDER])
    np.save("dense.npy", FEATURES)
    sp.save_npz("sparse.npz", sp.csr_array(FEATURES))
    for name in ("named.csv", "bare.csv", "dense.npy", "sparse.npz"):
        assert predict_labels("--features", name) == EXPECTED_LABELS


def test_nodes_numbered_from_one():
    write_network(first=1)
    np.save("dense.npy", FEATURES)
    assert predict_labels("--features", "dense.npy") == {
        str(int(node) + 1): name for node, name in EXPECTED_LABELS.items()
    }


def test_points_are_their_own_features():
    assert predict_labels(file="named.csv") == EXPECTED_LABELS


def test_errors_name_their_cause():
    write_csv("short.csv", ["id", "u", "v", "w"], [(node, *FEATURES[node]) for node in range(N - 2)])
    write_csv("twice.csv", ["id", "u", "v", "w"], [(node, *FEATURES[node]) for node in [*ORDER, 7]])
    np.save("long.npy", np.vstack([FEATURES, FEATURES]))
    cases = {
        "--method gcn --features short.csv": "no features for 2 of the graph's 39 nodes",
        "--method gcn --features twice.csv": "more than one row for '7'",
        "--method gcn --features long.npy": "80 rows without ids",
        "--method gcn": "--features FILE",
        "--features named.csv": "--method gcn",
        "--method gcn --features named.csv -o named.csv": "named.csv",
    }
    for arguments, message in cases.items():
        result = run_label(*arguments.split())
        assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


def test_without_pytorch_it_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from fiedler.cli import main; main()"
    arguments = ["label", "edges.csv", "--labels", "labels.csv", "--features", "named.csv", "--method", "gcn"]
    result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert result.stderr == "Error: Graph convolutions need PyTorch. Install it with: pip install torch\n"
