"""Rows for a script: all of them as dicts of whole values, or else an error."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from toolhand.errors import ToolError
from toolhand.function.context import current
from toolhand.tools import values
from toolhand.tools.database.table import NARROW, Excerpt, Limits, duration, too_much
lazy from toolhand.tools.tables.layout import unique_names

MAX_ROWS = 100_000
MAX_CELLS = 1_000_000
LIMITS = Limits(MAX_ROWS + 1, MAX_CELLS, values.MAX_SIZE, is_whole=True)
_MAX_ROUNDED = 10**11  # below this, a float keeps four decimal places
_AS_TEXT = "For every digit, CAST it to text and use Decimal."


def records(rows: Iterator[Sequence[Any]]) -> list[dict[str, Any]]:
    names = _distinct(list(next(rows)))
    found: list[dict[str, Any]] = []
    size = 0
    for row in rows:
        found.append(record := dict(zip(names, map(_value, names, row, strict=True), strict=True)))
        if len(found) > MAX_ROWS or len(found) * len(names) > MAX_CELLS:
            raise ToolError(
                f"A script can take {MAX_ROWS:,} rows and {MAX_CELLS:,} cells from one query. "
                f"{NARROW}"
            )
        if (size := size + len(msgspec.json.encode(record, enc_hook=str))) > values.MAX_SIZE:
            raise too_much()
    return found


def _distinct(names: list[str]) -> list[str]:
    """The columns' names as keys, so that no column takes the place of another."""
    if len(set(names)) == len(names):
        return names
    keys = unique_names(names)
    for name, key in zip(names, keys, strict=True):
        if key != name:
            current().note(f"[Another column named {name!r} has the key {key!r}.]")
    return keys


def _value(name: str, cell: Any) -> Any:
    match cell:
        case Excerpt(data, _, True):
            return _text(name, data)
        case Excerpt(data) | bytes(data):
            return f"0x{data.hex()}"
        case Decimal():
            return _value(name, msgspec.Raw(str(cell)))
        case msgspec.Raw():
            return json.loads(bytes(cell), parse_float=partial(_number, name))
        case timedelta():
            return duration(cell)
    return cell


def _text(name: str, data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ToolError(
            f"The column {name!r} has text that is not UTF-8. Select its bytes, or leave it out."
        ) from None


def _number(name: str, text: str) -> float:
    """A decimal as a float. Only far places, as in an average, may be rounded away."""
    number = float(text)
    if Decimal(repr(number)) != Decimal(text):
        if abs(number) >= _MAX_ROUNDED:
            raise ToolError(f"The column {name!r} has more digits than a float holds. {_AS_TEXT}")
        current().note(f"[The column {name!r} is rounded to about 16 digits. {_AS_TEXT}]")
    return number
