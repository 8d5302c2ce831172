"""Real clusters of separate processes, shared by the tests of one process."""

import os
import signal

import pytest

pytest.importorskip("distributed")

from fiedler.backends.dask.backend import DaskBackend
from fiedler.backends.dask.cluster import dask_client


@pytest.fixture(scope="session")
def clusters():
    """The client of a cluster with a given number of workers. One cluster is kept running at a time."""
    running = {}

    def client_of(workers):
        # A nanny does not always replace a worker that a test has killed.
        if workers not in running or len(running[workers][1].nthreads()) < workers:
            stop()
            # To silence Dask would silence pytest's log capture too.
            manager = dask_client(workers=workers, threads_per_worker=1, silence_logs=False)
            running[workers] = manager, manager.__enter__()
        return running[workers][1]

    def stop():
        while running:
            running.popitem()[1][0].__exit__(None, None, None)

    yield client_of
    stop()


@pytest.fixture
def client(clusters):
    """The active client, with three workers."""
    return clusters(3)


@pytest.fixture
def kill(client):
    """Call it with a worker's address to end its process without warning."""
    return lambda worker: os.kill(client.run(os.getpid, workers=[worker])[worker], signal.SIGKILL)


@pytest.fixture
def nothing_gathered(monkeypatch):
    """Call it with a number of rows: from then on, a block or matrix with that many must not reach this process."""

    def forbid(n):
        for name in ("to_host", "host_matrix"):

            def checked(backend, data, fetch=getattr(DaskBackend, name)):  # noqa: B008
                assert data.shape[0] < n, f"Gathered {data.shape}"
                return fetch(backend, data)

            monkeypatch.setattr(DaskBackend, name, checked)

    return forbid
