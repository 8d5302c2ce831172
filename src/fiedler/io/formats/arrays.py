"""NumPy's .npy and .npz files, including SciPy's sparse matrices."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fiedler.backends.memory import require_memory
from fiedler.backends.numbering import as_text
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.errors import convert_parser_errors
from fiedler.io.matrices import interpret_matrix, parse_edge_array
from fiedler.io.messages import format_list

_EDGE_KEYS = ("edges", "weights", "n", "directed")


def read_numpy(path: Path, options: ReadOptions) -> Dataset:
    """Read an .npy array, or an .npz that holds a SciPy matrix, `edges`, `X` or a single array."""
    with path.open("rb") as file:
        if not file.read(6).startswith((b"PK", b"\x93NUMPY")):
            raise ValueError("This is not a NumPy file. If its extension is wrong, name the format with `format`.")
    with convert_parser_errors("NumPy data"):
        loaded, keys = _load_arrays(path)
    if not isinstance(loaded, dict):  # an .npy file is only mapped so far
        return interpret_matrix(loaded, options)
    _check_extras(loaded)
    point_keys = [key for key in keys if key in ("X", "x") or len(keys) == 1]
    if "edges" in loaded and not (options.kind == "points" and point_keys):
        return parse_edge_array(loaded["edges"], options, loaded, is_directed=bool(loaded.get("directed", False)))
    if not point_keys:
        raise ValueError(f"It holds the arrays {format_list(keys)}. Call the points X, or the edge list edges.")
    matrix = loaded[point_keys[0]]
    if matrix.ndim == 1 and len(keys) > 1:
        raise ValueError(f"{point_keys[0]} has one dimension. Save all the columns as one array, called X.")
    has_names = "names" in loaded and loaded["names"].shape == matrix.shape[:1]
    return interpret_matrix(matrix, options, loaded["names"] if has_names else None)


def _load_arrays(path: Path) -> tuple[Any, list[str]]:
    """Return a matrix or a dict of the recognised arrays, and the keys of all arrays."""
    # Mapping checks the size in the header against the file before anything is allocated.
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded, []
    with loaded as archive:
        keys = archive.files
        _check_sizes(archive.zip)
        if "format" in keys and "shape" in keys:
            matrix = sparse.load_npz(path)
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            return matrix, keys
        arrays = {
            key: np.asarray(archive[key]) for key in keys if key in ("X", "x", "names", *_EDGE_KEYS) or len(keys) == 1
        }
    if "names" in arrays:
        names = arrays["names"]
        arrays["names"] = as_text(np.strings.decode(names.ravel()) if names.dtype.kind == "S" else names.ravel())
    return arrays, keys


def _check_sizes(archive: Any) -> None:
    """Check each array's header against its size, since NumPy allocates whatever the header claims."""
    require_memory(sum(member.file_size for member in archive.infolist()), "Unpacking it", "Save a part of it.")
    for member in archive.infolist():
        with archive.open(member) as file:
            if file.read(8) == b"\x93NUMPY\1\0":
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                if math.prod(shape) * dtype.itemsize > member.file_size and not dtype.hasobject:
                    raise ValueError(f"{member.filename} is too short for its shape {shape}.")


def _check_extras(arrays: dict[str, np.ndarray]) -> None:
    for key in _EDGE_KEYS if "edges" in arrays else ():
        is_scalar = key in ("n", "directed")
        if key in arrays and (arrays[key].dtype.kind not in "biuf" or (is_scalar and arrays[key].size != 1)):
            raise ValueError(f"Its array {key} must hold {'one number' if is_scalar else 'real numbers'}.")
