"""Operations on class scores, with a row for each sample and a column for each class."""

import numpy as np

from fiedler.backends import backend_for
from fiedler.backends.protocol import Backend, Block
from fiedler.backends.resident import look_up


def sum_rows(scores: np.ndarray) -> np.ndarray:
    """Return the sum of each row."""
    return np.einsum("ij->i", scores)  # several times faster than `sum` on short rows


def normalize_rows(scores: np.ndarray) -> np.ndarray:
    """Scale non-negative rows to sum to 1. A row of zeros is unchanged."""
    totals = sum_rows(scores)
    return scores / np.where(totals > 0, totals, 1)[:, None]


def select_classes(distributions: np.ndarray) -> np.ndarray:
    """Return the index of each row's largest entry, or -1 for a row of zeros."""
    return np.where(sum_rows(distributions) > 0, distributions.argmax(axis=1), -1)


def fill_empty_rows(distributions: np.ndarray) -> np.ndarray:
    """Replace each row of zeros by the uniform distribution."""
    return distributions + np.where(sum_rows(distributions) == 0, 1 / distributions.shape[1], 0.0)[:, None]


def encode_one_hot(codes: np.ndarray, n_classes: int, backend: Backend | None = None) -> Block:
    """Return rows with a 1 in the column of each class index. -1 gives a row of zeros."""
    return look_up(backend or backend_for(0, 0), np.eye(n_classes + 1, n_classes), codes)
