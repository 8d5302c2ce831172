"""The rule that selects the edge weight, for files, frames and other libraries' graphs alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from fiedler.graph.column_names import is_id, is_strength, is_time, is_unnamed, words

SAMPLE_ROWS = 200
# Seconds since 1970 have been above this since 1973.
EARLIEST_TIMESTAMP = 1e8
_MIN_ASCENDING_ROWS = 10  # fewer may ascend by chance
_CATEGORY_WORDS = {"label", "key", "type", "class"}


def select_weight(
    headers: Sequence[str], get_numbers: Callable[[int], np.ndarray | None], weight: str | None
) -> int | None:
    """Select the weight among the columns other than the endpoints.

    Parameters
    ----------
    headers : sequence of str
        The names of the columns.
    get_numbers : callable
        Gives the first values of a column as floats, with NaN for empty cells, or None if the column holds text.
    weight : str or None
        A column's name, None for no weight, or "auto".

    Returns
    -------
    int or None
        The index of the column, or None if the edges are unweighted.

    Raises
    ------
    ValueError
        If a column of numbers may or may not be the weight.
    """
    if weight is None:
        return None
    if weight != "auto":
        return _find_header(headers, weight)
    named = [column for column, header in enumerate(headers) if words(header) == ["weight"]]
    if len(named) == 1:
        return named[0]
    samples = {column: numbers for column in range(len(headers)) if (numbers := get_numbers(column)) is not None}
    candidates = [column for column in samples if is_strength(headers[column])]
    if len(candidates) == 1:
        return candidates[0]
    candidates = candidates or [column for column in samples if _is_quantity(headers[column], samples[column])]
    if not candidates:
        return None
    if len(candidates) == 1 and is_unnamed(headers[candidates[0]]) and _looks_like_weights(samples[candidates[0]]):
        return candidates[0]
    listed = " or ".join(repr(headers[column]) for column in candidates[:4])
    raise ValueError(
        f"It is unclear whether {listed} is the edge weight, for which larger means stronger. Give --weight NAME, or "
        '--weight none for unweighted edges. In Python, give weight="NAME" or weight=None to read or Graph.'
    )


def get_attribute_weights(
    keys: Iterable[Any], get_values: Callable[[Any], Iterable[Any]], weight: str | None
) -> tuple[Any, np.ndarray | None]:
    """The key of the edge attribute that is the weight, and its values. An edge whose value is None weighs 1."""
    keys = list(keys)

    def get_numbers(index: int) -> np.ndarray | None:
        return to_numbers(list(islice((value for value in get_values(keys[index]) if value is not None), SAMPLE_ROWS)))

    if (index := select_weight(list(map(str, keys)), get_numbers, weight)) is None:
        return None, None
    try:
        return keys[index], np.array([1.0 if value is None else float(value) for value in get_values(keys[index])])
    except (TypeError, ValueError) as error:
        raise ValueError(f"The weight {keys[index]!r} must be one number for each edge: {error}") from None


def get_record_weights(records: Sequence[Mapping[Any, Any]], weight: str | None) -> tuple[Any, np.ndarray | None]:
    """`get_attribute_weights` for edges that each have a mapping of attributes."""
    keys = dict.fromkeys(chain.from_iterable(records))
    return get_attribute_weights(keys, lambda key: (record.get(key) for record in records), weight)


def to_numbers(values: Sequence[Any]) -> np.ndarray | None:
    """The values as floats, or None if they are booleans, text or anything else."""
    try:
        return (
            None
            if any(isinstance(value, bool) for value in values)
            else np.array([float(value) for value in values if value is not None])
        )
    except (TypeError, ValueError, OverflowError):
        return None


def holds_timestamps(numbers: np.ndarray) -> bool:
    """Whether the numbers look like seconds, or fractions of seconds, since 1970."""
    return bool(numbers.min() > EARLIEST_TIMESTAMP and numbers.max() < 10 * numbers.min())


def _find_header(headers: Sequence[str], name: str) -> int:
    matches = [column for column, header in enumerate(headers) if words(header) == words(name)]
    if not matches:
        raise ValueError(f"weight={name!r} names none of the edges' columns or attributes: {list(headers[:20])}.")
    return headers.index(name) if name in headers else matches[0]


def _is_quantity(header: str, numbers: np.ndarray) -> bool:
    """Whether a column of numbers measures the edge, and is not its id, category or time."""
    numbers = numbers[np.isfinite(numbers)]
    is_code = is_id(header) or header.startswith("_igraph") or bool(_CATEGORY_WORDS.intersection(words(header)[-1:]))
    if not numbers.size or (is_code and numbers.min() >= 0) or is_time(header):
        return False
    return not (is_unnamed(header) and holds_timestamps(numbers))


def _looks_like_weights(numbers: np.ndarray) -> bool:
    """Whether unnamed numbers are unlike times, which ascend or are large integers, and unlike p-values."""
    numbers = numbers[np.isfinite(numbers)]
    ascends = len(numbers) >= _MIN_ASCENDING_ROWS and numbers[0] < numbers[-1] and (np.diff(numbers) >= 0).all()
    are_large_integers = (numbers % 1 == 0).all() and np.median(numbers) > 1000
    may_be_p_values = ((numbers > 0) & (numbers < 1e-10)).any() and numbers.max() <= 10
    return not (ascends or are_large_integers or may_be_p_values)
