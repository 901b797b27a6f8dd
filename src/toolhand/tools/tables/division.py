"""Warns of SQLite's division, which drops the remainder of two integers."""

import re
from collections.abc import Collection
from itertools import pairwise

from toolhand.tools.tables.columns import Column

_NOTE = "[In SQLite an integer / an integer drops the remainder: 5 / 2 is 2. Write a * 1.0 / b.]"
_TOKEN = re.compile(
    r"""--.*|/\*(?s:.*?)(?:\*/|\z)|('[^']*'|"[^"]*"|`[^`]*`|\[[^\[\]]*\]|\d*\.\d+|\w+|\S)"""
)
_DECIMAL = re.compile(r"\d*\.\d+")


def division_notes(sql: str, columns: Collection[Column]) -> list[str]:
    """A note, unless each division has a decimal or a REAL column right beside it."""
    tokens = [token.strip('"`[]').lower() for token in _TOKEN.findall(sql) if token]
    real = {column.name.lower() for column in columns if column.kind == "REAL"}
    real -= {column.name.lower() for column in columns if column.kind != "REAL"}
    real -= {alias for word, alias in pairwise(tokens) if word == "as"}
    for left, token, right in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token == "/" and not any(t in real or _DECIMAL.fullmatch(t) for t in (left, right)):
            return [_NOTE]
    return []
