"""Events as JSON, partial values, and what a type checker sees."""

import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import date

import pytest
from endpoint import completion, serve

from toolhand import Agent, Context, Discard, Partial, tool
from toolhand.testing import ScriptedModel, call


@dataclass
class Trip:
    city: str
    day: date


TRIP = {"city": "Yangzhou, Jiangsu", "day": "2027-03-01"}


class Trickling(ScriptedModel):
    """Streams each reply in pieces, which a socket would join."""

    async def post(self, path, body, receive):
        for piece in completion({"stream": True}, next(self._replies)).body:
            receive(piece.encode())


def test_every_event_is_json():
    def look(context: Context):
        context.progress("Looking")
        raise KeyError("postgresql://ann:hunter2@db/x")

    first = {
        "reasoning_content": "Hm",
        "content": "Wait",
        "tool_calls": [call("look"), call("book")],
    }
    with serve(first, "Nonsense", call("final_answer", **TRIP)) as endpoint:
        agent = Agent(
            endpoint.model(), [look, tool(lambda: 1, name="book", effect="write")], output=Trip
        )
        events = list(agent.stream("Go"))
        events[-1].session.approve(events[-1].pending[0].id)
        events += [*events[-1].pending, *agent.stream(session=events[-1].session)]
    dicts = [event.to_dict() for event in events]
    assert json.loads(sent := json.dumps(dicts)) == dicts and "hunter2" not in sent
    assert {one["type"] for one in dicts} == {
        "text", "reasoning", "discard", "partial", "pending", "result",
        "tool_started", "tool_progress", "tool_finished",
    }  # fmt: skip
    assert (dicts[-1]["output"], dicts[-1]["usage"]["input_tokens"]) == (TRIP, 100)


@pytest.mark.parametrize(
    ("kind", "reply", "whole"),
    [
        (Trip, call("final_answer", **TRIP), TRIP),
        (Trip, {"content": "Here [it] is", "tool_calls": [call("final_answer", **TRIP)]}, TRIP),
        (Trip, json.dumps(TRIP), TRIP),
        (
            list[str],
            call("final_answer", answer=["one two", "three four"]),
            ["one two", "three four"],
        ),
    ],
)
def test_a_typed_answer_streams_as_values(kind, reply, whole):
    events = list(Agent(Trickling(reply), output=kind).stream("Go"))
    values = [event.value for event in events if isinstance(event, Partial)]
    assert len(values) > 2 and values[-1] == whole and {type(v) for v in values} == {type(whole)}


def test_an_invalid_answer_is_taken_back_and_a_long_one_is_read_seldom():
    long = list(range(6000))
    model = Trickling(call("final_answer", answer=["a", "b"]), call("final_answer", answer=long))
    *events, result = Agent(model, output=list[int]).stream("Go")
    after = events[[type(event) for event in events].index(Discard) + 1 :]
    assert result.output == long and after[0].value[0] == 0 and len(after) < 500


PROGRAM = """
from typing import assert_type
from toolhand import Agent, Context, Result, ToolCall

agent = Agent("m", output=list[int], temperature=0.3, instructions=lambda context: context.deps)
assert_type(agent, Agent[list[int]])
assert_type(agent.run("Go", deps=1, tools=[]).output, list[int])
assert_type(agent.run("Go", output=int | None).output, int | None)
for event in agent.stream("Go"):
    if isinstance(event, Result):
        assert_type(event.output, list[int])
assert_type(Agent("m", output=int | str), Agent[int | str])
agent.model, agent.instructions = ["a", "b"], "Be brief."
assert_type(Context("ann").deps, str)
Agent("m", max_turn=3)  # type: ignore[call-arg]
Agent("m", max_turns="3")  # type: ignore[arg-type]
agent.run("Go", parallel="no")  # type: ignore[call-overload]
agent.astream("Go", find_tools=True)  # type: ignore[call-overload]
Agent("m", around_tool=ToolCall)  # type: ignore[arg-type]
"""


@pytest.mark.live  # mypy takes seconds
def test_a_type_checker_knows_the_output_and_the_options(tmp_path):
    command = [sys.executable, "-m", "mypy", "--strict", "--no-incremental", "-c", PROGRAM]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
