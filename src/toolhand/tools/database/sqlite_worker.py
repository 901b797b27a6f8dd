"""Runs one SQLite query as a program of its own, with a request on stdin and its reply on stdout.

SQLite cannot be interrupted inside a function call, and its memory limit is one for the whole
process, so only a separate process can be held to both. To start quickly, it imports nothing but
the standard library.
"""

import marshal
import os
import sqlite3
import sys
import threading
from contextlib import closing, suppress
from itertools import islice

TIMED_OUT = 124  # the exit status
MAX_MEMORY = 2**27  # bytes
MAX_VALUE_BYTES = 2**24
_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_READING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info"}
_READING_PRAGMAS |= {"foreign_key_list", "data_version"}


class _TooMuch(Exception):
    """The values were wanted whole, and are longer than their limit."""


def main() -> None:
    uri, sql, timeout, is_strict, limits = marshal.loads(sys.stdin.buffer.read())
    # Kept here, the limit holds even if the parent is killed.
    timer = threading.Timer(timeout, os._exit, [TIMED_OUT])
    timer.daemon = True
    timer.start()
    reply: tuple[str, object]
    try:
        # The wait for a lock ends first, so that its error can name the cause.
        with closing(sqlite3.connect(uri, timeout=timeout * 0.9, uri=True)) as connection:
            _confine(connection)
            if is_strict:
                connection.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
            reply = "rows", _query(connection, sql, *limits)
    except MemoryError:
        reply = "memory", ""
    except _TooMuch:
        reply = "too much", ""
    except UnicodeDecodeError:
        reply = "error", "A column's name is not UTF-8. Select other columns."
    except sqlite3.Error as error:
        is_refused = "authoriz" in str(error) or isinstance(error, sqlite3.ProgrammingError)
        reply = "refused" if is_refused else "error", str(error)
    timer.cancel()
    sys.stdout.buffer.write(marshal.dumps(reply))


def _confine(connection: sqlite3.Connection) -> None:
    connection.isolation_level = None
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY}")
    # Opening a virtual table asks for rights that the authorizer would deny.
    virtual = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'"
    names = ["json_each", "json_tree", *(f"pragma_{name}" for name in _READING_PRAGMAS)]
    for name in names + [name for (name,) in connection.execute(virtual)]:
        with suppress(sqlite3.Error):
            connection.execute('SELECT 1 FROM "{}" LIMIT 0'.format(name.replace('"', '""')))
    connection.set_authorizer(_authorize)


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    allowed = action in _READS or (action == sqlite3.SQLITE_PRAGMA and name in _READING_PRAGMAS)
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _query(
    connection: sqlite3.Connection,
    sql: str,
    max_rows: int,
    max_cells: int,
    max_length: int,
    is_whole: bool,
) -> list[list[object]]:
    """The column names, then rows. Text and blobs come as their start, length and kind."""
    room = max_length

    def text(data: bytes) -> tuple[bytes, int, bool]:
        whole = data.decode(errors="surrogateescape")
        return whole[:max_length].encode(errors="surrogateescape"), len(whole), True

    def cell(value: object) -> object:
        nonlocal room
        if isinstance(value, bytes):
            value = value[:max_length], len(value), False
        if is_whole and isinstance(value, tuple) and (room := room - value[1]) < 0:
            raise _TooMuch
        return value

    connection.text_factory = text
    cursor = connection.execute(sql)
    if not cursor.description:
        raise sqlite3.ProgrammingError("That is not a query")
    names: list[object] = [column[0] for column in cursor.description]
    rows = islice(cursor, min(max_rows, max_cells // len(names) + 2))
    return [names, *([cell(value) for value in row] for row in rows)]


if __name__ == "__main__":
    main()
