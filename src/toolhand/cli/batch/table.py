"""The records of a CSV, TSV or Excel file. Its header is the first row that the prompt can use."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from toolhand import UsageError
from toolhand.tools.tables.delimited import Delimited
from toolhand.tools.tables.layout import plain_name, under_header, unique_names
from toolhand.tools.tables.workbook import Sheet
lazy from toolhand.tools.tables.reading import top_rows

type HeaderFault = Callable[[list[str]], str | None]


class Table(NamedTuple):
    records: Iterable[dict[str, str] | UsageError]  # by the columns' names, or what is wrong
    remarks: list[str]
    header: Sequence[str] = ()  # as it is written


def from_lines(path: Path, lines: Iterator[str], header_fault: HeaderFault) -> Table:
    text = Delimited(path, lines)
    candidates = {}
    for index, line in text.top_lines():
        delimiter = max(text.delimiters, key=re.sub('".*?"', "", line).count)
        reader = csv.reader(text.top[index:], delimiter=delimiter, skipinitialspace=True)
        candidates[index, delimiter] = next(reader)
    if not candidates:
        return Table([], [])
    start, delimiter = header = _find_header(path, candidates, header_fault)
    remarks = [] if header == min(candidates) else [_left_out(path, f"line {start + 1}")]
    return _table(text.rows(start, delimiter), remarks)


def from_sheets(path: Path, sheets: list[Sheet], header_fault: HeaderFault) -> Table:
    """The records of the first sheet that has such a header."""
    candidates = {
        (number, index): list(map(str, row))
        for number, sheet in enumerate(sheets)
        for index, row in top_rows(sheet).items()
    }
    if not candidates:
        return Table([], [])
    number, start = _find_header(path, candidates, header_fault)
    sheet = sheets[number]
    remarks = [f"{path}: {note}" for note in sheet.notes]
    if any(other != number for other, _ in candidates):
        remarks.append(f"Only the sheet {sheet.name} of {path} is read.")
    if start > min(top_rows(sheet)):
        remarks.append(_left_out(path, f"row {start + 1}"))
    return _table((list(map(str, row)) for row in sheet.rows[start:]), remarks)


def field_names(header: list[str]) -> list[str]:
    """The names as they are written, with empty and repeated ones as query_tables has them."""
    pairs = zip(header, unique_names(header), strict=True)
    return [given if plain_name(given) == unique else unique for given, unique in pairs]


def _find_header[Place](
    path: Path, candidates: dict[Place, list[str]], header_fault: HeaderFault
) -> Place:
    faults: list[tuple[int, str]] = []
    for place, cells in candidates.items():
        names = _names(cells)
        if not (fault := header_fault(names)):
            return place
        faults.append((len(list(filter(None, names))), fault))
    _, fault = max(faults, key=lambda found: found[0])  # a title is narrower than a header
    raise UsageError(f"{path} must begin with a header. {fault}")


def _table(rows: Iterator[list[str]], remarks: list[str]) -> Table:
    header = _names(next(rows, []))
    return Table(_records(header, rows), remarks, header)


def _records(header: list[str], rows: Iterator[list[str]]) -> Iterator[dict[str, str] | UsageError]:
    names = field_names(header)
    for cells in under_header(header, rows):
        if any(map(str.strip, cells[len(header) :])):
            yield UsageError("It has more cells than the header. Put its text in quotes.")
        else:
            yield dict(zip(names, chain(cells, [""] * len(header)), strict=False))


def _names(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _left_out(path: Path, place: str) -> str:
    return f"The header of {path} is {place}. What is above it is left out."
