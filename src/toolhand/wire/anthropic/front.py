"""Reads a client's Messages request into chat's messages, functions and field names."""

import re

from toolhand.errors import UsageError
from toolhand.wire import serving
from toolhand.wire.anthropic.answer import AnthropicAnswer
from toolhand.wire.anthropic.blocks import (
    NO_SIGNATURE,
    SYSTEM_CACHE,
    THINKING,
    output_of,
    read_block,
    unmarked,
)
from toolhand.wire.encoding import BLOCKS, Json
from toolhand.wire.serving import Choice, ClientTool, Front

_HOSTED = ("web_search", "web_fetch", "code_execution", "tool_search", "advisor", "mcp_toolset")
_OWN_FIELDS = {"stop_sequences", "thinking", "output_config", "metadata", "cache_control", "speed"}
_OWN_FIELDS |= {"context_management", "service_tier", "inference_geo", "diagnostics"}
# The effort that stands for a budget for thinking of up to so many tokens.
_EFFORTS = {4096: "low", 16_384: "medium"}
_HOUR_MARK = re.compile(rb'"cache_control"\s*:\s*\{[^{}]{0,99}"ttl"\s*:\s*"1h"')


def cache_fields(beginning: bytes, history: bytes) -> Json:
    """The fields that make our marks last an hour, where the client's do."""
    mark = {"type": "ephemeral", "ttl": "1h"}
    if _HOUR_MARK.search(history):
        return {"cache_control": mark}
    return {SYSTEM_CACHE: mark} if _HOUR_MARK.search(beginning) else {}


def _read_item(message: Json) -> list[Json]:
    role, blocks = message["role"], message["content"]
    if isinstance(blocks, str):
        return [{"role": role, "content": blocks}]
    if role == "assistant":
        return [_read_reply(blocks)]
    results = [_read_result(block) for block in blocks if block["type"] == "tool_result"]
    parts = [block for block in blocks if block["type"] != "tool_result"]
    return [*results, {"role": role, **_read_content(parts)}] if parts else results


def _read_content(blocks: str | list[Json]) -> Json:
    """The content. One text is a string, since a client makes it a block only to mark it."""
    if isinstance(blocks, str):
        return {"content": blocks}
    parts = [part for block in blocks for part in read_block(block)]
    read = {"content": parts[0]["text"] if [part["type"] for part in parts] == ["text"] else parts}
    if any(block["type"] in ("document", "search_result") for block in blocks):
        read[BLOCKS] = {"content": list(map(unmarked, blocks))}
    return read


def _read_result(block: Json) -> Json:
    content = _read_content(block.get("content") or "")
    result = {"role": "tool", "tool_call_id": block["tool_use_id"], **content}
    return result | {"is_error": True} if block.get("is_error") else result


def _read_reply(blocks: list[Json]) -> Json:
    """An assistant's message, less the work of any tool that Anthropic ran."""
    texts, thoughts, kept, calls = [], [], [], []
    for block in blocks:
        if block["type"] == "text":
            texts.append(block["text"])
        elif block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": block["input"]}
            calls.append({"id": block["id"], "function": function})
        elif block["type"] in THINKING:
            thoughts.append(block.get("thinking") or "")
        is_signed = block.get("data") or block.get("signature") not in (None, "", NO_SIGNATURE)
        if block["type"] in ("text", "tool_use") or (block["type"] in THINKING and is_signed):
            kept.append(unmarked(block))
    message = {"role": "assistant", "content": "".join(texts), "tool_calls": calls}
    message["reasoning_content"] = "".join(thoughts)
    return message | {"output": output} if (output := output_of(kept)) else message


def _read_tool(spec: Json) -> ClientTool:
    if "input_schema" in spec:
        described = {key: spec[key] for key in ("description", "strict") if spec.get(key)}
        function = {"name": spec["name"], **described, "parameters": spec["input_schema"]}
        return ClientTool(function, spec["name"])
    if spec.get("type", "").startswith(_HOSTED):
        return serving.hosted(spec)
    name = spec.get("name") or spec["type"]
    raise UsageError(f"The tool {name!r} has no input_schema, so its calls cannot be checked.")


def _read_choice(choice: str | Json) -> Choice:
    if isinstance(choice, str):
        raise TypeError("it must be an object")
    mode = choice["name"] if choice["type"] == "tool" else choice["type"].replace("any", "required")
    return Choice(mode, is_parallel=not choice.get("disable_parallel_tool_use"))


def _read_fields(given: Json) -> Json:
    fields = {name: value for name, value in given.items() if name not in _OWN_FIELDS}
    if stop := given.get("stop_sequences"):
        fields["stop"] = stop
    config, thinking = given.get("output_config", {}), given.get("thinking", {})
    if thinking.get("type") == "disabled":
        fields["reasoning_effort"] = "none"
    elif effort := config.get("effort"):
        fields["reasoning_effort"] = effort
    elif budget := thinking.get("budget_tokens"):
        fitting = (effort for most, effort in _EFFORTS.items() if budget <= most)
        fields["reasoning_effort"] = next(fitting, "high")
    if form := config.get("format"):
        described = {"name": "reply", "schema": form["schema"]}
        fields["response_format"] = {"type": "json_schema", "json_schema": described}
    return fields


MESSAGES = Front(
    path="messages",
    history="messages",
    system="system",
    read_item=_read_item,
    read_tools=lambda specs: list(map(_read_tool, specs)),
    read_choice=_read_choice,
    read_fields=_read_fields,
    answer=AnthropicAnswer,
)
