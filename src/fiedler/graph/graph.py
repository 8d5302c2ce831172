"""The immutable, validated graph that every task starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from fiedler.backends import backend_of, gpu_for, is_cupy
from fiedler.backends.cuda import is_on_gpu
from fiedler.backends.protocol import Backend, Matrix, Traversal
from fiedler.backends.resident import ResidentMatrix
from fiedler.graph import adjacency as matrices
from fiedler.graph import foreign
from fiedler.graph.alignment import align_adjacency_frame
from fiedler.graph.edge_lists import EdgeList, is_dask_frame, number_edges
from fiedler.graph.geometry import Geometry


class Graph:
    """Nodes joined by edges of positive weight. Self-loops are dropped.

    Parameters
    ----------
    adjacency
        A square SciPy, NumPy or CuPy matrix W, or a NetworkX, igraph or PyTorch Geometric graph. It is copied.
        A data frame's rows and columns are matched by name. A masked entry is no edge.
    directed
        Whether W[i, j] is an arc from i to j. Otherwise W must be symmetric up to rounding.
    names
        One name for each node. By default the source's own, or 0 to n - 1.
    device
        "cpu", or "cuda" to keep the graph on a GPU. By default it stays where it is.
    weight : str or None, default "auto"
        The edge attribute that holds the weights of another library's graph, or None for unweighted edges.
        "auto" takes the attribute named `weight`, or else the only one named like a strength, such as `value` or
        `count`. It refuses other numeric attributes, except ids and times.

    Examples
    --------
    >>> graph = Graph([[0, 2, 0], [2, 0, 1], [0, 1, 0]])
    >>> graph
    Graph(3 nodes, 2 edges)
    >>> graph.degrees
    array([2., 3., 1.])
    """

    _names: Any
    geometry: Geometry | None = None  # set by `similarity_graph`

    def __init__(
        self,
        adjacency: Any,
        directed: bool = False,
        *,
        names: ArrayLike | None = None,
        device: str | None = None,
        weight: str | None = "auto",
    ) -> None:
        own_names, gpu = None, gpu_for(adjacency, device)
        if weight != "auto" and not foreign.is_foreign_graph(adjacency):
            raise ValueError(f"weight={weight!r} applies only to a NetworkX, igraph or PyTorch Geometric graph.")
        if isinstance(adjacency, Graph) and adjacency.is_resident and directed >= adjacency.directed:
            self._adopt(adjacency.to(device).weights, directed, adjacency._names if names is None else names)
            return
        if isinstance(adjacency, Graph):
            adjacency, own_names = adjacency.adjacency, adjacency._names
        elif foreign.is_foreign_graph(adjacency):
            adjacency, own_names = foreign.to_matrix(adjacency, weight)
        elif hasattr(adjacency, "columns"):
            adjacency, own_names = align_adjacency_frame(adjacency)
        self._adopt(_validated(adjacency, directed, gpu), directed, None)
        if (names := own_names if names is None else names) is not None:
            self._names = _name_array(names, self.n_nodes)

    @classmethod
    def trusted(cls, adjacency: Matrix, directed: bool = False, *, names: Any = None) -> Self:
        """Take over, without copy or checks, a float64 matrix of the kind that `weights` returns."""
        graph = cls.__new__(cls)
        graph._adopt(adjacency, directed, names)
        return graph

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        directed: bool = False,
        nodes: Sequence[Any] | None = None,
        weight: str | None = "auto",
        bipartite: bool | None = None,
    ) -> Self:
        """Build a graph from (source, target) pairs, (source, target, weight) triples, or a data frame of them.

        A frame's columns are selected as `read_graph` selects them. Repeats are counted as in `from_indices`.

        Parameters
        ----------
        edges : iterable, array or data frame
            A Dask frame gives a graph on the active client's workers.
        directed : bool, default False
            Whether each edge is an arc from its source to its target.
        nodes : sequence, optional
            The names in the order of the nodes, which may add isolated ones. By default, as they first appear.
        weight : str or None, default "auto"
            The frame's column that holds the weights, or None for unweighted edges.
        bipartite : bool, optional
            Whether sources and targets are separate sets of nodes, named like "user 7" and "item 7".
            By default, as the frame's column names say.

        Returns
        -------
        Graph

        Examples
        --------
        >>> Graph.from_edges([("ann", "bo", 2.0), ("bo", "cy", 1.0)]).names.tolist()
        ['ann', 'bo', 'cy']
        """
        if is_dask_frame(edges):
            from fiedler.graph.dask_frames import assemble_frame

            weights, names = assemble_frame(edges, nodes, directed, weight, bipartite)
            return cls.trusted(weights, directed, names=names)
        listed: EdgeList = number_edges(edges, nodes, weight, bipartite)
        return cls.from_indices(*listed[:3], n_nodes=len(listed.names), names=listed.names, directed=directed)

    @classmethod
    def from_indices(
        cls,
        sources: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        n_nodes: int,
        names: ArrayLike | None = None,
        directed: bool = False,
    ) -> Self:
        """Build a graph from edges between node numbers.

        Repeats of an edge add up, and so do the two directions of an undirected edge. If every edge is listed
        equally often in both directions, as in a symmetric matrix, each pair counts once, at the mean of the two.

        >>> Graph.from_indices([0, 1, 1, 1], [1, 0, 2, 2], n_nodes=3).adjacency.toarray()[1]
        array([2., 0., 2.])
        >>> Graph.from_indices([0, 1, 1, 2], [1, 0, 2, 1], n_nodes=3).adjacency.toarray()[1]
        array([1., 0., 1.])
        """
        adjacency = matrices.from_edges(sources, targets, weights, n_nodes, names, directed=directed)
        return cls.trusted(adjacency, directed, names=names)

    def _adopt(self, adjacency: Matrix, directed: bool, names: Any) -> None:
        self._adjacency, self._directed = adjacency, bool(directed)
        if not self.is_resident:
            self._adjacency = matrices.sealed(adjacency)
        # The names of a graph on workers stay there until they are asked for.
        self._names = names if names is None or self.is_resident else _name_array(names, adjacency.shape[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._adjacency, self._directed, self._names)

    def __repr__(self) -> str:
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} {'arcs' if self.directed else 'edges'})"

    @property
    def adjacency(self) -> sp.csr_array:
        """The weights W, as read-only float64 CSR with sorted int32 indices."""
        if self.is_resident:
            raise ValueError(
                "This needs the whole graph in one process, and it is on Dask workers or a GPU. "
                "If it fits, use graph.gathered()."
            )
        return matrices.sealed(self._adjacency)

    @property
    def weights(self) -> Matrix:
        """W wherever it lives: `adjacency`, or the back end's own matrix."""
        return self._adjacency if self.is_resident else self.adjacency

    @property
    def is_resident(self) -> bool:
        """Whether the edges are on Dask workers or a GPU."""
        return isinstance(self._adjacency, ResidentMatrix)

    @property
    def backend(self) -> Backend:
        return backend_of(self._adjacency)

    @property
    def directed(self) -> bool:
        return self._directed

    @property
    def names(self) -> np.ndarray:
        return np.arange(self.n_nodes) if self._names is None else np.asarray(self._names)

    @property
    def n_nodes(self) -> int:
        return self._adjacency.shape[0]

    @property
    def n_edges(self) -> int:
        return self._adjacency.nnz if self.directed else self._adjacency.nnz // 2

    @cached_property
    def degrees(self) -> np.ndarray:
        """The row sums of W."""
        return _read_only(self.backend.row_sums(self._adjacency))

    @cached_property
    def n_links(self) -> np.ndarray:
        """Each node's number of edges, or of arcs that leave it."""
        return _read_only(self.backend.map_matrix(lambda part: np.diff(part.indptr), self._adjacency))

    @cached_property
    def traversal(self) -> Traversal:
        """A breadth-first search that ignores direction."""
        graph = self.undirected()
        return graph.backend.traverse(graph.weights)

    @cached_property
    def components(self) -> np.ndarray:
        """Each node's connected component, numbered from the largest down. Direction is ignored."""
        labels = self.traversal.labels
        by_size = np.argsort(-np.bincount(labels), kind="stable")
        return _read_only(np.argsort(by_size).astype(np.int32)[labels])

    @property
    def n_components(self) -> int:
        return int(self.traversal.labels.max()) + 1

    def subgraph(self, nodes: ArrayLike) -> "Graph":
        """The graph among the given distinct node numbers, in their order, or among the nodes of a boolean mask."""
        chosen = np.arange(self.n_nodes)[np.asarray(nodes)] if np.size(nodes) else np.empty(0, int)
        if len(chosen) == 0 or np.bincount(chosen).max() > 1:
            raise ValueError("A subgraph needs at least one node, and each node once.")
        weights = self.backend.restrict_to(self._adjacency, chosen)
        if self.is_resident:
            return Graph.trusted(weights, self.directed, names=_Chosen(self._names, chosen))
        weights.sort_indices()
        return Graph.trusted(weights, self.directed, names=self.names[chosen])

    def distributed(self, client: Any = None) -> "Graph":
        """The same graph on the workers of a Dask client, by default the active one."""
        from fiedler.backends.dask.backend import spread

        if self.is_resident and not is_on_gpu(self._adjacency) and client is None:
            return self
        return Graph.trusted(spread(self.adjacency, client), self.directed, names=self._names)

    def to(self, device: str | None) -> "Graph":
        """The same graph on "cpu" or "cuda". With None it stays where it is, and with "cpu" so does a Dask graph."""
        gpu = gpu_for(self, device)
        if is_on_gpu(self._adjacency):
            return self.gathered() if device == "cpu" else self
        return (
            self if gpu is None else Graph.trusted(gpu.adopt_matrix(self.adjacency), self.directed, names=self._names)
        )

    def gathered(self) -> "Graph":
        """The same graph in this process."""
        if not self.is_resident:
            return self
        matrices.check_size(self.n_nodes, self._adjacency.nnz)
        weights = self.backend.host_matrix(self._adjacency).sorted_indices()
        return Graph.trusted(weights, self.directed, names=None if self._names is None else self.names)

    def undirected(self) -> "Graph":
        """The graph with weights (W + Wᵀ) / 2."""
        if not self.directed:
            return self
        return Graph.trusted(self.backend.mean_with_transpose(self._adjacency), names=self._names)


