"""What each API's clients send and get through the proxy. Answers must fit the SDKs' types."""

import base64
import json
import logging

import anthropic_endpoint as claude
import pytest
from api_clients import EACH_LOOP, LOOPS, anthropic_at, openai_at, sdk_of
from endpoint import Raw, completion, event, refusal
from openai.types import responses as responses_types
from pictures import CHART, RECEIPT, images_in
from proxying import (
    ADD,
    APIS,
    CHAT,
    HI,
    MESSAGES,
    RESPONSES,
    each_extends_the_last,
    events_in,
    http,
    post,
    proxied,
    tools_for,
)  # fmt: skip
from pydantic import TypeAdapter
lazy from anthropic import types as anthropic_types

from toolhand.server import relay
from toolhand.testing import call

MARK = {"cache_control": {"type": "ephemeral"}}
THINKS_AND_CALLS = {"reasoning_content": "Hm.", "content": "Wait.", "tool_calls": [call("add", a="1", b=2)]}  # fmt: skip
CACHED = {"prompt_tokens": 50, "completion_tokens": 10, "prompt_cache_hit_tokens": 40}


def add(a: int, b: int):
    return a + b


def data_of(image):
    return base64.b64encode(image).decode()


def responses_reply(*output):
    whole = {"id": "resp_up", "status": "completed", "output": output, "service_tier": "flex"}
    ending = [f"data: {json.dumps({'type': 'response.completed', 'response': whole})}\n\n"]
    return lambda request: Raw(ending if request.get("stream") else whole)


SEALED = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
SCRIPTS = {
    CHAT: [{"reasoning_content": "sealed", "tool_calls": [call("add", a=1, b="2")]}, "3"],
    RESPONSES: [
        responses_reply(SEALED, {"type": "function_call", "call_id": "c", "name": "add", "arguments": '{"a":1,"b":"2"}'}),
        responses_reply({"type": "message", "content": [{"type": "output_text", "text": "3"}]}),
    ],
    MESSAGES: [
        claude.message({"type": "thinking", "thinking": "Hm.", "signature": "sealed"}, claude.use("add", a=1, b="2")),
        claude.message(claude.text("3")),
    ],
}  # fmt: skip


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("upstream", APIS)
@pytest.mark.parametrize("front", EACH_LOOP)
def test_any_front_works_with_any_upstream(front, upstream, stream):
    rule = claude.rules if upstream == MESSAGES else lambda _: None
    with proxied(*SCRIPTS[upstream], upstream=upstream, rule=rule) as endpoint:
        assert LOOPS[front](endpoint.proxy, "1+2?", [add], stream=stream) == "3"
    assert endpoint.paths == [f"/v1/{upstream}"] * 2
    assert each_extends_the_last(endpoint.bodies) and b"sealed" in endpoint.bodies[1]


def test_a_response_has_reasoning_text_calls_and_usage_in_its_own_shape():
    with proxied(then=lambda r: completion(r, THINKS_AND_CALLS, usage=CACHED)) as endpoint:
        fields = {"tools": tools_for(RESPONSES, ADD), "instructions": "Be brief."}
        whole = post(endpoint.proxy, RESPONSES, "Hi", **fields).json()
        events = events_in(post(endpoint.proxy, RESPONSES, "Hi", stream=True, **fields))
    typed = list(map(TypeAdapter(responses_types.ResponseStreamEvent).validate_python, events))
    assert [event.sequence_number for event in typed] == list(range(len(typed)))
    for response in responses_types.Response.model_validate(whole), typed[-1].response:
        thought, _, made = response.output
        assert (thought.summary[0].text, response.output_text) == ("Hm.", "Wait.")
        assert json.loads(made.arguments) == {"a": 1, "b": 2}
        assert response.usage.input_tokens_details.cached_tokens == 40
    assert endpoint.requests[0]["messages"] == [{"role": "system", "content": "Be brief."}, *HI]


