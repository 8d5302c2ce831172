"""The options that turn points into a graph."""

__lazy_modules__ = ["fiedler.graph.graph", "fiedler.graph.similarity", "fiedler.io.dataset"]

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from fiedler.cli.options import parse_number_or_auto
from fiedler.graph.graph import Graph
from fiedler.graph.similarity import similarity_graph
from fiedler.io.dataset import Dataset


class Metric(StrEnum):
    """The values of `--metric`."""

    auto = "auto"
    euclidean = "euclidean"
    cosine = "cosine"


@dataclass
class AffinityOptions:
    """The options of the similarity graph."""

    neighbors: Annotated[int | None, Option(min=1, metavar="N", help="Neighbours to link each point to.")] = None
    sigma: Annotated[
        str | None, Option(metavar="WIDTH", help="Gaussian weights of this width. cluster also takes auto.")
    ] = None
    metric: Annotated[Metric, Option(help="Distance between points.")] = Metric.auto

    def get_parameters(self, *, auto_sigma: bool = False) -> dict[str, Any]:
        """Return the estimator's parameters for the flags that were given."""
        sigma = None if self.sigma is None else parse_number_or_auto(self.sigma, float, "--sigma")
        if sigma == "auto" and not auto_sigma:
            raise ValueError("--sigma auto is only for plain clustering. Give a width.")
        metric = None if self.metric == Metric.auto else self.metric.value
        parameters = {"n_neighbors": self.neighbors, "sigma": sigma, "metric": metric}
        return {name: value for name, value in parameters.items() if value is not None}

    def check(self, dataset: Dataset) -> None:
        """Reject these flags if the input is already a graph."""
        if dataset.is_graph and self != AffinityOptions():
            raise ValueError("--neighbors, --sigma and --metric apply to points, and the file holds a graph.")

    def build_graph(self, dataset: Dataset, seed: int, **placement: Any) -> Graph:
        """Return the graph in the file, or build the similarity graph of its points."""
        self.check(dataset)
        if dataset.is_graph:
            return dataset.data

        return similarity_graph(dataset.data, random_state=seed, **self.get_parameters(), **placement)
