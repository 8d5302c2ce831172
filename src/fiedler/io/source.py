"""Read a file's bytes or text."""

import gzip
import io
import json
import sys
from pathlib import Path

from fiedler.backends.memory import require_memory

GZIP_MAGIC = b"\x1f\x8b"
_COPIES_OF_TEXT = 4


def read_bytes(path: Path) -> bytes:
    """Read a file or standard input, and decompress it if it is gzipped."""
    if str(path) == "-":
        content = sys.stdin.buffer.read()
    else:
        _check_memory(path.stat().st_size)
        content = path.read_bytes()
    if not content.startswith(GZIP_MAGIC):
        return content
    # A gzip file does not store its true size, so it is checked during decompression.
    decompressed, stream = bytearray(), gzip.open(io.BytesIO(content))  # noqa: SIM115
    while block := stream.read(2**26):
        decompressed += block
        _check_memory(len(decompressed))
    return bytes(decompressed)


def _check_memory(n_bytes: int) -> None:
    require_memory(_COPIES_OF_TEXT * n_bytes, f"Reading {n_bytes / 1e9:,.1f} GB of text", "Save it as Parquet or .npz.")


def decode_text(content: bytes, encoding: str | None) -> str:
    """Decode text, and normalise its line ends to LF."""
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} is not {error.encoding.upper()} text. "
            "Name the encoding (Excel's is often `encoding='cp1252'`), or the format with `format`."
        ) from None
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}.") from None
    if "\0" in text:
        raise ValueError("It holds a NUL character, so it is not text. Name the format with `format`.")
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).removeprefix("\ufeff")
