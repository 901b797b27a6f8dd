"""Reads a file for a script: all of its text, or of the lines asked for, and nothing else."""

import io
import os
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from toolhand.errors import ToolError
from toolhand.function.context import current
from toolhand.messages.media import holds_image
from toolhand.support.charset import unix_lines
from toolhand.tools import values
from toolhand.tools.documents import is_document
from toolhand.tools.files import lines, textfile
from toolhand.tools.files.form import Form, form_of
lazy from toolhand.tools.documents import local as documents
lazy from toolhand.tools.tables import file_tools as tables


def read(name: str, path: Path, encoding: str, line: int, count: int) -> str:
    textfile.check_count(count)
    if holds_image(path):
        raise ToolError("A script cannot look at an image. Call read_file outside the script.")
    if tables.is_workbook(path):
        raise ToolError("A workbook has no text of its own. Get its rows with query_tables.")
    if is_document(path):
        data = documents.whole(name, path).encode(errors="replace")
        return _selected(io.BytesIO(data), Form(), line, count).decode()
    with textfile.open_regular(path) as file:
        start = file.read(textfile.MAX_REPLACED)  # what a write would judge the encoding by
        data = _selected(file, form := form_of(start, encoding), line, count)
    if start.isascii() and not data.isascii():
        form = form_of(start + data, encoding)
    try:
        text = data.decode(form.codec)
    except UnicodeError:
        raise ToolError(
            f"{name} is not all {form}. Give its encoding, such as gbk, or select other lines. "
            'For a damaged file, encoding="latin-1" gives one character for each byte.'
        ) from None
    if form.is_guess and not (text.isascii() and data.isascii()):
        current().note(f"[{name} was read as {form}. If that is wrong, give encoding.]")
    return unix_lines(text)


def _selected(file: BinaryIO, form: Form, line: int, count: int) -> bytes:
    """The bytes of `count` lines from `line`, or of all from there, without a byte order mark."""
    size = file.seek(0, os.SEEK_END)
    start = lines.start_of(file, size, form, line or 1)
    end = min(size, start + len(form.mark) + values.MAX_SIZE + 1)
    if count:
        later = lines.starts_after(file, start, end, form)
        end = next(islice(later, min(count - 1, size), None), end)
    file.seek(start)
    data = file.read(end - start).removeprefix(b"" if start else form.mark)
    if len(data) > values.MAX_SIZE:
        raise values.too_much("Select a part with line and count, or use search_files.")
    return data
