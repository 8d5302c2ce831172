"""Detect classes that are much smaller than their predicted region, from where their own labels lie.

Poisson scores have mean 0, so a rare class is also predicted in a wide region where its score is barely positive. If
the labels are a random sample of that region, then held-out labels rank uniformly among its nodes. If they rank near
the top, the class is only a core of the region.
"""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from fiedler.backends.protocol import Block
from fiedler.backends.resident import look_up
from fiedler.graph.graph import Graph
from fiedler.graph.places import map_rows
from fiedler.metrics.quotient import Quotient

_MIN_LOG_RATIO = np.log(100)  # by Markov's inequality, chance exceeds this at most once in 100
_OUTLIER_RATE = 0.3  # the fraction of a rare class's labels that may lie anywhere in its region
_MAX_CORE_FRACTION = 0.5  # of the region
_MAX_CORE_CONDUCTANCE = 0.25
_N_LEVELS = 2  # nested cores of each region: adjacent clusters form a plateau of their own
_MAX_THRESHOLD_STEPS = 30


class Core(NamedTuple):
    """The `nodes` with a margin above `threshold`, in the `region` predicted for one class in one component."""

    component: int
    class_index: int
    level: int
    labelled: np.ndarray
    region: np.ndarray
    nodes: np.ndarray
    threshold: float
    median_margin: float

    @property
    def fraction(self) -> float:
        """The fraction of the region that is in the core."""
        return len(self.nodes) / len(self.region)

    def compute_log_ratio(self, n_inside: int) -> float:
        """Return the log likelihood ratio of labels drawn from the core, against labels drawn from the whole region."""
        inside, outside = np.log([(1 - _OUTLIER_RATE) / self.fraction + _OUTLIER_RATE, _OUTLIER_RATE])
        return float(n_inside * inside + (len(self.labelled) - n_inside) * outside)


def find_rare_classes(
    graph: Graph, scores: Block, labelled: np.ndarray, diffuse: Callable[[list[np.ndarray]], Block]
) -> list[Core]:
    """Find the most likely core of each region that is a cluster and holds significantly many labels.

    `diffuse` returns a column of potentials for each of a list of sets of source nodes.
    """
    small = list(_find_small_cores(graph, scores, labelled))
    levels = ([core for core in small if core.level == level] for level in range(_N_LEVELS))
    candidates = [core for cores in levels for core in _keep_clusters(graph, cores)]
    if not candidates:
        return []
    # Components do not interact, so all regions of one class share two columns.
    classes = sorted({core.class_index for core in candidates})
    folds = [
        np.unique(np.concatenate([core.labelled[fold::2] for core in candidates if core.class_index == index]))
        for index in classes
        for fold in range(2)
    ]
    potentials = diffuse(folds)
    counts = [_count_held_out_inside(core, potentials, 2 * classes.index(core.class_index)) for core in candidates]
    log_ratios = np.array([core.compute_log_ratio(count) for core, count in zip(candidates, counts, strict=True)])
    ascending = (candidates[index] for index in np.argsort(log_ratios) if log_ratios[index] > _MIN_LOG_RATIO)
    return list({(core.component, core.class_index): core for core in ascending}.values())


def subtract_thresholds(graph: Graph, scores: Block, cores: list[Core]) -> Block:
    """Lower the score of each core's class by its threshold, in place."""
    if not cores:
        return scores
    offsets = np.zeros((graph.n_components, scores.shape[1]))
    for core in cores:
        offsets[core.component, core.class_index] = core.threshold
    scores -= look_up(graph.backend, offsets, graph.traversal.labels)
    return scores


def measure_thresholds(scores: Block, cores: list[Core]) -> list[Core]:
    """Rescale the cores' thresholds for other scores: each keeps its ratio to the core's median margin."""
    if not cores:
        return cores
    margins = map_rows(scores, _measure_margins)
    medians = np.nan_to_num([np.median(margins[core.nodes]) for core in cores], posinf=0)
    return [
        core._replace(threshold=core.threshold * median / core.median_margin, median_margin=median)
        for core, median in zip(cores, medians, strict=True)
    ]


