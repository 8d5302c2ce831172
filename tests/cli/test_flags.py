"""The library's messages name Python parameters, and the command's name its flags."""

from pathlib import Path

import pytest

from fiedler import read
from fiedler.cli.flags import replace_parameters_with_flags


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`id_column` or `ignore`", "--id or --ignore"),
        ("`header=True` or `header=False`", "--header or --no-header"),
        ("`decimal='.'` or `decimal=','`", "--decimal . or --decimal ,"),
        ("`unlabelled=['NA']` or `unlabelled=[]`", "--unlabelled NA or --unlabelled ''"),
        ("the format of `other`", "the format of `other`"),
    ],
)
def test_parameters_become_flags(message, expected):
    assert replace_parameters_with_flags(message) == expected


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_note_names_the_parameter_in_python_and_the_flag_in_the_command(run, options):
    files = {"p.csv": "x,y\n" + "".join(f"{i % 3 / 8},{1000 * i * i + 0.5}\n" for i in range(12))}
    result = run("cluster", "p.csv", "-k", 2, "--report", "page.html", *options, files=files)
    assert "add --standardize." in result.stderr
    assert "add --standardize." in Path("page.html").read_text(encoding="utf-8")
    assert "add `standardize=True`." in read("p.csv").notes[-1]
