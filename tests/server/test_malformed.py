"""Any one value of a full request, changed to another kind, gets an answer or a clear 400."""

import copy

import anthropic_endpoint as claude
import pytest
from endpoint import Raw, completion, serve
from listening import listening
from proxying import ADD, APIS, CHAT, HI, MESSAGES, RESPONSES, http, proxied, tools_for

from toolhand import Agent
from toolhand.server.served import agent_server
from toolhand.testing import call

pytestmark = [pytest.mark.live, pytest.mark.filterwarnings("ignore::UserWarning")]

TEXT = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
FORM = {"type": "json_schema", "name": "n", "schema": {"type": "object"}}
FULL = {
    CHAT: {
        "messages": [
            {"role": "system", "content": [TEXT]},
            {"role": "user", "content": [TEXT, {"type": "image_url", "image_url": {"url": "data:,"}}]},
            {"role": "assistant", "content": [{"type": "refusal", "refusal": "No"}], "output": {"thinking": []}, "tool_calls": [call("add") | {"id": "a"}, {"id": "b", "custom": {"name": "s", "input": ""}}]},
            {"role": "tool", "tool_call_id": "a", "content": [claude.text("0")]},
        ],
        "tools": [*tools_for(CHAT, ADD), {"type": "custom", "custom": {"name": "s", "description": "d"}}],
        "tool_choice": {"allowed_tools": {"mode": "auto", "tools": tools_for(CHAT, {"name": "add"})}},
        "stream": True, "stream_options": {"include_usage": True}, "stop": ["x"], "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": FORM},
    },
    RESPONSES: {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": "data:,"}]},
            {"type": "reasoning", "summary": [{"text": "Hm"}], "encrypted_content": "x"},
            {"type": "function_call", "call_id": "a", "name": "add", "namespace": "n", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": "0"},
            {"type": "additional_tools", "tools": [{"type": "custom", "name": "s", "format": {"definition": "x"}}]},
        ],
        "tools": [{"type": "namespace", "name": "n", "tools": tools_for(RESPONSES, ADD)}],
        "tool_choice": {"type": "custom", "name": "s"}, "reasoning": {"effort": "low"}, "text": {"format": FORM},
    },
    MESSAGES: {
        "system": [TEXT],
        "messages": [
            *HI,
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm", "signature": "s"}, claude.use("add", a=1)]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": [TEXT]}, {"type": "image", "source": {"type": "url", "url": "x"}}]},
        ],
        "tools": tools_for(MESSAGES, ADD), "tool_choice": {"type": "any"}, "metadata": {"user_id": "u"},
        "thinking": {"type": "enabled", "budget_tokens": 2000}, "output_config": {"format": FORM}, "max_tokens": 9,
    },
}  # fmt: skip


def paths_in(value, path=()):
    members = (
        value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    )
    for key, member in members:
        yield (*path, key)
        yield from paths_in(member, (*path, key))


def changed_bodies(api):
    whole = FULL[api] | {"model": "m"}
    changes = [(p, value) for p in paths_in(whole) for value in (None, 7, "x", [7], {"x": 7})]
    for (*within, key), value in changes:
        body = place = copy.deepcopy(whole)
        for step in within:
            place = place[step]
        place[key] = value
        yield (*within, key, value), body


def failures(url, api):
    replies = ((what, http().post(f"{url}/{api}", json=body)) for what, body in changed_bodies(api))  # fmt: skip
    return [what for what, reply in replies if reply.status_code not in (200, 400)]


@pytest.mark.parametrize("upstream", APIS)
@pytest.mark.parametrize("api", APIS)
def test_the_proxy_never_fails_on_a_malformed_request(api, upstream):
    replies = {
        CHAT: lambda request: completion(request, "Hi"),
        RESPONSES: Raw({"output": [{"type": "message", "content": [{"text": "Hi"}]}]}),
        MESSAGES: claude.message(claude.text("Hi")),
    }
    with proxied(then=replies[upstream], upstream=upstream) as endpoint:
        assert failures(endpoint.proxy, api) == []


@pytest.mark.parametrize("api", APIS)
def test_nor_does_the_server(api, tmp_path):
    with (
        serve(then="Hi") as endpoint,
        listening(agent_server(Agent(endpoint.model()), tmp_path / "s.db")) as url,
    ):
        assert failures(url, api) == []