def _measure_margins(scores: np.ndarray) -> np.ndarray:
    """Return each row's largest score less its second largest. It is infinite at a label."""
    best = scores.max(axis=1)
    return best - np.where(scores < best[:, None], scores, -np.inf).max(axis=1)


def _find_small_cores(graph: Graph, scores: Block, labelled: np.ndarray) -> Iterator[Core]:
    """Yield the cores that would be significant if they held all labels of their regions."""
    n_classes = scores.shape[1]
    groups = graph.traversal.labels.astype(np.int64) * n_classes + scores.argmax(axis=1)
    testable = np.flatnonzero(np.bincount(groups[labelled]) >= 2)
    if not len(testable):
        return
    margins = map_rows(scores, _measure_margins)
    order = np.argsort(groups, kind="stable")
    is_labelled = np.bincount(labelled, minlength=graph.n_nodes) > 0
    for group, start, stop in zip(testable, *np.searchsorted(groups[order], [testable, testable + 1]), strict=True):
        component, class_index = divmod(int(group), n_classes)
        nodes = region = order[start:stop]
        threshold = 0.0
        for level in range(_N_LEVELS):
            threshold += _find_threshold(margins[nodes] - threshold, graph.degrees[nodes])
            nodes = nodes[margins[nodes] > threshold]
            median = float(np.median(margins[nodes]))
            core = Core(component, class_index, level, region[is_labelled[region]], region, nodes, threshold, median)
            if core.fraction <= _MAX_CORE_FRACTION and core.compute_log_ratio(len(core.labelled)) > _MIN_LOG_RATIO:
                yield core


def _find_threshold(margins: np.ndarray, weights: np.ndarray) -> float:
    """Find the lowest threshold that is half the mean of the finite margins above it (Ridler and Calvard)."""
    threshold = 0.0
    previous_count = -1
    for _ in range(_MAX_THRESHOLD_STEPS):
        above = (margins > threshold) & np.isfinite(margins)
        if (count := int(above.sum())) in (0, previous_count):
            break
        margins = margins[above]
        weights = weights[above]
        previous_count = count
        threshold = float(np.average(margins, weights=weights)) / 2
    return threshold


def _keep_clusters(graph: Graph, cores: list[Core]) -> list[Core]:
    """Keep the cores that are clusters. Labels chosen close together are concentrated too, but not in a cluster."""
    if not cores:
        return cores
    volumes = np.array([graph.degrees[core.nodes].sum() for core in cores])
    max_cuts = np.minimum(_measure_cuts(graph, [core.region for core in cores]), _MAX_CORE_CONDUCTANCE * volumes)
    return list(compress(cores, _measure_cuts(graph, [core.nodes for core in cores]) < max_cuts))


def _measure_cuts(graph: Graph, node_sets: list[np.ndarray]) -> np.ndarray:
    """Return the weight of the edges that leave each of these disjoint sets."""
    groups = np.full(graph.n_nodes, len(node_sets))
    for index, nodes in enumerate(node_sets):
        groups[nodes] = index
    return Quotient.of(graph, groups, len(node_sets) + 1).cuts[:-1]


def _count_held_out_inside(core: Core, potentials: Block, first_column: int) -> int:
    """Count the labels that rank within the core's fraction of the region, in the potential of the other fold."""
    unlabelled = np.setdiff1d(core.region, core.labelled, assume_unique=True)
    count = 0
    for fold in range(2):
        column = potentials[:, first_column + fold]
        boundary = np.quantile(column[unlabelled], 1 - core.fraction)
        count += int(np.count_nonzero(column[core.labelled[1 - fold :: 2]] > boundary))
    return count
