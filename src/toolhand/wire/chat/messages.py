"""One chat message, written and read. Requests, exports and our own servers all use these."""

from collections.abc import Mapping
from typing import Any

from toolhand.messages import Call, Reply
from toolhand.messages.media import Image
from toolhand.support.lenient import dumps
from toolhand.support.text import clean
from toolhand.wire.encoding import Json
from toolhand.wire.fragments import Fragments
from toolhand.wire.images import image_part, text_part

_READ = {"role", "content", "refusal", "tool_calls", "tool_call_id", "is_error"}
_READ |= {"reasoning_content", "reasoning_details", "extra_content"}


def write_reply(text: str, calls: list[Json] | None = None, reasoning: str | None = None) -> Json:
    message: Json = {"role": "assistant", "content": text}
    if reasoning:
        message["reasoning_content"] = reasoning
    if calls:
        message["tool_calls"] = calls
    return message


def write_call(call: Call, id: str, name: str) -> Json:
    """A call, under the id and the name that its reader knows."""
    return {"id": id, "type": "function", "function": {"name": name, "arguments": call.arguments}}


def write_result(id: str, text: str) -> Json:
    return {"role": "tool", "tool_call_id": id, "content": text}


def write_result_images(images: Mapping[str, list[Image]]) -> Json:
    """A round's images, to follow its results. Only a user's message can hold them."""
    parts = []
    for id, of_one_call in images.items():
        parts += [text_part(image_heading(id)), *map(image_part, of_one_call)]
    return {"role": "user", "content": parts}


def image_heading(id: str) -> str:
    return f"[From the result of call {id}, and not from the user:]"


def read_content(message: Mapping[str, Any]) -> tuple[str, list[Json] | None]:
    """A message's text, and its parts if they hold more than text."""
    if not isinstance(content := message.get("content"), list):
        return _as_text(content), None
    texts = [part["text"] for part in content if part["type"] == "text"]
    return clean("\n".join(texts)), content if len(texts) < len(content) else None


def read_reply(message: Mapping[str, Any], text: str, model: str) -> Reply:
    """An assistant's message. Its reasoning and signatures are taken to be `model`'s."""
    fragments = Fragments(())
    for call in message.get("tool_calls") or []:
        id, function = str(call.get("id") or ""), call["function"]
        name, arguments = str(function["name"]), function.get("arguments")
        fragments.add(object(), id, name, arguments, call.get("extra_content"))
    echo = {k: message[k] for k in ("reasoning_details", "extra_content") if message.get(k)}
    if reasoning := _as_text(message.get("reasoning_content")):
        echo["reasoning_content"] = None
    return Reply(text, fragments.calls(), reasoning or None, echo, model)


def unread_fields(message: Mapping[str, Any]) -> Json:
    """What a message holds that we do not read, such as `name`, `prefix` or `cache_control`."""
    fields = {key: value for key, value in message.items() if value and key not in _READ}
    if type(content := message.get("content")) is list and not message.get("tool_calls"):
        is_text = all(part["type"] == "text" for part in content)
        if is_text and any("cache_control" in part for part in content):
            fields["content"] = content
    return fields


def _as_text(content: Any) -> str:
    return clean(content if isinstance(content, str) else "" if content is None else dumps(content))
