"""Approximate eigenpairs of a large low-diameter graph, at a bounded cost and with no accuracy guarantee.

Past the few eigenvalues of the communities comes a dense bulk of noise. Resolving single vectors there takes
a hundred times the work, and label assignment gives them almost no weight.
"""

from typing import NamedTuple

import numpy as np

from fiedler.backends.protocol import Block
from fiedler.linalg.chebyshev import iterate_chebyshev
from fiedler.linalg.eigen.initialization import create_initial_block
from fiedler.linalg.eigen.ritz import rayleigh_ritz
from fiedler.linalg.operator import Pencil

_MIN_DEGREE = 30
_MAX_DEGREE = 100  # beyond which the full solver is the quicker
_MAX_GROWTH = 9.0  # between orthogonalisations, as a logarithm


class RitzPairs(NamedTuple):
    """Ascending Ritz values of shape (k,), and their vectors of shape (n, k)."""

    values: np.ndarray
    vectors: Block


def approximate_eigenpairs(pencil: Pencil, count: int, seed: int, effort: float = 14) -> RitzPairs | None:
    """Compute Ritz pairs of the symmetric form by a fixed amount of Chebyshev filtering.

    Parameters
    ----------
    pencil : Pencil
        The operator.
    count : int
        The number of pairs.
    seed : int
        The seed of the initial block.
    effort : float, default=14
        The filter's degree is `effort` / √λ, for the block's last Ritz value λ.

    Returns
    -------
    RitzPairs or None
        The pairs, or None if the degree would be so high that the full solver is faster.
    """
    backend = pencil.backend
    pair = pair_with_product(
        pencil, create_initial_block(pencil, backend.padded(count), pencil.precisions[0], None, seed)
    )
    cutoff = 0.5
    total_degree = 0  # the mean eigenvalue: the pencil's spectrum is scaled to [0, 1]
    while total_degree < max(_MIN_DEGREE, effort / np.sqrt(cutoff * pencil.upper)):
        degree = max(int(_MAX_GROWTH / np.arccosh((1 + cutoff) / (1 - cutoff))), 2)
        values, pair = apply_chebyshev_filter(pencil, pair, cutoff, degree)
        cutoff = min(values[-1], 0.9)
        total_degree = total_degree + degree
        if cutoff * pencil.upper < (effort / _MAX_DEGREE) ** 2:
            return None
    vectors = backend.zeros(pencil.n, count)
    rows = np.arange(pencil.n, dtype=np.int32)
    backend.export(pair[0], count, np.sqrt(pencil.mass / pencil.total_mass), rows, vectors)
    return RitzPairs(np.maximum(values[:count], 0) * pencil.upper, vectors)


def pair_with_product(pencil: Pencil, x: Block) -> tuple[Block, Block]:
    """Return x and A x."""
    image = pencil.backend.empty(pencil.n, x.shape[1], x.dtype)
    return x, pencil.product(pencil.get_operator(x.dtype), x, 1.0, 0.0, out=image)


def apply_chebyshev_filter(
    pencil: Pencil, pair: tuple[Block, Block], cutoff: float, degree: int
) -> tuple[np.ndarray, tuple[Block, Block]]:
    """Damp the spectrum above `cutoff`. Return the Ritz values, and overwrite `pair` with their vectors x and A x."""
    backend = pencil.backend
    previous, x = pair
    backend.add_columns(2 / (1 - cutoff), x, -(1 + cutoff) / (1 - cutoff), previous, out=x)
    steps = iterate_chebyshev(pencil, pencil.get_operator(x.dtype), (cutoff, 1.0), previous, x)
    for _ in range(degree - 1):
        previous, x = next(steps)
    values, coefficients = rayleigh_ritz(pencil, x, image := previous)
    return values, (backend.combine([x], coefficients, out=x), backend.combine([image], coefficients, out=image))
