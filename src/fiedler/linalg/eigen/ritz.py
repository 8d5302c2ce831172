"""The Rayleigh-Ritz projection."""

import numpy as np

from fiedler.backends.protocol import Block
from fiedler.linalg.operator import Pencil


def rayleigh_ritz(pencil: Pencil, x: Block, image: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return the Ritz values in the span of x, and the `coefficients` that x is multiplied by to give their vectors.

    `image` receives A x. Nearly dependent columns of x are first made independent, in place.
    """
    backend = pencil.backend
    operator = pencil.get_operator(x.dtype)
    n_pinned = pencil.n_pinned
    epsilon = float(np.finfo(x.dtype).eps)
    for _ in range(4):
        whiten, independence = compute_whitening(backend.gram([x], [x], operator.mass), n_pinned, epsilon)
        if independence > epsilon**0.25:
            break
        backend.combine([x], whiten, out=x)
        whiten = np.eye(len(whiten))
    pencil.product(operator, x, 1.0, 0.0, out=image)
    return compute_ritz_pairs(whiten, backend.gram([x], [image], operator.mass), n_pinned)


def compute_ritz_pairs(whiten: np.ndarray, energy: np.ndarray, n_pinned: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the Ritz values and coefficients, given a transform that makes x orthonormal, and xᵀ M A x."""
    energy = whiten.T @ energy @ whiten
    values, rotation = np.linalg.eigh((energy + energy.T)[n_pinned:, n_pinned:] / 2)
    return np.concatenate([np.zeros(n_pinned), values]), np.hstack(
        [whiten[:, :n_pinned], whiten[:, n_pinned:] @ rotation]
    )


def compute_whitening(gram: np.ndarray, n_pinned: int, epsilon: float) -> tuple[np.ndarray, float]:
    """Return a transform that makes columns orthonormal, and a measure of their independence from 0 to 1.

    A pinned column is only rescaled.
    """
    scale = np.diag(gram) ** -0.5
    cosines = gram * scale * scale[:, None]
    overlap = cosines[:n_pinned, n_pinned:]
    eigenvalues, directions = np.linalg.eigh(cosines[n_pinned:, n_pinned:] - overlap.T @ overlap)
    coefficients = np.eye(len(gram))
    coefficients[n_pinned:, n_pinned:] = directions / np.sqrt(np.maximum(eigenvalues, epsilon))
    coefficients[:n_pinned, n_pinned:] = -overlap @ coefficients[n_pinned:, n_pinned:]
    return scale[:, None] * coefficients, float(eigenvalues.min(initial=1.0))
