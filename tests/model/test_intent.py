"""Asides about doubtful calls, replies that only lead up to one, and finish reasons."""

from dataclasses import dataclass

import pytest
from endpoint import completion, refusal, serve

from toolhand import Agent, Discard, EndpointError, Session, Text
from toolhand.testing import call

WRITTEN = '<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>'
DOUBTFUL = f"Einen Moment.\n{WRITTEN}"
NATIVE = call("add", a=5, b=5)


def ask(*replies, session=None, stream=False, **options):
    ran = []

    def add(a: int, b: int):
        ran.append(a + b)
        return a + b

    with serve(*replies) as endpoint:
        agent = Agent(endpoint.model(**options), [add])
        run = agent.stream if stream else agent.run
        result = run("Sum it.", session=session)
        return (list(result) if stream else result), ran, endpoint.requests


def ending(text, finish):
    return lambda request: completion(request, text, finish)


@pytest.mark.parametrize("native_tools", [None, False])
def test_an_aside_extends_the_request_is_paid_for_and_stays_out_of_the_history(native_tools):
    result, ran, requests = ask(DOUBTFUL, "Yes", "3", native_tools=native_tools)
    first, aside, last = (request["messages"] for request in requests)
    assert (result.text, ran, result.usage.input_tokens) == ("3", [3], 150)
    assert aside[:-2] == first and aside[-2]["content"] == DOUBTFUL
    assert aside[-1]["content"].endswith("Answer Yes or No.") and "Yes" not in str(last)
    assert requests[1].get("tools") == requests[0].get("tools")


@pytest.mark.parametrize(
    ("verdict", "runs"),
    [
        ("Yes", True), ("**yes**.", True), ("Yes, please run it.", True), ("是的。", True),
        ("<think>No? Hm.</think>Yes", True), ("No", False), ("Yes or No", False), ("Maybe", False),
        ("Yes, but do not run it.", False), ("Yesterday", False), ("是否", False), (WRITTEN, False),
        (NATIVE, False), ("Answer: Yes", True),
    ],
    ids=lambda value: str(value)[:20],
)  # fmt: skip
def test_only_a_clear_yes_runs_the_call(verdict, runs):
    result, ran, _ = ask(DOUBTFUL, verdict, "3")
    assert (result.text, ran) == (("3", [3]) if runs else (DOUBTFUL, []))


def test_a_refused_aside_runs_nothing_and_says_so():
    with pytest.warns(UserWarning, match="no call in its reply was run"):
        assert ask(DOUBTFUL, refusal("Not this."))[0].text == DOUBTFUL


def test_an_aside_is_retried_and_an_outage_is_not_taken_for_a_no():
    assert ask(DOUBTFUL, refusal("Busy", 503), "Yes", "3")[1] == [3]
    with pytest.raises(EndpointError, match="credit"):
        ask(DOUBTFUL, refusal("Insufficient balance", 402))


def test_a_lone_call_needs_no_aside_until_the_model_has_made_a_native_one(tmp_path):
    assert ask(WRITTEN, "3")[1] == [3]
    session = Session(tmp_path / "s.db", "a")
    assert ask(NATIVE, WRITTEN, "No", session=session)[0].text == WRITTEN
    assert ask(WRITTEN, "No", session=session)[1] == []  # a new Model, which reads the history


@pytest.mark.parametrize("preamble", [ending("I will add.", "tool_calls"), "现在相加："])
def test_a_preamble_is_followed_up_once(preamble):
    result, ran, requests = ask(NATIVE, preamble, call("add", a=1, b=2), "3")
    assert (result.text, ran) == ("3", [10, 3])
    assert [m["role"] for m in requests[-1]["messages"]].count("user") == 1


def test_an_answer_that_ends_in_a_colon_is_kept_if_the_model_stands_by_it():
    events, *_ = ask(NATIVE, "Total:", "Total:", stream=True)
    assert "".join(e.text for e in events if isinstance(e, Text)) == events[-1].text == "Total:"
    assert not any(isinstance(event, Discard) for event in events)
    assert ask(NATIVE, "The drive is C:")[0].text == "The drive is C:"
    assert ask("for x in xs:")[0].text == "for x in xs:"


def test_a_call_that_is_reported_twice_and_never_sent_is_an_error_unless_the_answer_is_whole():
    lacking = ending("It is 3.", "tool_calls")
    assert ask(lacking, lacking, ending("Yes", "tool_calls"))[0].text == "It is 3."
    with pytest.raises(EndpointError, match="sent none"):
        ask(lacking, lacking, "No")


@pytest.mark.parametrize("finish", ["OTHER", "recitation", "something_new"])
def test_an_unknown_finish_reason_is_no_whole_answer(finish):
    with pytest.raises(EndpointError, match=finish.lower()):
        ask(*[ending("Half of", finish)] * 5)


def test_an_answer_that_fills_the_window_is_cut():
    assert ask(ending("Half of", "model_context_window_exceeded"))[0].cut


def test_a_confirmed_call_gets_its_real_parameter_names_back():
    def track(单号: str):
        return 单号 * 2

    def rule(request):
        words = "tools.0.input_schema.properties: Property keys should match pattern"
        return "单号" in request["tools"][0]["function"]["parameters"]["properties"] and refusal(
            words
        )

    def doubtful(request):
        (alias,) = request["tools"][0]["function"]["parameters"]["properties"]
        return (
            f'好的。\n<tool_call>{{"name": "track", "arguments": {{"{alias}": "7"}}}}</tool_call>'
        )

    with serve(doubtful, "Yes", "Done", rule=rule) as endpoint:
        Agent(endpoint.model(), [track]).run("Go")
    assert endpoint.requests[-1]["messages"][-1]["content"] == "77"


def test_a_typed_answer_in_text_gets_its_real_property_names_back():
    @dataclass
    class Place:
        城市: str

    def names(request):
        return list(request["tools"][0]["function"]["parameters"]["properties"])

    def rule(request):
        return names(request) == ["城市"] and refusal(
            "tools.0.input_schema: Property keys should match"
        )

    with serve(lambda request: f'{{"{names(request)[0]}": "南京"}}', rule=rule) as endpoint:
        assert Agent(endpoint.model(), output=Place).run("Go").output == Place("南京")
