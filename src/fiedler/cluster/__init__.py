"""Clusters and cuts from the bottom of the spectrum."""
