"""Read any supported file as points or as a graph."""

__lazy_modules__ = ["fiedler.io.workers"]

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fiedler.graph.column_names import find_endpoints
from fiedler.graph.edge_lists import is_dask_frame
from fiedler.graph.graph import Graph
from fiedler.graph.mesh import Mesh
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.discovery import PARQUET_EXTENSIONS, describe_shards, find_files
from fiedler.io.errors import attribute_errors_to, get_source_name
from fiedler.io.formats.registry import DELIMITED_FORMATS, EDGE_LIST_FORMATS, READERS, select_format
from fiedler.io.scaling import scale_points
from fiedler.io.shards import Shards
from fiedler.io.tables.edges import EdgeRows, read_edge_table, select_edge_columns
from fiedler.io.tables.interpret import interpret_table, select_reader
from fiedler.io.tables.points import read_point_table
from fiedler.io.tables.table import Table
from fiedler.io.tables.typed import read_frame, read_parquet
from fiedler.io.workers import distribute_dataset, read_edges_on_workers, read_points_on_workers


def _locate_files(source: Any, options: ReadOptions) -> tuple[list[Path], str]:
    """Return the files and their format. A frame has no files."""
    logging.getLogger(__name__).info("Reading %s", Path(get_source_name(source)).name)
    if is_dask_frame(source):
        raise TypeError("For a Dask frame, use Graph.from_edges(frame), or give its .to_dask_array() to an estimator.")
    if hasattr(source, "columns"):
        return [], "frame"
    files = find_files(Path(source))
    return files, select_format(files[0], options)


def _load_files(source: Any, files: list[Path], format_name: str, options: ReadOptions) -> Table | Dataset:
    if not files:
        return read_frame(source)
    if len(files) == 1:
        return READERS[format_name](files[0], options)
    if format_name in DELIMITED_FORMATS:
        hint = "If they are that, add `kind='graph'` and `columns=['SOURCE', 'TARGET']`."
        raise ValueError(f"Several text files can be read only as one list of edges. {hint}")
    if format_name not in PARQUET_EXTENSIONS:
        raise ValueError(f"It has {len(files):,} {format_name} files. Name one of them.")
    return read_parquet(files)


def _read_in_chunks(shards: Shards, kind: str | None, client: Any) -> Dataset | None:
    """Read an edge list, or on workers a long Parquet table of points. Returns None for any other table."""
    options = shards.options
    head = shards.read_head()
    if head is None or not (options.columns or find_endpoints(head.headers) or _is_tall(head)):
        return None
    reader = select_reader(head, options, kind)
    if client is not None and reader is read_point_table and shards.is_parquet and not options.standardize:
        return read_points_on_workers(client, shards)
    if reader is not read_edge_table:
        return None
    rows = EdgeRows(select_edge_columns(head, options))
    if client is None:
        shards.read(shards.split(split_text=False), rows.add)
    dataset = rows.to_dataset(options) if client is None else read_edges_on_workers(client, shards, rows.columns)
    dataset.notes[:0] = head.notes
    return dataset


def _is_tall(table: Table) -> bool:
    """Return whether it has too many rows, or too few columns, to be the top of an adjacency matrix."""
    width = len(table.headers)
    return width <= 4 or len(table.read_texts([0], slice(0, width + 1))[0]) > width


def _read_dataset(source: Any, options: ReadOptions, default_kind: str | None, client: Any) -> Dataset:
    kind = options.kind or default_kind
    files, format_name = _locate_files(source, options)
    notes = describe_shards(Path(source), files) if files else []
    has_edge_options = options.weight != "auto" or options.bipartite is not None
    table_kind = kind or ("graph" if format_name in EDGE_LIST_FORMATS or has_edge_options else None)
    is_parquet = format_name in PARQUET_EXTENSIONS
    dataset = None
    if is_parquet or (
        format_name in DELIMITED_FORMATS and (len(files) > 1 or (client is not None and files[0].is_file()))
    ):
        dataset = _read_in_chunks(Shards(files, options, is_parquet), table_kind, client)
    if dataset is None:
        loaded = _load_files(source, files, format_name, replace(options, kind=kind))
        dataset = _finish_dataset(loaded, options, table_kind, client)
    if dataset.is_graph and (options.standardize or kind == "points"):
        raise ValueError("It holds a graph, not points.")
    if not (dataset.is_graph and dataset.columns):
        if options.bipartite is not None:
            raise ValueError("`bipartite=True` and `bipartite=False` apply only to a table of edges.")
        if options.weight not in ("auto", None) and format_name not in ("gml", "graphml"):
            raise ValueError("`weight='NAME'` applies only to a table of edges, GML and GraphML.")
    dataset.notes += notes
    return dataset


def _finish_dataset(loaded: Table | Dataset, options: ReadOptions, kind: str | None, client: Any) -> Dataset:
    if isinstance(loaded, Table):
        loaded = interpret_table(loaded, options, kind)
    elif options.id_column or (options.columns and loaded.is_graph):
        raise ValueError("It has no named columns, so `id_column` and `columns` do not apply.")
    if not loaded.is_graph:
        scale_points(loaded, options)
    if client is not None:
        distribute_dataset(client, loaded)
    elif isinstance(loaded.data, np.memmap):
        loaded.data = np.array(loaded.data)
    return loaded


