"""Kernels that apply a stencil to a block. Each works on the rows from `start` to `stop`.

The inner loops take four entries at a time, and fill a row's last four with self-loops, which add nothing to a sum of
differences. On roads and meshes they then always run equally often, which halves their cost.
"""

from typing import Any

from numpy import int64, ndarray, uint64

from fiedler.backends.cpu.compile import lean_inline, lean_kernel
from fiedler.backends.cpu.lanes import choose, element, load, load_either, prefetch, prefetch_either, store, zeros

Shape = tuple[int, ...]
Flag = tuple[int, ...]
Layout = tuple[Shape, Flag]
# Row starts, columns, weights, row scales, ground, and a mask for positions in the weights: 0 if one serves for all.
Rows = tuple[ndarray, ndarray, ndarray, ndarray, ndarray, int]

GROUP = 4
_ROWS_AHEAD = 24


@lean_inline
def _span(indptr: ndarray, i: int) -> Any:
    return int64(element(indptr, i)), int64(element(indptr, i + 1))


@lean_kernel
def all_equal(data: ndarray, start: int, stop: int) -> bool:
    """Whether these entries equal the array's first."""
    for first in range(start, stop, 4096):
        same = True
        for at in range(first, min(first + 4096, stop)):
            same &= element(data, at) == data[0]
        if not same:
            return False
    return True


@lean_kernel
def scaled_copy(data: ndarray, factor: float, out: ndarray, start: int, stop: int) -> None:
    for at in range(uint64(start), uint64(stop)):
        out[at] = factor * data[at]


@lean_kernel
def sweep_diagonal(rows: Rows, out: ndarray, start: int, stop: int) -> None:
    """The diagonal, damped by half of the weight that leads to other threads' rows.

    Two rows on different threads both move at once, and without damping a tightly joined pair would only swap errors.
    """
    indptr, indices, data, scale, ground, mask = rows
    for i in range(start, stop):
        total = foreign = 0.0
        for p in range(*_span(indptr, i)):
            weight = element(data, p & mask)
            total += weight
            foreign += abs(weight) * (uint64(element(indices, p) - start) >= uint64(stop - start))
        out[i] = scale[i] * (total + foreign / 2) + ground[i]


@lean_inline
def _width(x: ndarray, layout: Layout) -> int:
    """A constant where one set of lanes is a whole row. That frees the registers that the inner loops run short of."""
    return len(layout[0]) if len(layout[1]) else x.shape[1]


@lean_inline
def _entry(rows: Rows, i: int, p: int, offset: int, end: int) -> tuple[int, float]:
    """The column and weight at p + offset, or a self-loop if that is past the row's end."""
    inside = offset == 0 or p + offset < end
    at = choose(inside, p + offset, p)
    return choose(inside, element(rows[1], at), i), element(rows[2], at & rows[5])


@lean_inline
def _apply_row(rows: Rows, ahead: int, i: int, x: ndarray, q: int, layout: Layout) -> Any:
    """Row i of A x, and of x, in the lanes from column q."""
    indptr, indices, data, scale, ground, mask = rows
    shape, width = layout[0], _width(x, layout)
    own, even, odd = load(x, i * width + q, shape), zeros(x, shape), zeros(x, shape)
    p, end = _span(indptr, i)
    while p < end:
        if ahead:
            for offset in range(GROUP):
                coming = element(indices, min(p + ahead, len(indices) - GROUP) + offset)
                prefetch_either(True, x, x, coming * width + q, shape)
        if p + GROUP < end:
            for offset in range(GROUP):
                j, weight = element(indices, p + offset), element(data, (p & mask) + offset)
                even, odd = odd, even + weight * (own - load(x, j * width + q, shape))
        else:
            for offset in range(GROUP):
                last, weight = _entry(rows, i, p, offset, end)
                even, odd = odd, even + weight * (own - load(x, last * width + q, shape))
            break
        p += GROUP
    return element(scale, i) * (even + odd) + element(ground, i) * own, own


