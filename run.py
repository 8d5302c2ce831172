"""Run a command in this checkout's own environment, setting that up first if needed.

python3 run.py fiedler cluster examples/spirals.csv
python3 run.py pytest
python3 run.py --with lint ruff check
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def install(extra: str) -> None:
    """Install the package with an extra, unless that was done since pyproject.toml last changed."""
    receipt, requirements = ENVIRONMENT / f"installed-{extra}", (ROOT / "pyproject.toml").read_bytes()
    if receipt.exists() and receipt.read_bytes() == requirements:
        return
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    target = f"{ROOT}[{extra}]" if extra else str(ROOT)
    subprocess.run([PROGRAMS / "python", "-m", "pip", "install", "-q", "-e", target], stdout=sys.stderr, check=True)
    receipt.write_bytes(requirements)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--with", dest="extra", help="extras to install, separated by commas")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    install(options.extra or ("test" if options.program == "pytest" else ""))
    return subprocess.call([PROGRAMS / options.program, *options.arguments])


if __name__ == "__main__":
    sys.exit(main())
