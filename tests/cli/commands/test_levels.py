import csv
import json
from collections import Counter

import numpy as np
from sklearn.datasets import make_blobs


def test_levels_are_columns_and_the_summary_lists_them(run):
    X, _ = make_blobs(400, centers=[[0, 0], [12, 0], [0, 70], [12, 70]], random_state=0)
    np.save("points.npy", X)
    result = run("cluster", "points.npy", "--levels", "--json")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert list(rows[0]) == ["id", "cluster", "level_1", "level_2"]
    assert Counter(row["level_1"] for row in rows) == {"0": 200, "1": 200}
    assert all(row["cluster"] == row["level_2"] for row in rows)
    assert [level["clusters"] for level in json.loads(result.stderr)["levels"]] == [2, 4]
    assert "Levels, coarse to fine" in run("cluster", "points.npy").stderr
