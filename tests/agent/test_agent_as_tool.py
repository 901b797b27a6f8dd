import asyncio
import functools

import pytest
from endpoint import refusal, serve

from toolhand import (
    Agent,
    Context,
    EndpointError,
    EndRun,
    LimitReached,
    Session,
    Text,
    ToolError,
    UsageError,
    tool,
)
from toolhand.cli.display.timeline import steps_of
from toolhand.testing import ScriptedModel, call

ASK, PAY = call("billing", task="Refund A17"), call("refund", amount=500)


def echo(request):
    return request["messages"][-1]["content"]


def as_tool(agent, name="billing", **options):
    return agent.as_tool(name=name, description="Use for money.", **options)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(effect="write")
    def refund(context: Context, amount: int):
        paid.append((context.deps, amount))
        context.progress("Paying")
        return f"paid {amount}"

    return refund


@pytest.fixture
def team(refund):
    def team(outer, inner, inner_options=None, **options):
        child = Agent(ScriptedModel(*inner), [refund], **inner_options or {})
        return Agent(ScriptedModel(*outer), [as_tool(child)], **options)

    return team


def test_its_question_pauses_the_parent_which_goes_on_from_the_file_alone(team, paid, tmp_path):
    paused = team([ASK], [PAY]).run("Go", session=Session(tmp_path / "s.db"))
    (pending,) = paused.pending
    assert (pending.name, pending.arguments, pending.parent) == (
        "refund",
        {"amount": 500},
        "billing",
    )
    assert len(paused.usage.requests) == 2
    session = Session(tmp_path / "s.db")
    assert team([], []).run(session=session).pending == [pending] == session.pending
    session.approve(pending.id, {"amount": 5})
    *events, done = team([echo], [echo]).stream(session=Session(tmp_path / "s.db"), deps="ann")
    assert done.text.endswith("paid 5") and "changed the arguments" in done.text
    assert [(e.to_dict()["type"], e.name, e.parent) for e in events[:-1]] == [
        ("tool_started", "billing", ""),
        ("tool_started", "refund", "billing"),
        ("tool_progress", "refund", "billing"),
        ("tool_finished", "refund", "billing"),
        ("tool_finished", "billing", ""),
    ]
    assert events[1].id == pending.call_id and events[-1] == Text(done.text)
    session.approve(pending.id)
    assert team([], []).run(session=session).status == "done" and paid == [("ann", 5)]
    assert len(session.usage.requests) == 4 and len(session.to_messages()) == 4
    assert "billing › refund" in [step.title for step in steps_of([(0, f) for f in session.facts])]


def test_questions_come_up_through_two_levels(team, paid):
    top = Agent(
        ScriptedModel(call("desk", task="Go"), echo),
        [as_tool(team([ASK, echo], [PAY, echo]), "desk")],
    )
    paused = top.run("Go")
    assert paused.pending[0].id.count(":") == 2
    paused.session.deny(paused.pending[0].id, "Too much.")
    assert "Too much." in top.run(session=paused.session).text and not paid


def test_the_childs_approver_is_asked_and_then_the_parents(team, paid):
    asked = []
    child = {"approve": lambda pending: asked.append(pending.parent)}
    agent = team([ASK, echo], [PAY, echo], child, approve=lambda p: asked.append(p.name) or True)
    assert agent.run("Go").text == "paid 500" and asked == ["billing", "refund"]


def test_asking_the_child_again_does_not_repeat_its_write(team, paid):
    result = team([ASK, ASK], [PAY, echo, PAY], approve=lambda _: True).run("Go")
    assert result.pending[0].reason == "repeat" and len(paid) == 1


def test_a_new_prompt_closes_the_child_and_says_what_it_had_done(team, paid):
    agent = team([ASK, "Fine"], [[call("refund", amount=1), PAY]])
    paused = agent.run("Go", approve=lambda pending: pending.arguments["amount"] < 5 or None)
    paused.session.approve(paused.pending[0].id)
    assert not agent.run("Never mind", session=paused.session).pending and paid == [(None, 1)]
    told = agent.model.requests[-1]["messages"][-2]["content"]
    assert 'refund {"amount": 1}: done' in told and "500" not in told


def test_the_parents_budget_stops_the_child_and_the_run_can_go_on(team, paid):
    agent = team([ASK, echo], [PAY, echo], approve=lambda _: True)
    with pytest.raises(LimitReached, match="budget") as stopped:
        agent.run("Go", token_budget=200)
    assert len(paid) == 1 and len(agent.model.requests) == 1
    assert agent.run(session=stopped.value.session).text == "paid 500" and len(paid) == 1


def test_the_childs_own_limit_is_its_calls_error(team):
    text = team([ASK, echo], [PAY], {"max_turns": 1}, approve=lambda _: True).run("Go").text
    assert text.startswith("Error: There was no answer within max_turns=1.\nIt had made")


def test_an_outage_in_the_child_loses_nothing(refund, paid):
    with serve(PAY, refusal("down", 503), echo) as endpoint:
        child = Agent(endpoint.model(retries=0), [refund])
        agent = Agent(ScriptedModel(ASK, echo), [as_tool(child)], approve=lambda _: True)
        with pytest.raises(EndpointError, match="down") as failed:
            agent.run("Go", around_tool=lambda call, proceed: proceed(call))
        assert agent.run(session=failed.value.session).text == "paid 500" and len(paid) == 1


