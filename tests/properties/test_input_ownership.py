"""A fitted model does not change when the caller modifies the array that it was fitted on."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel

import fiedler
from fiedler import semi_supervised
from tests.awkward import compiled_kernels

ESTIMATORS = [
    partial(fiedler.SpectralClustering, 3),
    partial(fiedler.SpectralClustering, 3, affinity="rbf"),
    partial(fiedler.SpectralClustering, 3, affinity="laplacian"),
    fiedler.SpectralEmbedding,
    partial(fiedler.SpectralEmbedding, kernel="binary"),
    fiedler.DiffusionMap,
    partial(semi_supervised.LabelSpreading, rbf_kernel),
    *(getattr(semi_supervised, name) for name in semi_supervised.__all__ if name[0].isupper()),
]
# Each returns the input, and a writable view of its values.
CONTAINERS = {
    "array": lambda X: (X, X),
    "frame": lambda X: (pd.DataFrame(X, copy=False), X),
    "sparse": lambda X: (matrix := sp.csr_array(X), matrix.data),
}


def check_model_owns_its_points(estimator, container, n_features):
    X, y = make_blobs(120, n_features=n_features, random_state=1)
    (fitted_input, buffer), queries = container(X.copy()), X[:30] + 0.01
    model = estimator().fit(fitted_input, np.where(np.arange(120) < 20, y, -1))
    predict = next(getattr(model, name) for name in ("predict_proba", "transform", "predict") if hasattr(model, name))
    expected = predict(queries)
    buffer *= -3
    np.testing.assert_array_equal(predict(queries), expected)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_each_estimator(estimator):
    check_model_owns_its_points(estimator, CONTAINERS["array"], 2)


@pytest.mark.parametrize("backend", [nullcontext, compiled_kernels])
@pytest.mark.parametrize("container", CONTAINERS)
def test_each_container(container, backend):
    with backend():
        check_model_owns_its_points(partial(fiedler.SpectralClustering, 3), CONTAINERS[container], 10)
