"""The product of a constant sparse matrix and a tensor, as one differentiable function."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from fiedler.backends import backend_for
from fiedler.backends.csr import check_structure
from fiedler.backends.protocol import Stencil

_KERNEL_TYPES = {torch.float32: np.float32, torch.float64: np.float64}


class SparseMatrix:
    """A constant sparse matrix M, for which `M @ x` is differentiable in the tensor x.

    Layers accept it as sparse features.

    Parameters
    ----------
    matrix : sparse matrix or array-like of shape (n_rows, n_columns)
        The entries, which are copied.
    symmetric : bool, default=False
        Whether M is known to be symmetric, which saves storing its transpose.

    Attributes
    ----------
    shape : tuple of (int, int)
        The numbers of rows and columns.

    Examples
    --------
    >>> x = torch.ones(2, 1, requires_grad=True)
    >>> (SparseMatrix([[1, 2], [0, 3], [0, 0]]) @ x).sum().backward()
    >>> x.grad.flatten()
    tensor([1., 5.])
    """

    def __init__(self, matrix: Any, *, symmetric: bool = False) -> None:
        check_structure(matrix)
        self._csr = sp.csr_array(matrix, copy=True)
        self.shape: tuple[int, int] = self._csr.shape
        self._symmetric = symmetric
        self._tensors: dict[tuple[torch.device, torch.dtype], tuple[Tensor, Tensor, Tensor]] = {}

    @property
    def T(self) -> Self:
        """The transpose."""
        return self if self._symmetric else self._transpose

    @property
    def values(self) -> np.ndarray:
        """The stored entries in CSR order, of shape (n_entries,)."""
        return self._csr.data

    def __matmul__(self, x: Tensor) -> Tensor:
        """Compute M x."""
        return self.product(x)

    def product(self, x: Tensor, a: float = 1.0, z: Tensor | None = None, c: float = 1.0) -> Tensor:
        """Compute a M x + c z, which is differentiable in x and z.

        Parameters
        ----------
        x : Tensor of shape (n_columns, width)
            The right factor.
        a : float, default=1.0
            The coefficient of M x.
        z : Tensor of shape (n_rows, width), default=None
            The addend, with the dtype and device of x.
        c : float, default=1.0
            The coefficient of z.

        Returns
        -------
        Tensor of shape (n_rows, width)
            The result.
        """
        check_rows(x, self.shape[1])
        width = x.shape[1]
        if z is not None and (z.shape, z.dtype, z.device) != ((self.shape[0], width), x.dtype, x.device):
            raise ValueError(f"z must be {self.shape[0]:,} x {width}, with the precision and the device of x.")
        padded_product = _Product.apply(self, self.widened(x), a, None if z is None else self.widened(z), c)
        return remove_padding(padded_product, width)

    def widened(self, x: Tensor) -> Tensor:
        """Pad x with the zero columns that `apply` needs, so that a chain of products pads only once."""
        return x

    def apply(
        self, x: Tensor, a: float, b: float = 0.0, z: Tensor | None = None, c: float = 0.0, *, out: Tensor | None = None
    ) -> Tensor:
        """Compute a M x + b x + c z for tensors from `widened`, with no checks and no gradient. `out` may be z."""
        if (key := (x.device, x.dtype)) not in self._tensors:
            starts, columns, values = map(torch.from_numpy, (self._csr.indptr, self._csr.indices, self._csr.data))
            self._tensors[key] = starts.to(x.device), columns.to(x.device), values.to(*key)
        starts, columns, values = self._tensors[key]
        # This is PyTorch's fastest product of compressed rows and a dense matrix, and every device has it.
        product = functional.embedding_bag(
            columns, x.detach().contiguous(), starts, mode="sum", per_sample_weights=values, include_last_offset=True
        )
        if a != 1:
            product.mul_(a)
        if b != 0:
            product.add_(x, alpha=b)
        if z is not None:
            product.add_(z, alpha=c)
        return product if out is None else out.copy_(product)

    def with_values(self, values: np.ndarray) -> "SparseMatrix":
        """Return a matrix with the same sparsity pattern and other values.

        Parameters
        ----------
        values : ndarray of shape (n_entries,)
            The new entries in CSR order.

        Returns
        -------
        SparseMatrix
            The new matrix, whose transpose costs one gather.
        """
        positions = self._transposed_positions
        result = _replace_values(self._csr, values)
        result._transpose = _replace_values(positions, values.take(positions.data))
        return result

    @cached_property
    def _transpose(self) -> Self:
        return type(self)(self._csr.T)

    @cached_property
    def _transposed_positions(self) -> sp.csr_array:
        return _replace_values(self._csr, np.arange(self._csr.nnz))._csr.T.tocsr()


def _replace_values(pattern: sp.csr_array, values: np.ndarray) -> SparseMatrix:
    """Build a matrix without SciPy's checks, which on a small matrix take longer than the product."""
    matrix = SparseMatrix.__new__(SparseMatrix)
    matrix._csr = copy.copy(pattern)
    matrix.shape = pattern.shape
    matrix._symmetric = False
    matrix._tensors = {}
    matrix._csr.data = values
    return matrix


