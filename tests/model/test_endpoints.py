"""Refusals, retries and quirks, over a socket."""

import json
import socket
import time
from datetime import UTC, datetime

import pytest
from endpoint import DROP, HANG, Raw, completion, event, refusal, serve

from toolhand import Agent, Discard, EndpointError, Model, Session, Text, UsageError, tool
from toolhand.messages.usage import RequestUsage
from toolhand.support import http
from toolhand.testing import call


def add(a: int, b: int = 0):
    return a + b


ADD = call("add", a=1, b=2)


@pytest.mark.parametrize(
    ("is_refused", "message"),
    [
        (lambda r: "tools" in r, '"auto" tool choice requires --enable-auto-tool-choice'),
        (lambda r: "tools" in r, "tools param requires --jinja flag"),
        (lambda r: "tools" in r, "Function call is not supported for this model."),
        (lambda r: "tools" in r, "该模型不支持工具调用"),
        (lambda r: "stream" in r, "Streaming is not supported with tools"),
        (lambda r: "max_tokens" in r, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        (lambda r: r["messages"][0]["role"] == "system", "System role not supported"),
        (lambda r: any(m["content"] == "" for m in r["messages"]), "text content blocks must be non-empty"),
        (lambda r: any("reasoning" in m for m in r["messages"]), "messages.2.reasoning: Extra inputs are not permitted"),
        (lambda r: any(m["role"] == "tool" and "name" not in m for m in r["messages"]), "function_response.name: Name cannot be empty."),
        (lambda r: any("extra_content" not in c for m in r["messages"] for c in m.get("tool_calls", [])), "Function call is missing a thought_signature"),
    ],
)  # fmt: skip
def test_a_refusal_is_learned_once(is_refused, message):
    replies = [{"tool_calls": [ADD], "reasoning": "Hm."}, "3"] * 2
    with serve(*replies, rule=lambda r: is_refused(r) and refusal(message)) as endpoint:
        agent = Agent(endpoint.model(max_tokens=9), [add])
        for _ in range(2):
            *_, result = agent.stream("1+2?")
            assert (result.text, result.calls[0].text) == ("3", "3")
    assert len(endpoint.paths) == 5


def test_a_refused_setting_is_an_error():
    with serve(refusal("Unsupported parameter: 'temperature'")) as endpoint:
        with pytest.raises(EndpointError, match="temperature"):
            Agent(endpoint.model(), temperature=0.2).run("Hi")
        assert len(endpoint.paths) == 1


@pytest.mark.parametrize(
    ("word", "options"),
    [
        ("strict", {"tools": [tool(add, strict=True)]}),
        ("tool_choice", {"tools": [add], "tool_choice": "add"}),
    ],
)
def test_a_weakened_setting_warns(word, options):
    def rule(request):
        return f'"{word}"' in json.dumps(request) and refusal(f"This mode does not support {word}")

    with serve(ADD, "3", rule=rule) as endpoint, pytest.warns(UserWarning, match=word):
        assert Agent(endpoint.model(), **options).run("1+2?").text == "3"


def test_tools_that_llama_server_drops_move_into_the_prompt():
    pages = {"/props": {"chat_template_caps": {"supports_tools": False}}}
    written = '<tool_call>[{"name": "add", "arguments": {"a": 3}}]</tool_call>'
    with serve("I cannot.", written, "3", pages=pages) as endpoint:
        assert Agent(endpoint.model(), [add]).run("1+2?").text == "3"
    last = endpoint.requests[-1]
    assert "tools" not in last and "add(a: integer, b?: integer)" in last["messages"][0]["content"]
    assert endpoint.gets == ["/props", "/v1/models", "/api/tags"]


def test_an_endpoint_that_counts_the_tools_is_not_probed():
    with serve(lambda r: completion(r, "Hi", usage={"prompt_tokens": 200})) as endpoint:
        Agent(endpoint.model(), [add]).run("Hi")
    assert endpoint.gets == []


def test_a_broken_stream_is_discarded_and_no_tool_reruns():
    with serve(
        ADD, Raw([event({"content": "It is 4"}), DROP]), refusal("busy", 503), "3"
    ) as endpoint:
        *events, result = Agent(endpoint.model(), [add]).stream("1+2?")
    assert isinstance(events[-2], Discard) and events[-1] == Text("3")
    assert len(result.calls) == 1


def test_retries_are_bounded_and_the_error_carries_the_session():
    with serve(ADD, *[refusal("busy", 503)] * 5, "3") as endpoint:
        agent = Agent(endpoint.model(), [add])
        with pytest.raises(EndpointError, match="503: busy") as raised:
            agent.run("1+2?")
        assert agent.run(session=raised.value.session).text == "3"


def test_retry_after_is_obeyed():
    with serve(refusal("slow down", 429, **{"Retry-After": "0.3"}), "Hi") as endpoint:
        began = time.monotonic()
        Agent(endpoint.model()).run("Hi")
    assert time.monotonic() - began >= 0.3


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (refusal("Incorrect API key provided: sk-secret-key", 401), "Check api_key"),
        (refusal("Insufficient Balance", 402), "top it up"),
        (refusal("余额不足或无可用资源包", 429), "top it up"),
        (refusal("The supported API model names are a, b"), "model's name"),
        (refusal("later", 429, **{"Retry-After": "3600"}), "3600 s"),
        (Raw("", 307, {"Location": "/elsewhere"}), "redirects"),
    ],
)
def test_hopeless_failures_are_not_retried(reply, advice):
    with serve(reply, "trap") as endpoint, pytest.raises(EndpointError, match=advice) as raised:
        Agent(endpoint.model(api_key="sk-secret-key")).run("Hi")
    assert "sk-secret-key" not in str(raised.value) and raised.value.__context__ is None


