"""Clustering by the direction of the arcs: `fiedler cluster --directed`."""

__lazy_modules__ = ["fiedler.cluster.directed", "fiedler.cluster.flows", "fiedler.io.dataset"]

from typing import Any

from fiedler.cli.commands.cluster.summary import summarize_clusters
from fiedler.cli.output import OutputOptions
from fiedler.cluster.directed import DirectedClustering
from fiedler.cluster.flows import Pair
from fiedler.io.dataset import Dataset

_MAX_PAIRS = 10


def cluster_directed(dataset: Dataset, output: OutputOptions, parameters: dict[str, Any]) -> None:
    """Fit a `DirectedClustering`, and write its labels and flows."""
    if not dataset.is_graph:
        raise ValueError("--directed applies to a graph. Leave out --as points.")
    model = DirectedClustering(**parameters).fit(dataset.data)
    summary = output.summary
    internal_flow = model.flow_.diagonal()
    flows = {
        "sent": model.flow_.sum(axis=1) - internal_flow,
        "received": model.flow_.sum(axis=0) - internal_flow,
        "inside": internal_flow,
    }
    summarize_clusters(model, output, "with no net flow, or in tiny components", size=model.cluster_sizes_, **flows)
    if model.n_clusters == "auto" and model.n_clusters_ == 1:
        summary.notes.append("The directions look random. Leave out --directed to cluster by the links alone.")
    summary.add("The most imbalanced pairs:" if model.pairs_ else "", flow=model.flow_, pairs=[])
    if model.pairs_:
        summary.add_table("pairs", **dict(zip(Pair._fields, zip(*model.pairs_[:_MAX_PAIRS], strict=True), strict=True)))
    summary.add(eigenvalues=model.eigenvalues_, noise_level=model.noise_level_, n_eigenvectors=model.n_components_)
    output.write({"id": dataset.names, "cluster": model.labels_}, graph=lambda: model.graph_)
