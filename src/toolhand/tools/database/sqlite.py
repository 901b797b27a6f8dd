"""SQLite, behind three separate guards: a read-only file, no attachments, and an authorizer.

The file is opened only by a worker process, so this one's locks on it are never touched.
"""

import marshal
import subprocess
import sys
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from toolhand.errors import ToolError, UsageError
from toolhand.tools.database import sqlite_worker, table

_START_SECONDS = 20  # allowed for the worker to start, on top of the limit that it keeps itself
_MAX_TABLES = 100_000
_TABLES = (
    "SELECT name, sql FROM sqlite_master "
    "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)


class SQLite:
    """With `is_strict`, a misspelt name in double quotes is an error instead of a string."""

    name = "SQLite"

    def __init__(self, path: str | Path, timeout: float, *, is_strict: bool = False) -> None:
        self._is_strict = is_strict
        self._path, self._timeout = Path(path).expanduser().resolve(), timeout

    def check(self) -> None:
        """Raise UsageError unless the file is a database that can be read."""
        if not self._path.is_file():
            raise UsageError(f"There is no database file at {self._path}. Check the path.")
        try:
            self.describe()
        except ToolError as error:
            raise UsageError(f"{self._path} cannot be opened as SQLite: {error}") from None

    def query(self, sql: str, limits: table.Limits) -> Generator[Sequence[Any]]:
        for row in self._run(sql, limits):
            yield [table.Excerpt(*cell) if isinstance(cell, tuple) else cell for cell in row]

    def describe(self) -> dict[str, str]:
        limits = table.Limits(_MAX_TABLES, 2 * _MAX_TABLES, sqlite_worker.MAX_VALUE_BYTES)
        _, *tables = self._run(_TABLES, limits)
        return {
            name.decode(errors="backslashreplace"): sql.decode(errors="backslashreplace")
            for (name, *_), (sql, *_) in tables
        }

    def _run(self, sql: str, limits: table.Limits) -> list[list[Any]]:
        uri = f"{self._path.as_uri()}?mode=ro"
        request = uri, sql, float(self._timeout), self._is_strict, tuple(limits)
        try:
            worker = subprocess.run(
                [sys.executable, "-I", "-S", sqlite_worker.__file__],
                input=marshal.dumps(request),
                capture_output=True,
                timeout=self._timeout + _START_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise table.too_slow(self._timeout) from None
        except OSError as error:
            raise ToolError(f"Python could not be started for the query: {error}.") from None
        if worker.returncode == sqlite_worker.TIMED_OUT:
            raise table.too_slow(self._timeout)
        if worker.returncode:
            cause = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ToolError(f"The query's process ended with status {worker.returncode}. {cause}")
        match marshal.loads(worker.stdout):
            case "rows", list(rows):
                return rows
            case "memory", _:
                raise table.too_large(sqlite_worker.MAX_MEMORY)
            case "too much", _:
                raise table.too_much()
            case "refused", message:
                raise ToolError(f"{message}. {table.READ_ONLY}")
            case reply:
                raise ToolError(reply[1])
