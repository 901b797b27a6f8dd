"""Temporal without a server. tests/live/test_temporal.py has the rest."""

import asyncio
from pathlib import Path

import msgspec
import pytest
from command import toolhand
from pictures import CHART
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from toolhand import Agent, LimitReached, Media, Session, UsageError, tool
from toolhand.agent.host import Host
from toolhand.agent.place import Place
from toolhand.agent.planner import Needs
from toolhand.agent.work import LocalWork
from toolhand.integrations.temporal import Workers, worker
from toolhand.integrations.temporal.payloads import ActivityInput, Converter
from toolhand.integrations.temporal.workflow import SessionWorkflow
from toolhand.messages import Call, Reply
from toolhand.session.state import State
from toolhand.testing import ScriptedModel, call


@pytest.mark.parametrize(
    "name",
    [
        # A second prompt of one session: a read, a write that waits, its approval, the answer.
        "temporal-history-1.json",
        # A callback's approval, an unknown outcome approved by its call's id, and one that waits.
        "temporal-history-1-open.json",
    ],
)
def test_a_history_in_format_1_replays(name):
    text = Path(__file__).with_name(name).read_text("utf-8")
    replayer = Replayer(
        workflows=[SessionWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        data_converter=DataConverter(payload_converter_class=Converter),
    )
    replayed = asyncio.run(replayer.replay_workflow(WorkflowHistory.from_json("toolhand/s", text)))
    assert replayed.replay_failure is None


def test_a_snapshot_keeps_all_of_the_state_that_is_not_rebuilt():
    @tool(effect="write")
    def pay(who: str) -> str:
        return "paid"

    session, model = Session(), ScriptedModel(call("pay", who="a"), call("pay", who="a"))
    Agent(model, [pay], approve=lambda _: True).run("Go", session=session)
    sent = msgspec.json.encode(session.state.snapshot(session.state.results))
    restored = msgspec.json.decode(sent, type=State)
    assert restored == msgspec.structs.replace(session.state, usage=[])
    assert restored.pending[0].reason == "repeat"


@pytest.mark.parametrize("command", [["ask", "Hi"], ["resume", "name"]])
def test_a_client_refuses_options_that_only_a_worker_can_follow(command):
    done = toolhand(*command, "--temporal", "127.0.0.1:1", "--allow", "write_file")
    assert (done.returncode, "--allow has no effect" in done.stderr) == (2, True)


def test_a_worker_cuts_an_oversized_result_without_having_it_whole():
    def dump():
        return "word " * 10_000

    session = Session()
    with pytest.raises(LimitReached):
        Agent(ScriptedModel(call("dump")), [dump], max_turns=1).run("Go", session=session)
    sent = msgspec.json.decode(msgspec.json.encode(session.state.snapshot()), type=State)
    model = ScriptedModel("Done", context=2000)
    result = Agent(model, [dump]).run(session=(on_worker := Session.from_state(sent)))
    session.append(*on_worker.facts)
    shown = model.requests[0]["messages"][-1]["content"]
    assert result.text == "Done" and len(shown) < 5000 and "of 50000." in shown
    assert session.state.messages == on_worker.state.messages


def test_no_image_enters_a_history():
    with pytest.raises(UsageError, match="cannot hold an image"):
        Workers("127.0.0.1:1").run(["Go", Media(CHART)])  # refused before it connects
    agent = Agent(ScriptedModel(), [tool(lambda: Media(CHART), name="chart", effect="read")])
    session, made = Session(), Call("1", "chart")
    session.state.apply(Reply(calls=[made]))
    step, work = (
        ActivityInput(session.state, made, Needs("read")),
        LocalWork(Place(agent.setup, session, Host())),
    )
    (result,) = asyncio.run(worker.run_tool(step, work, session)).facts
    assert not result.images and "Temporal does not carry images" in result.text
