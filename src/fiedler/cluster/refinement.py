"""The default rounding, which lets the graph judge and mend what k-means proposes."""

import logging

import numpy as np

from fiedler.backends.cpu.communities import VolumeGraph
from fiedler.cluster.eigenbasis import LARGE, Eigenbasis
from fiedler.cluster.hierarchy.bottlenecks import Density, MergeTree
from fiedler.cluster.hierarchy.dendrogram import Dendrogram
from fiedler.cluster.rounding import Rounder, exactly
from fiedler.cluster.votes import follow_walks, smooth_borders
from fiedler.graph.graph import Graph
from fiedler.graph.profile import has_low_diameter
from fiedler.metrics.quotient import Quotient, is_dense

logger = logging.getLogger(__name__)

# A rival replaces the first proposal only if its cost is below this share of the first's...
_CLEARLY_LOWER = 0.85
# ...and not thanks to a cluster below this share of the mean size: cutting off a few outliers is always cheap.
_TOO_SMALL = 0.15
# Where λₖ₊₁ is this many times the worst conductance, any better partition is nearly the same one.
_BEYOND_DOUBT = 4.0
# In many dimensions, whether the pieces fall along the best borders is luck. So merging is retried where it lowers the
# cost to this share.
_PROMISING = 0.9
_RETRIES = 3
_RETRY_ABOVE = 5000  # nodes; in fewer, a retry would be a large part of the time


def vectors_needed(k: int, n_nodes: int, *, regularized: bool) -> int:
    """Some of the first k eigenvectors are spent on outliers or on long clusters, so a few more are used."""
    wanted = k + min(k + 4, 12)
    # In a network, dozens of the leading vectors each sit on one small, tight group.
    return min(max(wanted, min(40, n_nodes // 8)) if regularized else wanted, n_nodes)


def round_on_graph(basis: Eigenbasis, k: int, *, n_init: int | None, random_state: int) -> np.ndarray:
    """k-means on faded eigenvectors, unless many small pieces, merged on the graph, give a clearly better cut."""
    graph = basis.graph
    width = vectors_needed(k, graph.n_nodes, regularized=basis.regularization > 0)
    found = basis.sketch(width, k)
    values, vectors = found.values[:width], found.vectors[:, :width]
    logger.info("Assigning labels")
    if basis.regularization:  # the graph is no judge here: a network's lowest cuts only trim its fringe
        # Few centres among many vectors have poor local optima, and are cheap to start again. With many
        # centres, the start from QR nearly always wins.
        starts = n_init or (30 if k <= 10 else 10 if k <= 50 else 2)
        rounder = Rounder(vectors, n_init=starts, random_state=random_state, sample_size=6000)
        return follow_walks(graph, exactly(k, rounder.kmeans(k, _fade(values, k, time=0)), vectors), k)

    rounder = Rounder(vectors, n_init=n_init or 3, random_state=random_state)
    best = smooth_borders(graph, exactly(k, rounder.kmeans(k, _fade(values, k, time=2)), vectors))
    if is_dense(graph):  # each rival would cost as much as several steps of the eigensolver
        return best
    first = Quotient.of(graph, best, k, basis.counts)
    if (
        len(values) > k
        and values[k] >= _BEYOND_DOUBT * first.leakage.max()
        and first.sizes.min() >= _TOO_SMALL * first.sizes.mean()
    ):
        return best
    return _best_merging(basis, rounder, best, first)


def _best_merging(basis: Eigenbasis, rounder: Rounder, labels: np.ndarray, first: Quotient) -> np.ndarray:
    """The first proposal's `labels`, or those of the best rival if that is clearly better."""
    graph, k, width = basis.graph, len(first.sizes), rounder.vectors.shape[1]
    to_beat, smallest = _CLEARLY_LOWER * _cost(first), min(_TOO_SMALL * first.sizes.mean(), first.sizes.min())
    counts, least = sorted({k, width, min(width + min(width, 24), graph.n_nodes)}), np.inf
    n_retries = _RETRIES if graph.n_nodes > _RETRY_ABOVE and has_low_diameter(graph) else 0
    for trial, n_pieces in enumerate(counts + counts[-1:] * n_retries):
        if trial == len(counts) and least > _PROMISING * _cost(first):
            break
        pieces = rounder.kmeans(n_pieces, np.ones(min(n_pieces, width)), n_init=1)
        pieces = smooth_borders(graph, exactly(n_pieces, pieces, rounder.vectors))
        groups, merged = merge_down(Quotient.of(graph, pieces, n_pieces, basis.counts), k)
        if len(merged.sizes) > k or merged.sizes.min() < smallest:
            continue
        # Trimming a fringe of small groups off one large cluster is cheap too, so it must win by far.
        collapse = _effective_number(first) / _effective_number(merged)
        cost = _cost(merged) * (collapse**2 if collapse > 2 else 1)
        least = min(least, cost)
        if cost < to_beat:
            labels, to_beat = groups[pieces], cost
        if n_pieces == k:
            # Merging picks from many borders, so it wins by a little even where it has found nothing.
            to_beat = min(to_beat, _CLEARLY_LOWER * cost)
    if graph.n_nodes <= LARGE and not has_low_diameter(graph):
        # Long clusters use up the eigenvectors, so no k-means piece need follow their boundaries.
        rival = smooth_borders(graph, MergeTree.build(graph, Density(None, 2)).cut(k))
        clusters = Quotient.of(graph, rival, int(rival.max()) + 1, basis.counts)
        if len(clusters.sizes) == k and clusters.sizes.min() >= smallest and _cost(clusters) < to_beat:
            return rival
    return labels


def merge_down(pieces: Quotient, k: int) -> tuple[np.ndarray, Quotient]:
    """Each piece's cluster after agglomeration down to k clusters, and their quotient. Components stay apart."""
    merges = VolumeGraph.from_matrix(pieces.between, pieces.volumes).agglomerate(is_balanced=False)
    groups = Dendrogram(len(pieces.volumes), merges.children).cut(k)
    return groups, pieces.merged(groups, int(groups.max()) + 1)


def within_components(graph: Graph, labels: np.ndarray, k: int) -> np.ndarray:
    """Split any cluster that spans components, and merge inside components to get back to k."""
    if graph.n_components == 1:
        return labels
    codes = graph.components.astype(np.intp) * k + labels
    used = np.bincount(codes) > 0
    if used.sum() == k:
        return labels
    pieces = (used.cumsum() - 1)[codes]
    return merge_down(Quotient.of(graph, pieces, int(used.sum())), k)[0][pieces]


def _cost(clusters: Quotient) -> float:
    """The normalized cut over the effective number of clusters."""
    return float(clusters.leakage.sum() / _effective_number(clusters))


def _effective_number(clusters: Quotient) -> float:
    """exp(entropy) of the sizes, which unevenness lowers."""
    shares = clusters.sizes / clusters.sizes.sum()
    return float(np.exp(-shares @ np.log(shares)))


def _fade(values: np.ndarray, k: int, time: float) -> np.ndarray:
    """Each eigenvector's weight after diffusing for `time` / λₖ₊₁, less that of the last, so that they fade to 0.

    Time 0 is the limit, in which the weights fall in step with the eigenvalues.
    """
    if len(values) <= k + 1 or values[k] <= 0:
        return np.ones(k)
    weights = np.exp(-time * (values - values[0]) / values[k]) if time else -values / values[-1]
    return np.maximum(weights - weights[-1], 1e-6)[:-1]
