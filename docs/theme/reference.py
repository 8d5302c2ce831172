"""Adapt what Griffe reads from the source to the way this project writes it."""

import re
from typing import Any

import griffe


class Conventions(griffe.Extension):
    def on_module(self, *, mod: griffe.Module, **_: Any) -> None:
        """A lazily loaded package exports what its stub imports."""
        if mod.is_init_module and "lazy_loader" in mod.members:
            mod.exports = sorted(mod.imports.keys() - {"lazy_loader", "find_spec"})

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring is None:
            return
        text = obj.docstring.value
        if "\nExamples\n" not in text:
            text = text.replace("\n>>> ", "\nExamples\n--------\n>>> ", 1)
        # A sentence after the list of parameters would be read as one more of them.
        text = re.sub(r"(\n    .*\n\n)(?=[^\s>].* .*\n(?! ))", r"\1Notes\n-----\n", text)
        obj.docstring.value = text
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                # The signature shows these. Here, parameters that share a description would all get the first one's.
                for parameter in section.value:
                    parameter.annotation = parameter.value = None
