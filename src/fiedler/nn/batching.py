"""Batches of graphs, and reductions over each graph's nodes."""

from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fiedler.graph.checks import check_choice
from fiedler.graph.graph import Graph
from fiedler.nn.operators import as_graph
from fiedler.nn.product import check_rows

Reduction = Literal["mean", "sum", "max"]


def batch_graphs(graphs: Iterable[Any]) -> tuple[Graph, Tensor]:
    """Combine graphs into their disjoint union.

    Parameters
    ----------
    graphs : iterable of Graph, sparse matrix or array-like
        At least one graph.

    Returns
    -------
    graph : Graph
        The union, with the nodes in the order of `graphs`.
    batch : Tensor of int of shape (n_nodes,)
        The index of each node's graph.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> batch_graphs([path(2), path(3)])
    (Graph(5 nodes, 3 edges), tensor([0, 0, 1, 1, 1]))
    """
    if not (members := [as_graph(graph) for graph in graphs]):
        raise ValueError("A batch needs at least one graph.")
    blocks = [member.adjacency for member in members]
    sizes = np.array([member.n_nodes for member in members], np.int32)
    # SciPy's block_diag converts each block, which takes ten times as long.
    columns = np.concatenate([block.indices for block in blocks])
    columns += np.repeat(sizes.cumsum() - sizes, [len(block.indices) for block in blocks]).astype(np.int32)
    lengths = np.concatenate([[0], *(block.indptr[1:] - block.indptr[:-1] for block in blocks)])
    entries = (np.concatenate([block.data for block in blocks]), columns, lengths.cumsum(dtype=np.int32))
    weights = sp.csr_array(entries, (sizes.sum(),) * 2)
    batch = np.repeat(np.arange(len(members)), sizes)
    return Graph.trusted(weights, any(member.directed for member in members)), torch.from_numpy(batch)


def readout(x: Tensor, batch: Tensor | None = None, *, reduce: Reduction = "mean") -> Tensor:
    """Reduce the node features of each graph to one row.

    Parameters
    ----------
    x : Tensor of shape (n_nodes, n_features)
        The node features.
    batch : Tensor of int of shape (n_nodes,), default=None
        The index of each node's graph. None is a single graph.
    reduce : {"mean", "sum", "max"}, default="mean"
        The reduction.

    Returns
    -------
    Tensor of shape (n_graphs, n_features)
        Row g reduces the rows i with `batch[i] == g`, and is 0 if there are none.

    Examples
    --------
    >>> readout(torch.tensor([[1.0], [3.0], [5.0]]), torch.tensor([0, 0, 1])).flatten()
    tensor([2., 5.])
    """
    check_choice("reduce", reduce, get_args(Reduction))
    check_rows(x, len(x))
    batch, sizes = validate_batch(batch, x)
    zeros = x.new_zeros(len(sizes), x.shape[1])
    if reduce == "max":
        # The initial value is -inf, because it would share the gradient of a maximum that equals it.
        maxima = (zeros - torch.inf).scatter_reduce(0, batch[:, None].expand_as(x), x, "amax")
        return maxima.masked_fill(sizes[:, None] == 0, 0)
    totals = zeros.index_add_(0, batch, x)
    return totals if reduce == "sum" else totals / sizes.clamp(min=1)[:, None]


def validate_batch(batch: Tensor | None, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return each node's graph index, and each graph's number of nodes."""
    batch = torch.zeros(len(x), dtype=torch.int64) if batch is None else torch.as_tensor(batch)
    if batch.shape != (len(x),) or batch.is_floating_point() or (batch < 0).any():
        raise ValueError(f"batch must give each of the {len(x):,} nodes the number of its graph, counted from 0.")
    batch = batch.to(x.device, torch.int64)
    return batch, torch.bincount(batch)
