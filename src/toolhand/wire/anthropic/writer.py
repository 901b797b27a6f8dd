"""Writes a request in Anthropic's Messages API, with prompt caching on."""

import re
from itertools import takewhile

from msgspec import Raw

from toolhand.messages import Call, Message, Reply, Request, ToolResults, User
from toolhand.messages.names import digest, safe_name
from toolhand.wire import encoding
from toolhand.wire.anthropic.blocks import write_call, write_content
from toolhand.wire.encoding import Json, encode
from toolhand.wire.images import with_images
from toolhand.wire.quirks import Quirk, Quirks

MAX_TOKENS = 32_000  # the API needs a limit, and every current model allows this one
_ROOM_TO_ANSWER = 8_000  # tokens, beyond a budget for thinking
_CACHED = {"type": "ephemeral"}
_VALID_ID = re.compile(r"[A-Za-z0-9_-]+")
# Anthropic's own layer for OpenAI's clients takes these and ignores them.
_IGNORED = encoding.CHAT_ONLY - {"stop"} | {"store", "user", "verbosity", "top_logprobs"}
_IGNORED |= {"prompt_cache_key", "safety_identifier"}
_EFFORTS = {"minimal": "low"}


def write(model: str, request: Request, quirks: Quirks, stream: bool) -> bytes:
    fields = {"model": model, **_fields(request, quirks)}
    if (stream and Quirk.NO_STREAM not in quirks) or Quirk.ONLY_STREAM in quirks:
        fields["stream"] = True
    messages = request.transcript.messages
    # The last message must stay one, since a request needs at least that.
    leading = list(takewhile(_is_instruction, messages[:-1]))
    texts = [request.system, *(m.text for m in leading if isinstance(m, User))]
    if system := write_content("\n\n".join(filter(None, texts))):
        if "cache_control" in fields:  # so that other conversations share the tools and this
            system[-1]["cache_control"] = fields["cache_control"]
        fields["system"] = system
    is_parallel = fields.pop("parallel_tool_calls", True)
    if request.offer.functions:
        fields["tools"] = encoding.cached_tools(request, quirks, lambda: _tools(request, quirks))
        if request.choice != "auto" or not is_parallel:
            fields["tool_choice"] = _choice(request, is_parallel)

    def write_message(position: int) -> list[Json]:
        turns = encoding.turns(messages[position], quirks)
        written = (_message(model, turn, quirks) for turn in turns)
        return [message for message in written if message["content"]]

    items = encoding.history(request, (model, quirks), write_message)
    return encoding.body(fields, "messages", items[len(leading) :], request.postscript)


def _is_instruction(message: Message) -> bool:
    return isinstance(message, User) and message.role != "user"


def _fields(request: Request, quirks: Quirks) -> Json:
    """The request's settings, with those that have chat's names under this API's."""
    given = {"cache_control": _CACHED, **request.settings}
    fields = {k: v for k, v in given.items() if k not in _IGNORED and v is not None}
    if Quirk.NO_CACHE_MARKS in quirks:
        fields.pop("cache_control", None)
    if stop := fields.pop("stop", None):
        fields["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if isinstance(fields.get("temperature"), int | float):  # chat's goes up to 2
        fields["temperature"] = min(fields["temperature"], 1)
    config = {}
    if (effort := fields.pop("reasoning_effort", None)) == "none":
        fields.setdefault("thinking", {"type": "disabled"})
    elif effort:
        fields.setdefault("thinking", {"type": "adaptive"})
        config["effort"] = _EFFORTS.get(effort, effort)
    described = fields.pop("response_format", {}).get("json_schema", {})
    if (schema := request.schema or described.get("schema")) and Quirk.NO_SCHEMA not in quirks:
        config["format"] = {"type": "json_schema", "schema": schema}
    if config:
        fields["output_config"] = config | fields.get("output_config", {})
    budget = fields.get("thinking", {}).get("budget_tokens", 0)
    limit = fields.pop("max_completion_tokens", max(MAX_TOKENS, budget + _ROOM_TO_ANSWER))
    return {"max_tokens": limit} | fields


def _tools(request: Request, quirks: Quirks) -> Raw:
    listed = encoding.functions(request, quirks)
    for tool in listed:
        tool["input_schema"] = tool.pop("parameters", None) or {"type": "object"}
    return Raw(encode(listed))


def _choice(request: Request, is_parallel: bool) -> Json:
    choice: Json = {"type": "any" if request.choice == "required" else request.choice}
    if request.choice in request.offer.schemas:
        choice = {"type": "tool", "name": safe_name(request.choice)}
    if not is_parallel and request.choice != "none":
        choice["disable_parallel_tool_use"] = True
    return choice


def _message(model: str, message: Message, quirks: Quirks) -> Json:
    if isinstance(message, Reply):
        is_signed = message.model == model and Quirk.NO_SIGNATURES not in quirks
        thinking = message.echo.get("output", {}).get("thinking", []) if is_signed else []
        calls = [write_call(call, _id(call), safe_name(call.name)) for call in message.calls]
        said = [*write_content(message.text), *calls]
        return {"role": "assistant", "content": [*thinking, *said] if said else []}
    if isinstance(message, ToolResults):
        return {"role": "user", "content": [_result(message, *pair) for pair in message.pairs]}
    if message.role != "user":  # only some models take a system message in mid-history
        message = encoding.as_users(message)
    content = message.parts or with_images(encoding.user_text(message), message.images)
    return {"role": "user", "content": write_content(content)}


def _result(results: ToolResults, call: Call, text: str) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": _id(call)}
    if content := write_content(with_images(text, results.images.get(call.id, []))):
        block["content"] = content
        if results.outcomes.get(call.id) in ("failed", "refused"):
            block["is_error"] = True
    return block


def _id(call: Call) -> str:
    return call.id if _VALID_ID.fullmatch(call.id) else digest(call.id)
