"""A write that has started finishes and is recorded, whoever has left."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from command import COMMAND, at, heed_ctrl_c
from endpoint import serve
from listening import listening

from toolhand import Agent, Session, tool
from toolhand.server.served import agent_server
from toolhand.session.facts import Finished
from toolhand.testing import ScriptedModel, call

needs_signals = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


class Payment:
    """A write that stops halfway until it is let go on."""

    def __init__(self, is_async, **options):
        self.began, self.may_end, self.ended = threading.Event(), threading.Event(), []
        function = self.pay_async if is_async else self.pay
        self.tool = tool(function, name="pay", **options or {"effect": "write"})

    def pay(self):
        self.began.set()
        self.may_end.wait(30)
        self.ended.append(True)
        return "paid"

    async def pay_async(self):
        self.began.set()
        while not self.may_end.is_set():
            await asyncio.sleep(0.001)
        return self.pay()

    async def is_under_way(self):
        while not self.began.is_set():
            await asyncio.sleep(0.001)

    def end_soon(self):
        threading.Timer(0.05, self.may_end.set).start()


def results(session):
    return [fact.text for fact in session.facts if isinstance(fact, Finished)]


async def awaiting(agent, session):
    await agent.arun("Go", session=session)


async def streaming(agent, session):
    async with aclosing(agent.astream("Go", session=session)) as events:
        async for _ in events:
            pass


async def cancel(work, payment):
    task = asyncio.create_task(work)
    await payment.is_under_way()
    task.cancel()
    payment.end_soon()
    await asyncio.wait([task])
    assert task.cancelled()


async def cancel_again_and_again(work, payment):
    """As Starlette does when a client disconnects."""
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: work)
        await payment.is_under_way()
        group.cancel_scope.cancel()
        payment.end_soon()


async def end_the_program(work, payment):
    task = asyncio.create_task(work)
    await payment.is_under_way()
    payment.end_soon()
    return task


@pytest.mark.parametrize("leave", [cancel, cancel_again_and_again, end_the_program])
@pytest.mark.parametrize("way", [awaiting, streaming])
@pytest.mark.parametrize("is_async", [True, False])
def test_a_caller_that_leaves_does_not_stop_a_write(leave, way, is_async, tmp_path):
    payment, model = Payment(is_async), ScriptedModel(call("pay"), "Done")
    agent, session = Agent(model, [payment.tool], approve=lambda _: True), Session(tmp_path / "s")
    asyncio.run(leave(way(agent, session), payment))
    assert (results(Session(tmp_path / "s")), len(model.requests)) == (["paid"], 1)
    assert (agent.run(session=session).text, payment.ended) == ("Done", [True])


def test_an_approved_tool_with_no_stated_effect_finishes_too():
    payment, session = Payment(True, needs_approval=True), Session()
    agent = Agent(ScriptedModel(call("pay")), [payment.tool], approve=lambda _: True)
    asyncio.run(cancel(awaiting(agent, session), payment))
    assert results(session) == ["paid"]


def test_a_read_is_stopped_at_once():
    reading, session = Payment(True, effect="read"), Session()
    asyncio.run(
        cancel(awaiting(Agent(ScriptedModel(call("pay")), [reading.tool]), session), reading)
    )
    assert (results(session), reading.ended) == ([], [])


def test_a_write_keeps_its_time_limit_after_its_caller_left():
    payment, session = Payment(True, effect="write", timeout=0.05), Session()
    payment.end_soon = lambda: None
    agent = Agent(ScriptedModel(call("pay")), [payment.tool], approve=lambda _: True)
    asyncio.run(cancel(awaiting(agent, session), payment))
    assert [question.reason for question in session.pending] == ["outcome unknown"]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("is_async", [True, False])
def test_a_client_that_disconnects_and_retries_pays_once(is_async, stream, tmp_path):
    payment = Payment(is_async)
    agent = Agent(ScriptedModel(call("pay"), "Paid"), [payment.tool])
    with listening(agent_server(agent, tmp_path / "s.db")) as url:
        messages = [{"role": "user", "content": "Go"}]
        pause = httpx2.post(f"{url}/chat/completions", json={"messages": messages}).json()[
            "toolhand"
        ]
        decision = {"id": pause["pending"][0]["id"], "approve": True}
        target = urlsplit(f"{url}/sessions/{pause['session']}/decisions")
        body = json.dumps(decision | {"stream": stream})
        with socket.create_connection((target.hostname, target.port)) as client:
            head = f"Host: {target.netloc}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            client.sendall(f"POST {target.path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
            assert payment.began.wait(30)
        assert httpx2.post(target.geturl(), json=decision).status_code == 409
        payment.may_end.set()
        while (reply := httpx2.post(target.geturl(), json=decision)).status_code == 409:
            time.sleep(0.01)
    assert (reply.json()["choices"][0]["message"]["content"], payment.ended) == ("Paid", [True])


TOOLS = """
import asyncio, os, sys, time
from toolhand import tool

