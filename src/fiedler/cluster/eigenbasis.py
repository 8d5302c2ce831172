"""The operator that suits a graph, and its lowest eigenpairs, kept for reuse."""

from dataclasses import dataclass

import numpy as np

from fiedler.graph.checks import seed_from
from fiedler.graph.graph import Graph
from fiedler.graph.spectrum import Operator, Spectrum, as_pencil, eigenpairs
from fiedler.linalg.eigen.approximate import RitzPairs, approximate_eigenpairs
from fiedler.metrics.quotient import is_dense

NETWORK_REGULARIZATION = 0.125  # of the mean degree
# In a larger graph, an eigenvector that the clusters do not rest on is not worth finding exactly.
LARGE = 20_000
_FEW_HOPS = 12
_USUAL_TOL = 1e-3
_SOLVED_DENSELY = 400  # nodes
_SKETCH_EFFORT = 7
_RESOLVED = 0.05


@dataclass
class Eigenbasis:
    """Eigenpairs on demand. `regularization` is added to every degree, and node j stands for `counts[j]` rows."""

    graph: Graph
    counts: np.ndarray
    laplacian: Operator
    regularization: float
    tol: float
    random_state: int
    found: Spectrum | None = None
    surveyed: RitzPairs | None = None

    @property
    def operator(self) -> str:
        return "regularized" if self.regularization else self.laplacian

    def lowest(self, count: int) -> Spectrum:
        """At least that many eigenpairs, or all that the graph has."""
        count, found = min(count, self.graph.n_nodes), self.found
        if found is None or len(found.values) < count:
            self.found = found = eigenpairs(
                self.graph,
                count,
                laplacian=self.laplacian,
                tol=self.tol,
                regularization=self.regularization,
                start=found,
                seed=seed_from(self.random_state),
            )
        return found

    def outline(self, count: int) -> RitzPairs:
        """At least that many eigenpairs, or all: exact, or else accurate enough to round."""
        if self.surveyed is not None and len(self.surveyed.values) >= count:
            return self.surveyed
        if self.is_surveyed and (pairs := self._survey(count)):
            self.surveyed = pairs
            return pairs
        found, self.surveyed = self.lowest(count), None
        return RitzPairs(found.values, found.vectors)

    def sketch(self, count: int, k: int) -> RitzPairs:
        """As `outline`, but only accurate enough to round into k clusters, which in few hops takes far less."""
        graph = self.graph
        if (
            self.surveyed is None
            and not self.regularization
            and self.tol >= _USUAL_TOL
            and graph.n_nodes > _SOLVED_DENSELY
            and graph.traversal.depth <= _FEW_HOPS
            and not is_dense(graph)  # whose eigenvalues may all lie too close for a fixed effort to part them
        ):
            pairs = self._survey(count, effort=_SKETCH_EFFORT)
            # It leaves eigenvalues far below the last unresolved, so those must all belong to the clusters.
            if pairs and pairs.values[k] > _RESOLVED * pairs.values[-1]:
                self.surveyed = pairs
                return pairs
            if pairs is None:
                return RitzPairs((found := self.lowest(count)).values, found.vectors)
        return self.outline(count)

    def _survey(self, count: int, **options: float) -> RitzPairs | None:
        if (self.found is not None and not self.surveyed) or 4 * count >= self.graph.n_nodes:
            return None
        pencil = as_pencil(self.graph, "symmetric", tau=self.regularization)[0]
        return approximate_eigenpairs(pencil, count, self.random_state, **options)

    @property
    def is_surveyed(self) -> bool:
        return self.graph.n_nodes > LARGE and (self.regularization > 0 or self.graph.traversal.depth <= _FEW_HOPS)
