"""Find the cluster around a few nodes without looking at the rest of the graph."""

import warnings
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fiedler.backends.cpu import push as loops
from fiedler.backends.cpu.interpreted import runner
from fiedler.cluster.explored import AskedGraph, WholeGraph
from fiedler.graph.checks import check_count, check_positive
from fiedler.graph.graph import Graph, as_undirected

_GROWTH = 3  # of the volume from one look to the next
_EXHAUSTED = 300  # times the volume swept: if a look this wide finds no more nodes, there are none
_RISE = 1.2  # a dip is a prefix after which the conductance rises by this factor before it falls lower

# Blank states, ready for the next search in the same graph. A thread takes one out while it works.
_idle: WeakKeyDictionary[Graph, list[WholeGraph]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class LocalCluster:
    """The `nodes` by name, seeds first and then by falling PageRank over degree, with their conductance and volume.

    `profile[i]` is the conductance of the first i + 1 nodes of the sweep, which goes on beyond the cluster.
    `n_queries` counts the calls of a neighbour function, or the nodes of a `Graph` whose edges were read.
    """

    nodes: np.ndarray
    conductance: float
    volume: float
    n_queries: int
    profile: np.ndarray = field(repr=False)


def local_cluster(
    graph: Any, seeds: Any, *, volume: float | None = None, max_queries: int = 10_000, teleport: float = 0.02
) -> LocalCluster:
    """A set of low conductance around the seeds, in time that depends on its size and not on the graph's.

    Pushes approximate the personalised PageRank p = α s + (1 - α) W D⁻¹ p, as Andersen, Chung and Lang proposed in
    2006. Then the nodes are swept in the order of p / degree, and single nodes move in or out of the chosen prefix
    while that lowers its conductance.

    Parameters
    ----------
    graph
        An undirected graph, or a function that takes a node and gives its neighbours: as a list, as (neighbour,
        weight) pairs, or as a mapping to weights. It is called at most once for each node.
    seeds
        A node's name, or a list of names. They are always in the cluster.
    volume
        About the largest sum of degrees wanted. The result is then the best prefix of the sweep. By default the search
        widens until the conductance shows a clear dip, and the result is the first such dip.
    max_queries
        The most nodes that a function is asked about. In a `Graph`, the search stops widening beyond this many.
    teleport
        α. A larger one keeps closer to the seeds.

    Examples
    --------
    >>> def neighbors(node):  # an endless row of cliques of five, each linked to the next
    ...     clique = [other for other in range(node - node % 5, node - node % 5 + 5)]
    ...     return clique + {0: [node - 1], 4: [node + 1]}.get(node % 5, [])
    >>> found = local_cluster(neighbors, 12)
    >>> sorted(found.nodes), round(found.conductance, 3)
    ([10, 11, 12, 13, 14], 0.091)
    """
    check_positive("volume", volume, None)
    check_count("max_queries", max_queries)
    if not 1e-4 <= teleport < 1:
        raise ValueError(f"teleport is a probability, from 0.0001 to below 1, and not {teleport!r}.")
    many = isinstance(seeds, (list, set, frozenset, range)) or getattr(seeds, "ndim", 0) > 0
    names = list(dict.fromkeys(seeds)) if many else [seeds]
    if not 0 < len(names) <= max_queries:
        raise ValueError(f"Give from 1 to max_queries={max_queries:,} seeds, not {len(names):,}.")
    if callable(graph):
        return _Search(AskedGraph(graph, max_queries), names, teleport).run(volume, max_queries)
    graph = as_undirected(graph)
    idle = _idle.setdefault(graph, [])
    try:
        known = idle.pop()
    except IndexError:
        known = WholeGraph(graph)
    search = _Search(known, names, teleport)
    found = search.run(volume, max_queries)
    search.wipe()
    idle.append(known)
    return found


class _Search:
    def __init__(self, known: WholeGraph | AskedGraph, names: list[Any], teleport: float) -> None:
        self.known, self.teleport, self.seeds = known, float(teleport), [known.number(name) for name in names]
        self.n_touched, degrees = len(names), [known.rows[4].item(seed) for seed in self.seeds]
        self.seed_volume = sum(degrees)
        _, residuals, marks, touched, _ = known.state
        for at, seed in enumerate(self.seeds):
            residuals[seed], marks[seed], touched[at] = degrees[at] / (self.seed_volume or 1), loops.SEEN, seed

    def run(self, volume: float | None, max_queries: int) -> LocalCluster:
        known, n_seeds, last_dip = self.known, len(self.seeds), 0.0
        if self.seed_volume == 0:
            return LocalCluster(known.names_of(np.array(self.seeds)), 0.0, 0.0, n_seeds, np.zeros(n_seeds))
        reach = max(volume, 2 * self.seed_volume) if volume else 50 * self.seed_volume
        while True:
            self._push(1 / reach)
            sweep, polish = runner(loops.sweep, known.is_large), runner(loops.polish, known.is_large)
            terms = (n_seeds, self.n_touched, self.teleport, total := known.volume)
            order, swept_volume, profile, best = sweep(known.rows, known.state, *terms)
            dip = None if volume else _first_dip(profile, n_seeds)
            nodes, cut, found_volume = polish(known.rows, known.state[2], order, dip or best, n_seeds, total)
            cut_short = known.spent or (volume is None and len(order) > max_queries)
            settled = (dip and abs(found_volume - last_dip) <= 0.02 * last_dip) or reach > _EXHAUSTED * swept_volume
            if volume or cut_short or settled:
                break
            reach, last_dip = _GROWTH * reach, found_volume if dip else 0.0
        if cut_short and not settled:
            message = f"The search stopped at max_queries={max_queries:,}, and the cluster may reach further."
            warnings.warn(message, stacklevel=3)
        conductance = cut / min(found_volume, total - found_volume) if cut > loops.DUST * found_volume else 0.0
        return LocalCluster(known.names_of(nodes), conductance, found_volume, known.n_asked or len(order), profile)

    def wipe(self) -> None:
        runner(loops.wipe, self.known.is_large)(*self.known.state[:4], self.n_touched)

    def _push(self, epsilon: float) -> None:
        known = self.known
        while True:
            push = runner(loops.push, known.is_large)
            self.n_touched, done = push(known.rows, known.state, self.n_touched, self.teleport, epsilon)
            if done and not known.learn(self.n_touched, epsilon):
                return


def _first_dip(profile: np.ndarray, n_seeds: int) -> int | None:
    """The size of the first prefix that is a cluster and is followed by clearly worse ones."""
    profile = profile[n_seeds - 1 :]
    lowest = np.minimum.accumulate(profile)
    risen = (profile >= _RISE * lowest) & (lowest < loops.NO_CLUSTER)
    return n_seeds + int(profile[: risen.argmax() + 1].argmin()) if risen.any() else None
