"""Column names that indicate ids or labels."""

import re

from fiedler.graph.column_names import ID_NAMES, NODE_PATTERN, words

_LABELS = {"class", "label", "labels", "target", "cluster", "category", "group", "species", "zip", "postcode"}
_SERIALS = {"no", "nr", "num", "number", "code", "sample", "subject", "patient", "customer", "item", "node"}


def may_be_id(header: str) -> bool:
    """Return whether distinct whole numbers under this name are ids."""
    last = (words(header) or [""])[-1]
    return last in _SERIALS | ID_NAMES | {"row", "key"} or bool(
        re.fullmatch(f"({'|'.join(_SERIALS)}|{NODE_PATTERN}|order|cell)id", last)
    )


def is_label(header: str) -> bool:
    """Return whether the name indicates a column of class labels."""
    header_words = words(header)
    return bool(header_words) and header_words[-1] in _LABELS
