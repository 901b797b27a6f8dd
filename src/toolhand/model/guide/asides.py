"""Short questions to a small model, outside the conversation."""

import re
from collections.abc import Awaitable, Callable

from toolhand.messages import Message, Offer, Reply, Request, Transcript
from toolhand.model.guide import prompts
from toolhand.model.guide.evidence import Evidence
from toolhand.wire.encoding import Json
from toolhand.wire.failure import Failure, Kind

GREEDY = {"temperature": 0}
_LONGEST = 600  # characters of a request that are translated or, from its end, checked
_MOST_KEPT = 1000  # translations
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u03ff]")  # Greek is mostly mathematics


class Asides:
    def __init__(
        self,
        ask: Callable[[Request], Awaitable[Reply]],
        request: Request,
        evidence: Evidence,
        translations: dict[str, str],
    ) -> None:
        self._ask, self._evidence, self._translations = ask, evidence, translations
        self._functions = {f["name"]: f for f in request.offer.functions}
        self._reads, self._text = request.reads, evidence.prompt.text
        evidence.add(translations.get(self._text, ""))

    async def fits(self, tool: str) -> bool:
        """Ask whether the tool fits the request. With no verdict at all, only a read passes."""
        request = (await self.translate() or self._text)[-_LONGEST:]
        asked = prompts.fitting(self._functions.get(tool, {"name": tool}), request)
        verdict = await self._answer(asked, prompts.FITTING, 1)
        return not verdict.lower().startswith("no") if verdict else tool in self._reads

    async def translate(self) -> str:
        """The request in English, in which small models judge best. Empty if it needs none."""
        text, known = self._text, self._translations
        if text not in known and len(text) <= _LONGEST and _NOT_LATIN.search(text):
            if len(known) >= _MOST_KEPT:
                del known[next(iter(known))]
            asked, tokens = prompts.translating(text), 20 + 2 * len(text)
            known[text] = (await self._answer(asked, "", tokens, {"type": "string"})).strip('"')
            self._evidence.add(known[text])
        return known.get(text, "")

    async def _answer(
        self, messages: list[Message], system: str, tokens: int, schema: Json | None = None
    ) -> str:
        """The model's answer, which may be empty."""
        settings = GREEDY | {"max_tokens": tokens}
        request = Request(Transcript(messages), Offer([]), system, "none", settings, schema=schema)
        try:
            return (await self._ask(request)).text.strip()
        except Failure as failure:
            if failure.kind not in (Kind.EMPTY, Kind.OUT_OF_TOKENS):
                raise
            return ""
