"""The part of the summary that all kinds of clustering share."""

__lazy_modules__ = ["fiedler.io.messages"]

from typing import Any

from fiedler.cli.output import OutputOptions
from fiedler.io.messages import format_count


def summarize_clusters(model: Any, output: OutputOptions, unassigned_reason: str, **columns: Any) -> None:
    """Add the number of clusters, a table of `columns` and the count of unassigned nodes to the summary."""
    k = model.n_clusters_
    automatic = model.n_clusters == "auto"
    unassigned_count = int((model.labels_ < 0).sum())
    suffix = " (chosen automatically)" if automatic else ""
    output.summary.add(format_count(k, "cluster") + suffix, n_clusters=k, automatic=automatic)
    output.summary.add_table("clusters", cluster=range(k), **columns)
    output.summary.add(
        f"{format_count(unassigned_count, 'node')} left at -1: {unassigned_reason}" if unassigned_count else "",
        n_unassigned=unassigned_count,
    )
