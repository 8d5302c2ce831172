"""The base class of the layers that have weights."""

from typing import Any

import torch
from torch import Tensor, nn

from fiedler.graph.checks import check_count
from fiedler.graph.graph import Graph
from fiedler.nn.operators import as_graph
from fiedler.nn.product import SparseMatrix

Features = Tensor | SparseMatrix


class Layer(nn.Module):
    """The layer y = Σⱼ Fⱼ x Θⱼ + bias, where a subclass's `filter` applies its `n_terms` graph filters Fⱼ.

    The weights are applied before the filters, so the filters work at the output's width.

    Parameters
    ----------
    in_features : int
        Number of input features.
    out_features : int
        Number of output features.
    bias : bool, default=True
        Whether to add a learned bias.
    generator : torch.Generator, default=None
        The source of the initial weights. None uses PyTorch's global generator.

    Attributes
    ----------
    weight : Parameter of shape (in_features, n_terms * out_features)
        [Θ₀ Θ₁ ...], with Glorot's uniform initialisation.
    bias : Parameter of shape (out_features,) or None
        The bias.
    """

    n_terms = 1

    def __init__(
        self, in_features: int, out_features: int, *, bias: bool = True, generator: torch.Generator | None = None
    ) -> None:
        check_count("in_features", in_features)
        check_count("out_features", out_features)
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        bound = (6 / (in_features + out_features)) ** 0.5
        initial_weight = torch.empty(in_features, self.n_terms * out_features).uniform_(
            -bound, bound, generator=generator
        )
        self.weight = nn.Parameter(initial_weight)
        self.bias = nn.Parameter(torch.zeros(out_features)) if bias else None

    def forward(self, x: Features, graph: Any) -> Tensor:
        """Apply the layer.

        Parameters
        ----------
        x : Tensor or SparseMatrix of shape (n_nodes, in_features)
            The node features.
        graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like
            The graph, in any form that `as_graph` accepts.

        Returns
        -------
        Tensor of shape (n_nodes, out_features)
            The output y.
        """
        if not isinstance(x, Features):
            raise TypeError(f"The features must be a tensor or a fiedler.nn.SparseMatrix, not {type(x).__name__}.")
        if len(x.shape) != 2 or x.shape[1] != self.in_features:
            raise ValueError(f"This layer takes n x {self.in_features:,} features, and got the shape {tuple(x.shape)}.")
        filtered = self.filter(x @ self.weight, as_graph(graph, x.shape[0]))
        return filtered if self.bias is None else filtered + self.bias

    def filter(self, projected: Tensor, graph: Graph) -> Tensor:
        """Return `projected` unchanged, which makes this a dense layer."""
        return projected

    def extra_repr(self) -> str:
        """Return the input and output widths, for `repr`."""
        return f"{self.in_features}, {self.out_features}"
