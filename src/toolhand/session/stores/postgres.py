"""Sessions in PostgreSQL. docs/sessions.md describes the table.

A session is locked by an advisory lock, and written only through the connection that has that
lock. The two end together, so the database takes nothing from a holder that has lost its lock.
"""

import hashlib
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial

import psycopg

from toolhand.errors import LockLost, SessionBusy, SessionError, UsageError
from toolhand.session.stores.postgres_link import Address, Connection, Link
from toolhand.session.stores.protocol import Row

CONNECTIONS = 4  # for each process and URL, however many sessions are running
_LONGEST_NAME = 2000  # bytes, which fit in an index
_READ = "SELECT time, fact FROM toolhand_facts WHERE session = %s AND number >= %s ORDER BY number"
_NAMES = """SELECT session FROM toolhand_facts
    JOIN (SELECT session, max(number) AS number FROM toolhand_facts GROUP BY 1) AS last
    USING (session, number) ORDER BY time DESC"""
_APPEND = """INSERT INTO toolhand_facts SELECT %s, %s::integer + place - 1, time, fact
    FROM unnest(%b::float8[], %b::bytea[]) WITH ORDINALITY AS given (time, fact, place)"""


class PostgresStore:
    """The sessions in one database. A name always goes to the same one of a few connections."""

    def __init__(self, url: str) -> None:
        self._address = Address(url)
        self._links = [Link(self._address) for _ in range(CONNECTIONS)]
        for link in self._links:
            weakref.finalize(self, link.close)

    def __repr__(self) -> str:
        return repr(self._address)

    def read(self, name: str, start: int) -> list[Row]:
        given = name.encode(), start
        with self.explained("read"):
            rows = self._link(name).run(lambda c: c.execute(_READ, given, binary=True).fetchall())
        return list(map(Row._make, rows))

    def names(self) -> list[str]:
        with self.explained("read"):
            rows = self._link("").run(lambda connection: connection.execute(_NAMES).fetchall())
        return [name.decode() for (name,) in rows]

    def hold(self, name: str) -> PostgresHold:
        link = self._link(name)
        with self.explained("lock"):
            return link.run(partial(PostgresHold, self, link, name))

    def _link(self, name: str) -> Link:
        if len(name.encode()) > _LONGEST_NAME:
            raise UsageError(f"A session's name may have {_LONGEST_NAME} bytes. Use a shorter one.")
        return self._links[hash(name) % len(self._links)]

    @contextmanager
    def explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise SessionError(
                f"Cannot {verb} sessions in {self}: {self._address.words_of(error)}. What was "
                "stored is unchanged; check the server, the URL and the role's rights on the table "
                "toolhand_facts, then run again."
            ) from None  # psycopg's error holds the password


class PostgresHold:
    def __init__(self, store: PostgresStore, link: Link, name: str, connection: Connection) -> None:
        self._store, self._link, self._name, self._connection = store, link, name, connection
        digest = hashlib.sha256(f"{link.schema} {name}".encode()).digest()
        self._key = int.from_bytes(digest[:8], signed=True)
        # PostgreSQL would give a connection the same lock twice.
        if name in link.locked or not self._change_lock("SELECT pg_try_advisory_lock(%s)"):
            raise SessionBusy(name)
        link.locked.add(name)

    def append(self, start: int, rows: list[Row]) -> None:
        times, facts = [row.time for row in rows], [row.fact for row in rows]
        self._write(_APPEND, (self._name.encode(), start, times, facts))

    def delete(self) -> None:
        self._write("DELETE FROM toolhand_facts WHERE session = %s", [self._name.encode()])

    def release(self) -> None:
        with self._link.turn, suppress(psycopg.Error):
            if not self._connection.closed:
                self._link.locked.discard(self._name)
                self._change_lock("SELECT pg_advisory_unlock(%s)")

    def _write(self, statement: str, values: Sequence[object]) -> None:
        with self._store.explained("write"), self._link.turn:
            try:
                self._connection.execute(statement, values)
            except psycopg.Error:
                if self._connection.closed:
                    raise LockLost(f"The connection to {self._store} has broken.") from None
                raise

    def _change_lock(self, query: str) -> bool:
        try:
            return self._connection.execute(query, [self._key]).fetchone() == (True,)
        except BaseException:
            self._connection.close()  # the only way to be sure that the lock is not left behind
            raise


@lru_cache(16)
def shared_store(url: str) -> PostgresStore:
    """The store that all of this process's sessions at this URL share."""
    return PostgresStore(url)
