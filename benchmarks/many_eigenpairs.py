"""The eigenpair race for 2 and for 100 pairs."""

from benchmarks.eigenpairs import compare


def run(data):
    compare(data, 2, patience=10)
    compare(data, 100, patience=2.3, n_peers=2)
