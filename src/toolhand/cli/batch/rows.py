"""The prompts of a batch file, one at a time."""

import json
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

import msgspec

from toolhand import UsageError
from toolhand.cli.batch import table
from toolhand.support.charset import detect
from toolhand.support.lenient import dumps, unique
from toolhand.tools.tables import DELIMITED, WORKBOOKS
from toolhand.tools.tables.workbook import MAX_FILE, Sheet, read_sheets

MAX_ROW = 2**24  # characters
_FIELD = re.compile(r"\{([^{}\n\"]+)\}")
_SAMPLE = 2**16


class Row(NamedTuple):
    number: int  # from 1; a header and blank lines do not count
    prompt: str
    fault: str = ""
    fields: Any = None  # the row as it was, if it is more than its prompt


class Rows:
    """The rows of a file as it was at the start, whatever happens to it later.

    `template` names fields as {name}. A line of text, or a JSON string, is the field `line`.
    """

    def __init__(self, path: Path, template: str | None, encoding: str | None = None) -> None:
        if not path.is_file():
            raise UsageError(
                f"{path} is read again when a batch goes on, so it cannot be a pipe. "
                "Save it as a file."
            )
        if template is not None and not _FIELD.search(template):
            raise UsageError('--prompt names no field. Try --prompt "Translate: {line}".')
        self.path, self._template = path, template
        self.remarks: list[str] = []  # what the user should know about how it was read
        self.header: Sequence[str] = ()  # a table's, as it is written, once a row has been read
        try:
            self._version = _version(path)
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._copy.close)
            with open(path, "rb") as file:
                shutil.copyfileobj(file, self._copy)
            self._copy.flush()
        except OSError as error:
            raise UsageError(
                f"Cannot copy {path} to {tempfile.gettempdir()}: {error.strerror}. "
                "Check its permissions and the free space."
            ) from None
        self._sheets: list[Sheet] | None = None
        if path.suffix.lower() in WORKBOOKS:
            self._copy.seek(0)
            self._sheets = read_sheets(str(path), self._copy.read(MAX_FILE + 1))
        else:
            self._codec = self._find_codec(encoding)

    def __iter__(self) -> Iterator[Row]:
        for number, record in enumerate(self._records(), 1):
            try:
                prompt = self._prompt(record)
            except UsageError as error:
                yield Row(number, "", str(error))
            else:
                yield Row(number, prompt, fields=None if record == prompt else record)

    def has_changed(self) -> bool:
        """Whether the file is no longer the one that these rows come from."""
        try:
            return _version(self.path) != self._version
        except OSError:
            return True

    def _find_codec(self, encoding: str | None) -> str:
        found = detect(_sample(self._copy), encoding)
        if found is None:
            raise UsageError(
                f"{self.path} is not text. Save it as CSV, JSON Lines or text, in UTF-8."
            )
        if found.is_guess:
            self.remarks.append(
                f"{self.path} is read as {found.codec}, which is a guess. "
                "If the prompts in the results are garbled, give --encoding."
            )
        return found.codec

    def _records(self) -> Iterator[Any]:
        if self._sheets is not None:
            yield from self._noted(table.from_sheets(self.path, self._sheets, self._header_fault))
            return
        with open(self._copy.fileno(), encoding=self._codec, closefd=False) as file:
            file.seek(0)
            yield from self._text_records(self._lines(file))

    def _noted(self, found: table.Table) -> Iterable[Any]:
        self.remarks += [remark for remark in found.remarks if remark not in self.remarks]
        self.header = found.header
        return found.records

    def _lines(self, file: TextIO) -> Iterator[str]:
        try:
            while line := file.readline(MAX_ROW):
                if len(line) >= MAX_ROW:
                    raise UsageError(f"A line of {self.path} is over {MAX_ROW:,} characters.")
                yield line.removeprefix("\ufeff")  # joined files have a mark at each joint
        except UnicodeError:
            raise UsageError(
                f"{self.path} is not all {self._codec}. "
                "Name its encoding with --encoding, or save it as UTF-8."
            ) from None

    def _text_records(self, lines: Iterator[str]) -> Iterable[Any]:
        suffix = self.path.suffix.lower()
        if suffix in DELIMITED:
            return self._noted(table.from_lines(self.path, lines, self._header_fault))
        texts = filter(None, map(str.strip, lines))
        return self._json_lines(texts) if suffix in (".jsonl", ".ndjson", ".json") else texts

    def _json_lines(self, texts: Iterator[str]) -> Iterator[Any]:
        for index, text in enumerate(texts):
            # Read line by line, pieces of a larger value would pass for rows.
            if index == 0 and text.startswith("["):
                raise UsageError(f"{self.path} is a JSON array. Put one row on each line.")
            if text in ("{", "[") or (index == 0 and text.endswith(("{", "[", ","))):
                raise UsageError(
                    f"{self.path} has JSON that goes on over several lines. "
                    "Put one row on each line, with no comma after it."
                )
            yield _json(text)

    def _header_fault(self, header: list[str]) -> str | None:
        names = [name.lower() for name in header]
        for wanted in _FIELD.findall(self._template or "{prompt}"):
            if names.count(wanted.strip().lower()) > 1:
                return f"Two columns are named {wanted}. Rename one."
        try:
            self._prompt(dict.fromkeys(table.field_names(header), "text"))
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
            if value is None and match[1].strip().lower() in fields:
                raise UsageError(f"Its {match[1]!r} is null.")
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


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _json(line: str) -> Any:
    try:
        value = msgspec.json.decode(line)
        json.loads(line, object_pairs_hook=unique)  # msgspec keeps a repeated key's last value
    except (ValueError, RecursionError) as error:
        return UsageError(f"It is not one JSON value: {error}.")
    if value is None or isinstance(value, list):
        return UsageError('It is not an object or a string. Write it as {"prompt": "…"}.')
    return value


def _sample(file: IO[bytes]) -> bytes:
    """The first part that is not ASCII, since an ASCII beginning says nothing of the encoding."""
    file.seek(0)
    while part := file.read(_SAMPLE) + file.readline(_SAMPLE):
        if b"\0" in part or not part.isascii():
            return part
    return b""
