"""Finds out whether a call only repeats one that a user or a tool wrote, in any spelling."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from toolhand.messages import Call, Message, Request, ToolResults, User
from toolhand.messages.names import resolve, spelling

from .blocks import read_block
from .dialect import Schemas
from .markers import MARKER

Author = Literal["user", "outside"]

_MAX_ESCAPINGS = 3
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/nrt])')


def author_of(call: Call, request: Request) -> Author | None:
    """Who wrote this call first, if anyone did. A tool or an attachment is "outside"."""
    tools, transcript = request.offer.schemas, request.transcript
    if call.problem or not (name := resolve(call.name, tools)):
        return None
    # Each message is searched once for each tool.
    searched, found = transcript.derived.get((__name__, name), (0, {}))
    for message in transcript.messages[searched:]:
        for author, text in _texts(message):
            for key in _calls_in(text, name, tools):
                found[key] = "outside" if found.get(key) == "outside" else author
    transcript.derived[__name__, name] = len(transcript.messages), found
    first: Author | None = found.get(_key(call, tools[name]))
    return first


def _texts(message: Message) -> list[tuple[Author, str]]:
    if isinstance(message, User) and not message.automatic:
        attached, own = message.text[: message.attached], message.text[message.attached :]
        return [("outside", attached), ("user", own)]
    if isinstance(message, ToolResults):  # a refusal is ours, and may quote the model's own call
        return [("outside", one.text) for one in message.entries if one.outcome != "refused"]
    return [("outside", message.text)] if isinstance(message, User) else []


def _calls_in(text: str, name: str, tools: Schemas) -> Iterator[str]:
    """The keys of a tool's calls in a text, even if they are quoted, nested or escaped."""
    if spelling(name) not in spelling(text):
        return
    for form in _forms(text):
        budget = 8 * len(form)  # characters to read, since each broken call may run to the end
        for marker in MARKER.finditer(form):
            if budget < 0:
                break
            if marker.lastgroup in ("marked", "bare"):
                block = read_block(form, marker.start(), tools)
                budget -= block.end - marker.start()
                calls = (c for c in block.calls if resolve(c.name, tools) == name)
                yield from (_key(call, tools[name]) for call in calls if not call.problem)


def _forms(text: str) -> set[str]:
    forms = {text, html.unescape(text)}
    for _ in range(_MAX_ESCAPINGS):
        text = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)
        forms.add(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return forms | {form.lower() for form in forms}


def _key(call: Call, schema: dict[str, Any]) -> str:
    """The arguments, apart from order, letter case, spacing, types and defaults."""
    properties = (schema.get("properties") or {}).items()
    defaults = {key: one.get("default") for key, one in properties if isinstance(one, dict)}
    arguments = json.loads(call.arguments).items()
    return _plain({k: v for k, v in arguments if _plain(v) != _plain(defaults.get(k))})


def _plain(value: Any) -> str:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        return ",".join(sorted(f"{spelling(key)}:{_plain(item)}" for key, item in value.items()))
    if isinstance(value, list):
        return ",".join(sorted(map(_plain, value)))
    return "".join(str(value).casefold().removesuffix(".0").split())
