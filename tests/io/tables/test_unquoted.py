"""Large tables are read by kernels, which must agree with the queries that read small ones."""

import numpy as np
import pytest

from fiedler import read
from fiedler.io.tables import delimited, unquoted

EDGES = "".join(f"{i % 17},{i * i % 23},{i / 7:.{i % 20}f}\n" for i in range(300))
POINTS = "".join(f"p{i};{i / 7:.2f}; {-i}e-2 ;{i % 3}\n" for i in range(300))
TABLES = {
    "numbered": "source,target,weight\n" + EDGES,
    "no last line end": "source,target,weight\n" + EDGES.strip(),
    "gaps": "# a list\n\nsource,target,weight\n\n" + EDGES + "\n,,\n \n# note\n" + EDGES,
    "late zero": "source,target,weight\n" + EDGES + "007,7,1\n",
    "late name": "source,target,weight\n" + EDGES + "Søren , 7,1\nSøren,-1,+.5\n",
    "long ids": "source,target,weight\n" + EDGES + f"{10**17},{2**64},1\n",
    "spaces": "% bip\n" + EDGES.replace(",", " "),
    "spare separator": "source,target,weight\n" + EDGES + "1,2,3,\n",
    "ragged": "source,target,weight\n" + EDGES + "1,2\n3,4,5,6\n",
    "blank name": "source,target,weight\n" + EDGES + ",2,3\n",
    "bad weight": "source,target,weight\n" + EDGES + "1,2,3e\n",
    "points": "name;x;y;class\n" + POINTS,
    "decimal commas": "name;x;y;class\n" + POINTS.replace(".", ",") + "q;1.234,5;1;1\n",
    "totals": "name;x\n" + "".join(f"p{i};0.5\n" for i in range(300)) + "Total;150\n",
    "matrix": "".join(",".join(str(int(i != j)) for j in range(9)) + "\n" for i in range(9)),
}


def read_or_get_error(path):
    try:
        dataset = read(path)
    except ValueError as error:
        return str(error)
    values = dataset.data.adjacency.toarray() if dataset.is_graph else dataset.data
    return dataset.names.tolist(), values.tolist(), dataset.notes


@pytest.fixture
def force_kernels(monkeypatch):
    def switch():
        monkeypatch.setattr(delimited, "_MAX_QUERY_LENGTH", 0)
        monkeypatch.setattr(unquoted, "_CHUNK_LENGTH", 500)

    return switch


@pytest.mark.parametrize("name", TABLES)
def test_kernels_and_queries_agree(save, force_kernels, name):
    expected = read_or_get_error(path := save(TABLES[name]))
    force_kernels()
    assert read_or_get_error(path) == expected
    assert isinstance(expected, str) == (name in ("ragged", "blank name", "bad weight", "matrix"))


def test_numbers_are_rounded_as_python_rounds_them(save, force_kernels):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** (20 * rng.normal(size=20_000) ** 3).clip(-200, 140).round()
    cells = [format(x, spec) for x in values.tolist() for spec in ("", ".18e", ".6g", ".22g")]
    cells += ["9007199254740993", "9007199254740993.01", "9999999999999999999", "0e999", "1e23", "5e-324", "-0", "1."]
    force_kernels()
    dataset = read(save("a,b\n" + "".join(f"{cell},0.5\n" for cell in cells)), columns=["a"])
    assert dataset.data.ravel().tolist() == list(map(float, cells))
