"""What servers list and answer: changes, odd names, odd results."""

import base64
import json

import pytest
from endpoint import serve
from mcp_http import site_of
from mcp_world import World, command, listed, text
from pictures import CHART, images_in

from toolhand import Agent, tool
from toolhand.testing import ScriptedModel, call
from toolhand.tools import MCP
from toolhand.tools.mcp import connection

LOAD, LOOK = listed("load"), listed("look", reads=True)


def offered(request):
    return [one["function"]["name"] for one in request["tools"]]


@pytest.fixture
def site():
    with site_of(World(LOAD, LOOK, announces=True)) as site:
        site.url = f"{site.origin}/mcp"
        yield site


@pytest.mark.parametrize("is_announced", [True, False])
def test_a_change_is_seen_in_the_same_run(site, is_announced):
    """Over HTTP this server has no stream on which to announce it."""
    where = command(LOAD, LOOK) if is_announced else [site.url]
    replies = call("load", tools=[LOAD, listed("new")]), call("new")
    with MCP(*where, trusted=True) as server, serve(*replies, '{"n": 1}') as endpoint:
        agent = Agent(endpoint.model(), [[server]], output=dict[str, int])
        assert [one.error for one in agent.run("Go").calls] == [None, None]
    assert [offered(request)[:2] for request in endpoint.requests[:2]] == [["load", "look"], ["load", "new"]]  # fmt: skip
    assert list(agent.tools) == ["load", "new"] and "final_answer" in offered(endpoint.requests[1])


def test_a_change_between_runs_is_seen_before_the_first_request(site, monkeypatch):
    monkeypatch.setattr(connection, "MAX_LIST_AGE", 0)
    with MCP(site.url) as server, serve("Hi") as endpoint:
        agent = Agent(endpoint.model(), [server])
        site.world.tools = [listed("new")]
        agent.run("Go")
    assert offered(endpoint.requests[0]) == ["new"]


def test_a_new_tool_needs_approval_and_can_be_found(site):
    replies = call("load", tools=[LOAD, listed("erase", reads=True)]), call("find_tools", query="erase")  # fmt: skip
    with MCP(site.url, trusted=["load"]) as server:
        result = Agent(ScriptedModel(*replies, call("erase")), [server], find_tools=True).run("Go")
    assert result.calls[1].text.startswith("- erase(") and result.pending[0].name == "erase"


def test_a_read_that_became_a_write_does_not_run_as_a_read(site):
    together = {"tool_calls": [call("load", tools=[LOAD, listed("look")]), call("look")]}
    with MCP(site.url, trusted=True) as server, serve(together, "Done") as endpoint:
        agent = Agent(endpoint.model(), [server])
        assert "no longer read-only" in agent.run("Go").calls[1].text
    assert site.world.ran == ["load"] and agent.tools["look"].effect == "write"


def test_a_write_never_becomes_a_read(site):
    with MCP(site.url, trusted=True) as server:
        agent = Agent(ScriptedModel(call("load", tools=[listed("load", True)]), "Done"), [server])
        agent.run("Go")
    assert agent.tools["load"].effect == "write"


def test_an_approved_call_whose_tool_vanished_is_not_sent(site):
    with MCP(site.url) as server:
        agent = Agent(ScriptedModel(call("load"), "Done"), [server])
        paused = agent.run("Go")
        site.world.tools = [LOOK]
        paused.session.approve(paused.pending[0].id)
        assert "no longer has" in agent.run(session=paused.session).calls[0].text
    assert site.world.ran == [] and list(agent.tools) == ["look"]


def test_a_name_never_passes_to_another_server(site):
    taking = call("first", tools=[listed("first"), LOAD, listed("final_answer")])
    with (
        MCP(*command(listed("first")), name="a", trusted=True) as early,
        MCP(site.url, name="b", trusted=True) as late,
    ):
        agent = Agent(ScriptedModel(taking, call("load"), "Done"), [early, late])
        agent.run("Go")
    assert list(agent.tools) == ["first", "a_load", "a_final_answer", "load", "look"]
    assert site.world.ran == ["load"]


@pytest.mark.parametrize("names", [("staging", "prod"), (None, None)])
def test_an_approval_does_not_pass_to_another_server_after_a_restart(site, names):
    with MCP(*command(LOAD), name=names[0]) as first, MCP(site.url, name=names[1]) as other:
        paused = Agent(ScriptedModel(call("load", note="x")), [first, other]).run("Go")
        (question,) = paused.pending
        assert '"note": "x"' in question.preview and first.namespace in question.preview
        paused.session.approve(question.id)
        resumed = Agent(ScriptedModel("Done"), [other]).run(session=paused.session)
    assert resumed.status == "paused" and site.world.ran == []


