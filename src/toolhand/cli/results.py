"""A batch's results file. It is also the record of which rows are done."""

import os
import zlib
from array import array
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import msgspec

from toolhand import Pending, UsageError
from toolhand.cli.rows import Rows

_BEGINNING = b'{"row":'


class Line(msgspec.Struct, omit_defaults=True):
    row: int
    status: Literal["done", "paused", "failed"]
    prompt: str
    text: str | None = None
    error: str | None = None
    cut: bool = False
    input: Any = None
    pending: list[Pending] = []
    session: str | None = None  # where it can be resumed
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


class Results:
    """Five bytes of memory for each row."""

    def __init__(self, path: Path, rows: Rows) -> None:
        self.path = path
        self._checksums = array("I", (_checksum(row.prompt) for row in rows))
        self.total, self._is_done = len(self._checksums), bytearray(len(self._checksums))
        self.counts: Counter[str] = Counter()
        self.tokens, self.cost, self.is_priced = 0, 0.0, True

    def __contains__(self, row: int) -> bool:
        return bool(self._is_done[row - 1])

    def open(self, retry: bool) -> None:
        """With `retry`, the lines of rows that failed or paused are taken out."""
        draft, decode = self.path.with_name(f".{self.path.name}.new"), msgspec.json.Decoder(Line)
        self.path.touch()
        try:
            with open(self.path, "rb") as old, open(draft, "wb") as new:
                draft.chmod(self.path.stat().st_mode)
                for number, text in enumerate(old, 1):
                    try:
                        line = decode.decode(text.removeprefix(b"\xef\xbb\xbf"))
                    except msgspec.DecodeError, UnicodeError:
                        is_torn = not text.endswith(b"\n") and _BEGINNING.startswith(text[:7])
                        if is_torn or not text.strip():
                            continue
                        raise UsageError(
                            f"Line {number} of {self.path} is not a batch result. "
                            "Mend it, or give another --output."
                        ) from None
                    if not retry or line.status == "done":
                        self._check(line)
                        self._count(line)
                        new.write(text.rstrip() + b"\n")
                new.flush()
                os.fsync(new.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        self._file = open(self.path, "ab")  # noqa: SIM115

    def add(self, line: Line) -> None:
        self._file.write(msgspec.json.encode(line) + b"\n")
        self._file.flush()
        self._count(line)

    def close(self) -> None:
        self._file.close()

    def _check(self, line: Line) -> None:
        if not 0 < line.row <= self.total or self._checksums[line.row - 1] != _checksum(
            line.prompt
        ):
            remedy = "give another --output" if line.status == "done" else "pass --retry"
            raise UsageError(
                f"Row {line.row} has changed since its result went into {self.path}. "
                f"Put it back, or {remedy}."
            )

    def _count(self, line: Line) -> None:
        self._is_done[line.row - 1] = True
        self.counts[line.status] += 1
        self.tokens += line.input_tokens + line.output_tokens
        self.cost += line.cost or 0
        self.is_priced &= line.cost is not None


def _checksum(prompt: str) -> int:
    return zlib.crc32(prompt.encode())
