"""What the proxy must not alter: Anthropic's blocks, and the reason that a reply stopped."""

import anthropic_endpoint as claude
import pytest
from anthropic_endpoint import message, text, use
from endpoint import completion, refusal
from proxying import (
    ADD,
    APIS,
    CHAT,
    HI,
    MESSAGES,
    RESPONSES,
    each_extends_the_last,
    events_in,
    post,
    proxied,
    tools_for,
)

from toolhand.testing import call

BUDGET = {"type": "enabled", "budget_tokens": 2000}
HOUR = {"type": "ephemeral", "ttl": "1h"}


def thought(words):
    return {"type": "thinking", "thinking": words, "signature": f"signed {words}"}


def blocks_in(response):
    if not (events := events_in(response)):
        return response.json()["content"]
    blocks = []
    for event in events:
        if "content_block" in event:
            blocks.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            for key in event["delta"].keys() & {"text", "thinking", "signature"}:
                blocks[-1][key] += event["delta"][key]
            if citation := event["delta"].get("citation"):
                blocks[-1].setdefault("citations", []).append(citation)
    return blocks


@pytest.mark.parametrize("stream", [False, True])
def test_blocks_reach_the_client_and_go_back_as_they_were_even_if_forgotten(stream):
    cited = text("two ") | {"citations": [{"type": "char_location", "cited_text": "2"}]}
    sealed = {"type": "redacted_thinking", "data": "x"}
    said = [thought(""), thought("a"), text("One, "), cited, text("three."), sealed, text("Four")]
    fields = {"tools": tools_for(MESSAGES, ADD), "thinking": BUDGET, "stream": stream}
    with proxied(message(*said, use("add")), then=message(text("3")), upstream=MESSAGES) as up:
        *given, made = blocks_in(post(up.proxy, MESSAGES, **fields))
        result = {"type": "tool_result", "tool_use_id": made["id"]}
        history = [*HI, {"role": "assistant", "content": [*given, made]}]
        history.append({"role": "user", "content": [result]})
        for headers in {}, {"x-api-key": "a key for which nothing is remembered"}:
            post(up.proxy, MESSAGES, history, headers, **fields)
    assert given == said
    for request in up.requests[1:]:
        assert (request["messages"][1]["content"][:-1], request["thinking"]) == (said, BUDGET)


def test_documents_and_long_cache_marks_pass_and_another_api_gets_the_titles():
    source = {"type": "text", "media_type": "text/plain", "data": "¥1"}
    offer = {"type": "document", "source": source, "title": "Acme", "context": "2026"}
    offer["citations"] = {"enabled": True}
    history = [{"role": "user", "content": [offer | {"cache_control": HOUR}]}]
    with proxied(then=message(text("Hi")), upstream=MESSAGES, rule=claude.rules) as up:
        post(up.proxy, MESSAGES, history)
        post(up.proxy, MESSAGES, system=[text("Rules") | {"cache_control": HOUR}])
        post(up.proxy, CHAT, response_format={"type": "json_object"})
    first, second, third = up.requests
    assert (first["messages"][0]["content"], first["cache_control"]) == ([offer], HOUR)
    assert second["system"][0]["cache_control"] == HOUR != second["cache_control"]
    assert "JSON object" in third["system"][0]["text"]
    with proxied("Hi") as up:
        post(up.proxy, MESSAGES, history)
    words = "Document's title: Acme\nDocument's context: 2026\n¥1"
    assert up.requests[0]["messages"] == [{"role": "user", "content": words}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("said", "finish", "requests", "signs"),
    [
        ({"tool_calls": [call("add", a=123)]}, "length", 2, ['"length"', '"max_output_tokens"}', '"max_tokens"']),
        ({"tool_calls": [call("add", a=123)]}, "content_filter", 1, ['"content_filter"'] * 2 + ['"refusal"']),
        ({"refusal": "No."}, "stop", 1, ['"refusal":"No."'] * 2 + ['"stop_reason":"refusal"']),
    ],
)  # fmt: skip
def test_a_stop_is_told_in_the_clients_api_with_no_call(said, finish, requests, signs, stream):
    with proxied(then=lambda request: completion(request, said, finish)) as up:
        for api, sign in zip(APIS, signs, strict=True):
            reply = post(up.proxy, api, tools=tools_for(api, ADD), stream=stream)
            assert reply.status_code == 200 and sign in reply.text and '"call_' not in reply.text
    assert len(up.requests) == requests * len(APIS)


def test_a_reply_that_was_streamed_as_several_items_is_known_again():
    wrong = {"content": "Checking.", "tool_calls": [call("nope")]}
    with proxied(wrong, {"reasoning_content": "Hm", "content": "5"}, "Welcome") as up:
        tools = tools_for(RESPONSES, ADD)
        last = events_in(post(up.proxy, RESPONSES, tools=tools, stream=True))[-1]
        history = [*HI, *last["response"]["output"], *HI]
        post(up.proxy, RESPONSES, history, tools=tools, stream=True)
    assert len(up.bodies) == 3 and each_extends_the_last(up.bodies)


@pytest.mark.filterwarnings("ignore:.*refuses top_k")
def test_top_k_is_left_out_for_an_endpoint_that_refuses_it():
    said = refusal("Unrecognized request argument supplied: top_k")
    with proxied(then="Hi", rule=lambda request: "top_k" in request and said) as up:
        assert post(up.proxy, MESSAGES, top_k=3).status_code == 200
        assert post(up.proxy, CHAT, top_k=3).status_code == 400
