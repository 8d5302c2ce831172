import pickle

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from scipy.spatial import Delaunay
from trimesh.creation import icosphere

from fiedler import Mesh, SpectralClustering, laplace_beltrami, spectrum

SPHERE = np.repeat([0, 2, 6, 12], [1, 3, 5, 7])


def ball(subdivisions=3):
    sphere = icosphere(subdivisions)
    return np.array(sphere.vertices), np.array(sphere.faces)


def unit_rows(points):
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def uneven_sphere(n, seed=0):
    """About ten times denser at one pole than at the other."""
    return unit_rows(np.random.default_rng(seed).normal([0, 0, 0.7], size=(n, 3)))


def test_sphere_mesh_converges_to_its_spectrum():
    errors = [np.abs(spectrum(Mesh(*ball(level)), 16, tol=1e-8).values - SPHERE).max() for level in (2, 3, 4)]
    assert errors[2] < errors[1] / 3 < errors[0] / 9
    assert errors[2] < 0.05


@pytest.mark.parametrize("method", ["auto", "chebyshev", "multilevel", "direct"])
def test_obtuse_triangles_match_a_dense_solve(method):
    vertices, faces = ball()
    mesh = Mesh(vertices * [6, 1, 1], faces)
    assert (mesh.weights.data < 0).mean() > 0.2
    found, stiffness = spectrum(mesh, 8, tol=1e-8, method=method), mesh.stiffness.toarray()
    truth = scipy.linalg.eigvalsh(stiffness, np.diag(mesh.mass))
    assert_allclose(found.values, truth[:8], rtol=1e-7, atol=1e-10)
    assert truth[-1] <= mesh.pencil().upper
    assert_allclose(found.vectors.T * mesh.mass @ found.vectors, np.eye(8), atol=1e-9)


