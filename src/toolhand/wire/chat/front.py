"""Chat completions as a server speaks them: reads a client's request, and writes its answer."""

from toolhand.messages import Call
from toolhand.messages.usage import Usage
from toolhand.wire import serving
from toolhand.wire.chat.messages import write_call, write_reply
from toolhand.wire.encoding import BESIDE, Json, encode
from toolhand.wire.serving import Answer, Choice, ClientTool, Front, Outcome, Problem


def _read_item(message: Json) -> list[Json]:
    if any("custom" in call for call in message.get("tool_calls") or ()):
        message = message | {"tool_calls": list(map(_as_function_call, message["tool_calls"]))}
    if message["role"] == "assistant" and isinstance(parts := message.get("content"), list):
        texts = [{"type": "text", "text": p["refusal"]} if "refusal" in p else p for p in parts]
        message = message | {"content": texts}
    if message.get("refusal") and not message.get("content"):
        message = message | {"content": message["refusal"]}
    return [message]


def _as_function_call(call: Json) -> Json:
    if not (custom := call.get("custom")):
        return call
    arguments = serving.free_form_arguments(custom["input"])
    return {"id": call["id"], "function": {"name": custom["name"], "arguments": arguments}}


def _read_tool(spec: Json) -> ClientTool:
    if spec.get("type") == "custom":
        custom = spec["custom"]
        grammar = ((custom.get("format") or {}).get("grammar") or {}).get("definition")
        name, description = custom["name"], custom.get("description") or ""
        return ClientTool(serving.free_form_function(name, description, grammar), name, "custom")
    if "function" not in spec:
        is_bare = spec.get("type", "function") == "function"
        return ClientTool(spec, spec["name"]) if is_bare else serving.hosted(spec)
    function = spec["function"]
    if "strict" in spec:
        function = function | {"strict": spec["strict"]}
    beside = {key: spec[key] for key in spec if key not in ("type", "function", "strict")}
    return ClientTool(function | {BESIDE: beside} if beside else function, function["name"])


def _read_choice(choice: str | Json) -> Choice:
    if isinstance(choice, str):
        return Choice(choice)
    if limits := choice.get("allowed_tools"):
        return Choice(limits["mode"], frozenset(map(_chosen_name, limits["tools"])))
    return Choice(_chosen_name(choice))


def _chosen_name(choice: Json) -> str:
    return str((choice.get("function") or choice.get("custom") or choice)["name"])


class ChatAnswer(Answer):
    id_prefix = "chatcmpl-"
    _has_begun = False

    def whole(self, outcome: Outcome) -> Json:
        calls = [_write_call(*pair) for pair in outcome.calls]
        message = self.upstream.message | write_reply(outcome.text, calls, outcome.reasoning)
        if outcome.refusal:
            message |= {"content": outcome.text or None, "refusal": outcome.refusal}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(outcome)}
        body = {"choices": [self.upstream.choice | choice], "usage": self._usage(outcome.usage)}
        return self.upstream.fields | self._head("chat.completion") | body | outcome.fields

    def reasoning(self, text: str) -> bytes:
        return self._delta({"reasoning_content": text})

    def text(self, text: str) -> bytes:
        return self._delta({"content": text})

    def end(self, outcome: Outcome) -> bytes:
        calls = [{"index": n, **_write_call(*pair)} for n, pair in enumerate(outcome.calls)]
        events = [self._delta({"tool_calls": calls})] if calls else []
        if outcome.refusal:
            events.append(self._delta({"refusal": outcome.refusal}))
        ending = self.upstream.choice | {"finish_reason": _finish_reason(outcome)}
        fields = self.upstream.fields | outcome.fields
        events.append(self._delta(self.upstream.message, ending, **fields))
        options = self.request.get("stream_options")
        if isinstance(options, dict) and options.get("include_usage"):
            events.append(self._chunk({"choices": [], "usage": self._usage(outcome.usage)}))
        return b"".join([*events, b"data: [DONE]\n\n"])

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def failed(self, problem: Problem) -> bytes:
        return b"data: %s\n\n" % encode(self.error(problem))

    def _head(self, kind: str) -> Json:
        return {"id": self.id, "object": kind, "created": self.created, "model": self.model}

    def _delta(self, delta: Json, ending: Json | None = None, /, **fields: object) -> bytes:
        if not self._has_begun:
            self._has_begun, delta = True, {"role": "assistant", **delta}
        choice = {"index": 0, "delta": delta, "finish_reason": None, **(ending or {})}
        return self._chunk(fields | {"choices": [choice]})

    def _chunk(self, body: Json) -> bytes:
        return b"data: %s\n\n" % encode(self._head("chat.completion.chunk") | body)

    def _usage(self, usage: Usage) -> Json:
        counts = {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cache_hit_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        }
        if "prompt_cache_hit_tokens" in self.upstream.usage:  # DeepSeek's, which must add up too
            counts["prompt_cache_hit_tokens"] = usage.cache_hit_tokens
            counts["prompt_cache_miss_tokens"] = usage.cache_miss_tokens
        return self.with_upstream_usage(counts, usage)


def _write_call(call: Call, tool: ClientTool) -> Json:
    if tool.kind != "custom":
        return write_call(call, call.id, tool.name)
    custom = {"name": tool.name, "input": serving.free_form_text(call)}
    return {"id": call.id, "type": "custom", "custom": custom}


def _finish_reason(outcome: Outcome) -> str:
    if outcome.refusal == "":
        return "content_filter"
    return "tool_calls" if outcome.calls else "length" if outcome.is_cut else "stop"


CHAT = Front(
    path="chat/completions",
    history="messages",
    system="",
    read_item=_read_item,
    read_tools=lambda specs: list(map(_read_tool, specs)),
    read_choice=_read_choice,
    read_fields=dict,
    answer=ChatAnswer,
    joins_replies=False,
)
