"""Rewrite the Python parameters in the library's messages as the command's flags."""

import re

_SAME_NAME = [
    "bipartite",
    "columns",
    "decimal",
    "encoding",
    "format",
    "header",
    "ignore",
    "sheet",
    "standardize",
    "unlabelled",
    "weight",
]
_FLAG_NAMES = {"kind": "as", "id_column": "id"} | {name: name for name in _SAME_NAME}
_PARAMETER = re.compile(rf"`({'|'.join(_FLAG_NAMES)})(?:=([^`]+))?`")


def replace_parameters_with_flags(message: str) -> str:
    """Replace each reader parameter in backticks by its flag.

    Examples
    --------
    >>> replace_parameters_with_flags("Add `kind='graph'` and `columns=['a', 'b']`, or `header=False`.")
    'Add --as graph and --columns a,b, or --no-header.'
    """
    return _PARAMETER.sub(_format_flag, message)


def _format_flag(match: re.Match[str]) -> str:
    name = _FLAG_NAMES[match[1]]
    if match[2] in (None, "True"):
        return f"--{name}"
    if match[2] == "False":
        return f"--no-{name}"
    value = ",".join(re.findall(r"'([^']*)'", match[2])) or "''"
    return f"--{name} {value}"
