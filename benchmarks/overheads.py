"""Start-up, first-run compiling, and how time and memory grow with the input."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import eigenpairs, graphs, points
from benchmarks.harness import race, row, start_table

EXAMPLE = Path(__file__).parents[1] / "examples" / "network.csv"


def command_seconds(*arguments, **environment):
    start = time.perf_counter()
    command = [sys.executable, "-m", "fiedler", *map(str, arguments)]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - start


def commands(data):
    start_table("The command", "Arguments", "First run after install, s", "Later runs, s")
    with tempfile.TemporaryDirectory() as bytecode:
        # pip compiles modules as it installs them. Where nothing does, imports take three times as long.
        compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        command_seconds("cluster", data / "graphs/github.npz", "-k", 2, **compiled)
        for shown, arguments in (("--help", ["--help"]), ("cluster examples/network.csv", ["cluster", EXAMPLE])):
            row(f"`{shown}`", "", f"{min(command_seconds(*arguments, **compiled) for _ in range(5)):.2f}")
        for file in ("points/mnist.npz", "graphs/road_florida.npz"):
            with tempfile.TemporaryDirectory() as cache:
                arguments = "cluster", data / file, "-k", 10
                first, *later = (command_seconds(*arguments, NUMBA_CACHE_DIR=cache, **compiled) for _ in range(3))
            row(f"`cluster {file} -k 10`", f"{first:.1f}", f"{min(later):.1f}")


def growth():
    start_table("Ten times the input", "Job", "100k, s", "1M, s", "Time", "Peak memory")
    jobs = {
        "10 eigenpairs of a swiss roll": (eigenpairs.ours, lambda n: (graphs.swiss_roll(None, n), 10)),
        "10 eigenpairs of a block model": (eigenpairs.ours, lambda n: (graphs.blocks(False, n)(None), 10)),
        "clustering points in 3-D": (points.ours, lambda n: (points.touching_blobs(n)[0], 8)),
    }
    for name, (job, arguments) in jobs.items():
        small, large = (race(name, job, *arguments(n), limit=300, warm_up=arguments(10_000)) for n in (10**5, 10**6))
        factors = large.seconds / small.seconds, large.peak_mb / small.peak_mb
        row(name, small.time, large.time, *(f"{factor:.1f}x" for factor in factors))


def run(data):
    commands(data)
    growth()
