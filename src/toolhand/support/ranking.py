"""Ranks tools by the words that they share with a query, in English and Chinese."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

_TERM = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\x00-\x7f]+")


class Ranking:
    """An index of tools, given as OpenAI `function` dicts by name."""

    def __init__(self, functions: Mapping[str, Mapping[str, Any]]) -> None:
        self._count = len(functions)
        self._weights: dict[str, dict[str, float]] = defaultdict(dict)
        for name, function in functions.items():
            parameters = " ".join((function.get("parameters") or {}).get("properties") or ())
            found = Counter(terms(f"{name} {name} {function.get('description', '')} {parameters}"))
            for term, count in found.items():
                self._weights[term][name] = count / (count + 0.5 + found.total() / 40)

    def scores(self, query: Iterable[str]) -> dict[str, float]:
        """A score for each tool that has any of these terms."""
        scores: dict[str, float] = defaultdict(float)
        for term in dict.fromkeys(query):
            having = self._weights.get(term, {})
            for name, weight in having.items():
                scores[name] += weight * math.log(1 + self._count / len(having))
        return dict(scores)


def terms(text: str) -> list[str]:
    """Stems of English words. Chinese has no spaces, so its pairs of characters are used."""
    found = []
    for word in _TERM.findall(text):
        if word.isascii():
            found.append(re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word.lower()))
        else:
            found += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
    return found
