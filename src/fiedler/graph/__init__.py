"""Graphs: building them from matrices, edges and points, and their Laplacians and spectra."""
