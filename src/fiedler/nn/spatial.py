"""Filters that mix each node with its neighbours. S is (D + I)^-1/2 (W + I) (D + I)^-1/2."""

from typing import Any

import torch
from torch import Tensor, nn

from fiedler.graph.checks import check_count
from fiedler.graph.graph import Graph
from fiedler.nn.layer import Layer
from fiedler.nn.operators import as_graph, get_operator
from fiedler.nn.product import SparseMatrix, check_rows, remove_padding


class GCNConv(Layer):
    """The graph convolution y = S x Θ + bias, with S = (D + I)^-1/2 (W + I) (D + I)^-1/2.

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
    weight : Parameter of shape (in_features, out_features)
        The matrix Θ.
    bias : Parameter of shape (out_features,) or None
        The bias.

    References
    ----------
    .. [1] T. N. Kipf and M. Welling, "Semi-supervised classification with graph convolutional networks", ICLR, 2017.

    Examples
    --------
    >>> import torch
    >>> from fiedler.generators import cycle
    >>> GCNConv(3, 2)(torch.ones(5, 3), cycle(5)).shape
    torch.Size([5, 2])
    """

    def filter(self, projected: Tensor, graph: Graph) -> Tensor:
        """Multiply x Θ by S."""
        return get_operator(graph, "gcn") @ projected


class MeanConv(Layer):
    """GraphSAGE's convolution y = x Θ₀ + D⁻¹W x Θ₁ + bias, of a node's features and its neighbours' mean.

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
    weight : Parameter of shape (in_features, 2 * out_features)
        [Θ₀ Θ₁].
    bias : Parameter of shape (out_features,) or None
        The bias.

    References
    ----------
    .. [1] W. L. Hamilton, R. Ying and J. Leskovec, "Inductive representation learning on large graphs", NeurIPS, 2017.

    Examples
    --------
    >>> MeanConv(3, 2).weight.shape
    torch.Size([3, 4])
    """

    n_terms = 2

    def filter(self, projected: Tensor, graph: Graph) -> Tensor:
        """Add the neighbours' mean of x Θ₁ to x Θ₀."""
        self_term, neighbor_term = projected.chunk(2, dim=1)
        return get_operator(graph, "mean").product(neighbor_term, z=self_term)


class SGConv(Layer):
    """The simplified graph convolution y = Sᵏ x Θ + bias, with S as in `GCNConv`.

    Parameters
    ----------
    in_features : int
        Number of input features.
    out_features : int
        Number of output features.
    hops : int, default=2
        The power k.
    **options
        `bias` and `generator`, as for `GCNConv`.

    Attributes
    ----------
    weight : Parameter of shape (in_features, out_features)
        The matrix Θ.
    bias : Parameter of shape (out_features,) or None
        The bias.

    References
    ----------
    .. [1] F. Wu et al., "Simplifying graph convolutional networks", ICML, 2019.

    Examples
    --------
    >>> SGConv(3, 2, hops=4)
    SGConv(3, 2)
    """

    def __init__(self, in_features: int, out_features: int, *, hops: int = 2, **options: Any) -> None:
        check_count("hops", hops)
        super().__init__(in_features, out_features, **options)
        self.hops = hops

    def filter(self, projected: Tensor, graph: Graph) -> Tensor:
        """Multiply x Θ by Sᵏ."""
        return _diffuse(projected, graph, self.hops, 0.0)


class APPNP(nn.Module):
    """Propagation by approximate personalised PageRank: y ← (1 - α) S y + α x from y = x, with S as in `GCNConv`.

    Parameters
    ----------
    hops : int, default=10
        Number of steps.
    alpha : float, default=0.1
        The restart probability α.

    References
    ----------
    .. [1] J. Gasteiger, A. Bojchevski and S. Günnemann, "Predict then propagate: Graph neural networks meet
       personalized PageRank", ICLR, 2019.

    Examples
    --------
    >>> import torch
    >>> from fiedler.generators import path
    >>> APPNP(alpha=0.5)(torch.tensor([[1.0], [0.0]]), path(2)).flatten()
    tensor([0.7500, 0.2500])
    """

    def __init__(self, *, hops: int = 10, alpha: float = 0.1) -> None:
        check_count("hops", hops)
        if not 0 <= alpha <= 1:
            raise ValueError(f"alpha is the restart probability and must lie between 0 and 1, not {alpha!r}.")
        super().__init__()
        self.hops = hops
        self.alpha = alpha

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        """Propagate the features.

        Parameters
        ----------
        x : Tensor of shape (n_nodes, n_features)
            The node features.
        graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like
            The graph, in any form that `as_graph` accepts.

        Returns
        -------
        Tensor of shape (n_nodes, n_features)
            The result y.
        """
        graph = as_graph(graph, x.shape[0])
        check_rows(x, graph.n_nodes)
        return _diffuse(x, graph, self.hops, self.alpha)


def _diffuse(x: Tensor, graph: Graph, hops: int, alpha: float) -> Tensor:
    matrix = get_operator(graph, "gcn")
    return remove_padding(_Diffusion.apply(matrix, matrix.widened(x), hops, alpha), x.shape[1])


class _Diffusion(torch.autograd.Function):
    """The steps make a polynomial in S, so the backward pass repeats them with Sᵀ and saves no tensors."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, x: Tensor, hops: int, alpha: float) -> Tensor:
        ctx.arguments = matrix, hops, alpha
        y = x = x.contiguous()
        for _ in range(hops):
            y = matrix.apply(y, 1 - alpha, 0.0, x if alpha else None, alpha)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        matrix, hops, alpha = ctx.arguments
        return None, _Diffusion.apply(matrix.T, gradient, hops, alpha), None, None
