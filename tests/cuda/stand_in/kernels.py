"""`cupy.RawModule`, with g++ in place of NVRTC. Unlike CuPy, it checks each argument against the kernel's own type."""

import ctypes
import itertools
import re
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from tests.cuda.stand_in.arrays import ndarray

FLAGS = ["-std=c++17", "-O1"]
# Every other launch takes its threads in reverse, so that a result that depends on their order does not repeat.
_backwards = itertools.cycle([0, 1])


class RawModule:
    def __init__(self, *, code):
        self._code = code

    def get_function(self, name):
        library, codes = _compiled(self._code), ctypes.create_string_buffer(1024)
        library[f"describe_{name}"](codes)
        return partial(_launch, library[f"run_{name}"], codes.value.decode().split())


@cache
def _compiled(code):
    exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"^KERNEL (\w+)", code, re.MULTILINE))
    with tempfile.TemporaryDirectory() as folder:
        library, shim = Path(folder, "kernels.so"), Path(__file__).with_name("shim.h")
        command = ["g++", *FLAGS, "-shared", "-fPIC", "-include", shim, "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=(code + exports).encode("ascii"), check=True)
        return ctypes.PyDLL(str(library))


def _launch(run, codes, grid, block, arguments):
    assert all(type(size) is int and size > 0 for size in (*grid, *block))
    assert block[0] * block[1] <= 256
    assert grid[1] < 2**16
    words = np.array([_word(argument, code) for argument, code in zip(arguments, codes, strict=True)], np.int64)
    run(np.array([*grid, *block, next(_backwards)], np.int64).ctypes, words.ctypes)


def _word(argument, code):
    if isinstance(argument, ndarray):
        values = argument.values
        assert values.flags.c_contiguous, "A kernel sees no strides."
        assert code == f"*{values.dtype.str[1:]}", f"The kernel takes {code}, and got an array of {values.dtype}."
        return values.ctypes.data
    assert isinstance(argument, np.generic), f"A kernel cannot take {type(argument)}."
    is_null = code[0] == "*" and type(argument) is np.uint64 and argument == 0
    assert is_null or code == argument.dtype.str[1:], f"The kernel takes {code}, and got {argument!r}."
    return argument.view(np.int64)
