"""The transport for a model that runs in this process, on mistral.rs."""

import asyncio
import json
import math
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import mistralrs

from toolhand.errors import UsageError, require_extra
from toolhand.model.engine import memory, weights
from toolhand.model.protocol import Capabilities, Receive
from toolhand.support.threads import in_thread
from toolhand.wire.encoding import Json
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirk

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_DEFAULTS = {"temperature": 0, "max_tokens": 2048, "enable_thinking": False}
_SETTINGS = {*_DEFAULTS, "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "stop"}
_SETTINGS |= {"messages", "tools", "tool_choice", "response_format"}
# As models were trained to write JSON. Free spacing wastes tokens.
_ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

MAX_CACHE = 1.5 * 2**30  # bytes
_LOOP, _LONGEST_LOOP = 20, 40  # repeats of so many characters
_TOKEN_BYTES = 2  # few, so that an estimate is not too low
_CACHE_STEP = 512  # tokens; the engine allocates so many at a time


@dataclass
class _Engine:
    """A loaded model. It is replaced when full, since mistral.rs never evicts on a CPU."""

    runner: Any
    token_size: int
    shows_calls: bool  # some templates list the tools, but leave out the calls that were made
    cached: int = 0  # bytes

    def count(self, tokens: int) -> None:
        self.cached += math.ceil(tokens / _CACHE_STEP) * _CACHE_STEP * self.token_size


_engines: dict[str, _Engine] = {}
_loading = threading.Lock()


class Embedded(Capabilities):
    def __init__(self, name: str) -> None:
        require_extra("local", "mistralrs", "With no API key or base URL set, the embedded model")
        self.name = name or DEFAULT_MODEL

    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        fields = _engine_fields(json.loads(body))
        if "tool_schemas" in fields and await self.drops_tools():
            raise Failure.needing(Quirk.PROMPTED, "The model's template has no tools")
        loop = asyncio.get_running_loop()
        events: asyncio.Queue[bytes] = asyncio.Queue()
        left = threading.Event()

        def send(event: bytes) -> bool:
            if not left.is_set():
                loop.call_soon_threadsafe(events.put_nowait, event)
            return not left.is_set()

        work = asyncio.create_task(in_thread(lambda: _generate(self._engine(), fields, send)))
        work.add_done_callback(lambda _: events.put_nowait(b""))
        try:
            while event := await events.get():
                receive(event)
            await work
        finally:
            left.set()
            work.cancel()

    async def drops_tools(self) -> bool:
        return not re.search(r"\btools\b", weights.template(await in_thread(self._folder)))

    async def is_blind(self) -> bool:
        return True

    async def context(self) -> int | None:
        limit: int | None = weights.context(await in_thread(self._folder))
        return limit

    async def size(self) -> float | None:
        return weights.parameters(await in_thread(self._folder)) / 1e9

    def _folder(self) -> Path:
        with _loading:
            return weights.fetch(self.name)

    def _engine(self) -> _Engine:
        with _loading:
            if self.name in _engines and _engines[self.name].cached > MAX_CACHE:
                del _engines[self.name]
                memory.give_back_freed()
            if self.name not in _engines:
                folder = weights.fetch(self.name)
                _engines[self.name] = _Engine(
                    weights.load(folder),
                    weights.token_size(folder),
                    "tool_calls" in weights.template(folder),
                )
            return _engines[self.name]


def _engine_fields(fields: Json) -> Json:
    """A chat request's fields, under the engine's names."""
    for name in ("model", "stream", "stream_options", "parallel_tool_calls"):
        fields.pop(name, None)
    if unknown := fields.keys() - _SETTINGS:
        raise UsageError(f"The embedded model has no setting {unknown.pop()!r}.")
    if "tool_choice" in fields:
        raise Failure.needing(Quirk.NO_FORCED_CHOICE, "The engine does not support tool_choice")
    if stop := fields.pop("stop", None):
        fields["stop_seqs"] = [stop] if isinstance(stop, str) else stop
    if tools := fields.pop("tools", None):
        fields["tool_schemas"] = [json.dumps(tool, ensure_ascii=False) for tool in tools]
    if schema := fields.pop("response_format", {}).get("json_schema", {}).get("schema"):
        fields["grammar_type"] = "json_schema"
        fields["grammar"] = json.dumps({**schema, "x-guidance": _ONE_LINE})
    return _DEFAULTS | fields


def _generate(engine: _Engine, fields: Json, send: Callable[[bytes], bool]) -> None:
    if not engine.shows_calls:
        fields["messages"] = list(map(calls_as_text, fields["messages"]))
    # Only a last chunk has the usage, and a reply that is stopped early is cached all the same.
    tail, tokens = "", len(json.dumps(fields, ensure_ascii=False).encode()) // _TOKEN_BYTES
    try:
        request = mistralrs.ChatCompletionRequest(model="default", stream=True, **fields)
        for chunk in engine.runner.send_chat_completion_request(request):
            tokens = chunk.usage.total_tokens if chunk.usage else tokens + 1
            event = _event(chunk)
            tail = (tail + (chunk.choices[0].delta.content or ""))[-_LOOP * _LONGEST_LOOP :]
            if is_stuck := "grammar" in fields and is_looping(tail):
                event["choices"][0]["finish_reason"] = "length"
            if not send(f"data: {json.dumps(event)}\n\n".encode()) or is_stuck:
                return
    except ValueError as error:
        raise Failure.from_body(str(error).encode(), 400) from error
    finally:
        engine.count(tokens)


def calls_as_text(message: Json) -> Json:
    if not (calls := message.get("tool_calls")):
        return message
    functions = (
        c["function"] | {"arguments": json.loads(c["function"]["arguments"])} for c in calls
    )
    written = (f"<tool_call>\n{json.dumps(f, ensure_ascii=False)}\n</tool_call>" for f in functions)
    return {"role": "assistant", "content": "\n".join([message["content"] or "", *written]).strip()}


def is_looping(text: str) -> bool:
    """Whether the text ends in a loop. Under a grammar, a model can write zeros for minutes."""
    ends = (text[-size:] for size in range(1, _LONGEST_LOOP + 1))
    return any(
        end.strip(" -=_*#") and text.endswith(end * max(_LOOP, 60 // len(end))) for end in ends
    )


def _event(chunk: Any) -> Json:
    choice = chunk.choices[0]
    delta = {name: getattr(choice.delta, name) for name in ("content", "reasoning_content")}
    delta["tool_calls"] = [
        {"id": call.id, "function": {n: getattr(call.function, n) for n in ("name", "arguments")}}
        for call in choice.delta.tool_calls or ()
    ]
    event = {"id": chunk.id, "choices": [{"delta": delta, "finish_reason": choice.finish_reason}]}
    if usage := chunk.usage:
        event["usage"] = {n: getattr(usage, n) for n in ("prompt_tokens", "completion_tokens")}
    return event
