"""Regions and the borders between them, and merging them from the cheapest border up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fiedler.backends.csr import summing


@dataclass(frozen=True)
class Regions:
    """Border j lies between the regions `first[j]` and `second[j]`.

    `sums` has a row for each region and `border_sums` one for each border. Column 0 counts their pixels, and the
    others total a measurement over those, so that merging only adds rows.
    """

    sums: np.ndarray
    first: np.ndarray
    second: np.ndarray
    border_sums: np.ndarray

    def __len__(self) -> int:
        return len(self.sums)

    @classmethod
    def between(cls, sums: np.ndarray, first: np.ndarray, second: np.ndarray, border_sums: np.ndarray) -> "Regions":
        """Add up the borders that join the same two regions."""
        codes = np.minimum(first, second).astype(np.int64) * len(sums) + np.maximum(first, second)
        codes, borders = np.unique(codes, return_inverse=True)
        return cls(sums, *np.divmod(codes, len(sums)), _added(border_sums, borders, len(codes)))

    def merged(self, groups: np.ndarray) -> "Regions":
        first, second = groups[self.first], groups[self.second]
        kept = np.flatnonzero(first != second)
        sums = _added(self.sums, groups, int(groups.max()) + 1)
        return Regions.between(sums, first[kept], second[kept], self.border_sums.take(kept, axis=0))

    @cached_property
    def means(self) -> np.ndarray:
        return self.sums[:, 1:] / self.sums[:, :1]

    @cached_property
    def border_means(self) -> np.ndarray:
        return self.border_sums[:, 1:] / self.border_sums[:, :1]

    @property
    def pair_sizes(self) -> np.ndarray:
        """ab / (a + b) for the areas on either side of each border, as in Ward's criterion."""
        return 1 / (1 / self.sums[self.first, 0] + 1 / self.sums[self.second, 0])

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """Across each border, given a row for each region."""
        steps = rows.take(self.first, axis=0) - rows.take(self.second, axis=0)
        return np.sqrt(np.einsum("ij,ij->i", steps, steps))


def merge(
    regions: Regions, cost: Callable[[Regions], np.ndarray], target: int, *, pace: float, ceiling: float = np.inf
) -> np.ndarray:
    """Each region's group, once `target` groups are left or no border costs less than `ceiling`.

    Costs are worked out afresh after every round, and a round removes at most the share `pace` of the surplus.
    """
    groups = np.arange(len(regions))
    while (n := len(regions)) > target:
        costs = cost(regions)
        cheapest = np.argsort(costs, kind="stable")[: 1 + int(2 * pace * (n - target))]
        cheapest = cheapest[costs[cheapest] < ceiling]
        if not len(cheapest):
            break
        guests, hosts = _moves(regions, cheapest)[:, : 1 + int(pace * (n - target))]
        destinations = np.arange(n)
        destinations[guests] = hosts
        step = (np.cumsum(destinations == np.arange(n)) - 1)[destinations]
        regions, groups = regions.merged(step), step[groups]
    return groups


def linked_groups(n: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The connected component of each of n items, given the pairs that are linked."""
    return connected_components(sp.coo_array((np.ones(len(first)), (first, second)), (n, n)), directed=False)[1]


def crossings(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat positions of side-by-side pixels in different regions. Label -1 is no region."""
    flat, width = labels.ravel(), labels.shape[1]
    across = flat[:-1] != flat[1:]
    across[width - 1 :: width] = False
    left, upper = np.flatnonzero(across), np.flatnonzero(flat[:-width] != flat[width:])
    first, second = np.concatenate([left, upper]), np.concatenate([left + 1, upper + width])
    kept = (flat[first] >= 0) & (flat[second] >= 0)
    return first[kept], second[kept]


def _moves(regions: Regions, borders: np.ndarray) -> np.ndarray:
    """Guests and hosts, in the order of `borders`. A region moves over its first border, into a larger one that stays.

    A host can take many guests at once, or a sky would need a round for each of its stars.
    """
    ends = np.array([regions.first[borders], regions.second[borders]])
    ends = np.where(regions.sums[ends[0], 0] < regions.sums[ends[1], 0], ends, ends[::-1])
    ranks, earliest = np.arange(len(borders)), np.full(len(regions), len(borders))
    for side in ends:
        np.minimum.at(earliest, side, ranks)
    ends = ends[:, earliest[ends[0]] == ranks]
    moving = np.zeros(len(regions), bool)
    moving[ends[0]] = True
    return ends[:, ~moving[ends[1]]]


def _added(rows: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    return summing(groups, n_groups, np.ones(len(groups), rows.dtype)) @ rows
