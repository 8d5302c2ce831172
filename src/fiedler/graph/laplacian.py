"""The three Laplacians as explicit sparse matrices."""

from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from fiedler.backends.csr import scaled
from fiedler.graph.graph import as_undirected

Kind = Literal["symmetric", "random_walk", "combinatorial"]


def laplacian(graph: Any, kind: Kind = "symmetric") -> sp.csr_array:
    """L = D - W ("combinatorial"), D^-1/2 L D^-1/2 ("symmetric") or D^-1 L ("random_walk").

    An isolated node has a zero row in all three.

    >>> laplacian([[0, 2], [2, 0]], "combinatorial").toarray()
    array([[ 2., -2.],
           [-2.,  2.]])
    """
    powers = {"symmetric": (0.5, 0.5), "random_walk": (1, 0), "combinatorial": (0, 0)}
    if kind not in powers:
        raise ValueError(f"kind must be one of {', '.join(powers)}, not {kind!r}.")
    graph = as_undirected(graph)
    weights, linked = graph.adjacency, graph.degrees > 0
    left, right = (np.where(linked, graph.degrees, 1.0) ** -power for power in powers[kind])
    diagonal = graph.degrees if kind == "combinatorial" else linked.astype(np.float64)
    return sp.diags_array(diagonal, format="csr") - scaled(weights, left, right)
