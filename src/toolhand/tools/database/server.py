"""A database server, through SQLAlchemy. Each query gets a connection that is then thrown away."""

import socket
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

lazy import sqlalchemy

from toolhand.errors import ToolError, UsageError, require_extra
from toolhand.redact import redact, secrets_in
from toolhand.tools.database import mysql, postgres
from toolhand.tools.database.table import READ_ONLY, Limits, too_slow

_GRACE = 1  # seconds in which the server can still stop the query itself
_KINDS = {"postgresql": postgres, "postgres": postgres, "mysql": mysql, "mariadb": mysql}


class DatabaseServer:
    def __init__(self, address: str, timeout: float) -> None:
        require_extra("sql", "sqlalchemy", "PostgreSQL or MySQL")
        try:
            url = sqlalchemy.make_url(address)
            self._kind = _KINDS[url.get_backend_name()]
        except sqlalchemy.exc.ArgumentError, ValueError, KeyError:
            url = None
        # A bare @ in the password would put the rest of it in the host's name, and so in errors.
        if url is None or "@" in (url.host or ""):
            raise UsageError(
                "The URL must look like postgresql://user:password@host/name or mysql://…, "
                "with any @ in the password written as %40."
            )
        self.name: str = self._kind.NAME
        self._timeout = timeout
        self._secrets = [url.password, *secrets_in(address)]
        require_extra("sql", self._kind.DRIVER.partition("+")[2], self.name)
        self._engine = sqlalchemy.create_engine(
            url.set(drivername=self._kind.DRIVER),
            poolclass=sqlalchemy.NullPool,
            pool_reset_on_return=None,
            connect_args=self._kind.options(timeout),
        )

    def query(self, sql: str, limits: Limits) -> Generator[Sequence[Any]]:
        with self._explained():
            connection = self._engine.raw_connection()
            try:
                driver = connection.driver_connection
                with _hang_up_after(self._timeout, self._kind.descriptor(driver)):
                    yield from self._kind.query(driver, sql, limits, self._timeout)
            finally:
                connection.invalidate()

    def describe(self) -> dict[str, str]:
        with self._explained(), self._engine.connect() as connection:
            inspector, tables = sqlalchemy.inspect(connection), {}
            others = set(inspector.get_schema_names()) if self._kind is postgres else set()
            others -= {"information_schema", inspector.default_schema_name}
            for schema in [None, *sorted(others)]:
                everything = sqlalchemy.engine.ObjectKind.ANY
                keys = inspector.get_multi_foreign_keys(schema)
                for key, columns in inspector.get_multi_columns(schema, kind=everything).items():
                    name = ".".join(filter(None, key))
                    parts = [self._column(column) for column in columns] + [
                        f"{', '.join(link['constrained_columns'])} -> {link['referred_table']}"
                        for link in keys.get(key, ())
                    ]
                    tables[name] = f"{name} ({', '.join(parts)})"
            return tables

    def _column(self, column: Any) -> str:
        known = not isinstance(column["type"], sqlalchemy.types.NullType)
        kind = column["type"].compile(self._engine.dialect) if known else ""
        comment = f" /* {column['comment']} */" if column.get("comment") else ""
        return f"{column['name']} {kind}{comment}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", None) or error
            code = getattr(cause, "sqlstate", None) if self._kind is postgres else cause.args[0]
            if code in self._kind.TIMED_OUT:
                raise too_slow(self._timeout) from None
            message = redact(str(cause).split("\nCONTEXT")[0], self._secrets)[:500]
            raise ToolError(
                f"{message}\n{READ_ONLY}" if code in self._kind.REFUSED else message
            ) from None


@contextmanager
def _hang_up_after(seconds: float, descriptor: int) -> Iterator[None]:
    """Breaks a connection when its time is up. A server checks its own limit only between steps."""
    has_expired = threading.Event()
    with socket.socket(fileno=socket.dup(descriptor)) as connection:

        def hang_up() -> None:
            has_expired.set()
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(seconds + _GRACE, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except Exception:
            if has_expired.is_set():
                raise too_slow(seconds) from None
            raise
        finally:
            timer.cancel()
            timer.join()
