"""Sets a PDF page's words in lines, with spaces that keep a table's cells in their columns."""

import math
import re
from collections.abc import Iterator
from statistics import median, mode
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from toolhand.tools.documents import scripts

_MAX_COLUMN = 300


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float
    height: float


class _Run(NamedTuple):
    """A word, or the part of one that is on one level."""

    space: str  # what PDFium puts before it
    text: str
    first: _Box
    last: _Box


class _Cell(NamedTuple):
    start: _Box
    parts: list[str]


class _Characters:
    """A page's characters, and where they are once the page is turned to be read."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._text_page = page.get_textpage()
        self._handle, self._rectangle = self._text_page.raw, raw.FS_RECTF()
        self._visible = page.get_bbox()
        indexes = range(self._text_page.count_chars())
        self.text: str = self._text_page.get_text_range()
        if len(self.text) != len(indexes):  # its text leaves some characters out, and joins others
            codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in indexes)
            self.text = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
        angles = [raw.FPDFText_GetCharAngle(self._handle, index) for index in indexes[::25]]
        self._turns = mode(round(angle / math.pi * 2) % 4 for angle in angles or [0])

    def box(self, index: int) -> _Box | None:
        """None for a character that is off the page."""
        raw.FPDFText_GetLooseCharBox(self._handle, index, found := self._rectangle)
        left, bottom, right, top = found.left, found.bottom, found.right, found.top
        west, south, east, north = self._visible
        if right < west or left > east or top < south or bottom > north:
            return None
        for _ in range(self._turns):
            left, bottom, right, top = -top, left, -bottom, right
        return _Box(left, bottom, right, top, top - bottom)


def laid_out(page: pypdfium2.PdfPage) -> str:
    lines = _lines(_runs(_Characters(page)))
    if any(len(line) > 1 for line in lines):
        starts = [cell.start for line in lines for cell in line]
        margin = min(start.left for start in starts)
        width = max(median(start.height for start in starts) * 0.4, 1)  # of a narrow character
        text = "\n".join(_in_columns(line, margin, width) for line in lines)
    else:
        text = "\n".join(_written(line[0]) for line in lines)
    # PDFium gives a character outside the basic plane in two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _runs(characters: _Characters) -> Iterator[_Run]:
    for found in re.finditer(r"(\s*)(\S+)", characters.text.rstrip()):
        space, word = found.groups()
        start, end = found.span(2)
        # Looking at every character is slow, and only a number is misread for want of it.
        indexes = range(start, end) if re.search(r"\d", word) else (start, end - 1)
        first = last = None
        for index in indexes:
            if not (box := characters.box(index)):
                continue
            if first and last and isinstance(indexes, range) and _changes_level(last, box):
                yield _Run(space, characters.text[start:index], first, last)
                space, start, first = "", index, None
            first, last = first or box, box
        if first and last:
            yield _Run(space, characters.text[start:end], first, last)


def _changes_level(one: _Box, other: _Box) -> bool:
    return one.height != other.height and bool(_script(one, other) or _script(other, one))


def _script(base: _Box, box: _Box) -> str:
    """The mark for a box that is a superscript or subscript beside `base`, or else nothing."""
    if not 0 < box.height < base.height * 0.87:
        return ""
    rise = (box.bottom - base.bottom) / base.height
    return scripts.RAISED if 0.2 < rise < 1 else scripts.LOWERED if -0.5 < rise < -0.04 else ""


def _lines(runs: Iterator[_Run]) -> list[list[_Cell]]:
    """The runs in the file's own order, which keeps columns of prose apart."""
    lines: list[list[_Cell]] = []
    base, edge = None, 0.0
    for space, word, first, last in runs:
        # PDFium has these for a hyphen at the end of a line.
        text = word.replace("\x02", "-").replace("\ufffe", "-")
        gap, edge = first.left - edge, last.right
        if base and abs(gap) < base.height * 0.15 and (mark := _script(base, first)):
            lines[-1][-1].parts.append(mark + text + scripts.END)
            continue
        if not base or (space and not _shares_line(base, first, gap, space)):
            lines.append([_Cell(first, [text])])
        elif space and gap > max(base.height, first.height):
            lines[-1].append(_Cell(first, [text]))
        else:
            parts = lines[-1][-1].parts
            # PDFium breaks the line after a script, even in the middle of a word.
            touches_script = parts[-1].endswith(scripts.END) and gap < base.height * 0.1
            parts.append(" " + text if space and not touches_script else text)
        base = last
    return lines


def _shares_line(base: _Box, box: _Box, gap: float, space: str) -> bool:
    overlap = min(base.top, box.top) - max(base.bottom, box.bottom)
    return overlap * 2 >= min(base.height, box.height) and (gap > -1 or "\n" not in space)


def _in_columns(cells: list[_Cell], margin: float, width: float) -> str:
    line = ""
    for cell in cells:
        column = min(round((cell.start.left - margin) / width), _MAX_COLUMN)
        line = (line and f"{line}  ").ljust(column) + _written(cell)
    return line


def _written(cell: _Cell) -> str:
    return scripts.spell("".join(cell.parts))
