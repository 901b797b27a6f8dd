"""The files of the popular MCP clients."""

import json
import os
from pathlib import Path

import pytest
from command import ask
from endpoint import serve
from mcp_http import site_of
from mcp_world import World, command, listed

from toolhand import UsageError
from toolhand.cli.settings.mcpfile import load_servers, start_servers
from toolhand.testing import call

pytestmark = pytest.mark.usefixtures("in_empty_folder")
ENTRY = '{"command": "run", "args": ["-p", 80], "env": {"K": "v"}}'


def targets(text, name="mcp.json"):
    (path := Path(name).absolute()).parent.mkdir(exist_ok=True, parents=True)
    path.write_text(text)
    return [server._link._target for server in load_servers(path, Path.cwd())]


def entry(**fields):
    (target,) = targets(json.dumps({"mcpServers": {"s": fields}}))
    return target


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("claude.json", '{"theme": 1, "mcpServers": {"s": ENTRY, "off": {"disabled": true}}}'),
        ("code.json", '// mine\n{"inputs": [], /** ' + "old " * 99 + '*/ "servers": {"s": ENTRY,},} // end'),
        ("settings.json", '{"files.exclude": {"**/*.a": true}, "mcp": {"servers": {"s": ENTRY}}}'),
        ("zed.json", '{"context_servers": {"s": {"command": {"path": "run", "args": ["-p", "80"], "env": {"K": "v"}}}}}'),
        ("opencode.json", '{"mcp": {"s": {"command": ["run", "-p", "80"], "environment": {"K": "v"}}, "off": {"enabled": false}}}'),
        ("codex.toml", '[mcp_servers.s]\ncommand = "run"\nargs = ["-p", "80"]\nenv = { K = "v" }'),
        ("line.json", '{"mcpServers": {"s": {"command": "run -p 80", "args": null, "env": {"K": "v", "N": null}}}}'),
    ],
)  # fmt: skip
def test_each_clients_layout(name, text):
    (target,) = targets(text.replace("ENTRY", ENTRY), name)
    assert (target.address, target.args, target.env) == ("run", ["-p", "80"], {"K": "v"})


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a${WORD}b", "axb"), ("${env:WORD}", "x"), ("{env:WORD}", "x"), ("$WORD", "x"),
        ("Bearer $WORD", "Bearer x"), ("${UNSET:-d}", "d"), ("${WORD:-d}", "x"), ("${UNSET:-}", ""),
        ("pa$WORD", "pa$WORD"), ("$ecret", "$ecret"), ("$$WORD$", "$$WORD$"), ("a${/}b", f"a{os.sep}b"),
        (True, "true"), (1.5, "1.5"),
    ],
)  # fmt: skip
def test_variables(monkeypatch, written, meant):
    monkeypatch.setenv("WORD", "x")
    target = entry(command="run", args=[written], env={"K": written}, headers={"H": written})
    assert (target.args, target.env, target.headers) == ([meant], {"K": meant}, {"H": meant})


@pytest.mark.parametrize("key", ["url", "serverUrl", "httpUrl"])
def test_a_url_and_its_token(monkeypatch, key):
    monkeypatch.setenv("WORD", "x")
    target = entry(**{key: "https://${WORD}.example/sse"}, type="sse", bearer_token_env_var="WORD")
    assert (target.address, target.headers) == ("https://x.example/sse", {"Authorization": "Bearer x"})  # fmt: skip


def test_an_editors_folder_and_env_file():
    Path("app").mkdir()
    Path("app/vars").write_text("A=1\nB=2")
    fields = {"command": "run", "envFile": "${workspaceFolder}/vars", "env": {"B": "3"}}
    (target,) = targets(json.dumps({"servers": {"s": fields}}), "app/.vscode/mcp.json")
    assert target.env == {"A": "1", "B": "3"}


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({}, "needs a command"),
        ("run", "Expected `object`"),
        ({"url": "ws://a.example"}, "begins with http"),
        ({"url": "${UNSET:-run}"}, "begins with http"),
        ({"command": "run", "args": "-p"}, "args"),
        ({"command": "run", "disabled": "no"}, "true or false"),
        ({"command": "run", "args": ["${UNSET}"]}, "UNSET is not set"),
        ({"command": "run", "env": {"K": "${input:key}"}}, "only an editor"),
        ({"url": "http://a.example", "headers": {"K": "a\nb"}}, "header K"),
    ],
)
def test_a_bad_entry_is_left_out(bad, said):
    with pytest.warns(match=f"bad in .* is left out.*{said}"):
        (good,) = targets(json.dumps({"mcpServers": {"bad": bad, "good": {"command": "run"}}}))
    assert good.address == "run"


@pytest.mark.parametrize("text", ["", "[]", '{"other": {}}', '{"mcpServers": {"s": '])
def test_a_file_with_no_list_is_refused(text):
    with pytest.raises(UsageError, match="must look like"):
        targets(text)


@pytest.mark.parametrize("rule", [{"excluded": ["a"]}, {"allowed": ["b"]}])
def test_servers_that_the_file_switches_off(rule):
    servers = {name: {"command": name} for name in "ab"}
    Path("m.json").write_text(json.dumps({"mcp": rule, "mcpServers": servers}))
    assert [one.namespace for one in load_servers(Path("m.json"), Path.cwd())] == ["b"]


def test_tools_that_the_file_switches_off():
    with site_of(World(*map(listed, "abc"))) as site:
        fields = {"url": f"{site.origin}/old", "includeTools": ["a", "b"], "disabledTools": ["b"]}
        Path("m.json").write_text(json.dumps({"servers": {"s": fields | {"autoApprove": ["a"]}}}))
        (server,) = start_servers([Path("m.json")], Path.cwd())
        with server:
            assert [(one.name, one.needs_approval) for one in server] == [("a", True)]


def test_the_command_goes_on_without_a_dead_server_and_follows_changes():
    program, args = command(listed("load"))
    servers = {"dead": {"command": "no-such-program"}}
    servers["live"] = {"command": program, "args": args, "trusted": True}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    loading = call("load", tools=[listed("new")])
    with serve(loading, call("new"), lambda asked: asked["messages"][-1]["content"]) as endpoint:
        done = ask(endpoint, "--mcp", "mcp.json")
    assert done.stdout.startswith("new ") and "dead did not start" in done.stderr
