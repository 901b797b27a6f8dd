"""A refusal teaches only what it shows, and a paid reply is neither thrown away nor forgotten."""

import base64
import json
import random
from contextlib import nullcontext

import pytest
from endpoint import Raw, completion, event, refusal, serve

from toolhand import Agent, ContextOverflow, EndpointError, LimitReached, Session
from toolhand.messages import Offer, Request, Transcript
from toolhand.model import profile
from toolhand.testing import call


def add(a: int, b: int = 0):
    return a + b


def odd(pattern: str):
    return pattern


def has_tools(endpoint):
    return ["tools" in request for request in endpoint.requests]


@pytest.mark.parametrize(
    "message",
    [
        "Invalid schema for tools[0]: 'pattern' is not supported",
        "tools.0.function.parameters: Extra inputs are not permitted",
        "Unknown name 'x' at 'tools[0].function_declarations[0]'",
    ],
)
def test_a_refused_schema_concerns_only_its_own_agent(message):
    def rule(request):
        return "odd" in json.dumps(request.get("tools")) and refusal(message)

    with serve(then="Hi", rule=rule) as endpoint:
        model = endpoint.model(guided=False)
        with pytest.warns(UserWarning, match="go in the prompt"):
            (first := Agent(model, [odd])).run("Go")
        Agent(model, [add]).run("Go")
        first.run("Go")
    assert has_tools(endpoint) == [False, True, False] and len(endpoint.paths) == 5


@pytest.mark.parametrize(
    "message",
    ["Unsupported parameter: 'parallel_tool_calls'", "parallel_tool_calls is not supported with tools"],
)  # fmt: skip
def test_a_refused_parallel_tool_calls_leaves_tools_on(message):
    with serve(
        then="Hi", rule=lambda r: "parallel_tool_calls" in r and refusal(message)
    ) as endpoint:
        model = endpoint.model()
        with pytest.warns(UserWarning, match="parallel_tool_calls"):
            Agent(model, [add], parallel_tool_calls=False).run("Go")
        Agent(model, [add]).run("Go")
    assert has_tools(endpoint) == [True, True]


