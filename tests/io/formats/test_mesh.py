import csv
import io
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from trimesh.creation import icosphere
from typer.testing import CliRunner

import fiedler
from fiedler.cli import app

CORNERS = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n2 0 0\n"
V = "".join(f"v {line}\n" for line in CORNERS.splitlines())
XYZ = "property float x\nproperty float y\nproperty float z\n"


def make_ply(body, *, element="face 2", form="ascii", listed="uchar int vertex_indices", n_vertices=5):
    head = f"ply\nformat {form} 1.0\nelement vertex {n_vertices}\n{XYZ}element {element}\nproperty list {listed}\n"
    return (head + "end_header\n").encode() + (body if isinstance(body, bytes) else (CORNERS + body).encode())


BINARY_CORNERS = np.array(CORNERS.split(), "<f4").tobytes()
STRIPS = {"element": "tristrips 1", "listed": "int int vertex_indices"}
# A unit square with a triangle beside it, as different programs save it.
VALID_FILES = {
    "plain.obj": V + "f 1 2 3\nf 1 3 4\nf 2 5 3\n",
    "polygons.obj": V + "f 1 2 3 4\nf 2 5 3",
    "seams.obj": f"mtllib a.mtl\n{V}vt 0 0\nvt 1 1\nusemtl a\nf 1/1 2/2 3/1 4/2\nusemtl b\ng b\nf 2/1/1 5/2/1 3/2/1\n",
    "relative.obj": V[:-8] + "f -4 -3 -2 -1\n" + V[-8:] + "f -4//1 -1//1 -3//1\n",
    "typed.OBJ": V.replace(" ", "\t").replace("\n", " 0.5 0.5 0.5 # grey\r\n") + "  f 1 2 \\\n 3 4 \n f  2 5 3 # f 1\n",
    "plain.off": f"OFF\n5 2 0\n{CORNERS}4 0 1 2 3\n3 1 4 2\n",
    "typed.off": f"# made by hand\nOFF5 2 0\n\n{CORNERS}4 0 1 2 3 255 0 0\n3 1 4 2 # last\n",
    "plain.ply": make_ply("4 0 1 2 3\n3 1 4 2\n"),
    "mac.ply": make_ply("4 0 1 2 3\n\n3 1 4 2\n").replace(b"\n", b"\r"),
    "mixed binary.ply": make_ply(
        BINARY_CORNERS + struct.pack("<B4iB3i", 4, 0, 1, 2, 3, 3, 1, 4, 2), form="binary_little_endian"
    ),
    "strips.ply": make_ply("8 1 0 2 3 -1 1 4 2\n", **STRIPS),
    "two strips.ply": make_ply("4 1 0 2 3\n3 1 4 2\n", **STRIPS | {"element": "tristrips 2"}),
    "binary strips.ply": make_ply(
        BINARY_CORNERS + struct.pack("<9i", 8, 1, 0, 2, 3, -1, 1, 4, 2), form="binary_little_endian", **STRIPS
    ),
}
MALFORMED_FILES = {
    "points.obj": (V, "no faces.*`kind='points'`"),
    "empty.obj": ("", "no vertices"),
    "zero.obj": (V + "f 0 1 2\n", "numbered from 1"),
    "short face.obj": (V + "f 1 2 3\nf 1 2\n", "three or more"),
    "short vertex.obj": (V + "v 1 2\nf 1 2 3\n", "three coordinates"),
    "commas.obj": (V + "v 0,5 0,5 1\nf 1 2 6\n", "well-formed"),
    "beyond.obj": (V + "f 1 2 9\n", "not there"),
    "nan.obj": (V + "v nan 0 0\nf 1 2 6\n", "finite"),
    "cut.off": (f"OFF\n5 2 0\n{CORNERS}4 0 1 2 3\n", "claims"),
    "cut face.off": (f"OFF\n5 2 0\n{CORNERS}4 0 1 2 3\n3 1 4", "cut short|complete"),
    "points.off": (f"OFF\n5 0 0\n{CORNERS}", "no faces"),
    "points.ply": (make_ply("", element="face 0"), "no faces"),
    "cut.ply": (make_ply("4 0 1 2 3\n"), "cut short|complete"),
    "huge.ply": (make_ply("", n_vertices=10**12), "claims|cut short"),
    "cut binary.ply": (make_ply(BINARY_CORNERS + b"\x03", form="binary_little_endian"), "cut short"),
    "unnamed.ply": (make_ply("3 0 1 2\n3 1 4 2\n", listed="uchar int corners"), "vertex_indices"),
    "table.csv": ("source,target\na,b\n", "not a mesh"),
}


