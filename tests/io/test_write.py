import csv
import json

import duckdb
import networkx as nx
import numpy as np
import pytest

from fiedler import Graph, read_graph
from fiedler.io import partitions
from fiedler.io.destination import check_output, replace_atomically
from fiedler.io.write import TABLE_EXTENSIONS, write_table

NAMES = ["007", "NA", "Søren", '=cmd("a,b")', "<b>&", "-5", "@x", "two\nlines"]
COLUMNS = {"id": NAMES, "cluster": np.arange(8) - 1}
ROWS = list(zip(NAMES, range(-1, 7), strict=True))


def test_csv_escapes_only_formulas(tmp_path):
    assert write_table(tmp_path / "a.csv", COLUMNS) == 2
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["id", "cluster"], *([f"'{name}" if name[0] in "=@" else name, str(label)] for name, label in ROWS)]


def test_other_formats_keep_names_exact(tmp_path):
    graph = Graph.from_indices(np.arange(7), np.arange(1, 8), np.arange(1, 8) / 3, n_nodes=8)
    for name in ("a.json", "a.PARQUET", "a.graphml"):
        assert write_table(tmp_path / name, COLUMNS, graph=graph) == 0
    assert [tuple(row.values()) for row in json.loads((tmp_path / "a.json").read_bytes())] == ROWS
    assert duckdb.read_parquet(str(tmp_path / "a.PARQUET")).fetchall() == ROWS
    assert list(nx.read_graphml(tmp_path / "a.graphml").nodes(data="cluster")) == ROWS
    assert (read_graph(tmp_path / "a.graphml").adjacency != graph.adjacency).nnz == 0


def test_missing_values_are_empty(tmp_path):
    write_table(tmp_path / "a.csv", {"label": ["a", None], "score": [0.5, np.nan]})
    assert (tmp_path / "a.csv").read_text() == "label,score\na,0.5\n,\n"


def test_an_interrupt_leaves_the_earlier_file(save):
    path = save("earlier")
    with pytest.raises(KeyboardInterrupt), replace_atomically(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["out", "out.csv"])
def test_partitions_are_written_atomically(tmp_path, monkeypatch, name):
    monkeypatch.setattr(partitions, "PARTITION_CELLS", 6)
    with pytest.raises(ValueError, match="shorter"):
        partitions.write_partitions(tmp_path / name, {"id": range(8), "x": range(7)})
    assert list(tmp_path.iterdir()) == []
    partitions.write_partitions(tmp_path / name, {"id": range(8), "x": range(8)})
    files = sorted((tmp_path / name).iterdir())
    assert [duckdb.sql(f"select x from '{file}'").fetchall()[0] for file in files] == [(0,), (3,), (6,)]
    with pytest.raises(ValueError, match="already holds"):
        partitions.check_output_directory(tmp_path / name)


@pytest.mark.parametrize("source", [".", "*.csv", "**/*.csv"])
def test_no_result_becomes_a_shard(tmp_path, source):
    with pytest.raises(ValueError, match="change the input"):
        check_output(tmp_path / "out.csv", TABLE_EXTENSIONS, inputs=[tmp_path / source])


@pytest.mark.parametrize("extension", ["csv", "tsv", "json", "parquet"])
def test_long_tables_are_written_in_batches(tmp_path, monkeypatch, extension):
    batch_lengths = []

    class RecordingColumn:
        def __len__(self):
            return len(NAMES)

        def __getitem__(self, rows):
            batch = COLUMNS["cluster"][rows]
            batch_lengths.append(len(batch))
            return batch

    monkeypatch.setattr("fiedler.io.write._BATCH_CELLS", 6)
    write_table(tmp_path / f"a.{extension}", {"id": NAMES, "cluster": RecordingColumn()})
    assert batch_lengths == [3, 3, 2]


def test_batches_do_not_change_the_output(tmp_path, monkeypatch):
    monkeypatch.setattr("fiedler.io.write._BATCH_CELLS", 6)
    test_csv_escapes_only_formulas(tmp_path)
    test_other_formats_keep_names_exact(tmp_path)


def test_replacement_keeps_permissions_and_links(save, tmp_path):
    path = save("earlier")
    path.chmod(0o600)
    (tmp_path / "link.csv").symlink_to(path)
    write_table(tmp_path / "link.csv", {"id": [1]})
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("id\n1\n", 0o600)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("data.csv", "input"),
        ("link.csv", "input"),
        ("no/a.csv", "Cannot write"),
        ("a.doc", "format"),
        (".", "directory"),
    ],
)
def test_bad_outputs_are_found_early(save, tmp_path, name, message):
    source = save("a,b\n")
    (tmp_path / "link.csv").hardlink_to(source)
    with pytest.raises(ValueError, match=message):
        check_output(tmp_path / name, TABLE_EXTENSIONS, inputs=[source])
