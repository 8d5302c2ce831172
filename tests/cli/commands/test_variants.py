import csv
import json
from itertools import combinations

import pytest

from fiedler.generators import directed_block_model

TRIANGLES = ["ab", "bc", "ca", "xy", "yz", "zx"]


def parse_records(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(result.stdout.splitlines()))


def make_timed_edges(*times):
    return {"t.csv": "when,source,target\n" + "".join(f"{t},{a},{b}\n" for t in times for a, b in TRIANGLES)}


def test_directed(run):
    arcs = directed_block_model([30, 20, 10], 0.5, 0.5).adjacency.tocoo()
    files = {"a.csv": "from,to\n" + "".join(f"n{i},n{j}\n" for i, j in zip(arcs.row, arcs.col, strict=True))}
    result = run("cluster", "a.csv", "--directed", "--json", files=files)
    assert {row["id"]: int(row["cluster"]) for row in parse_records(result)} == {
        f"n{i}": (i >= 30) + (i >= 50) for i in range(60)
    }
    summary = json.loads(result.stderr)
    assert sorted((pair["source"], pair["target"]) for pair in summary["pairs"]) == [(0, 1), (1, 2), (2, 0)]
    assert sum(map(sum, summary["flow"])) == arcs.nnz


def test_overlap(run):
    edges = "".join(f"{a},{b}\n" for clique in ("abcdX", "Xefgh") for a, b in combinations(clique, 2))
    records = parse_records(run("cluster", "o.csv", "--overlap", "-k", 2, files={"o.csv": "source,target\n" + edges}))
    [shared] = [row for row in records if ";" in row["clusters"]]
    assert (shared["id"], shared["clusters"]) == ("X", "0;1")
    assert float(shared["weight_0"]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("times", "window", "starts"),
    [
        ([2021, 2019, 2020], "2", ["2019", "2021"]),
        ([0, 0.3], "0.1", ["0.0", "0.3"]),
        (["2024-01-31", "2024-02-01 08:00", "2024-02-29"], "month", ["2024-01", "2024-02"]),
        (["2024-01-01T23:30:00-02:00", "2024-01-09"], "1 week", ["2024-01-02", "2024-01-09"]),
        ([1700000000, 1700006000], "1.5h", ["2023-11-14T22:00:00", "2023-11-14T23:30:00"]),
    ],
)
def test_time(run, times, window, starts):
    records = parse_records(
        run("cluster", "t.csv", "--time", "when", "--window", window, "-k", 2, files=make_timed_edges(*times))
    )
    expected = [(name, start, str(int(name > "c"))) for start in starts for name in "abcxyz"]
    assert [tuple(row.values()) for row in records] == expected


def test_around(run, examples):
    records = parse_records(run("cut", examples / "network.csv", "--around", "d03"))
    assert all((row["id"][0] == "d") == (row["cluster"] == "1") for row in records)


@pytest.mark.parametrize(
    ("time", "arguments", "message"),
    [
        (1, "cluster --time when", "go together"),
        (1, "cluster --time when --window 5m", "one of the units"),
        (1, "cluster --time source --window 1", "both the time"),
        (20241331, "cluster --time when --window 7d", "not Unix seconds"),
        ("2024-01-31", "cluster --time when --window 7", "give the window a unit"),
        ("01/02/03", "cluster --time when --window 7d", "Write dates as"),
        (1, "cluster --overlap --directed", "cannot be combined"),
        (1, "cluster --directed --report page.html", "do not apply"),
        (1, "cut --weight none --around nobody", "no node named 'nobody'"),
        (1, "cut --volume 10", "only with --around"),
    ],
)
def test_invalid_flags(run, time, arguments, message):
    result = run(*arguments.split(), "t.csv", files=make_timed_edges(time))
    assert result.exit_code == 1
    assert message in result.stderr
