"""The official filesystem and "everything" servers, from npm, through an agent."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from toolhand import Agent
from toolhand.testing import ScriptedModel, call
from toolhand.tools import MCP

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]

# The server has no setting for its host, and does not say which free port it was given.
ON_LOOPBACK = """
const { Server } = require("node:net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => console.log("port", this.address().port));
};
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    packages = [f"@modelcontextprotocol/server-{name}" for name in ("filesystem", "everything")]
    flags = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder]
    subprocess.run(["npm", "install", *flags, *packages], check=True)
    (folder / "node_modules/.bin/loopback.cjs").write_text(ON_LOOPBACK)
    return folder / "node_modules/.bin"


@contextmanager
def everything(programs, transport, port=0):
    command = ["node", "-r", programs / "loopback.cjs", programs / "mcp-server-everything"]
    with subprocess.Popen(
        [*command, transport],
        env=os.environ | {"PORT": str(port)},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield next(int(line[5:]) for line in process.stdout if line.startswith("port "))
        finally:
            process.kill()


def texts(server, *calls):
    result = Agent(ScriptedModel(*calls, "Done"), [server], approve=lambda _: True).run("Go")
    assert result.status == "done"
    return [one.text for one in result.calls]


def test_the_filesystem_server(programs, tmp_path):
    note, picture = str(tmp_path / "笔记.txt"), tmp_path / "a.png"
    picture.write_bytes(bytes(60_000))
    with MCP(str(programs / "mcp-server-filesystem"), [str(tmp_path)]) as server:
        _, read, listing, media, missing = texts(
            server,
            call("write_file", path=note, content="[1] 你好"),
            call("read_text_file", path=note),
            call("list_directory", path=str(tmp_path)),
            call("read_media_file", path=str(picture)),
            call("read_text_file", path=f"{note}.gone"),
        )
    assert (read, listing) == ("[1] 你好", "[FILE] a.png\n[FILE] 笔记.txt")
    assert media == "[image/png, 60000 bytes, not shown]" and missing.startswith("Error: ENOENT")


def try_everything(server):
    total, weather, image, links = texts(
        server,
        call("get-sum", a=2, b=3),
        call("get-structured-content", location="Chicago"),
        call("get-tiny-image"),
        call("get-resource-links", count=1),
    )
    assert "is 5" in total and weather.count("humidity") == 1
    assert "[image/png, " in image and len(image) < 200 and "demo://" in links


def test_everything_over_stdio(programs):
    with MCP(str(programs / "mcp-server-everything"), ["stdio"]) as server:
        try_everything(server)


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
def test_everything_over_http_and_after_a_restart(programs, transport, path):
    with everything(programs, transport) as port:
        try_everything(server := MCP(f"http://127.0.0.1:{port}/{path}"))
    with everything(programs, transport, port), server:
        try_everything(server)
