"""Pooling layers, which replace nodes by groups of nodes."""

__lazy_modules__ = ["fiedler.backends.cpu.backend"]

from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fiedler.backends.cpu.backend import CpuBackend
from fiedler.graph.checks import check_choice
from fiedler.graph.graph import Graph, as_undirected
from fiedler.nn.batching import Reduction, readout, validate_batch
from fiedler.nn.layer import Layer
from fiedler.nn.operators import as_graph, cache_per_graph, get_operator
from fiedler.nn.product import check_rows


class Pooled(NamedTuple):
    """The result of `HierarchyPool`.

    Attributes
    ----------
    x : Tensor of shape (n_groups, n_features)
        The features of the groups.
    graph : Graph
        The graph between the groups.
    batch : Tensor of int of shape (n_groups,)
        The index of each group's graph.
    groups : Tensor of int of shape (n_nodes,)
        The group of each node, so `x[groups]` unpools the features.
    """

    x: Tensor
    graph: Graph
    batch: Tensor
    groups: Tensor


class HierarchyPool(nn.Module):
    """Pooling by one level of the solvers' multilevel hierarchy, which merges nodes along their heaviest edges.

    With P the 0/1 matrix of the groups, the new graph is PᵀWP without its diagonal. Groups are connected, so they never
    span two graphs of a batch. They are computed once for each `Graph`.

    Parameters
    ----------
    reduce : {"mean", "sum", "max"}, default="mean"
        How the features of a group's nodes are combined.

    Examples
    --------
    >>> from fiedler.generators import cycle
    >>> HierarchyPool()(torch.ones(9, 2), cycle(9)).graph
    Graph(3 nodes, 3 edges)
    """

    def __init__(self, *, reduce: Reduction = "mean") -> None:
        check_choice("reduce", reduce, get_args(Reduction))
        super().__init__()
        self.reduce = reduce

    def forward(self, x: Tensor, graph: Any, batch: Tensor | None = None) -> Pooled:
        """Pool the nodes of an undirected graph.

        Parameters
        ----------
        x : Tensor of shape (n_nodes, n_features)
            The node features.
        graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like
            The graph, in any form that `as_graph` accepts.
        batch : Tensor of int of shape (n_nodes,), default=None
            The index of each node's graph. None is a single graph.

        Returns
        -------
        Pooled
            The named tuple (x, graph, batch, groups).
        """
        coarse, groups, representatives = _coarsen(as_undirected(as_graph(graph, len(x))))
        pooled = readout(x, groups, reduce=self.reduce)
        return Pooled(pooled, coarse, validate_batch(batch, x)[0][representatives], groups.to(x.device, copy=True))


@cache_per_graph
def _coarsen(graph: Graph) -> tuple[Graph, Tensor, Tensor]:
    """Return the graph between the groups, each node's group, and one member of each group."""
    backend = CpuBackend()
    groups = backend.aggregate(graph.adjacency)
    labels, representatives = (array.astype(np.int64) for array in (groups.labels, groups.members[groups.starts[:-1]]))
    return Graph(backend.contract(graph.adjacency, groups)), torch.from_numpy(labels), torch.from_numpy(representatives)


class SoftPooled(NamedTuple):
    """The result of `MinCutPool`.

    Attributes
    ----------
    x : Tensor of shape (n_graphs, n_clusters, n_features)
        The features of the clusters.
    adjacency : Tensor of shape (n_graphs, n_clusters, n_clusters)
        The normalised weights between the clusters.
    cut_loss, orthogonality_loss : Tensor of shape ()
        The two losses, each a mean over the graphs.
    assignment : Tensor of shape (n_nodes, n_clusters)
        The soft assignment S.
    """

    x: Tensor
    adjacency: Tensor
    cut_loss: Tensor
    orthogonality_loss: Tensor
    assignment: Tensor


