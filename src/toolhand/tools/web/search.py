"""Web search: ddgs with no key, or a service that the user chooses."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

lazy import ddgs
lazy from ddgs.exceptions import DDGSException

from toolhand.errors import ToolError, UsageError, require_extra
from toolhand.function.context import current
from toolhand.function.tool import Tool, tool
from toolhand.redact import redact
from toolhand.support.threads import in_thread
from toolhand.tools.web.service import ServiceError, fetch, recipient

_EXCERPT = 500


class _Service(NamedTuple):
    url: str
    size_field: str
    extra: Mapping[str, Any] = {}


_KEYED = {
    "tavily": _Service("https://api.tavily.com/search", "max_results"),
    "bocha": _Service("https://api.bochaai.com/v1/web-search", "count", {"summary": True}),
    "deepseek": _Service("https://api.deepseek.com/v1/tools/search", "count"),
}
_searches = tool(
    effect="read", sends=True, public=True, preview=lambda self: f"To: {self.recipient}"
)


class Search:
    """The search tool, on ddgs, searxng, tavily, bocha or deepseek. A key never chooses one."""

    def __init__(
        self,
        engine: str | None = None,
        *,
        url: str | None = None,
        api_key: str | None = None,
        max_results: int = 5,
        settings: Mapping[str, str] = os.environ,
    ) -> None:
        self.engine = (engine or settings.get("SEARCH_ENGINE") or "ddgs").strip().lower()
        self.max_results = max_results
        self._url = url or settings.get("SEARCH_URL", "")
        self._key = api_key or settings.get("SEARCH_API_KEY", "")
        if self.engine in _KEYED:
            # The provider's own key goes only to the provider.
            name = "SEARCH_API_KEY" if self._url else f"{self.engine.upper()}_API_KEY"
            self._key = (self._key or settings.get(name, "")).strip()
            if not self._key:
                raise UsageError(f"Searching with {self.engine} needs a key. Set {name}.")
        elif self.engine == "searxng" and not self._url:
            raise UsageError("Searching with searxng needs its address. Set SEARCH_URL.")
        elif self.engine not in ("ddgs", "searxng"):
            raise UsageError(f"The search engine must be ddgs, searxng, {', '.join(_KEYED)}.")

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        yield _searches(self.search_web)  # again, since a subclass may have replaced the method

    @property
    def recipient(self) -> str:
        if self.engine == "ddgs":
            return "the public search engines that ddgs asks"
        return recipient(self.engine, self._url or _KEYED[self.engine].url)

    @_searches
    @tool(returns="[{title, url, excerpt}]")
    async def search_web(self, query: str) -> list[dict[str, str]] | str:
        """Use when you need news or facts from the web that you do not know.

        Args:
            query: A few keywords.
        """
        if not query.strip():
            raise ToolError("The query is empty.")
        if self.engine == "ddgs":
            hits = await in_thread(lambda: self._ddgs(query))
        else:
            hits = await (self._searxng if self.engine == "searxng" else self._keyed)(query)
        is_whole = current().is_for_script
        length = None if is_whole else _EXCERPT
        found = [
            {
                "title": _first(hit, "title", "name"),
                "url": _first(hit, "url", "href"),
                "excerpt": _first(hit, "summary", "content", "body", "snippet")[:length],
            }
            for hit in hits[: self.max_results]
        ]
        return found if found or is_whole else "No results were found."

    def _ddgs(self, query: str) -> Any:
        require_extra("search", "ddgs", "Searching with no key")
        try:
            return ddgs.DDGS().text(query, max_results=self.max_results)
        except DDGSException as error:
            # ddgs says this of a refusal or a captcha too, and real engines seldom find nothing.
            if str(error).startswith("No results"):
                raise ToolError(
                    "The search engines sent nothing back, and may be blocking this machine. "
                    "That does not show that nothing exists. Try other words or try later, or "
                    "have the user set SEARCH_ENGINE to another service."
                ) from None
            raise ToolError(f"The search failed: {str(error)[:200]}") from error

    async def _searxng(self, query: str) -> Any:
        url = self._url.rstrip("/").removesuffix("/search") + "/search"
        try:
            reply = await fetch("SearXNG", url, params={"q": query, "format": "json"})
        except ServiceError as error:
            hint = " Add json to search.formats in its settings." if error.status == 403 else ""
            raise ToolError(f"{error}{hint}") from None
        if not reply.get("results") and (failed := reply.get("unresponsive_engines")):
            named = (": ".join(map(str, one)) if isinstance(one, list) else one for one in failed)
            raise ToolError(
                f"SearXNG's engines failed ({'; '.join(map(str, named))[:300]}). "
                "That does not show that nothing exists. Try again later."
            )
        return reply.get("results") or []

    async def _keyed(self, query: str) -> Any:
        service = _KEYED[self.engine]
        if self.engine == "deepseek" and len(query) > 128:
            raise ToolError("The query must be at most 128 characters.")
        body = {"query": query, service.size_field: self.max_results, **service.extra}
        reply = await fetch(self.engine, self._url or service.url, self._key, json=body)
        if self.engine != "bocha":
            return reply.get("results") or []
        if str(reply.get("code", 200)) != "200":
            said = f"bocha answered {reply['code']}: {reply.get('msg')}"
            raise ToolError(redact(said, [self._key]))
        return ((reply.get("data") or {}).get("webPages") or {}).get("value") or []


def _first(hit: Mapping[str, Any], *names: str) -> str:
    return str(next(filter(None, map(hit.get, names)), ""))
