"""Checks of points and of options, shared by the functions and the estimators."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from fiedler.backends import comes_from, is_cupy, on_device
from fiedler.backends.csr import check_structure
from fiedler.backends.resident import Resident

MIN_TOL = 1e-12
_MAX_COORDINATE = 1e120  # leaves room in float64 for sums and ratios of squared distances


def as_points(data: Any) -> Any:
    """An array, sparse matrix or data frame as a finite, real, non-empty 2-D array or CSR array in this process."""
    points = data
    if not (type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype.kind in "iuf"):
        from sklearn.utils import check_array  # slow to import, and plain arrays do not need it

        check_structure(data)
        data = data.get() if is_cupy(data) else fill_masked(data)
        points = check_array(data, accept_sparse="csr", dtype="numeric", ensure_all_finite=False, input_name="X")
    return _finite(sp.csr_array(points) if sp.issparse(points) else points)


def fill_masked(data: Any) -> Any:
    """`data` with NaN in place of the masked elements, if it is a masked array that has any."""
    if not (isinstance(data, np.ma.MaskedArray) and data.mask.any()):
        return data
    return np.ma.filled(data.astype(np.float64 if data.dtype.kind in "biuf" else object), np.nan)


def placed_points(data: Any, device: str | None = None) -> Any:
    """As `as_points`, but dense rows on Dask workers or a GPU stay there as a `Resident`, or go to the `device`."""
    if not (isinstance(data, Resident) or comes_from(data, "dask") or (comes_from(data, "cupy") and device != "cpu")):
        points = as_points(data)
        return points if sp.issparse(points) else on_device(points, device)
    points = on_device(_numeric_array(data) if comes_from(data, "dask") else data, device)
    if not points.size or points.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, and it is {points.shape} of {points.dtype}. Give one row a point.")
    return _finite(points)


def _numeric_array(collection: Any) -> Any:
    """A Dask array or data frame as a Dask array of NumPy chunks."""
    if not hasattr(collection, "to_dask_array"):
        if not isinstance(collection._meta, np.ndarray):
            raise ValueError("A Dask array of points must have dense NumPy chunks. Convert them, or pass X.compute().")
        return collection
    if collection.ndim == 2:
        if others := [name for name, dtype in collection.dtypes.items() if dtype.kind not in "biuf"]:
            raise ValueError(
                f"The column {others[0]!r} does not hold numbers. Drop it, "
                'or for a list of edges use affinity="precomputed" or Graph.from_edges.'
            )
        if len(kinds := set(collection.dtypes)) > 1 or not all(isinstance(kind, np.dtype) for kind in kinds):
            collection = collection.astype(np.float64)  # which makes a missing value NaN
    return collection.to_dask_array()


def _finite(points: Any) -> Any:
    if points.dtype.kind not in "iuf":
        points = points.astype(np.uint8 if points.dtype.kind == "b" else np.float64)
    values = points.data if sp.issparse(points) else points
    if values.dtype.kind != "f" or not values.size or np.isfinite([values.min(), values.max()]).all():
        return points
    if sp.issparse(points):
        at = np.isfinite(values).argmin()
        row, column, value = np.searchsorted(points.indptr, at, "right") - 1, points.indices[at], values[at]
    else:
        row = np.isfinite(points).all(axis=1).argmin()
        entries = np.asarray(points[[row]])[0]
        value = entries[column := np.isfinite(entries).argmin()]
    fault = "NaN" if np.isnan(value) else "infinity"
    raise ValueError(f"X contains {fault} in row {row}, column {column}. Fill in such values or drop their rows.")


def check_magnitude(points: Any, unit: float = 1.0) -> None:
    """Require that the squared distances between finite points, measured in `unit`, cannot overflow."""
    values = points.data if sp.issparse(points) else points
    if values.dtype != np.float64 or not values.size:
        return
    extreme = max(float(values.min()), float(values.max()), key=abs)
    if abs(extreme) > _MAX_COORDINATE * unit:
        raise ValueError(
            f"X contains {extreme:g}, so squared distances overflow. "
            "If that value marks missing data, fill it in or drop its rows."
        )


def check_metric(metric: Any) -> None:
    check_choice("metric", metric, ["euclidean", "cosine"])


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: Any, *others: str | None) -> None:
    """Require a whole number of at least 1, or one of `others`."""
    if not (_is_among(value, others) or (_is_number(value, Integral) and value >= 1)):
        raise ValueError(f"{name} must be {_either(others)}a whole number of at least 1, not {value!r}.")


def check_positive(name: str, value: Any, *others: str | float | None) -> None:
    """Require a finite number above 0, or one of `others`."""
    if not (_is_among(value, others) or (_is_number(value, Real) and 0 < value < np.inf)):
        raise ValueError(f"{name} must be {_either(others)}a positive number, not {value!r}.")


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_among(value: Any, others: tuple[Any, ...]) -> bool:
    return (value is None or isinstance(value, str | Real)) and value in others


def _either(others: tuple[Any, ...]) -> str:
    return "".join(f"{other!r} or " for other in others)


def seed_from(random_state: Any) -> int:
    """A seed from an integer, a NumPy generator of either kind, or None for fresh entropy."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def solver_tolerance(eigen_tol: Any, eigen_solver: Any = None, *, auto: float = 1e-4) -> float:
    """scikit-learn's two solver options, checked, as a relative accuracy. As in ARPACK, 0 is as accurate as can be."""
    check_choice("eigen_solver", eigen_solver, [None, "arpack", "lobpcg", "amg"])
    check_positive("eigen_tol", eigen_tol, "auto", 0, None)
    return min(max(float(eigen_tol), 100 * MIN_TOL), 0.1) if isinstance(eigen_tol, Real) else auto
