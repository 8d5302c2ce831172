"""An index out of bounds raises before it reaches code that does not check."""

import numpy as np
import pytest
import scipy.sparse as sp

import fiedler
from fiedler.backends import backend_for
from fiedler.backends.csr import summing

OPERATIONS = {
    "symmetrize": lambda backend, indices: backend.symmetrize(indices[:, None], np.ones((4, 1)), mutual=0, union=1),
    "group_sums": lambda backend, indices: backend.group_sums(np.ones((4, 2)), indices, 4),
    "summing": lambda _, indices: summing(indices, 4),
}
each_backend = pytest.mark.parametrize("size", [0, 10**6], ids=["small", "cpu"])


@each_backend
@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("index", [-1, 4])
def test_operations_check_indices(size, name, index):
    with pytest.raises(ValueError, match=f"from 0 to 3, and one is {index}"):
        OPERATIONS[name](backend_for(size, size), np.array([1, 2, 3, index]))


def test_kernels_check_nodes_and_labels():
    backend, weights = backend_for(10**6, 10**6), fiedler.generators.path(3).adjacency
    with pytest.raises(ValueError, match="one is -1"):
        backend.restrict_to(weights, np.array([0, -1]))
    with pytest.raises(ValueError, match="one is -1"):
        backend.vote(weights, np.array([0, -1, 1]), np.ones(3))


@pytest.mark.parametrize("n_nodes", [10, 20_000])
@pytest.mark.parametrize(("array", "value"), [("indices", -1), ("indices", 10**9), ("indptr", 10**9)])
@pytest.mark.parametrize("function", [fiedler.Graph, fiedler.similarity_graph])
def test_corrupt_sparse_matrix_is_rejected(function, array, value, n_nodes):
    matrix = sp.csr_array(fiedler.generators.cycle(n_nodes).adjacency, copy=True)
    getattr(matrix, array)[3] = value
    with pytest.raises(ValueError, match=f"sparse matrix's {array}"):
        function(matrix)