@lean_kernel
def product(
    rows: Rows,
    ahead: int,
    x: ndarray,
    a: float,
    b: ndarray,
    z: ndarray,
    c: float,
    out: ndarray,
    layout: Layout,
    start: int,
    stop: int,
) -> None:
    """Unless `ahead` is 0, the rows of x are asked for that many entries before they are needed."""
    shape, width = layout[0], _width(x, layout)
    for i in range(start, stop):
        q = 0
        while q < width:
            image, own = _apply_row(rows, ahead, i, x, q, layout)
            store(out, i * width + q, a * image + (load(b, q, shape) * own + c * load(z, i * width + q, shape)))
            q += len(shape)


@lean_inline
def _latest(sources: Any, j: int, shape: Shape) -> Any:
    first_done, done, out, guess, guess_mask, width, q = sources
    at = j * width + q
    return load_either(uint64(j - first_done) < uint64(done), out, at, guess, at & guess_mask, shape)


@lean_kernel
def sweep(
    rows: Rows,
    ahead: int,
    diagonal: ndarray,
    shift: float,
    rhs: ndarray,
    guess: ndarray,
    from_zero: Flag,
    out: ndarray,
    layout: Layout,
    start: int,
    stop: int,
) -> None:
    """Gauss-Seidel: backward from `guess`, or forward `from_zero`, for which `guess` is a single row of zeros.

    The rows of other threads come from `guess`, so the result does not depend on timing.
    """
    indptr, indices, data, scale, ground, mask = rows
    shape, width, forward = layout[0], _width(rhs, layout), len(from_zero) > 0
    guess_mask, direction = (0, 1) if forward else (-1, -1)
    for done in range(stop - start):
        i = start + done if forward else stop - 1 - done
        first_done, q = start if forward else i + 1, 0
        inverse = rhs.dtype.type(1) / (element(diagonal, i) + shift)
        for block in (rhs, out):  # the processor's own prefetching lags on the way back
            prefetch(block, (i + direction * _ROWS_AHEAD) * width)
        while q < width:
            sources = (first_done, done, out, guess, guess_mask, width, q)
            own, even, odd = load(guess, i * width + q & guess_mask, shape), zeros(rhs, shape), zeros(rhs, shape)
            p, end = _span(indptr, i)
            while p < end:
                if ahead and not forward:
                    for offset in range(GROUP):
                        coming = element(indices, max(p - ahead, 0) + offset)
                        is_done, at = uint64(coming - first_done) < uint64(done), coming * width + q
                        prefetch_either(is_done, out, guess, at, shape)
                if p + GROUP < end:
                    for offset in range(GROUP):
                        j, weight = element(indices, p + offset), element(data, (p & mask) + offset)
                        even, odd = odd, even + weight * (_latest(sources, j, shape) - own)
                else:
                    for offset in range(GROUP):
                        last, weight = _entry(rows, i, p, offset, end)
                        even, odd = odd, even + weight * (_latest(sources, last, shape) - own)
                    break
                p += GROUP
            residual = load(rhs, i * width + q, shape) - (element(ground, i) + shift) * own
            store(out, i * width + q, (own + inverse * residual) + inverse * element(scale, i) * (even + odd))
            q += len(shape)


@lean_kernel
def restrict(
    rows: Rows,
    ahead: int,
    shares: ndarray,
    labels: ndarray,
    rhs: ndarray,
    x: ndarray,
    shift: float,
    out: ndarray,
    layout: Layout,
    start: int,
    stop: int,
) -> None:
    """Here `start` and `stop` count groups. Their members are met in row order, which the caches prefer."""
    shape, width = layout[0], _width(x, layout)
    for at in range(start * width // len(shape), stop * width // len(shape)):
        store(out, at * len(shape), zeros(x, shape))
    for i in range(len(rhs)):
        group, q = int64(element(labels, i)), 0
        if not start <= group < stop:
            continue
        while q < width:
            image, own = _apply_row(rows, ahead, i, x, q, layout)
            residual = load(rhs, i * width + q, shape) - shift * own - image
            store(out, group * width + q, load(out, group * width + q, shape) + element(shares, i) * residual)
            q += len(shape)


@lean_kernel
def prolong(labels: ndarray, coarse: ndarray, x: ndarray, shape: Shape, start: int, stop: int) -> None:
    width = x.shape[1]
    for i in range(start, stop):
        q = 0
        prefetch(coarse, element(labels, min(i + _ROWS_AHEAD, stop - 1)) * width)
        while q < width:
            store(x, i * width + q, load(x, i * width + q, shape) + load(coarse, element(labels, i) * width + q, shape))
            q += len(shape)
