"""The options and the result of the readers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fiedler.graph.graph import Graph

if TYPE_CHECKING:
    from fiedler.graph.mesh import Mesh
    from fiedler.io.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read`, which describes them."""

    kind: str | None = None
    format: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id_column: str | None = None
    standardize: bool | None = False
    weight: str | None = "auto"
    bipartite: bool | None = None
    directed: bool | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass
class Dataset:
    """The points or the graph in a file, as `read` returns them.

    A dataset of dense points can be used wherever an array can.

    Attributes
    ----------
    data : Graph, or ndarray or sparse array of shape (n_points, n_features)
        The graph or the points.
    names : ndarray of shape (n_points,) or (n_nodes,)
        The name of each row or node.
    columns : list of str
        The columns that were used, if the file is a table.
    notes : list of str
        Sentences on what was omitted, merged or assumed.
    table : Table or None
        The source table of points, which gives access to its other columns.
    mesh : Mesh or None
        The mesh, if the file holds one. `data` is then its graph.
    id_column : int or None
        The index of the column of `table` that names the rows.
    sides : ndarray of shape (n_nodes,) or None
        The side of each node, if the file holds a bipartite graph.

    Examples
    --------
    >>> points = Dataset(np.eye(2, 3), np.array(["a", "b"]), columns=["x", "y", "z"])
    >>> points.is_graph, points.select(["z", "x"]).shape
    (False, (2, 2))
    """

    data: Any
    names: Any
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    table: Table | None = field(default=None, repr=False)
    mesh: Mesh | None = None
    id_column: int | None = field(default=None, repr=False)
    sides: np.ndarray | None = field(default=None, repr=False)

    @property
    def is_graph(self) -> bool:
        """Whether `data` is a `Graph`."""
        return isinstance(self.data, Graph)

    @property
    def shape(self) -> tuple[int, int]:
        """(n_points, n_features), or (n_nodes, n_nodes) for a graph."""
        return (self.data.n_nodes,) * 2 if self.is_graph else self.data.shape

    def select(self, columns: list[str]) -> Dataset:
        """Select features of the points by name.

        Parameters
        ----------
        columns : list of str
            Names from `columns`, in the order to return them.

        Returns
        -------
        Dataset
            The same points with only these features.
        """
        return replace(self, data=self.data[:, list(map(self.columns.index, columns))], columns=columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Return the dense points, or raise TypeError for any other data."""
        if not isinstance(self.data, np.ndarray):
            raise TypeError("This file does not hold dense points: use its `.data`.")
        return self.data.astype(dtype or self.data.dtype, copy=bool(copy))
