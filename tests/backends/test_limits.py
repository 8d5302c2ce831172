"""Memory checks and thread counts respect the limits of the process."""

from types import SimpleNamespace

import psutil
import pytest

from fiedler.backends.memory import require_memory
from tests.backends.test_runtime import python


@pytest.mark.skipif(not psutil.LINUX, reason="needs Linux")
@pytest.mark.parametrize(("resource", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_job_beyond_ulimit_is_rejected(resource, usage):
    job = f"""
import numpy, psutil, fiedler
model, process = fiedler.SpectralClustering(3, affinity="rbf"), psutil.Process()
process.rlimit(psutil.{resource}, (process.memory_info().{usage} + 10**9, psutil.RLIM_INFINITY))
try:
    model.fit(numpy.random.default_rng(0).normal(size=(6000, 3)))
except ValueError as error:
    print(error)
"""
    assert "needs 1.7 GB of memory" in python(job).stdout


def test_job_beyond_the_cgroup_limit_is_rejected(monkeypatch):
    monkeypatch.setattr("proclimits.get_memory_budget", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(ValueError, match=r"0\.1 GB is free"):
        require_memory(2e8, "The job", "Use a smaller input.")


def test_thread_count_respects_the_cpu_quota():
    job = """
import proclimits
from fiedler.backends.cpu import threads
proclimits.get_cpu_limit = lambda: 2.5
print(threads.n_threads())
"""
    assert [python(job, NUMBA_NUM_THREADS=count).stdout for count in ("8", "2")] == ["3\n", "2\n"]
