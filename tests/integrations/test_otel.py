import json

import pytest
from endpoint import serve
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from toolhand import Agent
from toolhand.integrations import otel
from toolhand.testing import ScriptedModel, call


@pytest.mark.parametrize("content", [False, True])
def test_spans(content):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def look(city: str):
        with provider.get_tracer("app").start_as_current_span("inner"):
            pass
        raise KeyError(city)

    with serve(call("look", city="private"), "Sorry", "Untraced") as endpoint:
        agent = Agent(endpoint.model(api_key="sk-secret"), [look])
        otel.instrument(provider, content=content)
        agent.run("private")
        otel.uninstrument()
        agent.run("Again")
    chat, inner, tool, _, run = spans = exporter.get_finished_spans()
    assert [span.name for span in spans] == [
        "chat test",
        "inner",
        "execute_tool look",
        "chat test",
        "invoke_agent",
    ]
    assert (inner.parent, tool.parent, chat.parent) == (tool.context, run.context, run.context)
    assert (
        chat.attributes["gen_ai.usage.input_tokens"],
        chat.attributes["gen_ai.response.finish_reasons"],
    ) == (50, ("tool_calls",))
    assert tool.attributes["error.type"] == "KeyError"
    everything = json.dumps([span.to_json() for span in spans])
    assert ("private" in everything, "sk-secret" in everything) == (content, False)


def test_a_span_holds_only_what_the_hooks_let_through():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def hide(text):
        return text.replace("4111", "CARD")

    def card():
        return "4111"

    agent = Agent(
        ScriptedModel(call("card"), "It is 4111"),
        [card],
        around_tool=lambda call, proceed: hide(proceed(call)),
        around_model=lambda call, proceed: (
            hide((reply := proceed(call.redacted(hide))).text) or reply
        ),
    )
    otel.instrument(provider, content=True)
    agent.run("Is it 4111?")
    otel.uninstrument()
    texts = str(
        [
            v
            for span in exporter.get_finished_spans()
            for k, v in span.attributes.items()
            if k.endswith(("messages", "result"))
        ]
    )
    assert "It is CARD" in texts and "4111" not in texts
