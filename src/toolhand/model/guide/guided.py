"""Helps a model whose tools are in its prompt: in steps if it is small, and when it is stuck."""

from collections.abc import Awaitable
from dataclasses import replace

from toolhand.messages import Discard, Emit, Offer, Reply, Request, last_prompt
from toolhand.messages.names import RUN_SCRIPT
from toolhand.model.protocol import Attempts, Capabilities, Replier
from toolhand.wire.encoding import cached_tools
from toolhand.wire.images import as_seen, latest_image
from toolhand.wire.quirks import Quirk
lazy from toolhand.model.guide import answering
lazy from toolhand.model.guide.evidence import Evidence, is_stuck
lazy from toolhand.model.guide.steps import GuidedReply
lazy from toolhand.wire.found import declared_in_full

SMALL = 4.5  # billions of parameters


class Guided:
    def __init__(self, inner: Replier, server: Capabilities, is_small: bool | None) -> None:
        self._inner, self._server, self._is_small = inner, server, is_small
        self._translations: dict[str, str] = {}  # of the latest prompts, into English

    def reply(self, request: Request, attempts: Attempts, emit: Emit | None) -> Awaitable[Reply]:
        if Quirk.PROMPTED not in attempts.quirks or not request.offer.functions:
            return self._inner.reply(request, attempts, emit)
        return self._helped(request, attempts, emit)

    async def _helped(self, request: Request, attempts: Attempts, emit: Emit | None) -> Reply:
        request = as_seen(request, attempts.quirks)
        if latest_image(request.transcript) is not None:  # this help carries only text
            return await self._inner.reply(request, attempts, emit)
        if await self._needs_steps(request):
            request = _without_scripts(declared_in_full(request))
            if not request.offer.functions:
                return await self._inner.reply(request, attempts, emit)
            reply = await GuidedReply(self._inner, attempts, request, self._translations).make(emit)
        else:
            reply = await self._inner.reply(request, attempts, emit)
        if request.answer_tool or not is_stuck(reply, request):
            return reply
        if attempts.relayed and reply.calls and not self._is_small:  # it may be polling
            return reply
        if emit:
            emit(Discard("that was no answer"))
        evidence = Evidence(request)
        again = answering.in_words(request, evidence, evidence.useful_results())
        return await self._inner.reply(replace(again, choice="none"), attempts, emit)

    async def _needs_steps(self, request: Request) -> bool:
        position, prompt = last_prompt(request.transcript.messages)
        if request.choice == "none" or position < 0 or prompt.parts:  # steps carry only text
            return False
        if self._is_small is None:
            self._is_small = 0 < (await self._server.size() or 0) <= SMALL
        return self._is_small


def _without_scripts(request: Request) -> Request:
    """A model that needs steps for one call cannot write a program of them."""
    if not request.has_scripts or request.choice == RUN_SCRIPT:
        return request
    others = [one for one in request.offer.functions if one["name"] != RUN_SCRIPT]
    return replace(request, offer=cached_tools(request, __name__, lambda: Offer(others)))
