"""Reads a request's JSON, without going through a long history that has come before."""

import json
import os
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from aiohttp import web
from cachetools import LRUCache
from msgspec import Raw

from toolhand.wire.encoding import Json

MAX_BYTES = 2**26
LONG = 2**16  # bytes; a shorter body is quicker to read than to look up
_EDGE = 64  # bytes by which an item is found in its body
_STAND_IN = Raw(b'"%s"' % os.urandom(8).hex().encode())  # for the items that are skipped
# One pass over a body, which leaves the items of its lists as bytes.
_split = msgspec.json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None]).decode


class _Seen(NamedTuple):
    data: bytes
    start: int  # of the history's first item
    end: int  # of its last
    items: list[Raw]


class Bodies:
    def __init__(self) -> None:
        self._seen = LRUCache[object, _Seen](MAX_BYTES, lambda seen: len(seen.data) * 2)

    def split(self, data: bytes, history: str, client: bytes) -> dict[str, Any]:
        """A body's fields. The items of a list are left as bytes."""
        if len(data) < LONG:
            return _split_all(data)
        key, fields = (client, history, hash(data[:LONG])), None
        seen = self._seen.pop(key, None)
        goes_on = seen and data.startswith(memoryview(seen.data)[: seen.end])
        if seen and goes_on and (fields := _split_around(data, history, seen.start, seen.end)):
            # Copies, since each would otherwise keep the whole of this body's other fields alive.
            fields[history] = [*seen.items, *(item.copy() for item in fields[history][1:])]
        fields = fields or _split_all(data)
        if (items := fields.get(history)) and type(items) is list and len(data) * 2 <= MAX_BYTES:
            first, last = memoryview(items[0])[:_EDGE], memoryview(items[-1])[-_EDGE:]
            start, end = data.find(first), data.rfind(last) + len(last)
            # The same bytes may stand in another field too, so check that these are the ends.
            if _split_around(data, history, start, end) == fields | {history: [_STAND_IN]}:
                self._seen[key] = _Seen(data, start, end, items)
        return fields


async def read(request: web.Request) -> bytes:
    """The body. `request.read` copies it twice, which a long history makes costly."""
    chunks, size = [], 0
    request.content.set_read_chunk_size(request.client_max_size)
    async for chunk in request.content.iter_any():
        chunks.append(chunk)
        if (size := size + len(chunk)) > request.client_max_size:
            raise web.HTTPRequestEntityTooLarge(request.client_max_size, size)
    return b"".join(chunks)


def _split_around(data: bytes, history: str, start: int, end: int) -> dict[str, Any] | None:
    """The fields with a stand-in for a span, or None unless that is how the history begins."""
    with suppress(msgspec.DecodeError):
        fields = _split(b"".join([data[:start], _STAND_IN, data[end:]]))
        if isinstance(items := fields.get(history), list) and items[:1] == [_STAND_IN]:
            return fields
    return None


def _split_all(data: bytes) -> dict[str, Any]:
    try:
        return _split(data)
    except msgspec.DecodeError as error:
        # JavaScript leaves half of an emoji when it cuts a text, and msgspec refuses that.
        with suppress(ValueError):
            return _split(json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace"))
        raise error from None
