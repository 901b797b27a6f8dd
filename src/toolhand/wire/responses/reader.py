"""Reads a reply in the Responses API, whole or as events."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from toolhand.messages import Emit, Request
from toolhand.wire.encoding import Json, encode
from toolhand.wire.failure import Failure
from toolhand.wire.fragments import Arguments
from toolhand.wire.reader import Reader
from toolhand.wire.relayed import Relayed, unknown


class _Response(Struct):
    id: str = ""
    model: str = ""
    status: str | None = None
    error: Any = None
    incomplete_details: dict[str, str | None] | None = None
    output: list[Raw] | None = None
    usage: Json | None = None


class _Event(_Response):
    type: str = ""
    delta: Any = None
    item: Json | None = None
    response: _Response | None = None


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str = ""
    call_id: str = ""
    name: str = ""
    arguments: Arguments = None
    phase: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None


_decode = msgspec.json.Decoder(_Event).decode
_decode_item = msgspec.json.Decoder(_Item).decode


class ResponsesReader(Reader):
    """Reads a reply: text from the deltas if there were any, and calls from the last event.

    Commentary is what the model says while it works. It is a reply's text only beside calls.
    """

    def __init__(self, request: Request, emit: Emit | None) -> None:
        super().__init__(request, emit)
        self._phase: str | None = None  # of the item that is streaming

    def take(self, document: bytes) -> None:
        event = _decode(document)
        if event.type == "error" or event.error:
            raise Failure.from_body(document)
        if isinstance(event.delta, str):
            if event.type == "response.refusal.delta":
                self.refusal.append(event.delta)
            elif event.type == "response.output_text.delta":
                if self._phase != "commentary":
                    self.text.append(event.delta)
            elif event.type.startswith("response.reasoning"):
                self.reasoning.append(event.delta)
        elif event.item and event.type == "response.output_item.added":
            self._phase = event.item.get("phase")
        elif not event.type:
            self._take_response(event)
        elif event.response and event.type.endswith(("completed", "incomplete", "failed")):
            self._take_response(event.response)

    def note_unknown(self, document: Json, relayed: Relayed) -> None:
        if response := document.get("response") if "type" in document else document:
            relayed.fields = unknown(response, _Response.__struct_fields__)
            relayed.usage = unknown(response.get("usage"))
            relayed.id, relayed.model = response.get("id", ""), response.get("model", "")

    def _take_response(self, response: _Response) -> None:
        items = [(raw, _decode_item(raw)) for raw in response.output or []]
        self.usage.id, self.usage.model = response.id, response.model
        self.usage.count(response.usage or {})
        if response.error:
            raise Failure.from_body(encode(response.error))
        self.finish, self.done = _finish(response), True
        had_reasoning, has_calls, messages = bool(self.reasoning), False, []
        output = self.echo.setdefault("output", {})
        for raw, item in items:
            if item.type == "function_call":
                self.fragments.add(object(), item.call_id, item.name, item.arguments)
                has_calls = True
            elif item.type == "reasoning":
                if not had_reasoning:
                    self.reasoning += [part.text for part in item.summary or item.content or []]
                fields = msgspec.json.decode(raw)
                if fields.get("encrypted_content") or item.content:  # a bare id would not be found
                    kept = {key: value for key, value in fields.items() if value is not None}
                    output.setdefault("reasoning", []).append(kept)
            elif item.type == "message":
                messages.append(item)
        self._take_messages(messages, has_calls, output)

    def _take_messages(self, messages: list[_Item], has_calls: bool, output: Json) -> None:
        answers = [item for item in messages if item.phase != "commentary"]
        remarks = [_text(item) for item in messages if item.phase == "commentary"]
        if answers and answers[-1].phase:
            output["message"] = {"phase": answers[-1].phase}
        if remarks and has_calls and not answers:
            self.text, output["message"] = ["\n\n".join(remarks)], {"phase": "commentary"}
        elif remarks:
            self.text, output["commentary"] = list(map(_text, answers)), remarks
            self.reasoning += [f"\n\n{text}" if self.reasoning else text for text in remarks]
        elif not (self.text or self.refusal):
            for part in (part for answer in answers for part in answer.content or []):
                (self.text if part.text else self.refusal).append(part.text or part.refusal)


def _text(message: _Item) -> str:
    return "".join(part.text or part.refusal for part in message.content or [])


def _finish(response: _Response) -> str:
    """The status as chat's finish reason. A reply that is incomplete for any reason is cut."""
    if response.status != "incomplete":
        return "stop" if response.status in (None, "completed") else str(response.status)
    reason = (response.incomplete_details or {}).get("reason")
    return "content_filter" if reason == "content_filter" else "length"
