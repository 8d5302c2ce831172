"""What the command does with sides, units, markers and escaped names."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

PATH = "source,target\n=a,b\nb,c\nc,d\n"


def get_column(result, name):
    assert result.exit_code == 0, result.stderr
    return [row[name] for row in csv.DictReader(io.StringIO(result.stdout))]


@pytest.mark.parametrize("options", [["cut"], ["cluster", "-k", 2, "--time", "day", "--window", 9]])
def test_the_output_gives_each_side(run, options):
    result = run(*options, "e.csv", files={"e.csv": "user,item,day\n1,1,1\n1,2,1\n2,2,1\n"})
    assert get_column(result, "id") == ["user 1", "item 1", "item 2", "user 2"]
    assert get_column(result, "side") == ["user", "item", "item", "user"]


def test_the_weight_option(run):
    files = {"e.csv": "from,to,calls\na,b,9\nb,c,9\nc,d,1\nd,e,9\ne,f,9\nf,a,1\n"}
    assert "--weight" in run("cut", "e.csv", files=files).stderr
    assert f"Conductance {2 / 38:.4g}" in run("cut", "e.csv", "--weight", "calls").stderr
    assert f"Conductance {2 / 6:.4g}" in run("cut", "e.csv", "--weight", "none").stderr


@pytest.mark.parametrize(("separation", "noise_scale"), [((1, 0), (0.02, 1000)), ((0, 1000), (1, 20))])
def test_a_column_in_large_units_hides_no_clusters(run, separation, noise_scale):
    expected = np.arange(200) % 2
    points = np.outer(expected, separation) + np.random.default_rng(0).normal(0, noise_scale, (200, 2))
    result = run("cut", "p.csv", files={"p.csv": pd.DataFrame(points, columns=["ratio", "mass"]).to_csv(index=False)})
    assert len(set(zip(get_column(result, "cluster"), expected, strict=True))) == 2
    assert ("scaled to variance 1" in result.stderr) == (separation[0] > 0)
    for option in ("--no-standardize", "--sigma=900"):
        assert "scaled to variance 1" not in run("cut", "p.csv", option).stderr


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ("=a,NA\nd,EU\n", [], ["NA", "NA", "EU", "EU"]),
        ("=a,-\nb,\nc,\nd,+\n", [], ["'-", "'-", "'+", "'+"]),
        ("'=a,'-\nd,'+\n", [], ["'-", "'-", "'+", "'+"]),
        ("=a,US\nb,NA\nc,NA\nd,EU\n", ["--unlabelled", "NA"], ["US", "US", "EU", "EU"]),
        ("=a,?\nb,?\nc,red\nd,blue\n", ["--unlabelled", ""], ["?", "?", "red", "blue"]),
    ],
)
def test_a_class_may_be_named_like_a_missing_value(run, labels, options, expected):
    result = run("label", "e.csv", "--labels", "l.csv", *options, files={"e.csv": PATH, "l.csv": "id,label\n" + labels})
    assert get_column(result, "label") == expected


def test_a_marker_that_may_be_a_class_is_refused(run):
    files = {"e.csv": PATH, "l.csv": "id,label\n=a,US\nb,NA\nc,NA\nd,EU\n"}
    assert "--unlabelled NA" in run("label", "e.csv", "--labels", "l.csv", files=files).stderr


def test_an_escaped_id_is_accepted_back(run):
    [escaped, *_] = get_column(run("cut", "e.csv", files={"e.csv": PATH}), "id")
    assert (escaped, get_column(run("cut", "e.csv", "--around", escaped), "cluster")[0]) == ("'=a", "1")
