"""Weka's ARFF format, as a table whose header declares which columns are numbers."""

import re
from dataclasses import replace

from fiedler.io.dataset import ReadOptions
from fiedler.io.tables.delimited import read_delimited
from fiedler.io.tables.table import Table

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"^\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*([a-z]+|\S)", re.IGNORECASE | re.MULTILINE)
_VALUE = re.compile(rf"{_QUOTED}|%.*|[^,\s%][^,\t%]*")
_INSTANCE_WEIGHT = re.compile(r",?\s*\{[\d.eE+-]+\}\s*$", re.MULTILINE)
_NUMERIC_TYPES = ("real", "numeric", "integer")
_OTHER_TYPES = ("{", "string", "date")


def read_arff(text: str, options: ReadOptions) -> Table:
    """Read a dense ARFF file."""
    marker = re.search(r"^\s*@data\b.*", text, re.IGNORECASE | re.MULTILINE)
    attributes = _ATTRIBUTE.findall(text, 0, marker.start()) if marker else []
    if not marker or not attributes:
        raise ValueError("An ARFF file needs @attribute lines and then a @data line.")
    for name, kind in attributes:
        if kind.lower() not in _NUMERIC_TYPES + _OTHER_TYPES:
            raise ValueError(f"The attribute {name} has the type {kind!r}, not numeric, nominal, string or date.")
    body = re.sub(r"^[ \t]*%.*", "", text[marker.end() :], flags=re.MULTILINE)
    if body.lstrip().startswith("{"):
        raise ValueError("Sparse ARFF is not read. Save it in the dense form, or as Matrix Market.")
    if "{" in body and _INSTANCE_WEIGHT.search(body):
        raise ValueError("Its rows end with instance weights such as {2}, which are not read. Remove them.")
    needs_conversion = any(mark in body for mark in "'\"%#")
    if needs_conversion:
        body = "\n".join(_convert_to_csv(line, len(attributes)) for line in body.split("\n"))
    lines_above = "\n" * text.count("\n", 0, marker.end())
    names = [_unquote(name) for name, _ in attributes]
    separator = "," if needs_conversion else None
    table = read_delimited(lines_above + body, replace(options, decimal="."), separator=separator, headers=names)
    table.non_numeric_columns = {column for column, (_, kind) in enumerate(attributes) if kind.lower() in _OTHER_TYPES}
    return table


def _convert_to_csv(line: str, width: int) -> str:
    """Return a data line in which every value has CSV's quotes, so that none starts a comment."""
    values = [value.strip() for value in _VALUE.findall(line) if not value.startswith("%")]
    if len(values) < width:  # separated by spaces
        values = re.findall(rf"{_QUOTED}|[^,\s]+", " ".join(values))
    return ",".join('"' + _unquote(value).replace('"', '""') + '"' for value in values)


def _unquote(value: str) -> str:
    return re.sub(r"\\(['\"\\%])", r"\1", value[1:-1]) if re.fullmatch(_QUOTED, value) else value
