"""Run the Python blocks and the `fiedler` commands of the README and the manual."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from typer.testing import CliRunner

import fiedler
from fiedler.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {"convolutions": "torch", "scaling": "distributed"}

BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:python3 run\.py )?fiedler ([^>\n]*)", re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    if page.stem in NEEDS:
        pytest.importorskip(NEEDS[page.stem])
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            # The blank lines make a traceback point at the page's own line.
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + code, str(page), "exec"), names)
            continue
        for arguments in COMMAND.findall(code):
            result = CliRunner().invoke(app, shlex.split(arguments, comments=True))
            assert result.exit_code == 0, f"fiedler {arguments}\n{result.output}"
    plt.close("all")


def test_the_reference_lists_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs/api").glob("*.md"))
    assert set(fiedler.__all__) <= set(re.findall(r"^::: fiedler\.(\w+)", pages, re.MULTILINE))
