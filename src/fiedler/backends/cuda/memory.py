"""The device's memory: how much can be had, and a clear error when it runs out."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

import cupy


def free_bytes() -> int:
    """What the device has free, and what CuPy keeps for reuse."""
    return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()


def explains_full_memory[Class: type](cls: Class) -> Class:
    """Make the public methods raise a ValueError with a way out, in place of CuPy's error."""
    for name, method in list(vars(cls).items()):
        if isinstance(method, FunctionType) and not name.startswith("_"):
            setattr(cls, name, _explained(method))
    return cls


def _explained(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise ValueError(f'The GPU has too little memory. {error} Use less data, or device "cpu".') from error

    return call
