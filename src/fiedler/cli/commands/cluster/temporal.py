"""Clusters over time: `fiedler cluster --time`."""

__lazy_modules__ = [
    "fiedler.cluster.temporal",
    "fiedler.io.messages",
    "fiedler.io.windows",
    "fiedler.io.write",
    "numpy",
]

import logging
from typing import Any

import numpy as np

from fiedler.cli.input import InputOptions
from fiedler.cli.output import OutputOptions
from fiedler.cluster.temporal import TemporalClustering
from fiedler.io.messages import format_count
from fiedler.io.windows import read_windows
from fiedler.io.write import TABLE_EXTENSIONS


def cluster_temporal(
    source: InputOptions, output: OutputOptions, time: str, window: str, parameters: dict[str, Any]
) -> None:
    """Fit a `TemporalClustering` to each window in turn, and write a row for each node in each window."""
    if source.kind == "points" or source.standardize or source.id_column:
        raise ValueError("--time needs a table of edges, so --as points, --standardize and --id do not apply.")
    output.check(source.file, extensions=[extension for extension in TABLE_EXTENSIONS if extension != ".graphml"])
    windows = read_windows(source.file, time, window, **source.get_read_options())
    source.describe(windows.whole, output.summary)
    model = TemporalClustering(**parameters)
    names = []
    labels = []
    statistics = []
    for number, graph in enumerate(windows, 1):
        logging.getLogger("fiedler").info("Window %d of %d", number, len(windows))
        model.partial_fit(graph)
        names.append(graph.names)
        labels.append(model.labels_)
        statistics.append((graph.n_nodes, graph.n_edges, model.n_clusters_, model.changed_.sum()))
    nodes, edges, clusters, moved = zip(*statistics, strict=True)
    output.summary.add(format_count(len(windows), "window"), n_windows=len(windows))
    output.summary.add_table("windows", window=windows.starts, nodes=nodes, edges=edges, clusters=clusters, moved=moved)
    starts = np.repeat(windows.starts, nodes)
    columns = {"id": np.concatenate(names), "window": starts, "cluster": np.concatenate(labels)}
    if (sides := windows.whole.sides) is not None:
        side_by_name = dict(zip(windows.whole.names, sides, strict=True))
        columns["side"] = np.array([side_by_name[name] for name in columns["id"]], object)
    output.write(columns)
