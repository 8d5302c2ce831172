"""The threaded, vectorised Numba back end."""
