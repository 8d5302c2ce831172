"""Eigensolvers for a `Pencil`: `dispatch` selects one, and `fallback` orders the rest."""
