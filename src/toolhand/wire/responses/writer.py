"""Writes a Responses request. Nothing is stored at the endpoint, so reasoning is sent back."""

from msgspec import Raw

from toolhand.messages import Message, Reply, Request, User, safe_name
from toolhand.wire import encoding
from toolhand.wire.encoding import Json, encode
from toolhand.wire.quirks import Quirks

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
    calls = [
        {
            "type": "function_call",
            "call_id": c.id,
            "name": safe_name(c.name),
            "arguments": c.arguments,
        }
        for c in message.calls
    ]
    return [*output.get("reasoning", []), *(said if message.text else []), *calls]


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if isinstance(image := part.get("image_url"), dict):
        return {
            "type": "input_image",
            "image_url": image.get("url"),
            "detail": image.get("detail", "auto"),
        }
    return part
