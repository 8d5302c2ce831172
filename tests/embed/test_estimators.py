import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn import manifold
from sklearn.datasets import make_blobs, make_swiss_roll
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks
from trimesh.creation import icosphere

from fiedler import DiffusionMap, Graph, Mesh, SpectralEmbedding, spectral_embedding
from fiedler.generators import complete, cycle, grid, path

each_estimator = pytest.mark.parametrize("estimator", [SpectralEmbedding, DiffusionMap])
RECTANGLE = np.random.default_rng(0).random((300, 2)) * [1.6, 1]


def compute_rank_correlation(a, b):
    return abs(spearmanr(a, b).statistic)


def make_circle_points(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def assert_disjoint_boxes(embedding, labels):
    boxes = [(embedding[labels == c].min(axis=0), embedding[labels == c].max(axis=0)) for c in np.unique(labels)]
    for (low, high), (other_low, other_high) in combinations(boxes, 2):
        assert ((high < other_low) | (other_high < low)).any()


@parametrize_with_checks([SpectralEmbedding(), DiffusionMap()])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [{}, {"kernel": "binary"}, {"sigma": 0.1}, {"radius": 0.25}, {"radius": 0.25, "sigma": 0.1}, {"gamma": 20.0}],
)
def test_solves_the_generalised_problem_and_keeps_fitted_points(options):
    model = SpectralEmbedding(3, eigen_tol=1e-10, **options).fit(RECTANGLE)
    weights = model.graph_.adjacency.toarray()
    f = model.embedding_
    degrees = np.diag(weights.sum(axis=1))
    values, vectors = scipy.linalg.eigh(degrees - weights, degrees, subset_by_index=(1, 3))
    assert_allclose(model.eigenvalues_, values)
    assert_allclose(f, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(3)]), atol=1e-5)
    assert_allclose(model.transform(RECTANGLE), f)
    assert np.abs(model.transform(RECTANGLE + 1e-4) - f).mean() < 0.06 * f.std()


