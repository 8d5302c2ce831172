"""The default method: merge superpixels, guided by local cues and by the eigenvectors of their graph.

Eigenvectors serve as in Arbeláez, Maire, Fowlkes and Malik (2011). Clustering them would break up large even regions,
over which they drift. Their jumps across borders instead show which contours, however faint, close around something.
"""

import logging
from dataclasses import replace

import numpy as np

from fiedler.cluster.images.cues import Cues
from fiedler.cluster.images.regions import Regions, crossings, merge
from fiedler.cluster.images.superpixels import superpixels
from fiedler.graph.graph import Graph
from fiedler.graph.spectrum import spectrum

logger = logging.getLogger(__name__)

_SUPERPIXELS = 32, 800  # the bounds on their number
_PATCH = 64  # the mean area below which histograms are mostly chance
_EIGENVECTORS = 16
_FLOOR = 0.02  # added to every cue, so that none can overrule the others by being 0
_LEAK = 1e-4  # the affinity across the strongest contour
_STRONG = 0.06  # the cost of a border that stays when the number of segments is automatic


def segment_by_contours(colors: np.ndarray, inside: np.ndarray, k: int | None, seed: int) -> np.ndarray:
    """k connected regions, or as many as have strong borders. Pixels that are not `inside` get -1."""
    logger.info("Finding contours")
    cues = Cues(colors, inside)
    most = int(np.clip(inside.sum() / _PATCH, *_SUPERPIXELS))
    labels = superpixels(cues, least=k or 1, most=max(most, 2 * (k or 0)))
    regions = _measured(cues, labels)
    if len(regions.first):
        jumps = regions.border_sums[:, 0] * regions.distances(_embedding(regions, seed))
        regions = replace(regions, border_sums=np.column_stack([regions.border_sums, jumps]))
        logger.info("Merging regions")
        labels[inside] = merge(regions, _cost, k or 1, pace=0.1, ceiling=np.inf if k else _STRONG)[labels[inside]]
    return labels


def _measured(cues: Cues, labels: np.ndarray) -> Regions:
    """Regions with their histograms, and borders with their sharp and broad contours."""
    sums = np.column_stack([np.bincount(labels[cues.inside]).astype(np.float32), cues.histograms(labels)])
    first, second = crossings(labels)
    contours = cues.sharp_contours(first, second), cues.broad_contours(first, second)
    strengths = np.column_stack([np.ones(len(first)), *contours])
    return Regions.between(sums, labels.ravel()[first], labels.ravel()[second], strengths)


def _contour(regions: Regions) -> np.ndarray:
    return (regions.border_means[:, 0] + _FLOOR) * (regions.border_means[:, 1] + _FLOOR)


def _unlikeness(regions: Regions) -> np.ndarray:
    """The squared Hellinger distance between the histograms on either side of each border."""
    return regions.distances(np.sqrt(regions.means)) ** 2 + _FLOOR


def _embedding(regions: Regions, seed: int) -> np.ndarray:
    """Random-walk eigenvectors over √λ, with mean square 1. Their distances are roughly commute distances."""
    strength = np.sqrt(_contour(regions) * np.sqrt(_unlikeness(regions)))
    weights = regions.border_sums[:, 0] * (np.exp(-4 * strength / np.median(strength)) + _LEAK)
    graph = Graph.from_indices(regions.first, regions.second, weights, n_nodes=len(regions))
    n_flat = graph.n_components
    count = min(n_flat + _EIGENVECTORS, graph.n_nodes)
    found = spectrum(graph, count, laplacian="random_walk", tol=1e-3, random_state=seed)
    rows = found.vectors[:, n_flat:] / np.sqrt(found.values[n_flat:])
    return rows / np.sqrt(np.average((rows**2).sum(axis=1), weights=regions.sums[:, 0]))


def _cost(regions: Regions) -> np.ndarray:
    """A product, so that a border lasts only if every cue speaks for it."""
    jump, share = regions.border_means[:, 2] + _FLOOR, regions.pair_sizes / regions.sums[:, 0].sum()
    return _contour(regions) * _unlikeness(regions) * np.sqrt(jump) * np.cbrt(share)
