"""Eigenvalues and eigenvectors of a graph's Laplacians and adjacency matrix."""

import logging
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from fiedler.backends import backend_of, comes_from, gpu_for
from fiedler.backends.protocol import Block, Holder
from fiedler.backends.resident import Resident, ResidentMatrix, published
from fiedler.graph.checks import MIN_TOL, check_choice, seed_from
from fiedler.graph.graph import Graph, as_undirected
from fiedler.graph.manifold import Manifold
from fiedler.linalg.eigen.components import solve_by_component
from fiedler.linalg.eigen.convergence import ERROR_FLOOR
from fiedler.linalg.eigen.fallback import Method
from fiedler.linalg.operator import Pencil

Operator = Literal["symmetric", "random_walk", "combinatorial", "adjacency"]
End = Literal["lowest", "highest"]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Eigenpairs in ascending order.

    Attributes
    ----------
    values
        The k eigenvalues, repeated ones with their multiplicity.
    vectors
        n x k, orthonormal (under D for the random walk), each with its entry of largest magnitude positive.
        For a graph on Dask workers, or one made from CuPy's arrays, this is a Dask or CuPy array.
    residuals
        ‖L v - λ v‖ for each pair, in float64 (in the D norm for the random walk).
    error_bounds
        How far each value may be from the true one.
    method
        The method that gave the answer.
    """

    values: np.ndarray
    vectors: Any
    residuals: np.ndarray
    error_bounds: np.ndarray
    method: str

    def published(self) -> "Spectrum":
        return replace(self, vectors=published(self.vectors))


def spectrum(
    graph: Any,
    k: int,
    *,
    laplacian: Operator = "symmetric",
    which: End = "lowest",
    tol: float = 1e-4,
    regularization: float = 0.0,
    start: ArrayLike | Spectrum | None = None,
    method: Method = "auto",
    random_state: Any = 0,
    device: str | None = None,
) -> Spectrum:
    """The k lowest or highest eigenpairs. Each value is within tol |λ| + 1e-13 ‖L‖ of the truth, and none is skipped.

    Parameters
    ----------
    graph
        An undirected `Graph`, or anything that `Graph` takes. For a `Mesh` or another `Manifold`, the result is the
        lowest solutions of K f = λ M f, orthonormal under M.
    laplacian
        "symmetric" for I - D^-1/2 W D^-1/2, "random_walk" for L f = λ D f, "combinatorial" for L = D - W, or
        "adjacency" for W itself. An isolated node has eigenvalue 0.
    regularization
        An amount τ added to every degree, so that D + τI stands for D throughout.
    start
        Vectors from an earlier, similar problem. They save time and do not change the accuracy.
    method
        The first method to try: "dense", "chebyshev", "multilevel" or "direct". It too changes only the time.
    device
        "cpu", or "cuda" for a GPU. By default the work is done where the graph is.

    Raises
    ------
    ConvergenceError
        If no method reaches the accuracy.

    Examples
    --------
    >>> from fiedler.generators import cycle
    >>> spectrum(cycle(6), 4).values.round(6)
    array([0. , 0.5, 0.5, 1.5])
    """
    graph = graph if isinstance(graph, Manifold) else as_undirected(graph, device)
    _check_options(graph, k, tol, regularization, laplacian=laplacian, which=which, method=method)
    options: dict[str, Any] = {"laplacian": laplacian, "which": which, "tol": tol, "regularization": regularization}
    seed = seed_from(random_state)
    return eigenpairs(graph, k, start=start, method=method, seed=seed, device=device, **options).published()


def eigenpairs(
    graph: Graph | Manifold,
    k: int,
    *,
    laplacian: Operator,
    tol: float,
    regularization: float,
    start: Any,
    seed: int,
    which: End = "lowest",
    method: Method = "auto",
    device: str | None = None,
) -> Spectrum:
    """`spectrum` after its checks, with the vectors left as the back end's block."""
    logging.getLogger(__name__).info("Finding %d eigenpairs of %s", k, graph)
    if isinstance(graph, Manifold):
        pencil, origin, sign = moved_pencil(graph.pencil(), gpu_for(graph, device)), 0.0, 1.0
    else:
        pencil, origin, sign = as_pencil(graph, laplacian, which, regularization)
    found = solve_by_component(
        pencil,
        graph.traversal,
        int(k),
        symmetric=isinstance(graph, Graph) and laplacian != "random_walk",
        start=_start_vectors(start, graph, int(sign)),
        tol=tol,
        origin=origin,
        seed=seed,
        method=method,
    )
    values = sign * (found.values - origin)
    bounds = tol * np.abs(values) + ERROR_FLOOR * pencil.upper
    vectors = graph.per_row(found.vectors) if isinstance(graph, Manifold) else found.vectors
    values, residuals, bounds = (part[:: int(sign)].copy() for part in (values + 0.0, found.residuals, bounds))
    return Spectrum(values, vectors if sign > 0 else vectors[:, ::-1].copy(), residuals, bounds, found.method)


