import csv
import io
from pathlib import Path

import pytest

from fiedler.cli.commands.label import Method

EDGES = "source,target\nann,bo\nbo,cy\ncy,007\n7,NA\n"
POINTS = "name,x,y,kind\n" + "".join(
    f"p{i},{i % 6 * 0.1 + i // 6 * 5:.2f},{i % 2 * 0.1},{ {0: 'left', 11: 'right'}.get(i, '') }\n" for i in range(12)
)


def get_column(result, name):
    assert result.exit_code == 0, result.stderr
    return [row[name] for row in csv.DictReader(io.StringIO(result.stdout))]


@pytest.fixture
def run_with_labels(run):
    return lambda text, *more: run("label", "e.csv", "--labels", "l.csv", *more, files={"e.csv": EDGES, "l.csv": text})


@pytest.mark.parametrize(
    "text",
    [
        "id,label\nann,red\n007,blue\n",
        "ann,red\n007,blue\n",
        "ann red\n007 blue\n",
        "ann,red\n007,blue\ncy,blue\nbo,Red\n",
        "Person;Team\r\nann; red\r\nbo;\r\ncy;NA\r\n007;blue\r\n\r\n",
        "label,id\nred,ann\nblue,007\n",
        "red,ann\nblue,007\n",
        "My labels,\n,\nid,label\nann,red\n007,blue\nann,red\n",
        ",node,class\n0,ann,red\n1,007,blue\n2,bo,-1\n",
        "id,note,label\nann,sure,red\n007,,blue\n",
    ],
)
def test_label_files_as_people_write_them(run_with_labels, text):
    result = run_with_labels(text)
    assert get_column(result, "id") == ["ann", "bo", "cy", "007", "7", "NA"]
    assert get_column(result, "label") == ["red", "red", "blue", "blue", "", ""]
    assert [get_column(result, "confidence")[i] for i in (0, 4)] == ["1.0", ""]
    assert "2 nodes left empty" in result.stderr


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [("-1", "1", ["-1", "1"]), ("1.0", "2.0", ["1", "2"]), ("01", "1", ["01", "1"]), ("=A1", "none", ["'=A1", "none"])],
)
def test_labels_are_text(run_with_labels, first, last, expected):
    assert get_column(run_with_labels(f"ann,{first}\n007,{last}\n"), "label")[1:3] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\nann,red\nzed,blue\n", "Line 3 labels 'zed', which is not in the data"),
        ("zed,red\nann,red\nbo,blue\n", "Line 1 labels 'zed'"),
        ("zed,green\nann,red\nbo,blue\n", "Line 1 labels 'zed'"),
        ("id,label\nann,red\nbo,blue\nann,blue\n", "Line 4 labels 'ann' as 'blue', and an earlier one as 'red'"),
        ("id,label\nann,red\nbo,red\n", "Only one class, 'red'"),
        ("id,label\nann,\n", "No item has a label"),
        ("red\nblue\n", "1 column"),
        ("ann,red,x\nbo,blue,y\n", "3 columns"),
    ],
)
def test_unusable_labels_are_refused(run_with_labels, text, message):
    result = run_with_labels(text)
    assert result.exit_code == 1
    assert message in result.stderr


def test_the_labels_are_never_overwritten(run_with_labels):
    assert run_with_labels("ann,red\nbo,blue\n", "-o", "l.csv").exit_code == 1
    assert Path("l.csv").read_text() == "ann,red\nbo,blue\n"


def test_a_method_for_points_refuses_a_graph(run_with_labels):
    assert "needs points" in run_with_labels("ann,red\nbo,blue\n", "--method", "laplacian-svm").stderr


@pytest.mark.parametrize("method", Method)
def test_every_method_fills_a_column(run, method):
    if method == "gcn":
        pytest.importorskip("torch")
    result = run("label", "p.csv", "--label-column", "kind", "--method", method, files={"p.csv": POINTS})
    assert get_column(result, "id") == [f"p{i}" for i in range(12)]
    assert get_column(result, "label") == ["left"] * 6 + ["right"] * 6
    assert all(0.5 < float(cell) <= 1 for cell in get_column(result, "confidence"))