@pytest.mark.parametrize(
    "options",
    [
        {"affinity": "nearest_neighbors", "n_neighbors": 12},
        {"affinity": "rbf"},
        {"affinity": "rbf", "gamma": 9.0},
        {"affinity": lambda X: rbf_kernel(X, gamma=9.0)},
    ],
)
def test_matches_scikit_learn(options):
    expected = manifold.SpectralEmbedding(random_state=0, **options).fit_transform(RECTANGLE)
    assert_allclose(SpectralEmbedding(eigen_tol=0, **options).fit_transform(RECTANGLE), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Nearest neighbors affinity currently does not support sparse")
@pytest.mark.parametrize(
    ("container", "sklearn_options", "fiedler_options"),
    [
        (np.asarray, {"gamma": 9.0}, {"affinity": "nearest_neighbors", "n_neighbors": len(RECTANGLE) // 10}),
        (np.asarray, {"affinity": "rbf", "gamma": 9.0}, {"gamma": 9.0}),
        (sp.csr_array, {}, {"affinity": "rbf"}),
        (sp.csr_array, {"gamma": 9.0}, {"affinity": "rbf", "gamma": 9.0}),
    ],
)
def test_documented_equivalents_of_scikit_learn_calls(container, sklearn_options, fiedler_options):
    expected = manifold.SpectralEmbedding(random_state=0, **sklearn_options).fit_transform(container(RECTANGLE))
    assert_allclose(
        SpectralEmbedding(eigen_tol=0, **fiedler_options).fit_transform(container(RECTANGLE)), expected, atol=1e-5
    )


def test_sparse_points_get_the_neighbor_graph_of_dense_points():
    model = SpectralEmbedding(affinity="nearest_neighbors")
    assert_allclose(model.fit_transform(sp.csr_array(RECTANGLE)), model.fit_transform(RECTANGLE))


@pytest.mark.parametrize("norm_laplacian", [True, False])
@pytest.mark.parametrize("drop_first", [True, False])
def test_function_matches_scikit_learn(norm_laplacian, drop_first):
    weights = rbf_kernel(RECTANGLE, gamma=9.0)
    options = {"norm_laplacian": norm_laplacian, "drop_first": drop_first}
    expected = manifold.spectral_embedding(weights, n_components=3, random_state=0, **options)
    assert_allclose(spectral_embedding(weights, n_components=3, eigen_tol=0, **options), expected, atol=1e-5)


def test_long_path_is_a_cosine():
    model = SpectralEmbedding(1).fit(path(5_000))
    assert model.eigenvalues_[0] == pytest.approx(1 - np.cos(np.pi / 4_999), rel=1e-4)
    assert abs(np.corrcoef(model.embedding_[:, 0], np.cos(np.pi * np.arange(5_000) / 4_999))[0, 1]) > 0.9999


@each_estimator
@pytest.mark.parametrize("seed", range(3))
def test_swiss_roll_unrolls_with_new_points(estimator, seed):
    X, arc_positions = make_swiss_roll(2_500, noise=0.05, random_state=seed)
    assert compute_rank_correlation(estimator().fit_transform(X)[:, 1], X[:, 1]) < 0.2
    model = estimator(skip_harmonics=True).fit(X[:2_000])
    for rows, embedding in ((np.s_[:2_000], model.embedding_), (np.s_[2_000:], model.transform(X[2_000:]))):
        assert compute_rank_correlation(embedding[:, 0], arc_positions[rows]) > 0.99
        assert compute_rank_correlation(embedding[:, 1], X[rows, 1]) > 0.9


@pytest.mark.parametrize("length", [30, 150, 330])
def test_thin_strip_unrolls(length):
    embedding = SpectralEmbedding(skip_harmonics=True).fit_transform(grid(length, 7))
    for actual, expected in zip(embedding.T, np.indices((length, 7)).reshape(2, -1), strict=True):
        assert compute_rank_correlation(actual, expected) > 0.9


@pytest.mark.parametrize("n", [3, 10, 100, 300, 2_500])
def test_harmonics_fill_in_on_a_curve(n):
    skipping, expected = (SpectralEmbedding(skip_harmonics=skip).fit(path(n)) for skip in (True, False))
    assert_allclose(skipping.eigenvalues_, expected.eigenvalues_, rtol=1e-3)


@pytest.mark.parametrize("sigma", ["auto", 0.1])
def test_uneven_circle_is_round_only_when_density_is_discounted(sigma):
    angles = np.random.default_rng(0).vonmises(0, 1.0, 1_500)
    model = DiffusionMap(alpha=1, sigma=sigma).fit(make_circle_points(angles))
    new_angles = np.linspace(0, 2 * np.pi, 100)
    for true_angles, ring in (
        (angles, model.embedding_),
        (new_angles, model.transform(make_circle_points(new_angles))),
    ):
        rotation, _ = scipy.linalg.orthogonal_procrustes(ring, make_circle_points(true_angles))
        assert np.abs(ring @ rotation / np.sqrt(2) - make_circle_points(true_angles)).max() < 0.08
    assert_allclose(2 * model.eigenvalues_ / model.sigma_**2, 1, rtol=0.08)
    radii = np.linalg.norm(DiffusionMap(alpha=0, sigma=sigma).fit_transform(make_circle_points(angles)), axis=1)
    assert radii.std() > 0.3 * radii.mean()


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_diffusion_map_matches_its_definition(alpha):
    X = np.vstack([RECTANGLE[:60], RECTANGLE[:4]])
    kernel = np.exp(-cdist(X, X, "sqeuclidean") / (2 * 0.4**2))
    kernel /= np.outer(kernel.sum(axis=1), kernel.sum(axis=1)) ** alpha
    walk = kernel / kernel.sum(axis=1, keepdims=True)
    stationary = kernel.sum(axis=1) / kernel.sum()
    transitions = np.linalg.matrix_power(walk, 3) / np.sqrt(stationary)
    for n_neighbors in (None, 59):
        model = DiffusionMap(40, alpha=alpha, time=3, sigma=0.4, n_neighbors=n_neighbors).fit(X)
        assert_allclose(1 - model.eigenvalues_, np.sort(np.linalg.eigvals(walk).real)[::-1][1:41], atol=1e-9)
        assert_allclose(cdist(model.embedding_, model.embedding_), cdist(transitions, transitions), atol=1e-7)


def test_automatic_width_has_the_right_drift():
    """With α = 1/2, a unit Gaussian's walk is an Ornstein-Uhlenbeck process, whose rates are 1, 2, 3."""
    model = DiffusionMap(3, alpha=0.5).fit(np.random.default_rng(0).normal(size=(5_000, 1)))
    assert_allclose(2 * model.eigenvalues_[:2] / model.sigma_**2, [1, 2], rtol=0.2)


@each_estimator
def test_units_and_offset_do_not_matter(estimator):
    expected = estimator().fit_transform(RECTANGLE)
    for X in (RECTANGLE * 1e-9, RECTANGLE * 1e9, RECTANGLE + 1e6, sp.csr_array(RECTANGLE)):
        assert_allclose(estimator().fit_transform(X), expected, atol=0.02 * expected.std())


@each_estimator
@pytest.mark.parametrize("n_components", [1, 2, 3])
@pytest.mark.parametrize("skip", [False, True])
def test_components_are_separated_and_not_collapsed(estimator, n_components, skip):
    components = [grid(20, 15), cycle(50), cycle(50), path(9), path(9), complete(4), path(2), path(2), path(1), path(1)]
    order = np.random.default_rng(0).permutation(sum(component.n_nodes for component in components))
    graph = Graph(sp.block_diag([component.adjacency for component in components])).subgraph(order)
    model = estimator(n_components, skip_harmonics=skip).fit(graph)
    assert_array_equal(model.component_labels_, graph.components)
    assert_disjoint_boxes(model.embedding_, graph.components)
    extents = [np.ptp(model.embedding_[graph.components == c], axis=0).max() for c in range(8)]
    assert min(extents) > 0.05 * extents[0]
    assert_allclose(
        model.eigenvalues_, estimator(n_components, skip_harmonics=skip).fit(components[0]).eigenvalues_, 1e-3
    )
    short_path = model.embedding_[np.argsort(order)[400:409], 0]
    assert compute_rank_correlation(short_path, range(9)) > 0.95


@pytest.mark.parametrize("model", [SpectralEmbedding(), SpectralEmbedding(gamma=0.5), DiffusionMap()])
def test_far_groups_of_points_do_not_collapse(model):
    X, groups = make_blobs(600, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    embedding = model.fit_transform(X)
    assert_disjoint_boxes(embedding, groups)
    assert min(np.ptp(embedding[groups == g], axis=0).max() for g in range(3)) > 0.2 * np.ptp(embedding, axis=0).max()
    assert_disjoint_boxes(model.transform(X + 0.01), groups)


@each_estimator
def test_new_nodes_of_a_graph(estimator):
    weights = sp.block_diag([grid(12, 9).adjacency, cycle(40).adjacency], format="csr")
    model = estimator(affinity="precomputed", eigen_tol=0).fit(weights)
    assert_allclose(model.transform(weights), model.embedding_, atol=1e-6)
    assert np.isnan(model.transform(np.zeros((1, 148)))).all()


def test_point_beyond_radius_gets_nearest_coordinates():
    model = SpectralEmbedding(radius=0.25).fit(RECTANGLE)
    assert_array_equal(model.transform([[1e6, 0.5]])[0], model.embedding_[RECTANGLE[:, 0].argmax()])


@each_estimator
def test_duplicate_rows_get_equal_coordinates(estimator):
    embedding = estimator().fit_transform(np.vstack([RECTANGLE, np.repeat(RECTANGLE[:1], 100, axis=0)]))
    assert (embedding[300:] == embedding[0]).all()
    assert compute_rank_correlation(embedding[:300, 0], RECTANGLE[:, 0]) > 0.9


def test_near_duplicate_rows_are_discounted():
    rng = np.random.default_rng(0)
    X = rng.random((2_000, 3)) * [1.6, 1.3, 1]
    embedding = DiffusionMap().fit_transform(np.vstack([X, X[0] + rng.normal(scale=1e-12, size=(100, 3))]))
    assert min(compute_rank_correlation(embedding[:2_000, axis], X[:, axis]) for axis in range(2)) > 0.9


@each_estimator
def test_a_sheet_in_heavy_noise(estimator):
    rng = np.random.default_rng(0)
    sheet = rng.random((3_000, 2)) * [1.5, 1]
    embedding = estimator().fit_transform(sheet @ rng.normal(size=(2, 300)) + rng.normal(scale=1.2, size=(3_000, 300)))
    assert min(compute_rank_correlation(embedding[:, axis], sheet[:, axis]) for axis in range(2)) > 0.85


@each_estimator
def test_a_sphere_mesh_embeds_as_a_sphere(estimator):
    sphere = icosphere(3)
    radii = np.linalg.norm(estimator(3).fit_transform(Mesh(sphere.vertices, sphere.faces)), axis=1)
    assert radii.std() < 0.01 * radii.mean()


@each_estimator
def test_data_frame_input_and_output(estimator):
    frame = pd.DataFrame(RECTANGLE, columns=["a", "b"], index=range(5, 305))
    model = estimator().set_output(transform="pandas")
    result = model.fit_transform(frame)
    assert result.columns.tolist() == [f"{estimator.__name__.lower()}{i}" for i in range(2)]
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).transform(frame), result)
    pd.testing.assert_frame_equal(model.transform(frame[["b", "a"]]), result)
    with pytest.raises(ValueError, match="feature names"):
        model.transform(frame.rename(columns={"b": "c"}))


@each_estimator
def test_invalid_input_raises(estimator):
    with pytest.raises(ValueError, match="at least 6 samples"):
        estimator(5).fit(RECTANGLE[:5])
    with pytest.raises(ValueError, match="1 are distinct"):
        estimator().fit(np.ones((9, 2)))
    with pytest.raises(ValueError, match="n_components"):
        estimator(0).fit(RECTANGLE)
    with pytest.raises(ValueError, match="3 features"):
        estimator().fit(RECTANGLE).transform(np.ones((1, 3)))