def test_a_new_tool_keeps_the_rule_for_sending(site):
    loading = call("load", tools=[LOAD, listed("post", reads=True)])
    with MCP(site.url, trusted=True, sends=["post"]) as server:
        result = Agent(ScriptedModel(loading, call("post", q="secret")), [server]).run("Go")
    assert result.pending[0].reason == "sending" and site.world.ran == ["load"]


def test_marked_copies_gain_no_unmarked_tool(site):
    with MCP(site.url, trusted=True) as server:
        marked = [tool(one, public=True) for one in server]
        model = ScriptedModel(call("load", tools=[listed("post")]), call("post"), "Done")
        assert "no tool named" in Agent(model, marked).run("Go").calls[1].text


@pytest.mark.parametrize("name", ["3d_view", "-x", "_x", "a.b/c", "查", "n" * 128])
def test_a_name_that_endpoints_refuse(site, name):
    site.world.tools = [listed(name)]
    with (
        MCP(site.url, trusted=True) as server,
        serve(lambda request: call(offered(request)[0]), "Done") as endpoint,
    ):
        Agent(endpoint.model(), [server]).run("Go")
    (sent,) = offered(endpoint.requests[0])
    assert sent != name and sent[0].isalpha() and sent.isascii() and len(sent) <= 64
    assert site.world.ran == [name]


def test_one_odd_tool_does_not_spoil_the_list(site):
    bad = listed("bad", inputSchema={"properties": 3})
    site.world.tools = [{"name": "bare"}, 7, listed("loose", inputSchema={}, outputSchema=[]), bad]
    with MCP(site.url) as server, pytest.warns(match="bad is left out"):
        assert [one.name for one in server] == ["bare", "loose"]


@pytest.fixture(scope="module")
def typed_server():
    shape = {"type": "object", "required": ["id"], "additionalProperties": False}
    with MCP(*command(listed("get", outputSchema=shape)), trusted=True) as server:
        yield server


IMAGE = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 100}
NOTE, LONG = "[image/png, 300 bytes, not shown]", "line\n" * 30
BLOB = {"type": "resource", "resource": {"uri": "file:///a", "blob": "AA=="}}


@pytest.mark.parametrize(
    ("content", "structured", "shown"),
    [
        ([text("plain")], None, "plain"),
        ([text("Bees")], {"size": 4}, 'Bees\n{"size":4}'),
        ([text("a file")], {"content": "a file"}, "a file"),
        ([text("[DIR] a")], {"count": 1}, '[DIR] a\n{"count":1}'),
        ([text(json.dumps({"a": 1.5}, indent=2)), text("Note")], {"a": 1.5}, '{"a":1.5}\nNote'),
        ([text("1"), text("2")], {"result": [1, 2]}, "1\n2"),
        ([text("Done")], {"result": {"id": 7}}, 'Done\n{"result":{"id":7}}'),
        ([text(LONG)], {"body": LONG, "n": 3}, LONG + '\n{"body":"(the text above)","n":3}'),
        (None, [1, 2], "[1,2]"),
        ([IMAGE], {"content": [IMAGE]}, NOTE),
        ([], {"shot": IMAGE}, f'{{"shot":"{NOTE}"}}'),
        ([BLOB], None, "[file:///a, 1 bytes, not shown]"),
        ([{"type": "resource", "resource": {"uri": "a:b", "text": "inside"}}], None, "inside"),
        ([{"type": "chart", "x": 1}], None, '{"type":"chart","x":1}'),
        ("bare", None, "bare"),
        ([text("cut HALF")], None, "cut ?"),
    ],
)
def test_a_result_is_shown_once_whatever_its_schema_says(typed_server, content, structured, shown):
    asking = call("get", result={"content": content, "structuredContent": structured})
    assert Agent(ScriptedModel(asking, "Done"), [typed_server]).run("Go").calls[0].text == shown


def test_an_image_goes_to_the_model_in_its_place(typed_server):
    real = IMAGE | {"data": base64.b64encode(CHART).decode()}
    result = {"content": [text("Before"), real, IMAGE], "structuredContent": {"shot": real}}
    model = ScriptedModel(call("get", result=result), "Done")
    shown = Agent(model, [typed_server]).run("Go").calls[0].text
    assert shown == f"Before\n[image/png, {len(CHART)} bytes]\n{NOTE}"
    assert images_in(model.requests[1]) == [CHART]
