"""The rows of a CSV or TSV file, as people and spreadsheets save them."""

import csv
import re
from _csv import Reader
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePath

from toolhand.errors import UsageError

MAX_ABOVE_HEADER = 30  # lines that are not blank
MAX_CELL = 2**24  # characters
_FENCE = "```"  # around a table that was copied from a chat
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')


class Delimited:
    """A file's lines. Its caller finds the header in `top`, and then asks for the rows."""

    def __init__(self, path: PurePath, lines: Iterator[str]) -> None:
        csv.field_size_limit(MAX_CELL)
        self._path, self._is_tsv = path, path.suffix.lower() == ".tsv"
        self.top, self._rest = _top(lines), lines
        self.line_number = 0  # of the last line that `rows` has read
        self.delimiters = "\t,;|" if self._is_tsv else ",;\t|"  # the likeliest first
        if self.top and (hint := _EXCEL_HINT.fullmatch(next(filter(_has_words, self.top), ""))):
            self.delimiters = hint[1]
            self.top[self.top.index(hint[0])] = "\n"

    def top_lines(self) -> Iterator[tuple[int, str]]:
        """The lines that could be the header, with their indexes."""
        return ((index, line) for index, line in enumerate(self.top) if _has_words(line))

    def top_rows(self, delimiter: str) -> dict[int, list[str]]:
        """The first rows, by the index of the line on which each begins."""
        rows, end = {}, 0
        for index, line in self.top_lines():
            if index >= end and not line.startswith(_FENCE):
                reader = _reader(iter(self.top[index:]), delimiter)
                try:
                    rows[index], end = next(reader), index + reader.line_num
                except csv.Error:  # a title may have a stray quote
                    rows[index] = line.removesuffix("\n").split(delimiter)
        return rows

    def usual_delimiter(self, among: str = "") -> str:
        """The delimiter that splits the most of the first rows into one number of cells."""

        def agreement(delimiter: str) -> tuple[bool, int, bool]:
            rows = self.top_rows(delimiter).values()
            widths = Counter(map(len, rows))
            count = max((count for width, count in widths.items() if width > 1), default=0)
            is_rare = count * 2 < widths[1] or count == 1 < widths[1]
            if delimiter != self.delimiters[0] and is_rare:
                return False, 0, False  # one column, with this mark in a few of its texts
            # Another delimiter cuts a cell of several lines into rows, which may outnumber these.
            has_long_cell = any("\n" in cell for row in rows for cell in row)
            explains_quotes = has_long_cell and count == len(rows) > 1
            # In `1,5;2,5` both agree, and a comma is likelier to be part of a value.
            return explains_quotes, count, count > 0 and delimiter in ";\t"

        return max(among or self.delimiters, key=agreement)

    def header_delimiter(self) -> str:
        """The usual delimiter, among those that the first row has."""
        first = {d: next(iter(self.top_rows(d).values()), []) for d in self.delimiters}
        present = "".join(delimiter for delimiter, cells in first.items() if len(cells) > 1)
        return self.usual_delimiter(present or self.delimiters[0])

    def rows(self, start: int, delimiter: str) -> Iterator[list[str]]:
        """Every row from the top line at `start`. This can be asked once."""
        taken: list[str] = []  # the lines of one row
        is_fenced = any(line.startswith(_FENCE) for line in self.top[:start])

        def take() -> Iterator[str]:
            for line in chain(self.top[start:], self._rest):
                taken.append(line)
                yield line

        reader, self.line_number = _reader(take(), delimiter), start
        has_tabs = self._is_tsv and delimiter == "\t"
        while True:
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if not has_tabs or len(taken) > 1:
                    raise self._fault(f"{error}. Check its quotes.") from None
                cells = taken[0].removesuffix("\n").split("\t")  # in plain TSV a quote is text
            if has_tabs and len(taken) > 1 and _may_be_several_rows(cells):
                raise self._fault(
                    f"a cell begins with a quote that closes {len(taken) - 1} line(s) "
                    "later, so these lines may be one row or several. If several, put the cell in "
                    "quotes and double those inside it. If one, rename the file to .csv."
                )
            self.line_number += len(taken)
            taken.clear()
            if not (is_fenced and cells == [_FENCE]):
                yield cells

    def _fault(self, cause: str) -> UsageError:
        return UsageError(f"{self._path}, line {self.line_number + 1}: {cause}")


def _reader(lines: Iterator[str], delimiter: str) -> Reader:
    return csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)


def _top(lines: Iterator[str]) -> list[str]:
    top, room = [], MAX_ABOVE_HEADER
    for line in lines:
        top.append(line)
        if (room := room - _has_words(line)) < 0:
            break
    return top


def _has_words(line: str) -> bool:
    return bool(line.strip(' \t\n,;|"'))


def _may_be_several_rows(cells: list[str]) -> bool:
    """Whether a quoted TSV cell may be several rows from a program that never quotes."""
    return any("\n" in cell and ("\t" in cell or len(cells) == 1) for cell in cells)
