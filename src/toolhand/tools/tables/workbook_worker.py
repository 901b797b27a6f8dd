"""Reads one workbook as a program of its own, with its bytes on stdin and its sheets on stdout.

calamine makes room for every cell between a sheet's corners, and ends the process when it cannot.
A file of two far-apart cells can ask for gigabytes, so that must not be our process.
"""

import io
import marshal
import re
import sys
import zipfile
from contextlib import suppress
from datetime import timedelta
lazy import resource

import python_calamine as calamine

MAX_CELLS = 10_000_000
MAX_EXPANDED = 2**28  # bytes
_MAX_MEMORY = 2**31  # bytes
_FORMULA_WITHOUT_RESULT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_EMPTY_TEXT_RESULT = re.compile(rb't="str"><f[^<]*</f>(?:<v ?/>|<v></v>)</c>')
_PADDED_FORMAT = re.compile(rb'formatCode="(0[-0\\ ]{0,30}0)[";]')

type _Rows = list[list[str | int | float]]


def main() -> None:
    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    reply: tuple[str, object]
    try:
        reply = "sheets", _sheets(sys.stdin.buffer.read())
    except MemoryError:
        reply = "large", ""
    except calamine.PasswordError:
        reply = "error", "it has a password"
    except (calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        reply = "large" if "limit exceeded" in str(error) else "error", str(error)
    sys.stdout.buffer.write(marshal.dumps(reply))


def _sheets(data: bytes) -> list[tuple[str, _Rows, list[str]]]:
    """Each sheet's name, its rows, and notes on how it was read."""
    shared_notes = _inspect_archive(data) if data.startswith(b"PK") else []
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets, room = [], MAX_CELLS
    for about in book.sheets_metadata:
        rows: _Rows = []
        notes = list(shared_notes)
        if about.visible != calamine.SheetVisibleEnum.Visible:
            notes.append("This sheet is hidden.")
        if about.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
            last_row, last_column = sheet.end or (0, 0)
            if (room := room - (last_row + 1) * (last_column + 1)) < 0:
                raise MemoryError
            values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            rows = [[_cell(value) for value in row] for row in values]
            if _fill_merged(sheet, rows):
                notes.append("Text that is merged over several rows is given in each of them.")
        sheets.append((about.name, rows, notes))
    return sheets


def _inspect_archive(data: bytes) -> list[str]:
    """Refuse an archive that expands too far, and return notes on what calamine would not tell."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_EXPANDED:
            raise MemoryError
        return _formula_notes(archive) + _format_notes(archive)


def _format_notes(archive: zipfile.ZipFile) -> list[str]:
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    if not (found := _PADDED_FORMAT.search(styles)):
        return []
    return [
        f"The workbook has the number format {found[1].decode()}, whose leading zeros are not "
        "read. To keep them, store those cells as text."
    ]


def _formula_notes(archive: zipfile.ZipFile) -> list[str]:
    for name in archive.namelist():
        xml = archive.read(name) if name.startswith("xl/worksheets/") else b""
        if len(_FORMULA_WITHOUT_RESULT.findall(xml)) > len(_EMPTY_TEXT_RESULT.findall(xml)):
            return [
                "Some formulas in the workbook have no saved result, and are read as empty. "
                "Open it in Excel and save it."
            ]
    return []


def _cell(value: object) -> str | int | float:
    match value:
        case bool():
            return str(value).upper()
        case str() | int():
            return value
        case float():
            return int(value) if value.is_integer() and abs(value) < 2**63 else value
        case calamine.CellError():
            return value.value
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            sign = "-" if value < timedelta(0) else ""
            return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        case _:  # a date or a time
            return str(value)


def _fill_merged(sheet: calamine.CalamineSheet, rows: _Rows) -> bool:
    """Repeat a merged text down its rows. A number is not repeated, since it would be summed."""
    has_filled = False
    with suppress(calamine.MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            if left == right and top < min(bottom, len(rows)) and left < len(rows[top]):
                text = rows[top][left]
                if text and isinstance(text, str):
                    has_filled = True
                    for row in rows[top : bottom + 1]:
                        row[left] = text
    return has_filled


if __name__ == "__main__":
    main()
