"""Reads a text file of any size and encoding as small blocks of UTF-8 lines."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

from toolhand.tools.files.form import SAMPLE, Form, form_of
from toolhand.tools.files.search.pattern import MAX_LENGTH

BLOCK = SAMPLE  # bytes; the time limit is checked between blocks


class Blocks:
    def __init__(self, file: BinaryIO, longest_line: int = BLOCK) -> None:
        self._file, self._longest_line = file, longest_line
        self.form: Form | None = None  # unknown while all is ASCII

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Each block, after its first line's number. A longer line comes in overlapping pieces."""
        number, rest = 1, ""
        for text in self._texts():
            lines, newline, rest = (rest + text).rpartition("\n")
            if newline:
                data = (lines + newline).encode(errors="replace")
                yield number, data
                number += data.count(b"\n")
            elif len(rest) > self._longest_line:
                yield number, rest.encode(errors="replace")
                rest = rest[-MAX_LENGTH:]
        yield number, rest.encode(errors="replace")

    def _texts(self) -> Iterator[str]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        decoder = codecs.getincrementaldecoder("ascii")()
        previous = b""
        while data := self._file.read(BLOCK):
            # NUL means UTF-16 or binary data only at the start: a crash leaves it in logs.
            if not self.form and (not data.isascii() or (not previous and b"\0" in data)):
                data += self._file.read(SAMPLE)
                self.form = _form((previous + data).replace(b"\0", b"") if previous else data)
                data = data.removeprefix(self.form.mark)
                decoder = codecs.getincrementaldecoder(self.form.codec)("replace")
            yield newlines.decode(decoder.decode(data))
            previous = data
        yield newlines.decode(decoder.decode(b"", final=True), final=True)


def _form(data: bytes) -> Form:
    """Most files are plain UTF-8, which is far quicker to confirm than to detect."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeError:
        return form_of(data, None)
    is_plain = not (text.isascii() or "\0" in text or text.startswith("\ufeff"))
    return Form() if is_plain else form_of(data, None)
