"""Reads chat completions, whole or in chunks."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from types import GenericAlias, UnionType
from typing import Any

import msgspec
from msgspec import Struct

from toolhand.messages import Emit, Request
from toolhand.wire.encoding import Json
from toolhand.wire.failure import Failure
from toolhand.wire.fragments import Arguments
from toolhand.wire.reader import Reader
from toolhand.wire.relayed import Relayed, extend, unknown


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Arguments = None


class _Fragment(Struct, gc=False):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    name: str | None = None
    arguments: Arguments = None
    extra_content: Any = None


class _Message(Struct, gc=False):
    content: Any = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_Fragment | None] | _Fragment | None = None
    function_call: _Function | None = None
    extra_content: Any = None


class _Choice(Struct, gc=False):
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Groq(Struct, gc=False):
    error: Any = None  # why the stream stopped early
    usage: dict[str, Any] | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    id: Any = None
    model: Any = None
    usage: dict[str, Any] | None = None
    system_fingerprint: Any = None
    error: Any = None
    message: Any = None
    msg: Any = None
    detail: Any = None
    base_resp: Any = None  # MiniMax
    x_groq: _Groq | None = None


_KNOWN = {"id", "object", "created", "model", "choices", "usage", "obfuscation"}
_KNOWN_IN_CHOICE = {*_Choice.__struct_fields__, "index", "logprobs"}
_KNOWN_IN_MESSAGE = {*_Message.__struct_fields__, "role"}
_decode = msgspec.json.Decoder(_Chunk, strict=False).decode


def _only(kind: type[Struct], *unread: str, **types: Any) -> Any:
    """A struct like `kind` that takes these fields, passes over `unread`, and refuses the rest."""
    hints = {name: types.get(name) for name in kind.__struct_fields__ if name not in unread}
    fields = [
        (name, hint, None if isinstance(hint, UnionType | None) else msgspec.NODEFAULT)
        for name, hint in hints.items()
    ]
    return msgspec.defstruct(kind.__name__, fields, kw_only=True, gc=False)


@cache
def _plain_decoder() -> Callable[[bytes], Any]:
    """Decodes a chunk that has only more text, reasoning or arguments."""
    call = _only(_Fragment, index=int | None, function=_only(_Function, arguments=str))
    text, calls = str | None, GenericAlias(list, call) | None
    delta = _only(_Message, content=text, reasoning_content=text, tool_calls=calls)
    one_choice = GenericAlias(tuple, _only(_Choice, delta=delta))
    chunk = _only(_Chunk, "id", "model", "system_fingerprint", choices=one_choice)
    return msgspec.json.Decoder(chunk).decode


class ChatReader(Reader):
    def __init__(self, request: Request, emit: Emit | None) -> None:
        super().__init__(request, emit)
        self._field = ""  # where this endpoint puts reasoning
        self._details: list[dict[str, Any]] = []
        self._streamed = False

    def take(self, document: bytes) -> None:
        chunk = _decode(document)
        if chunk.error or (chunk.choices is None and _is_error(chunk)):
            raise Failure.from_body(document)
        if not self.usage.id and chunk.id:
            self.usage.id, self.fingerprint = str(chunk.id), str(chunk.system_fingerprint or "")
        if not self.usage.model and chunk.model:
            self.usage.model = str(chunk.model)
        if chunk.usage:
            self.usage.count(chunk.usage)
        if groq := chunk.x_groq:
            if groq.usage and not chunk.usage:
                self.usage.count(groq.usage)
            if groq.error:
                raise Failure.from_body(msgspec.json.encode({"error": groq.error}))
        for choice in chunk.choices or ():
            if choice.error:
                raise Failure.from_body(msgspec.json.encode(choice.error))
            if choice.message and not self._streamed:
                self._take_message(choice.message, whole=True)
            elif choice.delta:
                self._take_message(choice.delta, whole=False)
                self._streamed = self._streamed or bool(self.text or choice.delta.tool_calls)
            if choice.finish_reason and self.finish in ("", "stop", "tool_calls"):
                self.finish = choice.finish_reason.lower()

    def take_together(self, documents: Sequence[bytes]) -> bool:
        """Take a run of plain chunks, as nearly all of a stream's are, as one delta."""
        if not (self.usage.id and self.usage.model):
            return False
        try:
            deltas = [chunk.choices[0].delta for chunk in map(_plain_decoder(), documents)]
        except msgspec.DecodeError, RecursionError, UnicodeError:
            return False
        text = "".join([delta.content for delta in deltas if delta.content])
        thoughts = [d.reasoning_content for d in deltas if d.reasoning_content is not None]
        joined = _Message(text, reasoning_content="".join(thoughts) if thoughts else None)
        self._take_message(joined, whole=False)
        calls = [call for delta in deltas if delta.tool_calls for call in delta.tool_calls]
        for index, alike in groupby(calls, attrgetter("index")):
            self.fragments.add_pieces(index, [call.function.arguments for call in alike])
        self._streamed = self._streamed or bool(self.text or calls)
        return True

    def note_unknown(self, document: Json, relayed: Relayed) -> None:
        relayed.fields |= unknown(document, _KNOWN)
        relayed.usage = document.get("usage") or relayed.usage
        for choice in document.get("choices") or ():
            relayed.choice |= unknown(choice, _KNOWN_IN_CHOICE)
            if logprobs := unknown(choice.get("logprobs")):
                extend(relayed.choice.setdefault("logprobs", {}), logprobs)
            said = choice.get("delta") or choice.get("message")
            extend(relayed.message, unknown(said, _KNOWN_IN_MESSAGE))

    def _take_message(self, message: _Message, whole: bool) -> None:
        if message.refusal and not message.content:
            self.refusal.append(message.refusal)
        if content := message.content:
            if type(content) is str:
                self.text.append(content)
            else:
                self._take_parts(content, self.text)
        if message.reasoning_content is not None:
            self._field = "reasoning_content"
            self.reasoning.append(message.reasoning_content)
        if message.reasoning and not message.reasoning_content and type(message.reasoning) is str:
            self._field = self._field or "reasoning"
            self.reasoning.append(message.reasoning)
        if message.reasoning_details:
            self._take_details(message.reasoning_details, whole)
        if message.extra_content:
            self.echo["extra_content"] = message.extra_content
        if calls := message.tool_calls or (
            message.function_call and _Fragment(function=message.function_call)
        ):
            for call in filter(None, calls if isinstance(calls, list) else [calls]):
                function = call.function or call
                self.fragments.add(
                    object() if whole else call.index,
                    "" if call.id is None else str(call.id),
                    function.name or "",
                    function.arguments,
                    call.extra_content,
                )

    def _take_parts(self, parts: Any, into: list[str]) -> None:
        for part in parts if isinstance(parts, list) else [parts]:
            if isinstance(part, str):
                into.append(part)
            elif isinstance(part, dict) and "thinking" in part:  # Mistral
                self._take_parts(part["thinking"], self.reasoning)
            elif isinstance(part, dict):
                self._take_parts(part.get("text"), into)

    def _take_details(self, pieces: list[dict[str, Any]], whole: bool) -> None:
        """Join the pieces of OpenRouter's signed blocks, since it wants each back whole."""
        for piece in pieces:
            key = piece.get("index"), piece.get("type")
            blocks = (b for b in self._details[:-9:-1] if (b.get("index"), b.get("type")) == key)
            block = None if whole or "data" in piece else next(blocks, None)
            if block is None:
                self._details.append(block := {})
            for name, value in piece.items():
                if name in ("text", "summary") and isinstance(value, str):
                    if not isinstance(block.get(name), _Pieces):
                        block[name] = _Pieces()
                    block[name].append(value)
                elif value or name not in block:
                    block[name] = value

    def settle(self) -> None:
        if self._field:
            self.echo[self._field] = None  # stands for Reply.reasoning, which is stored once
        if self._details:
            self.echo["reasoning_details"] = [
                {k: "".join(v) if isinstance(v, _Pieces) else v for k, v in block.items()}
                for block in self._details
            ]


def _is_error(chunk: _Chunk) -> bool:
    has_failed = isinstance(chunk.base_resp, dict) and chunk.base_resp.get("status_code")
    return bool(chunk.message or chunk.msg or chunk.detail or has_failed)


class _Pieces(list[str]):
    pass
