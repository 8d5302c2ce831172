"""Choose among the scales of a graph. These are pure functions of the scores."""

from dataclasses import dataclass

import numpy as np

from fiedler.cluster.hierarchy.scales import MIN_EFFECTIVE_COUNT, ScaleSpace

_DETAIL_EXPONENT = 0.1  # of the cluster count: between equally stable scales, the finer one says more
_RETENTION_EXPONENT = 1.5  # the finest scales of any graph are stable, and retain little
_TIED_MERIT = 0.96
_MIN_LEVEL_RATIO = 2.0  # between the effective cluster counts of two levels
_MIN_RELATIVE_STABILITY = 0.75
_MAX_LEVELS = 4
_OVERVIEW_RATIO = 4
# Replicates of simulated graphs without clusters stay below these agreements:
_RANDOM_GRAPH_AGREEMENT = 0.5
_CLOUD_AGREEMENT = 0.9
_HIGH_DIMENSIONAL_SLACK = 1.15
_MIN_ARBITRARY_COUNT = 6  # a cloud in many dimensions has no preferred partition into more clusters


@dataclass(frozen=True)
class Scores:
    """One entry for each scale, from fine to coarse."""

    effective_counts: np.ndarray
    retentions: np.ndarray
    agreements: np.ndarray  # with the replicates at the same resolution
    stabilities: np.ndarray  # the same, averaged with those at the adjacent resolutions
    neighborhood_count: float  # nodes over the mean edge count; any graph reproduces more clusters than this

    @classmethod
    def from_space(cls, space: ScaleSpace, neighborhood_count: float) -> "Scores":
        counts, retentions = np.transpose([(scale.effective_count, scale.retention) for scale in space.scales])
        finer, same, coarser = space.agreements.T
        stabilities = np.clip((finer + 2 * same + coarser) / 4, 0, 1)
        return cls(counts, retentions, same, stabilities, max(neighborhood_count, 2))

    def exceeds_random_graph(self) -> bool:
        """Whether some scale is reproduced better than a partition of a random graph is."""
        return bool((self.agreements > _RANDOM_GRAPH_AGREEMENT)[self._find_candidates(self.neighborhood_count)].any())

    def exceeds_cloud(self, *, is_high_dimensional: bool) -> bool:
        """Whether some scale is reproduced better than a partition of one smooth density is.

        Perturbation shifts a boundary through such a cloud by more than one edge, so the fraction of nodes that change
        cluster exceeds the fraction of edges that are cut.
        """
        slack = _HIGH_DIMENSIONAL_SLACK if is_high_dimensional else 1
        is_anchored = 1 - self.agreements < slack * (1 - self.retentions) * (1 - 1 / self.effective_counts)
        is_anchored &= self.agreements > _RANDOM_GRAPH_AGREEMENT
        if is_high_dimensional:
            is_anchored |= (self.agreements > _CLOUD_AGREEMENT) & (self.effective_counts > _MIN_ARBITRARY_COUNT)
        return bool(is_anchored[self._find_candidates(self.neighborhood_count)].any())

    def select_scales(self) -> list[int]:
        """The indices of the scales worth showing, the best first."""
        merits = self.stabilities * np.maximum(self.retentions, 0) ** _RETENTION_EXPONENT
        merits *= self.effective_counts**_DETAIL_EXPONENT * np.sqrt(1 - 1 / self.effective_counts)
        merits *= self._find_candidates(2 * self.neighborhood_count)
        # Where many unstable scales are about as good, the very best is chance, and the middle one is reproducible.
        tied = np.flatnonzero(merits >= _TIED_MERIT * merits.max())
        is_chance = len(tied) > 2 and self.stabilities[merits.argmax()] < _CLOUD_AGREEMENT
        selected = [int(tied[len(tied) // 2] if is_chance else merits.argmax())]
        # The finest scale has no finer replicate to disagree with, so it is no peak.
        padded = np.pad(self.stabilities, 1, constant_values=(np.inf, 0))
        is_peak = (self.stabilities >= padded[:-2]) & (self.stabilities >= padded[2:])
        is_peak &= self._find_candidates(self.neighborhood_count)
        is_peak &= self.stabilities >= _MIN_RELATIVE_STABILITY * self.stabilities[selected[0]]
        for index in sorted(np.flatnonzero(is_peak).tolist(), key=lambda index: -merits[index]):
            log_ratios = np.log(self.effective_counts[selected] / self.effective_counts[index])
            if len(selected) < _MAX_LEVELS and np.abs(log_ratios).min() >= np.log(_MIN_LEVEL_RATIO):
                selected.append(index)
        return selected

    def select_overview(self, best_index: int) -> list[int]:
        """The most stable scale with at most a quarter of the best one's clusters, if it is stable enough."""
        stabilities = self.stabilities * self._find_candidates(self.effective_counts[best_index] / _OVERVIEW_RATIO)
        is_stable = stabilities.max() >= _MIN_RELATIVE_STABILITY * self.stabilities[best_index]
        return [int(stabilities.argmax())] if is_stable else []

    def _find_candidates(self, max_count: float) -> np.ndarray:
        return (self.effective_counts >= MIN_EFFECTIVE_COUNT) & (self.effective_counts <= max_count)
