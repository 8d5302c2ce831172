"""A graph's normalised adjacency matrices, each cached for the lifetime of the graph."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from fiedler.backends.csr import scaled
from fiedler.graph.checks import check_choice
from fiedler.graph.graph import Graph
from fiedler.nn.product import GraphOperator

Normalization = Literal["gcn", "symmetric", "mean", "sum"]


def as_graph(graph: Any, n_nodes: int | None = None) -> Graph:
    """Convert a graph to a `Graph` that is directed only if its weights are asymmetric.

    Layers call this on every input. Call it once before training, since only a `Graph` caches its operators.

    Parameters
    ----------
    graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like
        An `edge_index` tensor, or any form that `Graph` accepts.
    n_nodes : int, default=None
        The expected number of nodes. An `edge_index` requires it.

    Returns
    -------
    Graph
        The graph. A `Graph` is returned unchanged.

    Examples
    --------
    >>> import torch
    >>> as_graph(torch.tensor([[0, 1], [1, 0]]), n_nodes=3)
    Graph(3 nodes, 1 edges)
    """
    if isinstance(graph, Tensor):
        graph = _from_edge_index(graph, n_nodes)
    elif not isinstance(graph, Graph):
        graph = _infer_direction(graph)
    if n_nodes is not None and n_nodes != graph.n_nodes:
        raise ValueError(
            f"There are {n_nodes:,} rows of features and the graph has {graph.n_nodes:,} nodes. "
            "Give one row for each node, in the graph's order."
        )
    return graph


def _infer_direction(data: Any) -> Graph:
    try:
        return Graph(data)
    except ValueError:
        pass
    return Graph(data, directed=True)  # this raises again if the error was not about symmetry


def _from_edge_index(edges: Tensor, n_nodes: int | None) -> Graph:
    if edges.ndim != 2 or len(edges) != 2 or edges.is_floating_point():
        raise TypeError("A tensor as the graph must be an edge_index: 2 x m integers. For a matrix, use fiedler.Graph.")
    if n_nodes is None:
        raise ValueError("An edge_index does not tell the number of nodes. Use as_graph(edge_index, n_nodes).")
    sources, targets = edges.numpy(force=True)
    return _infer_direction(Graph.from_indices(sources, targets, n_nodes=n_nodes, directed=True))


def cache_per_graph[Result](build: Callable[..., Result]) -> Callable[..., Result]:
    """Cache `build(graph, *options)` until the graph is freed. The result must not refer to the graph."""
    caches: WeakKeyDictionary[Graph, dict[tuple[Any, ...], Result]] = WeakKeyDictionary()

    @wraps(build)
    def lookup(graph: Graph, *options: Any) -> Result:
        cache = caches.setdefault(graph, {})
        if options not in cache:
            cache[options] = build(graph, *options)
        return cache[options]

    return lookup


@cache_per_graph
def get_operator(graph: Graph, normalization: Normalization) -> GraphOperator:
    """Return the normalised adjacency matrix, whose row i aggregates the nodes with an arc to i."""
    weights = graph.adjacency.T.tocsr() if graph.directed else graph.adjacency
    if normalization == "gcn":
        weights = weights + sp.eye_array(graph.n_nodes, format="csr")
    if normalization != "sum":
        degrees = weights.sum(axis=1)
        factors = np.where(degrees > 0, degrees, np.inf) ** (-1.0 if normalization == "mean" else -0.5)
        weights = scaled(weights, factors, np.ones(len(factors)) if normalization == "mean" else factors)
    return GraphOperator(weights, symmetric=not graph.directed and normalization != "mean")


def propagate(x: Tensor, graph: Any, *, normalization: Normalization = "gcn") -> Tensor:
    """Compute the graph product S x, which is differentiable in x to any order.

    On a directed graph values flow along the arcs: W is transposed, and D holds the in-degrees.

    Parameters
    ----------
    x : Tensor of shape (n_nodes, n_features)
        The node features.
    graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like
        The graph, in any form that `as_graph` accepts.
    normalization : {"gcn", "symmetric", "mean", "sum"}, default="gcn"
        S is (D + I)^-1/2 (W + I) (D + I)^-1/2, D^-1/2 W D^-1/2, D⁻¹W or W, respectively.

    Returns
    -------
    Tensor of shape (n_nodes, n_features)
        The product.

    Examples
    --------
    >>> import torch
    >>> from fiedler.generators import path
    >>> propagate(torch.tensor([[0.0], [1.0], [4.0]]), path(3), normalization="mean").flatten()
    tensor([1., 2., 1.])
    """
    check_choice("normalization", normalization, get_args(Normalization))
    return get_operator(as_graph(graph, len(x)), normalization) @ x
