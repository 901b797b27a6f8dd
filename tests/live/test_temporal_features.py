"""Agents as tools, edits, hooks and fallback, on a worker in this process."""

import asyncio

import pytest
from endpoint import refusal, serve

from toolhand import Agent, Context, EndRun, Session, ToolError, UsageError, tool
from toolhand.integrations import temporal
from toolhand.testing import ScriptedModel, call

pytestmark = [pytest.mark.live, pytest.mark.timeout(120)]


def echo(request):
    return request["messages"][-1]["content"]


def on_a_worker(fleet, agent, use):
    async def main():
        serving = asyncio.create_task(temporal.serve(agent, fleet.address, queue=fleet.queue))
        try:
            return await asyncio.wait_for(
                use(temporal.Workers(fleet.address, queue=fleet.queue)), 40
            )
        finally:
            serving.cancel()
            await asyncio.wait([serving])

    return asyncio.run(main())


def test_a_childs_question_is_edited_and_a_call_is_resolved(fleet):
    paid, seen = [], []

    @tool(effect="write")
    def refund(context: Context, amount: int):
        paid.append((context.deps, context.call_id, amount))
        return "paid 4111"

    def hook(call, proceed):
        seen.append(call.name)
        result = proceed(call)
        return result.replace("4111", "*") if call.name == "billing" else result

    async def use(workers):
        paused = await workers.arun("Go")
        (pending,), session = paused.pending, paused.session
        assert (pending.name, pending.parent) == ("refund", "billing")
        assert paused.usage.input_tokens > 50 and paused.to_dict()["pending"][0]["id"] == pending.id
        (again,) = (await workers.arun(session=session, edit={pending.id: {"amount": "x"}})).pending
        assert "amount" in again.why
        (colour,) = (await workers.arun(session=session, edit={again.id: {"amount": 5}})).pending
        with pytest.raises(UsageError, match="resolve"):
            await workers.arun(session=session, approve=[colour.id])
        done = await workers.arun(session=session, resolve={colour.id: "blue"})
        assert done.text == "blue" and paid == [("shop", pending.call_id, 5)]

    child = Agent(ScriptedModel(call("refund", amount=500), echo), [refund])
    tools = [
        child.as_tool(name="billing", description="Money."),
        tool(lambda: 1, name="pick", elsewhere=True),
    ]
    with (
        serve(call("billing", task="Go"), refusal("down", 503)) as first,
        serve(call("pick"), echo) as second,
    ):
        models = [first.model(retries=0), second.model()]
        on_a_worker(fleet, Agent(models, tools, deps="shop", around_tool=hook), use)
    assert echo(second.requests[0]).endswith("paid *") and seen.count("refund") == 1


@pytest.mark.parametrize(("name", "error"), [("billing", ToolError), ("look", EndRun)])
def test_a_hook_refuses_a_child_or_ends_the_run(fleet, name, error):
    def guard(call, proceed):
        if call.name == name:
            raise error("No.")
        return proceed(call)

    child = Agent(ScriptedModel(call("look")), [tool(lambda: 1, name="look")])
    billing = child.as_tool(name="billing", description="Money.")
    agent = Agent(ScriptedModel(call("billing", task="Go"), echo), [billing], around_tool=guard)
    outcome = on_a_worker(fleet, agent, lambda workers: workers.arun("Go"))
    assert outcome.text.endswith("No.") and outcome.ended == (error is EndRun)
    assert len(child.model.requests) == (name == "look")


@pytest.mark.parametrize("given", [{"deps": 1}, {"tools": []}, {"session": Session()}])
def test_what_belongs_to_one_process_is_refused(given):
    with pytest.raises(UsageError, match="Temporal"):
        temporal.Workers("127.0.0.1:1").run("Go", **given)


def test_a_script_pauses_and_goes_on(fleet):
    paid = []
    refund = tool(lambda id: paid.append(id) or {"paid": id}, name="refund", effect="write")
    late = tool(lambda: [1, 2, 3], name="late", effect="read")
    code = "import random\nprint(together(refund, [{'id': id + random.random()} for id in late()])[0])\n1 / 0"

    async def use(workers):
        paused = await workers.arun("Go")
        ids = [pending.id for pending in paused.pending]
        assert len(ids) == 3
        return await workers.arun(session=paused.session, approve=ids)

    agent = Agent(ScriptedModel(call("run_script", code=code), echo), [late, refund], scripts=True)
    text = on_a_worker(fleet, agent, use).text
    assert (
        "ZeroDivisionError" in text
        and f"{{'paid': {paid[0]}}}" in text
        and "these 3 writes" in text
    )
    assert len(paid) == 3
