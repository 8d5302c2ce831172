"""The subcommand `fiedler cut`."""

__lazy_modules__ = ["fiedler.cluster.sweep", "fiedler.io.messages", "numpy"]

from enum import StrEnum
from typing import Annotated

import numpy as np
from typer import Option

from fiedler.cli.affinity import AffinityOptions
from fiedler.cli.commands.local_cut import LocalCutOptions
from fiedler.cli.input import InputOptions
from fiedler.cli.options import Seed
from fiedler.cli.output import OutputOptions
from fiedler.cluster.sweep import sweep_cut
from fiedler.io.messages import format_count


class Objective(StrEnum):
    """The values of `--objective`."""

    conductance = "conductance"
    normalized_cut = "normalized-cut"
    ratio_cut = "ratio-cut"


class Split(StrEnum):
    """The values of `--split`."""

    sweep = "sweep"
    sign = "sign"
    median = "median"


def cut(
    source: InputOptions,
    output: OutputOptions,
    affinity: AffinityOptions,
    local: LocalCutOptions,
    objective: Annotated[Objective, Option(help="What the sweep minimises.")] = Objective.conductance,
    split: Annotated[Split, Option(help="Cut at the best threshold, at 0, or into equal halves.")] = Split.sweep,
    largest: Annotated[bool, Option("--largest", help="Cut the largest component; other nodes get -1.")] = False,
    seed: Seed = 0,
) -> None:
    """Cut in two, with bounds on the best possible cut. Writes id and cluster; 1 is the side of less volume."""
    is_local = local.is_requested(
        has_default_options=objective == Objective.conductance and split == Split.sweep and not largest
    )
    dataset = source.load(output)
    graph = affinity.build_graph(dataset, seed)
    if is_local:
        local.run(dataset, graph, output)
        return
    node_mask = graph.components == 0 if largest else np.ones(graph.n_nodes, bool)
    subgraph = graph if node_mask.all() else graph.subgraph(node_mask)
    result = sweep_cut(subgraph, objective=objective.name, split=split.value, random_state=seed)
    sides = np.full(graph.n_nodes, -1)
    sides[node_mask] = result.mask

    summary = output.summary
    unassigned_count = graph.n_nodes - subgraph.n_nodes
    summary.add(f"Conductance {result.conductance:.4g}", conductance=result.conductance, objective=objective.name)
    objective_title = objective.value.replace("-", " ").capitalize()
    summary.add(
        "" if objective == Objective.conductance else f"{objective_title} {result.value:.4g}", value=result.value
    )
    summary.add(
        f"Cheeger bounds: the least conductance is between {result.lower_bound:.4g} and {result.upper_bound:.4g}",
        lower_bound=result.lower_bound,
        upper_bound=result.upper_bound,
        eigenvalue=result.eigenvalue,
    )
    sizes = np.bincount(result.mask)
    volumes = np.bincount(result.mask, subgraph.degrees)
    summary.add_table("clusters", cluster=[0, 1], size=sizes, volume=volumes)
    summary.add(
        f"{format_count(unassigned_count, 'node')} left at -1: outside the largest component"
        if unassigned_count
        else "",
        n_unassigned=unassigned_count,
    )
    if subgraph.n_components > 1:
        summary.notes.append(f"The graph has {subgraph.n_components:,} components. --largest cuts through the largest.")
    output.write({"id": dataset.names, "cluster": sides}, graph=lambda: graph)