class MinCutPool(nn.Module):
    """Learned pooling of each graph into k soft clusters S = softmax(x Θ + bias).

    With A = D^-1/2 W D^-1/2 and Δ its row sums, the features become Sᵀx, and the weights SᵀAS, without the diagonal
    and normalised like A. Add the two losses, -tr SᵀAS / tr SᵀΔS and ‖SᵀS / ‖SᵀS‖ - I / √k‖, to the task's loss. Each
    is a mean over the graphs. Time and memory grow with the edges and with n k, never with n².

    Parameters
    ----------
    in_features : int
        Number of input features.
    n_clusters : int
        Number k of clusters in each graph.
    generator : torch.Generator, default=None
        The source of the initial weights. None uses PyTorch's global generator.

    Attributes
    ----------
    scores : torch.nn.Module
        The dense layer x Θ + bias.

    References
    ----------
    .. [1] F. M. Bianchi, D. Grattarola and C. Alippi, "Spectral clustering with graph neural networks for graph
       pooling", ICML, 2020.

    Examples
    --------
    >>> from fiedler.generators import cycle
    >>> MinCutPool(2, 3)(torch.ones(9, 2), cycle(9)).x.shape
    torch.Size([1, 3, 2])
    """

    def __init__(self, in_features: int, n_clusters: int, *, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.scores = Layer(in_features, n_clusters, generator=generator)

    def forward(self, x: Tensor, graph: Any, batch: Tensor | None = None) -> SoftPooled:
        """Pool the nodes of an undirected graph.

        Parameters
        ----------
        x : Tensor of shape (n_nodes, n_features)
            The node features.
        graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like
            The graph, in any form that `as_graph` accepts.
        batch : Tensor of int of shape (n_nodes,), default=None
            The index of each node's graph. None is a single graph.

        Returns
        -------
        SoftPooled
            The named tuple (x, adjacency, cut_loss, orthogonality_loss, assignment).
        """
        graph = as_undirected(as_graph(graph, len(x)))
        check_rows(x, graph.n_nodes)
        matrix = get_operator(graph, "symmetric")
        assignment = self.scores(x, graph).softmax(dim=1)
        k = assignment.shape[1]
        tiny = torch.finfo(x.dtype).eps
        degrees = matrix @ x.new_ones(len(x), 1)
        right_factors = torch.cat([x, matrix @ assignment, assignment, degrees * assignment], dim=1)
        pooled, weights, overlaps, volumes = _compute_cross_products(assignment, right_factors, batch).split(
            [x.shape[1], k, k, k], 2
        )

        identity = torch.eye(k, dtype=x.dtype, device=x.device)
        cut = -(weights * identity).sum((1, 2)) / (volumes * identity).sum((1, 2)).clamp(min=tiny)
        directions = overlaps / torch.linalg.matrix_norm(overlaps, keepdim=True).clamp(min=tiny)
        orthogonality = torch.linalg.matrix_norm(directions - identity / k**0.5)
        between = weights * (1 - identity)
        scale = between.sum(dim=2, keepdim=True).clamp(min=tiny).rsqrt()
        return SoftPooled(pooled, scale * between * scale.mT, cut.mean(), orthogonality.mean(), assignment)


def _compute_cross_products(left: Tensor, right: Tensor, batch: Tensor | None) -> Tensor:
    """Compute leftᵀ right over the rows of each graph, in the shape (n_graphs, k, right.shape[1])."""
    if batch is None:
        return (left.T @ right)[None]
    batch, sizes = validate_batch(batch, left)
    n, k = left.shape
    order = batch.argsort(stable=True)
    starts = (n * torch.arange(k, device=left.device)[:, None] + sizes.cumsum(0) - sizes).flatten()
    sums = functional.embedding_bag(
        order.repeat(k), right, starts, mode="sum", per_sample_weights=left[order].T.flatten()
    )
    return sums.view(k, len(sizes), -1).transpose(0, 1)
