"""Writes a chat-completions request, as one endpoint accepts it."""

import re

from msgspec import Raw

from toolhand.messages import Call, Message, Reply, Request, ToolResults, User
from toolhand.messages.names import digest, safe_name
from toolhand.wire import encoding
from toolhand.wire.chat.messages import write_call, write_reply, write_result, write_result_images
from toolhand.wire.encoding import BESIDE, BLOCKS, Json, encode
from toolhand.wire.images import with_images
from toolhand.wire.quirks import Quirk, Quirks

# Google's documented stand-in, for a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_ONE_SYSTEM_AT_MOST = {Quirk.ONE_SYSTEM, Quirk.NO_SYSTEM, Quirk.ALTERNATING}


def write(model: str, request: Request, quirks: Quirks, stream: bool) -> bytes:
    fields: Json = {"model": model, **request.settings}
    if Quirk.MAX_COMPLETION_TOKENS in quirks and "max_tokens" in fields:
        fields["max_completion_tokens"] = fields.pop("max_tokens")
    if Quirk.MAX_TOKENS in quirks and "max_completion_tokens" in fields:
        fields["max_tokens"] = fields.pop("max_completion_tokens")
    if (stream and Quirk.NO_STREAM not in quirks) or Quirk.ONLY_STREAM in quirks:
        fields["stream"] = True
        if Quirk.NO_STREAM_OPTIONS not in quirks:
            fields.setdefault("stream_options", {"include_usage": True})
    else:
        fields.pop("stream_options", None)
    if request.schema and Quirk.NO_SCHEMA not in quirks:
        described = {"name": "reply", "schema": request.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": described}
    if request.offer.functions:
        fields["tools"] = encoding.cached_tools(request, quirks, lambda: _tools(request, quirks))
    if request.choice in request.offer.schemas:
        fields["tool_choice"] = {
            "type": "function",
            "function": {"name": safe_name(request.choice)},
        }
    elif request.choice != "auto":
        fields["tool_choice"] = request.choice
    system = request.system
    items = encoding.history(
        request, (model, quirks), lambda at: _write(model, request, quirks, at)
    )
    if system and items and Quirk.NO_SYSTEM in quirks:
        first, *rest = _write(model, request, quirks, 0)
        content = first["content"]
        is_text = isinstance(content, str)
        first["content"] = (
            f"{system}\n\n{content}" if is_text else [{"type": "text", "text": system}, *content]
        )
        items = [encode([first, *rest])[1:-1], *items[1:]]
    elif system:
        items = [encode({"role": "system", "content": system}), *items]
    return encoding.body(fields, "messages", items, request.postscript)


def _tools(request: Request, quirks: Quirks) -> Raw:
    pairs = zip(encoding.functions(request, quirks), request.offer.functions, strict=True)
    return Raw(
        encode([{"type": "function", "function": f, **given.get(BESIDE, {})} for f, given in pairs])
    )


def _write(model: str, request: Request, quirks: Quirks, position: int) -> list[Json]:
    message = request.transcript.messages[position]
    if not isinstance(message, User):
        written = []
        for turn in encoding.turns(message, quirks):
            if isinstance(turn, Reply):
                written.append(_reply(turn, quirks, own=turn.model == model))
            elif isinstance(turn, ToolResults):
                written += [
                    _result(call, text, quirks) | _own(turn.extras.get(call.id, {}))
                    for call, text in turn.pairs
                ]
        if isinstance(message, ToolResults) and message.images:
            calls = [call for call, _ in message.pairs if call.id in message.images]
            images = {_id(call, quirks): message.images[call.id] for call in calls}
            written += [*_filler(message, quirks), write_result_images(images)]
        return written
    if message.role != "user":
        if quirks.isdisjoint(_ONE_SYSTEM_AT_MOST):
            return [{"role": message.role, "content": message.text, **_own(message.extra)}]
        message = encoding.as_users(message)
    before = request.transcript.messages[position - 1] if position else None
    content = message.parts or with_images(encoding.user_text(message), message.images)
    return [*_filler(before, quirks), {"role": "user", "content": content, **_own(message.extra)}]


def _own(extra: Json) -> Json:
    """A client's fields on a message, less those for another API."""
    return {name: value for name, value in extra.items() if name != BLOCKS}


def _filler(before: Message | None, quirks: Quirks) -> list[Json]:
    """The reply that an endpoint wants between a message and a user's message, if any."""
    needs_filler = (Quirk.ALTERNATING in quirks and isinstance(before, User | ToolResults)) or (
        Quirk.NO_USER_AFTER_TOOL in quirks and isinstance(before, ToolResults)
    )
    return [_reply(Reply("(no reply)"), quirks, own=False)] if needs_filler else []


def _reply(reply: Reply, quirks: Quirks, own: bool) -> Json:
    message = write_reply(reply.text, [_call(call, quirks, own) for call in reply.calls])
    if reply.calls:
        if Quirk.ALWAYS_SIGNATURE in quirks:
            message["tool_calls"][0].setdefault("extra_content", _UNSIGNED)
        if Quirk.NULL_CONTENT in quirks and not reply.text.strip():
            message["content"] = None
    echo = reply.echo if own else {}  # signatures are valid only for the model that made them
    for name, value in echo.items():
        if value is None and Quirk.NO_REASONING not in quirks:
            message[name] = reply.reasoning or ""
        elif value is not None and Quirk.NO_SIGNATURES not in quirks and name != "output":
            message[name] = value
    if Quirk.ALWAYS_REASONING in quirks and Quirk.NO_REASONING not in quirks:
        message["reasoning_content"] = reply.reasoning or ""
    return message


def _call(call: Call, quirks: Quirks, own: bool) -> Json:
    written = write_call(call, _id(call, quirks), safe_name(call.name))
    signed = call.extra and own and Quirk.NO_SIGNATURES not in quirks
    return {**written, "extra_content": call.extra} if signed else written


def _result(call: Call, text: str, quirks: Quirks) -> Json:
    written = write_result(_id(call, quirks), text)
    return written | {"name": safe_name(call.name)} if Quirk.NAMED_RESULTS in quirks else written


def _id(call: Call, quirks: Quirks) -> str:
    if Quirk.SHORT_IDS in quirks and not re.fullmatch("[A-Za-z0-9]{9}", call.id):
        return digest(call.id)
    return call.id
