import pytest
from endpoint import DROP, Raw, event, refusal, serve

from toolhand import Agent, Discard, EndpointError, Text, UsageError, tool
from toolhand.model import fallback
from toolhand.testing import call

OUTAGES = [refusal("down", 503), refusal("slow down", 429), refusal("Insufficient Balance", 402)]


@pytest.mark.parametrize("outage", OUTAGES)
def test_the_next_model_goes_on_and_no_tool_runs_again(outage, monkeypatch):
    paid = []
    pay = tool(lambda: paid.append(1) or "paid", name="pay", effect="write", needs_approval=False)
    with serve(call("pay"), outage, "Back") as first, serve(then="Done") as second:
        agent = Agent([first.model("a", retries=0), second.model("b")], [pay])
        result = agent.run("Go")
        assert (result.text, paid) == ("Done", [1])
        assert [usage.model for usage in result.usage.requests] == ["a", "b"]
        assert second.requests[0]["messages"][-1]["content"] == "paid"
        assert agent.run("Go").text == "Done" and len(first.requests) == 2
        later = fallback.time.monotonic() + fallback.REST
        monkeypatch.setattr(fallback, "time", type("Clock", (), {"monotonic": lambda: later}))
        assert agent.run("Go").text == "Back"


@pytest.mark.parametrize("status", [400, 401])
def test_a_mistake_is_not_an_outage(status):
    with serve(then=refusal("wrong", status)) as first, serve(then="Done") as second:
        with pytest.raises(EndpointError, match="wrong"):
            Agent([first.model(), second.model()]).run("Go")
        assert not second.requests


def test_text_from_a_model_that_broke_off_is_taken_back():
    broken = Raw([event({"content": "Half an ans"}), 0.02, DROP])
    with serve(broken) as first, serve("Whole") as second:
        *events, _ = Agent([first.model(retries=0), second.model()]).stream("Go")
    assert isinstance(events[-2], Discard) and events[-1] == Text("Whole")


def test_when_all_fail_the_error_names_each_and_no_key():
    with serve(then=refusal("sk-first-key is down", 503)) as endpoint:
        models = [
            endpoint.model(name, api_key="sk-first-key", retries=0) for name in ("one", "two")
        ]
        with pytest.raises(EndpointError, match=r"one: .*503.* two: .*503") as failed:
            Agent(models).run("Go")
    assert "sk-first" not in str(failed.value) and failed.value.session


@pytest.mark.parametrize("models", [[], [len], 5])
def test_what_is_no_model_is_refused(models):
    with pytest.raises(UsageError, match="list of them"):
        Agent(models)
