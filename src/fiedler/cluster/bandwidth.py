"""Choose the width of the Gaussian kernel."""

import logging

import numpy as np

from fiedler.cluster import components
from fiedler.cluster.rounding import Rounder
from fiedler.graph.cloud import PointCloud
from fiedler.graph.spectrum import eigenpairs

logger = logging.getLogger(__name__)

_HALVINGS = 4  # below the distance between neighbours


def widest_gap_sigma(cloud: PointCloud, k: int, *, spacing: float, widest: float, random_state: int) -> float:
    """The σ among `spacing` 2ʲ, up to `widest`, with the largest λₖ₊₁ - λₖ.

    The search goes down from the widest, and ends where the graph shatters: where it falls into more components, or
    one of its k lowest modes shrinks onto a speck. Such a graph can have a wide gap, but it describes outliers.
    """
    grid = spacing * 2.0 ** np.arange(np.ceil(np.log2(widest / spacing)), -_HALVINGS - 1, -1)
    best, best_gap, found, had_speck = float(grid[0]), -1.0, None, True
    for sigma in grid.tolist():
        logger.info("Trying σ = %.3g", sigma)
        graph = cloud.with_sigma(sigma).graph()
        if found is None:
            sizes = np.bincount(graph.components, cloud.counts)
            kept = components.sizeable(sizes, np.bincount(graph.components), k)
            core, n_components = kept[graph.components], max(graph.n_components, k)
            if kept.sum() > k or core.sum() <= k:  # there is no gap to widen
                return spacing if spacing <= best else best
        if graph.n_components > n_components or not graph.degrees[core].all():
            break
        graph = graph if core.all() else graph.subgraph(core)
        found = eigenpairs(
            graph, k + 1, laplacian="symmetric", tol=1e-3, regularization=0, start=found, seed=random_state
        )
        labels = Rounder(found.vectors, n_init=1, random_state=random_state).qr(k)
        sizes = np.bincount(labels, cloud.counts[core], k)
        has_speck = bool(sizes.min() < max(components.SPECK * sizes.mean(), min(3, sizes.mean() / 2)))
        if has_speck and not had_speck:
            break
        if (gap := found.values[k] - found.values[k - 1]) > best_gap or (had_speck and not has_speck):
            best, best_gap = sigma, gap
        had_speck = has_speck
    return best
