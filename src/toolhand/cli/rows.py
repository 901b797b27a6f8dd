"""The prompts of a batch file, one at a time."""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import msgspec

from toolhand import UsageError
from toolhand.lenient import dumps
from toolhand.tools.decoding import detect

MAX_ROW = 2**24  # characters
_FIELD = re.compile(r"\{([^{}\n\"]+)\}")
_SAMPLE = 2**16


class Row(NamedTuple):
    number: int  # from 1; a header and blank lines do not count
    prompt: str
    fault: str = ""
    fields: Any = None  # the row as it was, if it is more than its prompt


class Rows:
    """`template` names fields as {name}. A line of text, or a JSON string, is the field `line`."""

    def __init__(self, path: Path, template: str | None) -> None:
        if not path.is_file():
            raise UsageError(f"{path} is read twice, so it cannot be a pipe. Save it as a file.")
        if template is not None and not _FIELD.search(template):
            raise UsageError('--prompt names no field. Try --prompt "Translate: {line}".')
        self.path, self._template, self._codec = path, template, _codec(path)

    def __iter__(self) -> Iterator[Row]:
        suffix = self.path.suffix.lower()
        with open(self.path, encoding=self._codec, newline=None) as file:
            lines = self._lines(file)
            records: Iterator[Any] = (
                self._table(lines)
                if suffix in (".csv", ".tsv")
                else map(_json if suffix in _JSON else str.strip, filter(str.strip, lines))
            )
            for number, record in enumerate(records, 1):
                try:
                    prompt = self._prompt(record)
                except UsageError as error:
                    yield Row(number, "", str(error))
                else:
                    yield Row(number, prompt, fields=None if record == prompt else record)

    def _lines(self, file: TextIO) -> Iterator[str]:
        try:
            line = file.readline(MAX_ROW).removeprefix("\ufeff")
            if self.path.suffix.lower() in _JSON and line.lstrip().startswith("["):
                raise UsageError(f"{self.path} is a JSON array. Put one row on each line.")
            while line:
                if len(line) >= MAX_ROW:
                    raise UsageError(f"A line of {self.path} is over {MAX_ROW:,} characters.")
                yield line
                line = file.readline(MAX_ROW)
        except UnicodeError:
            raise UsageError(f"{self.path} mixes encodings. Save it as UTF-8.") from None

    def _table(self, lines: Iterator[str]) -> Iterator[Any]:
        first = next(filter(str.strip, lines), "")
        if hint := re.fullmatch(r'"?sep=(.)"?\n', first):  # Excel's
            first = next(lines, "")
        delimiter = hint[1] if hint else max(",;\t|", key=re.sub('".*?"', "", first).count)
        csv.field_size_limit(MAX_ROW)
        reader = csv.reader(
            chain([first], lines), delimiter=delimiter, strict=True, skipinitialspace=True
        )
        try:
            header = [name.strip() for name in next(reader, [])]
            if header and (fault := self._header_fault(header)):
                raise UsageError(f"The first line of {self.path} must be its header. {fault}")
            for cells in reader:
                if any(cell.strip() for cell in cells[len(header) :]):
                    yield UsageError("It has more cells than the header. Put its text in quotes.")
                elif any(map(str.strip, cells)):
                    yield dict(zip(header, chain(cells, [""] * len(header)), strict=False))
        except csv.Error as error:
            raise UsageError(
                f"{self.path}, line {reader.line_num}: {error}. Check its quotes."
            ) from None

    def _header_fault(self, header: list[str]) -> str | None:
        names = [name.lower() for name in header]
        for wanted in _FIELD.findall(self._template or "{prompt}"):
            if names.count(wanted.strip().lower()) > 1:
                return f"Two columns are named {wanted}. Rename one."
        try:
            self._prompt(dict.fromkeys(header, "text"))
        except UsageError as error:
            return str(error)
        return None

    def _prompt(self, record: Any) -> str:
        if isinstance(record, UsageError):
            raise record
        if not isinstance(record, Mapping):
            record = {"line": record} if self._template else {"prompt": record}
        fields = {name.strip().lower(): value for name, value in record.items()}

        def fill(match: re.Match[str]) -> str:
            value = record.get(match[1], fields.get(match[1].strip().lower()))
            if value is None:
                raise UsageError(
                    f"There is no {match[1]!r} among: {', '.join(record)[:300]}. "
                    'Name fields with --prompt, such as --prompt "Summarise {title}".'
                )
            return value if isinstance(value, str) else dumps(value)

        prompt = _FIELD.sub(fill, self._template or "{prompt}").strip()
        if not prompt:
            raise UsageError("Its prompt is empty.")
        return prompt


_JSON = (".jsonl", ".ndjson", ".json")


def _json(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        return UsageError(f"It is not one JSON value: {error}.")


def _codec(path: Path) -> str:
    """From the first part that is not ASCII, since an ASCII beginning says nothing."""
    with open(path, "rb") as file:
        while (part := file.read(_SAMPLE) + file.readline(_SAMPLE)).isascii() and b"\0" not in part:
            if not part:
                return "utf-8"
    lines = [line for line in part.splitlines(keepends=True) if not line.isascii()]
    if codec := detect(part if b"\0" in part else b"".join(lines)):
        return codec
    raise UsageError(f"{path} is not text. Save it as CSV, JSON Lines or text, in UTF-8.")
