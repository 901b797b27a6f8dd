import threading

import pytest

from toolhand import Agent, OutcomeUnknown, Session, UsageError, tool
from toolhand.testing import ScriptedModel, call


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool(effect="write", preview=lambda amount: f"Pay {amount}")
    def pay(amount: int):
        ran.append(amount)

    return [pay, tool(lambda: ran.append("look"), name="look", effect="read")]


def last_results(model):
    return [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool"]


def test_several_writes_wait_and_run_in_order(tools, ran):
    calls = [
        call("look"),
        call("pay", amount="1"),
        call("pay", amount=2),
        call("pay", amount=3),
        call("look"),
    ]
    model = ScriptedModel(calls, "Done")
    agent = Agent(model, tools)
    paused = agent.run("Go")
    one, two, three = paused.pending
    assert (paused.status, ran, one.arguments, one.preview) == (
        "paused",
        ["look"],
        {"amount": 1},
        "Pay 1",
    )
    session = paused.session
    session.approve(three.id)
    assert (agent.run(session=session).pending, ran) == ([one, two], ["look"])
    session.deny(two.id, "too much")
    for id in (one.id, one.id, two.id):
        session.approve(id)
    assert agent.run(session=session).text == "Done"
    session.approve(one.id)
    assert agent.run(session=session).text == "Done"
    assert ran == ["look", 1, 3, "look"] and "too much" in last_results(model)[2]
    with pytest.raises(UsageError, match="No call"):
        session.approve("typo")


@pytest.mark.parametrize(
    ("verdict", "status", "paid"),
    [
        (True, "done", [1]),
        (False, "done", []),
        ("no", "done", []),
        ("", "done", []),
        (None, "paused", []),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_the_callback(tools, ran, verdict, status, paid, is_async):
    async def later(pending):
        return verdict

    agent = Agent(
        ScriptedModel(call("pay", amount=1), "Done"),
        tools,
        approve=later if is_async else lambda _: verdict,
    )
    assert (agent.run("Go").status, ran) == (status, paid)


def test_an_invalid_write_asks_nobody(tools):
    assert (
        Agent(ScriptedModel(call("pay", amount="lots"), "Sorry"), tools).run("Go").status == "done"
    )


def test_a_new_prompt_closes_waiting_calls_even_approved_ones(tools, ran):
    model = ScriptedModel(call("pay", amount=1), "Fine")
    paused = Agent(model, tools).run("Go")
    paused.session.approve(paused.pending[0].id)
    Agent(model, tools).run("Wait, no", session=paused.session)
    assert not ran and "new message" in last_results(model)[0]


@pytest.mark.parametrize("together", [False, True])
def test_a_repeated_write_is_never_approved_by_rule(tools, ran, together):
    calls = [call("pay", amount=1), call("pay", amount=1)]
    agent = Agent(ScriptedModel(*([calls] if together else calls)), tools, approve=lambda _: True)
    assert ([p.reason for p in agent.run("Go").pending], ran) == (["repeat"], [1])


@pytest.mark.parametrize(
    "trouble", ["hang", OutcomeUnknown("no reply"), KeyboardInterrupt()], ids=repr
)
@pytest.mark.parametrize("again", [True, False])
def test_an_unknown_outcome_is_a_question(ran, trouble, again):
    release = threading.Event()

    @tool(effect="write", timeout=0.2)
    def send():
        ran.append(1)
        if len(ran) == 1 and trouble == "hang":
            release.wait()
        elif len(ran) == 1:
            raise trouble

    model, session = ScriptedModel(call("send"), "Done"), Session()
    agent = Agent(model, [send], approve=lambda _: True)
    try:
        agent.run("Go", session=session)
    except KeyboardInterrupt:
        session.approve(session.facts[1].calls[0].id)  # blindly, so it counts for nothing
    release.set()
    (question,) = agent.run(session=session).pending
    assert (question.reason, ran) == ("outcome unknown", [1])
    (session.approve if again else session.deny)(question.id)
    assert agent.run(session=session).text == "Done"
    assert (len(ran), "unknown" in last_results(model)[0]) == (1 + again, not again)


def test_after_an_unknown_outcome_a_new_prompt_cannot_repeat_it_in_other_words(ran):
    @tool(effect="write")
    def send(text: str):
        ran.append(text)
        if len(ran) == 1:
            raise OutcomeUnknown("no reply")

    model = ScriptedModel(
        call("send", text="Hi"), call("send", text="Hello"), call("send", text="Bye"), "Done"
    )
    agent, session = Agent(model, [send], approve=lambda _: True), Session()
    agent.run("Greet them", session=session)
    (question,) = agent.run("Greet them", session=session).pending
    assert (question.reason, ran) == ("repeat", ["Hi"])
    session.approve(question.id)
    assert (agent.run(session=session).text, ran) == ("Done", ["Hi", "Hello", "Bye"])
