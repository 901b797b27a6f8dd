"""Gives a run to a client in its own API, whole or streamed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import NamedTuple

from aiohttp import web

from toolhand import Agent, Discard, EndpointError, Reasoning, Result, Session, Text, ToolFinished
from toolhand.agent.host import Host
from toolhand.agent.instructions import Instructions
from toolhand.agent.place import Place
from toolhand.agent.turn import TurnTaker
from toolhand.messages.usage import Usage
from toolhand.server.guard import Aftermath, as_problem, json_response
from toolhand.wire.encoding import Json
from toolhand.wire.relayed import BlockEnd
from toolhand.wire.serving import Answer, Outcome

KEEP_ALIVE = 10.0  # seconds of silence in a stream
_STREAM_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
_STREAM_HEADERS |= {"X-Accel-Buffering": "no"}  # or nginx would hold the events back


class Conclusion(NamedTuple):
    outcome: Outcome
    remember: Callable[[str], None]  # is told the whole text that the client has been given


class Run(NamedTuple):
    agent: Agent
    session: Session
    options: Json
    conclude: Callable[[Result], Awaitable[Conclusion]]
    aftermath: Callable[[], str] = str  # what a client must be told if the run fails


async def respond(request: web.Request, answer: Answer, run: Run) -> web.StreamResponse:
    if not answer.request.get("stream"):
        try:
            with _explaining(run):
                result = await run.agent.arun(session=run.session, **run.options)
                outcome, remember = await run.conclude(result)
        except EndpointError as error:
            if not error.is_filtered:
                raise
            return json_response(answer.whole(_filtered(run)))
        remember(outcome.text)
        answer.take_upstream_id()
        return json_response(answer.whole(outcome))
    stream = _Stream(request, answer)
    keeping_alive = asyncio.create_task(stream.keep_alive())
    try:
        with _explaining(run):
            await stream.follow(run, on_end=keeping_alive.cancel)
    except ConnectionError:
        pass  # the client has left, and leaving the stream has closed the upstream request
    except Exception as error:
        if isinstance(error, EndpointError) and error.is_filtered:
            await stream.write(answer.end, _filtered(run))
        elif stream.response.prepared:
            await stream.write(answer.failed, as_problem(error))
        else:
            raise
    finally:
        keeping_alive.cancel()
    return stream.response


@contextmanager
def _explaining(run: Run) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, ConnectionError) and (words := run.aftermath()):
            raise Aftermath(words) from error
        raise


def _filtered(run: Run) -> Outcome:
    """The end of a run whose reply the provider has stopped."""
    return Outcome("", "", [], False, Usage(run.session.state.usage), {}, refusal="")


async def count_tokens(agent: Agent, session: Session, instructions: Instructions) -> web.Response:
    """Answer with an estimate of the tokens in the session's next request."""
    turns = TurnTaker(Place(agent.setup.override({"instructions": instructions}), session, Host()))
    await turns.settle_instructions()
    return json_response({"input_tokens": round(agent.model.estimate(turns.request()))})


class _Stream:
    """A streamed response. It cannot take text back, so a retry must repeat what was sent."""

    def __init__(self, request: web.Request, answer: Answer) -> None:
        self.response = web.StreamResponse(headers=_STREAM_HEADERS)
        self._request, self._answer = request, answer
        self._said: list[str] = []  # all the text
        self._sent: list[str] = []  # that of the latest reply
        self._owed = self._gap = ""  # text that a retry must repeat; space before a new reply
        self._has_diverged = False
        self._last_write, self._writing = time.monotonic(), asyncio.Lock()

    async def follow(self, run: Run, on_end: Callable[[], object]) -> None:
        async with aclosing(run.agent.astream(session=run.session, **run.options)) as events:
            async for event in events:
                if isinstance(event, Result):
                    conclusion = await run.conclude(event)
                    on_end()
                    await self.end(event, conclusion)
                elif isinstance(event, Text | Reasoning | Discard | ToolFinished):
                    await self.show(event)

    async def show(self, event: Text | Reasoning | Discard | ToolFinished) -> None:
        if isinstance(event, BlockEnd):
            await self.write(self._answer.block_end, event.block)
        elif isinstance(event, Reasoning):
            await self.write(self._answer.reasoning, event.text)
        elif isinstance(event, Text):
            repeated, new = event.text[: len(self._owed)], event.text[len(self._owed) :]
            self._has_diverged = self._has_diverged or not self._owed.startswith(repeated)
            self._owed = self._owed[len(repeated) :]
            if new and not self._has_diverged:
                self._sent.append(new)
                await self._say(new)
        elif isinstance(event, Discard) and not (event.was_reasoning or event.was_preamble):
            self._owed, self._has_diverged = "".join(self._sent), False
        else:
            self._next_reply()

    async def end(self, result: Result, conclusion: Conclusion) -> None:
        outcome, remember = conclusion
        if result.status == "done" and (self._has_diverged or self._owed.strip()):
            raise EndpointError("The reply broke off, and its retry began differently. Ask again.")
        if not outcome.calls and (result.status == "paused" or not result.usage.requests):
            self._next_reply()
            await self._say(outcome.text)  # no model has streamed this
        remember("".join(self._said))
        await self.write(self._answer.end, outcome)

    async def keep_alive(self) -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(self._last_write + KEEP_ALIVE - time.monotonic())
                if time.monotonic() >= self._last_write + KEEP_ALIVE:
                    await self.write(self._answer.keep_alive)

    async def write[*Ts](self, events: Callable[[*Ts], bytes], *arguments: *Ts) -> None:
        async with self._writing:
            if not self.response.prepared:  # late, so that an early failure has its own status
                self._answer.take_upstream_id()
                await self.response.prepare(self._request)
            self._last_write = time.monotonic()
            await self.response.write(events(*arguments))

    async def _say(self, text: str) -> None:
        text, self._gap = self._gap + text, ""
        self._said.append(text)
        await self.write(self._answer.text, text)

    def _next_reply(self) -> None:
        self._gap = "\n\n" if self._sent else self._gap
        self._sent, self._owed, self._has_diverged = [], "", False
