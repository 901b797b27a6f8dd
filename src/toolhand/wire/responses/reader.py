"""Reads replies of the Responses API, whole or as events."""

from typing import Any

import msgspec
from msgspec import Struct

from toolhand.wire.encoding import Json, encode
from toolhand.wire.failure import Failure
from toolhand.wire.reader import Reader


class _Response(Struct):
    id: str = ""
    model: str = ""
    status: str | None = None
    error: Any = None
    incomplete_details: dict[str, str | None] | None = None
    output: list[Json] | None = None
    usage: Json | None = None


class _Event(_Response):
    type: str = ""
    delta: Any = None
    response: _Response | None = None


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str = ""
    call_id: str = ""
    name: str = ""
    arguments: Any = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None


_decode = msgspec.json.Decoder(_Event).decode


class ResponsesReader(Reader):
    """Text comes from the deltas, if there were any. Calls come only from the last event."""

    def take(self, document: bytes) -> None:
        event = _decode(document)
        if event.type == "error" or event.error:
            raise Failure.from_body(document)
        if isinstance(event.delta, str):
            if event.type in ("response.output_text.delta", "response.refusal.delta"):
                self.text.append(event.delta)
            elif event.type.startswith("response.reasoning"):
                self.reasoning.append(event.delta)
        elif not event.type:
            self._take_response(event)
        elif event.response and event.type.endswith(("completed", "incomplete", "failed")):
            self._take_response(event.response)

    def _take_response(self, response: _Response) -> None:
        self.usage.id, self.usage.model = response.id, response.model
        self.usage.count(response.usage or {})
        if response.error:
            raise Failure.from_body(encode(response.error))
        reason = (response.incomplete_details or {}).get("reason") or "length"
        self.finish = reason if response.status == "incomplete" else response.status or "completed"
        self.done = True
        had_text, had_reasoning = bool(self.text), bool(self.reasoning)
        output = self.echo.setdefault("output", {})
        for raw in response.output or []:
            item = msgspec.convert(raw, _Item)
            if item.type == "function_call":
                self.fragments.add(object(), item.call_id, item.name, item.arguments)
            elif item.type == "reasoning":
                if not had_reasoning:
                    self.reasoning += [part.text for part in item.summary or item.content or []]
                if raw.get("encrypted_content") or item.content:  # a bare id would not be found
                    kept = {key: value for key, value in raw.items() if value is not None}
                    output.setdefault("reasoning", []).append(kept)
            elif item.type == "message":
                if not had_text:
                    self.text += [part.text or part.refusal for part in item.content or []]
                if raw.get("phase"):
                    output["message"] = {"phase": raw["phase"]}
