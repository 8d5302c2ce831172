import inspect
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn.cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fiedler import RecursiveSpectralClustering, SpectralClustering, similarity_graph, spectral_clustering


@parametrize_with_checks([SpectralClustering(), SpectralClustering(3), RecursiveSpectralClustering()])
def test_estimator_contract(estimator, check):
    check(estimator)


def test_every_parameter_is_accepted(blobs):
    X, truth = blobs
    theirs = sklearn.cluster.SpectralClustering(3).get_params()
    assert ari(truth, SpectralClustering(**theirs).fit_predict(X / 4)) == 1
    parameters = inspect.signature(sklearn.cluster.spectral_clustering).parameters
    defaults = {name: p.default for name, p in parameters.items() if name != "affinity"} | {"n_clusters": 3}
    assert ari(truth, spectral_clustering(similarity_graph(X).adjacency, **defaults)) == 1


def inverse_distance(a, b, power):
    return 1 / (1 + np.abs(a - b).sum()) ** power


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize(
    "options",
    [
        {"affinity": "rbf"},
        {"gamma": 0.3},
        {"affinity": "nearest_neighbors"},
        {"affinity": "nearest_neighbors", "n_neighbors": 25},
        {"affinity": "laplacian", "gamma": 0.7},
        {"affinity": "poly", "degree": 2, "coef0": 0.5, "gamma": 0.1},
        {"affinity": inverse_distance, "kernel_params": {"power": 3}},
        {"affinity": "precomputed_nearest_neighbors", "n_neighbors": 7},
    ],
)
def test_the_graph_is_scikit_learns(blobs, options):
    X = blobs[0][::2] / 4
    if options.get("affinity") == "precomputed_nearest_neighbors":
        X = kneighbors_graph(X, 12, mode="distance", include_self=True)
    theirs = sklearn.cluster.SpectralClustering(3, random_state=0, **options).fit(X)
    ours = SpectralClustering(3, **options).fit(X)
    found, expected = ours.affinity_matrix_, theirs.affinity_matrix_
    if hasattr(expected, "toarray"):
        found, expected = found.toarray(), expected.toarray()
        np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert ari(theirs.labels_, ours.labels_) == 1


def test_n_components_sets_the_width_of_the_embedding():
    X = np.random.default_rng(0).uniform(size=(400, 2)) * [2, 1]
    strips = SpectralClustering(4, n_components=2, objective="normalized_cut").fit(X)
    assert strips.embedding_.shape == (400, 2)
    assert np.count_nonzero(np.diff(strips.labels_[strips.embedding_[:, 1].argsort()])) == 3


def test_pipeline_and_grid_search(blobs):
    X, truth = blobs
    pipeline = make_pipeline(StandardScaler(with_std=False), SpectralClustering())
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(
        pipeline, {"spectralclustering__n_clusters": [2, 3, 5]}, scoring="adjusted_rand_score", cv=folds
    )
    assert search.fit(X, truth).best_params_ == {"spectralclustering__n_clusters": 3}

    kernel = similarity_graph(X).adjacency
    search = GridSearchCV(
        SpectralClustering(affinity="precomputed"), {"n_clusters": [2, 3]}, scoring="adjusted_rand_score", cv=folds
    )
    assert search.fit(kernel, truth).best_score_ == 1


@pytest.mark.parametrize("options", [{}, {"affinity": "laplacian"}, {"sigma": "auto"}])
def test_pickle(blobs, options):
    X = blobs[0]
    model = SpectralClustering(3, **options).fit(X)
    restored = pickle.loads(pickle.dumps(model))
    assert restored.predict(X + 0.1).tolist() == model.labels_.tolist()
    assert restored.eigenvalues_.tolist() == model.eigenvalues_.tolist()


def cluster_many_points(seed=0):
    return SpectralClustering(5, random_state=seed).fit_predict(
        make_blobs(5000, centers=5, cluster_std=2, random_state=1)[0]
    )


def send_labels(connection):
    connection.send(cluster_many_points())


def test_threads_give_the_same_bits_and_leave_the_global_generator_alone():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(cluster_many_points, [0, 0, 0]))
    assert all(np.array_equal(labels, cluster_many_points()) for labels in results[:2])
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_after_a_fit():
    expected, context = cluster_many_points(), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=send_labels, args=(sender,), daemon=True)
    child.start()
    assert receiver.poll(120)
    assert np.array_equal(receiver.recv(), expected)


def test_a_small_job_does_not_import_numba():
    script = (
        "import sys, numpy, fiedler; X = numpy.random.default_rng(0).normal(size=(2000, 5));"
        "fiedler.SpectralClustering().fit(X).predict(X); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
