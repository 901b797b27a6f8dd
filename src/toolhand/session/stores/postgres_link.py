"""One connection to PostgreSQL, which many sessions share, and all that is checked as it opens."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from toolhand.errors import SessionError, UsageError
from toolhand.redact import redact
from toolhand.session.stores.protocol import FORMAT

type Connection = psycopg.Connection[Any]

_MARK = "toolhand sessions, format "
_SCHEMA = f"""CREATE TABLE toolhand_facts (
    session bytea NOT NULL, number integer NOT NULL, time float8 NOT NULL, fact bytea NOT NULL,
    PRIMARY KEY (session, number));
COMMENT ON TABLE toolhand_facts IS '{_MARK}{FORMAT}'"""
_FIND_TABLE = """SELECT relnamespace, obj_description(oid, 'pg_class') FROM pg_class
    WHERE oid = to_regclass('toolhand_facts')"""
_CREATION_LOCK = int.from_bytes(b"toolhand")
# With these, each side gives up on the other after 25 seconds of silence.
_CLIENT_DEFAULTS = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "connect_timeout": 10,
    "fallback_application_name": "toolhand",
}
# The join passes over any setting that an older server lacks.
_SERVER_SETTINGS = """SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
    ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'),
    ('tcp_user_timeout', '25000'), ('idle_session_timeout', '0'), ('lock_timeout', '30s'),
    ('synchronous_commit', 'on')) AS ours (name, wanted) USING (name)
    WHERE name <> 'synchronous_commit' OR setting = 'off'"""


class Address:
    """Where a database is. As text, it has no password."""

    def __init__(self, url: str) -> None:
        try:
            given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
        except psycopg.Error, ValueError:
            given = None
        # With a bare @ or / in a password, the rest of it would be taken for a host, and shown.
        host, port, name = ((given or {}).get(key, "") for key in ("host", "port", "dbname"))
        if given is None or "@" in host + name or port.strip("0123456789,"):
            raise UsageError(
                "The PostgreSQL URL is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
                "with any @, / or % in the password as %40, %2F or %25."
            )
        self._parameters: dict[str, Any] = _CLIENT_DEFAULTS | given | {"client_encoding": "UTF8"}
        self._secrets = [value for key, value in given.items() if "password" in key]
        self._shown = f"PostgreSQL at {host or 'localhost'}:{port or 5432}/{name}"

    def __repr__(self) -> str:
        return self._shown

    def connect(self) -> Connection:
        return psycopg.connect(autocommit=True, **self._parameters)

    def words_of(self, error: psycopg.Error) -> str:
        """The first line of an error. Later ones may quote a row."""
        return redact(str(error), self._secrets).partition("\n")[0].rstrip(". ")


class Link:
    """A connection that one thread uses at a time. It is opened again if it has broken."""

    def __init__(self, address: Address) -> None:
        self.schema = 0  # the id of the one that has the table
        self.locked: set[str] = set()  # the sessions whose locks this connection has
        self._address = address
        self._connection: Connection | None = None
        self.turn = threading.Lock()
        self._refusal = 0.0, ""  # when connecting last failed, and why
        _links.add(self)

    def run[T](self, work: Callable[[Connection], T]) -> T:
        """Do something that is safe to repeat, as it is if the connection broke while idle."""
        asked_at = time.monotonic()
        with self.turn:
            if self._connection and not self._connection.closed:
                try:
                    return work(self._connection)
                except psycopg.Error:
                    if not self._connection.closed:
                        raise
            return work(self._reopen(asked_at))

    def close(self) -> None:
        """Close the connection, unless a thread is using it as the process ends."""
        if self.turn.acquire(blocking=False):
            if self._connection:
                self._connection.close()
            self.turn.release()

    def _reopen(self, asked_at: float) -> Connection:
        if self._connection:
            self._connection.close()
        self._connection, self.locked = None, set()
        if asked_at < self._refusal[0]:  # or each thread in the queue would wait out a time limit
            raise psycopg.OperationalError(self._refusal[1])
        try:
            connection = self._address.connect()
        except psycopg.Error as error:
            self._refusal = time.monotonic(), self._address.words_of(error)
            raise
        try:
            self._check_pooling(connection)
            connection.execute(_SERVER_SETTINGS)
            self.schema = self._find_or_make_table(connection)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _check_pooling(self, connection: Connection) -> None:
        """Refuse a pooler that would lend this connection's locks to its other clients."""
        if (backend := _backend(connection)) == connection.info.backend_pid:
            return  # nothing is in between
        with self._address.connect() as other, other.transaction():
            is_shared = _backend(other) == backend or _backend(connection) != backend
        if is_shared:
            raise SessionError(
                f"{self._address} is behind a pooler in transaction mode, which cannot keep a "
                "session's lock. Connect directly, or through a pool in session mode."
            )

    def _find_or_make_table(self, connection: Connection) -> int:
        schema, mark = connection.execute(_FIND_TABLE).fetchone() or self._make_table(connection)
        version = (mark or "").removeprefix(_MARK)
        if version == mark or not version.isdecimal():
            raise SessionError(
                f"The table toolhand_facts in {self._address} lacks the comment '{_MARK}{FORMAT}'. "
                "If it holds sessions, put that back. If not, use another schema or database."
            )
        if int(version) > FORMAT:
            raise SessionError(f"{self._address} is from a newer toolhand. Upgrade to open it.")
        return int(schema)

    def _make_table(self, connection: Connection) -> Any:
        # On an error the connection is closed, which ends this lock.
        connection.execute("SELECT pg_advisory_lock(%s)", [_CREATION_LOCK])
        try:
            if not connection.execute(_FIND_TABLE).fetchone():  # another may have been quicker
                connection.execute(_SCHEMA)
        except (psycopg.errors.InsufficientPrivilege, psycopg.errors.InvalidSchemaName) as error:
            raise SessionError(
                f"The role {connection.info.user} cannot create the table toolhand_facts in "
                f"{self._address}: {self._address.words_of(error)}. Open a session once as a role "
                "that can, then GRANT SELECT, INSERT, DELETE ON toolhand_facts to this one."
            ) from None
        connection.execute("SELECT pg_advisory_unlock(%s)", [_CREATION_LOCK])
        return connection.execute(_FIND_TABLE).fetchone()

    def _leave_to_parent(self) -> None:
        """Drop a forked child's copy of the socket, which would keep a dead parent's locks."""
        connection, self._connection, self.turn = self._connection, None, threading.Lock()
        if connection and not connection.closed:
            with open(os.devnull) as nowhere:  # so that closing says no goodbye to the server
                os.dup2(nowhere.fileno(), connection.fileno())
            connection.close()


def _backend(connection: Connection) -> int:
    ((pid,),) = connection.execute("SELECT pg_backend_pid()").fetchall()
    return int(pid)


def _after_fork() -> None:
    for link in _links:
        link._leave_to_parent()


_links: weakref.WeakSet[Link] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