@pytest.mark.live
def test_a_message_has_thinking_text_calls_and_usage_in_its_own_shape():
    fields = {"model": "m", "max_tokens": 99, "messages": HI, "tools": tools_for(MESSAGES, ADD)}
    with proxied(then=lambda r: completion(r, THINKS_AND_CALLS, usage=CACHED)) as endpoint:
        whole = anthropic_types.Message.model_validate(
            post(endpoint.proxy, MESSAGES, **fields).json()
        )
        with anthropic_at(endpoint.proxy).messages.stream(**fields) as stream:
            streamed = stream.get_final_message()
    for message in whole, streamed:
        thought, said, made = message.content
        assert (thought.thinking, said.text, made.input) == ("Hm.", "Wait.", {"a": 1, "b": 2})
        assert (message.usage.input_tokens, message.usage.cache_read_input_tokens) == (10, 40)
        assert message.stop_reason == "tool_use" and thought.signature


@pytest.mark.parametrize("stream", [False, True])
def test_codexs_kinds_of_tools_become_plain_functions_and_come_back(stream):
    patch = {"type": "custom", "name": "patch", "format": {"type": "grammar", "definition": "start: X"}}  # fmt: skip
    space = {"type": "namespace", "name": "sums", "description": "", "tools": tools_for(RESPONSES, ADD)}  # fmt: skip
    search = {"type": "tool_search", "execution": "client"}
    tools = [patch, search, {"type": "web_search"}]
    first = [call("patch", input="*** 改\n"), call("tool_search")]
    with proxied(first, call("sums__add", a=1), "Done") as endpoint:
        items = list(HI)

        def ask():
            reply = post(endpoint.proxy, RESPONSES, items, tools=tools, stream=stream)
            output = (events_in(reply)[-1]["response"] if stream else reply.json())["output"]
            items.extend(output)
            return output

        patched, searched = ask()
        items.append({"type": "custom_tool_call_output", "call_id": patched["call_id"], "output": "ok"})  # fmt: skip
        items.append({"role": "developer", "content": "Approved."})
        items.append({"type": "tool_search_output", "call_id": searched["call_id"], "tools": [space]})  # fmt: skip
        (added,) = ask()
        items.append({"type": "function_call_output", "call_id": added["call_id"], "output": "1"})
        ask()
    assert (patched["type"], patched["input"]) == ("custom_tool_call", "*** 改\n")
    assert (searched["type"], searched["arguments"]) == ("tool_search_call", {})
    assert (added["namespace"], added["name"]) == ("sums", "add")
    last = endpoint.requests[-1]
    assert [t["function"]["name"] for t in last["tools"]] == ["patch", "tool_search", "sums__add"]
    assert "start: X" in last["tools"][0]["function"]["description"]
    roles = [message["role"] for message in last["messages"]]
    assert roles == ["user", "assistant", "tool", "tool", "system", "assistant", "tool"]


def test_images_reach_the_model_from_prompts_and_results():
    def source(image):
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data_of(image)}}  # fmt: skip

    def url(image):
        return {"type": "input_image", "image_url": f"data:image/png;base64,{data_of(image)}"}

    linked = {"type": "input_image", "image_url": "https://pictures.invalid/a.png"}
    histories = {
        MESSAGES: [
            {"role": "user", "content": [source(RECEIPT)]},
            {"role": "assistant", "content": [claude.use("add")]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": [source(CHART)]}]},
        ],
        RESPONSES: [
            {"role": "user", "content": [url(RECEIPT)]},
            {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": [url(CHART), linked]},
        ],
    }  # fmt: skip
    with proxied(then="Seen") as endpoint:
        for api, history in histories.items():
            post(endpoint.proxy, api, history).raise_for_status()
    assert [images_in(request) for request in endpoint.requests] == [[RECEIPT, CHART]] * 2
    assert b"pictures.invalid" in endpoint.bodies[1]


@pytest.mark.parametrize(
    ("api", "theirs", "ours"),
    [
        (RESPONSES, {"max_output_tokens": 9, "store": True, "include": [], "client_metadata": {"a": 1}}, {"max_tokens": 9}),
        (RESPONSES, {"reasoning": {"effort": "low"}, "top_k": 3}, {"reasoning_effort": "low", "top_k": 3}),
        (RESPONSES, {"text": {"format": {"type": "json_schema", "name": "n", "schema": {}}}}, {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {}}}}),
        (MESSAGES, {"max_tokens": 9, "stop_sequences": ["x"], "metadata": {"user_id": "u"}}, {"max_tokens": 9, "stop": ["x"]}),
        (MESSAGES, {"thinking": {"type": "enabled", "budget_tokens": 9000}, "new": 1}, {"reasoning_effort": "medium", "new": 1}),
    ],
)  # fmt: skip
def test_fields_take_the_upstreams_names_and_unknown_ones_pass(api, theirs, ours):
    with proxied("Hi") as endpoint:
        post(endpoint.proxy, api, **theirs).raise_for_status()
    assert endpoint.requests == [{"model": "m", "messages": HI} | ours]