def test_what_is_refused_beside_one_agents_field_stays_on_for_others():
    def rule(request):
        return {"thinking", "tool_choice"} <= request.keys() and refusal(
            "tool_choice is not supported"
        )

    with serve(*[call("add", a=1), "1"] * 2, rule=rule) as endpoint:
        agent = Agent(endpoint.model(), [add], tool_choice="add")
        with pytest.warns(UserWarning, match="in words"):
            agent.run("Go", thinking={"type": "enabled"})
        agent.run("Go")
    assert ["tool_choice" in request for request in endpoint.requests] == [
        False,
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(("lifetime", "refusals"), [(3600, 1), (-1, 2)])
def test_that_a_model_has_no_tools_is_shared_for_a_while(lifetime, refusals, monkeypatch):
    monkeypatch.setattr(profile, "LIFETIME", lifetime)
    with serve(
        then="Hi", rule=lambda r: "tools" in r and refusal("m does not support tools")
    ) as endpoint:
        model = endpoint.model(guided=False)
        for function in (add, odd):
            assert Agent(model, [function]).run("Go").text == "Hi"
    assert len(endpoint.paths) == 2 + refusals


def test_an_endpoint_that_has_taken_tools_is_not_thought_to_have_none():
    with serve("Hi", refusal("tools are not supported"), then="Hi") as endpoint:
        model = endpoint.model(guided=False)
        for function in (add, odd, add):
            Agent(model, [function]).run("Go")
    assert has_tools(endpoint) == [True, True, False, True]


def test_a_guess_that_changed_nothing_is_not_kept():
    said = refusal("Unsupported: stream_options or streaming")
    with serve(then="Hi", rule=lambda request: request.get("stream") and said) as endpoint:
        model = endpoint.model()
        list(Agent(model).stream("Go"))
    assert model.profile.quirks_for(Request(Transcript(), Offer([]))) == {"no_stream"}


@pytest.mark.parametrize(
    ("is_refused", "message", "first", "second", "kept"),
    [
        (lambda r: "tools" in r and "stream" in r, "Cannot use tools with stream", {"tools": [add]}, {}, "stream"),
        (lambda r: type(r.get("tool_choice")) is dict, "Invalid tool_choice type", {"tools": [add], "tool_choice": "add"}, {"tools": [add], "tool_choice": "required"}, "tool_choice"),
        (lambda r: "reasoning_effort" in r, "Use /v1/responses", {"reasoning_effort": "high"}, {}, "messages"),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:.*tool_choice")
def test_a_lesson_leaves_other_kinds_of_request_alone(is_refused, message, first, second, kept):
    def reply(request):
        said = {"output": [{"type": "message", "content": [{"text": "Hi"}]}]}
        return Raw(said) if "input" in request else "Hi"

    with serve(then=reply, rule=lambda r: is_refused(r) and refusal(message)) as endpoint:
        model = endpoint.model()
        for options in (first, second, first):
            list(Agent(model, **options).stream("Go", metadata={"n": len(endpoint.paths)}))
    assert [kept in request for request in endpoint.requests] == [False, True, False]
    assert len(endpoint.paths) == 4


def test_a_wait_that_outlasts_the_deadline_names_its_cause():
    slow = refusal("slow down", 429, **{"Retry-After": "30"})
    with serve(then=slow) as endpoint, pytest.raises(EndpointError, match="429: slow down"):
        Agent(endpoint.model(timeout=1).paced()).run("Go")


def test_old_images_are_compacted_away():
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    session = Session.from_messages([image, {"role": "assistant", "content": "A cat"}] * 6)
    with serve(then="Hi") as endpoint:
        assert Agent(endpoint.model(context=4096)).run("Thanks", session=session).text == "Hi"
    assert str(endpoint.requests[-1]).count("data:,") <= 1


def from_ollama(request):
    return completion(request, "Hi", system_fingerprint="fp_ollama", usage={"prompt_tokens": 900})


@pytest.mark.parametrize("context", [None, 131072])
def test_a_model_that_ollama_does_not_list_keeps_its_context(context):
    with serve(then=from_ollama, pages={"/api/ps": {"models": []}}) as endpoint:
        model = endpoint.model(context=context)
        assert [Agent(model).run("word " * 8000).text for _ in range(5)] == ["Hi"] * 5
    assert (len(endpoint.requests), model.window.limit) == (5, context) and len(endpoint.gets) < 5


@pytest.mark.parametrize("kind", ["image_url", "text"])
def test_an_image_is_not_counted_as_text(kind):
    url = "data:image/png;base64," + base64.b64encode(random.Random(1).randbytes(30_000)).decode()
    part = {"type": kind, kind: {"url": url} if kind == "image_url" else url}
    session = Session.from_messages([{"role": "user", "content": [part]}])
    pages = {"/api/ps": {"models": [{"name": "test", "context_length": 4096}]}}
    overflows = pytest.raises(ContextOverflow) if kind == "text" else nullcontext()
    with serve(then=from_ollama, pages=pages) as endpoint, overflows:
        assert Agent(endpoint.model()).run(session=session).text == "Hi"
        assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    "paid",
    [
        "",
        lambda request: completion(request, "No", finish="error"),
        Raw([event({"content": "It"}, usage={"prompt_tokens": 50, "completion_tokens": 10}), 'data: {"error": "lost"}\n\n']),
    ],
)  # fmt: skip
def test_the_attempts_of_a_reply_that_failed_stay_in_the_usage(paid, tmp_path):
    with serve(paid, refusal("busy", 503), paid, "Hi") as endpoint:
        agent = Agent(endpoint.model(retries=2, price=(1, 1, 1)))
        with pytest.raises(EndpointError):
            agent.run("Go", session=Session(tmp_path / "chats.db"))
        session = Session(tmp_path / "chats.db")
        assert (session.usage.input_tokens, session.usage.cost) == (100, pytest.approx(120e-6))
        assert agent.run(session=session).usage.input_tokens == 50
    assert session.usage.input_tokens == 150 and len(session.to_messages()) == 2


def test_they_count_against_the_budget_when_the_run_goes_on():
    def fetch():
        return "word " * 3000

    overflow = refusal("maximum context length is 2000 tokens")
    with serve(call("fetch"), "", "", overflow, call("add", a=1), "trap") as endpoint:
        agent = Agent(endpoint.model(), [fetch, add], token_budget=200)
        with pytest.raises(LimitReached, match="240 tokens"):
            agent.run("Go")


def test_a_tool_named_search_is_renamed_only_where_that_name_is_reserved():
    def search(text: str):
        return text

    def rule(request):
        is_named_so = request["tools"][0]["function"]["name"] == "search"
        return is_named_so and refusal(
            "InvalidParameter: Tool names are not allowed to be [search]"
        )

    said = '{"name":"search"}'
    with serve(call("search_", text=said), "Done", rule=rule) as endpoint:
        Agent(endpoint.model(), [search]).run("Go")
    *_, made, result = endpoint.requests[-1]["messages"]
    assert (made["tool_calls"][0]["function"]["name"], result["content"]) == ("search_", said)
