"""Every file of kernels compiles for an H100 without a warning. That needs NVIDIA's compilers, and no GPU."""

import shutil
import subprocess
from importlib.resources import files

import numpy as np
import pytest

F4, F8 = np.dtype("f4"), np.dtype("f8")
BUILDS = {
    "blocks-f4": {"Real": F4, "LANES": 4, "ROWS": 4},
    "blocks-f8": {"Real": F8, "LANES": 1, "ROWS": 4},
    "rows-f4": {"Real": F4, "LANES": 1, "LONG_ROW": 128},
    "rows-f8": {"Real": F8, "LANES": 4, "LONG_ROW": 128},
    "tiles": {"Score": np.dtype("i2"), "Query": F8, "Point": np.dtype("u1")},
    "traversal": {},
    "tree": {"Score": F8, "DIMENSIONS": 3},
}


@pytest.fixture(params=BUILDS)
def code(backend, request):
    from fiedler.backends.cuda.launch import source

    return source(request.param.partition("-")[0], **BUILDS[request.param])


def test_no_file_is_left_out():
    names = {file.name for file in files("fiedler.backends.cuda").iterdir() if file.name.endswith(".cu")}
    assert names == {f"{build.partition('-')[0]}.cu" for build in BUILDS}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="There is no nvcc.")
def test_nvcc(code, tmp_path):
    (tmp_path / "kernels.cu").write_text(code)
    strict = ["-Werror", "all-warnings", "-Xptxas", "--warn-on-spills"]
    subprocess.run(["nvcc", "-cubin", "-arch=sm_90", "-std=c++17", *strict, "kernels.cu"], cwd=tmp_path, check=True)
    assert (tmp_path / "kernels.cubin").stat().st_size


def test_nvrtc(code):
    """This is the compiler that CuPy calls, with the options that CuPy adds."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    options = [b"-arch=sm_90", b"-std=c++17", b"-ftz=true", b"--device-as-default-execution-space"]
    try:
        program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernels.cu", 0, [], [])[1]
    except RuntimeError as error:
        pytest.skip(f"NVRTC does not load: {error}")
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (status, log.strip(b" \0")) == (0, b"")
