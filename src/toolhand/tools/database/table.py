"""Rows as text that is exact, bounded, and says when it was cut."""

import codecs
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

import msgspec

from toolhand.errors import ToolError
from toolhand.tools import values

MAX_CHARACTERS = 20_000
MAX_CELL = 2_000
MAX_CELLS = MAX_CHARACTERS // 2  # no more can be shown, as each takes a character and a comma
READ_ONLY = "Only one read-only SELECT is allowed."
NARROW = "Select less, sum in SQL, or take parts with LIMIT and OFFSET."

_ROOM = MAX_CHARACTERS - 300  # the rest is for notices
_MAX_HEX = 32  # bytes
_encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


class Excerpt(NamedTuple):
    """The start of a value, from a backend that does not fetch long ones whole."""

    start: bytes
    length: int  # of the whole: in characters for text, otherwise in bytes
    is_text: bool


class Limits(NamedTuple):
    """How much a backend need fetch."""

    rows: int
    cells: int = MAX_CELLS  # it may stop at the second row past these
    length: int = MAX_CELL  # of one value
    is_whole: bool = False  # then `length` is for all values together, and passing it is an error


class Backend(Protocol):
    name: str

    def query(self, sql: str, limits: Limits) -> Generator[Sequence[Any]]:
        """The column names, then rows, of which at most `limits.rows` will be taken."""

    def describe(self) -> dict[str, str]: ...


def too_slow(seconds: float) -> ToolError:
    return ToolError(f"The query passed its time limit of {seconds:g} s. Make it narrower.")


def too_large(limit: int) -> ToolError:
    return ToolError(
        f"The query passed its memory limit of {limit >> 20} MB. "
        "Select fewer columns, or a substr() of the long ones."
    )


def too_much() -> ToolError:
    return values.too_much(NARROW)


def duration(value: timedelta) -> str:
    """MySQL's TIME."""
    return str(value) if value >= timedelta(0) else f"-{-value}"


def render(rows: Iterator[Sequence[Any]], max_rows: int) -> str:
    """A header, rows and a closing notice, in at most MAX_CHARACTERS."""
    names = _encoded(next(rows))
    encoded = map(_encoded, rows)
    first = list(islice(encoded, 1))
    width = _columns_that_fit([names, *first])
    lines = [f"[{','.join(names[:width])}]"]
    size, has_more = len(lines[0]), False
    for cells in chain(first, encoded):
        line = f"[{','.join(cells[:width])}]"
        size += len(line) + 1
        # With columns left out, more rows could fit than a backend fetches.
        if (
            has_more := len(lines) > max_rows
            or size > _ROOM
            or (width < len(names) and len(lines) > 1)
        ):
            break
        lines.append(line)
    notices = []
    if width < len(names):
        notices.append(f"[Cut after {width} of {len(names)} columns. Select fewer columns.]")
    if has_more:
        notices.append(
            f"[Cut after {len(lines) - 1} rows; there are more. "
            "Use COUNT, SUM or GROUP BY for totals, or LIMIT and OFFSET.]"
        )
    return "\n".join(lines + (notices or [f"[{len(lines) - 1} rows, complete]"]))


def json_row(row: Iterable[Any]) -> str:
    """One row in the form that `render` gives, with nothing cut."""
    return _encoder.encode(list(row)).decode()


def _encoded(row: Sequence[Any]) -> list[str]:
    return [_encoder.encode(_cell(value)).decode() for value in row]


def _columns_that_fit(rows: list[list[str]]) -> int:
    size = 2 * len(rows)  # brackets and line ends
    for count, column in enumerate(zip(*rows, strict=True)):
        size += sum(len(cell) + 1 for cell in column)
        if size > _ROOM:
            return count
    return len(rows[0])


def _cell(value: Any) -> Any:
    if isinstance(value, bytes):
        value = Excerpt(value, len(value), is_text=False)
    if isinstance(value, Excerpt):
        if value.is_text:
            return _text(value)
        return f"0x{value.start.hex()}" if value.length <= _MAX_HEX else f"({value.length} bytes)"
    if isinstance(value, timedelta):
        return duration(value)
    if hasattr(value, "is_finite") and not value.is_finite():
        return str(value)
    if isinstance(value, float) and value - value != 0:  # JSON would make it NULL
        return str(value)
    return _shortened(value, len(value)) if isinstance(value, str) else value


def _text(value: Excerpt) -> str:
    try:
        # The cut may have fallen inside a character.
        text = codecs.getincrementaldecoder("utf-8")().decode(value.start, value.length <= MAX_CELL)
    except UnicodeDecodeError:
        text = f"(not UTF-8) {repr(value.start)[2:-1]}"
        return _shortened(text, max(len(text), value.length))
    return _shortened(text, value.length)


def _shortened(text: str, length: int) -> str:
    return text if length <= MAX_CELL else f"{text[:MAX_CELL]}… [cut: {length} characters]"
