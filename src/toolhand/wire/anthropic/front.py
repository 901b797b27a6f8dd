"""Reads a client's Messages request into chat's messages, functions and field names."""

from toolhand.errors import UsageError
from toolhand.wire import serving
from toolhand.wire.anthropic.answer import AnthropicAnswer
from toolhand.wire.anthropic.blocks import NO_SIGNATURE, read_block
from toolhand.wire.encoding import Json
from toolhand.wire.serving import Choice, ClientTool, Front

_HOSTED = ("web_search", "web_fetch", "code_execution", "tool_search", "advisor", "mcp_toolset")
_OWN_FIELDS = {"stop_sequences", "thinking", "output_config", "metadata", "cache_control", "speed"}
_OWN_FIELDS |= {"context_management", "service_tier", "inference_geo", "diagnostics"}
# The effort that stands for a budget for thinking of up to so many tokens.
_EFFORTS = {4096: "low", 16_384: "medium"}


def _read_item(message: Json) -> list[Json]:
    role, blocks = message["role"], message["content"]
    if isinstance(blocks, str):
        return [{"role": role, "content": blocks}]
    if role == "assistant":
        return [_read_reply(blocks)]
    results = [_read_result(block) for block in blocks if block["type"] == "tool_result"]
    parts = [block for block in blocks if block["type"] != "tool_result"]
    return [*results, {"role": role, "content": _read_content(parts)}] if parts else results


def _read_content(blocks: str | list[Json]) -> str | list[Json]:
    """Chat's content. One text is a string, since a client makes it a block only to mark it."""
    if isinstance(blocks, str):
        return blocks
    parts = list(map(read_block, blocks))
    return parts[0]["text"] if [part["type"] for part in parts] == ["text"] else parts


def _read_result(block: Json) -> Json:
    content = _read_content(block.get("content") or "")
    result = {"role": "tool", "tool_call_id": block["tool_use_id"], "content": content}
    return result | {"is_error": True} if block.get("is_error") else result


def _read_reply(blocks: list[Json]) -> Json:
    """An assistant's message, less the work of any tool that Anthropic ran."""
    texts, thoughts, signed, calls = [], [], [], []
    for block in blocks:
        if block["type"] == "text":
            texts.append(block["text"])
        elif block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": block["input"]}
            calls.append({"id": block["id"], "function": function})
        elif block["type"] in ("thinking", "redacted_thinking"):
            thoughts.append(block.get("thinking") or "")
            if block.get("data") or block.get("signature") not in (None, "", NO_SIGNATURE):
                signed.append(read_block(block))
    message = {"role": "assistant", "content": "".join(texts), "tool_calls": calls}
    message["reasoning_content"] = "".join(thoughts)
    return message | {"output": {"thinking": signed}} if signed else message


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