@pytest.mark.filterwarnings("ignore:.*refuses this reasoning_effort")
def test_an_effort_that_we_translated_is_dropped_for_a_model_that_cannot_think():
    said = refusal('"m" does not support thinking')
    with proxied(then="Hi", rule=lambda r: "reasoning_effort" in r and said) as endpoint:
        assert post(endpoint.proxy, RESPONSES, reasoning={"effort": "low"}).status_code == 200
        assert post(endpoint.proxy, CHAT, reasoning_effort="low").status_code == 400


def test_an_upstream_of_the_clients_own_api_gets_and_gives_its_own_fields():
    thinking = {"type": "enabled", "budget_tokens": 2000}
    reply = claude.message(claude.text("Hi"), stop_reason="stop_sequence", stop_sequence="END")
    with proxied(then=reply, upstream=MESSAGES, rule=claude.rules) as endpoint:
        headers = {"x-api-key": "theirs", "anthropic-beta": "new-thing"}
        whole = post(endpoint.proxy, MESSAGES, HI, headers, thinking=thinking).json()
        events = events_in(post(endpoint.proxy, MESSAGES, stream=True))
    assert endpoint.requests[0]["thinking"] == thinking
    assert {name: endpoint.headers[0][name] for name in headers} == headers
    for head, ending in (whole, whole), (events[0]["message"], events[-2]["delta"]):
        assert (head["id"], ending["stop_reason"], ending["stop_sequence"]) == ("msg_up", "stop_sequence", "END")  # fmt: skip
    with proxied(SCRIPTS[RESPONSES][1], upstream=RESPONSES) as endpoint:
        whole = post(endpoint.proxy, RESPONSES, prompt_cache_key="k").json()
    assert (whole["id"], whole["service_tier"]) == ("resp_up", "flex")
    assert endpoint.requests[0]["prompt_cache_key"] == "k"


@pytest.mark.parametrize("stream", [False, True])
def test_chat_fields_that_we_do_not_know_go_through_both_ways(stream):
    history = [
        {"role": "system", "content": [{"type": "text", "text": "Rules", **MARK}]},
        {"role": "user", "content": [{"type": "text", "text": "Hi", **MARK}], "name": "ann"},
        {"role": "assistant", "content": "", "tool_calls": [call("add") | {"id": "c"}]},
        {"role": "tool", "tool_call_id": "c", "content": "0", **MARK},
        {"role": "system", "content": "Later rules"},
        {"role": "assistant", "content": "It is", "prefix": True},
    ]
    tools = [tools_for(CHAT, ADD)[0] | MARK]
    said = {"content": "0", "annotations": [{"type": "url_citation"}]}
    extra = {"usage": CACHED | {"cost": 0.5}, "provider": "X"}
    with proxied(lambda request: completion(request, said, **extra)) as endpoint:
        fields = {"tools": tools, "stream": stream, "stream_options": {"include_usage": True}}
        reply = post(endpoint.proxy, CHAT, history, {"api-key": "azure-key"}, **fields)
    assert (endpoint.requests[0]["messages"], endpoint.requests[0]["tools"]) == (history, tools)
    assert endpoint.headers[0]["api-key"] == "azure-key"
    chunks = events_in(reply) if stream else [reply.json()] * 2
    assert {chunk["id"] for chunk in chunks} == {"r1"} and chunks[-2]["provider"] == "X"
    assert (
        chunks[-2]["choices"][0]["delta" if stream else "message"]["annotations"]
        == said["annotations"]
    )
    assert (
        chunks[-1]["usage"].items() >= (extra["usage"] | {"prompt_cache_miss_tokens": 10}).items()
    )


