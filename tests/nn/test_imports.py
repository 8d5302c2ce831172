import subprocess
import sys

import pytest


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_without_pytorch_the_package_says_what_to_install():
    result = run("import sys; sys.modules['torch'] = None; import fiedler; print(fiedler.Graph.__name__); fiedler.nn")
    assert result.stdout == "Graph\n"
    assert "pip install torch" in result.stderr


def test_a_small_fit_loads_no_compiler():
    pytest.importorskip("torch")
    fit = "fiedler.nn.GraphConvClassifier().fit([[0], [1], [2]], [0, -1, 1], graph=fiedler.generators.path(3))"
    result = run(f"import sys, fiedler; {fit}; print([m for m in ('numba', 'torch._dynamo') if m in sys.modules])")
    assert result.stdout == "[]\n", result.stderr
