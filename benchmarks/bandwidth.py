"""The block product, the eigensolver's inner loop, as a share of the memory bandwidth that a copy reaches."""

import time

import numpy as np

from benchmarks.graphs import blocks, stored, tetrahedral_mesh
from benchmarks.harness import row, start_table

WIDTH = 16
COPY_BYTES = 2**29  # far beyond any cache
# Large enough that their blocks do not fit in the cache either.
GRAPHS = {
    "3-D mesh": lambda data: tetrahedral_mesh(data, 600_000),
    "road_florida": stored("road_florida"),
    "block model": blocks(power_law=False, n=1_000_000),
}


def best_seconds(operation, repeats=7):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        operation()
        times.append(time.perf_counter() - start)
    return min(times)


def copy_rate():
    """Bytes read plus bytes written in a second, by NumPy's copy on as many threads as the kernels use."""
    from fiedler.backends.cpu.threads import n_threads, run

    source, target = np.ones((2, COPY_BYTES), np.uint8)
    cuts = np.linspace(0, COPY_BYTES, n_threads() + 1, dtype=int)
    return 2 * COPY_BYTES / best_seconds(lambda: run(lambda a, b: np.copyto(target[a:b], source[a:b]), cuts))


def time_product(adjacency):
    """One step of the Chebyshev recurrence in float32: its seconds, and the bytes that it must move at the least.

    Those are two blocks read and one written, three numbers a row, each entry's column, and its weight if they differ.
    """
    from fiedler import Graph
    from fiedler.graph.spectrum import as_pencil

    pencil = as_pencil(Graph(adjacency), "symmetric")[0]
    stencil, (x, z) = (
        pencil.get_operator(np.float32),
        (pencil.backend.random(pencil.n, WIDTH, np.float32, s) for s in (0, 1)),
    )
    seconds = best_seconds(lambda: pencil.product(stencil, x, 4.0, -3.0, z, -1.0, out=z))
    return seconds, 3 * x.nbytes + 12 * pencil.n + adjacency.nnz * (8 if np.ptp(adjacency.data) else 4)


def run(data):
    rate = copy_rate()
    title = f"The product with {WIDTH} columns, where a copy moves {rate / 1e9:.0f} GB/s"
    start_table(
        title, "Graph", "Nodes", "Entries", "ms", "GB/s that must move", "Share", "Share with a row for each entry"
    )
    for name, build in GRAPHS.items():
        adjacency = build(data)
        (seconds, least), n = time_product(adjacency), adjacency.shape[0]
        uncached = least + (adjacency.nnz - n) * WIDTH * 4
        shares = (f"{moved / seconds / rate:.0%}" for moved in (least, uncached))
        row(name, f"{n:,}", f"{adjacency.nnz:,}", f"{seconds * 1e3:.1f}", f"{least / seconds / 1e9:.0f}", *shares)
