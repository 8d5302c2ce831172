"""Leave out of the doctests the modules that cannot be imported without an extra."""

from importlib.util import find_spec

NEEDED_BY = {
    "torch": ["nn"],
    "distributed": ["backends/dask", "graph/dask_frames.py", "io/workers.py"],
    "cupy": ["backends/cuda"],
}

collect_ignore = [f"src/fiedler/{path}" for name, paths in NEEDED_BY.items() if not find_spec(name) for path in paths]
