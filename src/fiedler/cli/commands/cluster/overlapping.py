"""Overlapping clusters: `fiedler cluster --overlap`."""

__lazy_modules__ = ["fiedler.cluster.overlapping", "fiedler.io.dataset", "fiedler.io.messages"]

from typing import Any

from fiedler.cli.commands.cluster.summary import summarize_clusters
from fiedler.cli.output import OutputOptions
from fiedler.cluster.overlapping import OverlappingClustering
from fiedler.io.dataset import Dataset
from fiedler.io.messages import format_count


def cluster_overlapping(dataset: Dataset, output: OutputOptions, parameters: dict[str, Any]) -> None:
    """Fit an `OverlappingClustering`, and write each node's clusters and weights."""
    model = OverlappingClustering(**parameters).fit(dataset.data)
    memberships = model.memberships_
    is_shared = memberships.sum(axis=1) > 1
    summarize_clusters(
        model, output, "in tiny components", size=memberships.sum(axis=0), shared=memberships[is_shared].sum(axis=0)
    )
    output.summary.add(
        f"{format_count(int(is_shared.sum()), 'node')} in more than one cluster", n_shared=is_shared.sum()
    )
    cluster_lists = [";".join(map(str, row.nonzero()[0].tolist())) for row in memberships]
    weights = {f"weight_{cluster}": column for cluster, column in enumerate(model.weights_.round(4).T)}
    columns = {"id": dataset.names, "cluster": model.labels_, "clusters": cluster_lists, **weights}
    output.write(columns, graph=lambda: model.graph_)
