"""Data and tools for one run."""

import asyncio
import functools
import json
from dataclasses import dataclass
from typing import Annotated

import pytest

import toolhand
from toolhand import Agent, Context, LimitReached, Session, Tool, ToolProgress, UsageError, tool
from toolhand.testing import ScriptedModel, call


@dataclass
class User:
    name: str
    token: str = "s3cr3t-Zq9"
    limit: int = 100


type Mine = Context[User]


def echo(request):
    return request["messages"][-1]["content"]


def first(context: Context[User], status: str):
    return f"{context.deps.name} {status}"


async def last(status: str, *, run: Context):
    return f"{run.deps.name} {status}"


def by_position(context: Context[User], status: str, /):
    return first(context, status)


def as_text(context: "Context[OnlyForCheckers]", status: str):  # noqa: F821, UP037
    return first(context, status)


def unresolved(context: Context[OnlyForCheckers], status: str):  # noqa: F821
    return first(context, status)


def dotted(context: "toolhand.Context[User]", status: str):  # noqa: UP037
    return first(context, status)


def aliased(context: Mine, status: str):
    return first(context, status)


def optional(status: str, context: Annotated[Context[User] | None, "x"] = None):
    return first(context, status)


@functools.wraps(first)
def decorated(*args, **kwargs):
    return first(*args, **kwargs)


class Shop:
    @tool(effect="read")
    def orders(self, context: Context[User], status: str):
        return first(context, status)


SPEC = {"name": "x", "parameters": {"properties": {"status": {}}, "required": ["status"]}}
FORMS = [first, last, by_position, as_text, unresolved, dotted, aliased, optional, decorated]


