"""Gives a column its type, by all of its values. Whatever is doubtful gets a note."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import filterfalse

from toolhand.tools.tables import Cell
from toolhand.tools.tables.dates import SHORT_YEAR, read_date
from toolhand.tools.tables.labels import dotted_label, merged
from toolhand.tools.tables.numbers import (
    IDENTIFIER,
    MARKS,
    PLAIN,
    Mark,
    Number,
    is_number,
    read_number,
)

_MISSING = re.compile(r"[-–—]+|n/?a|nan|null|none|\\N|#[A-Z/0]+[!?]|#N/A", re.IGNORECASE)
_QUANTITY = re.compile(r"[-+]?(?:[$€£¥￥]|[A-Z]{3} )?\d[\d.,]* ?[^\d\s]{0,6}")
_DATE_NAME = re.compile(r"(?<![a-z])(?:date|day|time)|日期|时间", re.IGNORECASE)
_SERIAL_DATES = range(20_000, 70_000)  # Excel's count of days, from 1954 to 2091
_CLEAN = "Clean it before any arithmetic."
_SAMPLE = 200  # distinct values


@dataclass
class Column:
    name: str
    kind: str  # its type in SQL
    values: list[Cell | None]
    notes: list[str] = field(default_factory=list)


def typed(name: str, cells: list[Cell], usual_mark: Mark | None) -> Column:
    """The column of `cells`, whose texts are stripped.

    `usual_mark` settles whether 1,200 has decimals. None means that the file gives cause for doubt.
    """
    distinct = dict.fromkeys(cells)
    distinct.pop("", None)
    texts = [cell for cell in distinct if isinstance(cell, str)]
    stored = [cell for cell in distinct if not isinstance(cell, str)]
    column = Column(name, "TEXT", [])
    changes = None
    if identifier := next(filter(IDENTIFIER.fullmatch, texts), None):
        if any(("," in text or "." in text) and is_number(text) for text in texts):
            column.notes.append(f"is text, to keep {quoted(identifier)}. {_CLEAN}")
    elif label := dotted_label(name, texts):
        column.notes.append(f"is text, since {quoted(label)} seems a label. It sorts as text.")
    elif distinct:
        changes = _as_numbers(column, texts, stored, usual_mark)
        if changes is None:
            changes = _as_dates(column, texts)
        elif texts and (note := merged({str(n): n for n in stored} | dict(changes))):
            column.notes.append(note)
    if changes is None:
        changes = {t: unicodedata.normalize("NFC", t) for t in filterfalse(str.isascii, texts)}
    replacements: dict[Cell, Cell | None] = {"": None}
    replacements.update(changes.items())
    column.values = list(map(replacements.get, cells, cells, strict=True))
    if column.kind == "REAL":
        _refine_numbers(column)
    return column


def decimal_mark(cells: Collection[Cell]) -> Mark | None:
    """The mark with which more of the texts are numbers, if there is one."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    points, commas = (sum(bool(read_number(t, mark)) for t in texts) for mark in MARKS)
    return None if points == commas else "." if points > commas else ","


def quoted(cell: Cell) -> str:
    return repr(cell[:40] if isinstance(cell, str) else cell)


