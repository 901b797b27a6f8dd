"""Finds a table among a file's rows: its header, its names and its totals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from toolhand.tools.tables import Cell
from toolhand.tools.tables.dates import read_date
from toolhand.tools.tables.numbers import is_number

_TOTAL = (
    r"(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt|итого|[合总小總]\s*[计計]|总和|汇总)\s*[:：]?"
)
TOTAL = re.compile(_TOTAL, re.IGNORECASE)
SUBTOTAL = re.compile(rf"(?:.{{0,30}}(?:\s|[^\x00-\x7f]))?{_TOTAL}(?: ?[(（].*)?", re.IGNORECASE)
_MAX_DETAILS = 4  # rows
_YEAR = re.compile(r"(?:19|20)\d\d")
_UNIT = re.compile(r"[(\[（].{1,12}[)\]）]|[-$€£¥￥%]|[万亿]?元|USD|EUR|GBP|CNY|kg|km|pcs|units")


def find_header(top: Mapping[int, Sequence[Cell]]) -> int:
    """The key of the header among the first rows that are not blank.

    It is the first row about as wide as the table, unless another row of names comes before the
    data, and is fuller or follows a blank row. So a title, export details and a row of group
    names are all passed over.
    """
    filled = {index: _filled(row) for index, row in top.items()}
    counts = Counter(map(len, filled.values()))
    width = max(counts, key=lambda count: (count > 1 and counts[count] > 1, counts[count], count))
    wide = [
        index
        for index, cells in filled.items()
        if (len(cells) * 2 > width or len(cells) > 1 or _is_index_header(top[index], width))
        and not (_is_detail(cells) and index != max(top) and not _has_values_next(top, index))
    ]
    header, *later = wide or list(top)
    for index in later:
        names, present = len(set(filled[index])), len(set(filled[header]))
        if any(map(is_value, filled[index])):
            # With two columns, `Date,2024-01-31` above the header looks like data.
            if len(filled[index]) >= width and (width > 2 or index > _MAX_DETAILS):
                break
        elif _has_values_next(top, index):
            is_after_gap = index - 1 not in top
            if names > present or (names == present and is_after_gap):
                header = index
        elif names > present and present * 2 <= width:
            header = index
    return header


def is_data(first: Sequence[Cell], second: Sequence[Cell]) -> bool:
    """Whether the row that should be the header is like the next, with numbers in its cells."""
    numbers = [cell for cell in first if is_value(cell) and not read_date(str(cell))]
    is_alike = list(map(is_value, first)) == list(map(is_value, second))
    is_series = len(numbers) > 2 and list(map(str, numbers[:3])) == ["1", "2", "3"]
    return is_alike and not is_series and not all(_YEAR.fullmatch(str(n)) for n in numbers)


def is_units(row: Sequence[Cell]) -> bool:
    return len(row) > 1 and all(_UNIT.fullmatch(str(cell)) for cell in _filled(row))


def is_total(row: Sequence[Cell]) -> bool:
    """Whether a row has a label such as Total, and otherwise only numbers."""
    cells = _filled(row)
    labels = [str(cell) for cell in cells if not is_value(cell) and cell != "-"]
    return len(labels) == 1 < len(cells) and bool(TOTAL.fullmatch(labels[0]))


def is_value(cell: Cell) -> bool:
    """Whether a cell is a number or a date, and so unlike a name."""
    if not isinstance(cell, str):
        return True
    text = cell.strip()
    is_date = read_date(text) or read_date(text, is_day_first=False)
    return text.isdigit() or is_number(text) or bool(is_date)


def stripped(row: Iterable[Cell]) -> list[Cell]:
    return [cell.strip() if isinstance(cell, str) else cell for cell in row]


def under_header[Row: Sequence[Cell]](header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, without blank ones and repeats of the header."""
    names = stripped(header)
    suspects = {"", *names[:1]}
    for row in rows:
        first = row[0] if row else ""
        # Its first cell clears nearly every row, which matters in a long file.
        is_suspect = (first.strip() if isinstance(first, str) else first) in suspects
        if is_suspect and (not _filled(row) or (len(names) > 1 and stripped(row) == names)):
            continue
        yield row


def plain_name(cell: Cell) -> str:
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def unique_names(header: Iterable[Cell]) -> list[str]:
    """A name for each column: column_3 for an empty one, and amount_2 for a second amount."""
    given = list(map(plain_name, header))
    taken, seen, names = {name.lower() for name in given}, Counter[str](), []
    for position, name in enumerate(given, 1):
        seen[name.lower()] += 1
        if not name or seen[name.lower()] > 1:
            name = f"{name}_{seen[name.lower()]}" if name else f"column_{position}"
            while name.lower() in taken:
                name += "_"
            taken.add(name.lower())
        names.append(name)
    return names


def _filled(row: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in stripped(row) if cell != ""]


def _is_index_header(row: Sequence[Cell], width: int) -> bool:
    """Whether a row is like `,amount`, with no name over the rows' labels."""
    return len(row) == width == 2 and row[0] == ""


def _is_detail(cells: Sequence[Cell]) -> bool:
    """Whether a row is like `Exported:,today` or `# a comment, too`."""
    return str(cells[0]).endswith((":", "：")) or str(cells[0]).startswith("# ")


def _has_values_next(top: Mapping[int, Sequence[Cell]], index: int) -> bool:
    following = next((_filled(row) for key, row in top.items() if key > index), [])
    return any(map(is_value, following)) and not _is_detail(following)
