"""The subcommand `fiedler embed`."""

__lazy_modules__ = ["fiedler.io.messages"]

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

import fiedler
from fiedler.cli.affinity import AffinityOptions
from fiedler.cli.input import InputOptions
from fiedler.cli.options import Seed, SkipHarmonics
from fiedler.cli.output import OutputOptions
from fiedler.cli.placement import PlacementOptions
from fiedler.io.messages import format_count


class Method(StrEnum):
    """The values of `--method`."""

    eigenmap = "eigenmap"
    diffusion = "diffusion"


def embed(
    source: InputOptions,
    output: OutputOptions,
    placement: PlacementOptions,
    affinity: AffinityOptions,
    dimensions: Annotated[
        int, Option("--dimensions", "-d", "-k", min=1, metavar="N", help="How many coordinates.")
    ] = 2,
    method: Annotated[Method, Option(help="Laplacian eigenmaps, or a diffusion map.")] = Method.eigenmap,
    skip_harmonics: SkipHarmonics = False,
    alpha: Annotated[
        float | None, Option(metavar="X", help="Diffusion: how far density is discounted, 0 to 1.  [default: 1]")
    ] = None,
    steps: Annotated[float | None, Option(metavar="T", help="Diffusion: the number of steps.  [default: 1]")] = None,
    seed: Seed = 0,
) -> None:
    """Give each point, node or mesh vertex a few coordinates. Writes the columns id, x1, x2 and so on."""
    diffusion_parameters = {name: value for name, value in (("alpha", alpha), ("time", steps)) if value is not None}
    if diffusion_parameters and method != Method.diffusion:
        raise ValueError("--alpha and --steps need --method diffusion.")
    placement.reject_flags({"--method diffusion": method == Method.diffusion, "--skip-harmonics": skip_harmonics})
    parameters: dict[str, Any] = (
        {"skip_harmonics": skip_harmonics} | diffusion_parameters | affinity.get_parameters() | placement.parameters
    )
    affinity.check(dataset := source.load(output, placement))

    estimator = fiedler.DiffusionMap if method == Method.diffusion else fiedler.SpectralEmbedding
    model = estimator(dimensions, random_state=seed, **parameters).fit(dataset.mesh or dataset.data)

    summary = output.summary
    n_components = int(model.component_labels_.max()) + 1
    suffix = ", set side by side" if n_components > 1 else ""
    summary.add(format_count(n_components, "component") + suffix, n_components=n_components)
    summary.add_table("coordinates", coordinate=range(1, dimensions + 1), eigenvalue=model.eigenvalues_)
    columns = {"id": dataset.names} | {f"x{j + 1}": model.embedding_[:, j] for j in range(dimensions)}
    output.write(columns, graph=lambda: affinity.build_graph(dataset, seed), client=placement.client)
