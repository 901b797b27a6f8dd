import itertools
import json

import pytest
from endpoint import refusal, serve

from toolhand import Agent, Session, Tool, UsageError, tool
from toolhand.support.ranking import Ranking
from toolhand.testing import ScriptedModel, call


def make(name, description):
    def function(account: str, limit: int = 10):
        return name

    return tool(function, name=name, description=description)


def carried(name, /, **arguments):
    return call("call_found_tool", name=name, arguments=arguments)


def declared(request):
    return [one["function"]["name"] for one in request["tools"]]


def assert_each_extends_the_last(requests):
    for earlier, later in itertools.pairwise(requests):
        assert later | {"messages": later["messages"][: len(earlier["messages"])]} == earlier


TOOLS = [
    make(f"list_records_{n}", f"Use to list the records of kind {n}. 查询记录。")
    for n in range(497)
]
TOOLS += [
    make("cancelOrder", "Stops an order."),
    make("开发票", "给客户开具增值税发票"),
    make("send_sms", "发送短信给用户"),
]
FEW = TOOLS[-3:]
FIND = call("find_tools", query="开发票 order")


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("cancelling orders", "cancelOrder"),
        ("我要开发票", "开发票"),
        ("短信 SMS", "send_sms"),
        ("records of kind 321", "list_records_321"),
    ],
)
def test_one_of_500_tools_is_found_and_run(query, name):
    model = ScriptedModel(call("find_tools", query=query), carried(name, account="a"), "Done")
    search, made = Agent(model, TOOLS).run("Go").calls
    assert search.text.startswith(f"- {name}(account: string, limit?: ")
    assert (made.name, made.arguments, made.text) == (name, {"account": "a"}, name)
    everything = ScriptedModel("Done")
    Agent(everything, TOOLS, find_tools=False).run("Go")
    assert max(len(json.dumps(r)) for r in model.requests) * 10 < len(
        json.dumps(everything.requests[0])
    )


def test_it_can_be_asked_for_and_a_miss_says_what_to_do():
    result = Agent(
        ScriptedModel(call("find_tools", query="zebra"), "No"), TOOLS[:2], find_tools=True
    ).run("Go")
    assert "other words" in result.calls[0].text


@pytest.mark.parametrize(
    ("query", "name"),
    [("postcode", "a"), ("courier", "b"), ("fahrenheit", "c"), ("translation", "d"), ("退钱", "e")],
)
def test_parameters_and_near_words_are_searched(query, name):
    nested = {"type": "array", "items": {"properties": {"postcode": {"type": "string"}}}}
    functions = {
        "a": {"parameters": {"properties": {"places": nested, "anything": True}}},
        "b": {"parameters": {"$defs": {"Carrier": {"description": "The courier"}}}},
        "c": {"parameters": {"properties": {"unit": {"anyOf": [{"enum": [0, "Fahrenheit"]}]}}}},
        "d": {"description": "Translates a text."},
        "e": {"description": "申请退款"},
    }
    assert Ranking(functions).best(query, 5) == [name]


def test_a_found_write_is_approved_under_its_own_name_and_the_prefix_stays(tmp_path):
    model = ScriptedModel(
        FIND,
        carried("开发票", account="a", limit="3"),
        call("find_tools", query="SMS"),
        call("cancelOrder", account="b"),  # some endpoints let a model call what is not declared
        "Done",
    )
    tools = [tool(one, needs_approval=one.name == "开发票") for one in FEW]
    session = Session(tmp_path / "s.db", "a")
    (pending,) = Agent(model, tools, find_tools=True).run("Go", session=session).pending
    assert (pending.name, pending.arguments) == ("开发票", {"account": "a", "limit": 3})
    session = Session(tmp_path / "s.db", "a")
    session.approve(pending.id)
    result = Agent(model, tools, find_tools=True).run(session=session)
    assert "call_found_tool" not in repr(session.facts)
    assert [one.text for one in result.calls[::2]] == ["开发票", "cancelOrder"]
    assert_each_extends_the_last(model.requests)
    last = model.requests[-1]
    sent = [
        one["function"] for message in last["messages"] for one in message.get("tool_calls", ())
    ]
    assert {one["name"] for one in sent} <= set(declared(last))
    assert json.loads(sent[1]["arguments"]) == {"name": "开发票", "arguments": pending.arguments}