def _read(source: Any, default_kind: str | None, *, client: Any = None, **keywords: Any) -> Dataset:
    options = ReadOptions(**keywords)
    if options.kind not in (None, "points", "graph"):
        raise ValueError(f"kind is 'points' or 'graph', not {options.kind!r}.")
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark is '.' or ',', not {options.decimal!r}.")
    if isinstance(options.columns, str) or isinstance(options.ignore, str):
        raise TypeError("columns and ignore take a list of column names.")
    with attribute_errors_to(source):
        return _read_dataset(source, options, default_kind, client)


def read(source: Any, **options: Any) -> Dataset:
    r"""Read a file as points or as a graph, whichever it holds.

    Parameters
    ----------
    source : str, path-like, pandas.DataFrame or polars.DataFrame
        A file, a frame, or "-" for standard input. A directory, or a pattern such as "edges/*.csv", names the shards of
        one table.
    **options
        Any of the keywords below.

    Returns
    -------
    Dataset
        The points or the graph, with their names and notes on what was assumed.

    Other Parameters
    ----------------
    kind : {"points", "graph"}, default=None
        What the file holds. It is required if the file could hold either.
    format : str, default=None
        An extension such as "csv" or "gml", which overrides that of the file.
    columns : sequence of str, default=()
        The features, or for edges the source, the target and optionally the weight, as names or numbers from 1.
    ignore : sequence of str, default=()
        Columns to omit.
    id_column : str, default=None
        The column that names the rows.
    standardize : bool or None, default=False
        Whether to scale each feature to mean 0 and variance 1. None does so only if one column dominates the distances.
    weight : str or None, default="auto"
        The column or attribute of the edge weights, or None for unweighted edges. "auto" selects the one that is named
        like a strength, and raises if any other numeric column could be the weight.
    bipartite : bool, default=None
        Whether sources and targets are separate sets of nodes. None follows the header or a KONECT comment.
    directed : bool, default=None
        Whether the edges are directed. None follows the file.
    header : bool, default=None
        Whether the first row names the columns. None infers it.
    decimal : {".", ","}, default=None
        The decimal mark. None infers it.
    encoding : str, default=None
        The encoding of a text file that has no byte-order mark. None is UTF-8.
    sheet : str, default=None
        The sheet of a workbook. None is the first visible one that holds a table.
    client : dask.distributed.Client, default=None
        A client whose workers then hold the graph or the points. They read edge lists in Parquet or text themselves, so
        they must see the files at the same path.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message starts with the file's name.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "edges.csv"
    >>> _ = path.write_text("source,target\na,b\nb,c\n")
    >>> read(path).data
    Graph(3 nodes, 2 edges)
    """
    return _read(source, None, **options)


def read_table(source: Any, **options: Any) -> Table:
    """Read a table without deciding what its columns mean, with the options of `read`."""
    with attribute_errors_to(source):
        read_options = ReadOptions(**options)
        table = _load_files(source, *_locate_files(source, read_options), read_options)
        if not isinstance(table, Table):
            raise ValueError("It holds no table of named columns. Save it as CSV, Parquet or xlsx.")
        return table


def read_graph(source: Any, **options: Any) -> Graph:
    r"""Read a graph. Duplicate edges are summed, as in `Graph.from_indices`.

    Parameters
    ----------
    source : str, path-like, pandas.DataFrame or polars.DataFrame
        The input, as for `read`.
    **options
        The keywords of `read`.

    Returns
    -------
    Graph
        The graph. The names of an edge list's nodes are text, in order of first appearance.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "edges.csv"
    >>> _ = path.write_text("Source,Target\n007,7\n7,NA\n")
    >>> read_graph(path).names.tolist()
    ['007', '7', 'NA']
    """
    return _read(source, "graph", **options).data


def read_mesh(source: Any, **options: Any) -> Mesh:
    r"""Read a mesh, and split its polygons into triangles.

    Parameters
    ----------
    source : str or path-like
        An OBJ, OFF or PLY file.
    **options
        The keywords of `read`.

    Returns
    -------
    Mesh
        The mesh, with its vertices in the file's order.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "square.obj"
    >>> _ = path.write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n")
    >>> read_mesh(path)
    Mesh(4 vertices, 2 triangles)
    """
    if (mesh := _read(source, "graph", **options).mesh) is None:
        raise ValueError(f"{source} is not a mesh: those are read from OBJ, OFF and PLY files.")
    return mesh


def read_points(source: Any, **options: Any) -> Dataset:
    r"""Read points. Columns of ids, labels and text are not used as features.

    Parameters
    ----------
    source : str, path-like, pandas.DataFrame or polars.DataFrame
        The input, as for `read`.
    **options
        The keywords of `read`.

    Returns
    -------
    Dataset
        The points, with `data` of shape (n_points, n_features).

    Examples
    --------
    >>> path = getfixture("tmp_path") / "towns.csv"
    >>> _ = path.write_text("town;rain;sun\nBergen;2,5;1\nRome;0,8;7\n")
    >>> points = read_points(path)
    >>> points.names.tolist(), points.columns, points.data.tolist()
    (['Bergen', 'Rome'], ['rain', 'sun'], [[2.5, 1.0], [0.8, 7.0]])
    """
    return _read(source, "points", **options)