@dataclass
class _Chosen:
    """Some of a graph's names, which are fetched only on demand."""

    names: Any
    nodes: np.ndarray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.nodes if self.names is None else np.asarray(self.names)[self.nodes]


def is_graph(data: Any) -> bool:
    """Whether this is a graph object, ours or another library's, and not a bare matrix or table."""
    return isinstance(data, Graph) or foreign.is_foreign_graph(data)


def as_undirected(data: Any, device: str | None = None) -> Graph:
    """A graph or adjacency matrix as a `Graph`, for the functions that have no use for direction."""
    graph = data.to(device) if isinstance(data, Graph) else Graph(data, device=device)
    if graph.directed:
        raise ValueError("This needs an undirected graph. Pass graph.undirected() to average the two directions.")
    return graph


def _validated(matrix: Any, directed: bool, gpu: Any) -> Matrix:
    """A clean sparse matrix is checked on the GPU that will hold it. Any other is mended, or refused, on the host."""
    if gpu is not None and getattr(matrix, "format", None) == "csr" and matrix.dtype.kind in "biuf":
        matrices.check_size(matrix.shape[0], matrix.nnz)
        if matrix.shape == matrix.shape[:1] * 2 and (clean := gpu.clean_copy(matrix)) is not None:
            return clean
    weights = matrices.validated(matrix.get() if is_cupy(matrix) else matrix, directed)
    return weights if gpu is None else gpu.adopt_matrix(weights)


def _unpickle(adjacency: sp.csr_array, directed: bool, names: np.ndarray | None) -> Graph:
    return Graph.trusted(adjacency, directed, names=names)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _name_array(names: Any, n_nodes: int) -> np.ndarray:
    # As objects, so that 7 and "7" stay apart and a tuple stays one name.
    array = names.copy() if isinstance(names, np.ndarray) else np.fromiter(names, object)
    if array.shape != (n_nodes,):
        raise ValueError(f"There are {len(array):,} names for {n_nodes:,} nodes. Give one name for each node.")
    return _read_only(array)