def test_keep_alives_do_not_extend_the_deadline():
    with serve(Raw([HANG])) as endpoint, pytest.raises(EndpointError, match="no whole reply"):
        Agent(endpoint.model(timeout=0.2)).run("Hi")


def test_an_unreachable_server_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(
            EndpointError, match=r"Cannot reach 127\.0\.0\.1:\d+: the connection was refused"
        ):
            Agent(Model("m", base_url=url)).run("Hi")


def test_proxy_variables_are_honoured(monkeypatch):
    with serve("Hi") as proxy:
        monkeypatch.setenv("http_proxy", proxy.origin)
        monkeypatch.setenv("no_proxy", "")
        http.proxy_for.cache_clear()
        assert Agent(Model("m", base_url="http://model.invalid/v1")).run("Hi").text == "Hi"
    http.proxy_for.cache_clear()
    assert proxy.paths == ["http://model.invalid/v1/chat/completions"]


def test_deepseek_gets_reasoning_on_every_assistant_message():
    with serve({"tool_calls": [ADD], "reasoning_content": "想"}, "3", "Bye") as endpoint:
        agent, session = Agent(endpoint.model("deepseek:deepseek-flash"), [add]), Session()
        agent.run("1+2?", session=session)
        agent.run("Thanks", session=session)
    said = [m for m in endpoint.requests[-1]["messages"] if m["role"] == "assistant"]
    assert [m["reasoning_content"] for m in said] == ["想", ""]


@pytest.mark.parametrize(
    "cache", [{"prompt_cache_hit_tokens": 600}, {"prompt_tokens_details": {"cached_tokens": 600}}]
)
def test_usage(cache):
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, **cache}
    usage["completion_tokens_details"] = {"reasoning_tokens": 20}
    with serve(*(lambda r, m=m: completion(r, m, usage=usage) for m in (ADD, "3"))) as endpoint:
        total = Agent(endpoint.model(price=(1, 10, 100)), [add]).run("1+2?").usage
    assert (total.input_tokens, total.output_tokens, total.reasoning_tokens) == (2000, 100, 40)
    assert (total.cache_hit_tokens, total.cache_miss_tokens) == (1200, 800)
    assert total.cost == pytest.approx(0.0192)
    assert [(request.id, request.model) for request in total.requests] == [("r1", "test")] * 2


@pytest.mark.parametrize(("day", "dollars"), [(4, 1.5), (3, 0.75)], ids=["monday", "sunday"])
def test_deepseek_prices(day, dollars):
    when = datetime(2027, 1, day, 7, tzinfo=UTC).timestamp()
    usage = RequestUsage("", "deepseek-flash", 10**6, 10**6, provider="deepseek", started=when)
    assert usage.cost == pytest.approx(dollars)
    assert RequestUsage("", "unheard-of", 1, 1, provider="deepseek").cost is None


@pytest.mark.parametrize(
    "options", [{"base_url": "localhost:8000"}, {"api_key": "密钥"}, {"stream": True}]
)
def test_bad_settings_are_refused_at_once(options):
    with pytest.raises(UsageError):
        Model("m", **{"base_url": "http://localhost:1", **options})


@pytest.mark.parametrize(
    "written", ['<function=add {"a": "3"}</function>', '<function=add({"a": 3})></function>']
)
@pytest.mark.parametrize("in_stream", [False, True])
def test_a_call_that_groq_could_not_parse_is_read(written, in_stream):
    error = {
        "error": {"message": "Failed", "code": "tool_use_failed", "failed_generation": written}
    }
    failure = Raw(f"event: error\ndata: {json.dumps(error)}\n\n") if in_stream else Raw(error, 400)
    with serve(failure, "3") as endpoint:
        *_, result = Agent(endpoint.model(), [add]).stream("1+2?")
    assert ([c.text for c in result.calls], result.text) == (["3"], "3")


def test_a_very_fast_stream_arrives_whole_and_the_next_request_works():
    pieces = [piece for n in range(200) for piece in (event({"content": f"{n} "}), 0.0005)]
    with serve(Raw([*pieces, event(None, "stop"), "data: [DONE]\n\n"]), "Again") as endpoint:
        agent = Agent(endpoint.model(retries=0))
        *events, _ = agent.stream("Count")
        assert agent.run("More").text == "Again"
    assert "".join(e.text for e in events).split() == list(map(str, range(200)))
