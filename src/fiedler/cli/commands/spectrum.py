"""The subcommand `fiedler spectrum`."""

__lazy_modules__ = ["fiedler.io.messages", "fiedler.io.write"]

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

import fiedler
from fiedler.cli.affinity import AffinityOptions
from fiedler.cli.input import InputOptions
from fiedler.cli.options import Seed
from fiedler.cli.output import OutputOptions
from fiedler.cli.placement import PlacementOptions
from fiedler.io.messages import format_count
from fiedler.io.write import TABLE_EXTENSIONS

_DEFAULT_COUNT = 10


class Operator(StrEnum):
    """The values of `--laplacian`."""

    symmetric = "symmetric"
    random_walk = "random-walk"
    combinatorial = "combinatorial"
    adjacency = "adjacency"


def spectrum(
    source: InputOptions,
    output: OutputOptions,
    placement: PlacementOptions,
    affinity: AffinityOptions,
    count: Annotated[
        int | None, Option("--count", "-k", min=1, metavar="N", help="How many eigenvalues.  [default: 10]")
    ] = None,
    laplacian: Annotated[
        Operator | None, Option(help="The operator.  [default: symmetric, or Laplace-Beltrami for a mesh]")
    ] = None,
    highest: Annotated[bool, Option("--highest", help="Take the top of the spectrum.")] = False,
    vectors: Annotated[bool, Option("--vectors", help="Write the eigenvectors, one row a node, instead.")] = False,
    tol: Annotated[float, Option(metavar="X", help="Relative accuracy of each eigenvalue.")] = 1e-4,
    seed: Seed = 0,
) -> None:
    """Find the lowest eigenvalues. Writes the columns index, eigenvalue and residual."""
    extensions = [extension for extension in TABLE_EXTENSIONS if vectors or extension != ".graphml"]
    dataset = source.load(output, placement, extensions=extensions)
    graph = affinity.build_graph(dataset, seed, **placement.parameters)
    mesh = None if laplacian else dataset.mesh
    laplacian = laplacian or Operator.symmetric
    operator = "laplace-beltrami" if mesh else laplacian.value
    count = count or min(_DEFAULT_COUNT, (mesh or graph).n_nodes)
    which = "highest" if highest else "lowest"
    parameters: dict[str, Any] = {"laplacian": laplacian.name, "which": which, "tol": tol, "random_state": seed}
    eigenpairs = fiedler.spectrum(mesh or graph, count, **parameters, **placement.parameters)

    summary = output.summary
    values = eigenpairs.values
    n_components = (mesh or graph).n_components
    summary.add(format_count(n_components, "component"), n_components=n_components)
    summary.add(
        f"The {which} {format_count(count, 'eigenvalue')} ({operator}): {values[0]:.6g} to {values[-1]:.6g}",
        operator=operator.replace("-", "_"),
        eigenvalues=values,
    )
    summary.add(
        f"Largest residual {eigenpairs.residuals.max():.2g}; each value is within {eigenpairs.error_bounds.max():.2g}",
        residuals=eigenpairs.residuals,
        error_bounds=eigenpairs.error_bounds,
        method=eigenpairs.method,
    )
    first = graph.n_nodes - count + 1 if highest else 1
    indices = range(first, first + count)
    if vectors:
        columns = {f"v{index}": eigenpairs.vectors[:, j] for j, index in enumerate(indices)}
        output.write({"id": dataset.names, **columns}, graph=lambda: graph, client=placement.client)
    else:
        output.write({"index": indices, "eigenvalue": values, "residual": eigenpairs.residuals})
