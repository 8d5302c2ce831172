"""Approximate a function by a Chebyshev series, and apply that series to an operator."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import scipy.fft

from fiedler.backends.protocol import Backend, Block, Stencil
from fiedler.linalg.chebyshev import iterate_chebyshev

Response = Callable[[np.ndarray], Any]

MAX_DEGREE = 2**15


def evaluate_response(response: Response, frequencies: np.ndarray) -> np.ndarray:
    """Evaluate `response` at each frequency, and check that the gains are real and finite."""
    with np.errstate(all="ignore"):
        values = np.broadcast_to(response(frequencies), frequencies.shape)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"response must give real numbers, not {values.dtype}.")
    if not (finite := np.isfinite(values)).all():
        raise ValueError(f"response must be finite from 0 up, and is not at λ = {frequencies[~finite].min():g}.")
    return values.astype(np.float64)


def fit_chebyshev_series(
    response: Response, upper: float, tol: float, max_degree: int = MAX_DEGREE
) -> np.ndarray | None:
    """Fit the shortest series Σ cⱼ Tⱼ(2λ / upper - 1) within tol max |g| of the response g on [0, upper].

    As |Tⱼ| ≤ 1, the error is at most the sum of the omitted coefficients. Returns None beyond `max_degree`.
    """
    for n in (MAX_DEGREE // 8, 2 * max_degree):
        # upper (1 + cos θ) / 2, in a form that keeps small frequencies accurate.
        samples = evaluate_response(response, upper * np.sin(np.linspace(np.pi / 2, 0, n + 1)) ** 2)
        coefficients = scipy.fft.dct(samples, type=1) / n
        coefficients[[0, -1]] /= 2
        truncation_errors = np.cumsum(np.abs(coefficients[:0:-1]))[::-1]
        length = 1 + np.count_nonzero(truncation_errors > tol * np.abs(samples).max())
        # All zeros may only mean that a narrow band fell between the samples.
        if length <= n // 2 and samples.any():
            return coefficients[:length]
    return None if samples.any() else np.zeros(1)


def iterate_chebyshev_terms(backend: Backend, stencil: Stencil, x: Block) -> Iterator[Block]:
    """Yield Tⱼ(2A - I) x for j = 0, 1, ... Each block, including x, is overwritten two terms later."""
    yield x
    first = backend.product(stencil, x, 2.0, -1.0, out=backend.empty(stencil.n, x.shape[1], x.dtype))
    yield first
    for _, term in iterate_chebyshev(backend, stencil, (0.0, 1.0), x, first):
        yield term


def apply_series(backend: Backend, stencil: Stencil, coefficients: np.ndarray, x: Block) -> Block:
    """Compute Σ cⱼ Tⱼ(2A - I) x. Overwrites x."""
    total = x * float(coefficients[0])
    for coefficient, term in zip(
        coefficients[1:], islice(iterate_chebyshev_terms(backend, stencil, x), 1, None), strict=False
    ):
        if x.shape[1] == 1:  # too narrow for the back end's sums
            total += float(coefficient) * term
        else:
            backend.add_columns(1.0, total, coefficient, term, out=total)
    return total
