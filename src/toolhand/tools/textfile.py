"""Reads a page of a text file, and replaces one in the form that it was saved in."""

import codecs
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from toolhand.errors import ToolError
from toolhand.tools.decoding import detect, unix_lines

PAGE = 16_000  # characters
MAX_REPLACED = 2**23  # bytes
_WINDOW = PAGE * 4 + 8
# UTF-32's marks begin with UTF-16's, so they come first.
_MARKED = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")


class Form(NamedTuple):
    codec: str = "utf-8"
    mark: bytes = b""
    newline: str | None = None

    def encode(self, text: str) -> bytes:
        if self.newline:
            text = unix_lines(text).replace("\n", self.newline)
        try:
            return self.mark + text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is {self.codec}, which has no {text[error.start]!r}."
            ) from None


def read_page(path: Path, offset: int) -> str:
    """`offset` counts bytes, so any page of any file costs the same."""
    with _open(path) as file:
        size = os.fstat(file.fileno()).st_size
        if not 0 <= offset <= size:
            raise ToolError(f"offset must be between 0 and {size}.")
        head = file.read(_WINDOW)
        file.seek(offset)
        # An ASCII beginning says nothing about what follows.
        form = _form(file.read(_WINDOW) if head.isascii() and b"\0" not in head else head)
        offset = max(offset - offset % len("a".encode(form.codec)), len(form.mark))
        file.seek(offset)
        data = file.read(_WINDOW)
    decoder = codecs.getincrementaldecoder(form.codec)("replace")
    pieces, length, used = [], 0, 0
    while used < len(data) and length < PAGE:  # in steps, to know the bytes that were used
        step = data[used : used + 1000]
        used += len(step)
        pieces.append(decoder.decode(step, final=offset + used >= size))
        length += len(pieces[-1])
    text, end = "".join(pieces), offset + used - len(decoder.getstate()[0])
    if end >= size:
        return unix_lines(text)
    lines, newline, partial = text.rpartition("\n")
    if newline and len(partial) < PAGE / 2 and "\ufffd" not in partial:
        text, end = lines + newline, end - len(partial.encode(form.codec))
    notice = f"[Cut at byte {end} of {size}. For more, call again with offset={end}.]"
    return f"{unix_lines(text)}\n{notice}"


def read_whole(path: Path) -> tuple[str, Form]:
    if not path.exists():
        return "", Form()
    with _open(path) as file:
        data = file.read(MAX_REPLACED + 1)
    if len(data) > MAX_REPLACED:
        raise ToolError(f"A file over {MAX_REPLACED >> 20} MB cannot be replaced.")
    form = _form(data)
    text = data[len(form.mark) :].decode(form.codec, "replace")
    crlf, lf, cr = text.count("\r\n"), text.count("\n"), text.count("\r")
    counts = {None: 0, "\n": lf - crlf, "\r\n": crlf, "\r": cr - crlf}
    return unix_lines(text), form._replace(newline=max(counts, key=counts.__getitem__))


def replace(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, and a failure leaves the old."""
    old = path.stat() if path.exists() else None
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError("The file is read-only.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, mode = path.with_name(f".toolhand-{os.urandom(6).hex()}"), 0o600 if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            with suppress(PermissionError, AttributeError):
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path) -> BinaryIO:
    if not stat.S_ISREG(mode := path.stat().st_mode):
        kind = "a folder; use list_files" if stat.S_ISDIR(mode) else "a pipe, socket or device"
        raise ToolError(f"That is {kind}.")
    # In case it has become a link or a pipe since it was checked.
    guards = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | guards))


def _form(data: bytes) -> Form:
    found = detect(data)
    if found is None:
        raise ToolError("That is a binary file, not text.")
    for name in _MARKED:  # spelt out, because a page in mid-file has no mark
        if data.startswith(mark := "\ufeff".encode(name)):
            return Form(name, mark)
    return Form(found.codec)
