"""The options that say how to read the input, and the summary of what was read."""

__lazy_modules__ = [
    "fiedler.io.dataset",
    "fiedler.io.discovery",
    "fiedler.io.errors",
    "fiedler.io.messages",
    "fiedler.io.read",
]

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fiedler.cli.flags import replace_parameters_with_flags
from fiedler.cli.options import split_names
from fiedler.cli.output import OutputOptions
from fiedler.cli.placement import PlacementOptions
from fiedler.cli.summary import Summary
from fiedler.io.dataset import Dataset
from fiedler.io.discovery import find_files
from fiedler.io.errors import attribute_errors_to
from fiedler.io.messages import format_count, format_list
from fiedler.io.read import read


class Kind(StrEnum):
    """The values of `--as`."""

    points = "points"
    graph = "graph"


@dataclass
class InputOptions:
    """The input file, and the options of `fiedler.read`."""

    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            readable=False,
            help="Points, a graph or a mesh: a file, a directory of shards, a quoted pattern, or - for standard input.",
        ),
    ]
    kind: Annotated[Kind | None, Option("--as", help="What the file holds, where it could be either.")] = None
    columns: Annotated[
        str | None, Option(metavar="A,B", help="Features to use, or SOURCE,TARGET[,WEIGHT]: names, or numbers from 1.")
    ] = None
    ignore: Annotated[str | None, Option(metavar="A,B", help="Columns to leave out.")] = None
    id_column: Annotated[str | None, Option("--id", metavar="COLUMN", help="The column that names the rows.")] = None
    standardize: Annotated[
        bool | None,
        Option(
            "--standardize/--no-standardize",
            help="Scale each feature to variance 1. Default: if one column dominates.",
        ),
    ] = None
    weight: Annotated[
        str, Option(metavar="NAME", help="The column or attribute of edge weights, or none for unweighted edges.")
    ] = "auto"
    bipartite: Annotated[
        bool | None,
        Option("--bipartite/--no-bipartite", help="Whether sources and targets are separate sets of nodes."),
    ] = None
    directed: Annotated[
        bool | None, Option("--directed/--undirected", help="Whether edges are one-way. Default: as the file says.")
    ] = None
    header: Annotated[bool | None, Option("--header/--no-header", help="Whether the first row holds names.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Text encoding, if not UTF-8.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    format: Annotated[
        str | None,
        Option(metavar="EXTENSION", help="Read as csv, edges, gml, metis and so on, whatever the name."),
    ] = None

    def load(
        self,
        output: OutputOptions,
        placement: PlacementOptions | None = None,
        *,
        extensions: Collection[str] | None = None,
        ignore: Iterable[str] = (),
        keep_direction: bool = False,
    ) -> Dataset:
        """Check the output, read the file and describe it in the summary.

        `extensions` are those that the output may have, if it is not a table. `ignore` names more columns to leave out.
        A directed graph is made undirected, unless `keep_direction`.
        """
        output.check(self.file, extensions=extensions)
        options = self.get_read_options(ignore)
        if placement and placement.on_workers:
            placement.reject_flags({"GraphML output": output.is_graphml})
            # Workers take seconds to start, and a mistyped name should not wait for them.
            with attribute_errors_to(self.file):
                find_files(self.file)
            options["client"] = placement.client
            output.summary.add(n_workers=len(placement.client.nthreads()))
        dataset = read(self.file, **options)
        output.bipartite_input = None if dataset.sides is None else dataset
        return self.describe(dataset, output.summary, keep_direction)

    def get_read_options(self, ignore: Iterable[str] = ()) -> dict[str, Any]:
        """Return the keywords for `fiedler.read`. `ignore` names more columns to omit."""
        options = {name: value for name, value in vars(self).items() if name != "file"}
        options["weight"] = None if self.weight.lower() == "none" else self.weight
        return options | {"columns": split_names(self.columns), "ignore": [*split_names(self.ignore), *ignore]}

    def describe(self, dataset: Dataset, summary: Summary, keep_direction: bool = False) -> Dataset:
        """Add the dataset's size and notes to `summary`, and symmetrise a graph unless `keep_direction`."""
        data = dataset.data
        summary.add(input=str(self.file), kind="graph" if dataset.is_graph else "points", columns=dataset.columns)
        if mesh := dataset.mesh:
            size = f"{len(mesh.vertices):,} vertices and {format_count(len(mesh.faces), 'triangle')}"
            summary.add(f"Read a mesh of {size}", kind="mesh", n_nodes=data.n_nodes, n_triangles=len(mesh.faces))
        elif dataset.is_graph:
            edges = format_count(data.n_edges, "directed edge" if data.directed else "edge")
            size = f"{format_count(data.n_nodes, 'node')} and {edges}"
            summary.add(f"Read {size}", n_nodes=data.n_nodes, n_edges=data.n_edges, directed=data.directed)
            if data.directed and not keep_direction:
                dataset.data = data.undirected()
                dataset.notes.append("Direction was ignored: each pair is linked by the mean of its two directions.")
        else:
            n_points, n_features = data.shape
            size = f"{format_count(n_points, 'point')} with {format_count(n_features, 'feature')}"
            summary.add(f"Read {size}", n_points=n_points, n_features=n_features)
        if dataset.columns:
            summary.add(f"Columns used: {format_list(dataset.columns, 12)}")
        # The report shows these notes too.
        dataset.notes = list(map(replace_parameters_with_flags, dataset.notes))
        summary.notes += dataset.notes
        return dataset
