"""The Typer application and its entry point."""

__lazy_modules__ = ["importlib.metadata"]

import atexit
import gc
import re
import sys
from collections.abc import Callable
from importlib.metadata import version as get_version

import typer

from fiedler.cli.commands.cluster.command import cluster
from fiedler.cli.commands.cut import cut
from fiedler.cli.commands.draw import draw
from fiedler.cli.commands.embed import embed
from fiedler.cli.commands.label import label
from fiedler.cli.commands.segment import segment
from fiedler.cli.commands.spectrum import spectrum
from fiedler.cli.subcommand import make_subcommand

SUBCOMMANDS: list[Callable[..., None]] = [cluster, cut, spectrum, embed, draw, segment, label]
_HINTS = {
    "No such option:? '?--(workers|scheduler|device)": "Only cluster, spectrum, embed and label take it.",
    "Got unexpected extra argument": "Give one input. For shards, name their directory, or put the pattern in quotes.",
}

app = typer.Typer(
    help="Spectral learning on graphs: give a table of points or a network.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _function in SUBCOMMANDS:
    app.command(_function.__name__)(make_subcommand(_function))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"fiedler {get_version('fiedler')}")
        raise typer.Exit


@app.callback()
def _add_global_options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass


def main() -> None:
    """Run the command with `sys.argv`, and exit with its status."""
    # Garbage collection of the libraries' objects, as they load and again at exit, would be a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="fiedler", standalone_mode=False))
    except Exception as error:
        # Typer keeps the class of its usage errors private, and would print them on four lines.
        if not hasattr(error, "format_message"):
            raise
        message = error.format_message()
        hint = next(
            (hint for pattern, hint in _HINTS.items() if re.match(pattern, message)), "Add --help to see the options."
        )
        typer.echo(f"Error: {message}\n{hint}", err=True)
        sys.exit(2)
