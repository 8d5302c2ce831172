"""Spread the values of rounded and boolean columns over their step, so that the gaps between them split nothing."""

from typing import Any

import numpy as np

from fiedler.graph.duplicates import hash_rows
from fiedler.graph.places import fetched, map_rows

_SAMPLE_SIZE = 1000
_MIN_REPEATS = 4  # rows for each distinct value of a discrete column
_MIN_LEVELS = 5  # beside a single other column, fewer values are parallel lines and not a rounded measurement


def find_coarse_steps(rows: Any, radius: float) -> np.ndarray:
    """For each dense column, its step if that exceeds the neighbourhoods' `radius`, and otherwise 0.

    A step wider than the spread of the other columns is a real gap between clusters, and also gives 0.
    """
    row_count, column_count = rows.shape
    sample_size = min(_SAMPLE_SIZE, max(200_000 // column_count, 100))
    sample = np.sort(fetched(rows[np.arange(0, row_count, row_count // sample_size + 1)]).astype(float), axis=0)
    gaps = np.diff(sample, axis=0) / radius
    level_counts = np.count_nonzero(gaps, axis=0) + 1
    is_discrete = (level_counts > 1) & (_MIN_REPEATS * level_counts <= len(sample))
    is_discrete &= (level_counts >= _MIN_LEVELS) | (column_count > 2)
    steps = np.zeros(column_count)
    for column in np.flatnonzero(is_discrete & (gaps.max(axis=0, initial=0) > 1)):
        steps[column] = np.median(gaps[gaps[:, column] > 0, column])
    if not steps.any():
        return steps
    variances = (sample / radius).var(axis=0)
    return np.where((steps > 1) & (steps**2 <= variances.sum() - variances), steps * radius, 0)


def dither_columns(rows: Any, steps: np.ndarray) -> Any:
    """The rows plus uniform noise of one step's width. The noise depends on a row's values, and not on its index."""
    columns = np.flatnonzero(steps)
    noise = np.empty((len(columns), len(rows)))
    noise[:, np.argsort(map_rows(rows, hash_rows))] = np.random.default_rng(0).uniform(-0.5, 0.5, noise.shape)

    def add_noise(part: Any, *offsets: Any) -> Any:
        part = part.astype(np.result_type(part.dtype, np.float32))
        for column, offset in zip(columns.tolist(), offsets, strict=True):
            part[:, column] += offset
        return part

    return map_rows(rows, add_noise, *(noise * steps[columns, None]))
