"""The vertices and faces of a PLY file, in text or in binary."""

import re
from typing import Any, NamedTuple

import numpy as np

from fiedler.io.formats.polygons import Polygons

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_HEADER_END = re.compile(rb"end_header[ \t]*(\r\n|\r|\n)")


class _Property(NamedTuple):
    """`size_type` is that of a list's length, and None for a scalar."""

    name: str
    value_type: np.dtype
    size_type: np.dtype | None


class _Element(NamedTuple):
    name: str
    row_count: int
    properties: list[_Property]


def parse_ply(content: bytes) -> tuple[np.ndarray, Polygons]:
    """Return the n x 3 positions and the faces."""
    if not (header_end := _HEADER_END.search(content)):
        raise ValueError("A PLY file starts with a header that ends with end_header.")
    is_text, elements = _parse_header(content[: header_end.start()].decode("latin-1"))
    body = content[header_end.end() :]
    if is_text:  # read as binary data in which every type is float64
        body = np.array(body.split(), np.float64).tobytes()
    offset = 0
    columns = {}
    for element in elements:
        columns[element.name], offset = _read_element(body, offset, element)
    if not columns.get("vertex", {}).keys() >= set("xyz"):
        raise ValueError("It has no vertices with the properties x, y and z.")
    vertices = np.column_stack([columns["vertex"][axis].corners for axis in "xyz"]).astype(np.float64)
    return vertices, _get_faces(columns)


def _parse_header(header: str) -> tuple[bool, list[_Element]]:
    encoding = "ascii"
    elements = []

    def get_dtype(name: str) -> np.dtype:
        return np.dtype(np.float64 if encoding == "ascii" else _BYTE_ORDERS[encoding] + _TYPES[name])

    for line in header.splitlines():
        try:
            match line.split():
                case ["format", encoding, *_]:
                    pass
                case ["element", name, row_count]:
                    elements.append(_Element(name, int(row_count), []))
                case ["property", "list", size_type, value_type, name]:
                    elements[-1].properties.append(_Property(name, get_dtype(value_type), get_dtype(size_type)))
                case ["property", value_type, name]:
                    elements[-1].properties.append(_Property(name, get_dtype(value_type), None))
                case ["element" | "property", *_]:
                    raise ValueError
        except (ValueError, LookupError):
            raise ValueError(f"The header line {line[:60]!r} is not well-formed.") from None
    return encoding == "ascii", elements


def _read_element(body: bytes, offset: int, element: _Element) -> tuple[dict[str, Polygons], int]:
    """Return each property's list lengths and values, and the offset of the next element.

    Rows are read in runs whose lists have the same lengths, so a mesh of triangles takes one step.
    """
    runs: list[np.ndarray] = []
    remaining_count = run_limit = element.row_count if element.properties else 0
    while remaining_count > 0:
        row_type = _get_row_type(body, offset, element)
        rows = np.frombuffer(
            body, row_type, min(run_limit, remaining_count, (len(body) - offset) // row_type.itemsize), offset
        )
        for index, prop in enumerate(element.properties):
            if prop.size_type is not None and (differs := rows[f"size{index}"] != rows[f"size{index}"][0]).any():
                rows = rows[: differs.argmax()]
        runs.append(rows)
        offset = offset + rows.nbytes
        remaining_count = remaining_count - len(rows)
        run_limit = 2 * len(rows) + 16
    columns = {}
    for index, prop in enumerate(element.properties if runs else []):
        values = [rows[f"values{index}"] for rows in runs]
        sizes = np.repeat([run.shape[1] for run in values], list(map(len, values)))
        columns[prop.name] = Polygons(sizes, np.concatenate([run.ravel() for run in values]))
    return columns, offset


def _get_row_type(body: bytes, offset: int, element: _Element) -> np.dtype:
    """Return the structured type of the row at `offset`."""
    fields: list[Any] = []
    for index, prop in enumerate(element.properties):
        size = 1
        if prop.size_type is not None:
            fields.append((f"size{index}", prop.size_type))
            has_size = offset + prop.size_type.itemsize <= len(body)
            size = int(np.frombuffer(body, prop.size_type, 1, offset)[0]) if has_size else -1
            offset += prop.size_type.itemsize
        offset += size * prop.value_type.itemsize
        if size < 0 or offset > len(body):
            raise ValueError(f"It is cut short: the header claims {element.row_count:,} {element.name} rows.")
        fields.append((f"values{index}", prop.value_type, (size,)))
    return np.dtype(fields)


def _get_faces(columns: dict[str, dict[str, Polygons]]) -> Polygons:
    properties = columns.get("face") or columns.get("tristrips")
    if not properties:
        return Polygons(np.empty(0, np.int64), np.empty(0, np.int64))
    if not (lists := properties.get("vertex_indices") or properties.get("vertex_index")):
        raise ValueError("Its faces have no property named vertex_indices.")
    if not ((np.abs(lists.corners) < 2**31) & (lists.corners == np.rint(lists.corners))).all():
        raise ValueError("A face has a vertex index that is not a whole number below 2³¹.")
    sizes = lists.sizes
    corners = lists.corners.astype(np.int64)
    if columns.get("face"):
        if sizes.min() < 3:
            raise ValueError(f"A face needs three or more vertices, and one has {sizes.min()}.")
        return Polygons(sizes, corners)
    # In a strip, every three vertices in a row are a triangle, and -1 starts the next strip.
    triangles = np.lib.stride_tricks.sliding_window_view(np.insert(corners, sizes.cumsum(), -1), 3)
    triangles = triangles[(triangles >= 0).all(axis=1)]
    return Polygons(np.full(len(triangles), 3), triangles.ravel())
