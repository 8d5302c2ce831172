from pathlib import Path

import pytest
from typer.testing import CliRunner

from fiedler.cli import app


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty directory, after writing the given files there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FIEDLER_TRACEBACK", raising=False)

    def invoke(*arguments, files=None, input=None):
        for name, text in (files or {}).items():
            Path(name).write_text(text, encoding="utf-8")
        return CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)

    return invoke
