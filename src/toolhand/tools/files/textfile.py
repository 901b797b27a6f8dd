"""Reads a page of a text file, reads a whole one, and replaces one."""

import codecs
import os
import stat
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from toolhand.errors import ToolError
from toolhand.support.charset import unix_lines
from toolhand.support.disk import replace_file
from toolhand.tools.documents import refuse_as_text
from toolhand.tools.files import lines
from toolhand.tools.files.form import SAMPLE, Form, form_of
from toolhand.tools.files.sqlite_files import belongs_to_sqlite

PAGE = 16_000  # characters
MAX_REPLACED = 2**23  # bytes
_WINDOW = PAGE * 4 + 8
_LOOK_BACK = 2**20  # bytes, for the start of a line
_STEP = 1000  # bytes


def read_page(path: Path, offset: int, encoding: str | None, line: int = 1, count: int = 0) -> str:
    """A page of at most `count` lines, from `offset` or else from `line`, then notices.

    `offset` counts bytes, so any page of any file costs the same.
    """
    check_count(count)
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        if not 0 <= offset <= size:
            raise ToolError(f"offset must be between 0 and {size}.")
        evidence = _evidence(file, offset)
        form = form_of(evidence, encoding)
        first = 0 if offset else line or 1
        if first:
            offset = lines.start_of(file, size, form, first)
        if first and offset and evidence.isascii():
            form = form_of(_evidence(file, offset), encoding)  # the page may tell more
        file.seek(0)
        mark_length = len(form.mark) if file.read(len(form.mark)) == form.mark else 0
        offset = max(offset - offset % form.width, mark_length)
        lead = _lead(file, offset, form)
        data = file.read(_WINDOW)
        end = offset + _page_length(lead, data, form)
        more = f"offset={end}"
        later = lines.starts_after(file, offset, end, form)
        if count and (stop := next(islice(later, min(count - 1, _WINDOW), None), 0)):
            end, more = stop, f"line={first + count}" if first > 0 else f"offset={stop}"
    used = end - offset
    decoder = codecs.getincrementaldecoder(form.codec)("replace")
    before = decoder.decode(lead)  # so that a character which began there comes whole
    text = decoder.decode(data[:used], final=end >= size)
    parts = [unix_lines(text.removeprefix("\n") if before.endswith("\r") else text)]
    if "\ufffd" in text and text.count("\ufffd") > _written_replacements(data[:used], form):
        parts.append(
            f"[Read as {form}. \ufffd stands for bytes that do not fit it. "
            "If the text is garbled, call again with encoding.]"
        )
    elif form.is_guess and not (text.isascii() and data[:used].isascii()):
        parts.append(f"[Read as {form}. If the text is garbled, call again with encoding.]")
    if end < size:
        parts.append(f"[Cut at byte {end} of {size}. For more, call again with {more}.]")
    return "\n".join(parts)


def check_count(count: int) -> None:
    if count < 0:
        raise ToolError("count cannot be negative. line=-20 reads the last 20 lines.")


def read_bytes(path: Path, limit: int) -> bytes:
    """The bytes of any ordinary file, unless there are more than `limit`."""
    with open_regular(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise ToolError(f"{path.name} is over {limit >> 20} MB. Use a smaller file.")
        return file.read(size)


def read_whole(path: Path) -> bytes | None:
    """The bytes of a file that is to be replaced, or None if there is none yet."""
    if not path.exists():
        refuse_as_text(path)
        refuse_sqlite(path)
        return None
    return read_existing(path)


def read_existing(path: Path) -> bytes:
    """The bytes of a file that is to be changed."""
    refuse_as_text(path)
    with open_regular(path) as file:
        data = file.read(MAX_REPLACED + 1)
    if len(data) > MAX_REPLACED:
        raise ToolError(f"A file over {MAX_REPLACED >> 20} MB cannot be replaced.")
    return data


def replace(path: Path, data: bytes) -> None:
    """Write a file, with any folders that it needs, unless it is read-only."""
    refuse_sqlite(path)
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError("The file is read-only.")
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, [data])


def open_regular(path: Path) -> BufferedReader:
    """Open an ordinary file that is not SQLite's."""
    refuse_sqlite(path)
    if not stat.S_ISREG(mode := path.stat().st_mode):
        kind = "a folder; use list_files" if stat.S_ISDIR(mode) else "a pipe, socket or device"
        raise ToolError(f"That is {kind}.")
    # In case it has become a link or a pipe since it was checked.
    guards = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | guards))


def refuse_sqlite(path: Path) -> None:
    if belongs_to_sqlite(path):
        raise ToolError(
            "That is a SQLite database or one of its working files, which the file tools leave "
            "alone. Read a database with query_database."
        )


def _evidence(file: BinaryIO, offset: int) -> bytes:
    """The bytes to judge the encoding by: a write's and, if those are ASCII, the page's."""
    file.seek(0)
    data = file.read(MAX_REPLACED)
    if data.isascii() and b"\0" not in data[:SAMPLE]:
        lead = _lead(file, offset, Form())
        return data + lead + file.read(_WINDOW)
    return data


def _lead(file: BinaryIO, offset: int, form: Form) -> bytes:
    """The bytes up to `offset`, from a place where decoding can begin."""
    start = max(0, offset - (form.width if form.width > 1 else _LOOK_BACK))
    file.seek(start)
    lead = file.read(offset - start)
    if form.width > 1:
        return lead
    _, newline, rest = lead.rpartition(form.encode("\n"))
    # Only UTF-8 finds its step again from any byte.
    return rest if newline or start == 0 or form.codec == "utf-8" else b""


def _page_length(lead: bytes, data: bytes, form: Form) -> int:
    """How much of `data` makes a page, which ends with a line where one is near."""
    decoder = codecs.getincrementaldecoder(form.codec)("replace")
    decoder.decode(lead)
    characters = used = 0
    while used < len(data) and characters < PAGE:
        characters += len(decoder.decode(data[used : used + _STEP]))
        used += _STEP
    if used >= len(data) and len(data) < _WINDOW:
        return len(data)
    used = min(used, len(data)) - len(decoder.getstate()[0])
    newline = data.rfind(form.encode("\n"), used // 2, used)
    return newline + form.width if newline >= 0 and newline % form.width == 0 else used


def _written_replacements(data: bytes, form: Form) -> int:
    """How often the file itself holds U+FFFD, which is then no sign of a misreading."""
    return data.decode(form.codec, "ignore").count("\ufffd")
