"""Seeded graphs built to trouble eigensolvers, and the accuracy contract checked against a dense solve.

`python -m tests.awkward 5000` runs a long sweep, and `python -m tests.awkward 10000 10500` the seeds between two.
"""

import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp

import fiedler
from fiedler import backends, generators


@contextmanager
def compiled_kernels():
    """Send even tiny inputs to the Numba back end."""
    with patch.object(backends, "SMALL_ROWS", 0), patch.object(backends, "SMALL_ENTRIES", 0):
        yield


def piece(rng, n):
    n, seed = max(n, 8), int(rng.integers(2**31))
    side = int(rng.integers(2, int(n**0.5) + 1))
    builders = [
        lambda: generators.path(n),
        lambda: generators.cycle(n),
        lambda: generators.grid(side, n // side, periodic=bool(seed % 2)),
        lambda: generators.grid(*[round(n ** (1 / 3))] * 3),
        lambda: generators.hypercube(int(np.log2(n))),
        lambda: generators.tree(int(np.log2(n)) - 1),
        lambda: generators.star(n),
        lambda: generators.complete(min(n, 60)),
        lambda: generators.random_regular(n - n % 2, 3 + seed % 3, random_state=seed),
        lambda: generators.block_model([n // 4] * 4, min(30 / n, 0.9), 0.5 / n, random_state=seed),
    ]
    return builders[rng.integers(len(builders))]().adjacency


def with_edges(matrix, sources, targets, weights):
    extra = sp.csr_array((np.broadcast_to(weights, len(sources)), (sources, targets)), shape=matrix.shape)
    return matrix + extra + extra.T


def awkward_graph(rng, n):
    shape = rng.integers(6)
    if shape == 0:
        matrix = piece(rng, n)
    elif shape == 1:  # a Cartesian product
        first = piece(rng, int(rng.integers(8, 40)))
        matrix = sp.kronsum(first, piece(rng, n // first.shape[0]))
    elif shape == 2:  # a join with a few hubs
        body = piece(rng, n)
        spokes = sp.csr_array(np.ones((rng.integers(1, 12), body.shape[0])))
        matrix = sp.block_array([[10.0 ** -rng.integers(7) * body, spokes.T], [spokes, None]])
    else:  # unlike parts or many copies of one, perhaps on thin bridges to the first
        count = int(rng.integers(2, 6) if shape < 5 else rng.integers(6, 50))
        parts = [piece(rng, n // count) for _ in range(count)] if shape == 3 else [piece(rng, n // count)] * count
        starts = np.cumsum([0] + [part.shape[0] for part in parts[:-1]])[1:]
        bridges = rng.choice([0, 1, 1e-3, 1e-8, 1e-20]) * 10 ** rng.uniform(0, rng.choice([0, 1e-5, 3]), len(starts))
        matrix = with_edges(sp.block_diag(parts), starts, 0 * starts, bridges)
    upper = sp.triu(matrix, 1).tocoo()
    weights = upper.data * 10 ** rng.uniform(0, rng.choice([0, 0, 0, 1e-4, 1, 6, 20]), upper.nnz)
    order = rng.permutation(upper.shape[0]) if rng.random() < 0.5 else np.arange(upper.shape[0])
    weights *= rng.choice([1, 1, 1e-60, 1e60])
    return fiedler.Graph.from_indices(order[upper.row], order[upper.col], weights, n_nodes=upper.shape[0])


def dense_operator(graph, laplacian, regularization=0.0):
    """The symmetric matrix whose spectrum is wanted, and the factors that turn returned vectors into its own."""
    weights, ones = graph.adjacency.toarray(), np.ones(graph.n_nodes)
    degrees = weights.sum(axis=1) + regularization
    if laplacian in ("adjacency", "combinatorial"):
        return weights if laplacian == "adjacency" else np.diag(degrees) - weights, ones
    root = np.sqrt(np.where(degrees > 0, degrees, 1))
    return (np.diag(degrees) - weights) / root / root[:, None], root if laplacian == "random_walk" else ones


def check_contract(
    graph, k, *, laplacian="symmetric", which="lowest", tol=1e-4, regularization=0.0, solve=None, **options
):
    """Assert everything that `spectrum` promises. Returns its answer, and the worst error as a share of the allowed."""
    found = (solve or fiedler.spectrum)(
        graph, k, laplacian=laplacian, which=which, tol=tol, regularization=regularization, **options
    )
    matrix, factors = dense_operator(graph, laplacian, regularization)
    truth = np.linalg.eigvalsh(matrix)
    norm = np.abs(truth).max() or 1.0
    truth = truth[:k] if which == "lowest" else truth[-k:]
    worst = (np.abs(found.values - truth) / (tol * np.abs(truth) + 1e-13 * norm)).max()
    assert worst <= 1, f"{found.method}: {worst:.3g} times the allowed error"
    assert (np.diff(found.values) >= 0).all()
    vectors = found.vectors * factors[:, None]
    image = matrix @ vectors
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(k), atol=1e-10)
    np.testing.assert_allclose((vectors * image).sum(axis=0), found.values, rtol=1e-9, atol=1e-13 * norm)
    residuals = np.linalg.norm(image - vectors * found.values, axis=0)
    np.testing.assert_allclose(found.residuals, residuals, rtol=1e-6, atol=1e-12 * norm)
    return found, worst


def awkward_problem(seed):
    """A graph, a k and options for `spectrum`."""
    rng = np.random.default_rng(seed)
    graph = awkward_graph(rng, int(rng.integers(300, 1200)))
    laplacian = str(rng.choice(["symmetric", "symmetric", "random_walk", "combinatorial", "adjacency"]))
    regularized = laplacian != "adjacency" and rng.random() < 0.15
    options = {
        "laplacian": laplacian,
        "which": "highest" if rng.random() < (0.7 if laplacian == "adjacency" else 0.1) else "lowest",
        "tol": float(rng.choice([1e-2, 1e-4, 1e-4, 1e-4, 1e-7, 1e-10])),
        "regularization": 0.25 * graph.degrees.mean() * regularized,
        "method": str(rng.choice(["auto", "chebyshev", "multilevel", "multilevel", "direct"])),
        "random_state": seed,
    }
    k = min(int(rng.choice([1, 2, 3, 5, 10, 12, 25, 40])), graph.n_nodes - 1)
    if rng.random() < 0.15:  # a warm start that lacks one of the wanted vectors
        earlier = fiedler.spectrum(graph, k + 1, **(options | {"method": "dense"}))
        options["start"] = np.delete(earlier.vectors, rng.integers(k + 1), axis=1)
    return graph, k, options


def check_awkward(seed):
    """Two seeds in three run on the compiled kernels."""
    graph, k, options = awkward_problem(seed)
    if seed % 3 == 0:
        return check_contract(graph, k, **options)
    with compiled_kernels():
        return check_contract(graph, k, **options)


def sweep(seeds):
    """Check every seed, and return whether all passed."""
    errors = []
    for seed in seeds:
        try:
            errors.append(check_awkward(seed)[1])
        except (AssertionError, fiedler.ConvergenceError) as error:
            print(f"Seed {seed}: {error}", flush=True)
    print(f"{len(errors)} of {len(seeds)} passed, with errors up to {max(errors, default=0):.2f} of the allowed.")
    return len(errors) == len(seeds)


if __name__ == "__main__":
    sys.exit(not sweep(range(*map(int, sys.argv[1:]))))
