"""Graphs with known structure, for examples, tests and benchmarks."""

from fiedler.generators.planted import directed_block_model, overlapping_block_model
from fiedler.generators.random import block_model, random_regular
from fiedler.generators.regular import complete, cycle, grid, hypercube, path, star, tree

__all__ = [
    "block_model",
    "complete",
    "cycle",
    "directed_block_model",
    "grid",
    "hypercube",
    "overlapping_block_model",
    "path",
    "random_regular",
    "star",
    "tree",
]
