"""Sessions in a SQLite file. docs/sessions.md describes the format."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from toolhand.errors import SessionError
from toolhand.session.facts import Fact

APPLICATION_ID = int.from_bytes(b"THND")
VERSION = 1
_BUSY_SECONDS = 30
_SCHEMA = """CREATE TABLE facts (
    session TEXT NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL, fact TEXT NOT NULL,
    PRIMARY KEY (session, number))"""
_decode = msgspec.json.Decoder(Fact).decode


class Store:
    """One session's rows. A connection is kept only while the session is held."""

    def __init__(self, path: str | os.PathLike[str], name: str) -> None:
        self.path, self.name = Path(path).expanduser().resolve(), name
        self._held: sqlite3.Connection | None = None
        self._lock: sqlite3.Connection | None = None
        self._last_time = 0.0  # of the last fact seen, to notice a deletion

    def read(self, start: int) -> list[Fact]:
        return [fact for _, fact in self.read_timed(start)]

    def read_timed(self, start: int = 0) -> list[tuple[float, Fact]]:
        query = "SELECT time, fact FROM facts WHERE session = ? AND number >= ? ORDER BY number"
        with self._explained("read"), self._connection() as connection:
            rows = connection.execute(query, (self.name, start - 1)).fetchall()
            if start and (not rows or rows.pop(0)[0] != self._last_time):
                raise SessionError(
                    f"Session {self.name!r} was deleted. Open it again to begin anew."
                )
            facts = [(when, _decode(fact)) for when, fact in rows]
        self._last_time = rows[-1][0] if rows else self._last_time
        return facts

    def append(self, start: int, facts: list[Fact]) -> None:
        """On disk when this returns: all of them, or none."""
        now = time.time()
        rows = [
            (self.name, number, now, msgspec.json.encode(fact).decode())
            for number, fact in enumerate(facts, start)
        ]
        with self._explained("write"), self._connection() as connection, connection:
            connection.executemany("INSERT INTO facts VALUES (?, ?, ?, ?)", rows)
        self._last_time = now if rows else self._last_time

    def sessions(self) -> list[tuple[str, float, Fact, Fact]]:
        """Every session in the file, latest first: name, time, first fact and last fact."""
        query = """
            SELECT last.session, last.time, first.fact, last.fact
            FROM (SELECT session, max(number) AS number FROM facts GROUP BY session)
            JOIN facts AS last USING (session, number)
            JOIN facts AS first ON first.session = last.session AND first.number = 0
            ORDER BY last.time DESC"""
        with self._explained("read"), self._connection() as connection:
            return [(n, t, _decode(a), _decode(z)) for n, t, a, z in connection.execute(query)]

    def delete(self) -> None:
        self.acquire()
        try:
            with self._explained("write"), self._connection() as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute("DELETE FROM facts WHERE session = ?", (self.name,))
        finally:
            self.release()

    def acquire(self) -> None:
        """Lock an empty database of its own: that is portable, and dies with its process."""
        folder = self.path.with_name(self.path.name + "-locks")
        with self._explained("lock"):
            folder.mkdir(0o700, exist_ok=True)
            path = folder / hashlib.sha256(self.name.encode()).hexdigest()[:32]
            lock = sqlite3.connect(path, timeout=0.1, check_same_thread=False)
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN IMMEDIATE")
                self._held, self._lock = self._connect(), lock
            except BaseException as error:
                lock.close()
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    raise SessionError(
                        f"Session {self.name!r} is in use by another run. "
                        "Wait for it to end, or use another session."
                    ) from None
                raise

    def release(self) -> None:
        for connection in filter(None, (self._held, self._lock)):
            connection.close()
        self._held = self._lock = None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._held:
            yield self._held
        else:
            with closing(self._connect()) as connection:
                yield connection

    def _connect(self) -> sqlite3.Connection:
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
                connection.execute(f"PRAGMA user_version = {VERSION}")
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
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise self._not_ours() from error
            raise SessionError(
                f"Cannot {verb} {self.path}: {error}. What was stored is unchanged; "
                "check the file, its permissions and the free space, then run again."
            ) from error

    def _not_ours(self) -> SessionError:
        return SessionError(f"{self.path} is not a toolhand session file. Use another path.")
