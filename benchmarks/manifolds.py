"""Embeddings against scikit-learn, filters against PyGSP, and mesh eigenpairs against SciPy's shift-invert."""

import time
import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_swiss_roll

from benchmarks import graphs
from benchmarks.harness import race, ratio, row, start_table

TOL = 1e-4
FILTER_TOL = 1e-6
SAME_GRAPH = {"affinity": "nearest_neighbors", "n_neighbors": 10}
# The loosest tolerances come first, and the first correct one counts for each solver.
SKLEARN_SETTINGS = {"arpack": [1e-3], "amg": [1e-5, 1e-6, 1e-7, 1e-8]}


def roll(n, seed=0):
    return make_swiss_roll(n, random_state=seed)[0]


def box(n):
    return np.random.default_rng(0).random((n, 3)) * [1.5, 1.2, 1.0]


def our_embedding(points, options):
    import fiedler

    return fiedler.SpectralEmbedding(**options).fit_transform(points)


def our_diffusion_map(points):
    import fiedler

    return fiedler.DiffusionMap().fit_transform(points)


def sklearn_embedding(points, solver, tol):
    from sklearn.manifold import SpectralEmbedding

    model = SpectralEmbedding(**SAME_GRAPH, eigen_solver=solver, eigen_tol=tol, n_jobs=-1, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return model.fit_transform(points)


def embedding_error(embedding, exact):
    """How far the coordinates' Rayleigh quotients are from the eigenvalues."""
    from fiedler.signal import dirichlet_energy

    quotients = dirichlet_energy(exact.graph_, embedding) / (exact.graph_.degrees @ embedding**2)
    return float(np.abs(np.sort(quotients) / exact.eigenvalues_ - 1).max())


def fastest_sklearn(points, exact, solvers, limit):
    best = None
    for solver in solvers:
        for tol in SKLEARN_SETTINGS[solver]:
            allowed = limit if best is None else best.seconds + 0.2
            arguments = (points, solver, tol)
            result = race(solver, sklearn_embedding, *arguments, limit=allowed, warm_up=(points[:500], solver, tol))
            if result.problem or embedding_error(result.value, exact) <= TOL:
                break
        else:
            continue
        if result.problem in ("", "limit") and (best is None or result.seconds < best.seconds):
            best = result
    return best


def embeddings():
    import fiedler

    columns = ("Same graph, s", "Error", "scikit-learn, s", "Ratio", "Defaults, s", "Ratio", "DiffusionMap, s")
    start_table("Embedding points in two dimensions", "Points", *columns)
    for name, points, solvers in [
        ("swiss roll", roll(2_000), ["arpack", "amg"]),
        ("swiss roll", roll(200_000), ["arpack", "amg"]),
        ("solid box", box(200_000), ["amg"]),  # its factorisation takes many minutes
    ]:
        exact, few = fiedler.SpectralEmbedding(**SAME_GRAPH, eigen_tol=1e-8).fit(points), points[:10_000]
        same = race("same", our_embedding, points, SAME_GRAPH, warm_up=(few, SAME_GRAPH))
        default = race("default", our_embedding, points, {}, warm_up=(few, {}))
        diffusion = race("diffusion", our_diffusion_map, points, warm_up=(few,))
        peer, error = fastest_sklearn(points, exact, solvers, 40), embedding_error(same.value, exact)
        theirs = (
            ("wrong", "-", "-")
            if peer is None
            else (f"{peer.time} ({peer.name})", *(ratio(peer, r) for r in (same, default)))
        )
        row(f"{name}, {len(points):,}", same.time, f"{error:.0e}", *theirs[:2], default.time, theirs[2], diffusion.time)


def new_points():
    import fiedler

    start_table("Placing 10,000 new points", "Fitted points", "transform, ms")
    queries = roll(10_000, seed=1)
    for n in (10_000, 100_000, 1_000_000):
        model, times = fiedler.SpectralEmbedding().fit(roll(n)), []
        for _ in range(5):
            start = time.perf_counter()
            model.transform(queries)
            times.append(time.perf_counter() - start)
        row(f"{n:,}", f"{1000 * min(times):.1f}")


def our_heat(graph, signals, duration):
    import fiedler

    return fiedler.signal.heat(graph, signals, duration, tol=FILTER_TOL)[:1000]


def pygsp_heat(graph, signals, duration, degree):
    from pygsp.filters import Filter

    return Filter(graph, lambda x: np.exp(-duration * x)).filter(signals, order=degree)[:1000]


def filters(data, duration=3.0):
    """Each side gets its own graph object ready made, and the least degree that is sure to reach the tolerance."""
    import pygsp

    from fiedler import Graph
    from fiedler.generators import grid
    from fiedler.signal.chebyshev import fit_chebyshev_series

    start_table(
        "Heat filter on 16 signals", "Graph", "Nodes", "Degree", "fiedler, s", "PyGSP, s", "Difference", "Ratio"
    )
    for name, adjacency in [
        ("grid", grid(40, 50).adjacency.copy()),
        ("grid", grid(1000, 1000).adjacency.copy()),
        ("road_florida", graphs.stored("road_florida")(data)),
        ("swiss roll", graphs.swiss_roll(data)),
    ]:
        signals = np.random.default_rng(0).standard_normal((adjacency.shape[0], 16))
        ours, theirs = Graph(adjacency), pygsp.graphs.Graph(sp.csr_matrix(adjacency))
        theirs.estimate_lmax(method="bounds")
        degree = len(fit_chebyshev_series(lambda x: np.exp(-duration * x), theirs.lmax, FILTER_TOL)) - 1
        mine = race("fiedler", our_heat, ours, signals, duration, warm_up=(ours, signals, 0.01))
        peer = race("PyGSP", pygsp_heat, theirs, signals, duration, degree, warm_up=(theirs, signals[:, 0], 0.01, 2))
        difference = "-" if peer.problem else f"{np.abs(mine.value - peer.value).max():.0e}"
        row(name, f"{len(signals):,}", degree, mine.time, peer.time, difference, ratio(peer, mine))


def our_modes(mesh, k):
    import fiedler

    return fiedler.spectrum(mesh, k, tol=TOL).values


def shift_invert_modes(stiffness, mass, k):
    """As a standard problem, which spares ARPACK the products with M, and shifted by less than the first value."""
    from scipy.sparse.linalg import eigsh

    root = sp.diags_array(mass**-0.5)
    start = np.random.default_rng(0).uniform(-1, 1, len(mass))
    values, vectors = eigsh((root @ stiffness @ root).tocsc(), k, sigma=-0.1 / mass.sum(), tol=TOL, v0=start)
    return np.sort(values), (root @ vectors)[:1]


def meshes(data, k=50):
    import fiedler

    start_table(f"{k} eigenpairs of a mesh", "Mesh", "Vertices", "fiedler, s", "Shift-invert, s", "Difference", "Ratio")
    for name in ("spot.obj", "bunny.off", "stanford-bunny.obj"):
        mesh = fiedler.read_mesh(data / "meshes" / name)
        used = np.flatnonzero(mesh.mass)
        matrices = (mesh.stiffness[used][:, used], mesh.mass[used])
        mine = race("fiedler", our_modes, mesh, k, warm_up=(mesh, k))
        peer = race("shift-invert", shift_invert_modes, *matrices, k, warm_up=(*matrices, 2))
        difference = np.abs(mine.value[1:] / peer.value[0][1:] - 1).max()
        row(name, f"{len(used):,}", mine.time, peer.time, f"{difference:.0e}", ratio(peer, mine))


def run(data):
    embeddings()
    new_points()
    filters(data)
    meshes(data)
