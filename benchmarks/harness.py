"""Race contenders, each in a fresh process with a time limit, and print the results as Markdown."""

import importlib
import math
import multiprocessing
import os
import pickle
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

REPEAT_WITHIN = 3.0  # seconds in which a contender may try again; its best time counts
SECOND_TRY_WITHIN = 12.0  # a first run also pays for memory that the system has yet to provide
MAX_RUNS = 25


@dataclass(frozen=True)
class Result:
    """`seconds` is a lower bound if there is no `value` because the limit was reached."""

    name: str
    seconds: float = math.inf
    peak_mb: float = math.nan
    value: object = None
    problem: str = ""

    @property
    def time(self):
        if self.problem == "limit":
            return f">{self.seconds:.3g}"
        return self.problem or f"{self.seconds:.3g}"


def race(name, contender, *args, limit=60.0, warm_up=None):
    """Time `contender(*args)`, a module-level function, in its own process.

    It first runs untimed on the arguments `warm_up`, so that imports and compiling do not count.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder, "inputs")
        inputs.write_bytes(pickle.dumps((args, warm_up), protocol=5))
        job = (contender.__module__, contender.__name__, inputs, sender)
        process = context.Process(target=_run, args=job)
        process.start()
        sender.close()
        try:
            if problem := receiver.recv():
                return Result(name, problem=problem)
            if not receiver.poll(limit):
                return Result(name, limit, peak_mb_of(process.pid), problem="limit")
            if problem := receiver.recv():
                return Result(name, problem=problem)
            return Result(name, *receiver.recv())
        except EOFError:
            return Result(name, problem="crashed")
        finally:
            process.kill()
            process.join()


def _run(module, function, inputs, sender):
    try:
        contender = getattr(importlib.import_module(module), function)
        with inputs.open("rb") as file:
            args, warm_up = pickle.load(file)
        if warm_up is not None:
            contender(*warm_up)
        del warm_up
        sender.send("")
        times = []
        while len(times) < MAX_RUNS and sum(times) < (REPEAT_WITHIN if len(times) > 1 else SECOND_TRY_WITHIN):
            value, start = None, time.perf_counter()
            value = contender(*args)
            times.append(time.perf_counter() - start)
            if len(times) == 1:
                peak = peak_mb_of(os.getpid())
                sender.send("")
        sender.send((min(times), peak, value))
    except ImportError:
        sender.send("not installed")
    except Exception as error:
        print(f"{function}: {error!r}", file=sys.stderr)
        sender.send("failed")


def peak_mb_of(pid):
    """Peak resident memory. On Linux, getrusage would also count the parent's from before the exec."""
    status = Path(f"/proc/{pid}/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20 if pid == os.getpid() else math.nan


def ratio(peer, ours):
    """How many times faster we are, as text."""
    if ours.problem or peer.problem not in ("", "limit"):
        return "-"
    return f"{'>' if peer.problem else ''}{peer.seconds / ours.seconds:.1f}x"


def start_table(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row("---", *["--:"] * (len(columns) - 1))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
