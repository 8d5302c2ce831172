"""Lost workers, errors on workers, and clusters that cannot be reached."""

import os
import pickle
import socket
import time

import dask
import numpy as np
import psutil
import pytest
from distributed import Client

from fiedler import generators, spectrum
from fiedler.backends.dask.backend import DaskBackend
from fiedler.backends.dask.cluster import dask_client
from fiedler.backends.dask.team import Team

GRAPH = generators.grid(30, 40)


def kill_at_gram(monkeypatch, kill, count):
    """Kill a worker's process when the solver asks for its count-th Gram matrix. Lists the share of all steps so
    far that is in the journal at each.
    """
    gram, shares = DaskBackend.gram, []

    def killing(backend, *arguments):
        shares.append(len(backend.team._journal) / backend.team._reported)
        if len(shares) == count:
            kill(backend.team.crew.homes[1])
        return gram(backend, *arguments)

    monkeypatch.setattr(DaskBackend, "gram", killing)
    return shares


@pytest.mark.parametrize("checkpoints", [False, True])
def test_a_killed_worker_costs_only_time(kill, monkeypatch, caplog, checkpoints):
    expected = spectrum(GRAPH.distributed(), 3, method="multilevel")
    vectors = expected.vectors.compute()
    graph = GRAPH.distributed()
    shares = kill_at_gram(monkeypatch, kill, 4)
    monkeypatch.setattr("fiedler.backends.dask.team._CHECKPOINT_SHARE", np.inf)
    with dask.config.set({"fiedler.checkpoint-seconds": 0 if checkpoints else 1000}):
        found = spectrum(graph, 3, method="multilevel")
    assert "worker was lost" in caplog.text
    np.testing.assert_array_equal(found.values, expected.values)
    np.testing.assert_array_equal(found.vectors.compute(), vectors)
    assert (shares[3] < 0.5) == checkpoints


def test_an_error_on_a_worker_is_raised_and_leaves_the_team_usable(client):
    team = Team(client)
    kept = team.run(int, "7")
    team.exchange(dict, team.run(int, "seven"))
    with pytest.raises(ValueError, match="seven"):
        team.gather(abs, kept)
    assert team.gather(abs, kept) == [7, 7, 7]


def test_a_graph_on_workers_is_not_pickled_as_an_empty_shell(client):
    with pytest.raises(TypeError, match="Dask workers"):
        pickle.dumps(GRAPH.distributed())


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("fiedler.backends.dask.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address), dask_client(scheduler=address):
            pass


def test_a_local_cluster_listens_on_loopback_only_and_is_shut_down():
    with dask_client(workers=1) as client:
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        sockets = [found for process in [psutil.Process(), *workers] for found in process.net_connections()]
        assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert not psutil.wait_procs(workers, timeout=5)[1]


def test_workers_forget_a_graph_when_its_client_leaves(client):
    def parts_held():
        from fiedler.backends.dask.part import _parts

        return {team for team, _, _ in _parts}

    with dask_client(scheduler=client.scheduler.address) as visitor:
        graph = GRAPH.distributed(visitor)
        name = graph.backend.team.crew.name
        assert all(name in held for held in client.run(parts_held).values())
    for _ in range(300):
        if not (still_there := any(name in held for held in client.run(parts_held).values())):
            break
        time.sleep(0.1)
    assert not still_there


def test_a_client_that_is_not_the_default(client):
    with Client(client.scheduler.address, set_as_default=False) as other:
        np.testing.assert_array_equal(GRAPH.distributed(other).degrees, GRAPH.degrees)
