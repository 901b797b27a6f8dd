"""How a text file is saved: its encoding and its byte order mark."""

import re
from typing import NamedTuple

from toolhand.errors import ToolError
from toolhand.support.charset import detect

SAMPLE = 64_000  # bytes
_CONTEXT = 1000  # bytes of ASCII before the first that is not
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
# UTF-32's marks begin with UTF-16's, so they come first.
_MARKS = {
    codec: "\ufeff".encode(codec)
    for codec in ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
}
# These would put a mark before every piece that they encode.
_WITHOUT_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


class Form(NamedTuple):
    codec: str = "utf-8"
    mark: bytes = b""
    is_guess: bool = False

    def __str__(self) -> str:
        name = f"{self.codec} with a BOM" if self.mark else self.codec
        return f"{name} (a guess)" if self.is_guess else name

    @property
    def width(self) -> int:
        """The bytes in one code unit."""
        return len("\n".encode(self.codec))

    def encode(self, text: str) -> bytes:
        try:
            return text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is {self}, which has no {text[error.start]!r}. "
                "Leave that character out, or give another encoding."
            ) from None


def form_of(data: bytes, encoding: str | None) -> Form:
    """The form of a file that begins with `data`. Reads and writes must agree, so both ask here."""
    found = detect(_sample(data), encoding)
    for codec, mark in _MARKS.items():
        if data.startswith(mark):
            if encoding and found and not codec.startswith(found.codec.removesuffix("-sig")):
                raise ToolError(f"The file's BOM says that it is {codec}. Leave encoding out.")
            return Form(codec, mark)
    if found is None:
        raise ToolError("That is a binary file, not text.")
    if codec_alone := _WITHOUT_MARK.get(found.codec):
        return Form(codec_alone, _MARKS[codec_alone])
    return Form(found.codec, is_guess=found.is_guess)


def _sample(data: bytes) -> bytes:
    """A sample from the first part that is not ASCII, since ASCII says nothing."""
    if b"\0" in data[:SAMPLE] or data.isascii() or not (first := _NOT_ASCII.search(data)):
        return data[:SAMPLE]
    return data[max(0, first.start() - _CONTEXT) : first.start() + SAMPLE]
