"""The back end for NVIDIA GPUs, on CuPy."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fiedler.backends.cuda.backend import CudaBackend


def is_on_gpu(data: Any) -> bool:
    """Whether this is a block or a matrix of this back end."""
    return type(getattr(data, "backend", None)).__module__.startswith(__name__)


@cache
def cuda_backend(*, publishes_cupy: bool = False) -> "CudaBackend":
    """The back end on CuPy's current device, or a ValueError that says what is missing."""
    way_out = 'or use device "cpu".'
    try:
        import cupy
    except ImportError as error:
        raise ValueError(f'Device "cuda" needs CuPy. Install fiedler\'s gpu extra, {way_out}') from error
    try:
        cupy.cuda.runtime.getDeviceCount()  # with no device, this raises
    except RuntimeError as error:
        raise ValueError(f'Device "cuda" found no NVIDIA GPU ({error}). Check the driver, {way_out}') from error
    from fiedler.backends.cuda.backend import CudaBackend

    return CudaBackend(publishes_cupy)
