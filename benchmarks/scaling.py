"""Dask workers against one process, from Parquet shards to clusters, and against dask-ml on points."""

import os
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import peak_mb_of, race, row, start_table

N_EDGES, N_SHARDS, N_CLUSTERS = 50_000_000, 20, 10
LIMIT_MB = 1_100  # for each worker; the matrix alone is 1,200 MB


def block_model(shard, shrink):
    """Node i is in block i mod 10, and a fifth of the edges ignore the blocks. No order of the nodes has locality."""
    rng, size = np.random.default_rng(shard), N_EDGES // N_SHARDS // shrink
    sources, targets = rng.integers(2_000_000 // shrink, size=(2, size))
    inside = targets - targets % N_CLUSTERS + sources % N_CLUSTERS
    return sources, np.where(rng.random(size) < 0.8, inside, targets)


def lattice(shard, shrink):
    """A strip 500 pixels wide, where each is linked to the 24 around it, but hardly from one tenth to the next."""
    width, height = 500, 420 // shrink
    steps = np.array([(down, right) for down in range(3) for right in range(-2, 3) if (down, right) > (0, 0)])
    sources = np.arange(shard * height * width, (shard + 1) * height * width)[:, None]
    rows, columns = sources // width + steps[:, 0], sources % width + steps[:, 1]
    same_tenth = rows // (2 * height) == shard // 2
    kept = (columns >= 0) & (columns < width) & (rows < N_SHARDS * height) & (same_tenth | (columns % 100 == 0))
    return np.broadcast_to(sources, kept.shape)[kept], (rows * width + columns)[kept]


def write_shards(folder, edges_of, shrink=1):
    import pyarrow as pa
    from pyarrow import parquet

    folder.mkdir()
    for shard in range(N_SHARDS):
        table = pa.table(edges_of(shard, shrink), names=["source", "target"])
        parquet.write_table(table, folder / f"edges-{shard:02}.parquet")
    return folder


@cache
def _cluster(workers, limit_mb):
    """It stays up until the contender's process ends, so that starting it is part of the warm-up."""
    from fiedler.backends.dask.cluster import dask_client

    manager = dask_client(workers=workers, threads_per_worker=1, memory_limit=limit_mb * 10**6 or None)
    return manager.__enter__(), manager


def shards_to_clusters(folder, workers, limit_mb=0):
    """Returns the labels, the seconds spent reading, and the highest peak memory of a worker."""
    import fiedler

    client, start = _cluster(workers, limit_mb)[0] if workers else None, time.perf_counter()
    graph = fiedler.read_graph(folder, client=client)
    reading = time.perf_counter() - start
    labels = fiedler.SpectralClustering(N_CLUSTERS).fit_predict(graph)
    return labels, reading, max(map(peak_mb_of, client.run(os.getpid).values())) if workers else np.nan


def product_costs(folder, workers):
    """Bytes on all sockets, Dask tasks and seconds for one product with 16 float32 columns. The cycle has no work."""
    import fiedler
    from fiedler.generators import cycle, grid
    from fiedler.graph.spectrum import as_pencil

    client, costs = _cluster(workers, 0)[0], {}
    graphs = {
        "block model": lambda: fiedler.read_graph(folder, client=client),
        "grid": lambda: grid(1500, 1500).distributed(client),
        "cycle": lambda: cycle(100).distributed(client),
    }
    for name, load in graphs.items():
        graph = load()
        backend, stencil = graph.backend, as_pencil(graph, "symmetric")[0].stencil(np.float32)
        x, y = (backend.random(graph.n_nodes, 16, np.float32, seed) for seed in range(2))

        def spend(count, backend=backend, stencil=stencil, x=x, y=y):
            before = psutil.net_io_counters().bytes_sent, backend.team.crew.n_tasks, time.perf_counter()
            for _ in range(count):
                backend.product(stencil, x, 1.0, 0.0, out=y)
            backend.team.gather(bool)
            seconds = time.perf_counter()
            return np.subtract((psutil.net_io_counters().bytes_sent, backend.team.crew.n_tasks, seconds), before)

        spend(1)
        costs[name] = (graph.n_nodes, graph.n_edges, *(spend(11) - spend(1)) / 10)
    return costs


def ours_on_points(points, k):
    import dask.array as da

    from fiedler import SpectralClustering

    _cluster(2, 0)
    return SpectralClustering(k).fit_predict(da.from_array(points, chunks=(10_000, -1)))


def dask_ml_on_points(points, k, gamma):
    """On Dask's threads, since it fails on a cluster. A kernel that is too narrow makes it fail too."""
    import dask.array as da
    from dask_ml.cluster import SpectralClustering

    rows = da.from_array(points.astype(float), chunks=(10_000, -1))
    options = {"random_state": 0, "persist_embedding": True, "assign_labels": "sklearn-kmeans"}
    return np.asarray(SpectralClustering(k, gamma=gamma, **options).fit(rows).labels_)


def shapes(n):
    """Two moons and two rings, with noise that leaves them touching here and there."""
    from sklearn.datasets import make_circles, make_moons

    moons, rings = (
        make_moons(n // 2, noise=0.07, random_state=0),
        make_circles(n // 2, noise=0.05, factor=0.5, random_state=0),
    )
    return np.vstack([moons[0], rings[0] + [3.5, 0]]), np.append(moons[1], 2 + rings[1])


def _race_on_edges(kind, folder, small, clusters):
    from sklearn.metrics import adjusted_rand_score

    columns = "Seconds", "Of which reading", "Time", "Caller, MiB", "Worker, MiB", "Memory", "ARI with one process"
    start_table(f"50M edges from shards to clusters: {kind}", "Run", *columns)
    one = race("one process", shards_to_clusters, folder, 0, limit=300, warm_up=(small, 0))
    row("One process, two threads", one.time, f"{one.value[1]:.1f}", "", f"{one.peak_mb:,.0f}", "", "", "")
    for workers, limit_mb in clusters:
        name = f"{workers} workers" + f" of {limit_mb:,} MB" * bool(limit_mb)
        found = race(name, shards_to_clusters, folder, workers, limit_mb, limit=600, warm_up=(small, workers, limit_mb))
        if found.problem:
            row(name, found.time, *[""] * 6)
            continue
        labels, reading, peak = found.value
        times = found.time, f"{reading:.1f}", f"{found.seconds / one.seconds:.2f}x"
        memory = f"{found.peak_mb:,.0f}", f"{peak:,.0f}", f"{peak / one.peak_mb:.0%}"
        row(name, *times, *memory, f"{adjusted_rand_score(one.value[0], labels):.6f}")


def _report_products(folder):
    start_table(
        "One product with 16 float32 columns", "Graph", "Nodes", "Edges", "Workers", "Bytes", "Tasks", "Seconds"
    )
    for workers in (2, 4):
        for name, (*sizes, n_bytes, tasks, seconds) in race(
            "", product_costs, folder, workers, limit=300
        ).value.items():
            row(name, *(f"{size:,}" for size in sizes), workers, f"{n_bytes:,.0f}", f"{tasks:.0f}", f"{seconds:.3f}")


def _race_on_points(data):
    from sklearn.metrics import adjusted_mutual_info_score as ami

    digits = np.load(data / "points" / "mnist.npz")
    columns = "Points", "AMI", "Seconds", "dask-ml's gamma", "Its AMI", "Its least seconds"
    start_table("A Dask array of points on two workers", *columns)
    for name, (points, truth), gammas in [
        ("200,000 in four shapes", shapes(200_000), (1, 5, 20)),
        ("MNIST", (digits["X"], digits["y"]), (1e-7, 3e-7, 1e-6)),
    ]:
        k = len(set(truth))
        ours = race(name, ours_on_points, points, k, limit=200, warm_up=(points[::10], k))
        tries = [race(name, dask_ml_on_points, points, k, gamma, limit=20) for gamma in gammas]
        scores = " / ".join(peer.problem or f"{ami(truth, peer.value):.3f}" for peer in tries)
        peer_seconds = f"{min(peer.seconds for peer in tries):.3g}"
        score = ours.problem or f"{ami(truth, ours.value):.3f}"
        row(name, score, ours.time, " / ".join(map(str, gammas)), scores, peer_seconds)


def run(data):
    with tempfile.TemporaryDirectory() as name:
        for edges_of, more in [(lattice, []), (block_model, [(6, LIMIT_MB)])]:
            kind = edges_of.__name__.replace("_", " ")
            folder, small = (write_shards(Path(name, f"{kind} {shrink}"), edges_of, shrink) for shrink in (1, 20))
            _race_on_edges(kind, folder, small, [(2, 0), (4, 0), *more])
        _report_products(folder)
    _race_on_points(data)
