"""Conversion between partial labels and class indices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fiedler.graph.alignment import find_indices
from fiedler.graph.graph import Graph, is_graph

# What -1 and NaN turn into in an array of strings.
_UNLABELLED_TEXT = ("", "-1", "nan")


def encode_labels(y: Any, X: Any, n_rows: int, graph: Graph | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Convert labels to class indices.

    Parameters
    ----------
    y : array-like of shape (n_rows,), Series or dict
        A label for each row, or a mapping from names to labels. A pandas series is matched by its index.
    X : object
        The input of `fit`, whose row index gives the names unless it is a graph.
    n_rows : int
        The number of samples.
    graph : Graph, default=None
        The graph whose node names to match, if X is one.

    Returns
    -------
    classes : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    codes : ndarray of shape (n_rows,)
        The class index of each row, or -1.
    """
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if isinstance(y, Mapping):
        # The rows of a `Dataset` have text names, so integers are row numbers.
        uses_names = graph is not None or hasattr(X, "iloc") or any(isinstance(key, str) for key in y)
        y = _align_mapping(y, (uses_names and _get_row_names(X, graph)) or list(range(n_rows)))
    elif hasattr(y, "iloc"):
        y = _align_series(y, X, graph, n_rows)
    elif np.ma.is_masked(y):
        y = np.where(y.mask, np.array(None), y.data.astype(object))
    y = np.array(y, dtype=object if isinstance(y, list | tuple) else None)
    y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"y has {len(y):,} labels for {n_rows:,} samples. Mark unlabelled samples with -1 or None.")
    is_labelled = _find_labelled(y)
    labels = y[is_labelled]
    if labels.dtype == object:
        if len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError("The labels in y mix text and numbers. Use one type, with None for unlabelled samples.")
        if len(labels) and not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
    if labels.dtype.kind in "fc":
        check_classification_targets(labels)
    codes = np.full(n_rows, -1)
    classes, codes[is_labelled] = np.unique(labels, return_inverse=True)
    return classes, codes


def require_classes(classes: np.ndarray) -> None:
    """Raise ValueError unless there are at least two classes."""
    if len(classes) == 0:
        raise ValueError("y has no labelled samples. Label at least one sample of each class.")
    if len(classes) == 1:
        raise ValueError(
            f"Only one class, {classes.tolist()[0]!r}, has labels in y. At least 2 are required (-1 is unlabelled)."
        )


def decode_labels(classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Convert class indices to labels. Index -1 gives -1 among numbers, and otherwise None."""
    if (codes >= 0).all():
        return classes[codes]
    if classes.dtype.kind in "iuf":
        return np.append(classes.astype(np.int64) if classes.dtype.kind == "u" else classes, -1)[codes]
    return np.array([*classes.tolist(), None], dtype=object)[codes]


def _find_labelled(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "U":
        return ~np.isin(y, _UNLABELLED_TEXT)
    if y.dtype == object:
        missing = {label for label in set(y.tolist()) if _is_missing(label)}
        return np.array([label not in missing for label in y.tolist()], bool)
    return (y == y) & (y != -1)


def _is_missing(label: Any) -> bool:
    if isinstance(label, str):
        return label in _UNLABELLED_TEXT
    return label is None or type(label).__name__ == "NAType" or label != label or label == -1


def _get_row_names(X: Any, graph: Graph | None) -> list[Any] | None:
    """Return the names of the nodes, or of the rows of a frame or `Dataset`. None for a bare matrix of points."""
    if graph is not None:
        return graph.names.tolist()
    if hasattr(X, "iloc"):
        return list(X.index)
    return np.asarray(X.names).tolist() if hasattr(X, "names") else None


def _align_series(labels: Any, X: Any, graph: Graph | None, n_rows: int) -> Any:
    """Return the labels in row order. An index that does not name the rows is ignored, unless it should name nodes."""
    keys = list(labels.index)
    names = _get_row_names(X, graph)
    is_positional = keys == list(range(n_rows))
    has_node_names = graph is not None and (is_graph(X) or hasattr(X, "columns"))
    has_row_names = hasattr(X, "iloc") or (hasattr(X, "names") and not is_positional)
    if names is None or keys == names or not (has_node_names or has_row_names):
        return labels
    if find_indices(keys, names) is None and (is_positional or not has_node_names):
        return labels
    values = np.ravel(labels.to_numpy(object)).tolist()
    if len(set(zip(keys, map(str, values), strict=True))) > len(set(keys)):
        raise ValueError("The index of y repeats a name with different labels. Give each sample one label.")
    return _align_mapping(dict(zip(keys, values, strict=True)), names)


def _align_mapping(labels: Mapping[Any, Any], names: list[Any]) -> np.ndarray:
    if labels.keys() <= set(names):
        return np.fromiter(map(labels.get, names), object, len(names))
    if (rows := find_indices(list(labels), names)) is None:
        texts = set(map(str, names))
        name = next((name for name in labels if str(name) not in texts), next(iter(labels)))
        raise ValueError(f"y has a label for {name!r}, but no sample has that name. The first name is {names[0]!r}.")
    aligned = np.full(len(names), None, object)
    aligned[rows] = list(labels.values())
    return aligned
