"""Tools, calls and results as plain text, for an endpoint that has no native tools.

Each message is written from its own content alone, so a request still extends the last one.
Results are put in words, because small models copy any tag that they are shown.
"""

import json
import re
from dataclasses import replace
from typing import Any

from toolhand.messages import Message, Offer, Reply, Request, ToolResults, Transcript, User
from toolhand.messages.names import safe_name
from toolhand.support.text import fence_for
from toolhand.wire import encoding
from toolhand.wire.quirks import Quirks

_SPECIAL_TOKEN = re.compile(r"<(?=[|｜])")


def without_native_tools(request: Request, quirks: Quirks) -> Request:
    """The request with its tools in the system message, and its calls and results as text."""
    system, source = request.system, request.transcript
    if request.offer.functions and request.choice != "none":
        tools = encoding.cached_tools(request, quirks, lambda: _describe_tools(request, quirks))
        system = f"{system}\n\n{tools}".strip()
    plain = source.rewritten(__name__, lambda position: _as_text(source, position))
    return replace(request, transcript=plain, offer=Offer([]), system=system)


def _describe_tools(request: Request, quirks: Quirks) -> str:
    tools = "\n".join(map(signature, encoding.functions(request, quirks)))
    return (
        "You are an assistant with tools. They really run, so you can do all that they do.\n"
        f"<tools>\n{tools}\n</tools>\n\n"
        "If you can answer from what you know, answer in plain text. "
        "When a tool fits the request, call it at once, by replying with only this:\n"
        '<tool_call>[{"name": "tool_name", "arguments": {"parameter": "value"}}]</tool_call>'
    )


def signature(function: dict[str, Any]) -> str:
    """A tool as a signature: half the tokens of its schema, and not mistaken for a call."""
    schema = function.get("parameters") or {}
    properties, required = schema.get("properties") or {}, schema.get("required") or ()
    listed = ", ".join(
        f"{k}{'' if k in required else '?'}: {_type(v)}" for k, v in properties.items()
    )
    notes = [
        f"  {k}: {v['description']}"
        for k, v in properties.items()
        if isinstance(v, dict) and "description" in v
    ]
    rest = {k: v for k, v in schema.items() if k not in ("type", "properties", "required") and v}
    if rest:
        notes.append(f"  schema: {_json(rest)}")
    return "\n".join([f"- {function['name']}({listed}): {function.get('description', '')}", *notes])


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    schema = {key: value for key, value in schema.items() if key != "description"}
    if schema.keys() == {"anyOf"}:
        return " | ".join(map(_type, schema["anyOf"]))
    if schema.keys() - {"type"} == {"enum"}:
        return " | ".join(map(_json, schema["enum"]))
    return str(schema.get("type", "any")) if schema.keys() <= {"type"} else _json(schema)


def _as_text(transcript: Transcript, position: int) -> Message:
    message = transcript.messages[position]
    if isinstance(message, Reply) and message.calls:
        calls = [
            {"name": safe_name(call.name), "arguments": json.loads(call.arguments)}
            for call in message.calls
        ]
        text = f"{message.text}\n<tool_call>{_json(calls)}</tool_call>".strip()
        return Reply(text, [], message.reasoning, message.echo, message.model)
    if not isinstance(message, ToolResults):
        return message
    data = as_data([(safe_name(call.name), text) for call, text in message.pairs])
    question = transcript.prompt_before(position)
    asked = f": {question}" if len(question) <= 300 else "."
    return User(
        f"{data}\n\nCall a different tool only if something is still missing. "
        f"Otherwise use this data, quoting its values, to reply in plain text to my request{asked}",
        images=[image for images in message.images.values() for image in images],
    )


def as_data(results: list[tuple[str, str]]) -> str:
    return "\n\n".join(f"{name} returned this data:\n{fenced(text)}" for name, text in results)


def fenced(text: str) -> str:
    """The text in a fence that it cannot end, with tokens such as <|im_end|> disarmed."""
    fence = fence_for(text)
    return f"{fence}\n{_SPECIAL_TOKEN.sub('&lt;', text)}\n{fence}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
