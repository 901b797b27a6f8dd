"""Writes a chat-completions request, as one endpoint accepts it."""

import json
import re

from msgspec import Raw

from toolhand.messages.messages import Call, Reply, Results, User
from toolhand.messages.names import digest, safe_name
from toolhand.messages.request import Request
from toolhand.wire import encoding, prompted
from toolhand.wire.encoding import Json, encode
from toolhand.wire.quirks import Quirk, Quirks

PATH = "chat/completions"
# Google's documented stand-in, for a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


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
    system = request.system
    if request.offer.functions and Quirk.PROMPTED not in quirks:
        fields["tools"] = encoding.cached_tools(request, quirks, lambda: _tools(request, quirks))
        if request.choice != "auto" and Quirk.NO_FORCED_CHOICE not in quirks:
            named = {"type": "function", "function": {"name": safe_name(request.choice)}}
            fields["tool_choice"] = (
                named if request.choice in request.offer.schemas else request.choice
            )
    else:
        fields.pop("parallel_tool_calls", None)
        if request.offer.functions and request.choice != "none":
            tools = encoding.cached_tools(
                request,
                quirks,
                lambda: prompted.describe_tools(encoding.functions(request, quirks)),
            )
            system = f"{system}\n\n{tools}".strip()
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
    if Quirk.NO_FORCED_CHOICE in quirks or Quirk.PROMPTED in quirks:
        items = items + _choice_in_words(request, quirks)
    return encoding.body(fields, "messages", items)


def _tools(request: Request, quirks: Quirks) -> Raw:
    listed = encoding.functions(request, quirks)
    return Raw(encode([{"type": "function", "function": function} for function in listed]))


def _choice_in_words(request: Request, quirks: Quirks) -> list[bytes]:
    if request.choice in ("auto", "none") or quirks & {Quirk.ALTERNATING, Quirk.NO_USER_AFTER_TOOL}:
        return []
    tool = "a tool" if request.choice == "required" else safe_name(request.choice)
    return [encode({"role": "user", "content": f"You must call {tool} now."})]


def _write(model: str, request: Request, quirks: Quirks, position: int) -> list[Json]:
    message = request.transcript.messages[position]
    if isinstance(message, Reply):
        return [_reply(message, quirks, own=message.model == model)]
    if isinstance(message, Results):
        return _results(message, quirks, request, position)
    before = encoding.previous(request, position)
    needs_filler = (Quirk.ALTERNATING in quirks and isinstance(before, User | Results)) or (
        Quirk.NO_USER_AFTER_TOOL in quirks and isinstance(before, Results)
    )
    filler = [_reply(Reply("(no reply)"), quirks, own=False)] if needs_filler else []
    return [*filler, {"role": "user", "content": message.parts or encoding.user_text(message)}]


def _reply(reply: Reply, quirks: Quirks, own: bool) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.calls and Quirk.PROMPTED in quirks:
        calls = [(safe_name(call.name), json.loads(call.arguments)) for call in reply.calls]
        message["content"] = f"{reply.text}\n{prompted.write_calls(calls)}".strip()
    elif reply.calls:
        message["tool_calls"] = [_call(call, quirks, own) for call in reply.calls]
        if Quirk.ALWAYS_SIGNATURE in quirks:
            message["tool_calls"][0].setdefault("extra_content", _UNSIGNED)
        if Quirk.NULL_CONTENT in quirks and not reply.text.strip():
            message["content"] = None
    # Signatures are valid only for the model that made them.
    for name, value in reply.echo.items() if own else ():
        if value is None and Quirk.NO_REASONING not in quirks:
            message[name] = reply.reasoning or ""
        elif value is not None and Quirk.NO_SIGNATURES not in quirks and name != "output":
            message[name] = value
    if Quirk.ALWAYS_REASONING in quirks and Quirk.NO_REASONING not in quirks:
        message["reasoning_content"] = reply.reasoning or ""
    return message


def _call(call: Call, quirks: Quirks, own: bool) -> Json:
    written = encoding.tool_call(call, _id(call, quirks))
    signed = call.extra and own and Quirk.NO_SIGNATURES not in quirks
    return {**written, "extra_content": call.extra} if signed else written


def _results(results: Results, quirks: Quirks, request: Request, position: int) -> list[Json]:
    if Quirk.PROMPTED in quirks:
        question = request.transcript.prompt_before(position)
        named = [(safe_name(call.name), text) for call, text in results.pairs]
        return [{"role": "user", "content": prompted.write_results(named, question)}]
    return [
        {"role": "tool", "tool_call_id": _id(call, quirks), "content": text}
        | ({"name": safe_name(call.name)} if Quirk.NAMED_RESULTS in quirks else {})
        for call, text in results.pairs
    ]


def _id(call: Call, quirks: Quirks) -> str:
    if Quirk.SHORT_IDS in quirks and not re.fullmatch("[A-Za-z0-9]{9}", call.id):
        return digest(call.id)
    return call.id
