"""Finds the conversations that hold some words."""

import unicodedata
from collections.abc import Iterable
from itertools import groupby

from toolhand import UsageError
from toolhand.cli.display.terminal import brief

_BEFORE, _EXCERPT = 12, 60  # characters


def find(query: str, said: Iterable[tuple[str, str]]) -> dict[str, str]:
    """An excerpt from each session that holds every word. Chinese is matched anywhere."""
    if not (words := _plain(query).lower().split()):
        raise UsageError("Give --search some words to look for.")
    found = {}
    for name, texts in groupby(said, lambda row: row[0]):
        missing, excerpt = set(words), ""
        for _, text in texts:
            lowered = _plain(text).lower()
            missing = {word for word in missing if word not in lowered}
            if not excerpt and words[0] in lowered:
                excerpt = _around(text, words[0])
            if not missing:
                found[name] = excerpt
                break
    return found


def _around(text: str, word: str) -> str:
    if word not in text.lower():
        text = _plain(text)
    start = max(0, text.lower().find(word) - _BEFORE)
    return ("…" if start else "") + brief(text[start:], _EXCERPT)


def _plain(text: str) -> str:
    """The text with full-width letters and digits as ordinary ones."""
    return unicodedata.normalize("NFKC", text)
