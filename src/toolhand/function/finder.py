"""A tool that finds tools, for when there are too many to send every schema."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from toolhand.function.tool import Tool
from toolhand.messages.names import CALL_FOUND, FIND_TOOLS
from toolhand.support.lenient import dumps
lazy from toolhand.support.ranking import Ranking
lazy from toolhand.wire.prompted import signature

type _More = Callable[[Tool[..., Any]], str]

_MAX_OFFERED, _MAX_BYTES = 128, 80_000
_FOUND, _MAX_KEPT = 5, 30
# It says nothing of the tools, so a request's prefix outlasts a change in them.
_DESCRIPTION = (
    "Use first whenever you need a tool that you do not have: searches many more tools, "
    "and lets you call those it finds. Give keywords in both English and Chinese."
)
# It never runs: wire/found.py takes out the call that it carries.
CARRIER: dict[str, Any] = {
    "name": CALL_FOUND,
    "description": f"Use to call any tool that {FIND_TOOLS} has returned.",
    "parameters": {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "arguments": {
                "type": "object",
                "description": "As that tool's parameters require",
                "additionalProperties": True,
            },
        },
        "required": ["name", "arguments"],
    },
}


def are_too_many(tools: Mapping[str, Tool[..., Any]]) -> bool:
    """Whether a search is better than sending every schema."""
    if len(tools) <= 2 * _FOUND:  # however large they are, two searches would send them all
        return False
    specs = [one.spec for one in tools.values()]
    return len(specs) > _MAX_OFFERED or len(dumps(specs).encode()) > _MAX_BYTES


class Finder:
    def __init__(self, tools: Mapping[str, Tool[..., Any]], more: _More = lambda _: "") -> None:
        """`more` gives anything else that a result should say of a tool."""
        self._more = more
        self._tools, self._search = tools, functools.lru_cache(1024)(self._rank)
        # It holds every tool, but calls none.
        self.tool = Tool(
            self.find_tools,
            description=_DESCRIPTION,
            effect="read",
            needs_approval=False,
            sends=False,
            public=True,
        )

    def find_tools(self, query: str) -> str:
        """The best matches, with all that is needed to call them."""
        found = (self._tools[name] for name in self._search(query))
        lines = (f"{signature(one.spec)}\n{self._more(one)}".rstrip() for one in found)
        return "\n".join(lines) or "No tool matches. Try other words, in English and in Chinese."

    def found_by(self, queries: list[str]) -> list[str]:
        """The names of the tools that these searches found most recently."""
        return [name for query in queries for name in self._search(query)][-_MAX_KEPT:]

    def _rank(self, query: str) -> list[str]:
        return self._ranking.best(query, _FOUND)

    @functools.cached_property
    def _ranking(self) -> Ranking:
        return Ranking({name: one.spec for name, one in self._tools.items()})
