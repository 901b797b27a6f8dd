"""OpenTelemetry spans, by the GenAI conventions."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from yarl import URL
lazy from opentelemetry import trace

from toolhand import Model, ModelCall, Session, ToolCall
from toolhand.agent import hooks
from toolhand.agent.attachments import result_of
from toolhand.errors import require_extra
from toolhand.messages import Message, Reply, ToolResults
from toolhand.messages.usage import Usage
from toolhand.support.lenient import dumps

type _Attributes = dict[str, Any]

_chat: ContextVar[_Attributes] = ContextVar("chat")  # of the span that is open
_PROVIDERS = {"gemini": "gcp.gemini", "mistral": "mistral_ai"}


def instrument(provider: trace.TracerProvider | None = None, *, content: bool = False) -> None:
    """Trace every agent. Prompts, arguments and results are recorded only with `content`."""
    require_extra("otel", "opentelemetry", "Tracing")
    spans = _Spans(trace.get_tracer("toolhand", tracer_provider=provider), content)
    hooks.watcher.around_run = spans.around_run
    hooks.watcher.around_reply = (spans.around_reply,)
    hooks.watcher.around_request = (spans.around_request,)
    hooks.watcher.around_tool = (spans.around_tool,)


def uninstrument() -> None:
    vars(hooks.watcher).update(vars(hooks.Watcher()))


class _Spans:
    def __init__(self, tracer: trace.Tracer, content: bool) -> None:
        self._tracer, self._content = tracer, content

    def around_run(self, model: Model, session: Session) -> AbstractContextManager[_Attributes]:
        return self._span("invoke_agent", "", _of_model(model) | {"conversation.id": session.name})

    async def around_reply(
        self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[Any]]
    ) -> Any:
        """Open the span, and record the reply as the agent's hooks have left it."""
        about = _of_model(call.model)
        with self._span("chat", call.model.name, about) as attributes, _chat.set(attributes):
            reply = await proceed(call)
            said = Reply(reply) if isinstance(reply, str) else reply
            if self._content and isinstance(said, Reply):
                message = _message(said) | {"finish_reason": said.finish_reason}
                attributes["output.messages"] = dumps([message])
            return reply

    async def around_request(
        self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[Reply]]
    ) -> Reply:
        """Record the request as the agent's hooks have left it, and what it cost."""
        attributes = _chat.get({})
        attributes |= _of_model(call.model) | (_of_request(call) if self._content else {})
        reply = await proceed(call)
        attributes |= _of_reply(reply)
        return reply

    async def around_tool(
        self, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[Any]]
    ) -> Any:
        about = {"tool.name": call.name, "tool.call.id": call.id, "tool.type": "function"}
        with self._span("execute_tool", call.name, about) as attributes:
            attributes["tool.description"] = call.description
            if self._content:
                attributes["tool.call.arguments"] = dumps(call.arguments)
            value = await proceed(call)
            if self._content:
                attributes["tool.call.result"] = result_of(value).text
            return value

    @contextmanager
    def _span(
        self, operation: str, subject: str, about: Mapping[str, Any]
    ) -> Iterator[_Attributes]:
        """A span, and its attributes to add to. Their names get `gen_ai.` put before them."""
        attributes = dict(about)
        # An exception's text can quote content, so only its type is recorded.
        with self._tracer.start_as_current_span(
            f"{operation} {subject}".strip(),
            kind=trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
            attributes={"gen_ai.operation.name": operation},
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield attributes
            except Exception as error:
                span.set_attribute("error.type", type(error).__name__)
                span.set_status(trace.StatusCode.ERROR)
                raise
            finally:
                for name, value in attributes.items():
                    if value not in (None, ""):
                        span.set_attribute(
                            name if name.startswith("server.") else f"gen_ai.{name}", value
                        )


def _of_model(model: Model) -> _Attributes:
    provider = model.endpoint.provider.name if model.endpoint.provider else "openai"
    return {
        "provider.name": _PROVIDERS.get(provider, provider),
        "request.model": model.name,
        "server.address": URL(model.endpoint.url).host,
        "server.port": URL(model.endpoint.url).port,
    }


def _of_request(call: ModelCall) -> _Attributes:
    functions = [{"type": "function", **one} for one in call.request.offer.functions]
    return {
        "system_instructions": dumps([{"type": "text", "content": call.instructions}]),
        "input.messages": dumps(list(map(_message, call.request.transcript.messages))),
        "tool.definitions": dumps(functions),
    }


def _of_reply(reply: Reply) -> _Attributes:
    usage = Usage(reply.usage)
    return {
        "response.id": reply.usage[-1].id,
        "response.model": reply.usage[-1].model,
        "response.finish_reasons": [reply.finish_reason],
        "usage.input_tokens": usage.input_tokens,
        "usage.output_tokens": usage.output_tokens,
        "usage.cache_read.input_tokens": usage.cache_hit_tokens,
        "usage.reasoning.output_tokens": usage.reasoning_tokens,
    }


def _message(message: Message) -> dict[str, Any]:
    if isinstance(message, ToolResults):
        results = [
            {"type": "tool_call_response", "id": c.id, "response": r} for c, r in message.pairs
        ]
        return {"role": "tool", "parts": results}
    parts = [{"type": "text", "content": message.text}] if message.text else []
    if not isinstance(message, Reply):
        return {"role": "user", "parts": parts}
    calls = [
        {"type": "tool_call", "id": c.id, "name": c.name, "arguments": json.loads(c.arguments)}
        for c in message.calls
    ]
    return {"role": "assistant", "parts": parts + calls}
