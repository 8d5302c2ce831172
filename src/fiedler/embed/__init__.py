"""Coordinates from eigenvectors: Laplacian eigenmaps, diffusion maps and graph drawings."""
