"""The command never changes its input, and an interrupted run leaves no files."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from fiedler.io import write

EDGES = "source,target\n" + "".join(f"n{i},n{(i + 1) % 12}\n" for i in range(12))
POINTS = "x,y\n" + "".join(f"{i / 8},{i % 3 / 4}\n" for i in range(12))


@pytest.mark.parametrize(
    ("source", "destination"),
    [
        ("*.csv", "a.csv"),
        ("*.csv", "new.csv"),
        ("**/*.csv", "shards/new.csv"),
        ("../*/a.csv", "a.csv"),
        ("shards", "shards/link.csv"),
        ("shards", "a.csv"),
        ("shards/*.csv", "a.csv"),
        ("shards/*.csv", "hard-link.tsv"),
        ("alias/*.csv", "shards/new.csv"),
        ("shards", "alias/parts/"),
    ],
)
def test_the_output_is_never_a_shard_of_the_input(run, tmp_path, monkeypatch, source, destination):
    (tmp_path / "run[1]" / "shards").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "run[1]")
    Path("a.csv").write_text(EDGES)
    Path("shards/link.csv").symlink_to("../a.csv")
    Path("hard-link.tsv").hardlink_to("a.csv")
    Path("alias").symlink_to("shards")
    result = run("cut", source, "-o", destination)
    assert (result.exit_code, Path("a.csv").read_text()) == (1, EDGES)
    assert "change the input" in result.stderr


def test_an_output_beside_the_shards_is_written(run):
    assert run("cut", "part-*.csv", "-o", "sides.csv", files={"part-1.csv": EDGES}).exit_code == 0


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("destination", ["earlier.csv", "out.parquet", "parts/"])
def test_a_terminated_run_leaves_no_files(run, tmp_path, monkeypatch, request, signal_name, destination):
    number = signal.Signals[signal_name]
    previous_handler = signal.signal(number, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(number, previous_handler))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(write, "_copy_batch", lambda *_: signal.raise_signal(number))
    result = run("cut", "-", "-o", destination, input=POINTS, files={"earlier.csv": "earlier"})
    assert result.exit_code == 128 + number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"earlier.csv": "earlier"}
    assert signal.getsignal(number) == signal.SIG_DFL
