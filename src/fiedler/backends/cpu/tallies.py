"""Add up a graph's weights by the labels at their ends, in one pass."""

import numpy as np
import scipy.sparse as sp
from numpy import ndarray

from fiedler.backends.cpu.compile import csr_parts, kernel, unsigned
from fiedler.backends.cpu.threads import balanced_cuts, run
from fiedler.backends.csr import check_indices, frozen, scaled
from fiedler.backends.small import SmallBackend

Csr = tuple[ndarray, ndarray, ndarray]

_DENSE_GROUPS = 1024  # up to this many, each thread keeps a sum for every pair


class CpuTallies(SmallBackend):
    """See `Tallying`."""

    def weights_between(
        self, weights: sp.csr_array, labels: ndarray, n_groups: int, factors: ndarray | None
    ) -> sp.csr_array:
        check_indices(labels, n_groups, "Labels")
        ones, csr = np.ones(len(labels)), csr_parts(weights)
        if n_groups > _DENSE_GROUPS:
            return self.merged(weights if factors is None else scaled(weights, factors, ones), labels, n_groups)
        terms = (csr, frozen(labels, np.uint16), frozen(ones if factors is None else factors, np.float64))
        return sp.csr_array(sum(run(_sum_between, balanced_cuts(csr[0]), *terms, int(n_groups))))

    def vote(self, weights: sp.csr_array, labels: ndarray, inertia: ndarray) -> ndarray:
        csr, winners, n_labels = csr_parts(weights), np.empty(len(labels), np.intp), int(labels.max()) + 1
        check_indices(labels, n_labels, "Labels")
        run(_vote, balanced_cuts(csr[0]), csr, unsigned(labels), n_labels, frozen(inertia), winners)
        return winners


@kernel
def _sum_between(csr: Csr, labels: ndarray, factors: ndarray, n_groups: int, start: int, stop: int) -> ndarray:
    indptr, indices, data = csr
    sums = np.zeros((n_groups, n_groups))
    for i in range(start, stop):
        own, factor = labels[i], factors[i]
        for p in range(indptr[i], indptr[i + 1]):
            other = labels[indices[p]]
            if other != own:
                sums[own, other] = sums[own, other] + factor * data[p]
    return sums


@kernel
def _vote(csr: Csr, labels: ndarray, n_labels: int, inertia: ndarray, out: ndarray, start: int, stop: int) -> None:
    """Among equals, the lowest label wins."""
    indptr, indices, data = csr
    tallies = np.zeros(n_labels)
    for i in range(start, stop):
        own, at_home, abroad = labels[i], inertia[i], 0.0
        for p in range(indptr[i], indptr[i + 1]):
            same = labels[indices[p]] == own
            at_home, abroad = at_home + (data[p] if same else 0.0), abroad + (0.0 if same else data[p])
        winner, most = own, at_home
        if abroad >= at_home:
            for p in range(indptr[i], indptr[i + 1]):
                tallies[labels[indices[p]]] += data[p]
            for p in range(indptr[i], indptr[i + 1]):
                label = labels[indices[p]]
                if label != own and (tallies[label] > most or (tallies[label] == most and label < winner)):
                    winner, most = label, tallies[label]
                tallies[label] = 0
        out[i] = winner