def as_pencil(graph: Graph, operator: Operator, which: End = "lowest", tau: float = 0.0) -> tuple[Pencil, float, float]:
    """A pencil whose lowest eigenvalues θ give the wanted ones as sign (θ - origin), with that origin and sign."""
    weights, degrees, ones = graph.weights, graph.degrees, np.ones(graph.n_nodes)
    if not np.isfinite(degrees.sum()) or degrees.min(where=degrees > 0, initial=1) < 1e-300:
        raise ValueError("The weights are at the limits of floating point. Scale them all so that the largest is 1.")
    if operator == "adjacency":
        radius = _spectral_radius_bound(graph)
        ground, mass, upper, origin, sign = radius - degrees, ones, 2 * radius, radius, -1.0
    elif operator == "combinatorial":
        ground, mass, upper, origin, sign = tau * ones, ones, 2 * degrees.max() + tau or 1.0, 0.0, 1.0
    else:
        mass = degrees + tau
        mass[mass == 0] = 1
        ground, upper, origin, sign = tau * ones, 2.0, 0.0, 1.0
    if turned := (which == "highest") == (sign > 0):
        weights, degrees, ground, origin, sign = -weights, -degrees, upper * mass - ground, upper - origin, -sign
    backend = backend_of(weights)
    coarsens = not turned and operator != "adjacency"
    return Pencil(backend, weights, degrees, ground, mass, upper, graph.traversal.depth, coarsens), origin, sign


def moved_pencil(pencil: Pencil, gpu: Any) -> Pencil:
    """An operator that was built in this process, on the GPU if there is one to use."""
    if gpu is None or isinstance(pencil.weights, ResidentMatrix):
        return pencil
    return replace(pencil, backend=gpu, weights=gpu.adopt_matrix(pencil.weights))


def _spectral_radius_bound(graph: Graph) -> float:
    """max (W x)ᵢ / xᵢ bounds W's eigenvalues for any positive x, and x = √d comes close even with hubs."""
    root = np.sqrt(graph.degrees)
    return float(np.max(graph.weights @ root / np.where(root > 0, root, 1))) or 1.0


def _start_vectors(start: ArrayLike | Spectrum | None, graph: Graph | Manifold, step: int) -> Block | None:
    if start is None:
        return None
    n_nodes = len(graph.nodes) if isinstance(graph, Manifold) else graph.n_nodes
    vectors: Any = start.vectors if isinstance(start, Spectrum) else start
    held = isinstance(graph, Graph) and graph.is_resident and comes_from(vectors, "dask", "cupy")
    if held and vectors.ndim == 2 and len(vectors) == n_nodes:
        vectors = cast(Holder, cast(Graph, graph).backend).adopt(vectors).astype(np.float64)
    elif not isinstance(vectors, Resident):
        vectors = np.asarray(vectors, np.float64)
    if vectors.ndim not in (1, 2) or len(vectors) != n_nodes or vectors.size == 0 or not np.isfinite(vectors).all():
        raise ValueError(f"start must hold finite vectors with one row for each of the {n_nodes:,} nodes.")
    vectors = (vectors if vectors.ndim == 2 else vectors[:, None])[:, ::step]
    return graph.per_node(vectors) if isinstance(graph, Manifold) else vectors


def _check_options(graph: Graph | Manifold, k: int, tol: float, regularization: float, **choices: str) -> None:
    if not isinstance(k, Integral) or not 1 <= k <= graph.n_nodes:
        raise ValueError(f"k must be a whole number from 1 to the number of nodes, {graph.n_nodes:,}, and it is {k!r}.")
    if not MIN_TOL <= tol < 1:
        raise ValueError(f"tol is a relative error and must be at least {MIN_TOL:g} and below 1, not {tol!r}.")
    if not 0 <= regularization < np.inf or (regularization and choices["laplacian"] == "adjacency"):
        raise ValueError("regularization must be finite and at least 0, and applies to Laplacians only.")
    for name, kind in (("laplacian", Operator), ("which", End), ("method", Method)):
        check_choice(name, choices[name], get_args(kind))
    other = regularization or choices["which"] == "highest" or choices["laplacian"] in ("combinatorial", "adjacency")
    if other and isinstance(graph, Manifold):
        raise ValueError(
            "A manifold has only its lowest Laplace-Beltrami eigenpairs. For others, pass a mesh's .graph."
        )
