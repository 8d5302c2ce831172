import gzip

import duckdb
import numpy as np
import pytest

from fiedler import read, read_graph
from fiedler.backends.numbering import Numbering
from fiedler.io import shards

HEADER = "source,target,weight\n"
ROWS = ["7,8,1\n8,9,2\n", "9,007,3\n7,8,0.5\n", "007,e\u0301,1\n", "\xe9,7,4\n8,7,1\n"]


def assert_same(actual, expected):
    assert actual.names.tolist() == expected.names.tolist()
    assert (actual.data.adjacency != expected.data.adjacency).nnz == 0
    assert [note for note in actual.notes if "as one table" not in note] == expected.notes
    assert actual.columns == expected.columns


@pytest.fixture
def save_shards(tmp_path):
    def write(*contents, name="part-{}.csv"):
        (tmp_path / "edges").mkdir()
        for number, content in enumerate(contents, 8):
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / "edges" / name.format(number)).write_bytes(data)
        return tmp_path / "edges"

    return write


def reverse_columns(text):
    return "".join("{2},{1},{0}\n".format(*line.split(",")) for line in text.splitlines())


FORMS = {
    "a header each": [HEADER + rows for rows in ROWS],
    "one header": [HEADER + ROWS[0], *ROWS[1:]],
    "empty shards": ["", HEADER, *(HEADER + rows for rows in ROWS), HEADER, ""],
    "other orders": [HEADER + ROWS[0], *(reverse_columns(HEADER.upper() + rows) for rows in ROWS[1:])],
    "comments": [f"# part\n{HEADER}{rows}\n# end\n" for rows in ROWS],
    "windows": [(HEADER + rows).replace("\n", "\r\n").encode("utf-16") for rows in ROWS],
    "gzip": [gzip.compress((HEADER + rows).encode()) for rows in ROWS],
}


@pytest.mark.parametrize("form", FORMS)
def test_shards_read_as_one_file_would(save_shards, save, form):
    expected = read(save(HEADER + "".join(ROWS)))
    path = save_shards(*FORMS[form])
    (path / "_SUCCESS").touch()
    (path / "README.md").write_text("Edges")
    assert expected.names.tolist() == ["7", "8", "9", "007", "e\u0301"]
    assert_same(read(path), expected)
    assert_same(read(path / "part-*.csv"), expected)


def test_parquet_is_read_by_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "CHUNK_CELLS", 9000)
    edges = "select i % 700 as src, i * i % 911 as dst, if(i = 6500, {}, 1 + i % 3) as w from range(7000) r(i)"
    for name, weight in (("a.parquet", 9), ("a.csv", 9), ("bad.parquet", -2)):
        options = "(row_group_size 2048)" if name.endswith("parquet") else ""
        duckdb.execute(f"copy ({edges.format(weight)}) to '{tmp_path / name}' {options}")
    assert_same(read(tmp_path / "a.parquet"), read(tmp_path / "a.csv"))
    with pytest.raises(ValueError, match=r"bad\.parquet: Row 6501, column 'w' holds the negative"):
        read(tmp_path / "bad.parquet")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (HEADER + "1,2,3\n1,3,x\n", "Line 3, column 'weight' holds 'x'"),
        ("1,2,3\n\n1,3\n", "Line 3 has 2 cells"),
        ("from,to,cost\n1,2,3\n", "Its header is from, to, cost"),
        (HEADER + "7.0,8.0,1\n", "Line 2, column 'source' writes ids like 7.0"),
        (b"\x1f\x8b broken", ""),
    ],
    ids=["weight", "ragged", "header", "floats", "gzip"],
)
def test_a_bad_shard_is_named(save_shards, second, message):
    with pytest.raises(ValueError, match=rf"^\S+part-9\.csv: {message}"):
        read_graph(save_shards(HEADER + ROWS[0], second))


@pytest.mark.parametrize(
    "contents",
    [("from,to\nann,bo\n", "person,team\nann,red\n"), ("ann,bo\n", "bo,cy\ncy,bo\n")],
    ids=["nodes", "lone row"],
)
def test_a_row_that_may_be_a_header_is_neither_read_nor_lost(save_shards, contents):
    with pytest.raises(ValueError, match=r"Its header is (person|ann)"):
        read_graph(save_shards(*contents))


def test_a_directory_must_hold_one_edge_list(save_shards):
    path = save_shards("x,y\n0.5,1\n2,3.5\n", "x,y\n0.1,1\n")
    with pytest.raises(ValueError, match="Several text files"):
        read(path)
    (path / "notes.txt").write_text("a b")
    with pytest.raises(ValueError, match="several kinds"):
        read(path)
    with pytest.raises(ValueError, match="No file"):
        read(path / "*.tsv")


def test_parquet_as_other_programs_write_it(tmp_path):
    rows = "select encode('é' || i) as source, encode('é' || i + 1) as target, 9 as file_row_number, i as {}"
    rows += " from range(2) r(i)"
    for key in ("day", "weight"):
        duckdb.execute(f"copy ({rows.format(key)}) to '{tmp_path / key}' (format parquet, partition_by {key})")
    actual = read(tmp_path / "day", ignore=["file_row_number"])
    assert (actual.names.tolist(), actual.data.n_edges) == (["é0", "é1", "é2"], 2)
    assert "day (only in the names" in actual.notes[-1]
    with pytest.raises(ValueError, match="'weight' is only in the names"):
        read(tmp_path / "weight")


def test_a_sharded_matrix_is_not_an_edge_list(tmp_path):
    cells = ", ".join(f"(i <> {j})::int as n{j}" for j in range(6))
    for first in (0, 3):
        duckdb.execute(f"copy (select {cells} from range({first}, {first + 3}) r(i)) to '{tmp_path}/{first}.parquet'")
    assert read_graph(tmp_path).n_edges == 15


@pytest.mark.parametrize("scale", [1, 1000, -(10**12)])
def test_numbering_in_batches_follows_first_appearance(scale):
    rng = np.random.default_rng(0)
    batches = [scale * rng.integers(top, size=(2, m)) for top, m in ((50, 99), (9000, 310_000), (10**6, 70_000))]
    numbering = Numbering(text=True)
    numbers = np.hstack([numbering.add(*batch) for batch in batches])
    names = np.hstack(batches)
    assert numbering.names.tolist() == list(dict.fromkeys(names.T.ravel().tolist()))
    assert (numbering.names[numbers] == names).all()
    count = len(numbering.names)
    assert numbering.add(np.array([str(names[0, 0]), "007"], object)).tolist() == [[0, count]]
