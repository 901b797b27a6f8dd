"""Locks on sessions. Each is an empty SQLite database: portable, and ended with its process.

A lock's file is made and removed only while its session file is locked for writing. Otherwise
one process could lock a file that another had just removed, and both would hold the session.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Lock:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: sqlite3.Connection | None = None

    @classmethod
    def of(cls, session_file: Path, name: str) -> Lock:
        return cls(_folder(session_file) / hashlib.sha256(name.encode()).hexdigest()[:32])

    def try_acquire(self, sessions: sqlite3.Connection) -> bool:
        with _alone_in(sessions):
            return self._try_lock()

    def release(self, sessions: sqlite3.Connection) -> None:
        """Unlock, even if the file then cannot be removed."""
        try:
            with _alone_in(sessions):
                self._remove()
        finally:
            self._unlock()

    def _try_lock(self) -> bool:
        self._path.parent.mkdir(0o700, exist_ok=True)
        self._held = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
        try:
            self._held.execute("PRAGMA journal_mode = OFF")
            self._held.execute("BEGIN IMMEDIATE")
        except BaseException as error:
            self._unlock()
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                return False
            raise
        return True

    def _remove(self) -> None:
        self._unlock()  # first, since Windows cannot remove an open file
        self._path.unlink(missing_ok=True)

    def _unlock(self) -> None:
        if self._held:
            self._held.close()
        self._held = None


def remove_unused(session_file: Path, sessions: sqlite3.Connection) -> None:
    """Remove the files that killed processes left behind."""
    for lock in map(Lock, _folder(session_file).glob("[0-9a-f]" * 32)):
        with _alone_in(sessions):
            if lock._try_lock():
                lock._remove()


def _folder(session_file: Path) -> Path:
    return session_file.with_name(f"{session_file.name}-locks")


@contextmanager
def _alone_in(sessions: sqlite3.Connection) -> Iterator[None]:
    sessions.execute("BEGIN IMMEDIATE")
    try:
        yield
    finally:
        sessions.rollback()
