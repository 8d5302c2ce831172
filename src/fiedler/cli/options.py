"""Option types and parsers that several subcommands share."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option

Seed = Annotated[int, Option("--seed", min=0, max=2**32 - 1, metavar="N", help="Seed of the random choices.")]
SkipHarmonics = Annotated[
    bool, Option("--skip-harmonics", help="Skip eigenvectors that repeat a direction: unrolls long shapes.")
]


def split_names(text: str | None) -> list[str]:
    """Split a comma-separated list, and drop its empty items."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def parse_number_or_auto(text: str, kind: type, flag: str) -> Any:
    """Parse the value of `flag` as a positive number of the type `kind`, or as "auto"."""
    try:
        if text == "auto":
            return text
        if 0 < (number := kind(text)) < math.inf:
            return number
    except ValueError:
        pass
    expected = "whole number" if kind is int else "number"
    raise ValueError(f"{flag} takes a positive {expected} or auto, not {text!r}.")


def get_exclusive_flag(flags: Mapping[str, Any]) -> str | None:
    """Return the one flag that has a true value, or None. Raises ValueError if several have."""
    given_flags = [flag for flag, value in flags.items() if value]
    if len(given_flags) > 1:
        raise ValueError(f"{' and '.join(given_flags)} cannot be combined. Give one of them.")
    return given_flags[0] if given_flags else None
