"""Sessions in a SQLite file. docs/sessions.md describes the format."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from toolhand.errors import SessionBusy, SessionError
from toolhand.messages import User
from toolhand.session.facts import (
    Asked,
    Configured,
    Decided,
    Edited,
    Ending,
    Fact,
    Finished,
    Forked,
    Inside,
    Spent,
    decode,
)
from toolhand.session.stores import listing, locks
from toolhand.session.stores.protocol import FORMAT, Row

APPLICATION_ID = int.from_bytes(b"THND")
# A file takes a version only with the first fact that needs it, so older releases can share it.
_FIRST_VERSION = 1
_BUSY_SECONDS = 30
_SCHEMA = """CREATE TABLE facts (
    session TEXT NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL, fact TEXT NOT NULL,
    PRIMARY KEY (session, number))"""
# Creating a file opens and closes it, which would drop the locks of a thread that came between.
_creating = threading.Lock()
_writers: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writers.clear)


class SQLiteStore:
    """The sessions in one file. A connection is kept only while a session is held."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()

    def __repr__(self) -> str:
        return str(self.path)

    def read(self, name: str, start: int) -> list[Row]:
        query = (
            "SELECT time, CAST(fact AS BLOB) FROM facts "
            "WHERE session = ? AND number >= ? ORDER BY number"
        )
        with self.explained("read"), self._connection() as connection:
            return list(map(Row._make, connection.execute(query, (name, start))))

    def names(self) -> list[str]:
        """The name of every session in the file, latest first."""
        with self.explained("read"), self._connection() as connection:
            return [name for name, _ in listing.latest_first(connection)]

    def sessions(self) -> list[listing.Listed]:
        """Every session in the file, latest first."""
        with self.explained("read"), self._connection() as connection:
            return listing.list_sessions(connection)

    def said(self) -> Iterator[tuple[str, str]]:
        """Each prompt and answer in the file, after its session's name, a session at a time."""
        with self.explained("read"), self._connection() as connection:
            yield from listing.said(connection)

    def remove_unused_locks(self) -> None:
        with suppress(sqlite3.Error, OSError), self._connection() as connection:
            locks.remove_unused(self.path, connection)

    def hold(self, name: str) -> SQLiteHold:
        lock = locks.Lock.of(self.path, name)
        with self.explained("lock"), ExitStack() as unless_held:
            connection = unless_held.enter_context(self._connection())
            with self.turn_to_write():
                if not lock.try_acquire(connection):
                    raise SessionBusy(name)
            unless_held.pop_all()
        return SQLiteHold(self, name, connection, lock)

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        """Queue behind this process's other writers. SQLite has them poll, which starves some."""
        turn = _writers.setdefault(self.path, threading.Lock())
        has_turn = turn.acquire(timeout=_BUSY_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                turn.release()

    def _connection(self) -> closing[sqlite3.Connection]:
        return closing(self._connect())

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
        if version > FORMAT:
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
    def explained(self, verb: str) -> Iterator[None]:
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


class SQLiteHold:
    def __init__(
        self, store: SQLiteStore, name: str, connection: sqlite3.Connection, lock: locks.Lock
    ) -> None:
        self._store, self._name, self._connection, self._lock = store, name, connection, lock
        self._is_version_2 = False  # as far as this hold knows

    def append(self, start: int, rows: list[Row]) -> None:
        numbered = [
            (self._name, number, when, fact.decode())
            for number, (when, fact) in enumerate(rows, start)
        ]
        is_newer = not self._is_version_2 and any(_needs_version_2(decode(r.fact)) for r in rows)
        with self._transaction() as connection:
            connection.executemany("INSERT INTO facts VALUES (?, ?, ?, ?)", numbered)
            if is_newer and connection.execute("PRAGMA user_version").fetchone()[0] < 2:
                connection.execute("PRAGMA user_version = 2")
        self._is_version_2 |= is_newer

    def delete(self) -> None:
        with self._transaction() as connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("DELETE FROM facts WHERE session = ?", (self._name,))

    def release(self) -> None:
        harmless = suppress(sqlite3.Error, OSError)  # it leaves only a stray file
        with closing(self._connection), harmless, self._store.turn_to_write():
            self._lock.release(self._connection)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._store.explained("write"), self._store.turn_to_write(), self._connection:
            yield self._connection


def _needs_version_2(fact: Fact) -> bool:
    if isinstance(fact, User):
        return fact.has_image
    if isinstance(fact, Finished):
        return bool(fact.images)
    if isinstance(fact, Asked):
        return fact.reason in ("sending", "elsewhere")
    if isinstance(fact, Decided):
        return fact.arguments is not None
    return isinstance(fact, Configured | Spent | Edited | Ending | Inside | Forked)
