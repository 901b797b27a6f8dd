"""OpenTelemetry spans, by the GenAI conventions."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from yarl import URL
lazy from opentelemetry import trace

from toolhand.errors import require_extra
from toolhand.messages import Message, Reply, ToolResults
from toolhand.messages.usage import Usage
from toolhand.support import tracing
from toolhand.support.lenient import dumps

_PROVIDERS = {"gemini": "gcp.gemini", "mistral": "mistral_ai"}


def instrument(provider: trace.TracerProvider | None = None, *, content: bool = False) -> None:
    """Trace every agent. Prompts, arguments and results are recorded only with `content`."""
    require_extra("otel", "opentelemetry", "Tracing")
    tracer = trace.get_tracer("toolhand", tracer_provider=provider)

    @contextmanager
    def span(operation: str, about: dict[str, Any]) -> Iterator[dict[str, Any]]:
        subject = about["call"].name if "call" in about else about["model"].name
        # An exception's text can quote content, so only its type is recorded.
        with tracer.start_as_current_span(
            operation if operation == "invoke_agent" else f"{operation} {subject}",
            kind=trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
            attributes={"gen_ai.operation.name": operation},
            record_exception=False,
            set_status_on_exception=False,
        ) as current:
            try:
                yield about
            except Exception as error:
                about["error"] = error
                raise
            finally:
                found = dict(_facts(about)) | (dict(_content(about)) if content else {})
                current.set_attributes({k: v for k, v in found.items() if v not in (None, "")})
                if about.get("error"):
                    current.set_attribute("error.type", type(about["error"]).__name__)
                    current.set_status(trace.StatusCode.ERROR)

    tracing.tracer = span


def uninstrument() -> None:
    tracing.tracer = None


def _facts(about: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if model := about.get("model"):
        provider = model.endpoint.provider.name if model.endpoint.provider else "openai"
        yield "gen_ai.provider.name", _PROVIDERS.get(provider, provider)
        yield "gen_ai.request.model", model.name
        yield "server.address", URL(model.endpoint.url).host
        yield "server.port", URL(model.endpoint.url).port
    if session := about.get("session"):
        yield "gen_ai.conversation.id", session.name
    if reply := about.get("reply"):
        usage = Usage(reply.usage)
        yield "gen_ai.response.id", reply.usage[-1].id
        yield "gen_ai.response.model", reply.usage[-1].model
        yield "gen_ai.response.finish_reasons", [reply.finish_reason]
        yield "gen_ai.usage.input_tokens", usage.input_tokens
        yield "gen_ai.usage.output_tokens", usage.output_tokens
        yield "gen_ai.usage.cache_read.input_tokens", usage.cache_hit_tokens
        yield "gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens
    if call := about.get("call"):
        yield "gen_ai.tool.name", call.name
        yield "gen_ai.tool.call.id", call.id
        yield "gen_ai.tool.type", "function"
        yield "gen_ai.tool.description", about["tool"].description


def _content(about: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if request := about.get("request"):
        yield "gen_ai.system_instructions", dumps([{"type": "text", "content": request.system}])
        yield "gen_ai.input.messages", dumps(list(map(_message, request.transcript.messages)))
        yield (
            "gen_ai.tool.definitions",
            dumps([{"type": "function", **f} for f in request.offer.functions]),
        )
    if reply := about.get("reply"):
        yield (
            "gen_ai.output.messages",
            dumps([_message(reply) | {"finish_reason": reply.finish_reason}]),
        )
    if call := about.get("call"):
        yield "gen_ai.tool.call.arguments", call.arguments
        yield "gen_ai.tool.call.result", about.get("result")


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
