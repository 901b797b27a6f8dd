"""Anthropic's own API, against a stand-in that follows the official SDK's types."""

import json

import anthropic_endpoint
import pytest
from anthropic_endpoint import message, rules, stream_of, text, use, whole_message
from endpoint import DROP, Raw, refusal, serve
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import CHART
from pydantic import TypeAdapter
lazy from anthropic import types

from toolhand import (
    Agent,
    ContextOverflow,
    EndpointError,
    Media,
    Model,
    Reasoning,
    Session,
    UsageError,
    tool,
)
from toolhand.messages import Offer, Request, Transcript
from toolhand.model.endpoint import Endpoint
from toolhand.model.remote import Remote
from toolhand.testing import call
from toolhand.wire.anthropic.reader import AnthropicReader

THOUGHTS = [
    {"type": "thinking", "thinking": "Add them.", "signature": "signed"},
    {"type": "redacted_thinking", "data": "sealed"},
]


def add(a: int, b: int):
    return a + b


def claude(endpoint, **options):
    return endpoint.model("anthropic:claude-opus-5", api_key="secret-key", **options)


@pytest.mark.live
def test_the_stand_in_fits_the_sdks_types():
    whole = whole_message(*THOUGHTS, text("Hi"), use("add", a=1))
    assert types.Message.model_validate(whole)
    assert all(
        map(
            TypeAdapter(types.RawMessageStreamEvent).validate_python,
            anthropic_endpoint.events_of(whole),
        )
    )
    fields = types.message_create_params.MessageCreateParamsStreaming.__annotations__
    assert fields.keys() >= anthropic_endpoint.FIELDS
    assert types.ToolParam.__annotations__.keys() >= anthropic_endpoint.TOOL_FIELDS


@pytest.mark.parametrize("stream", [False, True])
def test_thinking_goes_back_signed_and_the_prompt_is_cached(stream):
    first = message(*THOUGHTS, use("add", a=1, b=2), use("nope", "toolu_2"))
    with serve(first, message(text("3")), rule=rules) as endpoint:
        agent = Agent(
            claude(endpoint, reasoning_effort="high"),
            [add],
            temperature=0.2,
            instructions="Be brief.",
        )
        *events, result = agent.stream("1+2?") if stream else [agent.run("1+2?")]
    before, after = endpoint.requests
    assert (result.text, endpoint.paths) == ("3", ["/v1/messages"] * 2)
    assert "".join(e.text for e in events if isinstance(e, Reasoning)) == "Add them." * stream
    assert endpoint.headers[0]["x-api-key"] == "secret-key"
    assert (before["thinking"], before["output_config"]) == (
        {"type": "adaptive"},
        {"effort": "high"},
    )
    assert "temperature" not in before
    assert before["cache_control"] == before["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert endpoint.bodies[1].startswith(endpoint.bodies[0].removesuffix(b"]}"))
    assert after["messages"][1]["content"][:2] == THOUGHTS
    assert [block.get("is_error") for block in after["messages"][2]["content"]] == [None, True]
    usage = result.usage.requests[0]
    counts = usage.input_tokens, usage.cache_hit_tokens, usage.cache_write_tokens
    assert (*counts, usage.output_tokens) == (95, 80, 5, 9)


def test_fields_of_chat_and_another_models_history_still_work():
    chart = tool(lambda: Media(CHART), name="chart")
    earlier = {"role": "assistant", "content": " ", "tool_calls": [call("chart") | {"id": "a.b:0"}]}
    history = [{"role": "user", "content": "Hi"}, earlier, {"role": "tool", "content": ""}]
    fields = {"seed": 1, "stop": "END", "temperature": 1.5, "max_completion_tokens": 9, "user": "a"}
    with serve(message(use("chart")), message(text("Seen")), rule=rules) as endpoint:
        agent = Agent(claude(endpoint, **fields), [chart], parallel_tool_calls=False)
        agent.run("Again", session=Session.from_messages(history), tool_choice="chart")
    first, second = endpoint.requests
    assert (first["stop_sequences"], first["temperature"], first["max_tokens"]) == (["END"], 1, 9)
    assert first["tool_choice"] == {
        "type": "tool",
        "name": "chart",
        "disable_parallel_tool_use": True,
    }
    assert second["messages"][-1]["content"][0]["content"][1]["source"]["media_type"] == "image/png"


@pytest.mark.parametrize(
    "answer", [refusal("Not found", 404), Raw("<html>Welcome"), "Chat's shape"]
)
def test_a_gateway_that_has_only_chat_is_asked_in_chat(answer):
    with serve(answer, "Hi", "Again") as endpoint:
        agent = Agent(claude(endpoint))
        assert [agent.run("Hello").text for _ in range(2)] == ["Hi", "Again"]
    assert endpoint.paths == ["/v1/messages", *["/v1/chat/completions"] * 2]


