"""Writes a Responses request. Nothing is stored there, so reasoning items are sent back."""

import warnings

from msgspec import Raw

from toolhand.messages import Call, Message, Reply, Request, User
from toolhand.messages.names import safe_name
from toolhand.wire import encoding
from toolhand.wire.encoding import Json, encode
from toolhand.wire.images import with_images
from toolhand.wire.quirks import Quirks
from toolhand.wire.responses.items import NESTED, write_content

_SEALED_REASONING = "reasoning.encrypted_content"
_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_IMPLIED = {"n", "stream_options"}  # these lose nothing by being left out


def write(model: str, request: Request, quirks: Quirks, stream: bool) -> bytes:
    fields: Json = {"model": model, "store": False}
    fields |= {_RENAMED.get(name, name): value for name, value in request.settings.items()}
    fields["include"] = list(dict.fromkeys([*(fields.get("include") or ()), _SEALED_REASONING]))
    for name in fields.keys() & encoding.CHAT_ONLY:
        if fields.pop(name) and name not in _IMPLIED:
            warnings.warn(f"The Responses API has no {name}, so it is left out.", stacklevel=2)
    for name in [name for name in NESTED if name in fields]:
        value, (group, key) = fields.pop(name), NESTED[name]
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
        return [{"role": message.role, "content": write_content(content)}]
    if not isinstance(message, Reply):
        return [
            {
                "type": "function_call_output",
                "call_id": call.id,
                "output": write_content(with_images(text, message.images.get(call.id, []))),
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
