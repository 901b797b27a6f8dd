"""Asks the model what it meant, when a reply's form leaves doubt. None of it enters the history."""

import re
import warnings
from dataclasses import replace
from functools import partial

from toolhand.messages import (
    Call,
    Delta,
    Discard,
    Emit,
    Reply,
    Request,
    ToolResults,
    Transcript,
    User,
)
from toolhand.model.protocol import Attempts, Replier
from toolhand.support.patterns import compile_on_use
from toolhand.wire.failure import Failure, Kind
from toolhand.wire.quirks import Quirk

MAX_PREAMBLE = 300  # characters
_MAX_QUOTED = 200  # characters of a call's arguments
_YES = compile_on_use(
    r"\W*(?:(?:the |my )?answer(?: is)?\W+)?(?:yes|是的?)[*_`\"']*(?:[.,!。，！\n]|\s*\Z)", re.I
)
_HEDGE = compile_on_use(r"\b(?:no|not|but|only|if|example)\b|n't|[不但只]", re.I)
_CARRY_ON = (
    "If you were about to call a tool, call it now. If you were about to answer, answer in full. "
    "If your last message was your whole answer, repeat it exactly."
)
# The question got no usable answer, though the endpoint works.
_UNANSWERED = {Kind.REFUSED, Kind.EMPTY, Kind.OUT_OF_TOKENS, Kind.OVERFLOW, Kind.BAD_SAMPLE}


class Clarifying:
    """Settles doubtful calls and missing ones. Its asides go through `aside`."""

    def __init__(self, inner: Replier, aside: Replier) -> None:
        self._inner, self._aside = inner, aside
        self._has_called_natively = False

    async def reply(self, request: Request, attempts: Attempts, emit: Emit | None) -> Reply:
        reply = await self._settled(request, attempts, emit)
        if attempts.lacks_call or _announces_a_call(reply, request):
            return await self._after_preamble(reply, request, attempts, emit)
        return reply

    async def _settled(self, request: Request, attempts: Attempts, emit: Emit | None) -> Reply:
        """A reply whose calls are all meant."""
        if Quirk.PROMPTED in attempts.quirks:
            attempts.has_called_natively = bool
        else:
            attempts.has_called_natively = partial(self._calls_natively, request)
        reply = await self._inner.reply(request, attempts, emit)
        if not self._has_called_natively:
            self._has_called_natively = any(not call.dialect for call in reply.calls)
        if not (doubt := attempts.doubt):
            return reply
        is_meant = await self._agrees(_whether_to_run(doubt.calls), request, reply, attempts)
        settled = doubt.settle(is_meant)
        settled.model = reply.model
        return settled

    def _calls_natively(self, request: Request) -> bool:
        return self._has_called_natively or _has_native_call(request)

    async def _after_preamble(
        self, preamble: Reply, request: Request, attempts: Attempts, emit: Emit | None
    ) -> Reply:
        """Ask once for the call that a reply led up to. The same reply again is the answer."""
        was_reported = attempts.lacks_call
        deltas: list[Delta] = []
        try:
            again = _continued(request, preamble, _CARRY_ON)
            reply = await self._settled(again, attempts, deltas.append if emit else None)
        except Failure as failure:
            if was_reported or failure.kind not in _UNANSWERED:
                raise
            return preamble
        # Some servers report a call with every answer.
        question = "Was your last message your whole, final answer?"
        if attempts.lacks_call and not await self._agrees(question, request, reply, attempts):
            raise Failure("The server twice reported a call, and sent none", Kind.REFUSED)
        if not reply.calls and reply.text.strip() == preamble.text.strip():
            return preamble
        if emit:
            for delta in Discard("that was only a preamble", was_preamble=True), *deltas:
                emit(delta)
        return reply

    async def _agrees(
        self, question: str, request: Request, reply: Reply, attempts: Attempts
    ) -> bool:
        """Whether the model answers a question about its reply with a clear yes."""
        aside = _continued(request, reply, f"{question} Answer Yes or No.")
        settings = {k: v for k, v in request.settings.items() if k != "response_format"}
        # With tools in the prompt, "none" would take them out, and the server's cache with them.
        choice = "auto" if Quirk.PROMPTED in attempts.quirks else "none"
        aside = replace(aside, settings=settings, schema=None, choice=choice)
        try:
            answer = await self._aside.reply(aside, Attempts(attempts.quirks, attempts.spent), None)
        except Failure as failure:
            if failure.kind not in _UNANSWERED:
                raise
            said = f"The model could not be asked what it meant ({failure.kind.name.lower()})"
            warnings.warn(f"{said}, so no call in its reply was run.", stacklevel=2)
            return False
        return bool(_YES.match(answer.text)) and not _HEDGE.search(answer.text)


def _whether_to_run(calls: list[Call]) -> str:
    listed = ", ".join(f"{call.name} {call.arguments[:_MAX_QUOTED]}" for call in calls[:8])
    these, them = ("these calls", "any of them") if calls[1:] else ("this call", "it")
    return (
        f"Your last message has {these} in its text: {listed}\n"
        f"If you were only showing, quoting or offering {them}, the answer is No. "
        f"Do you want {'them all' if calls[1:] else 'it'} to be run now?"
    )


def _continued(request: Request, reply: Reply, words: str) -> Request:
    """A request that extends this one with the reply's text and a message of ours."""
    said = Reply(reply.text, [], reply.reasoning, {} if reply.calls else reply.echo, reply.model)
    messages = [*request.transcript.messages, said, User(words, automatic=True)]
    return replace(request, transcript=Transcript(messages), postscript="")


def _has_native_call(request: Request) -> bool:
    """Whether a model has made one in this conversation. Imported replies name no model."""
    replies = (m for m in request.transcript.messages if isinstance(m, Reply) and m.model)
    return any(not call.dialect for reply in replies for call in reply.calls)


def _announces_a_call(reply: Reply, request: Request) -> bool:
    """Whether a model in the middle of its work has stopped after a short line and a colon."""
    if reply.calls or reply.cut or request.choice == "none" or len(reply.text) > MAX_PREAMBLE:
        return False
    text = reply.text.strip()
    if not text.endswith((":", "：")):
        return False
    last = request.transcript.messages[-1]
    if not isinstance(last, ToolResults):
        return False
    # The colon may belong to a value, as in "The drive is C:".
    word = text.split()[-1]
    sources = [request.transcript.prompt_before(), *(result for _, result in last.pairs)]
    return not (re.fullmatch("[A-Z]:", word) or any(word in source for source in sources))
