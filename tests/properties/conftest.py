from contextlib import nullcontext

import pytest

from tests.awkward import compiled_kernels


@pytest.fixture(params=["small", "compiled"])
def either_backend(request):
    with compiled_kernels() if request.param == "compiled" else nullcontext():
        yield
