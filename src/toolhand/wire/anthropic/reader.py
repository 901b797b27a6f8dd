"""Reads a reply in Anthropic's Messages API, whole or as events."""

from itertools import starmap
from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolhand.messages import Emit, Request
from toolhand.wire.anthropic.blocks import output_of
from toolhand.wire.encoding import Json
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirk
from toolhand.wire.reader import Reader
from toolhand.wire.relayed import Relayed, unknown


class _Block(Struct, gc=False):
    """A content block, or more of one."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    data: Any = None  # of redacted thinking
    citations: list[Json] | None = None
    citation: Json | None = None
    id: str = ""
    name: str = ""
    input: Raw = Raw()  # as it was written, so that no number is rounded
    partial_json: str = ""
    stop_reason: str | None = None


class _Message(Struct):
    type: str = ""
    id: str = ""
    model: str = ""
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: Json | None = None


class _Event(_Message):
    index: int = 0
    message: _Message | str | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    error: Any = None
    choices: Any = None


_KNOWN = {*_Event.__struct_fields__, "role"}
_decode = msgspec.json.Decoder(_Event).decode


class AnthropicReader(Reader):
    def __init__(self, request: Request, emit: Emit | None) -> None:
        super().__init__(request, emit)
        self._counts: Json = {}
        self._blocks: dict[int, tuple[_Block, list[str]]] = {}  # each with its streamed pieces

    def take(self, document: bytes) -> None:
        event = _decode(document)
        if event.error or isinstance(event.message, str):
            raise Failure.from_body(document)
        if event.choices is not None:
            raise Failure.needing(Quirk.CHAT_ONLY, "The server speaks only chat completions")
        if event.type == "content_block_delta" and event.delta:
            self._take_more(event.index, event.delta)
        elif event.content_block:
            self._take_block(event.index, event.content_block)
        elif event.type == "content_block_stop":
            self._end(event.index)
        elif event.type == "message_stop":
            self.done = True
        else:
            self._take_message(event.message or event)
            self.finish = (event.delta and event.delta.stop_reason) or self.finish

    def _take_message(self, message: _Message) -> None:
        self.usage.id = self.usage.id or message.id
        self.usage.model = self.usage.model or message.model
        self.finish = message.stop_reason or self.finish
        for index, block in enumerate(message.content or ()):
            self._take_block(index, block)
            self._end(index)
        if message.usage:
            self._counts |= {name: count for name, count in message.usage.items() if count}
            usage = self.usage
            usage.count(self._counts)
            usage.input_tokens += usage.cache_hit_tokens + usage.cache_write_tokens

    def _take_block(self, index: int, block: _Block) -> None:
        self._blocks[index] = block, []
        self._take_more(index, block)

    def _take_more(self, index: int, more: _Block) -> None:
        block, pieces = self._blocks.setdefault(index, (more, []))
        if more.text:
            self.text.append(more.text)
        if more.thinking:
            self.reasoning.append(more.thinking)
        if piece := more.text or more.thinking or more.partial_json:
            pieces.append(piece)
        if more.citation:
            block.citations = block.citations or []
            block.citations.append(more.citation)
        if more.signature and more is not block:
            block.signature = (block.signature or "") + more.signature

    def _end(self, index: int) -> None:
        if index in self._blocks and (block := _written(*self._blocks[index])):
            self.end_block(block)

    def settle(self) -> None:
        if not (self.finish or self.done) and self._blocks:  # more calls may have been coming
            raise Failure("The reply broke off")
        for block, pieces in self._blocks.values():
            if block.type == "tool_use":
                arguments = "".join(pieces) or bytes(block.input).decode()
                self.fragments.add(object(), block.id, block.name, arguments)
        if output := output_of(list(filter(None, starmap(_written, self._blocks.values())))):
            self.echo["output"] = output

    def note_unknown(self, document: Json, relayed: Relayed) -> None:
        if document.get("type") in ("message", "message_start", "message_delta"):
            for part in document.get("message", document), document.get("delta", {}):
                relayed.fields |= unknown(part, _KNOWN)
            relayed.usage = self._counts


def _written(block: _Block, pieces: list[str]) -> Json:
    """A whole block, or nothing if it is of a kind that does not go back. A call is only a type."""
    known: dict[str, Json] = {
        "text": {"text": "".join(pieces), "citations": block.citations},
        "thinking": {"thinking": "".join(pieces), "signature": block.signature or ""},
        "redacted_thinking": {"data": block.data},
        "tool_use": {},
    }
    return {"type": block.type, **known[block.type]} if block.type in known else {}
