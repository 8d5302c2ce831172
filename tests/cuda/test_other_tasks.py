"""Given a graph or points on the GPU, each task gives the CPU's answer, or says at once that it needs one process."""

import numpy as np
import pytest

import fiedler
from fiedler import generators, metrics, plot, semi_supervised, signal
from fiedler.backends.resident import Resident

pytestmark = pytest.mark.usefixtures("backend")

GRAPH = generators.block_model([90, 80, 70], 0.3, 0.01)
TRUTH = np.repeat([0, 1, 2], [90, 80, 70])
POINTS = np.random.default_rng(0).normal(size=(240, 3)) + 5 * np.eye(3)[TRUTH]
LABELS = np.where(np.arange(240) % 10, -1, TRUTH)


def classifier(name):
    return lambda X: getattr(semi_supervised, name)().fit(X, LABELS).label_distributions_


ON_EITHER = {
    "recursive": lambda X: fiedler.RecursiveSpectralClustering(3).fit_predict(X),
    "overlap": lambda X: fiedler.OverlappingClustering(3).fit(X).weights_,
    "diffusion": lambda X: fiedler.DiffusionMap().fit(X).eigenvalues_,
    **{name: classifier(name) for name in ("MinCutClassifier", "LabelSpreading", "LabelPropagation")},
}
ON_GRAPHS = {
    "sweep": lambda graph: fiedler.sweep_cut(graph).mask,
    "local": lambda graph: fiedler.local_cluster(graph, 0).nodes,
    "time": lambda graph: fiedler.TemporalClustering(3).fit(graph).labels_,
    "direction": lambda graph: fiedler.DirectedClustering(3).fit(graph).labels_,
    "layout": lambda graph: np.abs(fiedler.layout(graph)),
    "laplacian": lambda graph: fiedler.laplacian(graph).diagonal(),
    "modularity": lambda graph: metrics.modularity(graph, TRUTH),
    "bound": lambda graph: metrics.normalized_cut_lower_bound(graph, 3),
    "heat": lambda graph: signal.heat(graph, POINTS, 0.1),
    "smooth": lambda graph: signal.smooth(graph, POINTS, 100),
    "energy": lambda graph: signal.dirichlet_energy(graph, POINTS),
    "gradient": lambda graph: signal.gradient(graph, POINTS),
    "fourier": lambda graph: np.abs(signal.fourier_basis(graph, 3).transform(POINTS)),
    "picture": lambda graph: plot.adjacency(graph).get_xlim(),
}
ON_POINTS = {
    "manifold": lambda X: fiedler.laplace_beltrami(X).mass,
    **{
        name: classifier(name)
        for name in ("LaplacianRLS", "LaplacianSVM", "MaxMarginGraphCut", "TransductiveSVM", "OnlineHarmonicClassifier")
    },
}


def check(task, here, there):
    try:
        found = task(there)
    except ValueError as error:
        assert "in one process" in str(error)
    else:
        assert not isinstance(found, Resident)
        np.testing.assert_allclose(found.get() if hasattr(found, "get") else found, task(here), atol=0.02)


@pytest.mark.parametrize("name", ON_EITHER | ON_GRAPHS)
def test_a_graph_on_the_gpu(name):
    check((ON_EITHER | ON_GRAPHS)[name], GRAPH, GRAPH.to("cuda"))


@pytest.mark.parametrize("name", ON_EITHER | ON_POINTS)
def test_points_on_the_gpu(cupy, name):
    check((ON_EITHER | ON_POINTS)[name], POINTS, cupy.asarray(POINTS))
