"""Read on Dask workers, each of which takes a consecutive range of a table's chunks."""

__lazy_modules__ = ["fiedler.backends.cpu.threads"]

import logging
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask import delayed
from distributed import Client
from scipy import sparse

from fiedler.backends.cpu.threads import n_threads
from fiedler.backends.dask.assembly import Edges
from fiedler.backends.dask.backend import spread
from fiedler.backends.dask.numbering import even_runs, number_across
from fiedler.backends.dask.team import Each, Team
from fiedler.backends.numbering import Numbering
from fiedler.backends.resident import Resident
from fiedler.graph.dask_frames import assemble_edges, gather_endpoint_masks
from fiedler.graph.graph import Graph
from fiedler.graph.mirrored_edges import hash_bits
from fiedler.io.assembly import add_reverse_arcs, count_loops_and_edges, describe_merged_edges
from fiedler.io.dataset import Dataset
from fiedler.io.scaling import scale_points
from fiedler.io.shards import CHUNK_CELLS, Chunk, Shards
from fiedler.io.tables.database import limit_threads
from fiedler.io.tables.edges import EdgeColumns, EdgeRows, annotate_dataset, check_first_row
from fiedler.io.tables.node_names import find_similar_names, fold_name
from fiedler.io.tables.points import read_point_table
from fiedler.io.tables.typed import read_parquet

# The workers report after each round, so that a bad shard stops them all.
_MAX_ROUNDS = 32


class _RowCounts(NamedTuple):
    rows: int
    loops: int
    listed: int
    arcs: int


