"""Reads a client's Responses request into chat's messages, functions and field names."""

from toolhand.errors import UsageError
from toolhand.support.lenient import dumps
from toolhand.wire import serving
from toolhand.wire.encoding import Json
from toolhand.wire.responses.answer import ResponsesAnswer
from toolhand.wire.responses.items import read_content
from toolhand.wire.serving import ADDED_TOOLS, Choice, ClientTool, Front

_SEARCH = "tool_search"
_NO_NAMESPACE = (None, "", "functions")
_NEEDS_STORAGE = ("previous_response_id", "conversation", "background", "prompt")
_OWN_FIELDS = {"store", "include", "reasoning", "text", "truncation", "max_tool_calls", "metadata"}
_OWN_FIELDS |= {"client_metadata", "context_management", "safety_identifier", "service_tier"}
_OWN_FIELDS |= {"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "user"}
_OWN_FIELDS |= {"max_output_tokens", "top_logprobs", *_NEEDS_STORAGE}
_STATELESS = "Nothing is stored here, so send the whole conversation as input."


def _read_item(item: Json) -> list[Json]:
    match kind := item.get("type") or ("message" if "role" in item else "item_reference"):
        case "message":
            return [{"role": item["role"], "content": read_content(item["content"])}]
        case "reasoning":
            return [_read_reasoning(item)]
        case "function_call":
            return [_call(item, _plain_name(item), item["arguments"])]
        case "custom_tool_call":
            return [_call(item, _plain_name(item), serving.free_form_arguments(item["input"]))]
        case "tool_search_call" if item.get("call_id"):
            return [_call(item, _SEARCH, item["arguments"])]
        case "function_call_output" | "custom_tool_call_output":
            return [_result(item, read_content(item["output"]))]
        case "tool_search_output" if item.get("call_id"):
            names = [tool.function.get("name", tool.name) for tool in _read_tools(item["tools"])]
            found = _result(item, f"These tools can now be called: {dumps(names)}")
            return [found, {"role": ADDED_TOOLS, "tools": item["tools"]}]
        case "tool_search_output" | "additional_tools":
            return [{"role": ADDED_TOOLS, "tools": item["tools"]}]
        case "web_search_call" | "file_search_call" | "tool_search_call":
            return []  # OpenAI ran it, and only OpenAI has its result
        case "item_reference":
            raise ValueError(f"it refers to a stored item. {_STATELESS.removesuffix('.')}")
    raise ValueError(f"items of the type {kind!r} cannot be passed on")


def _read_reasoning(item: Json) -> Json:
    parts = item.get("content") or item.get("summary") or []
    message: Json = {"role": "assistant", "reasoning_content": "".join(p["text"] for p in parts)}
    if item.get("encrypted_content"):
        kept = {key: value for key, value in item.items() if value is not None}
        message["output"] = {"reasoning": [kept]}
    return message


def _call(item: Json, name: str, arguments: object) -> Json:
    call = {"id": item["call_id"], "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}


def _result(item: Json, content: object) -> Json:
    return {"role": "tool", "tool_call_id": item["call_id"], "content": content}


def _plain_name(named: Json, namespace: str | None = None) -> str:
    """One name for a tool and its namespace, which other APIs lack."""
    namespace = namespace or named.get("namespace")
    return str(named["name"]) if namespace in _NO_NAMESPACE else f"{namespace}__{named['name']}"


def _read_tools(specs: list[Json]) -> list[ClientTool]:
    tools = []
    for spec in specs:
        if spec["type"] == "namespace":
            tools += [_read_tool(member, spec["name"]) for member in spec["tools"]]
        else:
            tools.append(_read_tool(spec))
    return tools


def _read_tool(spec: Json, namespace: str = "") -> ClientTool:
    described = {key: spec[key] for key in ("description", "parameters", "strict") if spec.get(key)}
    if spec["type"] == "function":
        function = {"name": _plain_name(spec, namespace), **described}
        return ClientTool(function, spec["name"], "function", namespace)
    if spec["type"] == "custom":
        name, grammar = _plain_name(spec, namespace), (spec.get("format") or {}).get("definition")
        function = serving.free_form_function(name, spec.get("description") or "", grammar)
        return ClientTool(function, spec["name"], "custom", namespace)
    if spec["type"] == _SEARCH and spec.get("execution") == "client":
        return ClientTool({"name": _SEARCH, **described}, _SEARCH, "search")
    return serving.hosted(spec)


def _read_choice(choice: str | Json) -> Choice:
    if isinstance(choice, str):
        return Choice(choice)
    if choice["type"] == "allowed_tools":
        return Choice(choice["mode"], frozenset(map(_chosen_name, choice["tools"])))
    return Choice(_chosen_name(choice))


def _chosen_name(choice: Json) -> str:
    return _plain_name(choice) if "name" in choice else str(choice["type"])


def _read_fields(given: Json) -> Json:
    for name in _NEEDS_STORAGE:
        if given.get(name):
            raise UsageError(f"{name} is not supported. {_STATELESS}")
    fields = {name: value for name, value in given.items() if name not in _OWN_FIELDS}
    if "max_output_tokens" in given:
        fields["max_tokens"] = given["max_output_tokens"]
    if effort := given.get("reasoning", {}).get("effort"):
        fields["reasoning_effort"] = effort
    form = dict(given.get("text", {}).get("format") or {})
    if (kind := form.pop("type", "text")) != "text":
        fields["response_format"] = {"type": kind, kind: form} if form else {"type": kind}
    return fields


RESPONSES = Front(
    path="responses",
    history="input",
    system="instructions",
    read_item=_read_item,
    read_tools=_read_tools,
    read_choice=_read_choice,
    read_fields=_read_fields,
    answer=ResponsesAnswer,
)
