"""Tell a real change of clusters from a passing disturbance, by which clusters predict a new window better."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

_SIGNIFICANT = 3.5  # standard errors
_AS_CLEAR = 0.9  # of the usual fit
_REMEMBERED = 50  # windows


@dataclass
class ChangeDetector:
    """Compares the `settled` clusters of the whole past with the `rival` ones of the last two windows.

    A change is real if the rival fits a window that it has not seen about as well as rivals usually do. In a
    disturbance, such as a break in which everyone mixes, both fit badly.
    """

    fits: list[float] = field(default_factory=list)

    def changed_nodes(self, window: sp.csr_array, settled: np.ndarray, rival: np.ndarray) -> np.ndarray:
        """A mask of the nodes whose past misleads. Labels of -1 take no part."""
        edges, changed = window.tocoo(), np.zeros(len(settled), bool)
        known = (settled >= 0) & (rival >= 0)
        seen = known[edges.row] & known[edges.col]
        if not seen.any():
            return changed
        rows, columns, weights = edges.row[seen], edges.col[seen], edges.data[seen] / edges.data[seen].sum()
        (old, _), (new, fit) = (_lifts(labels, rows, columns, weights) for labels in (settled, rival))
        usual = np.quantile(self.fits, 0.75) if self.fits else 0.0
        self.fits = [*self.fits[1 - _REMEMBERED :], fit]
        if fit < _AS_CLEAR * usual:
            return changed
        # The log-likelihood ratio, if an edge stays in its cluster by design with this chance and else goes anywhere.
        loyalty = np.clip(fit, 0.05, 0.9)
        evidence = weights * np.log((loyalty * new + 1 - loyalty) / (loyalty * old + 1 - loyalty))
        # Nodes that share both labels are judged together: one alone seldom has the edges to prove anything.
        groups = np.unique(settled * (rival.max() + 2) + rival, return_inverse=True)[1]
        gains, squares = (np.bincount(groups[rows], evidence**power, groups.max() + 1) for power in (1, 2))
        # An edge inside a group is there twice.
        squares += np.bincount(groups[rows], evidence**2 * (groups[rows] == groups[columns]), len(squares))
        return known & (gains > _SIGNIFICANT * np.sqrt(squares))[groups]


def _lifts(labels: np.ndarray, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """For each edge, 1 / the volume of the cluster that holds it, or 0 if none does. The weights add up to 1.

    Also the fit: the share of edges inside clusters, on a scale from 0 for chance to 1 for all.
    """
    here, there = labels[rows], labels[columns]
    volumes = np.bincount(here, weights)
    chance = volumes @ volumes
    return (here == there) / volumes[here], float((weights @ (here == there) - chance) / max(1 - chance, 1e-9))
