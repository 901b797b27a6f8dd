"""A real Temporal server, and workers in processes of their own."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

from command import COMMAND, at

from toolhand.testing import call

TOOLS = """
import os, time
from toolhand import tool

def _note(text):
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(text + "\\n")

@tool(effect="read")
def look(what: str, seconds: float = 0, size: int = 0) -> str:
    _note(f"look {what}")
    time.sleep(seconds)
    return f"saw {what} {os.urandom(size // 2).hex()}".strip()

@tool(effect="write")
def pay(who: str, seconds: float = 0) -> str:
    _note(f"pay {who}")
    time.sleep(seconds)
    return f"paid {who}"
"""


def look_then_pay(seconds=0):
    """A model that keeps no state: it looks, pays whom the prompt names, and answers."""

    def reply(request):
        turn = [m for m in request["messages"] if m["role"] in ("user", "tool")]
        start = max(at for at, m in enumerate(turn) if m["role"] == "user")
        who, results = turn[start]["content"], turn[start + 1 :]
        steps = [call("look", what=who, seconds=seconds), call("pay", who=who, seconds=seconds)]
        return steps[len(results)] if len(results) < 2 else results[-1]["content"]

    return reply


@contextmanager
def temporal_server(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port} --log-level error"
    with open(folder / "temporal.log", "w") as log:
        server = subprocess.Popen(command.split(), stdout=log, stderr=log)
    try:
        address = f"127.0.0.1:{port}"
        ready = ["temporal", "operator", "namespace", "describe", "-n", "default"]
        until(
            lambda: (
                not subprocess.run([*ready, "--address", address], capture_output=True).returncode
            )
        )
        yield address
    finally:
        server.kill()
        server.wait()


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)


class Fleet:
    """Workers on a queue of their own."""

    def __init__(self, address, folder):
        self.address, self.queue, self.folder = address, os.urandom(4).hex(), folder
        self.flags, self.processes = ["--temporal", address, "--queue", self.queue], []
        (folder / "tools.py").write_text(TOOLS)
        (folder / "ledger").touch()

    def start(self, endpoint, *flags, **variables):
        tools = ["--tools", str(self.folder / "tools.py"), "--root", str(self.folder)]
        variables |= {"LEDGER": str(self.folder / "ledger")}
        with open(self.folder / "workers.log", "a") as log:
            command = [*COMMAND, "worker", *self.flags, *at(endpoint), *tools, *flags]
            self.processes.append(subprocess.Popen(command, env=os.environ | variables, stderr=log))

    def kill(self, index=0):
        process = self.processes.pop(index)
        process.kill()
        process.wait()

    def close(self):
        while self.processes:
            self.kill()

    @property
    def ledger(self):
        return (self.folder / "ledger").read_text().splitlines()