def _as_numbers(
    column: Column, texts: list[str], stored: list[int | float], usual_mark: Mark | None
) -> Mapping[str, Cell | None] | None:
    """What each text stands for, if at least half of the values are numbers.

    `stored` has the cells that a workbook holds as numbers.
    """
    if usual_mark == "." and all(map(PLAIN.fullmatch, texts)):
        column.kind = "REAL"
        return {text: float(text) if "." in text else int(text) for text in texts}
    missing = list(filter(_MISSING.fullmatch, texts))
    texts = list(filterfalse(_MISSING.fullmatch, texts))
    sample = texts[:: len(texts) // _SAMPLE + 1]
    if not stored and not any(map(is_number, sample)):
        _note_quantities(column, sample)
        return None
    evident = decimal_mark([text for text in texts if "," in text or "." in text])
    mark = evident or usual_mark or "."
    numbers = {text: number for text in texts if (number := read_number(text, mark))}
    others = [text for text in texts if text not in numbers]
    units = sorted({number.unit for number in numbers.values()} - {""})
    if len(others) > len(numbers) + len(stored):
        column.notes.append(f"is text, such as {quoted(others[0])}, with some numbers. {_CLEAN}")
        return None
    if len(units) > 1:
        column.notes.append(f"is text, since it mixes {' and '.join(units)}. Do not sum it.")
        return None
    column.kind = "REAL"
    if not evident:
        _note_doubtful_mark(column, numbers, mark, is_point_usual=usual_mark == ".")
    if units == ["%"]:
        numbers = _percentages(column, numbers, stored)
    elif units:
        column.notes.append(f"is in {units[0]}, and the sign is left out.")
    if missing:
        column.notes.append(f"has {', '.join(map(quoted, missing[:3]))}, read as NULL.")
    _note_others(column, others, "numbers", "SUM, AVG and MAX are wrong unless you filter them")
    return dict.fromkeys(missing) | {text: number.value for text, number in numbers.items()}


def _percentages(
    column: Column, numbers: dict[str, Number], stored: list[int | float]
) -> dict[str, Number]:
    """The numbers, as fractions if some are `stored`, since a workbook stores 12% as 0.12."""
    example = next(text for text, number in numbers.items() if number.unit)
    plain = [*stored, *(n.value for n in numbers.values() if not n.unit)]
    if stored:
        numbers = {
            text: Number(float(Decimal(str(n.value)) / 100), "") if n.unit else n
            for text, n in numbers.items()
        }
    if stored or any(plain):
        column.notes.append(
            f"has {quoted(example)}, read as {numbers[example].value}, beside numbers such as "
            f"{max(plain, key=abs)}, read as they are. Check that they are on one scale."
        )
    else:
        column.notes.append("is in %, and the sign is left out.")
    return numbers


def _as_dates(column: Column, texts: list[str]) -> Mapping[str, Cell | None] | None:
    """Each date in ISO form, if at least half of the values are dates and their order is clear."""
    sample = texts[:: len(texts) // _SAMPLE + 1]
    if not any(read_date(text) or read_date(text, is_day_first=False) for text in sample):
        if short := next(filter(SHORT_YEAR.fullmatch, sample), None):
            column.notes.append(f"is text: {quoted(short)} has no full year, so is not a date.")
        return None
    day_first = {text: date for text in texts if (date := read_date(text))}
    # A date that begins with its year is the same in both orders.
    month_first = {text: date for text, date in day_first.items() if text[:4].isdigit()}
    for text in texts:
        if not text[:4].isdigit() and (date := read_date(text, is_day_first=False)):
            month_first[text] = date
    dates = max(day_first, month_first, key=len)
    missing = list(filter(_MISSING.fullmatch, texts))
    if len(dates) * 2 < len(texts) - len(missing):
        return None
    if len(day_first) == len(month_first) and day_first != month_first:
        example = next(text for text in texts if day_first.get(text) != month_first.get(text))
        column.notes.append(
            f"is text, since {quoted(example)} could be day first or month first. "
            "Ask the user which, and take it apart with substr()."
        )
        return None
    column.kind = "DATE TEXT"
    column.notes.clear()  # they said why it is not a number
    others = [text for text in texts if text not in dates and not _MISSING.fullmatch(text)]
    if missing:
        column.notes.append(f"has {', '.join(map(quoted, missing[:3]))}, read as NULL.")
    _note_others(column, others, "dates", "They are kept as they are")
    return dict.fromkeys(missing) | dates


def _refine_numbers(column: Column) -> None:
    numbers = [value for value in set(column.values) if isinstance(value, int | float)]
    if float not in map(type, column.values):  # 10.00 is a float, and must divide as one
        column.kind = "INTEGER"
    if _DATE_NAME.search(column.name) and all(int(n) in _SERIAL_DATES for n in numbers):
        column.notes.append(
            "may hold Excel's serial numbers of days. "
            f"""If so, the date is date("{column.name}" + 2415018.5)."""
        )


def _note_doubtful_mark(
    column: Column, numbers: Mapping[str, Number], mark: Mark, is_point_usual: bool
) -> None:
    for text, number in numbers.items():
        if "," in text or ("." in text and not is_point_usual):
            other = read_number(text, "," if mark == "." else ".")
            if other and other != number:
                column.notes.append(f"has {quoted(text)}, read as {number.value}, not {other[0]}.")
                return


def _note_quantities(column: Column, sample: list[str]) -> None:
    if len(found := list(filter(_QUANTITY.fullmatch, sample))) * 2 > len(sample):
        column.notes.append(f"is text, such as {quoted(found[0])}. {_CLEAN}")


def _note_others(column: Column, others: list[str], kind: str, advice: str) -> None:
    if others:
        examples = ", ".join(map(quoted, others[:3]))
        column.notes.append(f"has values that are not {kind}, such as {examples}. {advice}.")
