import asyncio
import contextvars
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import pytest
from endpoint import completion, serve

from toolhand import Agent, LimitReached, Session, ToolError, UsageError, tool
from toolhand.agent.work import LocalWork
from toolhand.testing import ScriptedModel, call


def add(a: int, b: int):
    return a + b


@dataclass
class City:
    name: str
    people: int


def results_sent(model):
    return [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool"]


def test_each_request_extends_the_last_byte_for_byte():
    with serve(call("add", a=1, b=2), "3", call("add", a="3", b=4), "7") as endpoint:
        agent, session = Agent(endpoint.model(), [add], instructions="简短", seed=1), Session()
        agent.run("1+2?", session=session)
        assert agent.run("+4?", session=session).text == "7"
    assert all(later.startswith(earlier[:-2]) for earlier, later in pairwise(endpoint.bodies))
    assert endpoint.requests[0]["seed"] == 1
    assert f"{date.today()}" in endpoint.requests[0]["messages"][0]["content"]


def test_a_new_day_does_not_change_the_prefix(monkeypatch):
    model, session = ScriptedModel("a", "b"), Session()
    Agent(model).run("One", session=session)
    monkeypatch.setattr(LocalWork, "today", lambda _: date(2040, 1, 2))
    Agent(model).run("Two", session=session)
    first, second = (request["messages"] for request in model.requests)
    assert second[:2] == first and "Monday, 2040-01-02" in second[-1]["content"]


def test_failures_become_results_and_the_developer_sees_them(caplog):
    release = threading.Event()

    def fails(how: str):
        raise {
            "key": KeyError("k"),
            "told": ToolError("Try B."),
            "exit": SystemExit(1),
            "stop": StopIteration(),
        }[how]

    calls = [call("fails", how=how) for how in ("key", "told", "exit", "stop")]
    model = ScriptedModel([*calls, call("slow"), call("nope"), call("add", a=1)], "Sorry")
    slow = tool(lambda: release.wait(), name="slow", timeout=0.05)
    result = Agent(model, [fails, slow, add]).run("Go")
    release.set()
    expected = [
        "KeyError",
        "Error: Try B.",
        "SystemExit",
        "StopIteration",
        "timed out",
        "fails, slow, add",
        "b is missing",
    ]
    assert all(part in sent for part, sent in zip(expected, results_sent(model), strict=True))
    assert any(isinstance(c.error, KeyError) for c in result.calls) and "Traceback" in caplog.text


def test_calls_run_together_with_context_and_keep_their_order():
    who, everyone = contextvars.ContextVar("who"), threading.Barrier(50, timeout=20)

    def meet(number: int):
        everyone.wait()
        return f"{who.get()}{number}"

    who.set("me")
    model = ScriptedModel([call("meet", number=n) for n in range(50)], "Done")
    Agent(model, [meet]).run("Go")
    assert results_sent(model) == [f"me{n}" for n in range(50)]


def test_without_parallel_a_sqlite_connection_works():
    with closing(sqlite3.connect(":memory:")) as connection:

        def query(sql: str):
            return connection.execute(sql).fetchall()

        steps = ["create table t(a)", "insert into t values (1)", "select * from t"]
        model = ScriptedModel([call("query", sql=sql) for sql in steps], "Done")
        Agent(model, [query], parallel=False).run("Go")
    assert results_sent(model)[-1] == "[[1]]"


def test_max_turns_raises_and_the_session_goes_on():
    agent = Agent(
        ScriptedModel(*(call("add", a=n, b=0) for n in range(3)), "Done"), [add], max_turns=2
    )
    with pytest.raises(LimitReached, match="max_turns=2") as raised:
        agent.run("Go")
    assert agent.run(session=raised.value.session).text == "Done"


def test_going_in_circles_is_stopped_but_polling_is_not():
    circles = ScriptedModel(*[call("add", a=1, b=1), call("add", a=2, b=2)] * 10)
    with pytest.raises(LimitReached, match="repeating"):
        Agent(circles, [add]).run("Go")
    assert len(circles.requests) == 5
    progress = iter(range(10))
    poll = tool(lambda: next(progress), name="poll")
    assert Agent(ScriptedModel(*[call("poll")] * 10, "Done"), [poll]).run("Go").text == "Done"


def test_a_call_copied_as_text_does_not_run_again():
    text = '<tool_call>{"name": "add", "arguments": {"b": 2, "a": "1"}}</tool_call>'
    result = Agent(ScriptedModel(call("add", a=1, b=2), text, "Yes", text, "Yes", "3"), [add]).run(
        "Go"
    )
    assert [bool(c.error) for c in result.calls] == [False, True, True]


def test_tool_choice():
    forced = ScriptedModel(call("add", a=1, b=2), "3")
    Agent(forced, [add]).run("Go", tool_choice="add")
    assert [r.get("tool_choice") for r in forced.requests] == [
        {"type": "function", "function": {"name": "add"}},
        None,
    ]
    result = Agent(ScriptedModel(call("add", a=1, b=2), "No"), [add], tool_choice="none").run("Go")
    assert "switched off" in result.calls[0].text
    with pytest.warns(UserWarning, match="ignored tool_choice"):
        Agent(ScriptedModel("No"), [add], tool_choice="required").run("Go")
    with pytest.raises(UsageError, match="add"):
        Agent(forced, [add], tool_choice="sum")


@pytest.mark.parametrize(
    ("kind", "replies", "value"),
    [
        (City, [call("final_answer", name="扬州", people="4")], City("扬州", 4)),
        (City, ['Here:\n```json\n{"name": "A", "people": 1}\n```'], City("A", 1)),
        (City, ["A city.", call("final_answer", name="A"), call("final_answer", name="A", people=1)], City("A", 1)),
        (str, ['{"a": 1}'], '{"a": 1}'),
        (str, [call("final_answer", answer="北京")], "北京"),
        (list[int], [call("final_answer", answer=[1, 2])], [1, 2]),
        (int, [[call("add", a=1, b=2), call("final_answer", answer=9)], "3"], 3),
        (list[str], ["I do not know.", '["a"]'], ["a"]),
    ],
)  # fmt: skip
def test_typed_output(kind, replies, value):
    model = ScriptedModel(*replies)
    assert Agent(model, [add], output=kind).run("Go").output == value
    assert not {"tool_choice", "response_format"} & model.requests[-1].keys()


def test_typed_output_gives_up():
    with pytest.raises(LimitReached, match="output type"):
        Agent(ScriptedModel(*["Hm."] * 4)).run("Go", output=City)


def test_an_answer_at_the_token_limit_says_so():
    with serve(lambda request: completion(request, "Once upon", "length")) as endpoint:
        assert Agent(endpoint.model()).run("Go").cut


@pytest.mark.parametrize("budget", [{"token_budget": 100}, {"cost_budget": 0.0001}])
def test_a_budget_stops_the_run_and_it_can_go_on(budget):
    with serve(*(call("add", a=n, b=0) for n in range(3)), "Done") as endpoint:
        agent = Agent(endpoint.model(price=(1, 1, 1)), [add], **budget)
        with pytest.raises(LimitReached, match="budget") as raised:
            agent.run("Go")
        assert len(endpoint.requests) == 2
        assert agent.run(session=raised.value.session).text == "Done"


def test_one_agent_serves_many_conversations():
    def echo(request):
        last = request["messages"][-1]
        return (
            last["content"] if last["role"] == "tool" else call("add", a=int(last["content"]), b=1)
        )

    async def main(agent):
        return await asyncio.gather(*(agent.arun(str(n)) for n in range(100)))

    with serve(then=echo) as endpoint:
        results = asyncio.run(main(Agent(endpoint.model(), [add])))
    assert [int(result.text) for result in results] == list(range(1, 101))


def test_a_prompted_model_that_repeats_itself_is_asked_with_no_call_to_copy():
    text = '<tool_call>[{"name": "add", "arguments": {"a": 1200, "b": 34}}]</tool_call>'
    model = ScriptedModel(text, text, "1234", native_tools=False)
    result = Agent(model, [tool(add, effect="read")]).run("What is the sum?")
    assert (result.text, len(result.calls), len(result.usage.requests)) == ("1234", 1, 3)
    last = str(model.requests[-1])
    assert "tool_call" not in last and "1234" in last and "What is the sum?" in last


def test_a_prompted_model_that_invents_a_call_is_asked_without_tools():
    model = ScriptedModel('[{"name": "tool_name", "arguments": {}}]', "北京", native_tools=False)
    assert Agent(model, [add], today=False).run("首都？").text == "北京"
    assert model.requests[-1]["messages"] == [
        {"role": "system", "content": "Answer briefly in Chinese."},
        {"role": "user", "content": "首都？"},
    ]
