"""Build a graph on the workers from a Dask data frame of edges, or from edges that they hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fiedler.backends.dask.assembly import Edges
from fiedler.backends.dask.cluster import active_client
from fiedler.backends.dask.numbering import Numbered, ResidentNames, even_runs, number_across, renumbered_matrix
from fiedler.backends.dask.team import Each, Handle, Team
from fiedler.backends.numbering import Numbering
from fiedler.backends.resident import ResidentMatrix
from fiedler.graph.adjacency import check_weights
from fiedler.graph.edge_lists import add_edges, check_names, find_frame_schema, numbering_from, unlisted
from fiedler.graph.edge_schema import NAME_SAMPLE_ROWS, Sides, mark_endpoints
from fiedler.graph.mirrored_edges import compute_mirror_checksum


def assemble_frame(
    frame: Any, nodes: Sequence[Any] | None, directed: bool, weight: str | None, bipartite: bool | None
) -> tuple[ResidentMatrix, ResidentNames]:
    """The adjacency matrix and the names that `Graph.from_edges` would find in the computed frame."""
    client = active_client()
    team = Team(client)
    heads = (partition.map_partitions(_get_head, meta=frame._meta).compute() for partition in frame.partitions)
    columns, sides = find_frame_schema(next(filter(len, heads), frame._meta), weight, bipartite)
    partitions = client.compute(frame[columns].to_delayed())
    numbering, edges = team.run(numbering_from, Each([nodes] + [None] * (team.size - 1))), team.run(list)
    team.gather(_add, numbering, edges, Each(even_runs(partitions, team.size)), sides)
    numbered = number_across(team, team.run(_checked_names, numbering), text=False)
    del numbering
    if nodes is not None and len(numbered.names) > len(nodes):
        raise unlisted(*numbered.names[len(nodes) : len(nodes) + 1])
    if sides:
        sides.label_nodes(gather_endpoint_masks(numbered, edges))
    return assemble_edges(numbered, edges, directed=directed), numbered.names


def assemble_edges(numbered: Numbered, edges: Handle, *, directed: bool) -> ResidentMatrix:
    """The matrix of each worker's list of `Edges`, with directions counted as in `Graph.from_indices`."""
    team = numbered.names.team
    if not directed and sum(team.gather(_compute_checksum, edges, numbered.numbers)) % 2**64:
        team.run(_orient_edges, edges, numbered.numbers)
    return renumbered_matrix(numbered, edges, directed=directed)


def gather_endpoint_masks(numbered: Numbered, edges: Handle) -> np.ndarray:
    """`mark_endpoints` over each worker's list of `Edges`."""
    masks = numbered.names.team.gather(_mark_own_endpoints, edges, numbered.numbers, len(numbered.names))
    return np.any(masks, axis=0)


def _mark_own_endpoints(edges: list[Edges], global_indices: np.ndarray, n_nodes: int) -> np.ndarray:
    return mark_endpoints((global_indices.take(batch.ends) for batch in edges), n_nodes)


def _compute_checksum(edges: list[Edges], global_indices: np.ndarray) -> int:
    nonzero = (ends if weights is None else ends[:, weights > 0] for ends, weights in edges)
    return sum(compute_mirror_checksum(*global_indices.take(ends)) for ends in nonzero)


def _orient_edges(edges: list[Edges], global_indices: np.ndarray) -> None:
    """Make every edge run from the lower global index to the higher."""
    for index, (ends, weights) in enumerate(edges):
        is_reversed = np.greater(*global_indices.take(ends))
        edges[index] = Edges(np.where(is_reversed, ends[::-1], ends), weights)


def _get_head(partition: Any) -> Any:
    return partition.head(NAME_SAMPLE_ROWS)


def _add(numbering: Numbering, edges: list[Edges], partitions: list[Any], sides: Sides | None) -> None:
    for partition in partitions:
        edges.append(_checked(numbering, *add_edges(numbering, partition, sides)))


def _checked(numbering: Numbering, ends: np.ndarray, weights: np.ndarray | None) -> Edges:
    if weights is not None:
        check_weights(weights, lambda at: "The edge from {} to {}".format(*numbering.names[ends[:, at]]))
    return Edges(ends, weights)


def _checked_names(numbering: Numbering) -> np.ndarray:
    check_names(names := numbering.names)
    return names
