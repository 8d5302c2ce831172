"""Import PyTorch Geometric, the peer of `fiedler.nn` in the benchmarks and the tests."""

from types import SimpleNamespace
from typing import get_type_hints
from unittest.mock import patch


def import_geometric():
    """Version 2.8.1 with replacements for two calls that no longer work. Neither takes part in any computation."""
    # PyTorch 2.16 removed torch.jit.script. The two dataclasses that are passed to it work uncompiled.
    with patch("torch.jit.script", lambda definition: definition, create=True):
        import torch_geometric

    # The original calls the private typing._eval_type, whose signature changed in Python 3.15.
    torch_geometric.inspector.eval_type = _evaluate_annotation
    return torch_geometric


def _evaluate_annotation(annotation, namespace):
    return get_type_hints(SimpleNamespace(__annotations__={"value": annotation}), namespace)["value"]
