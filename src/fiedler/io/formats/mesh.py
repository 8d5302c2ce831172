"""Triangle meshes from OBJ, OFF and PLY files.

trimesh renumbers vertices, refuses files that mix polygon sizes, and covers a concave face beyond its outline.
"""

import re

import numpy as np

from fiedler.backends.numbering import as_text
from fiedler.graph.mesh import Mesh
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.formats.ply import parse_ply
from fiedler.io.formats.polygons import Polygons, triangulate
from fiedler.io.messages import format_count

_COMMENT = re.compile(r"#.*")
_OBJ_LINE = re.compile(r"^ *([vf]) +([^#\n]*)", re.MULTILINE)
_OBJ_TEXTURE = re.compile(r"/\S*")
_OBJ_BAD_FACE = re.compile(r"^(?![1-9]\d*(?: +[1-9]\d*){2,} *$).*", re.MULTILINE)
_OFF_HEADER = re.compile(r"\s*(?:[A-Z]*OFF)?\s*(\d+)[ \t]+(\d+).*")


def read_obj(text: str, options: ReadOptions) -> Dataset:
    """Read the vertices and faces of a Wavefront OBJ file."""
    lines: dict[str, list[str]] = {"v": [], "f": []}
    for key, rest in _OBJ_LINE.findall(text.replace("\\\n", " ").replace("\t", " ")):
        lines[key].append(_resolve_negative_indices(rest, len(lines["v"])) if key == "f" and "-" in rest else rest)
    if not lines["v"]:
        raise ValueError("It has no vertices, which in an OBJ file are lines that start with v.")
    faces = _OBJ_TEXTURE.sub("", "\n".join(lines["f"]))
    if lines["f"] and (invalid_face := _OBJ_BAD_FACE.search(faces)):
        raise ValueError(
            f"A face needs three or more vertices, numbered from 1, and one is {invalid_face[0].strip()!r}."
        )
    sizes = np.array([len(face.split()) for face in faces.splitlines()], np.int64)
    polygons = Polygons(sizes, np.array(faces.split(), np.int64) - 1)
    return _build_dataset(_parse_vertices(lines["v"]), polygons, options, first_number=1)


def _resolve_negative_indices(corners: str, n_vertices: int) -> str:
    """Replace the indices that count back from the last vertex so far."""
    return re.sub(r"-\d+", lambda number: str(n_vertices + 1 + int(number[0])), corners)


def read_off(text: str, options: ReadOptions) -> Dataset:
    """Read an OFF file."""
    text = _COMMENT.sub("", text)
    if not (header := _OFF_HEADER.match(text)):
        raise ValueError("An OFF file starts with the word OFF and the numbers of vertices and faces.")
    lines = [line for line in text[header.end() :].splitlines() if line.strip()]
    n_vertices, n_faces = map(int, header.groups())
    if len(lines) != n_vertices + n_faces or not n_vertices:
        raise ValueError(f"The header claims {n_vertices:,} vertices and {n_faces:,} faces, in {len(lines):,} lines.")
    sizes = []
    corners = []
    for count, *cells in map(str.split, lines[n_vertices:]):
        if not 3 <= (size := int(count)) <= len(cells):
            raise ValueError(f"A face is cut short: {count} {' '.join(cells)}.")
        sizes.append(size)
        corners += cells[:size]  # a colour may follow
    polygons = Polygons(np.array(sizes, np.int64), np.array(corners, np.int64))
    return _build_dataset(_parse_vertices(lines[:n_vertices]), polygons, options)


def read_ply(content: bytes, options: ReadOptions) -> Dataset:
    """Read a text or binary PLY file."""
    return _build_dataset(*parse_ply(content), options)


def _parse_vertices(lines: list[str]) -> np.ndarray:
    """Return the first three numbers of each line. A normal or a colour may follow."""
    if (short := next((line for line in lines if len(line.split(None, 2)) < 3), None)) is not None:
        raise ValueError(f"A vertex needs three coordinates, and one is {short.strip()!r}.")
    try:
        return np.loadtxt(lines, usecols=range(3), ndmin=2)
    except ValueError as error:
        raise ValueError(f"A vertex is not well-formed: {error}") from None


def _build_dataset(vertices: np.ndarray, polygons: Polygons, options: ReadOptions, first_number: int = 0) -> Dataset:
    """Build the mesh or its points. Vertices are named by the numbers that the file's faces use."""
    names = as_text(first_number + np.arange(len(vertices)))
    if options.kind == "points":
        return Dataset(np.asarray(vertices, np.float64), names)
    faces = triangulate(vertices, polygons)
    if len(faces) == 0:
        raise ValueError(f"It has {len(vertices):,} vertices and no faces. To use them as points, add `kind='points'`.")
    mesh = Mesh(vertices, faces)
    unused_count = int(np.count_nonzero(~mesh.on_surface))
    joined_count = len(vertices) - unused_count - mesh.n_nodes
    notes = []
    if unused_count > 0:
        notes.append(f"No triangle uses {unused_count:,} of the vertices.")
    if joined_count > 0:
        notes.append(f"Joined {format_count(joined_count, 'repeated position')} to the first vertex there.")
    return Dataset(mesh.graph, names, notes=notes, mesh=mesh)
