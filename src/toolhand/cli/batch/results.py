"""A batch's results file. It is also the record of which rows are done, and which may write."""

import os
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from toolhand import Pending, ToolhandError, UsageError
from toolhand.cli.batch.rows import Row, Rows
from toolhand.messages import CallOutcome
from toolhand.support.disk import replace_file

BEGINNING = b'{"row":'


class Made(msgspec.Struct):
    """A call of a row's."""

    name: str
    arguments: Any
    outcome: CallOutcome


class Line(msgspec.Struct, omit_defaults=True):
    row: int
    status: Literal["started", "done", "paused", "failed"]
    prompt: str
    text: str | None = None
    error: str | None = None
    cut: bool = False
    input: Any = None
    calls: list[Made] = []
    pending: list[Pending] = []
    session: str | None = None  # where it can be resumed
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


class ResultsFile:
    """One line for each row, at nine bytes of memory a row.

    A row that may write has a `started` line first, which its result replaces. Once a line names
    a session, the row keeps that session.
    """

    def __init__(self, path: Path, rows: Rows) -> None:
        self.path = path
        self._prompts, self._inputs = array("I"), array("I")
        self._format_1_inputs = array("I")  # it kept empty names, and one value for a repeated one
        for row in rows:
            self._prompts.append(_checksum(row.prompt))
            self._inputs.append(_checksum(row.fields))
            if "" in rows.header or len(set(rows.header)) < len(rows.header):
                fields = dict(zip(rows.header, (row.fields or {}).values(), strict=False))
                self._format_1_inputs.append(_checksum(fields))
        self.total, self._has_result = len(self._prompts), bytearray(len(self._prompts))
        self.started: dict[int, str] = {}  # the sessions of rows that have no result yet
        self.counts: Counter[str] = Counter()
        self.tokens, self.cost, self.is_priced = 0, 0.0, True
        self._has_replaced_lines = False

    def __contains__(self, row: int) -> bool:
        return 0 < row <= self.total and bool(self._has_result[row - 1])

    def open(self, retry: bool) -> None:
        """Take stock of earlier runs. With `retry`, failed and paused rows lose their result."""
        self.path.touch()
        replace_file(self.path, self._carried_over(retry))
        self._file = open(self.path, "ab")  # noqa: SIM115

    def start(self, row: Row, session: str) -> None:
        """Record that the row may write from now on. It is on disk when this returns."""
        self._append(Line(row.number, "started", row.prompt, input=row.fields, session=session))
        os.fsync(self._file.fileno())
        self.check_in_place()
        self.started[row.number] = session

    def add(self, line: Line) -> None:
        line.session = self.started.pop(line.row, None)
        self._has_replaced_lines |= line.session is not None
        self._append(line)
        self._count(line)

    def close(self) -> None:
        with self._file:
            is_in_place = self._is_in_place()
        if is_in_place and self._has_replaced_lines:
            replace_file(self.path, (text for _, text in self._current()))

    def check_in_place(self) -> None:
        """Raise an error if the open file has lost its name, and so would never be read."""
        if not self._is_in_place():
            raise ToolhandError(
                f"{self.path} was moved, replaced or deleted while the batch ran, so it may lack "
                "results. Leave it alone until the batch ends."
            )

    def sessions(self) -> Iterator[str]:
        """The names of the sessions that the lines give."""
        return (line.session for line, _ in self._read() if line.session)

    def in_order(self) -> Iterator[Line]:
        """The latest line of each row, in the order of the rows."""
        offsets = array("q", [-1]) * self.total
        with open(self.path, "rb") as file:
            offset = 0
            for text in file:
                with suppress(msgspec.DecodeError):  # torn by a full disk
                    offsets[msgspec.json.decode(text, type=Line).row - 1] = offset
                offset += len(text)
            for offset in offsets:
                if offset >= 0:
                    file.seek(offset)
                    yield msgspec.json.decode(file.readline(), type=Line)

    def _is_in_place(self) -> bool:
        opened = os.fstat(self._file.fileno())
        return self.path.exists() and os.path.samestat(self.path.stat(), opened)

    def _append(self, line: Line) -> None:
        self._file.write(_encoded(line))
        self._file.flush()

    def _carried_over(self, retry: bool) -> Iterator[bytes]:
        for line, text in self._current():
            if line.status == "done" or (line.status != "started" and not retry):
                self._check(line)
                self._count(line)
                yield text
            elif line.session:
                self._check(line)
                self.started[line.row] = line.session
                yield _encoded(
                    Line(line.row, "started", line.prompt, input=line.input, session=line.session)
                )

    def _current(self) -> Iterator[tuple[Line, bytes]]:
        """Every line but the `started` ones that a result has replaced."""
        started: dict[int, tuple[Line, bytes]] = {}
        for line, text in self._read():
            if line.status == "started":
                started[line.row] = line, text
            else:
                started.pop(line.row, None)
                yield line, text
        yield from (started[row] for row in started if row not in self)

    def _read(self) -> Iterator[tuple[Line, bytes]]:
        decode = msgspec.json.Decoder(Line).decode
        with open(self.path, "rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    yield decode(text.removeprefix(b"\xef\xbb\xbf")), text.rstrip() + b"\n"
                except (msgspec.DecodeError, UnicodeError) as error:
                    is_foreign = isinstance(error, msgspec.ValidationError)
                    if text.strip() and (is_foreign or not _is_torn(text)):
                        raise UsageError(
                            f"Line {number} of {self.path} is not a batch result. "
                            "Mend it, or give another --output."
                        ) from None

    def _check(self, line: Line) -> None:
        index = line.row - 1
        is_same = 0 <= index < self.total and self._prompts[index] == _checksum(line.prompt)
        # Only their other fields tell rows with one prompt apart.
        inputs = self._inputs[index : index + 1] + self._format_1_inputs[index : index + 1]
        if line.session and not (is_same and _checksum(line.input) in inputs):
            raise UsageError(
                f"Row {line.row} has changed or moved since it ran in session {line.session}, "
                "where it may have written. Put it back, and add new rows at the end. To run it "
                f"afresh instead, delete the lines that name that session from {self.path}."
            )
        if not is_same:
            remedy = "give another --output" if line.status == "done" else "pass --retry"
            raise UsageError(
                f"Row {line.row} has changed since its result went into {self.path}. "
                f"Put it back, or {remedy}."
            )

    def _count(self, line: Line) -> None:
        self._has_result[line.row - 1] = True
        self.counts[line.status] += 1
        self.tokens += line.input_tokens + line.output_tokens
        self.cost += line.cost or 0
        self.is_priced &= line.cost is not None


def _encoded(line: Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def _checksum(value: object) -> int:
    return zlib.crc32(msgspec.json.encode(value, order="sorted"))


def _is_torn(text: bytes) -> bool:
    return not text.endswith(b"\n") and BEGINNING.startswith(text[: len(BEGINNING)])
