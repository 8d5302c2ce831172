import csv
import json
import logging
import math
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

from fiedler.cli import main
from fiedler.cli.progress import ProgressLine

TRIANGLES = "source,target\n007,7\n7,NA\nNA,007\nNA,Søren\nSøren,=1+1\n=1+1,z\nz,Søren\n"
PATH = "from,to\n" + "".join(f"{i},{i + 1}\n" for i in range(9))


def parse_rows(text):
    return list(csv.reader(text.splitlines()))


def test_cluster_writes_rows_in_input_order_and_a_summary(run):
    result = run("cluster", "g.csv", "-k", 2, files={"g.csv": TRIANGLES})
    assert result.stdout == "id,cluster\n007,0\n7,0\nNA,0\nSøren,1\n'=1+1,1\nz,1\n"
    assert "6 nodes and 7 edges" in result.stderr
    assert result.stderr.count(f"3       {1 / 7:.4f}") == 2
    assert "formulas" in result.stderr


@pytest.mark.parametrize(
    "options", [[], ["-k", 4, "--method", "recursive"], ["-k", 4, "--objective", "normalized-cut"]]
)
def test_the_example_network_gives_its_groups(run, examples, options):
    rows = parse_rows(run("cluster", examples / "network.csv", *options).stdout)[1:]
    assert sum("abcd"[int(cluster)] == name[0] for name, cluster in rows) >= 118


def test_the_example_points_give_their_arms(run, examples):
    summary = json.loads(run("cluster", examples / "spirals.csv", "-o", "out.csv", "--json").stdout)
    assert summary["columns"] == ["x", "y"]
    assert [cluster["size"] for cluster in summary["clusters"]] == [300, 300, 300]


def test_small_components_and_direction_are_reported(run):
    ring = "".join(f"{i}\t{(i + 1) % 600}\n" for i in range(600))
    result = run("cluster", "-", "-k", 2, input=f"# Directed graph\n{ring}900\t901\n")
    assert result.stdout.endswith("900,-1\n901,-1\n")
    assert "2 nodes left at -1" in result.stderr
    assert "Direction was ignored" in result.stderr


def test_graphml_has_clusters_and_edges(run):
    run("cluster", "g.csv", "-k", 2, "-o", "out.graphml", files={"g.csv": TRIANGLES})
    graph = nx.read_graphml("out.graphml")
    assert (graph.nodes["=1+1"]["cluster"], graph.number_of_edges()) == (1, 7)


def test_spectrum_of_a_path(run):
    header, *rows = parse_rows(run("spectrum", "p.csv", "-k", 3, files={"p.csv": PATH}).stdout)
    assert header == ["index", "eigenvalue", "residual"]
    assert [float(row[1]) for row in rows] == pytest.approx([1 - math.cos(math.pi * j / 9) for j in range(3)])
    top = parse_rows(run("spectrum", "p.csv", "-k", 1, "--highest").stdout)[1]
    assert (top[0], float(top[1])) == ("10", pytest.approx(2))
    assert parse_rows(run("spectrum", "p.csv", "-k", 2, "--vectors").stdout)[0] == ["id", "v1", "v2"]


def test_cut_comes_with_its_bounds(run):
    result = run("cut", "p.csv", "--largest", "--json", files={"p.csv": PATH + "a,b\n"})
    summary = json.loads(result.stderr)
    assert summary["lower_bound"] < summary["conductance"] == pytest.approx(1 / 9)
    assert summary["conductance"] < summary["upper_bound"]
    sides = "".join(side for _, side in parse_rows(result.stdout)[1:])
    assert sides in ("0000011111-1-1", "1111100000-1-1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv: No such file"),
        (["g.csv", "-k", 9], "more than"),
        (["g.csv", "-k", "two"], "-k takes a positive whole number"),
        (["g.csv", "--neighbors", 5], "apply to points"),
        (["g.csv", "-o", "./g.csv"], "overwrite"),
        (["bad.csv", "-o", "nowhere/out.csv"], "Cannot write"),
        (["bad.csv", "--report", "nowhere/page.html"], "Cannot write"),
        (["bad.csv", "-o", "earlier.csv"], "Line 3, column 'y'"),
        (["pairs.txt"], "--as points or --as graph"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run, arguments, message):
    files = {"g.csv": TRIANGLES, "bad.csv": "x,y\n1,2\n3,?\n4,5\n", "earlier.csv": "kept", "pairs.txt": "1 2\n2 3\n3 1"}
    result = run("cluster", *arguments, files=files)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert message in result.stderr
    assert {path.name: path.read_text(encoding="utf-8") for path in Path().iterdir()} == files


@pytest.mark.parametrize("subcommand", ["cut", "spectrum", "draw", "embed"])
@pytest.mark.parametrize("option", ["--neighbors=3", "--sigma=1", "--metric=cosine"])
def test_affinity_flags_apply_only_to_points(run, examples, subcommand, option):
    assert "apply to points" in run(subcommand, examples / "network.csv", option).stderr
    points = {"p.csv": "x,y\n" + "".join(f"{math.cos(i)},{i / 9 + 0.5}\n" for i in range(30))}
    changed = run(subcommand, "p.csv", option, "--json", files=points)
    assert changed.exit_code == 0
    assert changed.stderr + changed.stdout != (baseline := run(subcommand, "p.csv", "--json")).stderr + baseline.stdout


def test_control_characters_do_not_reach_the_terminal(run):
    result = run("cut", "p.csv", files={"p.csv": "x,\x1b[2Jy\n0.5,1\n2,1\n3,4\n"})
    assert "\x1b" not in result.stderr
    assert "\\x1b[2Jy" in result.stderr


def test_progress_shows_the_latest_step():
    line = ProgressLine()
    line.emit(logging.makeLogRecord({"msg": "Finding [neighbours]", "levelno": logging.INFO}))
    line.close()
    assert line.progress.tasks[0].description == "Finding [neighbours]"


@pytest.mark.parametrize(("arguments", "status"), [(["cut", "a.csv", "--bogus"], 2), (["cut"], 2), (["cut", "."], 1)])
def test_exit_status(monkeypatch, tmp_path, capsys, arguments, status):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["fiedler", *arguments])
    with pytest.raises(SystemExit, match=str(status)):
        main()
    assert capsys.readouterr().err.count("\n") == status


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "fiedler", "cluster", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--report" in result.stdout
    assert "numpy" not in result.stderr
