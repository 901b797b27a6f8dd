"""The records of a CSV or TSV file, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from toolhand import UsageError

_MAX_ABOVE_HEADER = 30  # lines that are not blank
_FENCE = "```"  # around a table that was copied from a chat
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')


class Table:
    """The header is the first line that `header_fault` finds nothing wrong with."""

    def __init__(
        self, path: Path, lines: Iterator[str], header_fault: Callable[[list[str]], str | None]
    ) -> None:
        self._path, self._is_tsv = path, path.suffix.lower() == ".tsv"
        top = _top(lines)
        start, self._delimiter = self._find_header(top, header_fault)
        self._lines, self._line_number = chain(top[start:], lines), start
        self._is_fenced = any(line.startswith(_FENCE) for line in top[:start])
        self.remark = None
        if any(_has_words(line) and not _EXCEL_HINT.fullmatch(line) for line in top[:start]):
            self.remark = f"The header of {path} is line {start + 1}. What is above it is left out."

    def __iter__(self) -> Iterator[dict[str, str] | UsageError]:
        """Each record by its columns' names, or what is wrong with it."""
        records = self._records()
        header = _names(next(records, []))
        for cells in records:
            is_header_again = len(header) > 1 and _names(cells) == header
            is_fence = self._is_fenced and cells == [_FENCE]
            if is_header_again or is_fence or not any(map(str.strip, cells)):
                continue
            if any(map(str.strip, cells[len(header) :])):
                yield UsageError("It has more cells than the header. Put its text in quotes.")
            else:
                yield dict(zip(header, chain(cells, [""] * len(header)), strict=False))

    def _find_header(
        self, top: list[str], header_fault: Callable[[list[str]], str | None]
    ) -> tuple[int, str]:
        """Where the header is among the top lines, and its delimiter."""
        delimiters = "\t,;|" if self._is_tsv else ",;\t|"
        faults: list[tuple[int, str]] = []
        for index, line in enumerate(top):
            if hint := _EXCEL_HINT.fullmatch(line):
                delimiters = hint[1]
            elif _has_words(line):
                delimiter = max(delimiters, key=re.sub('".*?"', "", line).count)
                reader = csv.reader(top[index:], delimiter=delimiter, skipinitialspace=True)
                names = _names(next(reader))
                if not (fault := header_fault(names)):
                    return index, delimiter
                faults.append((len(list(filter(None, names))), fault))
        if not faults:
            return len(top), delimiters[0]
        _, fault = max(faults, key=lambda found: found[0])  # a title is narrower than a header
        raise UsageError(f"{self._path} must begin with a header. {fault}")

    def _records(self) -> Iterator[list[str]]:
        taken: list[str] = []  # the lines of one record

        def take() -> Iterator[str]:
            for line in self._lines:
                taken.append(line)
                yield line

        reader = csv.reader(take(), delimiter=self._delimiter, strict=True, skipinitialspace=True)
        has_tabs = self._is_tsv and self._delimiter == "\t"
        while True:
            where = f"{self._path}, line {self._line_number + 1}"
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if not has_tabs or len(taken) > 1:
                    raise UsageError(f"{where}: {error}. Check its quotes.") from None
                cells = taken[0].removesuffix("\n").split("\t")  # in plain TSV a quote is text
            if has_tabs and _may_be_several_rows(cells):
                raise UsageError(
                    f"{where}: a cell begins with a quote that closes {len(taken) - 1} line(s) "
                    "later, so these lines may be one row or several. If several, put the cell in "
                    "quotes and double those inside it. If one, rename the file to .csv."
                )
            self._line_number += len(taken)
            taken.clear()
            yield cells


def _top(lines: Iterator[str]) -> list[str]:
    top, room = [], _MAX_ABOVE_HEADER
    for line in lines:
        top.append(line)
        if (room := room - _has_words(line)) < 0:
            break
    return top


def _names(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _has_words(line: str) -> bool:
    return bool(line.strip(' \t\n,;|"'))


def _may_be_several_rows(cells: list[str]) -> bool:
    """Whether a quoted TSV cell may be several rows from a program that never quotes."""
    return any("\n" in cell and ("\t" in cell or len(cells) == 1) for cell in cells)
