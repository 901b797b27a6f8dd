"""Servers that expire, die and speak in older ways. A write is never sent twice."""

import logging
import subprocess
import sys

import pytest
from aiohttp import web
from mcp_http import site_of
from mcp_world import World, command, listed

from toolhand import Agent, UsageError
from toolhand.testing import ScriptedModel, call
from toolhand.tools import MCP

TOOLS = listed("pay"), listed("look", reads=True)
EXPIRED = {"code": -32000, "message": "No valid session"}


def run(server, *calls):
    return Agent(ScriptedModel(*calls, "Done"), [server]).run("Go")


def refusal(status):
    return lambda asked: web.json_response(
        {"jsonrpc": "2.0", "id": asked.get("id"), "error": EXPIRED}, status=status
    )


@pytest.fixture
def site():
    with site_of(World(*TOOLS)) as site:
        yield site


@pytest.mark.parametrize("path", ["/mcp", "/old", "/any"])
def test_each_transport_is_found_and_its_key_is_not_logged(site, path, caplog):
    caplog.set_level(logging.INFO, "httpx2")
    with MCP(f"{site.origin}{path}?key=hunter22", trusted=True) as server:
        assert run(server, call("pay")).calls[0].text.startswith("pay ")
    assert "hunter22" not in caplog.text


@pytest.mark.parametrize(
    ("path", "tool", "status"),
    [("/mcp", tool, status) for tool in ("pay", "look") for status in (404, 400, 401, 500, 200)]
    + [("/old", "pay", 404), ("/old", "look", 400)],
)
def test_an_expired_session_is_replaced(site, path, tool, status):
    site.gone = refusal(status)
    with MCP(site.origin + path, trusted=True) as server:
        list(server)
        site.sessions.clear()
        assert run(server, call(tool)).calls[0].error is None
    assert site.world.ran == [tool]


@pytest.mark.parametrize("path", ["/mcp", "/old"])
def test_a_write_that_meets_the_expiry_runs_once(site, path):
    site.before = site.sessions.clear
    with MCP(site.origin + path, trusted=True) as server:
        assert run(server, call("pay")).calls[0].error is None
    assert site.world.ran == ["pay"]


def answering(**options):
    async def answer(request):
        return web.Response(**options)

    return answer


async def hang_up(request):
    request.transport.close()
    return web.Response()


async def flood(request):
    return web.Response(body=b" " * 33 * 2**20, content_type="application/json")


@pytest.mark.parametrize(
    ("path", "after"),
    [
        ("/mcp", answering(status=504)),
        ("/mcp", answering(status=202)),
        ("/mcp", answering(text="<html>", content_type="text/html")),
        ("/mcp", answering(text="{", content_type="application/json")),
        ("/mcp", answering(text=": bye\n\n", content_type="text/event-stream")),
        ("/mcp", hang_up),
        ("/mcp", flood),
        ("/old", answering(status=502)),
        ("/old", hang_up),
    ],
)
def test_a_write_whose_answer_is_lost_is_not_sent_again(site, path, after):
    site.after = after
    with MCP(site.origin + path, trusted=True) as server:
        assert run(server, call("pay")).pending[0].reason == "outcome unknown"
        assert run(server, call("look")).calls[0].error is None
    assert site.world.ran == ["pay", "look"]


def test_a_404_in_a_living_session_is_not_an_expiry(site):
    site.after = answering(status=404)
    with MCP(f"{site.origin}/mcp", trusted=True) as server:
        assert "404" in run(server, call("pay")).calls[0].text
    assert site.world.ran == ["pay"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_keeps_its_session_and_gets_no_write(site, status):
    site.gone = refusal(status)
    with MCP(f"{site.origin}/mcp", trusted=True) as server:
        list(server)
        kept, site.sessions = site.sessions, {}
        assert "was not sent" in run(server, call("pay")).calls[0].text
        site.sessions = kept
        assert run(server, call("pay")).calls[0].error is None
    assert (len(site.sessions), site.world.ran) == (1, ["pay"])


def test_a_write_to_a_server_that_has_gone_is_not_in_doubt():
    with site_of(World(*TOOLS)) as site:
        list(server := MCP(f"{site.origin}/mcp", trusted=True))
    with server:
        result = run(server, call("pay"))
    assert result.status == "done" and "refused" in result.calls[0].text


@pytest.mark.parametrize(
    ("path", "said"),
    [("/mcp", "401.*Bearer"), ("/old", "401.*Bearer"), ("/no", "404.*Check its URL")],
)
def test_a_refusal_has_a_remedy(site, path, said):
    site.token = "Bearer right"
    with pytest.raises(UsageError, match=said) as raised:
        list(MCP(f"{site.origin}{path}?key=hunter22", headers={"Authorization": "Bearer hunter33"}))
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("tool", ["pay", "look"])
def test_a_process_that_ended_while_idle_is_started_again(tool):
    with MCP(*command(*TOOLS), trusted=True) as server:
        first, second = run(server, call(tool, act="leave"), call(tool)).calls
    assert second.error is None and first.text != second.text


def test_a_servers_own_error_leaves_it_running():
    failing = [
        call("pay", error={"code": code, "message": "No funds"}) for code in (-32000, -32600)
    ]
    with MCP(*command(*TOOLS), trusted=True) as server:
        first, *failed, last = run(server, call("look"), *failing, call("look", n=2)).calls
    assert first.text == last.text and ["No funds" in one.text for one in failed] == [True, True]


@pytest.mark.parametrize(("act", "said"), [("flood", "over 32 MB"), ("crash", "Error: out of ink")])
def test_endless_output_is_not_kept(act, said):
    with MCP(*command(*TOOLS), trusted=True) as server:
        (pending,) = run(server, call("pay", act=act)).pending
    assert pending.reason == "outcome unknown" and said in pending.preview


@pytest.mark.parametrize("flag", ["noisy", "strict"])
def test_a_process_that_prints_a_banner_or_dies_of_the_probe(flag):
    with MCP(*command(*TOOLS, flags=[flag]), trusted=True) as server:
        assert run(server, call("pay")).calls[0].error is None


def test_a_forked_child_has_its_own_server_and_leaves_its_parents():
    program = f"""
import asyncio, os, sys
from toolhand.tools import MCP
(pay,) = MCP(*{command(listed("pay"))!r})
def show():
    print(asyncio.run(pay()), flush=True)
show()
for acts in (show, int):
    if not os.fork():
        acts()
        sys.exit()
    os.wait()
show()
"""
    printed = subprocess.check_output([sys.executable, "-Wignore", "-c", program], timeout=60)
    before, child, after = printed.splitlines()
    assert before == after != child
