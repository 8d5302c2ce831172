"""Cut a graph in two along its Fiedler vector."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fiedler.backends.csr import with_entries
from fiedler.graph.checks import check_choice
from fiedler.graph.graph import Graph, as_undirected
from fiedler.graph.spectrum import spectrum
from fiedler.metrics.bounds import bound_eigenvalues_below
from fiedler.metrics.quotient import Quotient, ratio

OBJECTIVES = ("conductance", "normalized_cut", "ratio_cut")


@dataclass(frozen=True, eq=False)
class Cut:
    """A set of nodes, and how near to the best its cut is.

    Attributes
    ----------
    mask
        True on the side with the smaller volume.
    conductance, value
        The cut's conductance, and its score by the objective.
    lower_bound, upper_bound
        Cheeger's λ₂ / 2 and √(2λ₂), widened by the solver's error. The graph's least conductance lies between them,
        and so does that of the sweep cut for conductance.
    eigenvalue, vector
        λ₂ of the symmetric Laplacian, and D^-1/2 times its eigenvector.
    order, profile
        The nodes sorted by `vector`. `profile[i]` is the objective of the first i + 1 of them.
    """

    mask: np.ndarray = field(repr=False)
    conductance: float
    lower_bound: float
    upper_bound: float
    objective: str
    value: float
    eigenvalue: float
    vector: np.ndarray = field(repr=False)
    order: np.ndarray = field(repr=False)
    profile: np.ndarray = field(repr=False)


def sweep_cut(
    graph: Any, *, objective: str = "conductance", split: str = "sweep", tol: float = 1e-4, random_state: Any = 0
) -> Cut:
    """Sort the nodes by D^-1/2 v₂ and take the best prefix. Then λ₂ / 2 ≤ φ(G) ≤ φ(cut) ≤ √(2λ₂).

    A disconnected graph is cut between components, with conductance 0.

    Parameters
    ----------
    objective
        "conductance", "normalized_cut" or "ratio_cut".
    split
        "sweep" for the best prefix, "sign" to cut where the vector changes sign, or "median" for equal sizes.

    Examples
    --------
    >>> from fiedler.generators import path
    >>> cut = sweep_cut(path(10))
    >>> int(cut.mask.sum()), round(cut.conductance, 3), round(cut.lower_bound, 3), round(cut.upper_bound, 3)
    (5, 0.111, 0.03, 0.347)
    """
    graph = as_undirected(graph)
    _ = graph.adjacency  # refuses a graph on workers or a GPU, before any work
    check_choice("objective", objective, OBJECTIVES)
    check_choice("split", split, ["sweep", "sign", "median"])
    if graph.n_nodes < 2:
        raise ValueError("A cut needs a graph with at least two nodes.")
    if graph.n_components > 1:
        vector, eigenvalue, lowest, highest = _component_contrast(graph), 0.0, 0.0, 0.0
    else:
        found = spectrum(graph, 2, laplacian="random_walk", tol=tol, random_state=random_state)
        vector, eigenvalue = np.ascontiguousarray(found.vectors[:, 1]), float(found.values[1])
        lowest, highest = float(bound_eigenvalues_below(found)[1]), eigenvalue + float(found.error_bounds[1])
    order = np.argsort(vector) if graph.n_components == 1 else _grouped_order(graph, vector)
    profile = sweep_profile(graph, order, objective)

    if split == "median":
        size = graph.n_nodes // 2
    elif split == "sign" or graph.n_components > 1:
        size = int(np.clip(np.count_nonzero(vector < 0), 1, graph.n_nodes - 1))
    else:
        size = int(profile.argmin()) + 1
    mask = np.zeros(graph.n_nodes, bool)
    mask[order[:size]] = True
    sides = Quotient.of(graph, mask.astype(np.intp), 2)
    value = _score(objective, sides.cuts[:1], sides.volumes[:, None], sides.sizes[:, None])[0]
    if (sides.volumes[1], sides.sizes[1]) > (sides.volumes[0], sides.sizes[0]):
        mask = ~mask
    bounds = (lowest / 2, float(np.sqrt(2 * highest)))
    return Cut(mask, float(sides.conductances[0]), *bounds, objective, float(value), eigenvalue, vector, order, profile)


def sweep_profile(graph: Graph, order: np.ndarray, objective: str = "conductance") -> np.ndarray:
    """The objective of each of the n - 1 proper prefixes of `order`, in O(m + n)."""
    n, weights = graph.n_nodes, graph.adjacency
    rank = np.empty(n, np.int32)
    rank[order] = np.arange(n, dtype=np.int32)
    earlier = rank.take(weights.indices) < np.repeat(rank, np.diff(weights.indptr))
    to_earlier = with_entries(weights, weights.data * earlier) @ np.ones(n)
    degrees, changes = graph.degrees[order], (graph.degrees - 2 * to_earlier)[order]
    # Summing from the lighter end keeps the rounding error small beside the volume that the cut is divided by.
    volumes = (degrees.cumsum()[:-1], degrees[::-1].cumsum()[-2::-1])
    cuts = np.where(volumes[0] <= volumes[1], changes.cumsum()[:-1], -changes[::-1].cumsum()[-2::-1])
    sizes = np.arange(1, n)
    return _score(objective, np.maximum(cuts, 0), volumes, (sizes, sizes[::-1]))


def _score(objective: str, cuts: np.ndarray, volumes: Any, sizes: Any) -> np.ndarray:
    """`volumes` and `sizes` each hold an array for either side."""
    if objective == "conductance":
        return ratio(cuts, np.minimum(*volumes))
    first, second = sizes if objective == "ratio_cut" else volumes
    return ratio(cuts, first) + ratio(cuts, second)


def _component_contrast(graph: Graph) -> np.ndarray:
    """A null vector that is positive on the largest components, up to half of the nodes, and negative on the rest."""
    ends = np.bincount(graph.components).cumsum()[:-1]
    side = graph.components <= np.abs(ends - graph.n_nodes / 2).argmin()
    masses = np.bincount(side, np.where(graph.degrees > 0, graph.degrees, 1))
    return (np.array([-1, 1]) * np.sqrt(masses[::-1] / masses / masses.sum()))[side.astype(np.intp)]


def _grouped_order(graph: Graph, vector: np.ndarray) -> np.ndarray:
    """Sorted by the vector, with ties kept in an order that holds components and neighbours together."""
    visits = graph.traversal.order
    return visits[np.argsort(vector[visits], kind="stable")]
