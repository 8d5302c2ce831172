"""Run benchmark suites: python -m benchmarks DATA [SUITE ...]. A suite is a module here with `run(data)`."""

import argparse
import importlib
import os
from pathlib import Path

# Found by reading, since importing a suite would load BLAS before its settings are cleared below.
SUITES = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef run(" in path.read_text("utf-8"))

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(unknown)}")
    # Every contender gets the BLAS kernels that suit this processor.
    for variable in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[variable]
    for suite in arguments.suites or SUITES:
        importlib.import_module(f"benchmarks.{suite}").run(arguments.data)