def save_file(directory, name, content):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize("name", VALID_FILES)
def test_every_spelling_gives_the_same_mesh(tmp_path, name):
    mesh = fiedler.read_mesh(save_file(tmp_path, name, VALID_FILES[name]))
    assert_array_equal(mesh.vertices, np.array(CORNERS.split(), float).reshape(5, 3))
    assert sorted(map(sorted, mesh.faces.tolist())) == [[0, 1, 2], [0, 2, 3], [1, 2, 4]]


@pytest.mark.parametrize("name", MALFORMED_FILES)
def test_errors_name_their_cause(tmp_path, name):
    with pytest.raises(ValueError, match=MALFORMED_FILES[name][1]):
        fiedler.read_mesh(save_file(tmp_path, name, MALFORMED_FILES[name][0]))


def test_vertices_can_be_read_as_points(tmp_path):
    points = fiedler.read_points(save_file(tmp_path, "points.obj", V))
    assert points.shape == (5, 3)
    assert points.names.tolist() == list("12345")


@pytest.mark.parametrize("extension", ["obj", "off", "ply"])
def test_spectrum_command_uses_laplace_beltrami(tmp_path, extension):
    icosphere(3).export(path := tmp_path / f"ball.{extension}")
    assert_allclose([float(row["eigenvalue"]) for row in run("spectrum", path, "-k", 4)], [0, 2, 2, 2], rtol=1e-3)
    assert float(run("spectrum", path, "--laplacian", "symmetric")[1]["eigenvalue"]) < 0.1


def test_embed_and_cluster_commands_take_a_mesh(tmp_path):
    egg = icosphere(3)
    egg.vertices *= [3, 1, 1]
    path = save_file(tmp_path, "egg.obj", egg.export(file_type="obj") + "\nv 9 9 9\n")
    along = egg.vertices[:, 0]
    ends = np.abs(egg.vertices[:, 0]) > 0.7
    *rows, _ = run("embed", path)
    assert abs(np.corrcoef([float(row["x1"]) for row in rows], along)[0, 1]) > 0.98
    *labels, stray = [int(row["cluster"]) for row in run("cluster", path, "-k", 2)]
    assert len(set(zip(np.array(labels)[ends], along[ends] > 0, strict=True))) == 2
    assert stray == -1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_seam_that_differs_by_rounding_is_closed(dtype):
    angle, height = np.meshgrid(np.linspace(0, 2 * np.pi, 41, dtype=dtype), np.linspace(0, 0.5, 4, dtype=dtype))
    vertices = np.dstack([np.cos(angle), np.sin(angle), height]).reshape(-1, 3)
    grid = np.arange(len(vertices)).reshape(angle.shape)
    quads = np.dstack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]]).reshape(-1, 4)
    cylinder = fiedler.Mesh(vertices, np.r_[quads[:, :3], quads[:, [0, 2, 3]]])
    assert_allclose(fiedler.spectrum(cylinder, 3).values, [0, 1, 1], atol=0.01)


@pytest.mark.parametrize("first_corner", range(7))
@pytest.mark.parametrize("extension", ["obj", "off", "ply"])
def test_a_concave_face_keeps_its_outline(tmp_path, extension, first_corner):
    positions = "2 1 0\n1 1 0\n1 2 0\n0 2 0\n0 0 0\n1 0 0\n2 0 0\n"
    corners = np.roll(range(7), -first_corner) + (extension == "obj")
    face = " ".join(map(str, corners))
    contents = {
        "obj": "".join(f"v {line}\n" for line in positions.splitlines()) + f"f {face}\nf 7 1 6\n",
        "off": f"OFF\n7 2 0\n{positions}7 {face}\n3 6 0 5\n",
        "ply": make_ply(f"{positions}7 {face}\n3 6 0 5\n".encode(), n_vertices=7),
    }
    mesh = fiedler.read_mesh(save_file(tmp_path, f"shape.{extension}", contents[extension]))
    a, b, c = mesh.vertices[mesh.faces[:-1].T]
    areas = np.cross(b - a, c - a)[:, 2] / 2
    assert (areas.sum(), areas.min() > 0) == (3, True)
