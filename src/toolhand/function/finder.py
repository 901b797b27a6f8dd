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
_FOUND = 5
_TERM = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\x00-\x7f]+")


def finder(tools: Mapping[str, Tool[..., Any]]) -> Tool[..., Any]:
    @functools.cache
    def index() -> dict[str, dict[str, float]]:
        weights: dict[str, dict[str, float]] = defaultdict(dict)
        for name, tool in tools.items():
            terms = Counter(
                _terms(
                    f"{name} {name} {tool.description} {' '.join(tool.parameters['properties'])}"
                )
            )
            for term, count in terms.items():
                weights[term][name] = count / (count + 0.5 + terms.total() / 40)
        return weights

    def find_tools(query: str) -> str:
        scores: dict[str, float] = defaultdict(float)
        for term in dict.fromkeys(_terms(query)):
            having = index().get(term, {})
            for name, weight in having.items():
                scores[name] += weight * math.log(1 + len(tools) / len(having))
        best = sorted(scores, key=lambda name: (name != query.strip(), -scores[name]))[:_FOUND]
        lines = (f"{safe_name(n)}: {' '.join(tools[n].description.split())[:150]}" for n in best)
        return "\n".join(lines) or "No tool matches. Try other words, in English and in Chinese."

    description = (
        f"Use first whenever you need a tool that you do not have: searches {len(tools)} tools, "
        "and lets you call those it finds. Give keywords in both English and Chinese."
    )
    # It holds every tool, but calls none.
    return Tool(find_tools, description=description, effect="read", needs_approval=False)


def _terms(text: str) -> list[str]:
    """Stems of English words. Chinese has no spaces, so its pairs of characters are used."""
    terms = []
    for word in _TERM.findall(text):
        if word.isascii():
            terms.append(re.sub(r"(?<=...)(?:ing|ed|es|e|s)$", "", word.lower()))
        else:
            terms += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
    return terms
