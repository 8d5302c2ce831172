"""Scale the features of points."""

__lazy_modules__ = ["sklearn.preprocessing"]

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from fiedler.io.dataset import Dataset, ReadOptions

_DOMINANT_FRACTION = 0.99


def scale_points(dataset: Dataset, options: ReadOptions) -> bool:
    """Scale each feature to variance 1 if `options.standardize` says so, and return whether that was done.

    With None, a table is scaled if one column dominates the distances and has no clusters of its own.
    """
    column = None if options.standardize or not dataset.columns else _find_dominant_column(dataset.data)
    cause = "" if column is None else f"{dataset.columns[column]} made up over 99% of all distances."
    if column is not None and (options.standardize is False or _has_gap(dataset.data[:, column])):
        dataset.notes.append(f"{cause} If the units differ, add `standardize=True`.")
        return False
    if column is None and not options.standardize:
        return False

    dataset.data = StandardScaler(with_mean=not sparse.issparse(dataset.data)).fit_transform(dataset.data)
    dataset.notes.append(
        "Each column was scaled to variance 1." + (cause and f" {cause} `standardize=False` keeps the units.")
    )
    return True


def _find_dominant_column(values: np.ndarray) -> int | None:
    variances = values.var(axis=0)
    is_dominant = np.count_nonzero(variances) > 1 and variances.max() > _DOMINANT_FRACTION * variances.sum()
    return int(variances.argmax()) if is_dominant else None


def _has_gap(values: np.ndarray) -> bool:
    """Return whether the central values have a gap four times the widest that as many uniform samples would have."""
    central = np.unique(values.clip(*np.quantile(values, [0.05, 0.95], method="nearest")))
    if len(central) < 30:  # too few to show that there is none
        return True
    return bool(np.diff(central).max() > 4 * np.ptp(central) * np.log(len(central)) / len(central))
