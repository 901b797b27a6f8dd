"""A tool that finds tools, for when there are too many to send every schema."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from toolhand.function.tool import Tool
from toolhand.messages.names import safe_name

MAX_OFFERED = 128
_FOUND, _MAX_KEPT = 5, 30
_TERM = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\x00-\x7f]+")


class Finder:
    def __init__(self, tools: Mapping[str, Tool[..., Any]]) -> None:
        self._tools, self._search = tools, functools.lru_cache(1024)(self._rank)
        description = (
            f"Use first whenever you need a tool that you do not have: searches {len(tools)} tools,"
            " and lets you call those it finds. Give keywords in both English and Chinese."
        )
        # It holds every tool, but calls none.
        self.tool = Tool(
            self.find_tools,
            description=description,
            effect="read",
            needs_approval=False,
            sends=False,
            public=True,
        )

    def find_tools(self, query: str) -> str:
        lines = (
            f"{safe_name(name)}: {' '.join(self._tools[name].description.split())[:150]}"
            for name in self._search(query)
        )
        return "\n".join(lines) or "No tool matches. Try other words, in English and in Chinese."

    def found_by(self, queries: list[str]) -> list[str]:
        """The names of the tools that these searches found most recently."""
        return [name for query in queries for name in self._search(query)][-_MAX_KEPT:]

    def _rank(self, query: str) -> list[str]:
        scores: dict[str, float] = defaultdict(float)
        for term in dict.fromkeys(_terms(query)):
            having = self._index.get(term, {})
            for name, weight in having.items():
                scores[name] += weight * math.log(1 + len(self._tools) / len(having))
        return sorted(scores, key=lambda name: (name != query.strip(), -scores[name]))[:_FOUND]

    @functools.cached_property
    def _index(self) -> dict[str, dict[str, float]]:
        weights: dict[str, dict[str, float]] = defaultdict(dict)
        for name, tool in self._tools.items():
            parameters = " ".join(tool.parameters["properties"])
            terms = Counter(_terms(f"{name} {name} {tool.description} {parameters}"))
            for term, count in terms.items():
                weights[term][name] = count / (count + 0.5 + terms.total() / 40)
        return weights


def _terms(text: str) -> list[str]:
    """Stems of English words. Chinese has no spaces, so its pairs of characters are used."""
    terms = []
    for word in _TERM.findall(text):
        if word.isascii():
            terms.append(re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word.lower()))
        else:
            terms += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
    return terms
