"""Figures of graphs, spectra and clusters. Each function draws on `ax`, or on a new figure, and returns the axes."""

__lazy_modules__ = [
    "fiedler.plot.curves",
    "fiedler.plot.groups",
    "fiedler.plot.matrix",
    "fiedler.plot.regions",
    "fiedler.plot.scatter",
    "fiedler.plot.tree",
]

from fiedler.plot.curves import local_sweep, spectrum, sweep
from fiedler.plot.groups import flow, memberships, timeline
from fiedler.plot.matrix import adjacency
from fiedler.plot.regions import overlay, segments
from fiedler.plot.scatter import clusters, graph
from fiedler.plot.tree import dendrogram

__all__ = [
    "adjacency",
    "clusters",
    "dendrogram",
    "flow",
    "graph",
    "local_sweep",
    "memberships",
    "overlay",
    "segments",
    "spectrum",
    "sweep",
    "timeline",
]
