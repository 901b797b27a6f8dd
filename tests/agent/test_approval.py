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


@pytest.mark.parametrize(
    "verdict", [(False, "too much"), {"approved": False}, [False], 1, object()], ids=type
)
def test_only_true_approves(tools, ran, verdict):
    session = Session()
    agent = Agent(ScriptedModel(call("pay", amount=1), "Done"), tools, approve=lambda _: verdict)
    with pytest.raises(UsageError, match="Return True"):
        agent.run("Go", session=session)
    assert (ran, len(session.pending)) == ([], 1)


@pytest.mark.parametrize("decide", ["approve", "deny"])
def test_a_decision_sent_again_answers_no_later_question(ran, decide):
    @tool(effect="write")
    def send():
        ran.append(1)
        raise OutcomeUnknown("no reply")

    agent, session, answered = Agent(ScriptedModel(call("send")), [send]), Session(), []
    (question,) = agent.run("Go", session=session).pending
    assert question.id == question.call_id
    for runs in range(1, 4):
        answered.append(question.id)
        session.approve(question.id)
        (question,) = agent.run(session=session).pending
        for id in answered:
            getattr(session, decide)(id)
        assert (agent.run(session=session).pending, len(ran)) == ([question], runs)
        assert question.id not in answered and question.call_id == answered[0]


def test_a_question_never_has_the_id_of_another_call(ran):
    @tool(effect="write")
    def send(to: str):
        ran.append(to)
        raise OutcomeUnknown("no reply")

    calls = [call("send", to="a") | {"id": "c"}, call("send", to="b") | {"id": "c.2"}]
    agent, session = Agent(ScriptedModel(calls), [send]), Session()
    agent.run("Go", session=session)
    session.approve("c")
    assert [question.id for question in agent.run(session=session).pending] == ["c.3", "c.2"]


@pytest.fixture
def balance():
    return [10]


@pytest.fixture
def empty(balance, ran):
    @tool(effect="write", preview=lambda to: f"Send {balance[0]} to {to}")
    def empty(to: str):
        ran.append(balance[0])
        if to == "nowhere":
            raise OutcomeUnknown("no reply")

    return empty


def test_an_approval_sent_again_does_not_cover_a_changed_preview(empty, balance, ran):
    agent, session = Agent(ScriptedModel(call("empty", to="a")), [empty]), Session()
    (first,) = agent.run("Go", session=session).pending
    balance[0] = 99
    for _ in range(2):
        session.approve(first.id)
        assert (agent.run(session=session).pending[0].preview, ran) == ("Send 99 to a", [])


def test_a_change_while_the_callback_decides_is_shown(empty, balance, ran):
    shown = []

    def approve(question):
        shown.append(question.preview)
        balance[0] = 99
        return len(shown) == 1

    Agent(ScriptedModel(call("empty", to="a"), "No"), [empty], approve=approve).run("Go")
    assert (shown, ran) == (["Send 10 to a", "Send 99 to a"], [])


def test_a_preview_that_always_changes_ends_in_a_pause(empty, balance, ran):
    def approve(_):
        balance[0] += 1
        return True

    result = Agent(ScriptedModel(call("empty", to="a")), [empty], approve=approve).run("Go")
    assert (result.status, ran) == ("paused", [])


def test_a_second_try_is_checked_against_its_preview_too(empty, balance, ran):
    agent = Agent(ScriptedModel(call("empty", to="nowhere")), [empty], approve=lambda _: True)
    paused = agent.run("Go")
    paused.session.approve(paused.pending[0].id)
    balance[0] = 99
    assert (agent.run(session=paused.session).pending[0].preview, ran) == (
        "Send 99 to nowhere",
        [10],
    )


@pytest.mark.parametrize("parallel", [True, False])
def test_rules_and_previews_may_be_async_and_see_defaults(ran, parallel):
    async def is_large(amount):
        return amount > 100

    async def preview(amount):
        return f"Pay {amount}"

    @tool(effect="write", needs_approval=is_large, preview=preview)
    def pay(amount: int = 500):
        ran.append(amount)

    model = ScriptedModel(call("pay", amount=5), call("pay"))
    paused = Agent(model, [pay], parallel=parallel).run("Go")
    assert ([question.preview for question in paused.pending], ran) == (["Pay 500"], [5])


def test_text_that_is_not_unicode_raises_no_raw_error(tools, tmp_path):
    model = ScriptedModel(call("pay", amount=1), "Fine")
    history = [{"role": "user", "content": "Go \udcff"}]
    session = Session.from_messages(history, tmp_path / "chats.db")
    agent = Agent(model, tools, instructions="Be \ud83d brief.")
    session.deny(agent.run(session=session).pending[0].id, "No \ud83d")
    assert agent.run(session=session).text == "Fine"
    sent = [message.get("content") for message in model.requests[-1]["messages"]]
    assert (sent[0], sent[1], sent[-1][-4:]) == ("Be ? brief.", "Go ?", "No ?")
    with pytest.raises(UsageError, match="Unicode"):
        Session(tmp_path / "chats.db", "\udcff")
    with pytest.raises(UsageError, match="JSON"):
        Agent(model, stop="\udcff")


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


@pytest.mark.parametrize(
    "again", [{"amount": 5}, {"amount": 5, "note": None}, {"amount": "5.0", "times": 1}]
)
def test_a_write_in_other_words_is_still_a_repeat(again):
    @tool(effect="write")
    def refund(amount: float, times: int = 1, note: str | None = None):
        return "refunded"

    model = ScriptedModel(call("refund", amount=5.0), call("refund", **again))
    result = Agent(model, [refund], approve=lambda _: True).run("Go")
    assert (len(result.calls), result.pending[0].reason) == (1, "repeat")
