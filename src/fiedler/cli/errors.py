"""Report an error or an interrupt in one line, and set the exit status."""

__lazy_modules__ = ["fiedler.linalg.errors"]

import gc
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from fiedler.cli.flags import replace_parameters_with_flags
from fiedler.cli.placement import PlacementOptions
from fiedler.cli.signals import find_signal
from fiedler.cli.summary import escape_control_characters
from fiedler.linalg.errors import ConvergenceError


@contextmanager
def report_errors(placement: PlacementOptions) -> Iterator[None]:
    """Print an error or an interrupt in one line and exit, unless FIEDLER_TRACEBACK is set for an error."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if signal_number := find_signal(error):
            has_killed_workers = placement.kill_local_workers()
            # Tables delete their temporary files when they are collected, and `os._exit` runs no finalizers.
            traceback.clear_frames(error.__traceback__)
            gc.collect()
            typer.echo("Interrupted.", err=True)
            if has_killed_workers:
                os._exit(128 + signal_number)
            raise typer.Exit(128 + signal_number) from None
        if os.environ.get("FIEDLER_TRACEBACK"):
            raise
        typer.echo(f"Error: {escape_control_characters(_format_error(error))}", err=True)
        raise typer.Exit(1) from None


def _format_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    text = " ".join(str(error).splitlines()[:2])
    if isinstance(error, MemoryError):
        return text or "Out of memory."
    if isinstance(error, ValueError | ConvergenceError | ConnectionError):
        return replace_parameters_with_flags(text)
    return f"{type(error).__name__}: {text} (set FIEDLER_TRACEBACK=1 to see where)"
