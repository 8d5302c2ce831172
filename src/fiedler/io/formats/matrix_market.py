"""Matrix Market files."""

__lazy_modules__ = ["scipy.io"]

import io
import re

from scipy import sparse
from scipy.io import mminfo, mmread

from fiedler.io.assembly import check_node_count, make_one_based_names
from fiedler.io.dataset import Dataset, ReadOptions
from fiedler.io.matrices import interpret_matrix

MARKET_BANNER = re.compile(r"\s*%+\s*MatrixMarket\b", re.IGNORECASE)
_MARKET_COMMENTS = re.compile(rb"(?:\s*%.*\n)*\s*")


def read_matrix_market(text: str, options: ReadOptions) -> Dataset:
    """Read a Matrix Market file. Rows and nodes are named from 1, as in the file."""
    # SciPy crashes on a last line that has anything after its numbers and no line end.
    content = (MARKET_BANNER.sub("%%MatrixMarket", text[:100], count=1) + text[100:] + "\n").encode()
    _check_size_line(content)
    n_rows, n_columns, n_entries, layout, field, symmetry = mminfo(io.BytesIO(content))
    if n_entries > len(content):
        raise ValueError(f"The header claims {n_entries:,} entries, but the file has only {len(content):,} bytes.")
    check_node_count(n_rows, n_entries)
    if symmetry != "general" and n_rows != n_columns:
        raise ValueError(f"The header says {symmetry}, but its {n_rows:,} x {n_columns:,} matrix is not square.")
    _check_entries(content, field)
    matrix = mmread(io.BytesIO(content), spmatrix=False)
    if layout == "coordinate" and symmetry != "general" and matrix.tocsr().nnz < matrix.nnz:
        raise ValueError(
            f"The header says {symmetry}, but some entries repeat or are in both triangles. List each once."
        )
    if layout == "array" and symmetry != "general":
        matrix = sparse.coo_array(matrix)
    return interpret_matrix(matrix, options, make_one_based_names(n_rows))


def _check_size_line(content: bytes) -> None:
    """Check the size line and the first entry. SciPy's errors name no line, and it ignores surplus cells."""
    start = _MARKET_COMMENTS.match(content).end()  # type: ignore[union-attr]
    line = content.count(b"\n", 0, start) + 1
    banner = content[: content.index(b"\n")].lower().split()
    sizes, first_entry, *_ = (row.split() for row in (content[start : start + 1000] + b"\n").split(b"\n", 2))
    is_dense = b"array" in banner
    if len(sizes) != (2 if is_dense else 3) or not all(map(bytes.isdigit, sizes)):
        expected = "rows and columns" if is_dense else "rows, columns and entries"
        raise ValueError(f"Line {line} must be the size line, with the numbers of {expected}.")
    if b"pattern" in banner and len(first_entry) > 2:
        raise ValueError(f"Line {line + 1} has a value, but the header says pattern. Change that word to real.")


def _check_entries(content: bytes, field: str) -> None:
    """Reject characters that are not part of a number. SciPy would read 1,5 as 1."""
    start = _MARKET_COMMENTS.match(content).end()  # type: ignore[union-attr]
    valid_bytes = b"0123456789+- \t\n" + (b"" if "integer" in field else b".eE")
    if invalid_bytes := content[start:].translate(None, valid_bytes):
        line = content.count(b"\n", 0, content.index(invalid_bytes[:1], start)) + 1
        raise ValueError(
            f"Line {line} holds {chr(invalid_bytes[0])!r}, which is not valid in a plain {field} entry. Correct it."
        )
