"""Gradient, divergence and energy. With the Laplacian L = D - W, -div grad = L."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from fiedler.graph.alignment import align_to_nodes
from fiedler.graph.graph import Graph, as_undirected
from fiedler.graph.laplacian import Kind
from fiedler.graph.manifold import Manifold
from fiedler.signal.domain import Domain, as_block, as_signal


def edges(graph: Any) -> np.ndarray:
    """List the edges in the order that `gradient` and `divergence` use.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.

    Returns
    -------
    ndarray of shape (n_edges, 2)
        The node indices (i, j) of each edge, with i < j.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> edges(path(3)).tolist()
    [[0, 1], [1, 2]]
    """
    return _list_edges(_as_graph(graph))[0]


def gradient(graph: Any, signal: ArrayLike) -> np.ndarray:
    """Compute the gradient √wᵢⱼ (fⱼ - fᵢ) on each edge (i, j).

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.

    Returns
    -------
    ndarray of shape (n_edges,) or (n_edges, n_signals)
        The gradient, in the order of `edges`.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> gradient(path(3), [0, 1, 5])
    array([1., 4.])
    """
    graph = _as_graph(graph)
    return _build_incidence_matrix(graph) @ as_signal(align_to_nodes(signal, graph), graph.n_nodes)


def divergence(graph: Any, flow: ArrayLike) -> np.ndarray:
    """Compute the divergence Σⱼ √wᵢⱼ Fᵢⱼ at each node i.

    It is minus the adjoint of the gradient: ⟨grad f, F⟩ = -⟨f, div F⟩.

    Parameters
    ----------
    graph : Graph, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph, in any form that `Graph` accepts.
    flow : array-like of shape (n_edges,) or (n_edges, n_signals)
        The flow Fᵢⱼ = -Fⱼᵢ on each edge (i, j) of `edges`.

    Returns
    -------
    ndarray of shape (n_nodes,) or (n_nodes, n_signals)
        The net outflow of each node.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> divergence(path(3), [1, 4])
    array([ 1.,  3., -4.])
    """
    graph = _as_graph(graph)
    return 0.0 - _build_incidence_matrix(graph).T @ as_signal(flow, graph.n_edges, "edge")


def dirichlet_energy(graph: Any, signal: ArrayLike, *, laplacian: Kind = "combinatorial") -> Any:
    """Compute the Dirichlet energy fᵀLf = Σ wᵢⱼ (fᵢ - fⱼ)², summed over the edges.

    On a mesh it is ∫ |∇f|².

    Parameters
    ----------
    graph : Graph, Manifold, sparse matrix or array-like of shape (n_nodes, n_nodes)
        An undirected graph in any form that `Graph` accepts, or a `Mesh` or another `Manifold`.
    signal : array-like of shape (n_nodes,) or (n_nodes, n_signals)
        The signal f. A pandas index of node names sets the order.
    laplacian : {"combinatorial", "symmetric", "random_walk"}, default="combinatorial"
        "symmetric" gives fᵀ L_sym f. "random_walk" uses the inner product of D, which gives fᵀLf again.

    Returns
    -------
    float or ndarray of shape (n_signals,)
        The energy of each signal.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> dirichlet_energy(path(3), [0, 1, 5])
    17.0
    """
    domain = Domain(graph, laplacian)
    values = domain.as_signal(signal)
    pencil = domain.pencil
    columns = domain.to_operator_space(values.reshape(len(values), -1))
    # A constant has no energy, so subtracting one avoids cancellation.
    x = as_block(pencil, columns - columns[0], np.float64)
    product = pencil.product(pencil.get_operator(np.float64), x, pencil.upper, 0.0, out=np.empty_like(x))
    product *= pencil.mass[:, None]
    energies = np.maximum(np.einsum("ij,ij->j", x, product)[: columns.shape[1]], 0)
    return energies if values.ndim == 2 else float(energies[0])


def _as_graph(graph: Any) -> Graph:
    if isinstance(graph, Manifold):
        raise TypeError("A manifold's weights can be negative, and have no square root. Pass a mesh's .graph.")
    return as_undirected(graph)


def _list_edges(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    entries = graph.adjacency.tocoo(copy=False)
    upper = np.flatnonzero(entries.row < entries.col)
    return np.column_stack([entries.row.take(upper), entries.col.take(upper)]), entries.data.take(upper)


def _build_incidence_matrix(graph: Graph) -> sp.csr_array:
    endpoints, weights = _list_edges(graph)
    sqrt_weights = np.sqrt(weights)
    indptr = np.arange(0, endpoints.size + 1, 2, dtype=endpoints.dtype)
    csr_arrays = (np.column_stack([-sqrt_weights, sqrt_weights]).ravel(), endpoints.ravel(), indptr)
    return sp.csr_array(csr_arrays, shape=(len(endpoints), graph.n_nodes))
