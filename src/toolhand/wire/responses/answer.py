"""Writes an answer for a client of the Responses API, whole or as events."""

import itertools
import os

from toolhand.messages import Call
from toolhand.messages.usage import Usage
from toolhand.wire.encoding import Json, as_object
from toolhand.wire.serving import Answer, ClientTool, Outcome, Problem, free_form_text, named_event

# What a response repeats of its request, with the API's defaults.
_REPEATED: Json = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "metadata": {}}
_REPEATED |= dict.fromkeys(["temperature", "top_p", "max_output_tokens", "instructions"])


class ResponsesAnswer(Answer):
    id_prefix = "resp_"

    def __init__(self, model: str, request: Json) -> None:
        super().__init__(model, request)
        self._numbers = itertools.count()
        self._has_begun = False
        self._output: list[Json] = []  # the items that are done
        self._open: Json = {}  # the item that is streaming, without its text
        self._pieces: list[str] = []

    def whole(self, outcome: Outcome) -> Json:
        if outcome.reasoning:
            self._output.append(_with_text(_empty_item("reasoning"), outcome.reasoning))
        if outcome.text or not (outcome.calls or outcome.refusal):
            self._output.append(_with_text(_empty_item("message"), outcome.text))
        if outcome.refusal:
            self._output.append(_with_refusal(_empty_item("message"), outcome.refusal))
        self._output += [_call_item(*pair) for pair in outcome.calls]
        return self._final(outcome)

    def reasoning(self, text: str) -> bytes:
        return self._write("reasoning", text)

    def text(self, text: str) -> bytes:
        return self._write("message", text)

    def end(self, outcome: Outcome) -> bytes:
        events = [self._begin(), self._close_item()]
        events += [self._call_events(_call_item(*pair)) for pair in outcome.calls]
        if outcome.refusal:
            events.append(self._refusal_events(outcome.refusal))
        final = self._final(outcome)
        return b"".join([*events, self._event(f"response.{final['status']}", response=final)])

    def keep_alive(self) -> bytes:
        # An event, since Codex does not count a comment as a sign of life.
        return self._begin() or self._event("response.in_progress", response=self._response())

    def failed(self, problem: Problem) -> bytes:
        """Codex reads the first event, and the SDKs raise their error on the second."""
        error = self.error(problem)["error"]
        reason = {"code": error["code"] or error["type"], "message": problem.message}
        response = self._response() | {"status": "failed", "error": reason}
        events = self._begin() + self._event("response.failed", response=response)
        return events + self._event("error", **reason, param=None, error=error)

    def _response(self) -> Json:
        repeated = {name: self.request.get(name, default) for name, default in _REPEATED.items()}
        return repeated | {
            "id": self.id,
            "object": "response",
            "created_at": self.created,
            "model": self.model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "store": False,
            "output": self._output,
            "usage": None,
        }

    def _final(self, outcome: Outcome) -> Json:
        ending: Json = {"status": "completed", "usage": self._usage(outcome.usage)}
        if outcome.refusal == "" or (outcome.is_cut and not outcome.calls):
            reason = "max_output_tokens" if outcome.is_cut else "content_filter"
            ending |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return self.upstream.fields | self._response() | ending | outcome.fields

    def _usage(self, usage: Usage) -> Json:
        cached = {
            "cached_tokens": usage.cache_hit_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        }
        counts = {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "input_tokens_details": cached,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        }
        return self.with_upstream_usage(counts, usage)

    def _event(self, kind: str, **data: object) -> bytes:
        return named_event({"type": kind, "sequence_number": next(self._numbers), **data})

    def _item_event(self, kind: str, item: Json, **data: object) -> bytes:
        place = {"item_id": item["id"], "output_index": len(self._output)}
        return self._event(f"response.{kind}", **place, **data)

    def _begin(self) -> bytes:
        if self._has_begun:
            return b""
        self._has_begun, response = True, self._response()
        created = self._event("response.created", response=response)
        return created + self._event("response.in_progress", response=response)

    def _add_item(self, item: Json) -> bytes:
        return self._event("response.output_item.added", output_index=len(self._output), item=item)

    def _finish_item(self, item: Json) -> bytes:
        event = self._event("response.output_item.done", output_index=len(self._output), item=item)
        self._output.append(item)
        return event

    def _write(self, kind: str, text: str) -> bytes:
        events = b""
        if self._open.get("type") != kind:
            events = self._begin() + self._close_item()
            self._open = _empty_item(kind)
            events += self._add_item(self._open) + self._part_event("added", "")
        self._pieces.append(text)
        return events + self._text_event("delta", delta=text)

    def _close_item(self) -> bytes:
        if not self._open:
            return b""
        text = "".join(self._pieces)
        events = self._text_event("done", text=text) + self._part_event("done", text)
        item, self._open, self._pieces = _with_text(self._open, text), {}, []
        return events + self._finish_item(item)

    def _text_event(self, stage: str, **data: str) -> bytes:
        item = self._open
        if item["type"] == "reasoning":
            return self._item_event(
                f"reasoning_summary_text.{stage}", item, summary_index=0, **data
            )
        return self._item_event(f"output_text.{stage}", item, content_index=0, logprobs=[], **data)

    def _part_event(self, stage: str, text: str) -> bytes:
        item, part = self._open, _part(self._open, text)
        if item["type"] == "reasoning":
            kind = f"reasoning_summary_part.{stage}"
            return self._item_event(kind, item, summary_index=0, part=part)
        return self._item_event(f"content_part.{stage}", item, content_index=0, part=part)

    def _refusal_events(self, words: str) -> bytes:
        item = _with_refusal(empty := _empty_item("message"), words)
        (part,) = item["content"]
        stages: dict[str, Json] = {
            "content_part.added": {"part": part | {"refusal": ""}},
            "refusal.delta": {"delta": words},
            "refusal.done": {"refusal": words},
            "content_part.done": {"part": part},
        }
        events = self._add_item(empty)
        for kind, data in stages.items():
            events += self._item_event(kind, item, content_index=0, **data)
        return events + self._finish_item(item)

    def _call_events(self, item: Json) -> bytes:
        if item["type"] == "tool_search_call":
            return self._add_item(item) + self._finish_item(item)
        key = "input" if "input" in item else "arguments"
        events = self._add_item(item | {key: "", "status": "in_progress"})
        events += self._item_event(f"{item['type']}_{key}.delta", item, delta=item[key])
        whole = {"name": item["name"], key: item[key]}
        events += self._item_event(f"{item['type']}_{key}.done", item, **whole)
        return events + self._finish_item(item)


