"""Whether a small model's English version of a request can be trusted with its names."""

import re
from itertools import pairwise

lazy from pypinyin import lazy_pinyin

_LATIN_NAME = re.compile(r"[a-z][\w.]*\w", re.A)
_CAPITALISED = re.compile(r"(?<=\s)[A-Z][a-z]+")
_SYLLABLES = re.compile(r"(?:(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])[aeiou]{1,3}(?:ng?)?){2,3}")
_SOUNDS_CHINESE = re.compile("ng|zh|x|q")  # "China" and "Canada" are made of syllables too


def keeps_names(translation: str, request: str) -> bool:
    """Whether no name was lost, and none exchanged. A model writes Shanghai for 深圳."""
    english = translation.lower()
    if not all(name in english for name in _LATIN_NAME.findall(request.lower())):
        return False
    names = map(str.lower, _CAPITALISED.findall(translation))
    chinese = [n for n in names if _SYLLABLES.fullmatch(n) and _SOUNDS_CHINESE.search(n)]
    sounds = "".join(lazy_pinyin(request, errors="ignore")) if chinese else ""
    return not sounds or all(name in sounds or name in request.lower() for name in chinese)


def spelt_in_pinyin(request: str) -> str:
    """Each pair of neighbouring syllables as a word, which is how most names are written."""
    return " ".join(map("".join, pairwise(lazy_pinyin(request, errors="ignore"))))
