"""Finds where lines begin in a file of any size, from its start or from its end."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from toolhand.errors import ToolError
from toolhand.tools.files.form import Form

_BLOCK = 2**16  # bytes, a whole number of code units


def start_of(file: BinaryIO, size: int, form: Form, line: int) -> int:
    """The offset of a line. The first is 1, and the last is -1."""
    if line < 0:
        blocks = reversed(range(0, size, _BLOCK))
        starts = chain.from_iterable(reversed(_starts(file, at, size, form)) for at in blocks)
        return next(islice(starts, min(-line - 1, size), None), 0)
    number, offset, later = 1, 0, starts_after(file, 0, size, form)
    while number < line:
        if not (offset := next(later, 0)):
            raise ToolError(f"The file ends at line {number}. line=-20 reads its last 20 lines.")
        number += 1
    return offset


def starts_after(file: BinaryIO, offset: int, end: int, form: Form) -> Iterator[int]:
    """The offsets of the lines that begin after `offset` and before `end`."""
    for at in range(offset, end, _BLOCK):
        yield from _starts(file, at, end, form)


def _starts(file: BinaryIO, at: int, end: int, form: Form) -> list[int]:
    """The offsets that follow the line ends in one block."""
    cr, lf, width = re.escape(form.encode("\r")), re.escape(form.encode("\n")), form.width
    file.seek(at)
    data = file.read(_BLOCK + width)  # the extra unit shows whether a last CR begins a CRLF
    ends = (match.end() for match in re.finditer(b"%b|%b(?!%b)" % (lf, cr, lf), data))
    # A UTF-16 character can hold the byte of a line end.
    return [at + n for n in ends if n % width == 0 and n <= _BLOCK and at + n < end]
