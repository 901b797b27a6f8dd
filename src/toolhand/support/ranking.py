"""Ranks tools by the words that they share with a query, in English and Chinese. It is BM25F."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from toolhand.support.json_schema import Schema, map_children

_TERM = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\x00-\x7f]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s)$")
# These figures were chosen with benchmarks/finding.py.
_FIELD_WEIGHTS = {"name": 1.5, "description": 1, "parameters": 1, "notes": 0.7, "choices": 1}
_SATURATION, _LENGTH_EFFECT = 1.2, 0.6  # BM25's k1 and b
_LOOSE_WEIGHT, _LOOSE_LETTERS = 0.5, 5
_FILLER = (
    "a about all also am an and any are as at be been but by can could d do does for from had has "
    "have help how i if in into is it its just know let like ll m me my need of on or our please "
    "s should so some t tell than that the their them then there these they this to us want was "
    "we were what when where which who will with would you your"
)


class Ranking:
    """An index of tools, given as OpenAI `function` dicts by name."""

    def __init__(self, functions: Mapping[str, Mapping[str, Any]]) -> None:
        self._count = len(functions)
        texts = {name: _texts(name, function) for name, function in functions.items()}
        frequencies: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for field, weight in _FIELD_WEIGHTS.items():
            keys = {name: Counter(_keys(terms(" ".join(texts[name][field])))) for name in texts}
            lengths = [found.total() for found in keys.values() if found]
            usual = sum(lengths) / max(1, len(lengths))
            for name, found in keys.items():
                if found:
                    dilution = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * found.total() / usual
                    for key, count in found.items():
                        frequencies[key][name] += weight * count / dilution
        self._frequencies = dict(frequencies)

    def best(self, query: str, count: int) -> list[str]:
        """The names of the tools that match best. A query that is a name has that tool first."""
        scores = self.scores(terms(query))
        return sorted(scores, key=lambda name: (name != query.strip(), -scores[name]))[:count]

    def scores(self, query: Iterable[str]) -> dict[str, float]:
        """A score for each tool that has any of these terms, or one like it."""
        scores: dict[str, float] = defaultdict(float)
        for key in dict.fromkeys(_keys(query)):
            having = self._frequencies.get(key, {})
            rarity = math.log(1 + (self._count - len(having) + 0.5) / (len(having) + 0.5))
            worth = rarity * (_LOOSE_WEIGHT if key.endswith("*") else 1)
            for name, frequency in having.items():
                scores[name] += worth * frequency / (frequency + _SATURATION)
        return dict(scores)


def terms(text: str) -> list[str]:
    """Stems of English words. Chinese has no spaces, so its pairs of characters are used."""
    found = []
    for word in _TERM.findall(text):
        if word.isascii():
            found.append(_stem(word))
        else:
            found += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
    return found


@lru_cache(8192)
def _stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


_FILLER_TERMS = frozenset(terms(_FILLER))


def _keys(found: Iterable[str]) -> Iterator[str]:
    """Each term, and its loose forms, by which "translate" meets "translation" and 退钱 退款."""
    for term in found:
        if term in _FILLER_TERMS:
            continue
        yield term
        if not term.isascii():
            yield from (f"{character}*" for character in term)
        elif not term.isdigit():
            yield f"{term[:_LOOSE_LETTERS]}*"


def _texts(name: str, function: Mapping[str, Any]) -> dict[str, list[str]]:
    """A tool's words by field, with those of its parameters at any depth."""
    texts: dict[str, list[str]] = {field: [] for field in _FIELD_WEIGHTS}
    texts["name"], texts["description"] = [name], [function.get("description") or ""]

    def gather(schema: Schema) -> Schema:
        texts["parameters"] += schema.get("properties") or ()
        texts["notes"].append(str(schema.get("description", "")))
        texts["choices"] += map(str, schema.get("enum") or ())
        return map_children(schema, gather)

    gather(function.get("parameters") or {})
    return texts