class GraphOperator(SparseMatrix):
    """A square matrix. If it is large, the fused kernel applies it directly to the memory of CPU tensors."""

    def __init__(self, matrix: Any, *, symmetric: bool = False) -> None:
        super().__init__(matrix, symmetric=symmetric)
        self._backend = backend_for(self.shape[0], self._csr.nnz)
        self._stencils: dict[torch.dtype, Stencil] = {}

    def widened(self, x: Tensor) -> Tensor:
        """Pad x to the block width of the fused kernel, if that kernel applies."""
        padding = self._backend.padded(x.shape[1]) - x.shape[1] if self._is_fused(x) else 0
        return functional.pad(x, (0, padding)) if padding else x

    def apply(
        self, x: Tensor, a: float, b: float = 0.0, z: Tensor | None = None, c: float = 0.0, *, out: Tensor | None = None
    ) -> Tensor:
        """Compute a M x + b x + c z, with the fused kernel if it applies."""
        if not self._is_fused(x):
            return super().apply(x, a, b, z, c, out=out)
        backend = self._backend
        n = self.shape[0]
        dtype = _KERNEL_TYPES[x.dtype]
        if x.dtype not in self._stencils:
            # (M x)ᵢ = Σⱼ -mᵢⱼ (xᵢ - xⱼ) + (Σⱼ mᵢⱼ) xᵢ
            ones = np.ones(n)
            self._stencils[x.dtype] = backend.stencil(-self._csr, ones, backend.row_sums(self._csr), ones, dtype)
        out = torch.from_numpy(backend.empty(n, x.shape[1], dtype)) if out is None else out
        addend = (None, 0.0) if z is None else (_to_block(z), c)
        backend.product(self._stencils[x.dtype], _to_block(x), a, b, *addend, out=out.numpy())
        return out

    def _is_fused(self, x: Tensor) -> bool:
        return np.float32 in self._backend.precisions and x.is_cpu and x.dtype in _KERNEL_TYPES


def _to_block(x: Tensor) -> np.ndarray:
    return x.contiguous().numpy(force=True)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, x: Tensor, a: float, z: Tensor | None, c: float) -> Tensor:
        ctx.arguments = matrix, a, c
        return matrix.apply(x, a, 0.0, z, c)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        matrix, a, c = ctx.arguments
        _, needs_x_gradient, _, needs_z_gradient, _ = ctx.needs_input_grad
        x_gradient = _Product.apply(matrix.T, gradient, a, None, 0.0) if needs_x_gradient else None
        return None, x_gradient, None, (gradient if c == 1 else c * gradient) if needs_z_gradient else None, None


def remove_padding(x: Tensor, width: int) -> Tensor:
    """Undo `widened`. Even a full slice would cost a copy in the backward pass."""
    return x if x.shape[1] == width else x[:, :width]


def check_rows(x: Any, n_rows: int) -> None:
    """Require a dense floating-point matrix with a row for each node."""
    if not isinstance(x, Tensor) or x.layout != torch.strided or not x.is_floating_point():
        kind = f"a {x.layout} tensor of {x.dtype}" if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"The features must be a dense floating-point tensor here, not {kind}.")
    if x.ndim != 2 or x.shape[0] != n_rows or x.shape[1] == 0:
        raise ValueError(
            f"The features need {n_rows:,} rows, one for each node, and at least one column. "
            f"Their shape is {tuple(x.shape)}."
        )
