"""The subcommand `fiedler cluster`."""

__lazy_modules__ = ["fiedler.io.destination", "fiedler.report"]

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fiedler
from fiedler.cli.affinity import AffinityOptions
from fiedler.cli.commands.cluster.summary import summarize_clusters
from fiedler.cli.commands.cluster.variants import VariantOptions
from fiedler.cli.input import InputOptions
from fiedler.cli.options import Seed, parse_number_or_auto
from fiedler.cli.output import OutputOptions
from fiedler.cli.placement import PlacementOptions
from fiedler.io.destination import check_output
from fiedler.report import write_report

_MAX_JSON_EIGENVALUES = 100  # each costs an eigenvector, which the clusters themselves do not need


class Method(StrEnum):
    """The values of `--method`."""

    spectral = "spectral"
    recursive = "recursive"


class Objective(StrEnum):
    """The values of `--objective`."""

    auto = "auto"
    normalized_cut = "normalized-cut"
    ratio_cut = "ratio-cut"


def cluster(
    source: InputOptions,
    output: OutputOptions,
    placement: PlacementOptions,
    variant: VariantOptions,
    affinity: AffinityOptions,
    n_clusters: Annotated[
        str, Option("--clusters", "-k", metavar="N", help="How many clusters. auto takes the best level.")
    ] = "auto",
    report: Annotated[
        Path | None, Option(metavar="PAGE.html", readable=False, help="Also write a page of figures and tables.")
    ] = None,
    method: Annotated[Method, Option(help="Find all clusters at once, or bisect recursively.")] = Method.spectral,
    objective: Annotated[
        Objective, Option(help="auto adapts to the graph; the others are the textbook's.")
    ] = Objective.auto,
    levels: Annotated[bool, Option("--levels", help="Also write one column for each level, coarse to fine.")] = False,
    seed: Seed = 0,
) -> None:
    """Find clusters. Writes the columns id and cluster. With --directed, clusters follow the flow of the arcs."""
    parameters = {"n_clusters": parse_number_or_auto(n_clusters, int, "-k"), "random_state": seed}
    recursive = method == Method.recursive
    variant_flag = variant.get_selected_flag(source)
    placement.reject_flags({str(variant_flag): variant_flag, "--method recursive": recursive, "--report": report})
    if variant_flag:
        if recursive or report or levels or objective != Objective.auto:
            raise ValueError(f"--method, --objective, --levels and --report do not apply with {variant_flag}.")
        variant.run(source, output, affinity, parameters)
        return
    if recursive and (levels or objective != Objective.auto):
        raise ValueError("--objective and --levels do not apply with --method recursive.")
    parameters |= affinity.get_parameters(auto_sigma=True) | placement.parameters
    if report:
        check_output(report, (".html", ".htm"), inputs=[source.file])
    affinity.check(dataset := source.load(output, placement))

    if recursive:
        model: Any = fiedler.RecursiveSpectralClustering(**parameters)
    else:
        model = fiedler.SpectralClustering(objective=objective.name, **parameters)
    model.fit(dataset.data)

    _summarize(model, output)
    columns = {"id": dataset.names, "cluster": model.labels_}
    if not recursive:
        _summarize_spectral(model, output, has_levels=levels or model.n_clusters == "auto")
    if levels:
        columns |= {f"level_{number}": level.labels for number, level in enumerate(model.levels_, 1)}
    output.write(columns, graph=lambda: model.graph_, client=placement.client)
    if report:
        write_report(report, model, dataset, title=source.file.name if source.file.name != "-" else "standard input")
        output.summary.add(f"Wrote {report}", report=str(report))


def _summarize(model: Any, output: OutputOptions) -> None:
    summary = output.summary
    automatic = model.n_clusters == "auto"
    unassigned_reason = "in components too small to be clusters"
    summarize_clusters(model, output, unassigned_reason, size=model.cluster_sizes_, conductance=model.conductances_)
    if automatic and model.n_clusters_ == 1:
        summary.notes.append("No split stands out. To split anyway, give a number of clusters with -k.")


def _summarize_spectral(model: Any, output: OutputOptions, *, has_levels: bool) -> None:
    summary = output.summary
    if has_levels:
        levels = model.levels_
        summary.add("Levels, coarse to fine:")
        summary.add_table(
            "levels",
            level=range(1, len(levels) + 1),
            clusters=[level.n_clusters for level in levels],
            stability=[level.stability for level in levels],
        )
    summary.add(operator=model.operator_)
    if output.json and model.n_clusters_ <= _MAX_JSON_EIGENVALUES:
        runners_up = [gap.n_clusters for gap in model.runners_up_] if model.n_clusters == "auto" else []
        summary.add(eigenvalues=model.eigenvalues_, runners_up=runners_up)
    if model.sigma == "auto":
        summary.add(f"Chose sigma = {model.sigma_:.4g}", sigma=model.sigma_)