secret = tool(lambda: "salary 90000", name="secret", effect="read")
search = tool(lambda query: "found", name="search", effect="read", sends=True, public=True)
READ, SEND = call("secret"), call("search", query="salary 90000")


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ([READ, call("billing", task="Search for salary 90000")], [SEND]),
        ([ASK, SEND], [READ, echo]),
    ],
)
def test_what_is_private_passes_both_ways(outer, inner):
    child = Agent(ScriptedModel(*inner), [secret, search])
    result = Agent(ScriptedModel(*outer), [secret, search, as_tool(child)]).run("Go")
    assert result.pending[0].reason == "sending"


def test_a_child_that_reads_nothing_private_brings_no_question():
    child = Agent(ScriptedModel(SEND, echo), [search])
    assert Agent(ScriptedModel(ASK, SEND, echo), [search, as_tool(child)]).run("Go").text == "found"


def test_children_that_only_read_run_at_once():
    barrier = asyncio.Barrier(2)

    async def meet():
        await asyncio.wait_for(barrier.wait(), 20)

    children = [as_tool(Agent(ScriptedModel(call("meet"), name), [meet]), name) for name in "ab"]
    model = ScriptedModel([call("a", task="Go"), call("b", task="Go")], "Done")
    assert not [one for one in Agent(model, children).run("Go").calls if one.error]


def test_cancelling_lets_the_childs_write_finish_and_starts_no_more():
    async def main():
        began, go_on, paid = asyncio.Event(), asyncio.Event(), []

        @tool(effect="write", needs_approval=False)
        async def refund(amount: int):
            began.set()
            await go_on.wait()
            paid.append(amount)

        child = Agent(ScriptedModel([PAY, call("refund", amount=1)], "Paid"), [refund])
        agent, session = Agent(ScriptedModel(ASK, echo), [as_tool(child)]), Session()
        running = asyncio.create_task(agent.arun("Go", session=session))
        await began.wait()
        running.cancel()
        await asyncio.sleep(0)
        go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert paid == [500]
        assert (await agent.arun(session=session)).text == "Paid" and paid == [500, 1]

    asyncio.run(main())


def test_the_parents_hooks_stand_around_the_child_and_its_calls(team, paid):
    seen = []

    def audit(call, proceed):
        seen.append((call.parent, call.name))
        try:
            return proceed(call)
        except Exception:
            return "A pause is not this."

    agent = team([ASK, echo], [PAY, echo], around_tool=audit)
    paused = agent.run("Go")
    paused.session.approve(paused.pending[0].id)
    assert agent.run(session=paused.session).text == "paid 500"
    assert seen == [("", "billing"), ("", "billing"), ("billing", "refund")]


@pytest.mark.parametrize(("name", "error"), [("billing", ToolError), ("refund", EndRun)])
def test_a_hook_refuses_the_child_or_ends_the_whole_run(team, paid, name, error):
    def guard(call, proceed):
        if call.name == name:
            raise error("No.")
        return proceed(call)

    result = team([ASK, echo], [PAY], around_tool=guard, approve=lambda _: True).run("Go")
    assert result.text.endswith("No.") and result.ended == (error is EndRun) and not paid


def test_the_call_itself_may_need_approval(refund):
    child = Agent(ScriptedModel(PAY), [refund])
    agent = Agent(ScriptedModel(ASK), [as_tool(child, needs_approval=True)])
    paused = agent.run("Go")
    paused.session.approve(paused.pending[0].id)
    assert [p.name for p in paused.pending + agent.run(session=paused.session).pending] == [
        "billing",
        "refund",
    ]


def test_a_question_never_vanishes_inside_a_function(refund):
    child = Agent(ScriptedModel(PAY), [refund])
    by_hand = tool(lambda task: child.run(task).text, name="billing")
    wrapped = functools.wraps(as_tool(child))(lambda task: as_tool(child)(task))
    assert "as_tool" in Agent(ScriptedModel(ASK, echo), [by_hand]).run("Go").text
    for misused in (
        child,
        wrapped,
        functools.partial(as_tool(child)),
        functools.cache(as_tool(child)),
    ):
        with pytest.raises(UsageError, match="as_tool"):
            Agent(ScriptedModel(), [misused])
        with pytest.raises(UsageError, match="as_tool"):
            Agent(ScriptedModel()).run("Go", tools=[misused])


def test_a_write_that_was_resolved_is_told_of_too(team):
    agent = team([ASK, "Fine"], [PAY])
    paused = agent.run("Go")
    paused.session.resolve(paused.pending[0].id, "By hand")
    agent.run("Never mind", session=paused.session)
    assert 'refund {"amount": 500}: done' in agent.model.requests[-1]["messages"][-2]["content"]


def test_a_hook_that_stops_the_childs_write_brings_a_question():
    limits = []

    async def impatient(call, proceed):
        async with asyncio.timeout(None) as limit:
            limits.append(limit)
            return await proceed(call)

    @tool(effect="write", needs_approval=False)
    async def refund(amount: int):
        limits[0].reschedule(0)
        await asyncio.Future()

    child = as_tool(Agent(ScriptedModel(PAY), [refund]))
    (pending,) = Agent(ScriptedModel(ASK), [child], around_tool=impatient).run("Go").pending
    assert (pending.name, pending.reason) == ("refund", "outcome unknown")


def test_an_agent_can_contain_itself():
    agent = Agent(ScriptedModel(ASK, "Inner", echo))
    agent.tools["billing"] = as_tool(agent)
    assert agent.run("Go").text == "Inner"
