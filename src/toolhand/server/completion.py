"""Writes a run as an OpenAI chat completion, whole or streamed."""

import os
import time
from collections.abc import Callable
from contextlib import aclosing

import msgspec
from aiohttp import web

from toolhand import Agent, Discard, EndpointError, Reasoning, Result, Session, Text, ToolFinished
from toolhand.errors import ToolhandError
from toolhand.server.guard import as_error, json_response
from toolhand.wire.encoding import Json

# Turns a result into the assistant's message, and any fields to set beside `choices`.
Conclude = Callable[[Result], tuple[Json, Json]]


async def respond(
    request: web.Request,
    body: Json,
    agent: Agent,
    session: Session,
    options: Json,
    conclude: Conclude,
) -> web.StreamResponse:
    head = {"id": f"chatcmpl-{os.urandom(12).hex()}", "created": int(time.time())}
    head["model"] = agent.model.name
    if not body.get("stream"):
        result = await agent.arun(session=session, **options)
        message, extra = conclude(result)
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(result, message)}
        whole = {"object": "chat.completion", "choices": [choice], "usage": _usage(result)}
        return json_response(head | whole | extra)
    stream = _Stream(request, head | {"object": "chat.completion.chunk"})
    try:
        async with aclosing(agent.astream(session=session, **options)) as events:
            async for event in events:
                if isinstance(event, Result):
                    asked = body.get("stream_options")
                    with_usage = isinstance(asked, dict) and asked.get("include_usage")
                    await stream.end(event, *conclude(event), with_usage)
                elif isinstance(event, Text | Reasoning | Discard | ToolFinished):
                    await stream.show(event)
    except ToolhandError as error:
        if not stream.response.prepared:
            raise
        await stream.write(as_error(error)[1])
    except ConnectionError:
        pass  # the client has left, and leaving the stream has closed the upstream request
    return stream.response


class _Stream:
    """A streamed response. It cannot take text back, so a retry must repeat what was sent."""

    def __init__(self, request: web.Request, head: Json) -> None:
        self.response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        self._request, self._head = request, head
        self._sent: list[str] = []
        self._owed = self._gap = ""  # text that a retry must repeat; space before a new reply
        self._has_diverged = False

    async def show(self, event: Text | Reasoning | Discard | ToolFinished) -> None:
        if isinstance(event, Reasoning):
            await self._send({"reasoning_content": event.text})
        elif isinstance(event, Text):
            repeated, new = event.text[: len(self._owed)], event.text[len(self._owed) :]
            self._has_diverged = self._has_diverged or not self._owed.startswith(repeated)
            self._owed = self._owed[len(repeated) :]
            if new and not self._has_diverged:
                self._sent.append(new)
                await self._send({"content": self._gap + new})
                self._gap = ""
        elif isinstance(event, Discard) and not (event.was_reasoning or event.was_preamble):
            self._owed, self._has_diverged = "".join(self._sent), False
        else:
            self._gap = "\n\n" if self._sent else self._gap
            self._sent, self._owed, self._has_diverged = [], "", False

    async def end(self, result: Result, message: Json, extra: Json, with_usage: object) -> None:
        if result.status == "done" and (self._has_diverged or self._owed.strip()):
            raise EndpointError("The reply broke off, and its retry began differently. Ask again.")
        if calls := message.get("tool_calls"):
            await self._send({"tool_calls": [{"index": n, **call} for n, call in enumerate(calls)]})
        elif result.status == "paused" or not result.usage.requests:
            await self._send(
                {"content": ("\n\n" if self._sent else self._gap) + message["content"]}
            )
        await self._send({}, _finish_reason(result, message), extra)
        if with_usage:
            await self.write(self._head | {"choices": [], "usage": _usage(result)})
        await self.response.write(b"data: [DONE]\n\n")

    async def _send(
        self, delta: Json, finish: str | None = None, extra: Json | None = None
    ) -> None:
        delta = delta if self.response.prepared else {"role": "assistant", **delta}
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        await self.write(self._head | {"choices": [choice]} | (extra or {}))

    async def write(self, chunk: Json) -> None:
        if not self.response.prepared:  # late, so that an early failure has its own status
            await self.response.prepare(self._request)
        await self.response.write(b"data: %s\n\n" % msgspec.json.encode(chunk))


def list_model(name: str) -> web.Response:
    entry = {"id": name, "object": "model", "created": 0, "owned_by": "toolhand"}
    return json_response({"object": "list", "data": [entry]})


def _finish_reason(result: Result, message: Json) -> str:
    return "tool_calls" if message.get("tool_calls") else "length" if result.cut else "stop"


def _usage(result: Result) -> Json:
    usage = result.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_hit_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
