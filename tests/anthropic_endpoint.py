"""Replies in Anthropic's Messages API, and its rules for a request. A test holds it to the SDK."""

import json
import re

from endpoint import Raw, refusal

USAGE = {"input_tokens": 10, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 5}
FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "thinking"}
FIELDS |= {"cache_control", "output_config", "stop_sequences", "metadata"}
TOOL_FIELDS = {"name", "description", "input_schema", "strict"}


def text(words):
    return {"type": "text", "text": words}


def use(name, id="toolu_1", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def events_of(whole):
    start = whole | {"content": [], "stop_reason": None, "usage": USAGE | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(whole["content"]):
        emptied = {key: type(block[key])() for key in block.keys() & {"text", "thinking", "signature", "input"}}  # fmt: skip
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        for key in sorted(emptied, reverse=True):
            kind, field = ("input_json", "partial_json") if key == "input" else (key, key)
            value = json.dumps(block[key]) if key == "input" else block[key]
            for at in range(0, len(value), 4):
                delta = {"type": f"{kind}_delta", field: value[at : at + 4]}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {key: whole.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 9}}
    yield {"type": "message_stop"}


def stream_of(whole):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events_of(whole)]


def whole_message(*blocks, **fields):
    reason = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    head = {"id": "msg_up", "type": "message", "role": "assistant", "model": "claude-opus-5"}
    whole = head | {"content": blocks, "stop_reason": reason, "usage": USAGE | {"output_tokens": 9}}
    return whole | fields


def message(*blocks, **fields):
    whole = whole_message(*blocks, **fields)
    return lambda request: Raw(stream_of(whole) if request.get("stream") else whole)


def rules(request):
    """What the API refuses, as a rule for `serve`."""
    if extra := request.keys() - FIELDS - {"temperature"}:
        return refusal(f"{min(extra)}: Extra inputs are not permitted")
    assert request["max_tokens"] > 0
    for tool in request.get("tools", ()):
        assert tool.keys() <= TOOL_FIELDS and tool["input_schema"]
    waiting = []
    for turn in request["messages"]:
        blocks = turn["content"]
        assert turn["role"] in ("user", "assistant") and blocks
        if isinstance(blocks, list):
            assert all(block["text"].strip() for block in blocks if block["type"] == "text")
            assert [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"] == waiting
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            assert all(re.fullmatch(r"[\w-]+", id, re.A) for id in waiting)
    return None
