"""Slice and convert the columns of a result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    pass


def split_row_ranges(columns: Mapping[str, Any], n_cells: int) -> list[slice]:
    """Split the rows into consecutive ranges of at most `n_cells` cells, or of one row."""
    step = max(n_cells // len(columns), 1)
    return [slice(start, start + step) for start in range(0, len(next(iter(columns.values()))), step)]


def to_python_values(array: np.ndarray) -> list[Any]:
    """Convert an array to a list, with None for NaN."""
    if array.dtype.kind == "f" and (is_missing := np.isnan(array)).any():
        array = array.astype(object)
        array[is_missing] = None
    return array.tolist()


def get_python_type(cells: Any) -> type:
    """Return bool, int, float or str, according to the dtype of `cells`."""
    return {"b": bool, "i": int, "u": int, "f": float}.get(cells.dtype.kind, str)
