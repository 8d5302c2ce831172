"""Time everything public at growing sizes, on inputs that it was not tuned on, beside the best peer.

Hundreds of fresh interpreters would take too long, so each timing is a fork of this one, which a timer ends.
"""

import gc
import multiprocessing
import signal
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import cache

import numpy as np

from benchmarks.harness import Result, ratio, row, start_table

SIZES = (1_000, 10_000, 100_000, 1_000_000)
BUDGET = 420.0  # seconds, after which no more of the largest size is started
GO_ON_BELOW = 0.6  # seconds at one size, for the next to be tried
LIMIT = 15.0  # seconds
PEER_LIMIT = 2.5  # times our time
SECOND_TRY_WITHIN = 0.7  # a first run also pays for imports and for loading kernels
REPEAT_WITHIN = 0.02
CLOCK, TIMER = time.perf_counter, signal.ITIMER_REAL


@cache
def made(kind, n):
    from benchmarks import wide_inputs

    return getattr(wide_inputs, kind)(n, np.random.default_rng(1))


def agreement(d, labels):
    """The adjusted Rand index with the planted clusters, if the result is labels."""
    from sklearn.metrics import adjusted_rand_score

    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iu" and labels.size == d.n:
        return adjusted_rand_score(d.truth[d.truth >= 0], labels.ravel()[d.truth >= 0])
    return None


def _measure(name, contender, prepare, d, limit, sender):
    try:
        arguments, times = (d, prepare(d)) if prepare else (d,), []
        while sum(times) < (REPEAT_WITHIN if len(times) > 1 else SECOND_TRY_WITHIN):
            signal.setitimer(TIMER, limit)
            start, value = CLOCK(), contender(*arguments)
            times.append(CLOCK() - start)
        signal.setitimer(TIMER, 0)
        sender.send(Result(name, min(times), value=agreement(d, value)))
    except Exception as error:
        print(f"{name}: {error!r}", file=sys.stderr)
        sender.send(Result(name, problem="failed"))


def forked(name, contender, prepare, d, limit):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=_measure, args=(name, contender, prepare, d, limit, sender)
    )
    process.start()
    process.join()
    if receiver.poll():
        return receiver.recv()
    return Result(name, limit, problem="limit" if -process.exitcode in (signal.SIGALRM, signal.SIGPROF) else "crashed")


class Row:
    """One case on one kind of input, a size at a time."""

    def __init__(self, case, kind):
        self.case, self.kind, self.cells, self.scores = case, kind, [], []
        self.mine = self.peer = Result("", 0)

    def measure(self, n, *, with_peer=True):
        case, d = self.case, made(self.kind, n)
        self.mine = mine = forked(case.name, case.ours, case.prepare, d, LIMIT)
        self.cells.append(mine.time)
        self.scores += [] if mine.value is None else [mine.value]
        if case.theirs and with_peer and not mine.problem:
            graph, limit = native(case.peer, self.kind, n), max(PEER_LIMIT * mine.seconds, 0.3)
            self.peer = forked(case.peer, case.theirs, None if graph is None else lambda _: graph, d, limit)
            self.cells[-1] += f" ({ratio(self.peer, mine)})"

    def show(self):
        cells = self.cells + [""] * (len(SIZES) - len(self.cells))
        scores = f"{min(self.scores):.2f}" if self.scores else ""
        scores += f" ({self.peer.value:.2f})" if self.scores and self.peer.value is not None else ""
        row(self.case.name, self.kind.replace("_", " "), self.case.peer, *cells, scores)


@cache
def native(peer, kind, n):
    from benchmarks.wide_peers import NATIVE

    return NATIVE[peer](made(kind, n)) if peer in NATIVE else None


def warm_up():
    """Load the common kernels once, for all forks."""
    import fiedler

    for kind in ("cloud", "blocks", "lattice"):
        d = made(kind, 10_000)
        fiedler.SpectralClustering(d.k).fit(d.data)
        fiedler.semi_supervised.PoissonClassifier().fit(d.data, d.y)
    gc.freeze()


def measure_all(rows):
    deadline = time.monotonic() + BUDGET
    warm_up()
    for each in rows:
        for n in SIZES[:-1]:
            if each.mine.seconds < GO_ON_BELOW and not each.mine.problem:
                each.measure(n)
    # The largest size gets the time that is left, the quickest cases first. It needs 4 GB for embeddings alone.
    for each in sorted(rows, key=lambda each: each.mine.seconds):
        ready = len(each.cells) == len(SIZES) - 1 and not each.mine.problem and each.kind != "embeddings"
        if ready and each.mine.seconds < GO_ON_BELOW and time.monotonic() < deadline:
            each.measure(SIZES[-1], with_peer=each.case.peer == "SciPy")


def run(_data, chosen=lambda name, kind: True):
    from benchmarks.wide_cases import CASES

    rows = [Row(case, kind) for case in CASES for kind in case.inputs.split() if chosen(case.name, kind)]
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder, chdir(folder):
        measure_all(rows)
    title = "Seconds, and how many times faster than the peer"
    start_table(title, "Call", "Input", "Peer", *(f"{n:,}" for n in SIZES), "Lowest ARI (peer's last)")
    for each in rows:
        each.show()
