"""OpenAI's Responses API, stateless: nothing is stored there, so reasoning items are sent back."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolhand.messages import Call, Message, Reply, Request, User
from toolhand.messages.names import safe_name
from toolhand.wire import encoding
from toolhand.wire.encoding import Json, encode
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirks
from toolhand.wire.reader import Reader

_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}


def write(model: str, request: Request, quirks: Quirks, stream: bool) -> bytes:
    fields: Json = {"model": model, "store": False, "include": ["reasoning.encrypted_content"]}
    fields |= {_RENAMED.get(name, name): value for name, value in request.settings.items()}
    for name in [name for name in _NESTED if name in fields]:
        value, (group, key) = fields.pop(name), _NESTED[name]
        if isinstance(value, dict) and "json_schema" in value:
            value = {"type": "json_schema", **value["json_schema"]}
        fields[group] = {**fields.get(group, {}), key: value}
    if stream:
        fields["stream"] = True
    if request.system:
        fields["instructions"] = request.system
    if request.offer.functions:
        fields["tools"] = encoding.cached_tools(request, quirks, lambda: _tools(request, quirks))
    if request.choice in request.offer.schemas:
        fields["tool_choice"] = {"type": "function", "name": safe_name(request.choice)}
    elif request.choice != "auto":
        fields["tool_choice"] = request.choice
    messages = request.transcript.messages
    items = encoding.history(request, (model, quirks), lambda at: _items(model, messages[at]))
    return encoding.body(fields, "input", items, request.postscript)


def _tools(request: Request, quirks: Quirks) -> Raw:
    # Strict is this API's default, and would make every optional parameter required.
    defaults = {"type": "function", "strict": False, "parameters": None}
    return Raw(encode([defaults | function for function in encoding.functions(request, quirks)]))


def _items(model: str, message: Message) -> list[Json]:
    if isinstance(message, User):
        parts = list(map(_part, message.parts or []))
        return [{"role": "user", "content": parts or encoding.user_text(message)}]
    if not isinstance(message, Reply):
        return [
            {"type": "function_call_output", "call_id": call.id, "output": text}
            for call, text in message.pairs
        ]
    output = message.echo.get("output", {}) if message.model == model else {}
    said = [{"role": "assistant", "content": message.text, **output.get("message", {})}]
    calls = list(map(_call, message.calls))
    return [*output.get("reasoning", []), *(said if message.text else []), *calls]


def _call(call: Call) -> Json:
    function = {"name": safe_name(call.name), "arguments": call.arguments}
    return {"type": "function_call", "call_id": call.id, **function}


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if isinstance(image := part.get("image_url"), dict):
        url, detail = image.get("url"), image.get("detail", "auto")
        return {"type": "input_image", "image_url": url, "detail": detail}
    return part


class _Response(Struct):
    id: str = ""
    model: str = ""
    status: str | None = None
    error: Any = None
    incomplete_details: dict[str, str | None] | None = None
    output: list[Json] | None = None
    usage: Json | None = None


class _Event(_Response):
    type: str = ""
    delta: Any = None
    response: _Response | None = None


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str = ""
    call_id: str = ""
    name: str = ""
    arguments: Any = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None


_decode = msgspec.json.Decoder(_Event).decode


class ResponsesReader(Reader):
    """Reads a reply: text from the deltas if there were any, and calls from the last event."""

    def take(self, document: bytes) -> None:
        event = _decode(document)
        if event.type == "error" or event.error:
            raise Failure.from_body(document)
        if isinstance(event.delta, str):
            if event.type in ("response.output_text.delta", "response.refusal.delta"):
                self.text.append(event.delta)
            elif event.type.startswith("response.reasoning"):
                self.reasoning.append(event.delta)
        elif not event.type:
            self._take_response(event)
        elif event.response and event.type.endswith(("completed", "incomplete", "failed")):
            self._take_response(event.response)

    def _take_response(self, response: _Response) -> None:
        self.usage.id, self.usage.model = response.id, response.model
        self.usage.count(response.usage or {})
        if response.error:
            raise Failure.from_body(encode(response.error))
        reason = (response.incomplete_details or {}).get("reason") or "length"
        self.finish = reason if response.status == "incomplete" else response.status or "completed"
        self.done = True
        had_text, had_reasoning = bool(self.text), bool(self.reasoning)
        output = self.echo.setdefault("output", {})
        for raw in response.output or []:
            item = msgspec.convert(raw, _Item)
            if item.type == "function_call":
                self.fragments.add(object(), item.call_id, item.name, item.arguments)
            elif item.type == "reasoning":
                if not had_reasoning:
                    self.reasoning += [part.text for part in item.summary or item.content or []]
                if raw.get("encrypted_content") or item.content:  # a bare id would not be found
                    kept = {key: value for key, value in raw.items() if value is not None}
                    output.setdefault("reasoning", []).append(kept)
            elif item.type == "message":
                if not had_text:
                    self.text += [part.text or part.refusal for part in item.content or []]
                if raw.get("phase"):
                    output["message"] = {"phase": raw["phase"]}
