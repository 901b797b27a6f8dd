"""Writes a request in Anthropic's Messages API, with prompt caching on."""

import re
from itertools import takewhile

from msgspec import Raw

from toolhand.messages import Call, Message, Reply, Request, ToolResults, User
from toolhand.messages.names import digest, safe_name
from toolhand.wire import encoding
from toolhand.wire.anthropic.blocks import (
    SYSTEM_CACHE,
    THINKING,
    arranged,
    without_blanks,
    write_call,
    write_content,
)
from toolhand.wire.encoding import BLOCKS, Json, encode
from toolhand.wire.images import why_unseen, with_images
from toolhand.wire.quirks import Quirk, Quirks

MAX_TOKENS = 32_000  # the API needs a limit. A model that refuses this one gets its own.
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
    system = write_content("\n\n".join(filter(None, [*texts, _format_in_words(request, quirks)])))
    longer = fields.pop(SYSTEM_CACHE, None)
    if "cache_control" in fields:  # so that other conversations share the tools and the system
        (system[-1] if system else fields)["cache_control"] = longer or fields["cache_control"]
    if system:
        fields["system"] = system
    is_budgeted = fields.get("thinking", {}).get("type") == "enabled"
    if is_budgeted and _lacks_thinking(model, messages, quirks):
        _turn_thinking_off(fields)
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


def _lacks_thinking(model: str, messages: list[Message], quirks: Quirks) -> bool:
    """Whether a loop of calls is under way that does not begin with this model's thinking.

    The API refuses that under a budget for thinking. Adaptive thinking has no such rule.
    """
    start = len(messages)
    while start > 1 and isinstance(messages[start - 1], ToolResults):
        start -= 2
    if start == len(messages):
        return False
    blocks = _message(model, messages[start], quirks)["content"]
    return not any(block["type"] in THINKING for block in blocks[:1])


def _turn_thinking_off(fields: Json) -> None:
    del fields["thinking"]
    if edits := fields.get("context_management", {}).get("edits"):  # one of them needs thinking
        kept = [edit for edit in edits if not edit["type"].startswith("clear_thinking")]
        fields["context_management"] = fields["context_management"] | {"edits": kept}


def _format_in_words(request: Request, quirks: Quirks) -> str:
    """An instruction in place of a `response_format` that the endpoint cannot enforce."""
    form = request.settings.get("response_format") or {}
    schema = form.get("json_schema", {}).get("schema")
    if form.get("type", "text") == "text" or (schema and Quirk.NO_SCHEMA not in quirks):
        return ""
    fitting = f" It must fit this schema: {encode(schema).decode()}" if schema else ""
    return f"Give your answer as one JSON object, with no other text and no code fence.{fitting}"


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
        fields.pop("temperature", None)  # the API refuses it beside thinking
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
        calls = [write_call(call, _id(call), safe_name(call.name)) for call in message.calls]
        blocks = arranged(message.echo.get("output", {}) if is_signed else {}, message.text, calls)
        is_empty = not (calls or message.text.strip())
        return {"role": "assistant", "content": [] if is_empty else without_blanks(blocks)}
    if isinstance(message, ToolResults):
        return {
            "role": "user",
            "content": [_result(message, *pair, quirks) for pair in message.pairs],
        }
    if message.role != "user":  # only some models take a system message in mid-history
        message = encoding.as_users(message)
    content = message.parts or with_images(encoding.user_text(message), message.images)
    return {"role": "user", "content": _content(content, message.extra, quirks)}


def _content(content: str | list[Json], extra: Json, quirks: Quirks) -> list[Json]:
    """The client's own blocks if it gave any, unless they may hold an image that is left out."""
    if BLOCKS in extra and not why_unseen(quirks):
        return without_blanks(extra[BLOCKS]["content"])
    return write_content(content)


def _result(results: ToolResults, call: Call, text: str, quirks: Quirks) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": _id(call)}
    shown = with_images(text, results.images.get(call.id, []))
    if content := _content(shown, results.extras.get(call.id, {}), quirks):
        block["content"] = content
        if results.outcomes.get(call.id) in ("failed", "refused"):
            block["is_error"] = True
    return block


def _id(call: Call) -> str:
    return call.id if _VALID_ID.fullmatch(call.id) else digest(call.id)
