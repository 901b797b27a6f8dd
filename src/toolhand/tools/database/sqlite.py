"""SQLite, behind three separate guards: a read-only file, no attachments, and an authorizer."""

import sqlite3
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from toolhand.errors import ToolError, UsageError
from toolhand.tools.database.table import READ_ONLY, too_slow

MAX_VALUE_BYTES = 2**24
_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_READING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info"}
_READING_PRAGMAS |= {"foreign_key_list", "data_version"}


class SQLite:
    name = "SQLite"

    def __init__(self, path: str, timeout: float) -> None:
        self._path, self._timeout = Path(path).expanduser().resolve(), timeout
        if not self._path.is_file():
            raise UsageError(f"There is no database file at {self._path}. Check the path.")
        try:
            self.describe()
        except ToolError as error:
            raise UsageError(f"{self._path} cannot be opened as SQLite: {error}") from None

    def query(self, sql: str, rows: int) -> Generator[Sequence[Any]]:
        with self._connect() as connection:
            # Opening a virtual table asks for rights that the authorizer would deny.
            virtual = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'"
            names = ["json_each", "json_tree", *(f"pragma_{name}" for name in _READING_PRAGMAS)]
            for name in names + [name for (name,) in connection.execute(virtual)]:
                with suppress(sqlite3.Error):
                    connection.execute('SELECT 1 FROM "{}" LIMIT 0'.format(name.replace('"', '""')))
            connection.set_authorizer(_authorize)
            cursor = connection.execute(sql)
            if not cursor.description:
                raise ToolError(READ_ONLY)
            yield [column[0] for column in cursor.description]
            yield from cursor

    def describe(self) -> dict[str, str]:
        with self._connect() as connection:
            return dict(
                connection.execute(
                    "SELECT name, sql FROM sqlite_master "
                    "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
                )
            )

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        deadline = time.monotonic() + self._timeout
        try:
            uri = f"{self._path.as_uri()}?mode=ro"
            with closing(
                sqlite3.connect(uri, timeout=self._timeout, isolation_level=None, uri=True)
            ) as connection:
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
                yield connection
        except sqlite3.Error as error:
            if str(error) == "interrupted":
                raise too_slow(self._timeout) from None
            refused = "authoriz" in str(error) or isinstance(error, sqlite3.ProgrammingError)
            raise ToolError(f"{error}. {READ_ONLY}" if refused else str(error)) from None


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    allowed = action in _READS or (action == sqlite3.SQLITE_PRAGMA and name in _READING_PRAGMAS)
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
