"""The subcommand `fiedler draw`."""

__lazy_modules__ = [
    "fiedler.graph.graph",
    "fiedler.io.destination",
    "fiedler.io.messages",
    "fiedler.io.write",
    "fiedler.plot.scatter",
    "fiedler.plot.style",
    "matplotlib.figure",
]

from pathlib import Path
from typing import Annotated, Any

from matplotlib.figure import Figure
from typer import Option

import fiedler
from fiedler.cli.affinity import AffinityOptions
from fiedler.cli.input import InputOptions
from fiedler.cli.options import Seed, SkipHarmonics
from fiedler.cli.output import OutputOptions
from fiedler.cli.summary import escape_control_characters
from fiedler.graph.graph import Graph
from fiedler.io.destination import replace_atomically
from fiedler.io.messages import format_count
from fiedler.io.write import TABLE_EXTENSIONS
from fiedler.plot.scatter import project_to_plane
from fiedler.plot.style import FOREGROUND

_FIGURE_EXTENSIONS = (".png", ".svg")
_MAX_NAMED_NODES = 60
_MAX_NAME_LENGTH = 30


def draw(
    source: InputOptions,
    output: OutputOptions,
    affinity: AffinityOptions,
    dimensions: Annotated[int, Option("--dimensions", "-d", "-k", min=2, max=3, metavar="N", help="2 or 3.")] = 2,
    skip_harmonics: SkipHarmonics = False,
    seed: Seed = 0,
) -> None:
    """Lay out a graph. Draws it if -o ends with .png or .svg, and otherwise writes the columns id, x and y (and z)."""
    dataset = source.load(output, extensions=[*_FIGURE_EXTENSIONS, *TABLE_EXTENSIONS])
    graph = affinity.build_graph(dataset, seed)
    positions = fiedler.layout(dataset.mesh or graph, dimensions, skip_harmonics=skip_harmonics, random_state=seed)

    n_components = (dataset.mesh or graph).n_components
    output.summary.add(format_count(n_components, "component"), n_components=n_components)
    if output.path and not output.is_directory and output.path.suffix.lower() in _FIGURE_EXTENSIONS:
        _save_figure(output.path, graph, positions, dataset.names)
        output.summary.add(f"Wrote {output.path}", output=str(output.path))
    else:
        output.write({"id": dataset.names, **dict(zip("xyz", positions.T, strict=False))}, graph=lambda: graph)


def _save_figure(path: Path, graph: Graph, positions: Any, names: Any) -> None:
    figure = Figure(figsize=(8, 8))
    ax = fiedler.plot.graph(graph, positions=positions, ax=figure.subplots())
    ax.set_aspect("equal")
    if graph.n_nodes <= _MAX_NAMED_NODES:
        for name, position in zip(names, project_to_plane(positions), strict=True):
            text = escape_control_characters(str(name))[:_MAX_NAME_LENGTH]
            ax.annotate(text, position, (4, 4), textcoords="offset points", size=8, color=FOREGROUND, parse_math=False)
    with replace_atomically(path) as scratch:
        figure.savefig(scratch, dpi=150, bbox_inches="tight")
