"""The Responses API. Both directions are checked against the official SDK's types."""

import json

import pytest
from endpoint import Raw, refusal, serve
from openai.types import responses as sdk
from pydantic import TypeAdapter

from toolhand import Agent, Reasoning, Session, Text

THOUGHT = {
    "type": "reasoning", "id": "rs_1", "encrypted_content": "sealed",
    "summary": [{"type": "summary_text", "text": "Add them."}],
}  # fmt: skip
CALL = {"type": "function_call", "call_id": "call_1", "name": "add", "arguments": '{"a":1,"b":2}'}
ANSWER = {
    "type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
    "phase": "final_answer", "content": [{"type": "output_text", "text": "3", "annotations": []}],
}  # fmt: skip
USAGE = {
    "input_tokens": 90, "output_tokens": 9, "total_tokens": 99,
    "input_tokens_details": {"cached_tokens": 64, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 4},
}  # fmt: skip


def add(a: int, b: int = 0):
    return a + b


def response(*output, status="completed", **extra):
    whole = sdk.Response(
        id="resp_1", object="response", created_at=0, model="gpt-6-astra", status=status, usage=USAGE,
        output=output, parallel_tool_calls=True, tool_choice="auto", tools=[], **extra,
    )  # fmt: skip
    events = [{"type": "response.created", "response": whole.model_copy(update={"output": []})}]
    place = {
        "item_id": "x",
        "output_index": 0,
        "content_index": 0,
        "summary_index": 0,
        "logprobs": [],
    }
    if THOUGHT in output:
        events.append(
            {"type": "response.reasoning_summary_text.delta", "delta": "Add them.", **place}
        )
    if ANSWER in output:
        events.append({"type": "response.output_text.delta", "delta": "3", **place})
    events.append({"type": f"response.{status}", "response": whole})
    adapter = TypeAdapter(sdk.ResponseStreamEvent)
    events = [adapter.validate_python({**e, "sequence_number": n}) for n, e in enumerate(events)]
    stream = [f"event: {e.type}\ndata: {e.model_dump_json()}\n\n" for e in events]
    return lambda request: Raw(stream if request.get("stream") else whole.model_dump_json())


def check_types(request):
    params = sdk.response_create_params
    kind = (
        params.ResponseCreateParamsStreaming
        if request.get("stream")
        else params.ResponseCreateParamsNonStreaming
    )
    assert request.keys() <= kind.__annotations__.keys()
    TypeAdapter(kind).validate_python(request)
    for one in request["tools"]:
        assert TypeAdapter(sdk.FunctionToolParam).validate_python(one) == one
    for item in request["input"]:
        assert TypeAdapter(sdk.ResponseInputItemParam).validate_python(item).keys() == item.keys()


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_conversation(stream):
    with serve(response(THOUGHT, CALL), response(ANSWER), response(ANSWER)) as endpoint:
        model = endpoint.model("openai:gpt-6-astra", reasoning_effort="low", max_tokens=99)
        agent, session = Agent(model, [add]), Session()
        *events, result = (
            agent.stream("1+2?", session=session, tool_choice="add")
            if stream
            else [agent.run("1+2?", session=session)]
        )
        agent.run("Again?", session=session)
    assert not stream or (events[0], events[-1]) == (Reasoning("Add them."), Text("3"))
    assert (result.text, result.usage.cache_hit_tokens, result.usage.reasoning_tokens) == (
        "3",
        128,
        8,
    )
    assert set(endpoint.paths) == {"/v1/responses"}
    for request in endpoint.requests:
        check_types(request)
    assert (request["store"], request["reasoning"], request["max_output_tokens"]) == (
        False,
        {"effort": "low"},
        99,
    )
    assert request["input"][1:5] == [
        THOUGHT,
        CALL,
        {"type": "function_call_output", "call_id": "call_1", "output": "3"},
        {"role": "assistant", "content": "3", "phase": "final_answer"},
    ]


