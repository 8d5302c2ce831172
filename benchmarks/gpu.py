"""The CUDA back end against its targets. Inputs start on the host and results end there, so transfers count.

It needs a card with 80 GB, the gpu extra and about 64 GB of host memory. Without a card it says so and ends.
For some of the tables only: python -m benchmarks.gpu DATA [TABLE ...].
"""

import argparse
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from benchmarks import eigenpairs, graphs
from benchmarks.harness import race, ratio, row, start_table
from benchmarks.points import touching_blobs

K, WIDTH = 10, 16


def solve_with_fiedler(adjacency):
    import fiedler

    return fiedler.spectrum(adjacency, K, tol=eigenpairs.TOL, device="cuda").values


def upload_normalized(adjacency):
    import cupy
    import cupyx.scipy.sparse

    matrix = cupyx.scipy.sparse.csr_matrix(sp.csr_matrix(adjacency))
    scale = (matrix @ cupy.ones(matrix.shape[0])) ** -0.5
    matrix.data *= scale[matrix.indices] * cupy.repeat(scale, cupy.diff(matrix.indptr))
    return matrix, cupy.random.default_rng(0)


def eigsh(adjacency, tol):
    from cupyx.scipy.sparse import linalg

    matrix, rng = upload_normalized(adjacency)
    values, vectors = linalg.eigsh(matrix, K, which="LA", v0=rng.standard_normal(matrix.shape[0]), tol=tol)
    vectors.get()
    return 1 - values.get()


def lobpcg(adjacency, tol):
    from cupyx.scipy.sparse import linalg

    matrix, rng = upload_normalized(adjacency)
    values, vectors = linalg.lobpcg(matrix, rng.standard_normal((matrix.shape[0], K)), tol=tol, maxiter=100_000)
    vectors.get()
    return 1 - values.get()


def cluster_points(X, k):
    import fiedler

    return fiedler.SpectralClustering(k, device="cuda").fit(X).labels_


def build_pixel_graph(side):
    from scipy.ndimage import zoom
    from skimage.data import camera

    from fiedler.generators import grid

    grey, edges = zoom(camera() / 255, side / 512).ravel(), sp.triu(grid(side, side).adjacency).tocoo()
    steps = np.abs(grey[edges.row] - grey[edges.col])
    return graphs.from_pairs(edges.row, edges.col, np.exp(-steps / steps.std()) + 1e-6, len(grey))


def measure_seconds(job, repeats=20):
    import cupy

    times = []
    for _ in range(4):
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            job()
        cupy.cuda.runtime.deviceSynchronize()
        times.append((time.perf_counter() - start) / repeats)
    return min(times)


def print_product_row(name, adjacency):
    """It must move each entry's column and weight, each row's start and ground, and the blocks x, z and out."""
    import cupy

    from fiedler.backends.cuda import cuda_backend

    backend, n, ones = cuda_backend(), adjacency.shape[0], np.ones(adjacency.shape[0])
    stencil = backend.stencil(backend.adopt_matrix(adjacency), ones, ones, ones, np.float32)
    x, z, out = (backend.random(n, WIDTH, np.float32, seed) for seed in range(3))
    copying = 2 * x.storage.nbytes / measure_seconds(lambda: cupy.copyto(out.storage, x.storage))
    seconds = measure_seconds(lambda: backend.product(stencil, x, 1.0, -1.0, z, 1.0, out=out))
    reached = (8 * adjacency.nnz + 8 * n + 3 * x.storage.nbytes) / seconds
    expected = adjacency.sum(axis=1) * x[:, -1] - adjacency @ x[:, -1] + z[:, -1]
    error = np.abs(out[:, -1] - expected).max() / np.abs(expected).max()
    row(name, f"{n:,}", f"{copying / 1e9:.0f}", f"{reached / 1e9:.0f}", f"{reached / copying:.0%}", f"{error:.0e}")


