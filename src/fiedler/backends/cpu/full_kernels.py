"""Kernels for a stencil that has most of its entries, as a kernel matrix does. Its weights are a dense array."""

from typing import Any

from numpy import int64, ndarray

from fiedler.backends.cpu.compile import lean_inline, lean_kernel
from fiedler.backends.cpu.lanes import element, load, store, zeros

Shape = tuple[int, ...]
# Weights, row scales and ground.
FullRows = tuple[ndarray, ndarray, ndarray]


@lean_kernel
def spread(csr: tuple[ndarray, ndarray, ndarray], factor: float, out: ndarray, start: int, stop: int) -> None:
    indptr, indices, data = csr
    for i in range(start, stop):
        for j in range(out.shape[1]):
            out[i, j] = 0
        for p in range(int64(indptr[i]), int64(indptr[i + 1])):
            out[i, element(indices, p)] += factor * element(data, p)


@lean_inline
def _four_sums(weights: ndarray, rows: tuple[int, ...], x: ndarray, q: int, shape: Shape) -> Any:
    """Σⱼ wᵢⱼ (xᵢ - xⱼ) for four rows i, which share each load of xⱼ."""
    (i0, i1, i2, i3), n, width = rows, weights.shape[1], x.shape[1]
    x0, x1 = load(x, i0 * width + q, shape), load(x, i1 * width + q, shape)
    x2, x3 = load(x, i2 * width + q, shape), load(x, i3 * width + q, shape)
    sum0 = sum1 = sum2 = sum3 = zeros(x, shape)
    for j in range(n):
        other = load(x, j * width + q, shape)
        sum0 = sum0 + element(weights, i0 * n + j) * (x0 - other)
        sum1 = sum1 + element(weights, i1 * n + j) * (x1 - other)
        sum2 = sum2 + element(weights, i2 * n + j) * (x2 - other)
        sum3 = sum3 + element(weights, i3 * n + j) * (x3 - other)
    return sum0, sum1, sum2, sum3


@lean_kernel
def product(
    rows: FullRows, x: ndarray, terms: tuple[Any, ...], out: ndarray, shape: Shape, start: int, stop: int
) -> None:
    (weights, scale, ground), (a, b, z, c), width, last = rows, terms, x.shape[1], stop - 1
    for first in range(start, stop, 4):
        four = (first, min(first + 1, last), min(first + 2, last), min(first + 3, last))
        for q in range(0, width, len(shape)):
            sums = _four_sums(weights, four, x, q, shape)
            for i in range(first, min(first + 4, stop)):
                own = load(x, i * width + q, shape)
                image = scale[i] * sums[i - first] + ground[i] * own
                store(out, i * width + q, a * image + (load(b, q, shape) * own + c * load(z, i * width + q, shape)))
