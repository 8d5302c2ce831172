"""Line plots of spectra and sweep profiles."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from fiedler.cluster.gaps import eigengap
from fiedler.cluster.sweep import Cut
from fiedler.plot.style import BLUE, FOREGROUND, MUTED, ORANGE, prepare_axes

_MAX_PROFILE_POINTS = 2000


def spectrum(values: Any, k: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot eigenvalues in ascending order, with the gap λₖ₊₁ - λₖ shaded.

    Parameters
    ----------
    values : array-like of shape (n_eigenvalues,), Spectrum or fitted estimator
        The eigenvalues.
    k : int, default=None
        Number of eigenvalues below the gap. None takes the estimator's `n_clusters_`, or else `eigengap(values)`.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> spectrum([0, 0.20, 0.22, 0.43, 0.45]).get_legend().get_texts()[0].get_text()
    'gap after k = 3'
    """
    is_model = hasattr(values, "n_clusters_")
    k = k or (values.n_clusters_ if is_model else None)
    values = np.sort(getattr(values, "eigenvalues_", getattr(values, "values", values)))
    k = k or (eigengap(values) if len(values) > 1 else 1)
    values = values[: 2 * k + 8] if is_model else values
    ax = prepare_axes(ax)
    index = np.arange(1, len(values) + 1)
    size = np.clip(1200 / len(values), 6, 40)
    ax.scatter(index, values, s=size, c=np.where(index <= k, BLUE, MUTED), zorder=3)
    if k < len(values):
        ax.axhspan(values[k - 1], values[k], color=ORANGE, alpha=0.2, lw=0, label=f"gap after k = {k}")
        ax.plot([k, k + 1], values[k - 1 : k + 1], color=ORANGE)
        ax.legend(loc="upper left", frameon=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="index", ylabel="eigenvalue")
    return ax


def sweep(cut: Cut, *, ax: Axes | None = None) -> Axes:
    """Plot the score of each prefix of a sweep, the selected cut and the Cheeger bounds.

    Parameters
    ----------
    cut : Cut
        The result of `sweep_cut`.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from fiedler import generators, sweep_cut
    >>> sweep(sweep_cut(generators.path(10))).get_ylabel()
    'conductance'
    """
    ax = prepare_axes(ax)
    profile = cut.profile
    # Each bin of consecutive prefixes is represented by its minimum, so that downsampling keeps the minima.
    bins = np.array_split(np.arange(len(profile)), min(len(profile), _MAX_PROFILE_POINTS))
    sample_indices = np.array([indices[profile[indices].argmin()] for indices in bins])
    ax.plot(sample_indices + 1, profile[sample_indices], color=BLUE)
    size = np.count_nonzero(cut.mask == cut.mask[cut.order[0]])
    ax.plot(size, cut.value, "o", color=ORANGE, zorder=3, label=f"cut: {cut.value:.3g}")
    if cut.objective == "conductance":
        ax.axhline(cut.upper_bound, color=MUTED, ls="--", label=f"√(2λ₂) = {cut.upper_bound:.3g}")
        ax.axhline(cut.lower_bound, color=FOREGROUND, ls=":", label=f"λ₂/2 = {cut.lower_bound:.3g}")
    if cut.lower_bound > 0 and profile.max() > 30 * cut.lower_bound:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set(xlabel="nodes on the first side", ylabel=cut.objective.replace("_", " "))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, columnspacing=1, handlelength=1.5)
    return ax


def local_sweep(cluster: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the conductance of each prefix of a local sweep, and the selected cluster.

    Parameters
    ----------
    cluster : LocalCluster
        The result of `local_cluster`.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from fiedler import generators, local_cluster
    >>> local_sweep(local_cluster(generators.block_model([20, 20], 0.6, 0.03), 0)).get_ylabel()
    'conductance'
    """
    ax = prepare_axes(ax)
    label = f"{len(cluster.nodes):,} nodes: {cluster.conductance:.3g}"
    ax.semilogx(np.arange(1, len(cluster.profile) + 1), cluster.profile, color=BLUE)
    ax.plot(len(cluster.nodes), cluster.conductance, "o", color=ORANGE, label=label)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set(xlabel="nodes, from the seeds outwards", ylabel="conductance", ylim=(0, None))
    ax.legend(loc="lower left", frameon=False)
    return ax
