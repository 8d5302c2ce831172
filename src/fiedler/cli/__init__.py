"""The `fiedler` command. Its modules import NumPy and the library lazily, so that `--help` loads neither."""

from fiedler.cli.app import app, main

__all__ = ["app", "main"]
