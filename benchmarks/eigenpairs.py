"""The lowest eigenpairs of the normalized Laplacian, from a SciPy adjacency matrix, against four peers."""

import statistics

import numpy as np
import scipy.sparse as sp

from benchmarks.graphs import GRAPHS
from benchmarks.harness import race, ratio, row, start_table

TOL = 1e-4


def normalized(adjacency):
    scale = adjacency.sum(axis=1) ** -0.5
    data = adjacency.data * scale[adjacency.indices] * np.repeat(scale, np.diff(adjacency.indptr))
    return sp.csr_matrix((data, adjacency.indices, adjacency.indptr), adjacency.shape)


def laplacian(adjacency):
    return sp.identity(adjacency.shape[0], format="csr") - normalized(adjacency)


def noise(adjacency, *columns):
    return np.random.default_rng(0).uniform(-1, 1, (adjacency.shape[0], *columns))


def ours(adjacency, k, tol=TOL):
    import fiedler

    return fiedler.spectrum(fiedler.Graph(adjacency), k, tol=tol).values


def shift_invert(adjacency, k):
    """scikit-learn's default method, with its shift."""
    from scipy.sparse.linalg import eigsh

    return eigsh(laplacian(adjacency).tocsc(), k, sigma=-1e-5, tol=1e-5, v0=noise(adjacency))[0]


def lanczos(adjacency, k):
    from scipy.sparse.linalg import eigsh

    return 1 - eigsh(normalized(adjacency), k, which="LA", tol=1e-5, v0=noise(adjacency))[0]


def primme(adjacency, k):
    import primme

    return primme.eigsh(laplacian(adjacency), k, which="SA", tol=1e-5)[0]


def lobpcg_amg(adjacency, k):
    import warnings

    import pyamg
    from scipy.sparse.linalg import lobpcg

    matrix, null = laplacian(adjacency), np.sqrt(adjacency.sum(axis=1))[:, None]
    solver = pyamg.smoothed_aggregation_solver(matrix + 1e-9 * sp.identity(len(null), format="csr"), B=null)
    with warnings.catch_warnings(action="ignore"):
        start = np.hstack([null, noise(adjacency, k - 1)])
        return lobpcg(matrix, start, M=solver.aspreconditioner(), tol=1e-5, largest=False, maxiter=200)[0]


PEERS = {"shift-invert": shift_invert, "eigsh": lanczos, "PRIMME": primme, "LOBPCG + PyAMG": lobpcg_amg}
# The likely winner runs first, and its time limits the others.
FOR_PLANAR = ["shift-invert", "LOBPCG + PyAMG", "PRIMME", "eigsh"]
FOR_OTHERS = ["eigsh", "PRIMME", "LOBPCG + PyAMG", "shift-invert"]
PLANAR = {"swiss roll", "photo", "road_usroads48", "road_florida"}


def relative_error(values, truth):
    return float(np.max(np.abs(np.sort(values)[1:] / truth[1:] - 1)))


def compare(data, k, *, patience, n_peers=4):
    """A peer gets `patience` times our time, at least 10 s, and no longer than a correct peer has taken."""
    from fiedler.generators import grid

    start_table(f"{k} eigenpairs", "Graph", "Nodes", "fiedler, s", "Error", *PEERS, "Ratio", "MB: ours / shift-invert")
    small, ratios = (grid(20, 30).adjacency.copy(), 2), []
    for name, build in GRAPHS.items():
        adjacency = build(data)
        truth = ours(adjacency, k, TOL / 100)
        mine = race("fiedler", ours, adjacency, k, limit=600, warm_up=small)
        results, cells, best = {}, dict.fromkeys(PEERS, "-"), None
        for peer in (FOR_PLANAR if name in PLANAR else FOR_OTHERS)[:n_peers]:
            limit = max(patience * mine.seconds, 10) if best is None else best.seconds
            result = results[peer] = race(peer, PEERS[peer], adjacency, k, limit=limit, warm_up=small)
            wrong = result.value is not None and relative_error(result.value, truth) > TOL
            cells[peer] = result.time + ", wrong" * wrong
            if not wrong and result.problem in ("", "limit") and (best is None or result.seconds < best.seconds):
                best = result
        ratios.append(best.seconds / mine.seconds)
        factorised = results.get("shift-invert")
        theirs = f"{'>' * bool(factorised.problem)}{factorised.peak_mb:.0f}" if factorised else "-"
        memory = f"{mine.peak_mb:.0f} / {theirs}"
        error = f"{relative_error(mine.value, truth):.0e}"
        row(name, f"{adjacency.shape[0]:,}", mine.time, error, *map(cells.get, PEERS), ratio(best, mine), memory)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x")


def run(data):
    compare(data, 10, patience=40)
