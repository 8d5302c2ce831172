"""The options that say where results go, and the writing of those results."""

__lazy_modules__ = [
    "fiedler.graph.graph",
    "fiedler.io.destination",
    "fiedler.io.partitions",
    "fiedler.io.write",
]

import logging
import os
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from fiedler.cli.summary import Summary
from fiedler.graph.graph import Graph
from fiedler.io.destination import check_output
from fiedler.io.partitions import check_output_directory, write_partitions
from fiedler.io.write import TABLE_EXTENSIONS, write_table

# `dataclass` looks up the names in field annotations, which would trigger a lazy import.
if TYPE_CHECKING:
    from fiedler.io.dataset import Dataset


@dataclass
class OutputOptions:
    """Where the results and the summary go."""

    destination: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write here, in the format that the extension names; DIRECTORY/ gets partitions.",
        ),
    ] = None
    json: Annotated[
        bool, Option("--json", help="Give the summary as JSON: on standard output with -o, else on standard error.")
    ] = False
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress and no summary.")] = False
    summary: Summary = field(init=False, default_factory=Summary)
    bipartite_input: "Dataset | None" = field(init=False, default=None)

    @property
    def path(self) -> Path | None:
        """The output path, or None for standard output."""
        return None if self.destination in (None, "-") else Path(str(self.destination))

    @property
    def is_directory(self) -> bool:
        """Whether the output is a directory of partitions."""
        return bool(self.path and (str(self.destination).endswith(("/", os.sep)) or self.path.is_dir()))

    @property
    def is_graphml(self) -> bool:
        """Whether the output is a GraphML file."""
        return bool(self.path and self.path.suffix.lower() == ".graphml")

    def check(self, *inputs: Path, extensions: Collection[str] | None = None) -> None:
        """Fail before the work starts if the results could not be written."""
        if self.destination == "":
            raise ValueError("-o needs a name.")
        if self.path and self.is_directory and ".parquet" in (extensions or TABLE_EXTENSIONS):
            check_output_directory(self.path, inputs=inputs)
        elif self.path:
            check_output(self.path, extensions or TABLE_EXTENSIONS, inputs=inputs)

    def write(
        self, columns: Mapping[str, Any], *, graph: Callable[[], Graph] | None = None, client: Any = None
    ) -> None:
        """Write the result's columns, which start with `id` where rows are items. `graph` is called for GraphML.

        The nodes of a bipartite graph get the column `side` too.
        """
        if self.bipartite_input and columns.get("id") is self.bipartite_input.names:
            columns = {**columns, "side": self.bipartite_input.sides}
        if self.path:
            logging.getLogger("fiedler").info("Writing %s", self.path.name)
        elif sys.stdout.isatty():
            # Rows must not be drawn over by the progress line.
            for handler in logging.getLogger("fiedler").handlers:
                handler.close()
        try:
            if self.path and self.is_directory:
                escaped_count = write_partitions(self.path, columns, client=client)
            else:
                escaped_count = write_table(self.path, columns, graph=graph() if graph and self.is_graphml else None)
            sys.stdout.flush()
        except BrokenPipeError:
            # A reader such as `head` closed the pipe. The summary is still printed.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
        if escaped_count:
            self.summary.notes.append(
                f"Put ' before {escaped_count:,} of the names, which a spreadsheet would run as formulas. "
                "JSON, Parquet and GraphML keep them exact."
            )
        self.summary.add(f"Wrote {self.path}" if self.path else "", output=self.path and str(self.path))

    def print_summary(self) -> None:
        """Print the summary as JSON or as text, unless `--quiet` suppresses the text."""
        if self.json:
            typer.echo(self.summary.format_json(), err=self.path is None)
        elif not self.quiet:
            typer.echo(self.summary.format_text(), err=True)
