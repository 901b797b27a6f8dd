"""MySQL and MariaDB: the server's parser must accept the statement as a subquery."""

from collections.abc import Iterator, Sequence
from typing import Any

lazy from pymysql.cursors import SSCursor

from toolhand.tools.database.table import Limits, too_large

NAME, DRIVER = "MySQL", "mysql+pymysql"
TIMED_OUT = {1969, 3024}
REFUSED = {1064, 1792}
_MAX_ROW = 2**24  # bytes


def options(timeout: float) -> dict[str, Any]:
    limits = {"connect_timeout": timeout, "read_timeout": timeout + 2}
    # These override the URL: no local files, and no second statement.
    return limits | {"local_infile": False, "client_flag": 0}


def descriptor(connection: Any) -> int:
    return int(connection._sock.fileno())


def query(connection: Any, sql: str, limits: Limits, timeout: float) -> Iterator[Sequence[Any]]:
    _refuse_long_rows(connection)
    cursor = connection.cursor(SSCursor)
    if "MariaDB" in connection.get_server_info():
        cursor.execute("SET max_statement_time = %s", [timeout])
    else:
        cursor.execute("SET max_execution_time = %s", [max(1, int(timeout * 1000))])
    cursor.execute("SET sql_select_limit = %s", [limits.rows])
    cursor.execute("SET SESSION TRANSACTION READ ONLY")
    # Parsing alone proves that its brackets balance, so it cannot break out of the second form.
    # A subquery cannot write, or have INTO OUTFILE, which a read-only transaction allows.
    for form in (sql, f"SELECT EXISTS({sql}\n)"):
        cursor.execute("PREPARE checked FROM %s", [form])
    cursor.execute("START TRANSACTION READ ONLY")
    try:
        cursor.execute(sql)
        yield [column[0] for column in cursor.description]
        yield from iter(cursor.fetchone, None)
    finally:
        if result := connection._result:  # or PyMySQL would read every row that is left
            result.unbuffered_active = False


def _refuse_long_rows(connection: Any) -> None:
    """Make the connection refuse a row of several packets, which PyMySQL would join."""
    read = connection._read_bytes

    def read_unless_full(count: int) -> Any:
        if count >= _MAX_ROW - 1:
            raise too_large(_MAX_ROW)
        return read(count)

    connection._read_bytes = read_unless_full
