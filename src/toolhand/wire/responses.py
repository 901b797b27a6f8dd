"""OpenAI's Responses API, stateless: nothing is stored there, so reasoning items are sent back."""

import warnings
from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolhand.messages import Call, Emit, Message, Reply, Request, User
from toolhand.messages.names import safe_name
from toolhand.wire import encoding
from toolhand.wire.encoding import Json, encode
from toolhand.wire.failure import Failure
from toolhand.wire.images import with_images
from toolhand.wire.quirks import Quirks
from toolhand.wire.reader import Reader

_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
# Chat's fields that this API refuses. The first two lose nothing by being left out.
_IMPLIED = {"n", "stream_options"}
_CHAT_ONLY = _IMPLIED | {"stop", "seed", "frequency_penalty", "presence_penalty", "logit_bias"}
_CHAT_ONLY |= {"logprobs", "prediction", "modalities", "audio", "web_search_options"}


def write(model: str, request: Request, quirks: Quirks, stream: bool) -> bytes:
    fields: Json = {"model": model, "store": False, "include": ["reasoning.encrypted_content"]}
    fields |= {_RENAMED.get(name, name): value for name, value in request.settings.items()}
    for name in fields.keys() & _CHAT_ONLY:
        if fields.pop(name) and name not in _IMPLIED:
            warnings.warn(f"The Responses API has no {name}, so it is left out.", stacklevel=2)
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

    def write_message(position: int) -> list[Json]:
        turns = encoding.turns(messages[position], quirks)
        return [item for turn in turns for item in _items(model, turn)]

    items = encoding.history(request, (model, quirks), write_message)
    return encoding.body(fields, "input", items, request.postscript)


def _tools(request: Request, quirks: Quirks) -> Raw:
    # Strict is this API's default, and would make every optional parameter required.
    defaults = {"type": "function", "strict": False, "parameters": None}
    return Raw(encode([defaults | function for function in encoding.functions(request, quirks)]))


def _items(model: str, message: Message) -> list[Json]:
    if isinstance(message, User):
        content = message.parts or with_images(encoding.user_text(message), message.images)
        return [{"role": "user", "content": _content(content)}]
    if not isinstance(message, Reply):
        return [
            {
                "type": "function_call_output",
                "call_id": call.id,
                "output": _content(with_images(text, message.images.get(call.id, []))),
            }
            for call, text in message.pairs
        ]
    output = message.echo.get("output", {}) if message.model == model else {}
    said = [{"role": "assistant", "content": message.text, **output.get("message", {})}]
    calls = list(map(_call, message.calls))
    remarks = [
        {"role": "assistant", "content": text, "phase": "commentary"}
        for text in output.get("commentary", ())
    ]
    return [*output.get("reasoning", []), *remarks, *(said if message.text else []), *calls]


def _call(call: Call) -> Json:
    function = {"name": safe_name(call.name), "arguments": call.arguments}
    return {"type": "function_call", "call_id": call.id, **function}


def _content(content: str | list[Json]) -> str | list[Json]:
    return content if isinstance(content, str) else list(map(_part, content))


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if isinstance(image := part.get("image_url"), dict):
        url, detail = image.get("url"), image.get("detail", "auto")
        return {"type": "input_image", "image_url": url, "detail": detail}
    if isinstance(file := part.get("file"), dict):
        return {"type": "input_file", **file}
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
    item: Json | None = None
    response: _Response | None = None


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str = ""
    call_id: str = ""
    name: str = ""
    arguments: Any = None
    phase: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None


_decode = msgspec.json.Decoder(_Event).decode


class ResponsesReader(Reader):
    """Reads a reply: text from the deltas if there were any, and calls from the last event.

    Commentary is what the model says while it works. It is a reply's text only beside calls.
    """

    def __init__(self, request: Request, emit: Emit | None) -> None:
        super().__init__(request, emit)
        self._phase: str | None = None  # of the item that is streaming

    def take(self, document: bytes) -> None:
        event = _decode(document)
        if event.type == "error" or event.error:
            raise Failure.from_body(document)
        if isinstance(event.delta, str):
            if event.type in ("response.output_text.delta", "response.refusal.delta"):
                if self._phase != "commentary":
                    self.text.append(event.delta)
            elif event.type.startswith("response.reasoning"):
                self.reasoning.append(event.delta)
        elif event.item and event.type == "response.output_item.added":
            self._phase = event.item.get("phase")
        elif not event.type:
            self._take_response(event)
        elif event.response and event.type.endswith(("completed", "incomplete", "failed")):
            self._take_response(event.response)

    def _take_response(self, response: _Response) -> None:
        self.usage.id, self.usage.model = response.id, response.model
        self.usage.count(response.usage or {})
        if response.error:
            raise Failure.from_body(encode(response.error))
        self.finish, self.done = _finish(response), True
        had_reasoning, has_calls, messages = bool(self.reasoning), False, []
        output = self.echo.setdefault("output", {})
        for raw in response.output or []:
            item = msgspec.convert(raw, _Item)
            if item.type == "function_call":
                self.fragments.add(object(), item.call_id, item.name, item.arguments)
                has_calls = True
            elif item.type == "reasoning":
                if not had_reasoning:
                    self.reasoning += [part.text for part in item.summary or item.content or []]
                if raw.get("encrypted_content") or item.content:  # a bare id would not be found
                    kept = {key: value for key, value in raw.items() if value is not None}
                    output.setdefault("reasoning", []).append(kept)
            elif item.type == "message":
                messages.append(item)
        self._take_messages(messages, has_calls, output)

    def _take_messages(self, messages: list[_Item], has_calls: bool, output: Json) -> None:
        answers = [item for item in messages if item.phase != "commentary"]
        remarks = [_text(item) for item in messages if item.phase == "commentary"]
        if answers and answers[-1].phase:
            output["message"] = {"phase": answers[-1].phase}
        if remarks and has_calls and not answers:
            self.text, output["message"] = ["\n\n".join(remarks)], {"phase": "commentary"}
        elif remarks:
            self.text, output["commentary"] = list(map(_text, answers)), remarks
            self.reasoning += [f"\n\n{text}" if self.reasoning else text for text in remarks]
        elif not self.text:
            self.text += map(_text, answers)


def _text(message: _Item) -> str:
    return "".join(part.text or part.refusal for part in message.content or [])


def _finish(response: _Response) -> str:
    """The status as chat's finish reason. A reply that is incomplete for any reason is cut."""
    if response.status != "incomplete":
        return "stop" if response.status in (None, "completed") else str(response.status)
    reason = (response.incomplete_details or {}).get("reason")
    return "content_filter" if reason == "content_filter" else "length"
