import asyncio
import contextvars
import copy
import threading

import pytest
from endpoint import serve

from toolhand import Agent, Discard, EndRun, Session, Text, ToolError, UsageError, tool
from toolhand.session import exchange
from toolhand.testing import ScriptedModel, call


def echo(request):
    return request["messages"][-1]["content"]


@pytest.fixture
def paid():
    return []


@pytest.fixture
def run(paid):
    def run(hook, *, effect="write", body=lambda: "paid 4111", then=echo, **options):
        @tool(effect=effect, **options)
        def pay(amount: int):
            paid.append(amount)
            return body()

        model = ScriptedModel(call("pay", amount=5), then)
        return Agent(model, [pay], around_tool=hook, approve=lambda _: True).run("Go", deps="ann")

    return run


def hide(call, proceed):
    return f"{call.deps} {call.name} {call.arguments} {proceed(call).replace('4111', '*')}"


async def async_hide(call, proceed):
    return f"{call.deps} {call.name} {call.arguments} {(await proceed(call)).replace('4111', '*')}"


@pytest.mark.parametrize(
    "hook", [hide, async_hide, lambda c, p: async_hide(c, p), [hide, lambda c, p: p(c)]]
)
def test_a_hook_replaces_a_result_before_it_is_stored(run, hook):
    result = run(hook)
    assert result.text == "ann pay {'amount': 5} paid *"
    assert not [fact for fact in result.session.facts if "4111" in getattr(fact, "text", "")]


def test_a_hook_refuses(run, paid):
    def refuse(call, proceed):
        raise ToolError("Not today.")

    assert run(refuse).text == "Error: Not today." and not paid


def mutating(call, proceed):
    call.arguments["amount"] = 5000
    return proceed(call)


@pytest.mark.parametrize(
    "hook",
    [
        mutating,
        lambda call, proceed: proceed(copy.replace(call, arguments={"amount": 5000})),
        lambda call, proceed: proceed(copy.replace(call, name="other")),
    ],
)
def test_a_hook_cannot_change_what_was_approved(run, paid, hook):
    assert "a hook changed the call" in run(hook).text and not paid


@pytest.mark.parametrize(("effect", "times"), [("write", 1), (None, 1), ("read", 2)])
def test_only_a_read_runs_twice(run, paid, effect, times):
    text = run(lambda call, proceed: proceed(call) + proceed(call), effect=effect).text
    assert len(paid) == times and ("do not repeat it" in text) == (times == 1)


def test_a_hook_cannot_hide_an_unknown_outcome(run):
    def swallow(call, proceed):
        try:
            return proceed(call)
        except Exception:
            return "It failed, try again."

    async def impatient(call, proceed):
        try:
            return await asyncio.wait_for(proceed(call), 0.01)
        except TimeoutError:
            return "It failed, try again."

    never = threading.Event()
    for hook, timeout in ((swallow, 0.01), (impatient, None)):
        assert run(hook, body=never.wait, timeout=timeout).pending[0].reason == "outcome unknown"
    never.set()


def test_proceed_does_not_outlive_its_hook(run, paid):
    kept = []
    assert run(lambda call, proceed: kept.append(lambda: proceed(call)) or "later").text == "later"
    with pytest.raises(UsageError, match="after its hook"):
        kept[0]()
    assert not paid


def test_a_hook_sees_a_generators_items_and_sets_the_tools_variables(run):
    variable = contextvars.ContextVar("variable")

    def hook(call, proceed):
        variable.set("set")
        return proceed(call) * 2

    assert run(hook, body=lambda: (variable.get() for _ in "a")).text == '["set","set"]'


def test_a_replaced_result_is_private(run):
    def exposure(hook):
        return run(hook, effect="read", public=True).session.state.provenance.exposure

    assert (exposure(lambda c, p: p(c)), exposure(lambda c, p: "mine")) == ("outside", "private")


def stop(call, proceed):
    raise EndRun("A person will call you.")


@pytest.mark.parametrize("option", ["around_tool", "around_model"])
def test_a_hook_ends_the_run_and_the_session_goes_on(option, paid, tmp_path):
    pay = tool(lambda: paid.append(1), name="pay", effect="write", needs_approval=False)
    with serve([call("pay"), call("pay")], then="Hello") as endpoint:
        agent, session = Agent(endpoint.model(), [pay]), Session(tmp_path / "s.db")
        *events, result = agent.stream("Go", session=session, output=int, **{option: stop})
        assert events[-1] == Text("A person will call you.") and not paid
        for told in (result, agent.run(session=Session(tmp_path / "s.db"), output=int)):
            assert (told.status, told.ended, told.text) == ("done", True, events[-1].text)
        assert not agent.run("Hi", session=session, tools=[]).ended


def test_a_runs_hook_is_added_to_the_agents():
    seen = []

    def noting(name):
        return lambda call, proceed: seen.append(name) or proceed(call)

    agent = Agent(ScriptedModel("Hi", "Hi"), around_model=noting("agent"))
    agent.run("Go", around_model=noting("run"))
    agent.run("Go", around_model=None)
    assert seen == ["agent", "run", "agent"]


