"""Solvers, written once against the back-end operations."""
