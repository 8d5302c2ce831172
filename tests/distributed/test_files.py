import dask
import duckdb
import numpy as np
import pandas as pd
import pytest

from fiedler import Graph, read, read_graph
from fiedler.io import shards, workers

ROWS = "from (select i, hash(i) % 900 as s, hash(-i) % 900 as t from range(7000) r(i))"
LISTS = {
    "numbers": "s as source, t as target",
    "weights": "s as source, t as target, i % 4 / 2 as weight, 'x' as note",
    "late text": "if(i = 6900, '007', s::varchar) as source, t as target",
    "names": "['Ann', 'caf\xe9', 'cafe\u0301'][i % 3 + 1] || s as source, if(i = 6000, 'ann1', 'Ann' || t) as target",
    "two sides": "s as user, t as item, 1 + i % 5 as rating",
    "disjoint sides": "'a' || s as customer, 'p' || t as product",
    "mirrored": "if(i < 3500, i % 700, (i + 1) % 700) as source, if(i < 3500, (i + 1) % 700, i % 700) as target",
    "some arcs": "s as source, t as target, if(i < 5000, 'Undirected', 'Directed') as type",
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(shards, "CHUNK_CELLS", 4096)
    monkeypatch.setattr(workers, "CHUNK_CELLS", 4096)
    monkeypatch.setattr(shards, "CHUNK_BYTES", 10_000)


def write(path, columns):
    options = "(row_group_size 2048)" * (path.suffix == ".parquet")
    duckdb.execute(f"copy (select {columns} {ROWS}) to '{path}' {options}")
    return path


def assert_same(found, expected):
    assert found.is_resident
    assert (found.names.tolist(), found.directed) == (expected.names.tolist(), expected.directed)
    assert (found.gathered().adjacency != expected.adjacency).nnz == 0


@pytest.mark.parametrize(
    ("kind", "ending"), [*((kind, "csv") for kind in LISTS), ("weights", "parquet"), ("names", "parquet")]
)
def test_workers_read_what_one_process_reads(client, tmp_path, kind, ending):
    path = write(tmp_path / f"edges.{ending}", LISTS[kind])
    found, expected = read(path, client=client), read(path)
    assert_same(found.data, expected.data)
    assert (found.notes, found.columns) == (expected.notes, expected.columns)
    assert np.array_equal(found.sides, expected.sides)


@pytest.mark.parametrize(
    "text",
    ["# Directed graph\n1 2\n2 3\n3 2\n", "# Directed graph\n1 2\n2 1\n", "% bip\n1 1\n1 2\n", "a,b\nb,c\n"],
    ids=["arcs", "arcs both ways", "two sides", "no header"],
)
def test_idle_workers_change_nothing(client, tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert_same(read_graph(tmp_path / "a.txt", client=client), read_graph(tmp_path / "a.txt"))


def test_a_folder_stays_on_the_workers(client, tmp_path, nothing_gathered):
    for part, text in enumerate(["", "from,to\n1,2\n", "from,to\n", "to,from\n3,x\n", "x,1\n"]):
        (tmp_path / f"{part}.csv").write_text(text)
    nothing_gathered(1)
    found = read(tmp_path, client=client)
    assert found.names[1:3].tolist() == ["2", "x"]
    assert found.data.degrees.tolist() == [2, 1, 2, 1]


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("a.csv", "s as source, t as target, if(i = 6500, 'x', '1') as weight", "Line 6502, column 'weight' holds"),
        ("a.parquet", "s as source, if(i = 6500, null, t) as target", "Row 6501, column 'target' is empty"),
        ("a.csv", "if(i = 0, 'u', 'n' || s) as who, if(i = 0, 'v', 'n' || t) as whom", "The first row"),
    ],
    ids=["weight", "null", "header"],
)
def test_errors_are_those_of_one_process(client, tmp_path, name, columns, message):
    path = write(tmp_path / name, columns)
    for where in (None, client):
        with pytest.raises(ValueError, match=f"{name}: {message}"):
            read_graph(path, client=where)


