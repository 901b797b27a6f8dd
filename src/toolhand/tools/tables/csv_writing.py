"""Makes CSV text safe to open in a spreadsheet."""

import re
from collections.abc import Container

# Which separator Excel splits at depends on the reader's region, so all of them count.
_FIELD = re.compile(r'(?<![^,;\t\r\n\ufeff]) *(?:"(?:[^"]|"")*+")?[^,;\t\r\n\ufeff]*')
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_ONLY_A_NUMBER = re.compile(r"\s*(?:[-+][$€£¥]?[\d., ]*(?:[eE][-+]?\d+)?[%€元]?|-+)\s*")


def as_text(cell: str) -> str:
    """The cell, after an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _ONLY_A_NUMBER.fullmatch(cell) else cell


def without_formulas(text: str, old_text: str = "") -> str:
    """CSV text with `as_text` applied to each cell that is not in `old_text`."""
    old_fields = set(_FIELD.findall(old_text))
    return _FIELD.sub(lambda field: _defused(field[0], old_fields), text)


def _defused(field: str, old_fields: Container[str]) -> str:
    cell = field.replace('"', "")
    if field in old_fields or as_text(cell) == cell:
        return field
    return re.sub('^( *"?)', r"\1'", field)