def read_edges_on_workers(client: Client, shards: Shards, columns: EdgeColumns) -> Dataset:
    """Read an edge table on the workers, with the same graph, names and notes as in one process."""
    executor = Team(client)
    options = shards.options
    runs = _split_evenly(shards.split(split_text=True), executor.size)
    n_rounds = min(max(map(len, runs)), _MAX_ROUNDS)
    rows = executor.run(EdgeRows, columns)
    for round_index, chunks in enumerate(zip(*(_split_evenly(run, n_rounds) for run in runs), strict=True)):
        logging.getLogger(__name__).info("Reading on %d workers: %d%%", executor.size, 100 * round_index // n_rounds)
        executor.gather(_read_edge_chunks, rows, shards, Each(chunks))
    worker_counts = executor.gather(_count_rows, rows)
    total = _RowCounts(*np.sum(worker_counts, axis=0).tolist())

    numbered = number_across(executor, executor.run(_take_names, rows), text=True, key=fold_name)
    if columns.first_row:
        first = next(worker for worker, counts in enumerate(worker_counts) if counts.rows)
        skipped = Each([int(worker == first) for worker in range(executor.size)])
        min_endpoint = min(executor.gather(_find_min_endpoint, rows, numbered.numbers, skipped))
        check_first_row(columns, total.rows, len(numbered.names), min_endpoint)
    similar_names = next(filter(None, executor.gather(find_similar_names, numbered.owned)), None)

    has_arcs = total.arcs > 0 or (not columns.direction_columns and columns.is_directed)
    directed = has_arcs if options.directed is None else options.directed
    edges = executor.run(_take_edges, rows, directed and has_arcs)
    sides = columns.sides.label_nodes(gather_endpoint_masks(numbered, edges)) if columns.sides else None
    weights = assemble_edges(numbered, edges, directed=directed)
    graph = Graph.trusted(weights, directed, names=numbered.names)
    if directed and options.directed is None and _is_symmetric(weights):
        graph = Graph.trusted(weights, names=numbered.names)
    dataset = Dataset(graph, numbered.names, notes=describe_merged_edges(graph, total.loops, total.listed), sides=sides)
    return annotate_dataset(dataset, columns, similar_names)


def read_points_on_workers(client: Client, shards: Shards) -> Dataset | None:
    """Read points on the workers. Returns None if the table fits in one chunk or must be scaled."""
    chunks = shards.split(split_text=False)
    n_first = CHUNK_CELLS // len(shards.headers or [""])
    if (n_rows := sum(chunk.stop - chunk.start for chunk in chunks)) <= n_first:
        return None
    full_table = read_parquet(shards.files)
    head = read_parquet(shards.files)
    head.source = f"(from {head.source} limit {n_first})"
    dataset = read_point_table(head, shards.options)
    if scale_points(dataset, shards.options):
        return None
    used = list(map(full_table.find_column, dataset.columns))
    blocks = [
        da.from_delayed(
            delayed(partial(_read_point_chunk, shards, chunk, used))(), (chunk.stop - chunk.start, len(used)), float
        )
        for chunk in chunks
    ]
    names = np.arange(n_rows) if dataset.id_column is None else full_table.read_texts([dataset.id_column])[0]
    return replace(dataset, data=_distribute_points(da.concatenate(blocks), client), names=names, table=full_table)


def distribute_dataset(client: Client, dataset: Dataset) -> None:
    """Move a dataset to the workers. They read their own rows of a memory-mapped array."""
    data = dataset.data
    if dataset.mesh or sparse.issparse(data):
        raise ValueError(f"{'A mesh' if dataset.mesh else 'Sparse points'} cannot be spread over Dask workers.")
    if isinstance(data, np.memmap) and data.filename and data.shape == np.load(data.filename, "r").shape:
        path = data.filename
        step = max(CHUNK_CELLS // data.shape[1], 1)
        ranges = [slice(start, start + step) for start in range(0, len(data), step)]
        blocks = [
            da.from_delayed(delayed(_read_array_rows)(path, rows), data[rows].shape, data.dtype) for rows in ranges
        ]
        data = da.concatenate(blocks)
    dataset.data = data.distributed(client) if dataset.is_graph else _distribute_points(data, client)


def _distribute_points(points: Any, client: Client) -> Resident:
    """Load the points on the workers now, so that a malformed shard raises here."""
    resident = spread(points, client)
    resident.backend.over_blocks(len, resident)
    return resident


def _read_array_rows(path: str, rows: slice) -> np.ndarray:
    return np.array(np.load(path, "r")[rows])


def _read_point_chunk(shards: Shards, chunk: Chunk, used: list[int]) -> np.ndarray:
    columns = []
    shards.read(
        [chunk],
        lambda table, column_indices: columns.extend(table.read_numbers([column_indices[column] for column in used])),
    )
    return np.array(columns).T


def _split_evenly(chunks: list[Chunk], n_runs: int) -> list[list[Chunk]]:
    return even_runs(chunks, n_runs, [chunk.stop - chunk.start for chunk in chunks])


def _read_edge_chunks(rows: EdgeRows, shards: Shards, chunks: list[Chunk]) -> None:

    limit_threads(n_threads())
    shards.read(chunks, rows.add)


def _count_rows(rows: EdgeRows) -> _RowCounts:
    counts = np.zeros(2, int)
    for endpoints, weights, _ in rows.chunks:
        counts += count_loops_and_edges(endpoints[0], endpoints[1], weights)
    arcs = sum(np.count_nonzero(chunk.is_directed) for chunk in rows.chunks if chunk.is_directed is not None)
    return _RowCounts(sum(chunk.endpoints.shape[1] for chunk in rows.chunks), counts[0], counts[1], int(arcs))


def _take_names(rows: EdgeRows) -> np.ndarray:
    names = rows.numbering.names
    rows.numbering = Numbering()
    return names


def _find_min_endpoint(rows: EdgeRows, numbers: np.ndarray, skipped: int) -> int:
    endpoints = [chunk.endpoints[:, 0 if i else skipped :] for i, chunk in enumerate(rows.chunks)]
    return min((numbers[chunk].min(initial=2) for chunk in endpoints), default=2)


def _take_edges(rows: EdgeRows, as_arcs: bool) -> list[Edges]:
    edges = []
    while rows.chunks:
        endpoints, weights, is_directed = rows.chunks.pop(0)
        if as_arcs and is_directed is not None:
            *sides, weights = add_reverse_arcs(endpoints[0], endpoints[1], weights, ~is_directed)
            endpoints = np.stack(sides)
        edges.append(Edges(endpoints, weights))
    return edges


def _is_symmetric(weights: Any) -> bool:
    """Compare a 64-bit checksum of the entries with that of their transposes."""
    sums = weights.backend.over_matrix(_compute_checksums, weights, np.arange(weights.shape[0], dtype=np.uint64))
    forward, backward = np.sum(sums, axis=0)
    return bool(forward == backward)


def _compute_checksums(partition: sparse.csr_array, nodes: np.ndarray) -> np.ndarray:
    sums = np.zeros(2, np.uint64)
    for start in range(0, partition.shape[0], 2**16):
        entries = partition[start : start + 2**16].tocoo()
        endpoints = np.stack([nodes[start + entries.row], nodes[entries.col]])
        sums += hash_bits(hash_bits(endpoints << np.uint64(32) | endpoints[::-1]) ^ entries.data.view(np.uint64)).sum(
            axis=1
        )
    return sums
