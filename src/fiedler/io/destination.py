"""Check an output path before the work starts, and replace its file atomically."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING

from fiedler.io.discovery import find_files

if TYPE_CHECKING:
    pass


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def check_output(path: Path, extensions: Iterable[str], *, inputs: Iterable[Path] = ()) -> None:
    """Raise now if `path` could not be written later, or if writing it would change an input."""
    if _is_stream(path):
        return
    target = path.resolve()
    if any(changes_input(path, source) for source in inputs):
        raise ValueError(f"Writing {path} would overwrite or change the input. Choose another name.")
    if target.is_dir():
        raise ValueError(f"{path} is a directory. Name a file in it.")
    if path.suffix.lower() not in extensions:
        raise ValueError(f"Cannot tell the format of {path}: end its name with {', '.join(extensions)}.")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"Cannot write {path}: it is read-only.")
    check_writable(path, target.parent)


def changes_input(path: Path, source: Path) -> bool:
    """Return whether `path` is one of the files that `source` is read from, or would become one of its shards."""
    # An input that cannot be listed is reported when it is read.
    with suppress(OSError, ValueError):
        input_files = [Path("/dev/stdin")] if str(source) == "-" else find_files(source)
        if any(file.exists() and path.samefile(file) for file in input_files):
            return True
    locations = [path.resolve(), path.parent.resolve() / path.name]
    if source.exists():
        return any(source.resolve() in location.parents for location in locations)
    return any(_matches_pattern(location, source) for location in locations)


def _matches_pattern(location: Path, pattern: Path) -> bool:
    """Return whether a file at the absolute `location` would match a glob pattern, once its directory exists."""
    wildcard_index = next((i for i, name in enumerate(pattern.parts) if glob.has_magic(name)), len(pattern.parts))
    root = Path(*pattern.parts[:wildcard_index]).resolve()
    if root not in location.parents:
        return False
    relative_path = location.relative_to(root)
    wildcards = pattern.parts[wildcard_index:]
    if "**" in wildcards:
        return fnmatch(relative_path.as_posix(), "/".join(wildcards).replace("**/", "*"))
    return len(relative_path.parts) == len(wildcards) and all(map(fnmatch, relative_path.parts, wildcards))


def check_writable(path: Path, directory: Path) -> None:
    """Raise ValueError, naming `path`, unless a file can be created in `directory`."""
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror} ({directory}).") from None


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same extension, which replaces `path` if the block ends without an error."""
    if _is_stream(path):
        yield path
        return
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fiedler-") as directory:
        temporary_path = Path(directory, "new" + path.suffix.lower())
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