def test_cut_and_failed_responses_run_nothing():
    cut = response(CALL, status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    failed = response(CALL, status="failed", error={"code": "server_error", "message": "Oops"})
    with serve(cut, failed, response(ANSWER)) as endpoint:
        *_, result = Agent(endpoint.model(api="responses"), [add]).stream("1+2?")
    assert [bool(call.error) for call in result.calls] == [True]


def test_the_api_is_learned_in_both_directions():
    needs = refusal(
        "Function tools with reasoning_effort are not supported. Please use /v1/responses instead."
    )
    with serve(needs, response(ANSWER), refusal("Not found", 404), "3") as endpoint:
        assert Agent(endpoint.model("future"), [add]).run("1+2?").text == "3"
        assert Agent(endpoint.model("openai:gpt-6-astra"), [add]).run("1+2?").text == "3"
    assert [path[4:8] for path in endpoint.paths] == ["chat", "resp", "resp", "chat"]


def test_tools_can_go_in_the_prompt_on_this_api_too():
    def answer(text):
        return Raw({"output": [{"type": "message", "content": [{"text": text}]}]})

    def double(n: int):
        return 2 * n

    written = '<tool_call>[{"name": "double", "arguments": {"n": 4}}]</tool_call>'
    with serve(answer(written), answer("8")) as endpoint:
        model = endpoint.model(api="responses", native_tools=False, guided=False)
        assert Agent(model, [double]).run("Twice 4?").calls[0].text == "8"
    last = endpoint.requests[-1]
    assert "tools" not in last and "double(n: integer)" in last["instructions"]
    assert [item["role"] for item in last["input"]] == ["user", "assistant", "user"]


def saying(text, phase):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return ANSWER | {"phase": phase, "content": content}


def with_items(*output):
    events = []
    for item in output:
        events.append({"type": "response.output_item.added", "item": item})
        texts = (part["text"] for part in item.get("content", ()))
        events += ({"type": "response.output_text.delta", "delta": text} for text in texts)
    events.append({"type": "response.completed", "response": {"output": output}})
    stream = [f"data: {json.dumps(event)}\n\n" for event in events]
    return lambda request: Raw(stream if request.get("stream") else {"output": output})


@pytest.mark.parametrize("stream", [False, True])
def test_commentary_is_not_the_answer_and_goes_back_with_its_phase(stream):
    adding, checking = saying("Adding.", "commentary"), saying("Checking.", "commentary")
    replies = with_items(adding, CALL), with_items(checking), with_items(checking, ANSWER)
    with serve(*replies, then=with_items(ANSWER)) as endpoint:
        agent, session = Agent(endpoint.model(api="responses"), [add]), Session()
        *events, result = (
            agent.stream("1+2?", session=session)
            if stream
            else [agent.run("1+2?", session=session)]
        )
        agent.run("Again?", session=session)
    assert result.text == "3"
    assert [e.text for e in events if isinstance(e, Text)] == (["Adding.", "3"] if stream else [])
    said = [(i["content"], i["phase"]) for i in endpoint.requests[-1]["input"] if "phase" in i]
    assert said == [("Adding.", "commentary"), ("Checking.", "commentary"), ("3", "final_answer")]


def test_any_incomplete_reply_is_cut():
    body = {"status": "incomplete", "incomplete_details": {"reason": "new"}, "output": [ANSWER]}
    with serve(Raw(body)) as endpoint:
        assert Agent(endpoint.model(api="responses")).run("1+2?").cut


def test_chats_own_fields_and_parts_are_not_sent():
    file = {"filename": "a.pdf", "file_data": "data:application/pdf;base64,"}
    session = Session.from_messages([{"role": "user", "content": [{"type": "file", "file": file}]}])
    with serve(response(ANSWER)) as endpoint, pytest.warns(UserWarning, match="no seed"):
        Agent(endpoint.model(api="responses", n=1, seed=4), [add]).run(session=session)
    check_types(request := endpoint.requests[0])
    assert request["input"][0]["content"] == [{"type": "input_file", **file}]
