import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
from command import COMMAND, ask
from endpoint import serve
from pictures import CHART, images_in

from toolhand import Agent, UsageError, tool
from toolhand.testing import ScriptedModel, call
from toolhand.tools import MCP

AWKWARD = str(Path(__file__).with_name("awkward_server.py"))
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def test_the_reference_time_server():
    convert = call(
        "convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Shanghai"
    )
    with MCP(sys.executable, ["-m", "mcp_server_time"]) as server:
        agent = Agent(ScriptedModel(convert, "Done"), [server])
        paused = agent.run("Go")
        paused.session.approve(paused.pending[0].id)
        assert "T20:00:00+08:00" in asyncio.run(agent.arun(session=paused.session)).calls[0].text


def test_a_trusted_server_that_misbehaves():
    names = ["awkward_pid", "fails", "data", "hangs", "dies", "awkward_pid"]
    with MCP(sys.executable, [AWKWARD], name="awkward", trusted=True) as server:
        agent = Agent(
            ScriptedModel(*map(call, names), "Done"), [server, tool(lambda: 0, name="pid")]
        )
        agent.tools["hangs"].timeout = 0.2
        assert list(agent.tools) == ["pid", "awkward_pid", "fails", "data", "hangs", "dies", "a.b"]
        first, *others, second = agent.run("Go").calls
    assert [bool(c.error) for c in others] == [True, False, True, True] and others[
        1
    ].text == '{"城市":"北京"}'
    assert first.text != second.text and not is_running(first.text) and not is_running(second.text)


def test_a_hint_is_not_enough_and_a_death_in_mid_call_is_unknown():
    with MCP(sys.executable, [AWKWARD]) as server:
        assert Agent(ScriptedModel(call("pid")), [server]).run("Go").status == "paused"
        result = Agent(ScriptedModel(call("dies")), [server], approve=lambda _: True).run("Go")
    assert result.pending[0].reason == "outcome unknown"


def test_streamable_http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, AWKWARD, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                with MCP(
                    f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", trusted=["pid"]
                ) as server:
                    result = Agent(ScriptedModel(call("pid"), call("data")), [server]).run("Go")
            finally:
                process.terminate()
    assert (result.calls[0].text, result.pending[0].name) == (str(process.pid), "data")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["no-such-program"], "No such file"),
        ([sys.executable, "-c", "exit('bad key hunter22')"], r"bad key \*\*\*"),
    ],
)
def test_a_server_that_does_not_start_says_why(command, said):
    with pytest.raises(UsageError, match=said):
        list(MCP(command[0], command[1:], env={"KEY": "hunter22"}))


def test_the_command_line_takes_a_file_and_leaves_no_child():
    servers = {
        "awkward": {"command": sys.executable, "args": [AWKWARD]},
        "off": {"command": "x", "disabled": True},
    }
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}), "utf-16")
    with serve(call("pid"), lambda request: request["messages"][-1]["content"]) as endpoint:
        done = ask(endpoint, "--mcp", "mcp.json", "--allow", "pid")
    assert done.returncode == 0 and not is_running(done.stdout) and done.stderr.count("\n") == 2


@pytest.mark.parametrize("allow", [[], ["--allow", "write_file"]])
def test_the_official_client_against_toolhand_mcp(allow):
    Path(".secret").write_text("hush")
    Path("mine.py").write_text(
        "print('loading')\ndef double(n: int):\n    print('noise')\n    return n * 2"
    )

    async def main():
        arguments = [*COMMAND[1:], "mcp", "--tools", "mine.py", *allow]
        server = mcp.StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
        async with mcp.Client(server) as client:
            names = [listed.name for listed in (await client.list_tools()).tools]
            calls = [("double", {"n": "4"}), ("double", {}), ("read_file", {"path": ".secret"})]
            calls.append(("write_file", {"path": "a", "content": "x"}))
            return names, [await client.call_tool(*one) for one in calls]

    names, results = asyncio.run(main())
    assert ("write_file" in names, Path("a").exists()) == (bool(allow), bool(allow))
    assert [r.is_error for r in results] == [False, True, True, not allow] and results[0].content[
        0
    ].text == "8"


@pytest.mark.live
def test_an_image_comes_through_toolhand_mcp():
    Path("chart.png").write_bytes(CHART)
    model = ScriptedModel(call("read_file", path="chart.png"), "Done")
    with MCP(COMMAND[0], [*COMMAND[1:], "mcp", "--builtin", "files"], trusted=True) as server:
        Agent(model, [server]).run("Go")
    assert images_in(model.requests[1]) == [CHART]
