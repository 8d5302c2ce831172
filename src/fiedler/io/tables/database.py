"""Private DuckDB connections."""

from __future__ import annotations

from typing import Any

import duckdb

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}


def limit_threads(count: int) -> None:
    """Limit the threads of every later connection, for a process that shares its machine with other workers."""
    _SETTINGS["threads"] = count


def connect() -> duckdb.DuckDBPyConnection:
    """Return a private database that downloads nothing, prints nothing and leaves no files."""
    database = duckdb.connect(config=_SETTINGS)
    database.execute("set enable_progress_bar = false")
    return database


def quote_literal(text: object) -> str:
    """Quote `text` as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"
