"""The algebra of tall blocks. See `BlockOperations`."""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike

from fiedler.backends.cuda.launch import Array, Kernels, kernels, lanes
from fiedler.backends.cuda.matrix import per_column
from fiedler.backends.cuda.memory import explains_full_memory
from fiedler.backends.cuda.store import Store, device_array
from fiedler.backends.protocol import PerColumn
from fiedler.backends.resident import Resident
from fiedler.backends.small import padded_width, peak_signs

# Sums over rows are split among about this many threads, which fill a large card, on every card alike.
_THREADS = 2**18
_LEAST_ROWS = 32  # a thread
_COMBINED_ROWS = 4  # a thread


@explains_full_memory
class Blocks(Store):
    def padded(self, width: int) -> int:
        return padded_width(width)

    def random(self, n: int, width: int, dtype: DTypeLike, seed: int) -> Resident:
        x = self.empty(n, width, dtype)
        module, size = _module(x)
        module.launch("fill_random", n, width // size, np.random.default_rng(seed).integers(2**62), x.storage)
        return x

    def set_columns(self, x: Resident, array: Any) -> Resident:
        x.storage[:, : array.shape[1]] = device_array(array)
        return x

    def copy_columns(self, x: Resident, out: Resident, first: int = 0) -> Resident:
        shared = min(x.shape[1] - first, out.shape[1])
        out.storage[:, :shared] = device_array(x)[:, first : first + shared]
        return out

    def gram(self, lefts: Sequence[Resident], rights: Sequence[Resident], mass: Array) -> np.ndarray:
        module, size = _module(*lefts, *rights)
        height, width = (sum(block.shape[1] for block in side) for side in (lefts, rights))
        n_tiles = height * width // size**2
        parts = cupy.empty((height * width, n_parts := _n_parts(len(mass), n_tiles)))
        module.launch("gram", n_parts, n_tiles, len(mass), *_three(lefts, size), *_three(rights, size), mass, parts)
        return parts.sum(axis=1).get().reshape(height, width)

    def column_dots(self, x: Resident, y: Resident, mass: Array) -> np.ndarray:
        module, size = _module(x)
        parts = cupy.empty((x.shape[1], n_parts := _n_parts(len(x), x.shape[1] // size)))
        module.launch("column_dots", n_parts, x.shape[1] // size, len(x), x.storage, y.storage, mass, parts)
        return parts.sum(axis=1).get()

    def combine(self, blocks: Sequence[Resident], mix: np.ndarray, add: Any = None, *, out: Resident) -> Resident:
        module, size = _module(*blocks, out)
        # Several threads read each row, so the result goes to new memory, which `out` then takes over.
        result, n = cupy.empty(out.shape, out.dtype), len(out)
        terms = (device_array(mix.astype(out.dtype)), None if add is None else add.storage, result)
        module.launch("combine", -(-n // _COMBINED_ROWS), out.shape[1] // size, n, *_three(blocks, size), *terms)
        out.storage = result
        return out

    def add_columns(
        self, a: PerColumn, x: Resident, b: PerColumn, y: Resident, *, out: Resident, picks: Array | None = None
    ) -> Resident:
        """With `picks`, row i gets y[picks[i]], and `out` may not be y."""
        module, size = _module(x)
        terms = (*per_column(a, x), x.storage, *per_column(b, y), y.storage, picks)
        module.launch("add_columns", len(x), x.shape[1] // size, *terms, out.storage)
        return out

    def scale_rows(self, factors: np.ndarray, x: Resident) -> Resident:
        x.storage *= device_array(factors)[:, None]
        return x

    def export(self, x: Any, n_columns: int, factors: np.ndarray, rows: np.ndarray, out: Any) -> None:
        # CuPy reduces along rows with the whole card, and down a few columns with a corner of it.
        columns = cupy.ascontiguousarray(device_array(x)[:, :n_columns].T) * device_array(factors)
        columns *= device_array(peak_signs(columns.min(axis=1).get(), columns.max(axis=1).get()))[:, None]
        out[rows] = self.block(columns.T)


def _module(*blocks: Resident) -> tuple[Kernels, int]:
    """The kernels for these blocks, and the number of columns in a pack."""
    size = lanes(*blocks)
    return kernels("blocks", Real=blocks[0].dtype, LANES=size, ROWS=_COMBINED_ROWS), size


def _n_parts(n: int, n_columns: int) -> int:
    return max(min(_THREADS // n_columns, n // _LEAST_ROWS), 1)


def _three(blocks: Sequence[Resident], size: int) -> list[Any]:
    given = [item for block in blocks for item in (block.storage, block.shape[1] // size)]
    return given + [None, 0] * (3 - len(blocks))
