"""Work on rows wherever they are: in this process, on Dask workers or on a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fiedler.backends import gpu_for
from fiedler.backends.resident import Resident


def device_for(data: Any, device: str | None) -> str | None:
    """CuPy input asks for the GPU, unless the option says otherwise."""
    return "cuda" if gpu_for(data, device) else device


def map_rows(rows: Any, function: Callable[..., Any], *others: Any) -> Any:
    """function(rows, *others), which treats each row by itself. Unlike `backend_of`, this loads no kernels."""
    return rows.backend.map_rows(function, rows, *others) if isinstance(rows, Resident) else function(rows, *others)


def fetched(rows: Any) -> Any:
    """The rows in this process."""
    return np.asarray(rows) if isinstance(rows, Resident) else rows


def on_workers(data: Any) -> bool:
    """Whether a block or a matrix is on Dask workers, and so may be too large to fetch."""
    return hasattr(getattr(data, "backend", None), "team")