def test_chats_custom_tools_allowed_tools_and_refusals_pass():
    tools = [*tools_for(CHAT, ADD), {"type": "custom", "custom": {"name": "sql"}}]
    only = {"mode": "required", "tools": [{"type": "custom", "custom": {"name": "sql"}}]}
    refused = {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}
    with proxied(call("sql", input="SELECT 1"), "1") as endpoint:
        history, choice = [*HI, refused, *HI], {"type": "allowed_tools", "allowed_tools": only}
        reply = post(endpoint.proxy, CHAT, history, tools=tools, tool_choice=choice).json()
        (made,) = (message := reply["choices"][0]["message"])["tool_calls"]
        history += [message, {"role": "tool", "tool_call_id": made["id"], "content": "1"}]
        post(endpoint.proxy, CHAT, history, tools=tools).raise_for_status()
    first, second = endpoint.requests
    assert made["custom"] == {"name": "sql", "input": "SELECT 1"}
    assert (len(first["tools"]), first["tool_choice"], first["messages"][1]["content"]) == (1, "required", "No.")  # fmt: skip
    assert json.loads(second["messages"][3]["tool_calls"][0]["function"]["arguments"]) == {"input": "SELECT 1"}  # fmt: skip


def test_a_schema_that_we_cannot_check_and_half_an_emoji_pass():
    odd = {"name": "odd", "parameters": {"type": "object", "properties": {"a": {"type": "float"}}}}
    with proxied(call("odd", a=1.5)) as endpoint:
        cut = [{"role": "user", "content": "Hi \ud83d"}]
        reply = post(endpoint.proxy, MESSAGES, cut, tools=tools_for(MESSAGES, odd))
    assert reply.json()["content"][0]["input"] == {"a": 1.5}
    assert endpoint.requests[0]["tools"] == tools_for(CHAT, odd)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "ended", "cut"),
    [(CHAT, '"stop"', '"length"'), (RESPONSES, '"completed"', '"incomplete"'), (MESSAGES, '"end_turn"', '"max_tokens"')],
)  # fmt: skip
def test_an_empty_reply_is_an_answer(api, ended, cut, stream):
    out_of_tokens = lambda request: completion(request, {"reasoning_content": "W"}, "length")  # noqa: E731
    with proxied("", out_of_tokens, "", "") as endpoint:
        tools = tools_for(api, ADD)
        assert ended in post(endpoint.proxy, api, stream=stream).text
        assert cut in post(endpoint.proxy, api, stream=stream, tools=tools).text
        assert ended in post(endpoint.proxy, api, stream=stream, tools=tools).text
    assert len(endpoint.requests) == 4  # only the reply that might have been a call is retried


