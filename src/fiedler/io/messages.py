"""Formatting shared by errors, notes and summaries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass


def make_ambiguity_error(reason: str) -> ValueError:
    """Create the error for data that could be points or a graph."""
    return ValueError(f"This could be points or a graph: {reason}. Say which with `kind='points'` or `kind='graph'`.")


def format_list(items: Sequence[str], max_items: int = 8) -> str:
    """Join the first `max_items` items with commas, and count the others."""
    suffix = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + suffix


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, in the singular or plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