def print_eigenpairs_row(name, adjacency):
    """The reference is the CPU's. Peers get the residual that just meets the accuracy, which they could not know."""
    import cupy

    from fiedler.generators import grid

    cupy.get_default_memory_pool().free_all_blocks()
    expected, small = eigenpairs.ours(adjacency, K, eigenpairs.TOL / 100), grid(40, 50).adjacency.copy()
    tol = eigenpairs.TOL**0.5 * expected[1] / 2
    mine = race("fiedler", solve_with_fiedler, adjacency, limit=600, warm_up=(small,))
    limit = max(10 * mine.seconds, 30) if mine.value is not None else 30
    peers = [race(peer.__name__, peer, adjacency, tol, limit=limit, warm_up=(small, 1e-3)) for peer in (eigsh, lobpcg)]
    errors = [0 if side.value is None else eigenpairs.relative_error(side.value, expected) for side in (mine, *peers)]
    cells = [
        side.time + ", wrong" * (error > eigenpairs.TOL) for side, error in zip((mine, *peers), errors, strict=True)
    ]
    correct = [peer for peer, error in zip(peers, errors[1:], strict=True) if error <= eigenpairs.TOL]
    gain = ratio(min(correct, key=lambda peer: peer.seconds), mine) if correct else "-"
    row(name, f"{adjacency.shape[0]:,}", f"{adjacency.nnz // 2:,}", *cells, f"{errors[0]:.0e}", gain)


def print_points_row(name, X, expected, target):
    from sklearn.metrics import adjusted_mutual_info_score

    k = len(np.unique(expected))
    result = race(name, cluster_points, X, k, limit=600, warm_up=(X[:: len(X) // 5000 + 1], k))
    score = "-" if result.value is None else f"{adjusted_mutual_info_score(expected, result.value):.3f}"
    row(name, f"{X.shape[0]:,} x {X.shape[1]}", result.time, target, score)


def print_product_table(data, card, scale):
    from fiedler.generators import grid

    n, title = 10_000_000 * scale, f"The block product on {card}: {WIDTH} float32 columns (target on meshes: 60%)"
    start_table(title, "Graph", "Nodes", "Copy, GB/s", "Product, GB/s", "Share", "Error")
    print_product_row("2-D mesh", grid(*[round(n ** (1 / 2))] * 2).adjacency)
    print_product_row("3-D mesh", grid(*[round(n ** (1 / 3))] * 3).adjacency)
    print_product_row("power-law blocks", graphs.blocks(power_law=True, n=10 * round(n / 50))(data))


def print_eigenpairs_table(data, card, scale):
    n, title = int(10_000_000 * scale), f"{K} eigenpairs on {card} (target: 3x)"
    start_table(title, "Graph", "Nodes", "Edges", "fiedler, s", "eigsh", "lobpcg", "Error", "Ratio")
    print_eigenpairs_row("block model", graphs.blocks(power_law=False, n=n)(data))
    print_eigenpairs_row("swiss roll", graphs.swiss_roll(data, n))
    print_eigenpairs_row("photo", build_pixel_graph(round(2048 * scale**0.5)))


def print_points_table(data, card, scale):
    start_table(f"Points to labels on {card}", "Points", "Size", "fiedler, s", "Target, s", "AMI")
    with np.load(data / "points" / "mnist.npz") as mnist:
        rows = slice(max(int(70_000 * scale), 1000))
        print_points_row("MNIST", mnist["X"][rows], mnist["y"][rows], 0.25)
    X, expected = touching_blobs(int(1_000_000 * scale), 128)
    print_points_row("blobs", X.astype(np.float32), expected, 5)


TABLES = {"product": print_product_table, "eigenpairs": print_eigenpairs_table, "points": print_points_table}


def run(data, tables=TABLES, scale=1.0):
    """`scale` shrinks the number of nodes, for a smaller card."""
    from fiedler.backends.cuda import cuda_backend

    try:
        cuda_backend()
    except ValueError as error:
        print(f"\nThe GPU suite did not run. {error}")
        return
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
    for name in tables:
        TABLES[name](data, card, scale)
        cupy.get_default_memory_pool().free_all_blocks()


if __name__ == "__main__":
    from benchmarks import gpu  # the harness's processes import each timed function by its module's name

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of data sets")
    parser.add_argument("tables", nargs="*", choices=TABLES, help="default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of rows")
    arguments = parser.parse_args()
    gpu.run(arguments.data, arguments.tables or TABLES, arguments.scale)
