"""The eigenpairs that a solver returns, and their float64 verification."""

from dataclasses import dataclass

import numpy as np

from fiedler.backends.protocol import Block
from fiedler.linalg.eigen.convergence import SolverResult
from fiedler.linalg.eigen.ritz import compute_ritz_pairs, compute_whitening
from fiedler.linalg.operator import Pencil


@dataclass(frozen=True)
class Eigenpairs:
    """Solutions of K f = λ M f.

    Attributes
    ----------
    values : ndarray of shape (k,)
        The eigenvalues, ascending.
    vectors : Block of shape (n, width)
        The eigenvectors in float64, orthonormal under M / ΣM. Columns beyond the first k are padding.
    residuals : ndarray of shape (k,)
        ‖M⁻¹K f - λ f‖ in that norm.
    method : str
        The method that converged.
    """

    values: np.ndarray
    vectors: Block
    residuals: np.ndarray
    method: str


def measure_eigenpairs(pencil: Pencil, result: SolverResult, k: int, method: str) -> Eigenpairs:
    """Recompute the first k Ritz pairs of `result`, and their residuals, in float64.

    The products are taken with the small R = A X - X diag(θ), not with A X, so the residual norms seldom lose digits.
    """
    backend = pencil.backend
    operator = pencil.get_operator(np.float64)
    width = pencil.backend.padded(k)
    x, r = (backend.empty(pencil.n, width, np.float64) for _ in range(2))
    reported = result.values[:width]
    pencil.product(operator, backend.copy_columns(result.vectors, x), 1.0, -reported, out=r)
    mass, coupling = np.hsplit(backend.gram([x], [x, r], operator.mass), 2)
    gram = np.block([[mass, coupling], [coupling.T, backend.gram([r], [r], operator.mass)]])
    values, coefficients = compute_ritz_pairs(
        compute_whitening(mass, pencil.n_pinned, np.finfo(float).eps)[0], coupling + mass * reported, pencil.n_pinned
    )
    terms = np.vstack([coefficients * (reported[:, None] - values), coefficients])[:, :k]
    squares, magnitudes = (
        (factor * (products @ factor)).sum(axis=0) for factor, products in ((terms, gram), (abs(terms), abs(gram)))
    )
    backend.combine([x], coefficients, out=x)
    if (squares < 1e-8 * magnitudes).any():  # the reported values were inaccurate enough for those sums to cancel
        squares = backend.column_dots(pencil.product(operator, x, 1.0, -values, out=r), r, operator.mass)[:k]
    residuals = np.sqrt(squares)
    return Eigenpairs(np.maximum(values[:k], 0) * pencil.upper, x, residuals * pencil.upper, method)