def test_a_search_whose_result_is_cut_keeps_the_prefix():
    model = ScriptedModel(call("find_tools", query="long"), "Done")
    Agent(model, [make("long", "word " * 8000)], find_tools=True).run("Go")
    assert "call read_result" in model.requests[1]["messages"][-1]["content"]
    assert "read_result" in declared(model.requests[0])
    assert_each_extends_the_last(model.requests)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"name": "cancelOrder", "arguments": '{"account": "a"}'}, "cancelOrder"),
        ({"name": "cancel_order", "account": "a"}, "cancelOrder"),
        ({"name": "cancelOrder", "arguments": None}, "account is missing"),
        ({"name": "cancelOrder", "arguments": {"account": "a"}, "limit": 1}, "takes only name"),
        ({"name": "cancelOrder", "arguments": ["a"]}, "takes only name"),
        ({"name": "cancelOrder", "arguments": '{"account": "a'}, "Not run"),
        ({"name": "call_found_tool", "arguments": {}}, "takes only name"),
        ({"arguments": {}}, "takes only name"),
        ({"name": "zebra", "arguments": {}}, "Search with find_tools"),
    ],
)
def test_a_carried_call_is_mended_or_refused_in_words(given, said):
    model = ScriptedModel(FIND, call("call_found_tool", **given), "Done")
    text = Agent(model, FEW, find_tools=True, approve=lambda _: True).run("Go").calls[1].text
    assert text == said if said == "cancelOrder" else text.startswith("Error") and said in text
    assert_each_extends_the_last(model.requests)


def test_a_carried_number_keeps_its_digits():
    made, written = (
        call("call_found_tool"),
        '{"name":"pay","arguments":{"sum":12345678901234567.10}}',
    )
    made["function"]["arguments"] = written
    model = ScriptedModel(made, "Done")
    Agent(model, FEW, find_tools=True).run("Go")
    assert model.requests[1]["messages"][-2]["tool_calls"][0]["function"]["arguments"] == written


def test_an_endpoint_that_refuses_an_object_with_free_keys_is_sent_text():
    def rule(request):
        schema = request["tools"][-1]["function"]["parameters"]["properties"]["arguments"]
        return schema["type"] == "object" and refusal("schema has no type field")

    made = call("call_found_tool", name="cancelOrder", arguments='{"account":"a"}')
    with serve(FIND, made, "Done", rule=rule) as endpoint:
        assert (
            Agent(endpoint.model(), FEW, find_tools=True).run("Go").calls[1].text == "cancelOrder"
        )
    (replayed,) = endpoint.requests[-1]["messages"][-2]["tool_calls"]
    assert json.loads(replayed["function"]["arguments"]) == json.loads(
        made["function"]["arguments"]
    )
    assert_each_extends_the_last(endpoint.requests[-3:])


def test_a_model_that_writes_calls_as_text_calls_a_found_tool_by_name():
    model = ScriptedModel(
        '<tool_call>{"name": "find_tools", "arguments": {"query": "order"}}</tool_call>',
        '{"name": "cancelOrder", "arguments": {"account": "a"}}',
        "Done",
        native_tools=False,
    )
    assert Agent(model, FEW, find_tools=True).run("Go").calls[1].text == "cancelOrder"
    assert "call_found_tool" not in json.dumps(model.requests)
    assert_each_extends_the_last(model.requests)


def test_a_guided_model_decodes_under_a_found_tools_own_schema():
    def reply(request):
        grammar = json.dumps(request.get("response_format"))
        if "cancelOrder" in grammar:
            return '[{"name": "cancelOrder", "arguments": {"account": "ann"}}]'
        if "find_tools" in grammar:
            return '[{"name": "find_tools", "arguments": {"query": "order"}}]'
        return "Yes"

    model = ScriptedModel(*[reply] * 12, guided=True)
    result = Agent(model, FEW, find_tools=True).run("Cancel the order of ann")
    assert [one.name for one in result.calls] == ["find_tools", "cancelOrder"]
    assert "call_found_tool" not in json.dumps(model.requests)


def test_a_forced_tool_is_declared():
    model = ScriptedModel(call("send_sms", account="a"), "Done")
    Agent(model, FEW, find_tools=True).run("Go", tool_choice="send_sms")
    assert model.requests[0]["tool_choice"]["function"]["name"] in declared(model.requests[0])
    assert model.requests[1]["tools"] == model.requests[0]["tools"]


@pytest.mark.parametrize(
    ("count", "length", "is_searched"),
    [(60, 1000, False), (40, 3000, True), (10, 20_000, False), (128, 1, False), (129, 1, True)],
)
def test_the_search_starts_by_number_or_by_size(count, length, is_searched):
    tools = [Tool.from_schema({"name": f"t{n}", "description": "x" * length}) for n in range(count)]
    model = ScriptedModel("Done")
    Agent(model, tools).run("Go")
    assert ("find_tools" in declared(model.requests[0])) is is_searched


def test_a_tool_with_one_of_the_searchs_names_is_refused():
    with pytest.raises(UsageError, match="needs the name call_found_tool"):
        Agent(ScriptedModel(), [make("call_found_tool", "Mine.")], find_tools=True)
