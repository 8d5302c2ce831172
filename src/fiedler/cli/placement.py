"""The options that say where a subcommand computes: on Dask workers, or on a GPU."""

__lazy_modules__ = ["multiprocessing"]

import logging
import multiprocessing
import shutil
import signal
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Option

from fiedler.cli.options import get_exclusive_flag


class Device(StrEnum):
    """The values of `--device`."""

    cpu = "cpu"
    cuda = "cuda"


@dataclass
class PlacementOptions:
    """Where to compute. `exit_stack` holds the Dask client and the local cluster until the subcommand ends."""

    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, which must see the files.")
    ] = None
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Run on N Dask workers on this machine.")] = None
    device: Annotated[Device, Option(help="Where to compute. cuda needs an NVIDIA GPU and the gpu extra.")] = Device.cpu
    exit_stack: ExitStack = field(init=False, default_factory=ExitStack)
    _worker_directory: str | None = field(init=False, default=None)

    @property
    def selected_flag(self) -> str | None:
        """The flag that was given, or None for this process's CPU."""
        flags = {"--scheduler": self.scheduler is not None, "--workers": self.workers, "--device cuda": self.parameters}
        return get_exclusive_flag(flags)

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's parameters."""
        return {"device": "cuda"} if self.device == Device.cuda else {}

    @property
    def on_workers(self) -> bool:
        """Whether the computation runs on Dask workers."""
        return self.selected_flag in ("--scheduler", "--workers")

    def reject_flags(self, flags: Mapping[str, Any]) -> None:
        """Raise ValueError if one of `flags`, which run only on this process's CPU, is combined with a placement."""
        for flag, is_given in flags.items():
            if is_given and self.selected_flag:
                raise ValueError(f"{flag} cannot run with {self.selected_flag}. Leave out one of them.")

    @cached_property
    def client(self) -> Any:
        """The Dask client, which is started on first use, or None."""
        if not self.on_workers:
            return None
        try:
            from fiedler.backends.dask.cluster import dask_client
        except ModuleNotFoundError:
            raise ValueError(f"{self.selected_flag} needs Dask: pip install 'dask[complete]'.") from None
        logging.getLogger("fiedler").info("Starting the workers" if self.workers else "Reaching the scheduler")
        if not self.workers:
            return self.exit_stack.enter_context(dask_client(scheduler=self.scheduler))
        self._worker_directory = self.exit_stack.enter_context(
            TemporaryDirectory(prefix="fiedler-", ignore_cleanup_errors=True)
        )
        cluster = dask_client(workers=self.workers, local_directory=self._worker_directory)
        return ThreadPoolExecutor(1, initializer=_block_sigint).submit(self.exit_stack.enter_context, cluster).result()

    def kill_local_workers(self) -> bool:
        """Kill the local workers, and return whether there were any. Dask's own shutdown waits for their tasks."""
        if "client" in vars(self) or self._worker_directory:
            logging.disable()
        if self._worker_directory is None:
            return False

        for worker in multiprocessing.active_children():
            worker.kill()
        shutil.rmtree(self._worker_directory, ignore_errors=True)
        return True


def _block_sigint() -> None:
    """Block SIGINT in the thread that starts the workers, which inherit that. Each would print a traceback."""
    if hasattr(signal, "pthread_sigmask"):
        # The tracker's start unblocks the signal. Its warning about the resources of killed workers is noise.
        sys.warnoptions.append("ignore:resource_tracker")
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