def test_a_redacted_text_reaches_no_request_not_even_a_summarys():
    def redact(call, proceed):
        assert ("Summarise" in str(call.messages)) == call.is_summary and "4111" in call.prompt
        return proceed(call.redacted(lambda text: text.replace("4111", "CARD")))

    look = tool(lambda card: f"{card} is yours", name="look")
    with serve(call("look", card=4111), then="It is 4111. " * 30) as endpoint:
        agent = Agent(endpoint.model(context=900), [look], instructions="4111", around_model=redact)
        session = Session()
        for _ in range(8):
            agent.run("My card is 4111. " * 10, session=session)
    sent = [message for request in endpoint.requests for message in request["messages"]]
    texts = str(
        [(m.get("content"), [c["function"] for c in m.get("tool_calls", [])]) for m in sent]
    )
    assert "Summarise" in texts and "CARD" in texts and "4111" not in texts
    assert "4111" in session.to_messages()[0]["content"]


def test_a_hook_changes_the_request():
    def hook(call, proceed):
        return proceed(copy.replace(call, instructions="Rhyme.", fields={"seed": 1}))

    Agent(model := ScriptedModel("Hi"), around_model=hook).run("Go")
    assert (model.requests[0]["messages"][0]["content"], model.requests[0]["seed"]) == ("Rhyme.", 1)


@pytest.mark.parametrize("stream", [True, False])
def test_a_replaced_reply_is_taken_back_or_never_shown(stream):
    async def hook(call, proceed):
        return (await proceed(copy.replace(call, stream=stream))).text.replace("4111", "*")

    with serve("It is 4111") as endpoint:
        *events, result = Agent(endpoint.model(), around_model=hook).stream("Go")
    assert events[-1] == Text("It is *") and result.usage.input_tokens == 50
    assert isinstance(events[-2], Discard) if stream else len(events) == 1


def test_a_hook_that_only_watches_leaves_the_stream_as_it_is():
    with serve("One two three") as endpoint:
        *events, _ = Agent(endpoint.model(), around_model=lambda c, p: p(c)).stream("Go")
    assert "".join(event.text for event in events) == "One two three"
    assert endpoint.requests[0]["stream"]


@pytest.mark.parametrize(
    ("hook", "said"), [(lambda call: 1, "call, proceed"), (lambda c, p: None, "must return")]
)
def test_a_wrong_hook_is_named(hook, said):
    with pytest.raises(UsageError, match=f"around_model.*{said}"):
        Agent(ScriptedModel("Hi"), around_model=hook).run("Go")


@pytest.mark.parametrize("ends", [False, True])
def test_a_refusal_is_of_the_latest_prompt_and_is_never_a_summary(ends):
    def guard(call, proceed):
        if "lawyer" not in call.prompt:
            return proceed(call)
        if ends:
            raise EndRun("No.")
        return "No."

    with serve(then="Words. " * 40) as endpoint:
        agent, session = Agent(endpoint.model(context=900), around_model=guard), Session()
        for prompt in ["My lawyer. " * 30, "Hello. " * 30] * 8:
            assert (agent.run(prompt, session=session).text == "No.") == ("lawyer" in prompt)
    summaries = [fact.summary for fact in session.facts if getattr(fact, "summary", None)]
    assert summaries and all(summary.startswith("Words.") for summary in summaries)
    assert session.state.provenance.exposure == "private"  # a hook may have quoted deps


def test_an_async_hook_may_leave_out_await(run):
    async def careless(call, proceed):
        return proceed(call)

    assert run(careless).text == "paid 4111"


@pytest.mark.parametrize("name", ["around_tools", "max_turn", "scripts"])
def test_assigning_a_misspelt_option_is_refused(name):
    with pytest.raises(UsageError, match=name):
        setattr(Agent(ScriptedModel()), name, 1)


@pytest.mark.parametrize("given", [{"approve": True}, {"max_turns": "3"}, {"cost_budget": "1"}])
def test_an_option_of_the_wrong_kind_is_refused_at_once(given):
    with pytest.raises(UsageError, match=f"{min(given)} must be"):
        Agent(ScriptedModel(), **given)


def test_redaction_reaches_a_clients_extra_fields_and_leaves_their_structure():
    marked = [{"type": "text", "text": "card", "cache_control": {"type": "ephemeral"}}]
    messages = [
        {"role": "user", "content": marked, "name": "card"},
        {"role": "assistant", "tool_calls": [call("look") | {"id": "a"}]},
        {"role": "tool", "tool_call_id": "a", "content": marked},
    ]
    session = Session()
    session.append(*exchange.from_messages(messages, verbatim=True))
    agent = Agent(ScriptedModel("Done"), around_model=lambda c, go: go(c.redacted(str.upper)))
    agent.run(session=session)
    prompt, _, result = agent.model.requests[0]["messages"]
    assert prompt["content"] == result["content"] == [marked[0] | {"text": "CARD"}]
    assert prompt["name"] == "CARD"
