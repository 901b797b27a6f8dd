"""Read-only SQL. The database itself refuses writes; no keyword is matched here."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from toolhand.errors import ToolError
from toolhand.function.context import current
from toolhand.function.tool import Tool, tool
from toolhand.tools import values
from toolhand.tools.database.sqlite import SQLite
from toolhand.tools.database.table import MAX_CHARACTERS, Backend, Limits, render
lazy from toolhand.tools.database import records
lazy from toolhand.tools.database.server import DatabaseServer

MAX_SQL = 100_000
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Database:
    """A SQLite file, or a PostgreSQL or MySQL URL. `timeout` is in seconds."""

    def __init__(
        self, path_or_url: str | os.PathLike[str], *, max_rows: int = 200, timeout: float = 10
    ) -> None:
        self.max_rows, self.timeout = max_rows, timeout
        target = re.sub(r"\Asqlite(\+\w+)?:///", "", os.fspath(path_or_url))
        self._backend: Backend
        if "://" in target:
            self._backend = DatabaseServer(target, timeout)
        else:
            self._backend = SQLite(target, timeout)
            self._backend.check()

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        limit = self.timeout + 30
        described = (
            f"Use to answer a question from the {self._backend.name} database: runs one "
            "read-only SELECT. Call describe_database first if you do not know the tables."
        )
        yield Tool(self.query_database, description=described, effect="read", timeout=limit)
        yield Tool(self.describe_database, effect="read", timeout=limit)

    @tool(returns="[{column: value}]")
    def query_database(self, sql: str) -> str | Any:
        return run_query(self._backend, sql, self.max_rows)

    def describe_database(self, table: str | None = None) -> str:
        """Use before writing SQL: gives the database's tables and their columns."""
        tables = self._backend.describe()
        if table:
            tables = {
                name: text for name, text in tables.items() if name.lower() == table.lower()
            } or tables
        whole = "\n".join(tables.values())
        if current().is_for_script:
            return values.fitting(whole, "Give one table.")
        if len(whole) > MAX_CHARACTERS and len(tables) > 1:
            whole = f"Call again with one of these tables: {', '.join(tables)}"
        if len(whole) > MAX_CHARACTERS:
            notice = "\n[Cut here. Query the database's own catalogue for the rest.]"
            return whole[: MAX_CHARACTERS - len(notice)] + notice
        return whole or "The database has no tables."


def run_query(backend: Backend, sql: str, max_rows: int) -> str | list[dict[str, Any]]:
    """Check one SELECT, run it, and give its rows as text or, to a script, as records."""
    if not 0 < len(sql := sql.strip().rstrip("; \t\r\n")) <= MAX_SQL or "\0" in sql:
        raise ToolError(f"Give one SELECT of at most {MAX_SQL} characters.")
    if _SURROGATE.search(sql):
        raise ToolError("The query holds half of a surrogate pair. Write the character whole.")
    if current().is_for_script:
        with closing(backend.query(sql, records.LIMITS)) as rows:
            return records.records(rows)
    with closing(backend.query(sql, Limits(max_rows + 1))) as rows:
        return render(rows, max_rows)
