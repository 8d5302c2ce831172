"""What every subcommand gets: shared options, progress, a summary and one-line errors."""

__lazy_modules__ = ["fiedler.cli.progress"]

import dataclasses
import functools
import inspect
import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fiedler.cli.affinity import Metric
from fiedler.cli.errors import report_errors
from fiedler.cli.output import OutputOptions
from fiedler.cli.placement import PlacementOptions
from fiedler.cli.progress import ProgressLine
from fiedler.cli.signals import raise_on_termination


def make_subcommand(function: Callable[..., None]) -> Callable[..., None]:
    """Make a Typer command of a function that takes an `OutputOptions`, and usually an `InputOptions`.

    A parameter whose type is a dataclass stands for that class's fields, each one an option.
    """
    parameters = inspect.signature(function).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if dataclasses.is_dataclass(p.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(function)
    def command(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in members[name]})
        _keep_units_for_affinity(values)
        output = next(value for value in values.values() if isinstance(value, OutputOptions))
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", write_through=False)
        placement = next(
            (value for value in values.values() if isinstance(value, PlacementOptions)), PlacementOptions()
        )
        with raise_on_termination(), placement.exit_stack, report_errors(placement):
            with _show_progress(is_enabled=not output.quiet), warnings.catch_warnings(record=True) as caught:
                function(**values)
            output.summary.notes += dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, UserWarning))
            output.print_summary()

    flattened = [p for name, p in parameters.items() if name not in groups]
    flattened += [p for name in reversed(groups) for p in members[name].values()]
    flattened = [p.replace(kind=p.KEYWORD_ONLY) for p in flattened]
    command.__signature__ = inspect.Signature(flattened)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in flattened}
    return command


def _keep_units_for_affinity(values: dict[str, Any]) -> None:
    """Turn off automatic scaling with `--sigma` or `--metric`, which refer to the file's own units."""
    source = values.get("source")
    affinity = values.get("affinity")
    if source and affinity and (affinity.sigma not in (None, "auto") or affinity.metric == Metric.cosine):
        source.standardize = bool(source.standardize)


@contextmanager
def _show_progress(*, is_enabled: bool) -> Iterator[None]:
    """Show the library's log: on a terminal as one changing line, elsewhere only its warnings."""
    logger = logging.getLogger("fiedler")
    level = logger.level
    handler: logging.Handler = logging.StreamHandler() if is_enabled else logging.NullHandler()
    display = None
    if is_enabled and sys.stderr.isatty():
        handler = display = ProgressLine()
        logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        if display:
            display.close()
