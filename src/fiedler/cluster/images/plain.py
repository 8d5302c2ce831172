"""The textbook method: every pixel is a node, and the weights are Gaussian in position and colour."""

import itertools

import numpy as np

from fiedler.backends.memory import require_memory
from fiedler.graph.graph import Graph
from fiedler.graph.kernels import gaussian_exponent

MAX_PLAIN_PIXELS = 2_000_000
_LEAK = 1e-3  # the least colour affinity, or the cheapest cuts would isolate single odd pixels
_BYTES_PER_EDGE = 100


def segment_pixels(
    colors: np.ndarray, inside: np.ndarray, k: int | None, seed: int, *, sigma: float | None, radius: float
) -> np.ndarray:
    """Spectral clusters of the pixel graph. Pixels that are not `inside` get -1."""
    from fiedler.cluster.spectral import SpectralClustering  # brings in scikit-learn, which is slow to import

    labels = np.full(inside.shape, -1)
    if inside.sum() == 1:
        labels[inside] = 0
    else:
        model = SpectralClustering(k or "auto", random_state=seed)
        model.fit(pixel_graph(colors, inside, sigma=sigma, radius=radius))
        # A photograph seldom has a cut clear enough to count as clusters, so its widest eigengap decides.
        if not k and model.n_clusters_ == 1 and np.ptp(colors[inside], axis=0).any() and model.runners_up_:
            model = model.recluster(model.runners_up_[0].n_clusters)
        labels[inside] = model.labels_
    return labels


def pixel_graph(colors: np.ndarray, inside: np.ndarray, *, sigma: float | None, radius: float) -> Graph:
    """exp(-d²/2r²) (exp(-c²/2σ²) + 0.001) between inside pixels at distance d ≤ r whose colours differ by c.

    Without `sigma`, σ is the mean of c over those pairs.
    """
    n, (height, width) = int(inside.sum()), inside.shape
    downs, reach = range(min(int(radius) + 1, height)), min(int(radius), width - 1)
    require_memory(_BYTES_PER_EDGE * n * len(downs) * (2 * reach + 1), "The pixel graph", "Use a smaller radius.")
    numbers = np.cumsum(inside, dtype=np.int32).reshape(inside.shape) - 1
    parts = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))]
    for down, across in itertools.product(downs, range(-reach, reach + 1)):
        if (down, across) > (0, 0) and (distance := np.hypot(down, across)) <= radius:
            here = np.s_[: height - down, max(-across, 0) : width - max(across, 0)]
            there = np.s_[down:, max(across, 0) : width - max(-across, 0)]
            both = inside[here] & inside[there]
            change = np.linalg.norm(colors[here] - colors[there], axis=2)[both]
            nearness = np.full(len(change), np.exp(-0.5 * (distance / radius) ** 2))
            parts.append((numbers[here][both], numbers[there][both], change, nearness))
    first, second, change, nearness = map(np.concatenate, zip(*parts, strict=True))
    sigma = sigma or (change.mean() if change.any() else 1.0)
    return Graph.from_indices(first, second, nearness * (np.exp(gaussian_exponent(change, sigma)) + _LEAK), n_nodes=n)
