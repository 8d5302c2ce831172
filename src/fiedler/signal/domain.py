"""The domain of a signal: a graph with one of its Laplacians, or a manifold."""

from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from fiedler.graph.alignment import align_to_nodes
from fiedler.graph.checks import check_choice, fill_masked
from fiedler.graph.graph import Graph, as_undirected
from fiedler.graph.laplacian import Kind
from fiedler.graph.manifold import Manifold
from fiedler.graph.spectrum import as_pencil
from fiedler.linalg.operator import Pencil


class Domain:
    """The operator M⁻¹K, and the change of variables between signals and the vectors that it acts on."""

    def __init__(self, graph: Any, laplacian: Kind) -> None:
        check_choice("laplacian", laplacian, get_args(Kind))
        self.laplacian = laplacian
        self.source: Graph | Manifold
        if isinstance(graph, Manifold):
            if laplacian != "combinatorial":
                raise ValueError(f"laplacian={laplacian!r} does not apply: a manifold has only Laplace-Beltrami.")
            self.source = graph
            self.pencil = graph.pencil()
            self.n_rows = len(graph.nodes)
        else:
            self.source = as_undirected(graph)
            _ = self.source.adjacency  # refuses a graph on workers or a GPU, before any work
            self.pencil = as_pencil(self.source, laplacian)[0]
            self.n_rows = self.source.n_nodes
        self._sqrt_mass = np.sqrt(self.pencil.mass)[:, None] if laplacian == "symmetric" else None

    def as_signal(self, signal: ArrayLike) -> np.ndarray:
        """Validate a signal with a row for each node. A pandas index of node names sets the order."""
        return as_signal(align_to_nodes(signal, self.source), self.n_rows)

    def to_operator_space(self, columns: np.ndarray) -> np.ndarray:
        """Convert signals to the vectors that the operator acts on."""
        if isinstance(self.source, Manifold):
            return self.source.per_node(columns)
        return columns if self._sqrt_mass is None else columns / self._sqrt_mass

    def to_signal_space(self, columns: np.ndarray) -> np.ndarray:
        """Invert `to_operator_space`."""
        if isinstance(self.source, Manifold):
            return self.source.per_row(columns)
        return columns if self._sqrt_mass is None else columns * self._sqrt_mass


def as_block(pencil: Pencil, columns: np.ndarray, dtype: type) -> np.ndarray:
    """Copy `columns` to a zero-padded block for the back end. A single column is faster without padding."""
    width = columns.shape[1]
    block = pencil.backend.empty(pencil.n, 1 if width == 1 else pencil.backend.padded(width), dtype)
    block[:, :width] = columns
    block[:, width:] = 0
    return block


def as_signal(signal: ArrayLike, n_rows: int, row_kind: str = "node") -> np.ndarray:
    """Validate a signal as a finite float64 array of shape (n_rows,) or (n_rows, n_signals)."""
    values = np.asarray(fill_masked(signal))
    if values.dtype.kind not in "biufO":
        raise TypeError(f"A signal holds real numbers, and this one holds {values.dtype}.")
    values = values.astype(np.float64, copy=False)
    if values.ndim not in (1, 2) or len(values) != n_rows or 0 in values.shape[1:]:
        raise ValueError(f"The signal needs {n_rows:,} rows, one for each {row_kind}, and its shape is {values.shape}.")
    if values.size and not np.isfinite(values.sum()) and not np.isfinite(values).all():
        row_index = np.argwhere(~np.isfinite(values))[0, 0]
        raise ValueError(f"The signal is NaN or infinite in row {row_index}. Fill in such values first.")
    return values
