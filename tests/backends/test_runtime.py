"""The kernels under threads, fork and a first run."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fiedler import generators, spectrum
from fiedler.backends.cpu import threads
from fiedler.backends.interrupts import interruptibly


def solve(_=None):
    return spectrum(generators.grid(150, 160), 4).vectors


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_threads_get_the_same_bits():
    with ThreadPoolExecutor(3) as pool:
        for vectors in pool.map(solve, range(3)):
            np.testing.assert_array_equal(vectors, solve())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_the_same_bits():
    expected = solve()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(solve).get(timeout=120), expected)


def test_small_jobs_do_not_load_numba():
    job = "fiedler.SpectralClustering(3).fit(numpy.random.default_rng(0).normal(size=(2000, 20)))"
    assert python(f"import sys, numpy, fiedler; {job}; print('numba' in sys.modules)").stdout.strip() == "False"


def test_compiling_is_announced_once(tmp_path):
    job = "import fiedler; fiedler.generators.grid(200, 200).components"
    first, second = (python(job, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert first.count("compiling") == 1
    assert second == ""


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_ends_the_wait_for_a_library_call():
    job = """
import signal, threading, time
from fiedler.backends.interrupts import interruptibly
signal.signal(signal.SIGINT, signal.default_int_handler)
def long_call():
    time.sleep(0.1)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    time.sleep(60)
    print("finished")
try:
    interruptibly(long_call)
except KeyboardInterrupt:
    print("stopped")
"""
    assert python(job).stdout == "stopped\n"
    assert interruptibly(divmod, 7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        interruptibly(divmod, 7, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_thread_that_changes_core_stays_free_to_use_all():
    allowed = os.sched_getaffinity(0)
    assert threads._away_from(threads._current_core(), os.sched_getaffinity, 0) == allowed
