"""Puts a client's messages in the order endpoints take: a reply, its results, then the rest."""

import os
import re

from toolhand.wire.encoding import BLOCKS, Json
from toolhand.wire.images import text_part

_OUR_ID = re.compile(r"call_([0-9a-f]{24})_\d+")


def new_ids(count: int) -> list[str]:
    """Ids for the calls of one reply. They share a random mark, by which it is known again."""
    mark = os.urandom(12).hex()
    return [f"call_{mark}_{number}" for number in range(count)]


def mark_in(id: object) -> str | None:
    return found[1] if (found := _OUR_ID.fullmatch(str(id))) else None


def in_order(messages: list[Json], joins_replies: bool) -> list[Json]:
    """The messages with each reply in one piece, and with nothing between it and its results."""
    ordered: list[Json] = []
    put_off: list[Json] = []  # what has come since the latest reply, other than results
    reply: Json = {}
    at = 0  # the reply's position
    for message in messages:
        if (role := message["role"]) == "tool":
            result, attached = _split_result(message)
            ordered.append(result)
            put_off += attached
        elif role != "assistant":
            put_off.append(message)
        elif reply and joins_replies and at == len(ordered) - 1 and not put_off:
            ordered[at] = reply = _joined(reply, message)
        elif (mark := _mark(reply)) and mark == _mark(message):
            # Loops often repeat the reply, or a piece of it, before each result.
            known = {call.get("id") for call in reply["tool_calls"]}
            calls = [call for call in message["tool_calls"] if call.get("id") not in known]
            ordered[at] = reply = _joined(reply, {"tool_calls": calls})
        else:
            ordered += [*put_off, message]
            put_off, reply, at = [], message, len(ordered) - 1
    return ordered + put_off


def _mark(reply: Json) -> str | None:
    calls = reply.get("tool_calls")
    return mark_in(calls[0].get("id")) if calls else None


def _joined(first: Json, second: Json) -> Json:
    joined = first | {key: value for key, value in second.items() if value}
    for key in "tool_calls", "reasoning_content":
        if first.get(key) and second.get(key):
            joined[key] = first[key] + second[key]
    if first.get("content") and second.get("content"):
        joined["content"] = [*_parts(first["content"]), *_parts(second["content"])]
    if (ours := first.get("output")) and (more := second.get("output")):
        joined["output"] = {key: ours.get(key, []) + more.get(key, []) for key in ours | more}
    return joined


def _parts(content: str | list[Json]) -> list[Json]:
    return [text_part(content)] if isinstance(content, str) else content


def _split_result(message: Json) -> tuple[Json, list[Json]]:
    """A result, and a message for what no result can hold, such as a file or an image's URL."""
    if type(parts := message.get("content")) is not list or all(map(_fits_a_result, parts)):
        return message, []
    kept = [*filter(_fits_a_result, parts), text_part("[More of this result follows.]")]
    heading = text_part("[From a result above, and not from the user:]")
    moved = [heading, *(part for part in parts if not _fits_a_result(part))]
    blocks: Json = {BLOCKS: {"content": []}} if BLOCKS in message else {}  # the result has them all
    return message | {"content": kept}, [{"role": "user", "content": moved, **blocks}]


def _fits_a_result(part: Json) -> bool:
    is_inline = part["type"] == "image_url" and part["image_url"]["url"].startswith("data:")
    return bool(is_inline or part["type"] == "text")
