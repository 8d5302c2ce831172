"""Back ends own the tall blocks and the sparse matrices; everything above sees only `Backend`."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from fiedler.backends.cuda import cuda_backend, is_on_gpu
from fiedler.backends.protocol import Backend, HostBackend
from fiedler.backends.resident import Resident, ResidentMatrix
from fiedler.backends.small import SmallBackend

if TYPE_CHECKING:
    from fiedler.backends.cuda.backend import CudaBackend

# Below these sizes, loading compiled kernels takes longer than the job.
SMALL_ROWS = 3_000
SMALL_ENTRIES = 30_000


def backend_for(n_rows: int, n_entries: int) -> HostBackend:
    """SciPy for a small matrix, which compiles nothing, and the Numba kernels for the rest."""
    return _backend(compiled=n_rows > SMALL_ROWS and max(n_rows, n_entries) > SMALL_ENTRIES)


def backend_of(data: Any) -> Backend:
    """The back end that holds a matrix or a block, or that suits its size."""
    if isinstance(data, Resident | ResidentMatrix):
        return data.backend
    return backend_for(data.shape[0], getattr(data, "nnz", data.shape[0]))


def weight_range(weights: Any) -> tuple[float, float]:
    """The lightest and the heaviest stored weight, or ∞ and 0."""
    ranges = backend_of(weights).over_matrix(
        lambda part: (part.data.min(), part.data.max()) if part.nnz else (np.inf, 0), weights
    )
    return float(min(low for low, _ in ranges)), float(max(high for _, high in ranges))


def comes_from(data: Any, *packages: str) -> bool:
    """Whether an object's class belongs to one of these packages, which this does not import."""
    return type(data).__module__.partition(".")[0] in packages


def is_cupy(data: Any) -> bool:
    return comes_from(data, "cupy", "cupyx")


def gpu_for(data: Any, device: str | None) -> "CudaBackend | None":
    """The GPU's back end, if `device` is "cuda", or is None and the data is CuPy's."""
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f"device must be cpu or cuda, not {device!r}.")
    wanted = device == "cuda" or (device is None and is_cupy(data))
    return cuda_backend(publishes_cupy=is_cupy(data)) if wanted else None


def on_device(data: Any, device: str | None) -> Any:
    """A dense array as a `Resident` if it is Dask's or `gpu_for` it, and otherwise in this process."""
    if comes_from(data, "dask") and hasattr(data, "rechunk"):
        if device == "cuda":
            raise ValueError('A Dask array is worked on by its workers\' CPUs. Leave out device="cuda".')
        from fiedler.backends.dask.backend import spread

        return spread(data)
    if gpu := gpu_for(data, device):
        return data if is_on_gpu(data) else gpu.adopt(data)
    return data.get() if is_cupy(data) else data


@cache
def _backend(*, compiled: bool) -> HostBackend:
    if not compiled:
        return SmallBackend()
    from fiedler.backends.cpu.backend import CpuBackend

    return CpuBackend()
