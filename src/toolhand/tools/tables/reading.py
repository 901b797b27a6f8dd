"""Reads a file into typed tables. What is left out or could be misread is told in their notes."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, chain, islice, zip_longest
from pathlib import PurePath

from toolhand.errors import UsageError
from toolhand.tools.files.form import form_of
from toolhand.tools.tables import DELIMITED, WORKBOOKS, Cell, layout
from toolhand.tools.tables.columns import Column, decimal_mark, quoted, typed
from toolhand.tools.tables.delimited import MAX_ABOVE_HEADER, Delimited
from toolhand.tools.tables.numbers import Mark
from toolhand.tools.tables.workbook import MAX_FILE, Sheet, read_sheets
lazy from toolhand.tools.tables.workbook_worker import MAX_CELLS

MAX_COLUMNS = 2000  # SQLite's limit
_CHUNK = 500  # rows
_MAX_FOOTNOTES = 5  # rows under the totals


@dataclass
class Table:
    name: str
    columns: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def rows(self) -> Iterator[tuple[Cell | None, ...]]:
        return zip(*(column.values for column in self.columns), strict=True)


def read_tables(path: PurePath, data: bytes, encoding: str = "") -> list[Table]:
    """The table of a CSV or TSV file, or one for each sheet that is not empty."""
    suffix = path.suffix.lower()
    if suffix not in (*DELIMITED, *WORKBOOKS, ".txt"):
        raise UsageError(f"{path} is not named as a CSV, TSV or Excel file. Try read_file.")
    if len(data) > MAX_FILE:
        raise UsageError(f"{path} is over the limit of {MAX_FILE >> 20} MB. Split it.")
    if suffix in WORKBOOKS:
        found = [_from_sheet(sheet) for sheet in read_sheets(str(path), data)]
    else:
        found = [_from_text(path, data, encoding)]
    if not (tables := [table for table in found if table.columns]):
        raise UsageError(f"{path} is empty.")
    return tables


def top_rows(sheet: Sheet) -> dict[int, list[Cell]]:
    """The rows of a sheet that could be its header, by their indexes."""
    rows = ((i, row) for i, row in enumerate(sheet.rows) if any(str(c).strip() for c in row))
    return dict(islice(rows, MAX_ABOVE_HEADER + 1))


def _from_sheet(sheet: Sheet) -> Table:
    table = Table(sheet.name, notes=sheet.notes)
    if top := top_rows(sheet):
        start = _header(table, top)
        _fill(table, iter(sheet.rows[start:]), ".")
    return table


def _from_text(path: PurePath, data: bytes, encoding: str) -> Table:
    table, form = Table(path.stem), form_of(data, encoding)
    if form.is_guess:
        table.notes.append(f"Read as {form}. If the text is garbled, call again with encoding.")
    lines = io.TextIOWrapper(io.BytesIO(data), form.codec)
    try:
        # Joined files have a mark at each joint, and DOS programs end a file with Ctrl-Z.
        text = Delimited(path, (line.removeprefix("\ufeff").rstrip("\x1a") for line in lines))
        delimiter = text.usual_delimiter()
        if top := text.top_rows(delimiter):
            rows = _even(path, table, text, text.rows(_header(table, top), delimiter))
            _fill(table, rows, None if delimiter == ";" else ".")
    except UnicodeError:
        raise UsageError(
            f"{path} is not all {form}. Call again with its encoding, or save it as UTF-8."
        ) from None
    return table


def _header(table: Table, top: Mapping[int, Sequence[Cell]]) -> int:
    if max(map(len, top.values())) > MAX_COLUMNS:
        raise UsageError(f"{table.name} has over {MAX_COLUMNS:,} columns. Save fewer of them.")
    start = layout.find_header(top)
    if above := [cell for index, row in top.items() if index < start for cell in row]:
        table.notes.append(f"The header is row {start + 1}. Left out above it: {_shown(above)}.")
    return start


def _even(
    path: PurePath, table: Table, text: Delimited, rows: Iterator[list[str]]
) -> Iterator[list[str]]:
    """The rows of a text, refusing one that is wider than its header."""
    header, has_short = next(rows), False
    yield header
    for row in rows:
        if len(row) != len(header):
            if not any(map(str.strip, row)):
                continue
            if any(map(str.strip, row[len(header) :])):
                raise UsageError(
                    f"{path}, line {text.line_number}, has {len(row)} cells, and the header "
                    f"({_shown(header)}) has {len(header)}. Put quotes around any value that "
                    "holds the separator, or name every column."
                )
            if not has_short and any(header[len(row) :]):
                has_short = True
                table.notes.append(
                    f"Some rows have fewer cells than the header, first line {text.line_number}. "
                    "Their last columns are NULL."
                )
            row = (row + [""] * len(header))[: len(header)]
        yield row


def _fill(table: Table, rows: Iterator[Sequence[Cell]], usual_mark: Mark | None) -> None:
    """Give the table its columns, from rows of one length that begin with the header."""
    header = layout.stripped(next(rows))
    body: Iterator[Sequence[Cell]] = layout.under_header(header, rows)
    first = list(islice(body, 1))
    if first and layout.is_data(header, first[0]):
        table.notes.append(f"There seems to be no header, so this is a row: {_shown(header)}.")
        first, header = [header, *first], [""] * len(header)
    elif first and layout.is_units(first[0]):
        table.notes.append(f"Left out a row of units: {_shown(first.pop())}.")
    cells = _by_column(table.name, chain(first, body), len(header))
    _drop_totals(table, cells)
    marks = {decimal_mark(column[:_CHUNK]) for column in cells} - {None}
    if marks:
        usual_mark = marks.pop() if len(marks) == 1 else None
    for given, name, column in zip(header, layout.unique_names(header), cells, strict=True):
        if given != "" or any(cell != "" for cell in column):
            table.columns.append(typed(name, column, usual_mark))
            if given != "" and name.startswith(f"{given}_"):
                table.notes.append(f"A second column named {quoted(given)} is {quoted(name)}.")
        column.clear()
    _note_unlabelled_total(table)


def _by_column(name: str, rows: Iterable[Sequence[Cell]], width: int) -> list[list[Cell]]:
    columns: list[list[Cell]] = [[] for _ in range(width)]
    for chunk in batched(rows, _CHUNK, strict=False):
        if (len(columns[0]) + len(chunk)) * width > MAX_CELLS:
            raise UsageError(f"{name} is over the limit of {MAX_CELLS:,} cells. Split it.")
        for column, cells in zip(columns, zip_longest(*chunk, fillvalue=""), strict=True):
            column += layout.stripped(cells)
    return columns


def _drop_totals(table: Table, columns: list[list[Cell]]) -> None:
    """Leave out a last row of totals with any footnotes, and warn of totals further up."""
    length = len(columns[0])
    for index in range(length - 1, max(0, length - 2 - _MAX_FOOTNOTES), -1):
        row = [column[index] for column in columns]
        if layout.is_total(row):
            dropped = chain.from_iterable(zip(*(c[index:] for c in columns), strict=True))
            table.notes.append(f"Left out the totals at the end: {_shown(dropped)}.")
            for column in columns:
                del column[index:]
            break
        if sum(cell != "" for cell in row) > 1:
            break
    for column in columns[:3]:
        texts = (c for c in dict.fromkeys(column) if isinstance(c, str) and not c[-1:].isdigit())
        if label := next(filter(layout.SUBTOTAL.fullmatch, texts), None):
            table.notes.append(
                f"Rows such as {quoted(label)} may be totals, and are kept. "
                "If they are, exclude them with WHERE."
            )
            return


def _note_unlabelled_total(table: Table) -> None:
    """Warn of a last row that has gaps, and a number that is the sum of those above it."""
    if any(len(c.values) > 2 and c.values[-1] is None is not c.values[-2] for c in table.columns):
        for column in table.columns:
            last = column.values[-1]
            above = (value for value in column.values[:-1] if isinstance(value, int | float))
            if last and isinstance(last, int | float) and math.isclose(sum(above), last):
                column.notes.append(
                    f"ends with {last}, the sum of the rest. If that row is a total, "
                    f"exclude it with WHERE rowid < {len(column.values)}."
                )
                return


def _shown(cells: Iterable[Cell]) -> str:
    return repr(" | ".join(str(cell) for cell in cells if cell != "")[:160])