def _item_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(12).hex()}"


def _empty_item(kind: str) -> Json:
    if kind == "reasoning":
        return {"type": kind, "id": _item_id("rs"), "summary": []}
    message = {"role": "assistant", "status": "in_progress", "content": []}
    return {"type": kind, "id": _item_id("msg"), **message}


def _part(item: Json, text: str) -> Json:
    if item["type"] == "reasoning":
        return {"type": "summary_text", "text": text}
    return {"type": "output_text", "text": text, "annotations": []}


def _with_text(item: Json, text: str) -> Json:
    if item["type"] == "reasoning":
        return item | {"summary": [_part(item, text)]}
    return item | {"status": "completed", "content": [_part(item, text)]}


def _with_refusal(item: Json, words: str) -> Json:
    return item | {"status": "completed", "content": [{"type": "refusal", "refusal": words}]}


def _call_item(call: Call, tool: ClientTool) -> Json:
    item: Json = {"call_id": call.id, "status": "completed"}
    if tool.kind == "search":
        item |= {"execution": "client", "arguments": as_object(call)}
        return {"type": "tool_search_call", "id": _item_id("tsc"), **item}
    item |= (
        {"name": tool.name, "namespace": tool.namespace} if tool.namespace else {"name": tool.name}
    )
    if tool.kind == "custom":
        item["input"] = free_form_text(call)
        return {"type": "custom_tool_call", "id": _item_id("ctc"), **item}
    return {"type": "function_call", "id": _item_id("fc"), **item, "arguments": call.arguments}
