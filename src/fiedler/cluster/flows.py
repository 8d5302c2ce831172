"""The flow between clusters: measure it, and move nodes to the cluster whose flows match their own."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fiedler.backends import backend_for
from fiedler.cluster.hermitian import NetFlow
from fiedler.linalg.operator import Pencil

_INERTIA = 0.3  # the share of its belief that a node keeps, so that neighbours do not swap back and forth
_SETTLED = 2e-3  # the share of nodes that may still move in the last step
_AS_GOOD = 0.03  # savings within this share of each other differ by the luck of the start
_SUREST = 0.99  # the strongest imbalance believed: one arc against the flow must not rule a cluster out


class Pair(NamedTuple):
    """Two clusters, with the weight `forward` from source to target and the lesser weight `backward`.

    `imbalance` is (forward - backward) / 2(forward + backward), from 0 to 1/2. `score` is that times the smaller of
    the two volumes, which count weight in and out.
    """

    source: int
    target: int
    forward: float
    backward: float
    imbalance: float
    score: float


def flow_between(weights: sp.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Entry (a, b) is the weight of the arcs from cluster a to cluster b. Nodes at -1 are left out."""
    shifted = (labels + 1).astype(np.min_scalar_type((k + 1) ** 2))
    cells = np.repeat(shifted * (k + 1), np.diff(weights.indptr)) + shifted[weights.indices]
    return np.bincount(cells, weights.data, (k + 1) ** 2).reshape(k + 1, -1)[1:, 1:]


def imbalanced_pairs(flow: np.ndarray) -> list[Pair]:
    """Each pair with more flow one way than the other, the highest score first."""
    sources, targets = np.nonzero(flow > flow.T)
    forward, backward, volumes = flow[sources, targets], flow[targets, sources], flow.sum(axis=0) + flow.sum(axis=1)
    imbalances = (forward - backward) / (forward + backward) / 2
    scores = imbalances * np.minimum(volumes[sources], volumes[targets])
    order = np.argsort(-scores, kind="stable")
    columns = (column[order].tolist() for column in (sources, targets, forward, backward, imbalances, scores))
    return [Pair(*row) for row in zip(*columns, strict=True)]


class FlowModel:
    """A link between clusters a and b points to b with probability (1 + tilt[a, b]) / 2."""

    def __init__(self, flow: NetFlow) -> None:
        self._flow, degrees = flow, flow.links.degrees
        self._backend = backend_for(len(degrees), flow.signed.nnz)
        self._dtype = self._backend.precisions[0]
        # These stencils take the mean over a node's links, negated: with each link's sign, and without.
        sums = ((flow.signed, self._backend.row_sums(flow.signed)), (flow.links.adjacency, degrees))
        self._stencils = [Pencil(self._backend, w, s, -s, degrees, 1.0).get_operator(self._dtype) for w, s in sums]
        self._shares = (degrees / degrees.sum()).astype(self._dtype)
        # Uneven weights tell as much as this many equal links.
        squares = self._backend.row_sums(flow.variances)
        counts = np.square(degrees / flow.links.adjacency.data.max()) / np.where(squares > 0, squares, 1)
        self._evidence = np.maximum(counts, 1).astype(self._dtype)

    def refined(self, labels: np.ndarray, k: int, max_steps: int) -> np.ndarray:
        """Mean-field expectation-maximisation from the given labels. It stops before it would empty a cluster."""
        beliefs = self._certain(labels, k)
        for _ in range(max_steps):
            odds = self._log_likelihoods(beliefs) + np.log(beliefs.mean(axis=1, keepdims=True))
            moved = odds.argmax(axis=0)
            if not np.bincount(moved, minlength=k).all():
                break
            labels, share_moved = moved, np.mean(moved != labels)
            if share_moved <= _SETTLED:
                break
            odds = np.exp(np.maximum(odds - odds.max(axis=0), -40))
            beliefs = _INERTIA * beliefs + odds * ((1 - _INERTIA) / odds.sum(axis=0))
        return labels

    def saving(self, labels: np.ndarray, k: int) -> float:
        """The nats that the labels save in describing the directions, less those that describe them and the tilts."""
        n, sizes = len(labels), np.bincount(labels)
        saved = self._log_likelihoods(self._certain(labels, k))[labels, np.arange(n)].sum(dtype=np.float64) / 2
        return float(saved + sizes @ np.log(sizes / n) - k * (k - 1) / 4 * np.log(self._evidence.sum() / k))

    def most_imbalanced(self, rivals: list[np.ndarray], k: int) -> np.ndarray:
        """Of the labellings that explain the directions about equally well, the one whose k best pairs score most."""
        if len(rivals) == 1:
            return rivals[0]
        savings, arcs = [self.saving(labels, k) for labels in rivals], self._flow.signed.maximum(0)
        enough = max(savings) - _AS_GOOD * abs(max(savings))
        return max(
            (labels for labels, saving in zip(rivals, savings, strict=True) if saving >= enough),
            key=lambda labels: sum(pair.score for pair in imbalanced_pairs(flow_between(arcs, labels, k))[:k]),
        )

    def _certain(self, labels: np.ndarray, k: int) -> np.ndarray:
        return (labels == np.arange(k)[:, None]).astype(self._dtype)

    def _log_likelihoods(self, beliefs: np.ndarray) -> np.ndarray:
        """Of each node's directions if it were in each cluster, over those of coin tosses. Both arrays are k x n."""
        backend, (k, n) = self._backend, beliefs.shape
        block, *means = (backend.empty(n, backend.padded(k), self._dtype) for _ in range(3))
        block[:, :k], block[:, k:] = beliefs.T, 0
        net, total = (
            backend.product(stencil, block, -1.0, 0.0, out=out)[:, :k]
            for stencil, out in zip(self._stencils, means, strict=True)
        )
        weighted = beliefs * self._shares
        tilt = np.clip((weighted @ net) / np.maximum(weighted @ total, 1e-12), -_SUREST, _SUREST)
        return (np.arctanh(tilt) @ net.T + (np.log1p(-(tilt**2)) / 2) @ total.T) * self._evidence
