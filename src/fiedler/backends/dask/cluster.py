"""Reach a Dask scheduler, or start a cluster on this machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, default_client

_CONNECT_SECONDS = 5
# Even with no dashboard the scheduler serves its status, by default on every interface.
_LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}
_LOCAL_SETTINGS = {
    # A worker's rows cannot be spilled, so to pause it would only be to stop the job.
    **{f"distributed.worker.memory.{stage}": False for stage in ("target", "spill", "pause")},
    "distributed.worker.profile.enabled": False,
}


@contextmanager
def dask_client(*, scheduler: str | None = None, workers: int | None = None, **options: Any) -> Iterator[Client]:
    """A client of the `scheduler` at an address, or of that many local `workers`, which are shut down on leaving.

    Local workers share the cores, and listen on loopback only. `options` go to `LocalCluster`.
    """
    if (scheduler is None) == (workers is None):
        raise ValueError("Give either a scheduler's address or a number of local workers.")
    with ExitStack() as stack:
        if workers is None:
            try:
                client = Client(scheduler, timeout=_CONNECT_SECONDS)
            except (OSError, ValueError) as error:
                raise ConnectionError(f"No Dask scheduler answers at {scheduler}. Is it running?") from error
        else:
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            defaults = {"threads_per_worker": max(CPU_COUNT // workers, 1), "silence_logs": logging.CRITICAL}
            cluster = LocalCluster(n_workers=workers, **_LOOPBACK, **defaults | options)
            client = Client(stack.enter_context(cluster))
        yield stack.enter_context(client)


def active_client() -> Client:
    try:
        return default_client()
    except ValueError:
        raise ValueError(
            "A Dask collection needs an active dask.distributed.Client. Start one, or pass the result of .compute()."
        ) from None
