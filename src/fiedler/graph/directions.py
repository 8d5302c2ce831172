"""Recognise rows whose meaning is their direction, such as TF-IDF rows and embeddings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.backends.small_search import squared_lengths
from fiedler.graph.places import fetched, map_rows

MIN_COLUMNS = 33  # fewer are coordinates or a table's columns, however they are stored
MIN_CENTERED_ROWS = 1000  # the mean of fewer describes a few sources, and not the model that embedded them
_MAX_DENSITY = 0.1
_MAX_LENGTH_VARIATION = 0.2  # the standard deviation of an embedding's row lengths, over their mean
_MIN_SIGN_FRACTION = 0.4  # of an embedding's entries, for each sign
_SAMPLE_SIZE = 256


def has_directions(rows: Any) -> bool:
    """Whether the rows are wide and either sparse, of length 1, or of similar length with entries of either sign."""
    row_count, column_count = rows.shape
    if column_count < MIN_COLUMNS:
        return False
    if sp.issparse(rows) and rows.nnz < _MAX_DENSITY * row_count * column_count:
        return True
    sample = fetched(rows[np.arange(0, row_count, row_count // _SAMPLE_SIZE + 1)])
    sample = sample.toarray() if sp.issparse(sample) else sample
    lengths = np.hypot.reduce(sample[sample.any(axis=1)].astype(float), axis=1)
    if not len(lengths):
        return False
    if np.allclose(lengths, 1, atol=0.01):
        return True
    is_signed = min(np.mean(sample < 0), np.mean(sample > 0)) >= _MIN_SIGN_FRACTION
    return bool(is_signed and (lengths / lengths.mean()).std() <= _MAX_LENGTH_VARIATION)


@dataclass(frozen=True)
class Centering:
    """Maps dense rows to their unit vectors less the mean one, whose direction all embeddings of a model share."""

    mean: np.ndarray

    @classmethod
    def fit(cls, rows: Any) -> "Centering":
        inverse_lengths = map_rows(rows, _compute_inverse_lengths).astype(np.result_type(rows.dtype, np.float32))
        return cls(inverse_lengths @ rows / max(np.count_nonzero(inverse_lengths), 1))

    def transform(self, rows: Any) -> Any:
        """All-zero rows stay zero."""
        return map_rows(rows.toarray() if sp.issparse(rows) else rows, self._center)

    def _center(self, rows: Any) -> Any:
        inverse_lengths = _compute_inverse_lengths(rows)
        centered = rows * inverse_lengths.astype(self.mean.dtype)[:, None]
        centered -= np.asarray(self.mean, like=centered)
        centered[inverse_lengths == 0] = 0
        return centered


def find_zero_rows(rows: Any) -> np.ndarray:
    return squared_lengths(rows) == 0 if sp.issparse(rows) else ~rows.any(axis=1)


def _compute_inverse_lengths(rows: Any) -> Any:
    squares = squared_lengths(rows)
    return (squares > 0) / np.sqrt(np.where(squares > 0, squares, 1))
