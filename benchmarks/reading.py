"""Text files: five million edges to a `Graph`, against DuckDB and pandas with SciPy; wide tables, against pandas."""

import tempfile
from pathlib import Path

from benchmarks.harness import race, ratio, row, start_table

N_EDGES = 5_000_000
ENDPOINTS = "hash(i) % 500000 as s, hash(-1 - i) % 500000 as t"
LISTS = {
    "numbered nodes": "s as source, t as target",
    "with weights": "s as source, t as target, round(0.001 + i % 997 / 997, 3) as weight",
    "ids near 10^12": "1000003 * s + 500000000000 as source, 1000003 * t + 500000000000 as target",
    "named nodes": "'user' || s as source, 'user' || t as target",
}


def write_list(path, columns, n_edges):
    import duckdb

    duckdb.execute("set enable_progress_bar = false")
    duckdb.execute(f"copy (select {columns} from (select i, {ENDPOINTS} from range({n_edges}) rows(i))) to '{path}'")
    return str(path)


def read_with_fiedler(path):
    import fiedler

    return fiedler.read_graph(path).n_edges


def read_with_duckdb(path):
    """Columns as arrays. Nodes are not numbered, and no matrix is built."""
    import duckdb

    duckdb.execute("set enable_progress_bar = false")
    return len(duckdb.read_csv(path).fetchnumpy()["source"])


def read_with_pandas(path):
    """The usual way to a symmetric matrix."""
    import numpy as np
    import pandas as pd
    import scipy.sparse as sp

    frame = pd.read_csv(path)
    codes, names = pd.factorize(pd.concat([frame["source"], frame["target"]]))
    weights = frame["weight"].to_numpy() if "weight" in frame else np.ones(len(frame))
    arcs = sp.csr_array((weights, codes.astype(np.int32).reshape(2, -1)), shape=(len(names),) * 2)
    matrix = arcs + arcs.T
    return (matrix.nnz - np.count_nonzero(matrix.diagonal())) // 2


def read_points_with_fiedler(path):
    import fiedler

    return fiedler.read(path).shape


def read_points_with_pandas(path):
    import pandas as pd

    return pd.read_csv(path, index_col="id").to_numpy(float).shape


def benchmark_wide_tables():
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    tables = {
        "10,000 x 768, full precision": rng.normal(size=(10_000, 768)),
        "30,000 x 784, whole numbers": rng.integers(256, size=(30_000, 784)),
        "1,000 x 10,000, three decimals": rng.normal(size=(1000, 10_000)).round(3),
    }
    start_table("Reading wide tables", "Table", "fiedler, s", "pandas, s", "Ratio")
    with tempfile.TemporaryDirectory() as directory:
        for name, values in tables.items():
            path = Path(directory, "points.csv")
            pd.DataFrame(values).add_prefix("f").to_csv(path, index_label="id")
            actual, baseline = (
                race(f.__name__, f, path, warm_up=(path,)) for f in (read_points_with_fiedler, read_points_with_pandas)
            )
            row(
                name,
                actual.time,
                baseline.time + ("" if baseline.value == actual.value else ", differs"),
                ratio(baseline, actual),
            )


def run(data):
    benchmark_edge_lists()
    benchmark_wide_tables()


def benchmark_edge_lists():
    columns = "fiedler, s", "DuckDB's bare read, s", "Times as long", "pandas + SciPy, s", "Ratio", "MB: ours / DuckDB"
    start_table("Reading 5M edges", "List", *columns)
    with tempfile.TemporaryDirectory() as directory:
        for name, selected in LISTS.items():
            small = write_list(Path(directory, "small.csv"), selected, N_EDGES // 5)
            path = write_list(Path(directory, "edges.csv"), selected, N_EDGES)
            actual, bare, baseline = (
                race(f.__name__, f, path, warm_up=(small,))
                for f in (read_with_fiedler, read_with_duckdb, read_with_pandas)
            )
            mismatch = "" if baseline.value in (None, actual.value) else ", differs"
            memory = f"{actual.peak_mb:.0f} / {bare.peak_mb:.0f}"
            row(
                name,
                actual.time,
                bare.time,
                ratio(actual, bare),
                baseline.time + mismatch,
                ratio(baseline, actual),
                memory,
            )
