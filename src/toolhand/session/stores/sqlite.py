"""Sessions in a SQLite file. docs/sessions.md describes the format."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from toolhand.errors import SessionBusy, SessionError, UsageError
from toolhand.messages import User
from toolhand.session.facts import (
    UNREADABLE,
    Asked,
    Configured,
    Decided,
    Edited,
    Ending,
    Fact,
    Finished,
    Inside,
    Spent,
    decode,
)
from toolhand.session.stores import listing, locks
from toolhand.support.text import clean

APPLICATION_ID = int.from_bytes(b"THND")
VERSION = 2
# A file takes a version only with the first fact that needs it, so older releases can share it.
_FIRST_VERSION = 1
_LOCK_ATTEMPTS = 6  # 20 ms apart, which outlasts another process that only records a decision
_BUSY_SECONDS = 30
_SCHEMA = """CREATE TABLE facts (
    session TEXT NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL, fact TEXT NOT NULL,
    PRIMARY KEY (session, number))"""
# Creating a file opens and closes it, which would drop the locks of a thread that came between.
_creating = threading.Lock()


class SQLiteStore:
    """One session's rows. A connection is kept only while the session is held."""

    def __init__(self, path: str | os.PathLike[str], name: str) -> None:
        if re.match(r"[A-Za-z][\w+]+:/", os.fspath(path)):  # not shown: it may hold a password
            raise UsageError("A session is kept in a file, not at a URL. Give a path: chats.db.")
        if clean(name) != name:
            raise UsageError(f"The session's name {name!a} is not valid Unicode. Use another.")
        self.path, self.name = Path(path).expanduser().resolve(), name
        self._held: sqlite3.Connection | None = None
        self._lock = locks.Lock.of(self.path, name)
        self._last_time = 0.0  # of the last fact seen, to notice a deletion

    def read(self, start: int) -> list[Fact]:
        return [fact for _, fact in self.read_timed(start)]

    def read_timed(self, start: int = 0) -> list[tuple[float, Fact]]:
        query = (
            "SELECT time, CAST(fact AS BLOB) FROM facts "
            "WHERE session = ? AND number >= ? ORDER BY number"
        )
        with self._explained("read"), self._connection() as connection:
            rows = connection.execute(query, (self.name, start - 1)).fetchall()
        if start and (not rows or rows.pop(0)[0] != self._last_time):
            raise SessionError(f"Session {self.name!r} was deleted. Open it again to begin anew.")
        facts = []
        try:
            for when, fact in rows:
                facts.append((when, decode(fact)))
        except UNREADABLE:
            raise self.damaged(start + len(facts)) from None
        self._last_time = rows[-1][0] if rows else self._last_time
        return facts

    def damaged(self, number: int) -> SessionError:
        return SessionError(
            f"Session {self.name!r} is damaged: its fact {number} in {self.path} cannot be read. "
            "Restore the file from a backup, or delete this session. The others are not affected."
        )

    def append(self, start: int, facts: list[Fact]) -> None:
        """Store all of the facts, or none. They are on disk when this returns."""
        now = time.time()
        rows = [
            (self.name, number, now, msgspec.json.encode(fact).decode())
            for number, fact in enumerate(facts, start)
        ]
        with self._explained("write"), self._connection() as connection, connection:
            connection.executemany("INSERT INTO facts VALUES (?, ?, ?, ?)", rows)
            is_newer = any(map(_needs_version_2, facts))
            if is_newer and connection.execute("PRAGMA user_version").fetchone()[0] < 2:
                connection.execute("PRAGMA user_version = 2")
        self._last_time = now if rows else self._last_time

    def names(self) -> list[str]:
        """The name of every session in the file, latest first."""
        with self._explained("read"), self._connection() as connection:
            return [name for name, _ in listing.latest_first(connection)]

    def sessions(self) -> list[listing.Listed]:
        """Every session in the file, latest first."""
        with self._explained("read"), self._connection() as connection:
            return listing.list_sessions(connection)

    def said(self) -> Iterator[tuple[str, str]]:
        """Each prompt and answer in the file, after its session's name, a session at a time."""
        with self._explained("read"), self._connection() as connection:
            yield from listing.said(connection)

    def remove_unused_locks(self) -> None:
        with suppress(sqlite3.Error, OSError), self._connection() as connection:
            locks.remove_unused(self.path, connection)

    def delete(self) -> None:
        self.acquire()
        try:
            with self._explained("write"), self._connection() as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute("DELETE FROM facts WHERE session = ?", (self.name,))
        finally:
            self.release()

    def acquire(self) -> None:
        """Be the session's only holder, in any process, or raise SessionBusy."""
        with self._explained("lock"), ExitStack() as unless_held:
            connection = unless_held.enter_context(closing(self._connect()))
            for _ in range(_LOCK_ATTEMPTS):
                if self._lock.try_acquire(connection):
                    self._held = connection
                    unless_held.pop_all()
                    return
                time.sleep(0.02)
            raise SessionBusy(self.name)

    def release(self) -> None:
        connection, self._held = self._held, None
        if connection:
            with closing(connection), suppress(sqlite3.Error, OSError):  # a stray file is harmless
                self._lock.release(connection)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._held:
            yield self._held
        else:
            with closing(self._connect()) as connection:
                yield connection

    def _connect(self) -> sqlite3.Connection:
        with _creating:
            if not self.path.exists():
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)
        connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, check_same_thread=False)
        try:
            if self._is_new(connection):
                self._create(connection)
            connection.execute("PRAGMA synchronous = FULL")
        except BaseException:
            connection.close()
            raise
        return connection

    def _is_new(self, connection: sqlite3.Connection) -> bool:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return True
        if application != APPLICATION_ID:
            raise self._not_ours()
        if version > VERSION:
            raise SessionError(f"{self.path} is from a newer toolhand. Upgrade to open it.")
        return False

    def _create(self, connection: sqlite3.Connection) -> None:
        self.path.chmod(0o600)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if self._is_new(connection):  # another process may have been quicker
                connection.execute(_SCHEMA)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {_FIRST_VERSION}")
        # Changing the journal mode does not wait for other connections as statements do.
        for _ in range(100):
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError:
                time.sleep(0.01)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise self._not_ours() from error
            raise SessionError(
                f"Cannot {verb} {self.path}: {error}. What was stored is unchanged; "
                "check the file, its permissions and the free space, then run again."
            ) from error

    def _not_ours(self) -> SessionError:
        return SessionError(f"{self.path} is not a toolhand session file. Use another path.")


def _needs_version_2(fact: Fact) -> bool:
    if isinstance(fact, User):
        return fact.has_image
    if isinstance(fact, Finished):
        return bool(fact.images)
    if isinstance(fact, Asked):
        return fact.reason in ("sending", "elsewhere")
    if isinstance(fact, Decided):
        return fact.arguments is not None
    return isinstance(fact, Configured | Spent | Edited | Ending | Inside)
