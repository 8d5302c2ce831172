"""Readers and writers of points, graphs, meshes, images and results."""