def test_large_irregular_sphere():
    vertices, faces = ball(5)
    shaken = unit_rows(vertices + np.random.default_rng(0).normal(scale=0.004, size=vertices.shape))
    assert_allclose(spectrum(Mesh(shaken, faces), 16).values, SPHERE, rtol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_linear_functions_have_their_exact_energy(seed):
    rng = np.random.default_rng(seed)
    points = np.vstack([[[0, 0], [0, 1], [1, 0], [1, 1]], rng.uniform(0.05, 0.95, (60, 2))])
    mesh, slope = Mesh(points * [3, 1], Delaunay(points).simplices), rng.normal(size=2)
    values = mesh.vertices @ slope
    assert mesh.mass.sum() == pytest.approx(3)
    assert values @ mesh.stiffness @ values == pytest.approx(3 * slope @ slope)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_eigenvalues_scale_as_inverse_area(scale):
    vertices, faces = ball()
    assert_allclose(spectrum(Mesh(scale * vertices, faces), 4).values * scale**2, SPHERE[:4], rtol=1e-3)
    plain, scaled = (spectrum(laplace_beltrami(factor * vertices), 4).values for factor in (1, scale))
    assert_allclose(scaled * scale**2, plain, rtol=1e-3)


@pytest.mark.parametrize("fault", ["collinear", "coincident", "needle", "repeated corner", "repeated face"])
def test_degenerate_triangles_leave_the_spectrum(fault):
    vertices, faces = ball()
    a, b, c = faces[100]
    if fault == "repeated corner":
        faces = np.vstack([faces, [a, a, b]])
    elif fault == "repeated face":
        faces = np.vstack([faces, faces[:300, ::-1]])
    else:
        moved = {"collinear": (vertices[b] + vertices[c]) / 2, "coincident": vertices[b], "needle": vertices[b] + 1e-14}
        vertices[a] = moved[fault]
    assert_allclose(spectrum(Mesh(vertices, faces), 9).values, SPHERE[:9], rtol=0.012)


def test_loose_triangles_and_stray_vertices_make_the_same_surface():
    vertices, faces = ball(2)
    corners = np.vstack([vertices[faces.ravel()], 3 * vertices[:5]])
    soup = Mesh(corners, np.arange(faces.size).reshape(-1, 3))
    found = spectrum(soup, 9, tol=1e-10)
    assert_allclose(found.values, spectrum(Mesh(vertices, faces), 9, tol=1e-10).values, atol=1e-9)
    assert_allclose(soup.stiffness @ found.vectors, soup.mass[:, None] * found.vectors * found.values, atol=1e-9)
    assert not soup.mass[-5:].any()
    assert soup.graph.n_components == 6
    assert_allclose(spectrum(pickle.loads(pickle.dumps(soup)), 9, start=found).values, found.values, atol=1e-6)


def test_two_surfaces_have_two_zeros():
    vertices, faces = ball()
    pair = Mesh(np.vstack([vertices, 2 * vertices]), np.vstack([faces, faces + len(vertices)]))
    assert_allclose(spectrum(pair, 5).values, [0, 0, 0.5, 0.5, 0.5], rtol=1e-3)


def test_graph_keeps_edges_of_zero_and_negative_weight():
    for corner in ([1, 1], [0.6, 0.6]):
        assert Mesh([[0, 0], [1, 0], [0, 1], corner], [[0, 1, 2], [1, 3, 2]]).graph.n_edges == 5


@pytest.mark.parametrize(
    ("vertices", "faces", "message"),
    [
        (np.eye(3), [], "no faces"),
        (np.eye(3), [[0, 1, 3]], "vertex 3"),
        (np.eye(3), [[0, 1, -1]], "vertex -1"),
        (np.eye(3), [[0, 1, 2, 0]], "triangles"),
        (np.eye(3), [[0, 1, 1]], "any area"),
        ([[0, 0], [1, 1], [2, 2]], [[0, 1, 2]], "any area"),
        ([[0, 0], [1, np.nan], [2, 2]], [[0, 1, 2]], "Vertex 1"),
        (np.eye(4), [[0, 1, 2]], "n x 3"),
    ],
)
def test_bad_meshes(vertices, faces, message):
    with pytest.raises(ValueError, match=message):
        Mesh(vertices, faces)


def test_graph_options_are_refused_on_a_mesh():
    with pytest.raises(ValueError, match=r"\.graph"):
        spectrum(Mesh(*ball(1)), 3, laplacian="adjacency")


def test_unevenly_sampled_sphere_converges_to_its_spectrum():
    errors = []
    for n in (1_000, 16_000):
        sphere = laplace_beltrami(uneven_sphere(n))
        assert sphere.dimension == 2
        assert sphere.mass.sum() == pytest.approx(4 * np.pi, rel=0.03)
        errors.append(np.abs(spectrum(sphere, 16).values[1:] / SPHERE[1:] - 1).max())
    assert errors[1] < min(errors[0] / 2, 0.04)


@pytest.mark.parametrize("sides", [[2.0], [2.0, 1.3], [2.0, 1.6, 1.3]])
def test_box_has_free_borders(sides):
    errors = []
    for n in (1_000, 12_000):
        box = laplace_beltrami(np.random.default_rng(0).random((n, len(sides))) * sides)
        assert box.dimension == len(sides)
        errors.append(abs(spectrum(box, 2).values[1] / (np.pi / 2) ** 2 - 1))
    assert errors[1] < min(0.7 * errors[0], 0.12)


def test_repeats_and_an_outlier_do_not_change_the_shape():
    points = uneven_sphere(2_000)
    clean = spectrum(laplace_beltrami(points), 4).values
    found = spectrum(laplace_beltrami(np.vstack([points, np.repeat(points[:3], 200, axis=0), [[0, 0, 50]]])), 4)
    assert_allclose(found.values, clean, rtol=0.03)
    assert (found.vectors[2_000] == found.vectors[0]).all()


def test_one_point_is_no_manifold():
    with pytest.raises(ValueError, match="two distinct"):
        laplace_beltrami(np.ones((5, 2)))


def test_a_clusterer_takes_a_mesh():
    ball = icosphere(2)
    mesh = Mesh(ball.vertices * [3, 1, 1], ball.faces)
    np.testing.assert_array_equal(
        SpectralClustering(2).fit_predict(mesh), SpectralClustering(2).fit_predict(mesh.graph)
    )
