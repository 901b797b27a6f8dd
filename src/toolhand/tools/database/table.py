"""Rows as text that is exact, bounded, and says when it was cut."""

from collections.abc import Generator, Iterator, Sequence
from datetime import timedelta
from typing import Any, Protocol

import msgspec

from toolhand.errors import ToolError

MAX_CHARACTERS = 20_000
MAX_CELL = 2_000
READ_ONLY = "Only one read-only SELECT is allowed."

_encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


class Backend(Protocol):
    name: str

    def query(self, sql: str, rows: int) -> Generator[Sequence[Any]]:
        """The column names, then rows, of which at most `rows` will be taken."""

    def describe(self) -> dict[str, str]: ...


def too_slow(seconds: float) -> ToolError:
    return ToolError(f"The query passed its time limit of {seconds:g} s. Make it narrower.")


def render(rows: Iterator[Sequence[Any]], max_rows: int) -> str:
    lines = [_encoder.encode(list(next(rows))).decode()]
    size = len(lines[0])
    for row in rows:
        line = _encoder.encode([_cell(value) for value in row]).decode()
        size += len(line) + 1
        if len(lines) > max_rows or (size > MAX_CHARACTERS and len(lines) > 1):
            return "\n".join(lines) + (
                f"\n[Cut after {len(lines) - 1} rows; there are more. "
                "Use COUNT, SUM or GROUP BY for totals, or LIMIT and OFFSET.]"
            )
        lines.append(line)
    return "\n".join(lines) + f"\n[{len(lines) - 1} rows, complete]"


def _cell(value: Any) -> Any:
    if isinstance(value, bytes | memoryview):
        return f"0x{value.hex()}" if len(value) <= 32 else f"({len(value)} bytes)"
    if isinstance(value, timedelta):  # MySQL's TIME
        return str(value) if value >= timedelta(0) else f"-{-value}"
    if hasattr(value, "is_finite") and not value.is_finite():
        return str(value)
    if isinstance(value, float) and value - value != 0:  # JSON would make it NULL
        return str(value)
    text = _encoder.encode(value).decode() if isinstance(value, dict | list) else value
    if isinstance(text, str) and len(text) > MAX_CELL:
        return f"{text[:MAX_CELL]}… [cut: {len(text)} characters]"
    return value
