"""Makes a workbook of one sheet from CSV text."""

import io
import re
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from unicodedata import east_asian_width

lazy import xlsxwriter  # type: ignore[import-untyped]

from toolhand.errors import UsageError
from toolhand.support.text import reveal
from toolhand.tools.database.table import json_row
from toolhand.tools.tables.dates import read_date
from toolhand.tools.tables.delimited import Delimited
from toolhand.tools.tables.labels import dotted_label, merged
from toolhand.tools.tables.numbers import IDENTIFIER, PLAIN
from toolhand.tools.tables.workbook import read_sheets

type Value = str | int | float | datetime

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 2**20, 2**14, 2**15 - 1  # Excel's limits
_FIRST_YEAR = 1901  # Excel's calendar is wrong in 1900, and has nothing before it
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}(?:\.[0-9]+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?", re.ASCII)
_NOT_CSV = re.compile(r'\s*(?:```|\[\s*["\[{]|\{\s*"|\|.*\n\|? ?:?---)')
_MAX_WIDTH = 60  # characters


@dataclass
class Workbook:
    """All that a write of a workbook does. Its preview and its bytes are both made from this."""

    sheet: str
    rows: list[list[Value]]
    lost_rows: int | None  # None for a new file
    notes: list[str]

    def preview(self, path: Path) -> str:
        if self.lost_rows is None:
            lines = [f"New workbook {path}, with the sheet {self.sheet}:"]
        else:
            lines = [
                f"Replaces the sheet {self.sheet} of {path}. Its {self.lost_rows} rows, and any "
                "formulas, formatting and charts, give way to:"
            ]
        lines += [f"+{json_row(map(_shown, row))}" for row in self.rows]
        lines += self.notes
        return reveal("\n".join(line.replace("\n", "\\n") for line in lines))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
            sheet = book.add_worksheet(self.sheet)
            day = book.add_format({"num_format": "yyyy-mm-dd"})
            moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
            whole = book.add_format({"num_format": "0"})  # or a long one shows as 1E+11
            sheet.set_row(0, None, book.add_format({"bold": True}))
            sheet.freeze_panes(1, 0)
            for x, column in enumerate(zip_longest(*self.rows, fillvalue="")):
                sheet.set_column(x, x, min(_MAX_WIDTH, max(map(_width, column)) + 2))
            for y, row in enumerate(self.rows):
                for x, value in enumerate(row):
                    if isinstance(value, datetime):
                        sheet.write_datetime(y, x, value, moment if _has_time(value) else day)
                    elif not isinstance(value, str):
                        sheet.write_number(y, x, value, whole if isinstance(value, int) else None)
                    elif value.startswith("<r>"):  # XlsxWriter would take it for its own XML
                        sheet.write_rich_string(y, x, value[0], value[1], value[2:])
                    elif value:
                        sheet.write_string(y, x, value)
        return file.getvalue()


def plan(path: Path, old_data: bytes | None, content: str) -> Workbook:
    """The workbook that holds `content`, in place of any that `old_data` holds."""
    if path.suffix.lower() != ".xlsx":
        raise UsageError(f"A {path.suffix} file cannot be written. Name it {path.stem}.xlsx.")
    rows, notes = _typed(_cells(path, content))
    if not old_data:
        return Workbook("Sheet1", rows, None, notes)
    sheet, *others = read_sheets(path.name, old_data)
    if others:
        raise UsageError(
            f"{path.name} has {len(others) + 1} sheets, and writing it would lose the others. "
            "Write to a new file."
        )
    return Workbook(sheet.name, rows, len(sheet.rows), notes)


def _cells(path: Path, content: str) -> list[list[str]]:
    if not content.strip() or _NOT_CSV.match(content):
        raise UsageError("Give a workbook's content as plain CSV text, with a header line.")
    text = Delimited(Path(path.name), io.StringIO(content.removeprefix("\ufeff"), newline=None))
    rows = list(text.rows(0, text.header_delimiter()))
    if len(rows) > _MAX_ROWS or max(map(len, rows)) > _MAX_COLUMNS:
        raise UsageError(f"A sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} cells. Write CSV.")
    width = len(next(filter(None, rows), []))
    for number, row in enumerate(rows, 1):
        if any(len(cell) > _MAX_TEXT for cell in row):
            raise UsageError(f"Row {number} has a cell of over {_MAX_TEXT:,} characters. Split it.")
        if any(row[width:]):
            raise UsageError(
                f"Row {number} has more cells than the header. Put quotes around any value that "
                "holds a comma. If the first line is a title, leave it out."
            )
    return rows


def _typed(rows: list[list[str]]) -> tuple[list[list[Value]], list[str]]:
    """Numbers and dates as such, except in the header and in ids or labels, with any notes."""
    header, *body = rows
    ids, notes = set(), []
    for x, (name, *cells) in enumerate(zip_longest(*rows, fillvalue="")):
        texts = dict.fromkeys(filter(None, map(str.strip, cells)))
        if any(map(IDENTIFIER.fullmatch, texts)) or dotted_label(name.strip(), texts):
            ids.add(x)
        elif note := merged({text: _value(text) for text in texts}):
            notes.append(f"[{name[:40]!r} {note}]")
    values = ([cell if x in ids else _value(cell) for x, cell in enumerate(row)] for row in body)
    return [[*header], *values], notes


def _value(cell: str) -> Value:
    text = cell.strip()
    if PLAIN.fullmatch(text) or _GROUPED.fullmatch(text):
        return (float if "." in text else int)(text.replace(",", ""))
    if _ISO_DATE.fullmatch(text) and read_date(text) and int(text[:4]) >= _FIRST_YEAR:
        return datetime.fromisoformat(text)
    return cell


def _has_time(value: datetime) -> bool:
    return value.time() != datetime.min.time()


def _shown(value: Value) -> str | int | float:
    if isinstance(value, datetime):
        return str(value if _has_time(value) else value.date())
    return value


def _width(value: Value) -> int:
    return sum(1 + (east_asian_width(c) in "WF") for c in str(_shown(value))[:_MAX_WIDTH])
