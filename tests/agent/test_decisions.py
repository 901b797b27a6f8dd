"""Approvals that change a call, and calls that run elsewhere."""

import pytest

from toolhand import Agent, InputError, Session, Tool, UsageError, tool
from toolhand.testing import ScriptedModel, call


def echo(request):
    return request["messages"][-1]["content"]


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pause(paid, tmp_path):
    @tool(effect="write", preview=lambda amount: f"Pay {amount}")
    def refund(order: str, amount: int, currency: str = "USD"):
        paid.append((order, amount, currency))
        return "paid"

    def pause(*later, **extra):
        model = ScriptedModel(call("refund", order="A", amount=500, **extra), *later or [echo])
        agent = Agent(model, [refund])
        (pending,) = agent.run("Go", session=Session(tmp_path / "s.db")).pending
        return agent, Session(tmp_path / "s.db"), pending.id

    return pause


@pytest.mark.parametrize("edit", [{"amount": 5}, {"amount": "5"}, {"order": "A", "amount": 5}])
def test_edited_arguments_run_once_and_the_model_is_told(pause, paid, edit, tmp_path):
    agent, session, id = pause()
    session.approve(id, arguments=edit)
    session.approve(id, arguments=edit)
    result = agent.run(session=Session(tmp_path / "s.db"))
    assert paid == [("A", 5, "USD")] and result.calls[0].arguments == {"order": "A", "amount": 5}
    assert (
        result.text
        == '[The user changed the arguments of refund to {"order":"A","amount":5}]\npaid'
    )
    assert '"amount":5}' in session.to_messages()[1]["tool_calls"][0]["function"]["arguments"]
    session.approve(id, arguments={"amount": 6})
    assert agent.run(session=session).status == "done" and len(paid) == 1


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"amount": "lots", "currency": "JPY"}, "amount"),
        ({"amuont": 5, "currency": "JPY"}, "amuont"),
        ({"amount": 5}, "currency was left out"),
    ],
)
def test_an_invalid_edit_runs_nothing_and_asks_again(pause, paid, edit, said):
    agent, session, id = pause(currency="JPY")
    session.approve(id, arguments=edit)
    (again,) = agent.run(session=session, approve=lambda _: True).pending
    assert said in again.why and again.id != id and again.arguments["amount"] == 500 and not paid
    session.approve(again.id, arguments={"amount": 5, "currency": None})
    agent.run(session=session)
    assert paid == [("A", 5, "USD")]


def test_an_edit_that_comes_after_an_approval_is_not_dropped_in_silence(pause):
    _, session, id = pause()
    session.approve(id)
    for late in (lambda: session.approve(id, {"amount": 5}), lambda: session.resolve(id, "paid")):
        with pytest.raises(UsageError, match="already approved"):
            late()
    with pytest.raises(UsageError, match="JSON"):
        session.approve(id, arguments={"amount": object()})


@pytest.mark.parametrize("amount", [5, 500])
def test_neither_form_of_an_edited_call_is_repeated_unasked(pause, amount):
    agent, session, id = pause(call("refund", order="A", amount=amount))
    session.approve(id, arguments={"amount": 5})
    assert agent.run(session=session).pending[0].reason == "repeat"


def test_a_resolved_write_never_runs_here(pause, paid):
    agent, session, id = pause(echo, call("refund", order="A", amount=500))
    session.resolve(id, {"by": "hand"})
    session.approve(id)
    session.resolve(id, "again")
    assert agent.run(session=session).text == '{"by":"hand"}' and not paid


@tool(elsewhere=True)
def pick_colour(among: list[str]) -> str:
    raise AssertionError


SPEC = {"name": "pick_colour", "parameters": pick_colour.parameters}


@pytest.mark.parametrize("picker", [pick_colour, Tool.from_schema(SPEC)])
def test_a_tool_that_runs_elsewhere_waits_for_its_result(picker):
    model = ScriptedModel(
        call("pick_colour", among=5.5, x=1), call("pick_colour", among=["blue"]), echo
    )
    agent = Agent(model, [picker], approve=lambda _: True)
    result = agent.run("Go")
    (pending,) = result.pending
    assert (pending.reason, pending.arguments) == ("elsewhere", {"among": ["blue"]})
    with pytest.raises(UsageError, match="resolve"):
        result.session.approve(pending.id)
    result.session.resolve(pending.id, "blue")
    assert agent.run("And?", session=result.session).status == "done"
    assert model.requests[-1]["messages"][-2]["content"] == "blue"


@pytest.mark.parametrize("guard", [{"effect": "write"}, {"needs_approval": True}, {"sends": True}])
def test_what_runs_elsewhere_cannot_be_guarded_here(guard):
    with pytest.raises(UsageError, match="runs elsewhere"):
        tool(pick_colour, **guard)


def test_a_page_can_be_drawn_from_the_session(pause):
    agent, session, id = pause("Paid.")
    assert (Session().status, session.status) == ("new", "paused")
    with pytest.raises(InputError, match="No call has"):
        session.approve("other")
    session.approve(id)
    assert session.status == "stopped"
    agent.run(session=session)
    assert session.status == "done"
    assert session.transcript() == [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "Paid."},
    ]


def test_an_edit_does_not_skip_the_check_for_a_changed_preview():
    price, paid = [10], []
    pay = tool(
        lambda note: paid.append(price[0]),
        name="pay",
        effect="write",
        preview=lambda: f"${price[0]}",
    )
    agent = Agent(ScriptedModel(call("pay", note="")), [pay])
    paused = agent.run("Go")
    paused.session.approve(paused.pending[0].id, {"note": "thanks"})
    price[0] = 9000
    assert agent.run(session=paused.session).pending[0].preview == "$9000" and not paid


def test_an_empty_result_is_told_to_the_model_in_words():
    pick = tool(lambda: None, name="pick", elsewhere=True)
    agent = Agent(ScriptedModel(call("pick"), "Done"), [pick])
    paused = agent.run("Go")
    paused.session.resolve(paused.pending[0].id, "")
    agent.run(session=paused.session)
    assert agent.model.requests[-1]["messages"][-1]["content"] == "(empty)"
