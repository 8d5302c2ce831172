"""The reader for each file format."""

from collections.abc import Callable
from pathlib import Path

from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.discovery import PARQUET_EXTENSIONS, get_extension
from fiedler.io.formats.arff import read_arff
from fiedler.io.formats.arrays import read_numpy
from fiedler.io.formats.gml import read_gml
from fiedler.io.formats.graphml import read_graphml
from fiedler.io.formats.matrix_market import MARKET_BANNER, read_matrix_market
from fiedler.io.formats.mesh import read_obj, read_off, read_ply
from fiedler.io.formats.metis import read_metis
from fiedler.io.formats.pajek import read_pajek
from fiedler.io.formats.unsupported import check_extension, check_signature
from fiedler.io.formats.workbook import read_workbook
from fiedler.io.source import decode_text, read_bytes
from fiedler.io.tables.delimited import read_delimited
from fiedler.io.tables.table import Table
from fiedler.io.tables.typed import read_parquet

Reader = Callable[[Path, ReadOptions], Table | Dataset]


def _make_text_reader(parse: Callable[[str, ReadOptions], Table | Dataset]) -> Reader:
    return lambda path, options: parse(decode_text(read_bytes(path), options.encoding), options)


def _read_plain_text(text: str, options: ReadOptions) -> Table | Dataset:
    # Many edge lists are named .mtx, so only the banner identifies Matrix Market.
    if MARKET_BANNER.match(text):
        return read_matrix_market(text, options)
    if not options.format:
        check_signature(text)
    return read_delimited(text, options)


EDGE_LIST_FORMATS = ("edges", "edgelist", "el", "ncol", "konect", "mtx")
DELIMITED_FORMATS = ("csv", "tsv", "txt", *EDGE_LIST_FORMATS)
#: The reader for each format. A format's name is its file extension.
READERS: dict[str, Reader] = {
    **dict.fromkeys(DELIMITED_FORMATS, _make_text_reader(_read_plain_text)),
    **dict.fromkeys(PARQUET_EXTENSIONS, lambda path, _: read_parquet([path])),
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), read_workbook),
    **dict.fromkeys(("npy", "npz"), read_numpy),
    **dict.fromkeys(("graph", "metis", "mgraph"), _make_text_reader(read_metis)),
    **dict.fromkeys(("net", "pajek", "paj"), _make_text_reader(read_pajek)),
    "arff": _make_text_reader(read_arff),
    "gml": _make_text_reader(read_gml),
    "graphml": lambda path, options: read_graphml(read_bytes(path), options),
    "obj": _make_text_reader(read_obj),
    "off": _make_text_reader(read_off),
    "ply": lambda path, options: read_ply(read_bytes(path), options),
}


def select_format(path: Path, options: ReadOptions) -> str:
    """Return the format that `options` names, else that of the extension, else "txt"."""
    if options.format:
        if (name := options.format.lower().lstrip(".")) not in READERS:
            check_extension(name)
            raise ValueError(f"There is no format {options.format!r}. The formats are {', '.join(sorted(READERS))}.")
        return name
    extension = get_extension(path)
    check_extension(extension)
    return extension if extension in READERS else "txt"