@tool(effect="write")
def pay():
    print("began", file=sys.stderr, flush=True)
    while not os.path.exists("may-end"):
        time.sleep(0.005)
    return "paid"

@tool(effect="write")
async def pay_async():
    print("began", file=sys.stderr, flush=True)
    while not os.path.exists("may-end"):
        await asyncio.sleep(0.005)
    return "paid"
"""
PROGRAM = """
import logging
from toolhand import Agent, Session
from toolhand.testing import ScriptedModel, call
logging.basicConfig(level="INFO")
agent = Agent(ScriptedModel(call(sys.argv[1])), [pay, pay_async], approve=lambda _: True)
session = Session("sessions.db", "s")
"""


def interrupt(command, presses, folder, first="SIGINT"):
    """Press Ctrl-C during the write, and give the results that were stored."""
    environment = os.environ | {"TOOLHAND_HOME": str(folder)}
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    ) as process:
        try:
            assert any("began" in line for line in process.stderr)
            process.send_signal(signal.Signals[first])
            assert any("Another Ctrl-C" in line for line in process.stderr)
            if presses == 2:
                process.send_signal(signal.SIGINT)
            else:
                (folder / "may-end").touch()
            assert process.wait(30) != 0
        finally:
            with suppress(ProcessLookupError):
                process.kill()
    return results(Session(folder / "sessions.db", "s"))


@needs_signals
@pytest.mark.parametrize("presses", [1, 2])
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("pay", "list(agent.stream('Go', session=session))"),
        ("pay", "agent.run('Go', session=session, parallel=False)"),
        ("pay_async", "agent.run('Go', session=session)"),
        ("pay_async", "asyncio.run(agent.arun('Go', session=session))"),
    ],
)
def test_only_a_second_ctrl_c_abandons_a_write(name, line, presses, tmp_path):
    command = [sys.executable, "-c", TOOLS + PROGRAM + line, name]
    assert interrupt(command, presses, tmp_path) == (["paid"] if presses == 1 else [])


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_the_command_line_says_that_it_is_finishing_a_write(name, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    with serve(call("pay")) as endpoint:
        flags = ["--session", "s", "--tools", "tools.py", "--allow", "pay", *at(endpoint)]
        assert interrupt([*COMMAND, "ask", "Go", *flags], 1, tmp_path, name) == ["paid"]


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_batch_finishes_its_writes(name, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "rows.txt").write_text("Go")
    with serve(call("pay")) as endpoint:
        flags = ["--tools", "tools.py", "--allow", "pay", *at(endpoint)]
        interrupt([*COMMAND, "batch", "rows.txt", *flags], 1, tmp_path, name)
    line = json.loads((tmp_path / "rows.txt.results.jsonl").read_text())
    assert results(Session(tmp_path / "sessions.db", line["session"])) == ["paid"]