@pytest.mark.parametrize(
    ("api", "fields", "says"),
    [
        (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id is not supported"),
        (RESPONSES, {"background": True}, "background is not supported"),
        (RESPONSES, {"input": [{"id": "msg_1"}]}, "input[0] cannot be read: it refers to a stored"),
        (RESPONSES, {"input": [*HI, {"type": "compaction"}]}, "input[1] cannot be read"),
        (RESPONSES, {"tools": [{"type": "web_search"}]}, "provider's own tools"),
        (RESPONSES, {"reasoning": 3}, "cannot be read"),
        (MESSAGES, {"messages": []}, "at least one message"),
        (MESSAGES, {"messages": [{"role": "user", "content": [{}]}]}, "it has no 'type'"),
        (MESSAGES, {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "no input_schema"),
        (MESSAGES, {"tool_choice": {"type": "tool", "name": "gone"}, "tools": tools_for(MESSAGES, ADD)}, "tool_choice"),
    ],
)  # fmt: skip
def test_what_cannot_be_served_is_refused_clearly(api, fields, says):
    with proxied() as endpoint:
        reply = post(endpoint.proxy, api, **fields)
    assert (reply.status_code, endpoint.requests) == (400, [])
    assert says in reply.json()["error"]["message"]
    assert (reply.json().get("type") == "error") == (api == MESSAGES)


@pytest.mark.parametrize("api", APIS)
def test_a_long_wait_is_passed_on(api):
    with proxied(refusal("Slow down", 429, **{"Retry-After": "90"})) as endpoint:
        reply = post(endpoint.proxy, api)
    assert (reply.status_code, reply.headers["Retry-After"]) == (429, "90")
    assert "rate_limit" in reply.text


@pytest.mark.parametrize("front", EACH_LOOP)
def test_a_stream_is_kept_alive_and_can_still_fail(front, monkeypatch):
    monkeypatch.setattr(relay, "KEEP_ALIVE", 0.02)
    api = dict(zip(LOOPS, APIS, strict=True))[front]
    slow = Raw([0.1, event({"content": "Hi"}, "stop")])
    failing = Raw([0.1, event({"content": "Hi"}), event({}, "insufficient_system_resource")])
    with proxied(slow, slow, failing, refusal("Bad request")) as endpoint:
        before = post(endpoint.proxy, api, stream=True).text.partition("Hi")[0]
        assert {CHAT: ": keep-alive", RESPONSES: "in_progress", MESSAGES: "ping"}[api] in before
        assert LOOPS[front](endpoint.proxy, "Hello", [], stream=True) == "Hi"
        with pytest.raises(sdk_of(front).APIError, match="Bad request"):
            LOOPS[front](endpoint.proxy, "Hello", [], stream=True)


@pytest.mark.parametrize("has_tools", [True, False])
@pytest.mark.parametrize("insists", [True, False])
def test_a_call_in_text_is_repeated_only_if_the_model_insists(insists, has_tools):
    states = ["running", "done"]

    def status():
        return states.pop(0)

    poll = '<tool_call>{"name": "status", "arguments": {}}</tool_call>'

    def rule(request):
        return "tools" in request and not has_tools and refusal("m does not support tools")

    with proxied(*[poll] * (3 if insists else 2), "Ended", rule=rule) as endpoint:
        assert LOOPS["chat"](endpoint.proxy, "Wait for it", [status]) == "Ended"
    assert states == ([] if insists else ["done"])


def test_each_mend_is_logged_without_its_values(caplog):
    written = '<tool_call>{"name": "add", "arguments": {"a": 7777, "b": 2}}</tool_call>'
    script = written, call("nope"), call("add", a="7777", b=3), call("add", a=1, b=1), "Done"
    with proxied(*script) as endpoint, caplog.at_level(logging.INFO, "toolhand.notices"):
        LOOPS["chat"](endpoint.proxy, "Add", [add])
    assert [record.getMessage() for record in caplog.records if "notices" in record.name] == [
        "A call to 'add' was written as text, and was recovered.",
        "A call to 'nope' was not run, and went back to the model.",
        "A call to 'add' had its arguments mended.",
    ]


@pytest.mark.live
def test_health_models_and_token_counts():
    with proxied(pages={"/v1/models": {"data": [{"id": "org/m", "max_model_len": 9}]}}) as endpoint:
        url, client = endpoint.proxy, anthropic_at(endpoint.proxy)
        assert http().get(url.replace("/v1", "/health")).json() == {"status": "ok"}
        assert openai_at(url).models.retrieve("org/m").max_model_len == 9
        assert [model.display_name for model in client.models.list()] == ["org/m"]
        assert http().get(f"{url}/models/other").status_code == 404
        long = [{"role": "user", "content": "word " * 1000}]
        few, many = (client.messages.count_tokens(model="m", messages=m) for m in (HI, long))
    assert few.input_tokens < 50 and 900 < many.input_tokens < 1400 and not endpoint.requests
