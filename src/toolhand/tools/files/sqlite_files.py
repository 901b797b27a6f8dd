"""Recognises SQLite's files without opening them.

On POSIX, closing any descriptor of a file drops every lock that the process has on it. A look at a
database's first bytes would let another process delete its log, or take over a running session.
"""

import os
import sqlite3
import stat
import sys
from contextlib import closing, suppress
from pathlib import Path

_COMPANIONS = ("-wal", "-shm", "-journal")
_SESSION_LOCKS = "-locks"
_SMALLEST_DATABASE = 512  # bytes
_BEGINNINGS = (
    b"SQLite format 3\0",
    b"\x37\x7f\x06\x82",  # a write-ahead log, in either byte order
    b"\x37\x7f\x06\x83",
    (3007000).to_bytes(4, sys.byteorder),  # the log's index
    b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",  # a rollback journal
    bytes(8),  # an index or a journal whose header is not written yet
)


def belongs_to_sqlite(path: Path) -> bool:
    """Whether a resolved path, which need not exist, is a database or a file that serves one."""
    owners = [
        part.parent / part.name[: -len(suffix)]
        for part in (path, path.parent)
        for suffix in (*_COMPANIONS, _SESSION_LOCKS)
        if part.name.lower().endswith(suffix)
    ]
    return any(map(_is_sqlite, [*owners, path]))


def _is_sqlite(path: Path) -> bool:
    try:
        status = path.stat()
    except OSError:
        return False
    if not stat.S_ISREG(status.st_mode):
        return False
    if _is_open_in_sqlite(status):
        return True
    if status.st_size == 0:  # a database stays empty until its first commit
        return any(os.path.exists(f"{path}{suffix}") for suffix in _COMPANIONS)
    return status.st_size >= _SMALLEST_DATABASE and _opens_as_database(path)


def _is_open_in_sqlite(status: os.stat_result) -> bool:
    """Looks through the descriptors that this process has already, so no name can mislead."""
    try:
        descriptors = [int(name) for name in os.listdir("/dev/fd")]
    except OSError:  # Windows, where a lock belongs to its handle
        return False
    for descriptor in descriptors:
        with suppress(OSError):  # closed meanwhile, or open only for writing, as a log is
            if os.path.samestat(os.fstat(descriptor), status):
                beginning = os.pread(descriptor, 16, 0)
                if not beginning or beginning.startswith(_BEGINNINGS):  # a lock file is empty
                    return True
    return False


def _opens_as_database(path: Path) -> bool:
    """Asks SQLite, which puts off closing a database for as long as any thread has it locked."""
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT  # or in the middle of a write
    return True
