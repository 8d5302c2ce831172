"""Calculus, Fourier analysis and filters for signals on a graph or a mesh.

A signal is an array with a row for each node: n values, or n x s for s signals at once.
"""

from fiedler.signal.calculus import dirichlet_energy, divergence, edges, gradient
from fiedler.signal.filters import apply_filter, band_pass, heat, high_pass, low_pass, smooth
from fiedler.signal.fourier import FourierBasis, fourier_basis

__all__ = [
    "FourierBasis",
    "apply_filter",
    "band_pass",
    "dirichlet_energy",
    "divergence",
    "edges",
    "fourier_basis",
    "gradient",
    "heat",
    "high_pass",
    "low_pass",
    "smooth",
]
