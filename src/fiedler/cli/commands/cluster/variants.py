"""The options of `fiedler cluster` that select direction, overlap or time."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Option

from fiedler.cli.affinity import AffinityOptions
from fiedler.cli.commands.cluster.directed import cluster_directed
from fiedler.cli.commands.cluster.overlapping import cluster_overlapping
from fiedler.cli.commands.cluster.temporal import cluster_temporal
from fiedler.cli.input import InputOptions, Kind
from fiedler.cli.options import get_exclusive_flag
from fiedler.cli.output import OutputOptions


@dataclass
class VariantOptions:
    """The options of `cluster` that choose another kind of clustering. `--directed` is one of the input's."""

    overlap: Annotated[bool, Option("--overlap", help="Let a node be in several clusters.")] = False
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Follow the clusters through the edges' times in this column.")
    ] = None
    window: Annotated[
        str | None, Option(metavar="LENGTH", help="With --time: a number in the column's unit, or 20min, 7d, 1month.")
    ] = None

    def get_selected_flag(self, source: InputOptions) -> str | None:
        """Return the flag that selects a variant, or None for plain clustering."""
        if (self.time is None) != (self.window is None):
            raise ValueError("--time and --window go together, as in --time date --window 7d.")
        return get_exclusive_flag(
            {"--directed": source.directed, "--overlap": self.overlap, "--time": self.time is not None}
        )

    def run(
        self, source: InputOptions, output: OutputOptions, affinity: AffinityOptions, parameters: dict[str, Any]
    ) -> None:
        """Run the selected variant. `parameters` are those that every estimator takes."""
        if self.overlap:
            parameters = parameters | affinity.get_parameters()
            affinity.check(dataset := source.load(output))
            cluster_overlapping(dataset, output, parameters)
        elif affinity != AffinityOptions():
            raise ValueError(
                f"--neighbors, --sigma and --metric apply to points, and {self.get_selected_flag(source)} to a graph."
            )
        elif self.time is not None and self.window is not None:
            cluster_temporal(source, output, self.time, self.window, parameters)
        else:
            dataset = replace(source, kind=source.kind or Kind.graph).load(output, keep_direction=True)
            cluster_directed(dataset, output, parameters)
