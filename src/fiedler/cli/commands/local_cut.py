"""The cluster around given nodes: `fiedler cut --around`."""

__lazy_modules__ = [
    "fiedler.cluster.local",
    "fiedler.graph.graph",
    "fiedler.io.dataset",
    "fiedler.io.formulas",
    "fiedler.io.messages",
    "numpy",
]

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from typer import Option

from fiedler.cli.output import OutputOptions
from fiedler.cluster.local import local_cluster
from fiedler.graph.graph import Graph
from fiedler.io.dataset import Dataset
from fiedler.io.formulas import unescape_formula
from fiedler.io.messages import format_count


@dataclass
class LocalCutOptions:
    """The options of `cut` that make it local."""

    around: Annotated[
        list[str] | None, Option(metavar="NODE", help="Find only the cluster around this node. May be repeated.")
    ] = None
    volume: Annotated[
        float | None, Option(metavar="X", help="With --around: about the largest sum of degrees to return.")
    ] = None

    def is_requested(self, *, has_default_options: bool) -> bool:
        """Return whether `--around` was given, after checking that the other flags allow it."""
        if self.volume is not None and not self.around:
            raise ValueError("--volume applies only with --around NODE.")
        if self.around and not has_default_options:
            raise ValueError("--objective, --split and --largest do not apply with --around.")
        return bool(self.around)

    def run(self, dataset: Dataset, graph: Graph, output: OutputOptions) -> None:
        """Find and write the cluster around the seed nodes."""
        texts = dataset.names.astype(str)
        seeds = []
        for name in self.around or []:
            text = name.strip() if name.strip() in texts else unescape_formula(name.strip())
            if len(indices := np.flatnonzero(texts == text)) == 0:
                raise ValueError(f"There is no node named {name!r}. Names are exact; the first is {str(texts[0])!r}.")
            seeds += indices.tolist()
        cluster = local_cluster(Graph.trusted(graph.adjacency), seeds, volume=self.volume, max_queries=graph.n_nodes)
        sides = np.zeros(graph.n_nodes, int)
        sides[cluster.nodes] = 1
        output.summary.add(
            f"Cluster 1 has {format_count(len(cluster.nodes), 'node')}, volume {cluster.volume:,.6g} and conductance "
            f"{cluster.conductance:.4g}",
            size=len(cluster.nodes),
            volume=cluster.volume,
            conductance=cluster.conductance,
        )
        output.summary.add(f"Looked at {format_count(cluster.n_queries, 'node')}", n_queries=cluster.n_queries)
        output.write({"id": dataset.names, "cluster": sides}, graph=lambda: graph)
