"""PostgreSQL: one statement, as a cursor, in a read-only transaction that is never committed."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from toolhand.errors import ToolError

NAME, DRIVER = "PostgreSQL", "postgresql+psycopg"
TIMED_OUT = {"57014"}
REFUSED = {"25006", "42601", "42P11", "42501", "0A000"}

# A superuser's SELECT can write files (lo_export), and can undo a plain SET ROLE. Inside a
# security-definer function the server forbids any change of role.
_SANDBOX = """
CREATE FUNCTION pg_temp.read_only(query text, most int) RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET row_security = off AS $$
DECLARE found_row record;
BEGIN
    FOR found_row IN EXECUTE query LOOP
        RETURN NEXT row_to_json(found_row)::text;
        most := most - 1;
        EXIT WHEN most = 0;
    END LOOP;
END $$;
ALTER FUNCTION pg_temp.read_only OWNER TO pg_read_all_data
"""


def options(timeout: float) -> dict[str, Any]:
    return {"connect_timeout": max(2, round(timeout)), "client_encoding": "utf8"}


def query(connection: Any, sql: str, rows: int, timeout: float) -> Iterator[Sequence[Any]]:
    connection.execute(f"SET LOCAL statement_timeout = {max(1, int(timeout * 1000))}")
    is_superuser, can_sandbox = connection.execute(
        "SELECT rolsuper, NOT pg_is_in_recovery() AND to_regrole('pg_read_all_data') IS NOT NULL "
        "FROM pg_roles WHERE rolname = session_user"
    ).fetchone()
    if is_superuser and not can_sandbox:
        raise ToolError(
            "A superuser cannot be confined on this server. Log in as a SELECT-only role."
        )
    if is_superuser:
        connection.execute(_SANDBOX)
    connection.execute("SET TRANSACTION READ ONLY")
    if is_superuser:
        yield from _sandboxed(connection, sql, rows)
        return
    # A prepared statement is one statement, and a cursor can only be a query.
    connection.execute(f"DECLARE found NO SCROLL CURSOR FOR {sql}", prepare=True)
    cursor = connection.execute(f"FETCH {rows} FROM found")
    yield [column.name for column in cursor.description]
    yield from cursor


def _sandboxed(connection: Any, sql: str, rows: int) -> Iterator[Sequence[Any]]:
    found = connection.execute("SELECT pg_temp.read_only(%s, %s::int)", (sql, rows)).fetchall()
    records = [
        json.loads(text, parse_float=Decimal, object_pairs_hook=_Record) for (text,) in found
    ]
    yield records[0].names if records else []
    yield from (record.cells for record in records)


class _Record(dict[str, Any]):
    """Keeps columns that share a name, as a join's often do."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.names, self.cells = [name for name, _ in pairs], [cell for _, cell in pairs]
