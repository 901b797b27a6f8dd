"""PostgreSQL: one statement, as a subquery, in a read-only transaction never committed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from toolhand.errors import ToolError
from toolhand.tools.database.table import Excerpt, Limits, too_much

NAME, DRIVER = "PostgreSQL", "postgresql+psycopg"
TIMED_OUT = {"57014"}
REFUSED = {"25006", "42601", "42P11", "42501", "0A000"}

# The ids of built-in types, which never change.
_BOOLEAN, _BYTEA = 16, 17
_NUMBERS = {20, 21, 23, 26, 700, 701, 1700}
_JSON = {114, 3802}
_NOT_FINITE = {b"NaN", b"Infinity", b"-Infinity"}
# A last semicolon that only a comment follows. With no quote after it, it is not in a string.
_ENDING = re.compile(r""";(?:\s|--[^\n'"$*;]*+|/\*[^'"$*;]*+\*/)*+\Z""")

# A superuser's SELECT can write files (lo_export), and can undo a plain SET ROLE. Inside a
# security-definer function the server forbids any change of role.
_SANDBOX = """
CREATE FUNCTION pg_temp.open_found(query text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET row_security = off AS $$
DECLARE portal refcursor := 'found';
BEGIN
    OPEN portal NO SCROLL FOR EXECUTE query;
END $$;
CREATE FUNCTION pg_temp.read_only(query text) RETURNS TABLE (starts bytea[], lengths int[])
LANGUAGE plpgsql SECURITY DEFINER SET row_security = off AS $$
BEGIN
    FOR starts, lengths IN EXECUTE query LOOP
        RETURN NEXT;
    END LOOP;
END $$;
ALTER FUNCTION pg_temp.open_found OWNER TO pg_read_all_data;
ALTER FUNCTION pg_temp.read_only OWNER TO pg_read_all_data
"""


def options(timeout: float) -> dict[str, Any]:
    return {"connect_timeout": max(2, round(timeout)), "client_encoding": "utf8"}


def descriptor(connection: Any) -> int:
    return int(connection.fileno())


def query(connection: Any, sql: str, limits: Limits, timeout: float) -> Iterator[Sequence[Any]]:
    connection.execute(
        f"SET LOCAL statement_timeout = {max(1, int(timeout * 1000))}; "
        "SET LOCAL DateStyle = ISO; SET LOCAL bytea_output = hex"
    )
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
    sql = _ENDING.sub("", sql)  # a subquery cannot hold it
    names, types = _columns(connection, sql, is_superuser)
    # Such a database checks nothing that it stores, and would fail to convert it.
    is_unchecked = connection.info.parameter_status("server_encoding") == "SQL_ASCII"
    excerpts = _excerpts(sql, len(names), limits, "SQL_ASCII" if is_unchecked else "UTF8")
    if is_superuser:
        found = connection.execute("SELECT * FROM pg_temp.read_only(%s)", [excerpts])
    else:
        found = connection.execute(excerpts, prepare=True)
    yield names
    room = limits.length
    for starts, lengths in found:
        if limits.is_whole and (room := room - sum(lengths)) < 0:
            raise too_much()
        yield [_value(limits, *cell) for cell in zip(types, starts, lengths, strict=True)]


def _columns(connection: Any, sql: str, is_superuser: bool) -> tuple[list[str], list[int]]:
    """The names and types of a query's columns, from a cursor that is never fetched."""
    # A prepared statement is one statement, and a cursor can only be a query.
    if is_superuser:
        connection.execute("SELECT pg_temp.open_found(%s)", [sql])
    else:
        connection.execute(f"DECLARE found NO SCROLL CURSOR FOR {sql}", prepare=True)
    portal = connection.pgconn.describe_portal(b"found")
    if portal.error_message:
        raise ToolError("The server did not describe the query's columns. Try again.")
    connection.execute("CLOSE found")  # or the query could fetch from it
    columns = range(portal.nfields)
    return [portal.fname(i).decode() for i in columns], [portal.ftype(i) for i in columns]


def _excerpts(sql: str, width: int, limits: Limits, encoding: str) -> str:
    """A query for the start and the length of each value, in the server's own spelling.

    Python's types cannot hold a month, an infinite date or 24:00, and long values stay behind.
    """
    names = [f"c{number}" for number in range(width)]
    starts = ", ".join(
        f"CASE WHEN num_nulls({name}) = 0 "
        f"THEN convert_to(left(concat({name}), {limits.length}), '{encoding}') END"
        for name in names
    )
    lengths = ", ".join(f"length(concat({name}))" for name in names)
    aliases = f"({', '.join(names)})" if names else ""
    rows = min(limits.rows, limits.cells // max(1, width) + 2)
    found = f"(SELECT * FROM ({sql}\n) AS asked {aliases} LIMIT {rows}) AS found"
    if limits.is_whole:  # the row that passes the limit is the last to be sent
        size = " + ".join(f"length(concat({name}))::bigint" for name in names) or "0"
        before = f"sum({size}) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
        found = (
            f"(SELECT *, {before} AS size_before FROM {found}) AS counted "
            f"WHERE coalesce(size_before, 0) <= {limits.length}"
        )
    return f"SELECT ARRAY[{starts}]::bytea[], ARRAY[{lengths}]::int[] FROM {found}"


def _value(limits: Limits, type_id: int, start: bytes | None, length: int) -> Any:
    if start is None:
        return None
    if type_id == _BOOLEAN:
        return start == b"t"
    if type_id == _BYTEA:  # spelt as \x, then two digits for each byte
        return Excerpt(bytes.fromhex(start[2:].decode()), length // 2 - 1, is_text=False)
    if limits.is_whole and type_id in _NUMBERS and start in _NOT_FINITE:
        return float(start)
    if length <= limits.length and type_id in _NUMBERS and start not in _NOT_FINITE:
        return msgspec.Raw(start)
    if length <= limits.length and type_id in _JSON:
        with suppress(ValueError, RecursionError):  # PostgreSQL's json is laxer, and stays text
            return msgspec.Raw(msgspec.json.format(start.decode(), indent=-1))
    return Excerpt(start, length, is_text=True)
