"""What the file tools do with a table's file. Its path has already passed their rules."""

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from toolhand.errors import ToolError, UsageError
from toolhand.function.context import current
from toolhand.tools.files import preview, textfile
from toolhand.tools.files.edit import Edit
from toolhand.tools.files.form import form_of
from toolhand.tools.tables import DELIMITED, WORKBOOKS
lazy from toolhand.tools.tables import csv_writing, query, reading, workbook, xlsx_writing

_SMALL = 8000  # bytes
_MAX_FILES = 20
_POINTER = "For sums, filters and joins, use query_tables."


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (*DELIMITED, *WORKBOOKS)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def load(name: str, target: Path, encoding: str) -> list[reading.Table]:
    with textfile.open_regular(target) as file:
        data = file.read(workbook.MAX_FILE + 1)
    return reading.read_tables(PurePath(name), data, encoding)


def run(files: Mapping[str, list[reading.Table]], sql: str) -> str | Any:
    return query.query({PurePath(name): tables for name, tables in files.items()}, sql)


def distinct(paths: list[str]) -> list[str]:
    if not 0 < len(paths) <= _MAX_FILES:
        raise ToolError(f"Give from 1 to {_MAX_FILES} files in paths.")
    return list(dict.fromkeys(paths))


def overview(name: str, target: Path, encoding: str) -> str:
    """A table's columns and first rows. A small CSV comes whole, so that it can be edited."""
    if is_workbook(target):
        return f"{_description(name, target, encoding)}\n[{_POINTER}]"
    if target.stat().st_size <= _SMALL:
        text = textfile.read_page(target, 0, encoding, 1, 0)
        return f"{text}\n[{_POINTER} The table is {PurePath(name).stem!r}.]" if text else text
    try:
        description = _description(name, target, encoding)
    except UsageError as error:
        start = textfile.read_page(target, 0, encoding, 1, 10)
        return f"{start}\n[query_tables cannot read it: {error}]"
    return f"{description}\n[{_POINTER} For the file's own text, give line and count.]"


def preview_workbook(target: Path, content: str, is_sensitive: bool) -> str:
    old_data = textfile.read_whole(target)
    text = xlsx_writing.plan(target, old_data, content).preview(target)
    if not old_data:
        return text
    return f"{text}\n[Present version: {preview.fingerprint(old_data, target, is_sensitive)}.]"


def write_workbook(name: str, target: Path, content: str) -> str:
    planned = xlsx_writing.plan(target, textfile.read_whole(target), content)
    textfile.replace(target, planned.to_bytes())
    done = f"Wrote a workbook to {name}, with {len(planned.rows)} rows in {planned.sheet}."
    current().note(*planned.notes)
    return "\n".join([done, *planned.notes])


def for_excel(target: Path, content: str, encoding: str) -> tuple[str, str]:
    """The content and encoding to write, so that a CSV or TSV file opens rightly in Excel."""
    if target.suffix.lower() not in DELIMITED:
        return content, encoding
    old_data = textfile.read_whole(target) or b""
    old_text = old_data.decode(form_of(old_data, encoding).codec, "replace")
    if not (old_data or encoding or content.isascii()):
        encoding = "utf-8-sig"
    return csv_writing.without_formulas(content, old_text), encoding


def refuse_new_formulas(target: Path, planned: Edit) -> None:
    """Refuse an edit that puts a formula in a CSV or TSV file, since an edit must stay exact."""
    if target.suffix.lower() in DELIMITED:
        old, new = "\n".join(planned.old_lines), "\n".join(planned.new_lines)
        if csv_writing.without_formulas(new, old) != new:
            raise ToolError(
                "Excel would run a new cell that begins with =, +, - or @ as a formula. "
                "Put an apostrophe before it."
            )


def _description(name: str, target: Path, encoding: str) -> str:
    return query.describe(PurePath(name), load(name, target, encoding))
