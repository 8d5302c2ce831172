"""The tests that scikit-learn installs for its spectral classes and functions, run on ours."""

import inspect
import runpy
import warnings
from contextlib import ExitStack
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import sklearn.semi_supervised

import fiedler

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not symmetric", "ignore:the matrix subclass")

# What `pytest.raises` and `pytest.warns` raise when the expected error or warning is absent.
Failed = pytest.fail.Exception

# A prefix of test names, the exception that those tests must fail with, and the reason.
# docs/from-scikit-learn.md explains each difference that users can meet.
DIFFERENCES = [
    ("test_n_components", AssertionError, "n_clusters is automatic by default, and not 8."),
    ("test_verbose", AssertionError, "Progress goes to the logger, and nothing is printed."),
    ("test_spectral_clustering_np_matrix_raises", Failed, "np.matrix is accepted."),
    ("test_fallback_amg", Failed, "eigen_solver is only a hint, so there is no fallback to warn of."),
    ("test_error_pyamg_not_available", Failed, 'eigen_solver="amg" needs no PyAMG.'),
    ("test_spectral_eigen_tol_auto", AssertionError, "It watches for calls to ARPACK and to SciPy's LOBPCG."),
    ("test_spectral_embedding_preserves_dtype[float32", AssertionError, "Results are always float64."),
    ("test_predict_proba[LabelSpreading-parameters4", AssertionError, 'kernel="knn" gives a symmetric graph.'),
    ("test_label_propagation_non_zero_normalizer", ValueError, "n_neighbors=1 leaves no edges, and is rejected."),
    ("test_convergence_warning", Failed, "The system is solved and not iterated, so max_iter has no effect."),
]
# It calls only the private `_build_graph`, which fiedler does not have.
PRIVATE_METHOD_TEST = "test_label_propagation_build_graph_normalized"


def add_sklearn_graph(ours):
    """Their closed forms start from a private method. Answering it with their class keeps the comparison honest."""
    theirs = getattr(sklearn.semi_supervised, ours.__name__)

    def fit(self, X, y):
        self._build_graph = lambda: theirs(gamma=self.gamma).fit(X, y)._build_graph()
        return ours.fit(self, X, y)

    return type(ours.__name__, (ours,), {"fit": fit})


def expect_warning(category, *, match=None):
    """`pytest.warns`, except that a disconnected graph must give no warning: its components become clusters."""
    if "not fully connected" in (match or ""):
        return warnings.catch_warnings(action="error", category=category)
    return pytest.warns(category, match=match)


PROPAGATION_CLASSES = {
    name: add_sklearn_graph(getattr(fiedler.semi_supervised, name)) for name in ("LabelPropagation", "LabelSpreading")
}
REPLACEMENTS = {
    "sklearn.cluster.SpectralClustering": fiedler.SpectralClustering,
    "sklearn.cluster.spectral_clustering": fiedler.spectral_clustering,
    "sklearn.manifold.SpectralEmbedding": fiedler.SpectralEmbedding,
    "sklearn.manifold.spectral_embedding": fiedler.spectral_embedding,
    "sklearn.semi_supervised._label_propagation": SimpleNamespace(**PROPAGATION_CLASSES),
}
OUR_NAMES = {
    "Estimator",
    "LabelPropagationCls",
    *PROPAGATION_CLASSES,
    *(name.rpartition(".")[2] for name in REPLACEMENTS),
}


def build_suite(module):
    """A class of the module's tests that reach our code, leaving out those of scikit-learn's private helpers."""
    path = find_spec(module).origin
    with ExitStack() as stack:
        for name, ours in REPLACEMENTS.items():
            stack.enter_context(patch(name, ours))
        namespace = runpy.run_path(path)
    namespace.pop(PRIVATE_METHOD_TEST, None)
    tests = {
        name: staticmethod(test)
        for name, test in namespace.items()
        if name.startswith("test_") and OUR_NAMES & {*test.__code__.co_names, *inspect.signature(test).parameters}
    }
    # Ours takes eigen_solver="amg" with or without PyAMG, so their comparison of solvers always applies.
    for test in tests.values():
        test.__func__.__globals__["amg_loaded"] = True
        test.__func__.__globals__["pytest"] = SimpleNamespace(**vars(pytest) | {"warns": expect_warning})
    assert tests, f"{module} no longer uses the names that are swapped."
    return type("Suite", (), tests)


@pytest.fixture(autouse=True)
def expect_differences(request):
    for prefix, exception, reason in DIFFERENCES:
        if request.node.name.startswith(prefix):
            request.applymarker(pytest.mark.xfail(reason=reason, raises=exception, strict=True))


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture
def global_dtype():
    return np.float64


TestClustering = build_suite("sklearn.cluster.tests.test_spectral")
TestEmbedding = build_suite("sklearn.manifold.tests.test_spectral_embedding")
TestPropagation = build_suite("sklearn.semi_supervised.tests.test_label_propagation")


@pytest.mark.parametrize("prefix", [prefix for prefix, _, _ in DIFFERENCES])
def test_each_difference_names_an_existing_test(prefix):
    name = prefix.partition("[")[0]
    assert any(hasattr(suite, name) for suite in (TestClustering, TestEmbedding, TestPropagation))
