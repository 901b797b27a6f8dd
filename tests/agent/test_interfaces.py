import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from endpoint import HANG, Raw, event, serve

from toolhand import Agent, Session, SessionError, Text, ToolStarted, tool
from toolhand.testing import ScriptedModel, call


def add(a: int, b: int):
    return a + b


async def collect(events):
    return [event async for event in events]


WAYS = {
    "run": lambda agent: [agent.run("Go")],
    "arun": lambda agent: [asyncio.run(agent.arun("Go"))],
    "stream": lambda agent: list(agent.stream("Go")),
    "astream": lambda agent: asyncio.run(collect(agent.astream("Go"))),
}


@pytest.mark.parametrize("way", WAYS)
def test_all_four_give_the_same_outcome(way):
    with serve(
        {"tool_calls": [call("add", a=1, b=2)], "reasoning_content": "Hm."}, "3"
    ) as endpoint:
        *events, result = WAYS[way](Agent(endpoint.model(), [add]))
    assert (result.text, result.status, result.usage.input_tokens) == ("3", "done", 100)
    streams = "stream" in way
    assert endpoint.requests[0].get("stream", False) == streams
    kinds = [type(event).__name__ for event in events]
    assert kinds == ["Reasoning", "ToolStarted", "ToolFinished", "Text"] * streams


def test_sync_works_in_a_running_loop_in_threads_and_in_tools():
    async def delegate():
        return Agent(ScriptedModel("inner")).run("Go").text

    def ask(_=None):
        return Agent(ScriptedModel(call("delegate"), "outer"), [delegate]).run("Go").calls[0].text

    async def notebook():
        return ask()

    assert asyncio.run(notebook()) == "inner"
    with ThreadPoolExecutor(16) as threads:
        assert set(threads.map(ask, range(64))) == {"inner"}


@pytest.mark.parametrize("closes", [True, False])
def test_leaving_a_stream_closes_the_connection(closes):
    with serve(Raw([event({"content": "Once"}), HANG]), "Again") as endpoint:
        agent, session = Agent(endpoint.model()), Session()
        events = agent.stream("Go", session=session)
        assert next(events) == Text("Once")
        if closes:
            events.close()
            assert endpoint.client_left.wait(10)
        assert agent.run("More", session=session).text == "Again"
        assert endpoint.client_left.wait(10)


def test_leaving_an_async_stream_lets_the_session_go_on():
    async def main(agent, session):
        async for _ in agent.astream("Go", session=session):
            break
        return await agent.arun(session=session)

    with serve(Raw([event({"content": "Once"}), HANG]), "Again") as endpoint:
        assert asyncio.run(main(Agent(endpoint.model()), Session())).text == "Again"
        assert endpoint.client_left.wait(10)


def test_leaving_at_tool_started_runs_nothing():
    ran, session = [], Session()
    with serve(call("act"), "Fine") as endpoint:
        agent = Agent(endpoint.model(), [tool(lambda: ran.append(1), name="act")])
        for latest in agent.stream("Go", session=session):
            if isinstance(latest, ToolStarted):
                break
        agent.run("Never mind", session=session)
    assert not ran and "Not run" in endpoint.requests[-1]["messages"][-2]["content"]


def test_two_runs_cannot_share_a_session():
    async def main(agent, session):
        first = asyncio.create_task(agent.arun("One", session=session))
        await asyncio.sleep(0)
        with pytest.raises(SessionError, match="in use"):
            await agent.arun("Two", session=session)
        return await first

    with serve("Hi") as endpoint:
        assert asyncio.run(main(Agent(endpoint.model()), Session())).text == "Hi"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_leaves_a_history_that_goes_on():
    def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)
        return Raw([HANG])

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with serve(call("add", a=1, b=2), interrupt, "3") as endpoint:
        agent, session = Agent(endpoint.model(), [add]), Session()
        with pytest.raises(KeyboardInterrupt):
            agent.run("Go", session=session)
        assert endpoint.client_left.wait(10)
        assert agent.run(session=session).text == "3"
    signal.signal(signal.SIGINT, previous)


PROGRAM = """
import asyncio, os, sys, warnings
from toolhand import Agent, Model
agent = Agent(Model("m", base_url=sys.argv[1]))
agent.run("Go")
asyncio.run(agent.arun("Go"))
if hasattr(os, "fork"):
    warnings.filterwarnings("ignore", ".*fork")
    if not os.fork():
        os._exit(agent.run("Go").text != "Hi")
    assert os.wait()[1] == 0
left_open = agent.stream("Hang")
next(left_open)
"""


def test_a_process_exits_without_warnings():
    def reply(request):
        return Raw([event({"content": "Hi"}), HANG]) if request.get("stream") else "Hi"

    with serve(then=reply) as endpoint:
        done = subprocess.run(
            [sys.executable, "-X", "dev", "-c", PROGRAM, endpoint.url], capture_output=True
        )
    # On a busy machine, asyncio also reports slow steps.
    said = [line for line in done.stderr.splitlines() if not line.startswith(b"Executing <")]
    assert (done.returncode, said) == (0, [])