def test_a_damaged_shard_is_named(client, tmp_path):
    content = write(tmp_path / "a.parquet", LISTS["numbers"]).read_bytes()
    (tmp_path / "b.parquet").write_bytes(content[:4] + bytes(200) + content[204:])
    with pytest.raises(ValueError, match=r"^\S+b\.parquet: "):
        read_graph(tmp_path, client=client)


def test_reading_goes_on_from_a_checkpoint(client, kill, tmp_path, monkeypatch):
    path, number_across = write(tmp_path / "a.csv", LISTS["late text"]), workers.number_across

    def after_a_loss(*arguments, **options):
        kill(min(client.nthreads()))
        return number_across(*arguments, **options)

    monkeypatch.setattr(workers, "number_across", after_a_loss)
    with dask.config.set({"fiedler.checkpoint-seconds": 0}):
        assert_same(read_graph(path, client=client), read_graph(path))


def test_line_breaks_in_quotes_are_not_cut(client, tmp_path):
    path = write(tmp_path / "a.csv", "s as source, t as target, '1,2,3' || chr(10) || '4,5,6' as note")
    assert_same(read_graph(path, client=client), read_graph(path))


@pytest.mark.parametrize("name", ["a.parquet", "a.npy", "a.csv"])
def test_points_reach_the_workers(client, tmp_path, name):
    columns = "'p' || i as doc, s / 7 as x, t / 7 as y, i % 3 as class"
    if name.endswith("npy"):
        np.save(tmp_path / name, np.random.default_rng(0).normal(size=(5000, 3)))
    else:
        write(tmp_path / name, columns)
    found, expected = read(tmp_path / name, client=client), read(tmp_path / name)
    assert type(expected.data) is np.ndarray
    assert np.array_equal(found.data.backend.to_host(found.data), expected.data)
    assert (found.names.tolist(), found.notes) == (expected.names.tolist(), expected.notes)


def test_a_bad_point_is_named(client, tmp_path):
    with pytest.raises(ValueError, match=r"a\.parquet: Row 6501, column 'x' is empty"):
        read(write(tmp_path / "a.parquet", "if(i = 6500, null, s / 7) as x, t / 7 as y"), client=client)


def test_columns_can_be_chosen(client, tmp_path):
    path, columns = write(tmp_path / "a.parquet", "i, t, s"), ["s", "t"]
    expected = read_graph(write(tmp_path / "a.csv", LISTS["numbers"]))
    assert_same(read_graph(path, columns=columns, client=client), expected)
    assert read_graph(path, columns=columns).names.tolist() == expected.names.tolist()


@pytest.mark.parametrize("kind", [int, str])
def test_a_dask_frame_gives_the_graph_of_its_rows(client, kind):
    dd = pytest.importorskip("dask.dataframe")
    ends = np.random.default_rng(0).integers(-200, 200, (2, 900)).astype(kind)
    frame = pd.DataFrame({"Weight": np.arange(900) % 3, "target": ends[0], "source": ends[1], "note": "x"})
    parts = dd.from_pandas(frame, npartitions=5)
    assert_same(Graph.from_edges(parts), Graph.from_edges(frame))
    assert_same(
        Graph.from_edges(parts, weight=None, bipartite=True), Graph.from_edges(frame, weight=None, bipartite=True)
    )
    nodes = np.arange(-210, 210).astype(kind).tolist()
    assert_same(
        Graph.from_edges(parts, nodes=nodes, directed=True), Graph.from_edges(frame, nodes=nodes, directed=True)
    )
    with pytest.raises(ValueError, match="not in `nodes`"):
        Graph.from_edges(parts, nodes=nodes[:50])
    with pytest.raises(ValueError, match="negative weight"):
        Graph.from_edges(parts.assign(Weight=-1))