@pytest.mark.parametrize("function", [*FORMS, Shop().orders, Tool.from_schema(SPEC, first)])
def test_a_tool_gets_the_context_and_the_model_does_not(function, tmp_path):
    model, session = ScriptedModel(call("orders", status="open"), echo), Session(tmp_path / "s.db")
    agent = Agent(model, [tool(function, name="orders")])
    result = agent.run("Go", deps=User("ann"), session=session)
    assert result.text == "ann open"
    assert list(model.requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["status"]
    assert "s3cr3t" not in f"{model.requests}{session.facts}{result.to_dict()}{result}"


def test_the_model_cannot_supply_the_context():
    def open_ended(context: Context, **rest):
        return context.deps

    model = ScriptedModel(call("open_ended", context={"deps": "bob"}), echo)
    assert "not a parameter" in Agent(model, [open_ended]).run("Go", deps="ann").text


def test_another_librarys_context_is_an_ordinary_type():
    scope = {"Context": str}
    exec("def note(context: 'Context'): return context", scope)
    assert "context" in tool(scope["note"]).parameters["properties"]


def over_limit(run: Context[User], amount):
    return amount > run.deps.limit


@pytest.mark.parametrize("rule", [over_limit, lambda context, amount: amount > context.deps.limit])
@pytest.mark.parametrize("takes_context", [False, True])
def test_rules_get_the_context(rule, takes_context):
    def plain(amount: int):
        return "paid"

    def with_context(context: Context[User], amount: int):
        return "paid"

    refund = tool(
        with_context if takes_context else plain,
        name="refund",
        effect="write",
        needs_approval=rule,
        preview=lambda context: f"{context.deps.name} {context.call_id}",
    )
    agent = Agent(ScriptedModel(call("refund", amount=50), echo, call("refund", amount=50)), refund)
    assert agent.run("Go", deps=User("ann")).text == "paid"
    (pending,) = agent.run("Go", deps=User("bob", limit=10)).pending
    assert pending.preview == f"bob {pending.id}"


async def greeting(context):
    return f"Serve {context.deps}."


@pytest.mark.parametrize("write", [greeting, lambda c: f"Serve {c.deps}.", lambda: "Serve ann."])
def test_instructions_may_be_a_function(write):
    model = ScriptedModel("Hi")
    agent = Agent(model, instructions=write, today=False)
    session = agent.run("Go", deps="ann").session
    for request in (model.requests[0], agent.next_request(session, deps="ann")):
        assert request["messages"][0] == {"role": "system", "content": "Serve ann."}


@pytest.mark.parametrize("instructions", [5, ["a"], lambda: None])
def test_other_instructions_are_refused(instructions):
    with pytest.raises(UsageError, match=r"instructions.*text"):
        Agent(ScriptedModel("Hi"), instructions=instructions).run("Go")


def test_assigning_an_option_takes_effect():
    agent, model = Agent(ScriptedModel(), instructions="Old", today=False), ScriptedModel("Hi")
    agent.instructions, agent.model, agent.temperature = "New", model, 0.5
    agent.run("Go")
    assert (model.requests[0]["messages"][0]["content"], agent.instructions) == ("New", "New")
    assert model.requests[0]["temperature"] == 0.5


@pytest.mark.parametrize("is_async", [False, True])
def test_progress_comes_between_a_calls_start_and_its_end(is_async):
    def slow(context: Context):
        context.progress("one")
        context.progress("二")
        return context.call_id

    async def async_slow(context: Context):
        return slow(context)

    agent = Agent(
        ScriptedModel(call("slow"), "Done"), [tool(async_slow if is_async else slow, name="slow")]
    )
    started, one, two, finished, *_ = agent.stream("Go")
    assert [one, two] == [ToolProgress(started.id, "slow", text) for text in ("one", "二")]
    assert finished.text == started.id


def test_runs_at_once_keep_their_own_data():
    async def who(context: Context):
        await asyncio.sleep(0)
        return context.deps

    def reply(request):
        return echo(request) if request["messages"][-1]["role"] == "tool" else call("who")

    agent = Agent(ScriptedModel(*[reply] * 100), [who])

    async def everyone():
        return await asyncio.gather(*(agent.arun("Go", deps=f"u{n}") for n in range(50)))

    assert [result.text for result in asyncio.run(everyone())] == [f"u{n}" for n in range(50)]


def test_tools_can_be_chosen_for_one_run():
    model = ScriptedModel(call("last", status="x"), echo, "Hi", "Hi")
    agent = Agent(model, [first, last])
    assert "no tool named 'last'" in agent.run("Go", tools=["first", aliased]).text
    agent.run("Go", tools=[])
    agent.run("Go")
    offered = [[t["function"]["name"] for t in r.get("tools", [])] for r in model.requests[1:]]
    assert offered == [["first", "aliased"], [], ["first", "last"]]
    with pytest.raises(UsageError, match="no tool named 'frist'"):
        agent.run("Go", tools=["frist"])
    with pytest.raises(UsageError, match="tool_choice"):
        Agent(model, [first, last], tool_choice="last").run("Go", tools=[first])


def test_a_read_may_poll():
    states = iter(["running"] * 12 + ["done"])
    status = tool(lambda: next(states), name="status", effect="read")

    def reply(request):
        return "Finished" if echo(request) == "done" else call("status")

    agent = Agent(ScriptedModel(*[reply] * 20), [status])
    with pytest.raises(LimitReached, match="max_repeats") as stopped:
        agent.run("Go")
    assert agent.run(session=stopped.value.session, max_repeats=None).text == "Finished"


def test_a_scripted_model_can_be_held_to_a_budget():
    model = ScriptedModel(call("first", status="x"), "Hi")
    with pytest.raises(LimitReached, match="budget"):
        Agent(model, [first], token_budget=10).run("Go", deps=User("ann"))
    assert len(json.dumps(model.requests)) > 40 and len(model.requests) == 1


def test_a_call_to_a_tool_of_one_run_waits_until_that_tool_is_given_again(tmp_path):
    ran = []

    def paying(account):
        @tool(effect="write")
        def pay():
            ran.append(account)

        return pay

    agent, lent = Agent(ScriptedModel(call("pay"), "Paid."), [paying("house")]), paying("guest")
    session = Session(tmp_path / "chats.db", "ann")
    session.approve(agent.run("Pay", tools=[lent], session=session).pending[0].id)
    with pytest.raises(UsageError, match="same tools="):
        agent.run(session=Session(tmp_path / "chats.db", "ann"))
    assert (agent.run(session=session, tools=[lent]).text, ran) == ("Paid.", ["guest"])


def test_a_call_to_one_of_the_agents_own_tools_needs_no_list_to_resume():
    pay = tool(lambda: "sent", name="pay", effect="write")
    agent, session = Agent(ScriptedModel(call("pay"), "Paid."), [pay]), Session()
    session.approve(agent.run("Pay", tools=["pay"], session=session).pending[0].id)
    assert agent.run(session=session).calls[0].text == "sent"


@pytest.mark.parametrize("again", [None, [], ["other"], ["pay"]])
@pytest.mark.parametrize("first", [call("pay"), call("run_script", code="pay()")])
def test_an_approved_call_is_not_used_up_by_a_run_that_lacks_its_tool(first, again):
    ran = []
    own = [tool(lambda: ran.append("own"), name=name, effect="write") for name in ("pay", "other")]
    lent = tool(lambda: ran.append("lent"), name="pay", effect="write")
    agent, session = Agent(ScriptedModel(first, "Paid."), own, scripts=True), Session()
    session.approve(agent.run("Pay", tools=[lent], session=session).pending[0].id)
    with pytest.raises(UsageError, match=r"needs pay.*same tools="):
        agent.run(session=session, tools=again)
    assert (agent.run(session=session, tools=[lent]).text, ran) == ("Paid.", ["lent"])


def test_a_list_that_leaves_out_one_of_the_agents_own_tools_does_not_use_up_its_call():
    pay = tool(lambda: "sent", name="pay", effect="write")
    agent, session = Agent(ScriptedModel(call("pay"), "Paid."), [pay]), Session()
    session.approve(agent.run("Pay", session=session).pending[0].id)
    with pytest.raises(UsageError, match="needs pay"):
        agent.run(session=session, tools=[])
    assert agent.run(session=session).calls[0].text == "sent"


def test_a_paused_script_needs_the_tools_that_it_has_already_called():
    pay, look = tool(lambda: "sent", name="pay", effect="write"), tool(lambda: 1, name="look")
    model = ScriptedModel(call("run_script", code="look()\npay()"), "Paid.")
    agent, session = Agent(model, [pay], scripts=True), Session()
    session.approve(agent.run("Pay", tools=[look, pay], session=session).pending[0].id)
    with pytest.raises(UsageError, match="needs look"):
        agent.run(session=session)


@pytest.mark.parametrize("again", [None, []])
@pytest.mark.parametrize("first", [call("pay"), call("run_script", code="pay()")])
def test_a_denied_call_needs_no_tool(first, again):
    pay, model = tool(lambda: "sent", name="pay", effect="write"), ScriptedModel(first, "Unpaid.")
    agent, session = Agent(model, scripts=True), Session()
    session.deny(agent.run("Pay", tools=[pay], session=session).pending[0].id, "Too dear")
    assert agent.run(session=session, tools=again).text == "Unpaid."
    assert "Too dear" in model.requests[-1]["messages"][-1]["content"]
