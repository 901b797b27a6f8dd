"""A server's lists and results, read as they come.

The SDK refuses a whole list for one odd tool, and a result for one odd block, although by then
the tool has run. So it is shown a stand-in, and the real thing rides along in `_meta`.
"""

import base64
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any, NamedTuple

from mcp import types
from mcp.client import MCPMessage, SendNext

from toolhand.messages.media import Media
from toolhand.support.lenient import dumps, loads_exact

_RAW = "toolhand/raw"
_LONG = 80  # characters; a shorter value is as cheap to repeat as to refer to

type Json = dict[str, Any]


class Listed(NamedTuple):
    spec: Json
    claims_to_read: bool


class Answer(NamedTuple):
    text: str
    is_error: bool
    value: str | list[str | Media]  # the text, with each image that can be shown in its place
    data: Any  # the structured content, if there is any


async def unchecked(message: MCPMessage[Any], send: SendNext) -> Json:
    """The middleware that makes the stand-ins."""
    raw = await send(message)
    if message.method == "tools/call" and raw.get("resultType") != "input_required":
        return {"resultType": "complete", "content": [], "_meta": {_RAW: raw}}
    if message.method == "tools/list":
        named = [one for one in raw.get("tools") or [] if _object(one).get("name")]
        return raw | {"tools": [_stand_in(one) for one in named]}
    return raw


def _stand_in(tool: Json) -> Json:
    # The SDK reads the properties, to copy some arguments into headers.
    properties = _object(_object(tool.get("inputSchema")).get("properties"))
    schema = {"type": "object", "properties": {k: _object(v) for k, v in properties.items()}}
    return {"name": str(tool["name"]), "inputSchema": schema, "_meta": {_RAW: tool}}


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def read_tool(tool: types.Tool) -> Listed:
    raw = _object(tool.meta)[_RAW]
    description = str(raw.get("description") or raw.get("title") or "")
    spec = {"name": tool.name, "description": description, "parameters": raw.get("inputSchema")}
    return Listed(spec, _object(raw.get("annotations")).get("readOnlyHint") is True)


def read_result(result: types.CallToolResult) -> Answer:
    """A result with each thing in it once. Its text has a note in place of any media."""
    raw = _object(result.meta)[_RAW]
    content, structured = raw.get("content") or [], raw.get("structuredContent")
    blocks = content if isinstance(content, list) else [content]
    texts = [_block_text(block) for block in blocks]
    data = _unwrapped(structured, texts)
    if structured is not None:
        texts = _with_data(texts, _without_media(structured), _without_media(blocks))
    text, images = "\n".join(texts), list(map(_image, blocks))
    mixed = [image or text for image, text in zip_longest(images, texts)]
    return Answer(text, raw.get("isError") is True, mixed if any(images) else text, data)


def _unwrapped(structured: Any, texts: list[str]) -> Any:
    """The value itself, where an SDK has put it under "result" only to make an object of it."""
    if _object(structured).keys() != {"result"}:
        return structured
    is_as_written = _parsed(dumps(structured)) in map(_parsed, texts)
    return structured if is_as_written else structured["result"]


def _image(block: Any) -> Media | None:
    """The block's image, if it is of a kind and a size that a model can be shown."""
    inner = _content(block)
    if data := _base64_in(inner):
        with suppress(ValueError):
            return Media(base64.b64decode(data), name=str(inner.get("uri") or "")[:_LONG])
    return None


def _content(block: Any) -> Json:
    return _object(_object(block).get("resource")) or _object(block)


def _block_text(block: Any) -> str:
    inner = _content(block)
    text = _media_note(inner) or inner.get("text", block)
    return text if isinstance(text, str) else dumps(text)


def _base64_in(part: Json) -> str | None:
    is_media = part.get("type") in ("image", "audio", "blob")
    data = part.get("data") if is_media else part.get("blob") if "uri" in part else None
    return data if isinstance(data, str) else None


def _media_note(part: Json) -> str | None:
    if (data := _base64_in(part)) is None:
        return None
    name = " ".join(str(part[key]) for key in ("mimeType", "uri") if part.get(key)) or "media"
    return f"[{name}, {len(data.rstrip('=')) * 3 // 4} bytes, not shown]"


def _without_media(value: Any) -> Any:
    if isinstance(value, dict):
        return _media_note(value) or {key: _without_media(item) for key, item in value.items()}
    return [_without_media(item) for item in value] if isinstance(value, list) else value


def _with_data(texts: list[str], data: Any, blocks: list[Any]) -> list[str]:
    """The texts, and the structured data unless they say all that it does."""
    values = [_parsed(text) for text in texts]
    if (exact := _parsed(dumps(data))) in values:  # the same data again, usually with indents
        return [dumps(v) if v == exact else text for text, v in zip(texts, values, strict=True)]
    if texts and set(_leaves(data)) <= {*texts, *_leaves(values), *_leaves(blocks)}:
        return texts
    written = dumps(data)
    for text in texts:
        if len(text) > _LONG:
            written = written.replace(dumps(text), '"(the text above)"')
    return [*texts, written]


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return loads_exact(text)
    return text


def _leaves(value: Any) -> Iterator[str]:
    if value and isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value if isinstance(value, str) else dumps(value)
