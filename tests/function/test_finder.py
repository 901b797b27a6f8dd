import json

import pytest

from toolhand import Agent, tool
from toolhand.testing import ScriptedModel, call


def make(name, description):
    def function(account: str, limit: int = 10):
        return name

    return tool(function, name=name, description=description)


TOOLS = [
    make(f"list_records_{n}", f"Use to list the records of kind {n}. 查询记录。")
    for n in range(497)
]
TOOLS += [
    make("cancelOrder", "Stops an order."),
    make("开发票", "给客户开具增值税发票"),
    make("send_sms", "发送短信给用户"),
]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("cancelling orders", "cancelOrder"),
        ("我要开发票", "开发票"),
        ("短信 SMS", "send_sms"),
        ("records of kind 321", "list_records_321"),
    ],
)
def test_one_of_500_tools_is_found_offered_and_run(query, name):
    model = ScriptedModel(
        call("find_tools", query=query),
        lambda r: call(r["tools"][1]["function"]["name"], account="a"),
        "Done",
    )
    assert Agent(model, TOOLS).run("Go").calls[-1].text == name
    everything = ScriptedModel("Done")
    Agent(everything, TOOLS, find_tools=False).run("Go")
    assert len(model.requests[0]["tools"]) == 1
    assert max(len(json.dumps(r)) for r in model.requests) * 10 < len(
        json.dumps(everything.requests[0])
    )


def test_it_can_be_asked_for_and_a_miss_says_what_to_do():
    result = Agent(
        ScriptedModel(call("find_tools", query="zebra"), "No"), TOOLS[:2], find_tools=True
    ).run("Go")
    assert "other words" in result.calls[0].text