@pytest.mark.parametrize(
    ("ending", "api", "path"),
    [
        ("/anthropic", None, "/anthropic/v1/messages"),
        ("/own/messages", None, "/own/messages"),
        ("", "anthropic", "/v1/messages"),
    ],
)
def test_the_base_url_or_an_option_chooses_the_api(ending, api, path):
    with serve(message(text("Hi"))) as endpoint:
        assert Agent(Model("m", base_url=endpoint.origin + ending, api=api)).run("Hi").text == "Hi"
    assert endpoint.paths == [path]
    with pytest.raises(UsageError, match="'anthropic'"):
        endpoint.model(api="claude")


def test_anthropic_itself_gets_the_key_only_in_its_own_header():
    headers = Remote(Endpoint("m", "https://api.anthropic.com/v1", "key"), {})._anthropic_headers
    assert headers.keys() == {"Content-Type", "anthropic-version", "x-api-key"}


@pytest.mark.filterwarnings("ignore:.*refuses this reasoning_effort")
@pytest.mark.parametrize(
    ("said", "gone"),
    [
        ("messages.1.content.0: Invalid `signature` in `thinking` block", b"signed"),
        ("cache_control: Extra inputs are not permitted", b"cache_control"),
        ("adaptive thinking is not supported on this model", b"adaptive"),
    ],
)
def test_what_we_chose_to_send_is_left_out_when_it_is_refused(said, gone):
    first = message(*THOUGHTS, use("add", a=1, b=2))
    with serve(first, refusal(said), message(text("3"))) as endpoint:
        assert Agent(claude(endpoint, reasoning_effort="low"), [add]).run("1+2?").text == "3"
    assert [gone in body for body in endpoint.bodies[1:]] == [True, False]


def test_no_call_runs_from_a_stream_that_broke_off_or_was_cut():
    ran = []
    pay = tool(lambda yuan=0: ran.append(yuan), name="pay")
    events = stream_of(whole_message(use("pay", yuan=1)))
    busy = 'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    broken = Raw(events[:2]), Raw([*events[:4], DROP]), Raw([*events[:-2], busy])
    cut = message(use("pay", yuan=2), stop_reason="max_tokens")
    with serve(*broken, cut, message(use("pay", yuan=3)), message(text("Paid"))) as endpoint:
        assert list(Agent(claude(endpoint), [pay]).stream("Pay"))[-1].text == "Paid"
    assert ran == [3]


def test_an_overflow_names_its_limit():
    said = refusal("prompt is too long: 201000 tokens > 200000 maximum")
    with serve(then=said) as endpoint, pytest.raises(ContextOverflow) as raised:
        Agent(claude(endpoint), compact=False).run("Hi")
    assert raised.value.limit == 200_000


@settings(max_examples=15)
@given(st.text('ab 好\n"\\', min_size=1), st.integers(1, 60))
def test_a_stream_reads_the_same_however_it_is_split(words, size):
    thought = {"type": "thinking", "thinking": words, "signature": "long signature"}
    data = "".join(stream_of(whole_message(thought, text(words), use("f", a=words)))).encode()
    reader = AnthropicReader(Request(Transcript(), Offer([{"name": "f"}])), None)
    for at in range(0, len(data), size):
        reader.receive(data[at : at + size])
    reader.close()
    reply = reader.reply()
    assert (reply.text, reply.echo["output"]["thinking"]) == (words, [thought])
    assert json.loads(reply.calls[0].arguments) == {"a": words}


@pytest.mark.parametrize("kind", ["enabled", "adaptive"])
def test_a_loop_that_another_model_began_goes_on_without_a_budget_for_thinking(kind):
    spent = refusal("You have reached your specified API usage limits.")
    replies = message(*THOUGHTS, use("add", a=1, b=2)), spent
    with serve(*replies, then=message(text("3"))) as endpoint:
        options = {"thinking": {"type": kind}}
        other = endpoint.model("anthropic:claude-haiku-5", api_key="secret-key", **options)
        agent = Agent([claude(endpoint, **options), other], [add])
        agent.run("Again", session=agent.run("1+2?").session)
    assert ["thinking" in r for r in endpoint.requests] == [True, True, kind == "adaptive", True]


def test_only_our_own_max_tokens_is_lowered():
    def rule(request):
        return request["max_tokens"] > 8192 and refusal("max_tokens: 32000 > 8192, which is the…")

    with serve(then=message(text("Hi")), rule=rule) as endpoint:
        agent = Agent(claude(endpoint))
        assert [agent.run("Hi").text for _ in range(2)] == ["Hi", "Hi"]
        with pytest.raises(EndpointError, match="8192"):
            agent.run("Hi", max_tokens=9000)
    assert [r["max_tokens"] for r in endpoint.requests] == [8192, 8192]
