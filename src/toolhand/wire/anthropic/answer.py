"""Writes an answer for a client of Anthropic's Messages API, whole or as events."""

from toolhand.messages.usage import Usage
from toolhand.wire.anthropic.blocks import NO_SIGNATURE, arranged, write_call
from toolhand.wire.encoding import Json
from toolhand.wire.images import text_part
from toolhand.wire.serving import Answer, Outcome, Problem, named_event

_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class AnthropicAnswer(Answer):
    id_prefix = "msg_"

    def __init__(self, model: str, request: Json) -> None:
        super().__init__(model, request)
        self._has_begun = False
        self._index = 0  # of the block that is open, or else the next
        self._open = ""  # its type
        self._pieces: list[str] = []  # its text so far
        self._room: int | None = None  # for text that was held back when the endpoint ended it

    def whole(self, outcome: Outcome) -> Json:
        output = outcome.output or {}
        if outcome.reasoning and not output.get("thinking"):
            output = output | {"thinking": [_thinking(outcome.reasoning, NO_SIGNATURE)]}
        calls = [write_call(call, call.id, tool.name) for call, tool in outcome.calls]
        blocks = arranged(output, outcome.text + (outcome.refusal or ""), calls)
        message = self._message(outcome.usage) | {"content": blocks}
        return message | self._ending(outcome) | outcome.fields

    def reasoning(self, text: str) -> bytes:
        start = b"" if self._open == "thinking" else self._start_block(_thinking("", ""))
        self._pieces.append(text)
        return start + self._delta("thinking_delta", thinking=text)

    def text(self, text: str) -> bytes:
        if self._room and len(text) > self._room:
            late, rest = text[: self._room], text[self._room :]
            return self.text(late) + self.text(rest)
        is_open = self._open == "text" and self._room != 0
        start = b"" if is_open else self._start_block(text_part(""))
        self._pieces.append(text)
        self._room = self._room and self._room - len(text)
        return start + self._delta("text_delta", text=text)

    def block_end(self, block: Json) -> bytes:
        if block["type"] == "redacted_thinking":
            return self._start_block(block) + self._stop_block()
        if block["type"] == "thinking":
            start = b"" if self._open == "thinking" else self._start_block(_thinking("", ""))
            is_whole = "".join(self._pieces) == block["thinking"]  # and not after a broken try
            return start + self._stop_block(block["signature"] if is_whole else "")
        if block["type"] != "text" or self._open != "text" or self._room is not None:
            return b""
        self._room = max(0, len(block["text"]) - sum(map(len, self._pieces)))
        cited = block["citations"] or ()
        return b"".join(self._delta("citations_delta", citation=one) for one in cited)

    def end(self, outcome: Outcome) -> bytes:
        events = [self._begin(), self.text(outcome.refusal) if outcome.refusal else b""]
        for call, tool in outcome.calls:
            events.append(self._start_block(write_call(call, call.id, tool.name) | {"input": {}}))
            events.append(self._delta("input_json_delta", partial_json=call.arguments))
        ending = {"delta": self._ending(outcome), "usage": self._usage(outcome.usage)}
        events.append(self._stop_block())
        events.append(named_event({"type": "message_delta", **ending, **outcome.fields}))
        return b"".join([*events, named_event({"type": "message_stop"})])

    def keep_alive(self) -> bytes:
        return self._begin() + named_event({"type": "ping"})

    def failed(self, problem: Problem) -> bytes:
        return named_event(self.error(problem))

    @staticmethod
    def error(problem: Problem) -> Json:
        usual = "invalid_request_error" if problem.status < 500 else "api_error"
        # Claude Code shortens its history when it reads Anthropic's words for an overflow.
        message = (
            f"prompt is too long: {problem.message}" if problem.is_overflow else problem.message
        )
        error = {"type": _ERRORS.get(problem.status, usual), "message": message}
        return {"type": "error", "error": error}

    def _message(self, usage: Usage) -> Json:
        head = {"id": self.id, "type": "message", "role": "assistant", "model": self.model}
        empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
        return head | empty | {"usage": self._usage(usage)}

    def _ending(self, outcome: Outcome) -> Json:
        ending = {"stop_sequence": None, **self.upstream.fields}
        stopped = "stop_sequence" if ending["stop_sequence"] else "end_turn"
        reason = "tool_use" if outcome.calls else "max_tokens" if outcome.is_cut else stopped
        return ending | {"stop_reason": reason if outcome.refusal is None else "refusal"}

    def _usage(self, usage: Usage) -> Json:
        counts = {
            "input_tokens": max(0, usage.cache_miss_tokens - usage.cache_write_tokens),
            "cache_read_input_tokens": usage.cache_hit_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        }
        return self.with_upstream_usage(counts, usage)

    def _begin(self) -> bytes:
        if self._has_begun:
            return b""
        self._has_begun = True
        return named_event({"type": "message_start", "message": self._message(Usage([]))})

    def _start_block(self, block: Json) -> bytes:
        events = self._begin() + self._stop_block()
        self._open, self._pieces, self._room = block["type"], [], None
        return events + self._block_event("start", content_block=block)

    def _stop_block(self, signature: str = "") -> bytes:
        if not self._open:
            return b""
        is_thinking, signature = self._open == "thinking", signature or NO_SIGNATURE
        events = self._delta("signature_delta", signature=signature) if is_thinking else b""
        events += self._block_event("stop")
        self._open, self._index = "", self._index + 1
        return events

    def _delta(self, kind: str, **more: object) -> bytes:
        return self._block_event("delta", delta={"type": kind, **more})

    def _block_event(self, stage: str, **data: Json) -> bytes:
        return named_event({"type": f"content_block_{stage}", "index": self._index, **data})


def _thinking(text: str, signature: str) -> Json:
    return {"type": "thinking", "thinking": text, "signature": signature}
