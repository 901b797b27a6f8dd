"""Ordinary jobs on large files take few requests and few tokens, with the default tools."""

import json
import re

import pytest

from toolhand import Agent
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.testing import ScriptedModel, call

pytestmark = pytest.mark.usefixtures("in_empty_folder")
BYTES_PER_TOKEN = 2.5  # of a request's JSON; real tokenizers fit more


def cheaply(prompt, *replies):
    model = ScriptedModel(*replies)
    result = Agent(model, AgentBuilder().toolset.values(), approve=lambda _: True).run(prompt)
    assert len(model.requests) <= 5
    assert len(json.dumps(model.requests, separators=(",", ":"))) / BYTES_PER_TOKEN <= 10_000
    return result.text


def last_result(request):
    return request["messages"][-1]["content"]


def test_a_one_line_change_in_2700_lines(tmp_path):
    lines = [f"option_{n} = compute({n}, scale=2)  # see the manual\r\n" for n in range(2700)]
    lines[1900] = "TIMEOUT = 30\r\n"
    (tmp_path / "app.py").write_bytes("".join(lines).encode())

    def read_around(request):
        path, number, _ = last_result(request).split(":")
        return call("read_file", path=path, line=int(number) - 3, count=7)

    def change(request):
        old = last_result(request).split("\n")[3]
        return call("edit_file", path="app.py", old=old, new="TIMEOUT = 60")

    search = call("search_files", pattern="timeout")
    cheaply("Make the timeout 60.", search, read_around, change, "Done")
    lines[1900] = "TIMEOUT = 60\r\n"
    assert (tmp_path / "app.py").read_bytes() == "".join(lines).encode()


def test_three_errors_in_a_20_mb_log(tmp_path):
    calm = b"2027-01-04 09:00:00 INFO request served in 12 ms.\n" * 140_000
    causes = [b"disk full", b"lost connection", b"out of memory"]
    (tmp_path / "app.log").write_bytes(b"".join(calm + b"ERROR %b\n" % cause for cause in causes))
    search = call("search_files", pattern="error|fatal", path="app.log")
    answer = cheaply("What went wrong?", call("list_files"), search, last_result)
    assert re.findall(r":(\d+): ERROR (.*)", answer) == [
        ("140001", "disk full"),
        ("280002", "lost connection"),
        ("420003", "out of memory"),
    ]
