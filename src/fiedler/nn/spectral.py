"""Filters that are functions of the normalized Laplacian."""

from typing import Any, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from fiedler.graph.checks import check_count
from fiedler.graph.graph import Graph, as_undirected
from fiedler.linalg.chebyshev import iterate_chebyshev
from fiedler.nn.encodings import compute_component_eigenvectors
from fiedler.nn.layer import Layer
from fiedler.nn.operators import cache_per_graph, get_operator
from fiedler.nn.product import GraphOperator, SparseMatrix, remove_padding


class ChebConv(Layer):
    """The Chebyshev convolution y = Σⱼ Tⱼ(L_sym - I) x Θⱼ + bias, for j from 0 to `hops`.

    Parameters
    ----------
    in_features : int
        Number of input features.
    out_features : int
        Number of output features.
    hops : int, default=2
        The degree of the polynomial. PyTorch Geometric's K is hops + 1.
    **options
        `bias` and `generator`, as for `GCNConv`.

    Attributes
    ----------
    weight : Parameter of shape (in_features, (hops + 1) * out_features)
        [Θ₀ Θ₁ ...].
    bias : Parameter of shape (out_features,) or None
        The bias.

    References
    ----------
    .. [1] M. Defferrard, X. Bresson and P. Vandergheynst, "Convolutional neural networks on graphs with fast localized
       spectral filtering", NeurIPS, 2016.

    Examples
    --------
    >>> from fiedler.generators import cycle
    >>> ChebConv(3, 2, hops=4)(torch.ones(5, 3), cycle(5)).shape
    torch.Size([5, 2])
    """

    def __init__(self, in_features: int, out_features: int, *, hops: int = 2, **options: Any) -> None:
        check_count("hops", hops)
        self.n_terms = hops + 1
        super().__init__(in_features, out_features, **options)

    def filter(self, projected: Tensor, graph: Graph) -> Tensor:
        """Sum the Chebyshev series of the terms x Θⱼ."""
        matrix = get_operator(as_undirected(graph), "symmetric")
        inputs = map(matrix.widened, projected.chunk(self.n_terms, dim=1))
        return remove_padding(_ChebyshevSeries.apply(matrix, *inputs), self.out_features)


def _iterate_recurrence(matrix: GraphOperator, previous: Tensor, current: Tensor) -> Any:
    """Run the Chebyshev recurrence on tensors. L_sym - I is minus `matrix`, so the interval is reversed."""
    return iterate_chebyshev(cast(Any, _TensorBackend), cast(Any, matrix), (1.0, -1.0), previous, current)


class _TensorBackend:
    """The one operation of a back end that the recurrence uses."""

    product = GraphOperator.apply


def _copy_contiguous(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


class _ChebyshevSeries(torch.autograd.Function):
    """Σⱼ Tⱼ yⱼ by Clenshaw's rule, which is the recurrence run from the last term, with yⱼ added at each step."""

    @staticmethod
    def forward(ctx: Any, matrix: GraphOperator, *inputs: Tensor) -> Tensor:
        ctx.arguments = matrix, len(inputs)
        current = _copy_contiguous(inputs[-1])
        previous = torch.zeros_like(current)
        steps = _iterate_recurrence(matrix, previous, current)
        for addend in inputs[-2:0:-1]:
            previous, current = next(steps)
            current.add_(addend)
        return matrix.apply(current, -1.0, 0.0, previous.sub_(inputs[0]), -1.0)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *_ChebyshevTerms.apply(*ctx.arguments, gradient)


class _ChebyshevTerms(torch.autograd.Function):
    """T₀ x, T₁ x, ..., which is the adjoint of `_ChebyshevSeries`."""

    @staticmethod
    def forward(ctx: Any, matrix: GraphOperator, n_terms: int, x: Tensor) -> tuple[Tensor, ...]:
        ctx.matrix = matrix
        terms = [_copy_contiguous(x), matrix.apply(x, -1.0)]
        while len(terms) < n_terms:
            terms.append(next(_iterate_recurrence(matrix, _copy_contiguous(terms[-2]), terms[-1]))[1])
        return tuple(terms)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, _ChebyshevSeries.apply(ctx.matrix, *gradients)


class EigenConv(Layer):
    """The spectral convolution y = U (g ∘ Uᵀ x Θ) + h ∘ (I - U Uᵀ) x Θ + bias, with learned gains g and h.

    U holds the lowest eigenvectors of L_sym on each connected component.

    Parameters
    ----------
    in_features : int
        Number of input features.
    out_features : int
        Number of output features.
    n_frequencies : int, default=64
        Number of eigenvectors for each component.
    **options
        `bias` and `generator`, as for `GCNConv`.

    Attributes
    ----------
    gains : Parameter of shape (n_frequencies + 1, out_features)
        The rows of g, and then h, which all higher frequencies share. The initial values are a low-pass filter.
    weight : Parameter of shape (in_features, out_features)
        The matrix Θ.
    bias : Parameter of shape (out_features,) or None
        The bias.

    References
    ----------
    .. [1] J. Bruna, W. Zaremba, A. Szlam and Y. LeCun, "Spectral networks and locally connected networks on graphs",
       ICLR, 2014.

    Examples
    --------
    >>> from fiedler.generators import cycle
    >>> layer = EigenConv(3, 2, n_frequencies=4)
    >>> layer(torch.ones(9, 3), cycle(9)).shape, layer.gains.shape
    (torch.Size([9, 2]), torch.Size([5, 2]))
    """

    def __init__(self, in_features: int, out_features: int, *, n_frequencies: int = 64, **options: Any) -> None:
        check_count("n_frequencies", n_frequencies)
        super().__init__(in_features, out_features, **options)
        self.gains = nn.Parameter(torch.cat([torch.ones(n_frequencies, out_features), torch.zeros(1, out_features)]))

    def filter(self, projected: Tensor, graph: Graph) -> Tensor:
        """Multiply each frequency of x Θ by its gain."""
        basis, ranks = _build_eigenbasis(as_undirected(graph), len(self.gains) - 1)
        relative_gains = (self.gains[:-1] - self.gains[-1]).index_select(0, ranks.to(projected.device))
        return basis.product(relative_gains * (basis.T @ projected), z=self.gains[-1] * projected)


@cache_per_graph
def _build_eigenbasis(graph: Graph, k: int) -> tuple[SparseMatrix, Tensor]:
    """Build U, with a column for each eigenvector of each component, and each column's rank in its component."""
    counts = np.minimum(np.bincount(graph.components), k)
    offsets = np.cumsum(counts) - counts
    lengths = counts[graph.components]
    is_filled = np.arange(k) < lengths[:, None]
    columns = (offsets[graph.components, None] + np.arange(k))[is_filled]
    csr_arrays = (compute_component_eigenvectors(graph, k)[is_filled], columns, np.append(0, lengths.cumsum()))
    ranks = np.arange(counts.sum()) - np.repeat(offsets, counts)
    return SparseMatrix(sp.csr_array(csr_arrays, shape=(graph.n_nodes, len(ranks)))), torch.from_numpy(ranks)
