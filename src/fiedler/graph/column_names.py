"""What the name of a column or attribute says about its role."""

import re
import unicodedata
from collections.abc import Sequence

ENDPOINTS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "destination"),
    ("source", "dest"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("follower", "followee"),
    ("citing", "cited"),
    ("parent", "child"),
    ("start", "end"),
    ("head", "tail"),
]
# Measurements have these names too, so they count only with "node" or "id" beside them.
_WEAK_ENDPOINTS = {("start", "end"), ("head", "tail"), ("parent", "child")}
NODE_PATTERN = r"node|vertex|id|name|protein|gene|user|person|author|character"
ID_NAMES = {"id", "ids", "uid", "uuid", "index", "idx", "name", "rowid", "rownames", "barcode"}
_USERS = {"user", "customer"}
_ITEMS = {"item", "product", "movie"}
_STRENGTH = re.compile(
    r"(edge|link)?((weight|value|strength|score|count|rating)s?|similarity|affinity|freq(uency)?|wt?|n)"
)
_TIMES = {"time", "timestamp", "ts", "t", "date", "datetime", "epoch", "year", "month", "day", "created", "updated"}
_GENERATED = re.compile(r"(v|x|c|f|col|column|field)?\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W\d_]+|\d+")


def words(header: str) -> list[str]:
    """The words of a header, in lower case: `CustomerID` and ` customer_id` give the same ones."""
    return _WORD.findall(_HUMP.sub(" ", unicodedata.normalize("NFKC", header)).casefold())


def find_endpoints(headers: Sequence[str]) -> tuple[int, int] | None:
    """The two columns whose names say that they hold the endpoints of edges."""
    keys = ["".join(words(header)) for header in headers]
    bare = [re.sub(f"^({NODE_PATTERN})+|({NODE_PATTERN})+$", "", key) for key in keys]
    for pair in ENDPOINTS:
        for names in (keys, bare):
            if set(pair) <= set(names):
                first, second = map(names.index, pair)
                if pair not in _WEAK_ENDPOINTS or keys[first] != pair[0]:
                    return first, second
    for first, key in enumerate(keys):
        if match := re.fullmatch(f"((?:{NODE_PATTERN})+)([1a])", key):
            partner = match[1] + {"1": "2", "a": "b"}[match[2]]
            # gene1, gene2, gene3 are features.
            if partner in keys and match[1] + {"1": "3", "a": "c"}[match[2]] not in keys:
                return first, keys.index(partner)
    return None


def find_user_and_item(headers: Sequence[str]) -> tuple[int, int] | None:
    """The two columns named like `user` and `item`, in the order of the table."""
    kinds = [" ".join(get_entity_words(header)) for header in headers]
    users = [column for column, kind in enumerate(kinds) if kind in _USERS]
    items = [column for column, kind in enumerate(kinds) if kind in _ITEMS]
    return (min(users[0], items[0]), max(users[0], items[0])) if users and items else None


def get_entity_words(header: str) -> list[str]:
    """The words that say what a column identifies: `user` for `userId`, and none for `u` or `V1`."""
    stems = (word.removesuffix("id") if len(word) > 4 else word for word in words(header))
    entity_words = [
        stem for stem in stems if len(stem) > 1 and stem.isalpha() and stem not in ("id", "name", "index", "idx")
    ]
    return [] if is_unnamed(header) else entity_words


def is_strength(header: str) -> bool:
    """Whether the whole name states a strength. `p_value` and `error_count` do not."""
    return bool(_STRENGTH.fullmatch("".join(words(header))))


def is_unnamed(header: str) -> bool:
    """Whether the name is empty, or one that a program generates, such as `2`, `V3` or `column_3`."""
    return not header or bool(_GENERATED.fullmatch("".join(words(header))))


def is_time(header: str) -> bool:
    parts = words(header)
    return bool(_TIMES.intersection(parts)) and "per" not in parts


def is_saved_index(header: str) -> bool:
    return words(header)[:1] in ([], ["unnamed"]) or words(header) in (["index", "level", "0"], ["level", "0"])


def is_id(header: str) -> bool:
    parts = words(header)
    return bool(parts) and (" ".join(parts) in ID_NAMES or "id" in (parts[0], parts[-1]))
