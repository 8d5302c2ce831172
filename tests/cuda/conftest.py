"""These tests take a GPU where there is one. Elsewhere they take the stand-in, and without g++ they are skipped."""

import shutil
import sys

import pytest

from fiedler.backends.cuda import cuda_backend
from tests.cuda import stand_in


@pytest.fixture(scope="package")
def backend():
    try:
        real = cuda_backend()
    except ValueError:
        real = None
    if real:
        yield real
        return
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("There is no GPU, and no g++ for the stand-in.")
    with pytest.MonkeyPatch.context() as patch:
        for name, module in stand_in.modules().items():
            patch.setitem(sys.modules, name, module)
        yield cuda_backend()
    cuda_backend.cache_clear()


@pytest.fixture
def cupy(backend):
    return sys.modules["cupy"]
