"""Runs SQL over tables, and describes them to a model."""

import re
import sqlite3
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any

from toolhand.errors import ToolError
from toolhand.function.context import current
from toolhand.tools.database import run_query
from toolhand.tools.database.sqlite import SQLite
from toolhand.tools.database.table import json_row
from toolhand.tools.tables import WORKBOOKS
from toolhand.tools.tables.columns import Column
from toolhand.tools.tables.division import division_notes
from toolhand.tools.tables.layout import unique_names
from toolhand.tools.tables.reading import Table

_MAX_ROWS = 200
_TIMEOUT = 20  # seconds
_FIRST_ROWS = 5
_SHOWN_CELL = 80  # characters
_MAX_DESCRIPTION = 8000  # characters
_MAX_NOTES = 30


def query(files: Mapping[PurePath, list[Table]], sql: str) -> str | Any:
    """The result of `sql`, then the notes on the tables and columns that it names."""
    tables, renamed = _named_apart(files)
    used = [table for table in tables if _is_named(table.name, sql)]
    # On disk, since the guard runs each query in a process of its own.
    with tempfile.TemporaryDirectory(prefix="toolhand-") as folder:
        path = Path(folder, "tables.db")
        try:
            _store(path, used or tables)
            result = run_query(SQLite(path, _TIMEOUT, is_strict=True), sql, _MAX_ROWS)
        except (ToolError, sqlite3.Error) as error:
            schema = _cut("\n".join(map(_heading, tables)))
            raise ToolError(f"{error}\nThe tables are:\n{schema}") from None
    has_all_columns = "*" in re.sub(r"\(\s*\*\s*\)", "", sql)
    notes = renamed + division_notes(sql, [c for table in used for c in table.columns])
    for table in used:
        columns = (c for c in table.columns if has_all_columns or _is_named(c.name, sql))
        notes += _notes(table, columns)
    current().note(*notes)
    return "\n".join([result, *notes]) if isinstance(result, str) else result


def describe(path: PurePath, tables: list[Table]) -> str:
    """Each table's columns, first rows and notes."""
    tables, lines = _named_apart({path: tables})
    headings = list(map(_heading, tables))
    for heading, table in zip(headings, tables, strict=True):
        first = islice(table.rows(), _FIRST_ROWS)
        lines += [heading, *(json_row(map(_short, row)) for row in first)]
        lines += _notes(table, table.columns)
    text = "\n".join(lines)
    return text if len(text) <= _MAX_DESCRIPTION else _cut("\n".join(headings))


def _named_apart(files: Mapping[PurePath, list[Table]]) -> tuple[list[Table], list[str]]:
    """The tables, with those that share a name renamed, and a note for each of those."""
    found = [(path, table) for path, tables in files.items() for table in tables]
    counts = Counter(table.name.lower() for _, table in found)
    wanted = []
    for path, table in found:
        name = table.name
        if counts[name.lower()] > 1:
            owner = path.stem if path.suffix.lower() in WORKBOOKS else path.parent.name
            name = f"{owner}_{name}" if owner else name
        wanted.append(f"_{name}" if name.lower().startswith("sqlite_") else name)
    notes = []
    for (path, table), name in zip(found, unique_names(wanted), strict=True):
        if name != unicodedata.normalize("NFC", table.name):
            notes.append(f"[{table.name} in {path} is the table {_quoted(name)}.]")
        table.name = name
    return [table for _, table in found], notes


def _store(path: Path, tables: Iterable[Table]) -> None:
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        for table in tables:
            connection.execute(f"CREATE TABLE {_definition(table)}")
            slots = ",".join("?" * len(table.columns))
            insert = f"INSERT INTO {_quoted(table.name)} VALUES ({slots})"
            connection.executemany(insert, table.rows())
        connection.commit()


def _definition(table: Table) -> str:
    columns = ", ".join(f"{_quoted(column.name)} {column.kind}" for column in table.columns)
    return f"{_quoted(table.name)} ({columns})"


def _heading(table: Table) -> str:
    return f"{_definition(table)}: {len(table.columns[0].values)} rows"


def _notes(table: Table, columns: Iterable[Column]) -> list[str]:
    about_columns = (f"{_quoted(c.name)} {note}" for c in columns for note in c.notes)
    notes = [f"[{table.name}: {note}]" for note in chain(table.notes, about_columns)]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"[{table.name}: There are more notes. Select fewer columns.]"]
    return notes


def _is_named(name: str, sql: str) -> bool:
    """Whether `sql` may name it. Quotes are left out, since a name can double those it holds."""
    unquoted = str.maketrans("", "", "\"'`")
    return name.lower().translate(unquoted) in sql.lower().translate(unquoted)


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _short(value: object) -> object:
    is_long = isinstance(value, str) and len(value) > _SHOWN_CELL
    return f"{str(value)[:_SHOWN_CELL]}…" if is_long else value


def _cut(text: str) -> str:
    notice = "\n[Cut here. sqlite_master and pragma_table_info give the rest.]"
    return text if len(text) <= _MAX_DESCRIPTION else text[:_MAX_DESCRIPTION] + notice
