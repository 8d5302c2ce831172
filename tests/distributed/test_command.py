import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

from fiedler.cli import app
from fiedler.io import partitions

EXAMPLES = Path(__file__).parents[2] / "examples"
NETWORK, SPIRALS = EXAMPLES / "network.csv", EXAMPLES / "spirals.csv"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def remote(client):
    return "--scheduler", client.scheduler.address


def table(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.mark.parametrize(
    ("arguments", "tolerance"),
    [
        (["cluster", NETWORK, "-k", 4], 0),
        (["cluster", SPIRALS, "-k", 3], 0),
        (["spectrum", NETWORK, "-k", 3, "--vectors", "--tol", 1e-8], 1e-3),
        (["label", NETWORK, "--labels", "known.csv"], 1e-2),
    ],
    ids=["cluster", "points", "spectrum", "label"],
)
def test_workers_give_the_table_of_one_process(run, remote, arguments, tolerance):
    names = pd.read_csv(NETWORK).iloc[:, 0]
    names.groupby(names.str[0]).first().rename("id").rename_axis("label").to_csv("known.csv")
    pd.testing.assert_frame_equal(table(run(*arguments, *remote)), table(run(*arguments)), atol=tolerance)


def test_workers_write_parts(run, remote, monkeypatch):
    expected = table(run("embed", NETWORK))
    monkeypatch.setattr(partitions, "PARTITION_CELLS", 150)
    result = run("embed", NETWORK, "-o", "out/", "--json", *remote)
    assert (result.stderr, json.loads(result.stdout or "{}").get("n_workers")) == ("", 3)
    assert (os.listdir(), sorted(os.listdir("out"))) == (["out"], [f"part-0000{i}.parquet" for i in range(3)])
    pd.testing.assert_frame_equal(pd.read_parquet("out"), expected, atol=1e-2)
    assert "already holds" in run("embed", NETWORK, "-o", "out", *remote).stderr


def test_a_bad_shard_leaves_no_output(run, remote):
    Path("edges").mkdir()
    Path("edges/1.csv").write_text("from,to\na,b\n")
    Path("edges/2.csv").write_text("from,to\nb,c\nc,\n")
    result = run("cluster", "edges", "-o", "out/", *remote)
    assert result.stderr.startswith(f"Error: {Path('edges/2.csv')}: Line 3, column 'to' is empty")
    assert (result.exit_code, os.listdir()) == (1, ["edges"])


@pytest.mark.parametrize(
    "arguments",
    [
        "cluster --overlap",
        "cluster --method recursive",
        "cluster --report a.html",
        "cluster -o a.graphml",
        "cluster --device cuda",
        "embed --method diffusion",
        "label --labels a.csv --method min-cut",
    ],
)
def test_what_cannot_run_on_workers_is_refused_before_they_start(run, monkeypatch, arguments):
    monkeypatch.delattr("fiedler.backends.dask.cluster.dask_client")
    result = run(*arguments.split(), NETWORK, "--workers", 2)
    assert result.exit_code == 1
    assert "cannot" in result.stderr
    assert "--workers" in result.stderr


def test_an_unreachable_scheduler_is_named(run, monkeypatch):
    monkeypatch.setattr("fiedler.backends.dask.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert run("cluster", NETWORK, "--scheduler", address).stderr.startswith(
            f"Error: No Dask scheduler answers at {address}"
        )


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c_ends_a_local_cluster_quietly(tmp_path):
    # Python handles a signal that arrives just before a sleep only after that sleep, so the sleeps are short.
    script = """if __name__ == "__main__":
    import time, fiedler.cli, fiedler.io.workers
    fiedler.io.workers.read_edges_on_workers = lambda *_: (print(flush=True), [time.sleep(0.1) for _ in range(3000)])
    fiedler.cli.main()"""
    command = [sys.executable, "-c", script, "cluster", NETWORK, "--workers", "1", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert (process.returncode, errors, os.listdir(tmp_path)) == (130, b"Interrupted.\n", [])
    assert children
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=2)[1])
