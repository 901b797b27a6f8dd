"""The proxy's live conversations: each request extends the last, and only what is new is read."""

import asyncio
import json
import random

import aiohttp
import pytest
from aiohttp import web
from endpoint import completion, event, refusal
from listening import listening
from proxying import (
    ADD,
    APIS,
    CHAT,
    HI,
    MESSAGES,
    RESPONSES,
    each_extends_the_last,
    post,
    proxied,
    tools_for,
)

from toolhand.model.endpoint import Endpoint
from toolhand.server import conversations
from toolhand.server.fronts import ClientRequest
from toolhand.server.proxy import Proxy
from toolhand.testing import call

SUBTRACT = ADD | {"name": "subtract"}


def user(text):
    return {"role": "user", "content": text}


def going_on(api, reply, result="ok"):
    """What a forgetful client adds to its history after a reply. It keeps no reasoning."""
    if api == CHAT:
        said = reply["choices"][0]["message"]
        said.pop("reasoning_content", None)
        results = [{"role": "tool", "tool_call_id": c["id"], "content": result} for c in said.get("tool_calls", [])]  # fmt: skip
        return [said, *(results or [user(result)])]
    if api == RESPONSES:
        said = [item for item in reply["output"] if item["type"] != "reasoning"]
        results = [{"type": "function_call_output", "call_id": c["call_id"], "output": result} for c in said if "call_id" in c]  # fmt: skip
        return [*said, *(results or [user(result)])]
    said = [block for block in reply["content"] if block["type"] != "thinking"]
    results = [{"type": "tool_result", "tool_use_id": b["id"], "content": result} for b in said if "id" in b]  # fmt: skip
    return [
        {"role": "assistant", "content": said},
        user(results or [{"type": "text", "text": result}]),
    ]


def varied(request):
    """A model that depends only on the number of messages. It makes mistakes, and it reasons."""
    number = len(request["messages"])
    calls = [call("add", a=number, b=n) | {"id": f"c{number}_{n}"} for n in range(2)]
    replies = [
        {"content": " Look. ", "tool_calls": calls},
        {"content": f"Answer {number}\n"},
        {"tool_calls": [call("nope") | {"id": f"c{number}"}]},
        {"tool_calls": calls[:1]},
    ]
    return random.Random(number).choice(replies) | {"reasoning_content": f"Thought {number}"}


@pytest.fixture
def reads(monkeypatch):
    """The position of each item that is read."""
    noted, read = [], ClientRequest.read

    def noting(self, position, item=None):
        noted.append(position)
        return read(self, position, item)

    monkeypatch.setattr(ClientRequest, "read", noting)
    return noted


@pytest.mark.parametrize("is_kept", [True, False])
@pytest.mark.parametrize("api", APIS)
def test_each_request_extends_the_last_whatever_the_client_drops_or_shuffles(
    api, is_kept, reads, monkeypatch
):
    if not is_kept:
        monkeypatch.setattr(conversations, "MAX_BYTES", 1)
    history, tools = list(HI), tools_for(api, ADD, SUBTRACT)
    with proxied(then=varied) as endpoint:
        for _ in range(10):
            tools = [dict(reversed(tool.items())) for tool in reversed(tools)]
            reply = post(endpoint.proxy, api, history, tools=tools).json()
            history += going_on(api, reply)
    assert each_extends_the_last(endpoint.bodies)
    assert b"nope" in endpoint.bodies[-1] and b"Answer" in endpoint.bodies[-1]
    assert (len(reads) == len(set(reads))) == is_kept


def test_claude_codes_header_marks_and_later_system_messages_keep_the_prefix(reads):
    history = [user([{"type": "text", "text": "Hi"}])]
    with proxied(then=varied) as endpoint:
        for turn in range(12):
            header = f"x-anthropic-billing-header: cc_version=2.1; cch={turn};"
            system = [{"type": "text", "text": text} for text in (header, "You are Claude Code.")]
            marked = json.loads(json.dumps(history))
            marked[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
            reads.clear()
            reply = post(endpoint.proxy, MESSAGES, marked, system=system, tools=tools_for(MESSAGES, ADD))  # fmt: skip
            history += going_on(MESSAGES, reply.json())
            history += [{"role": "system", "content": [{"type": "text", "text": "Note"}]}] * (
                turn % 2
            )
    assert each_extends_the_last(endpoint.bodies) and len(reads) < 6
    assert endpoint.requests[-1]["messages"][0]["content"] == "You are Claude Code."


@pytest.mark.parametrize("server", ["refuses", "ollama"])
def test_a_later_system_message_stays_in_place_where_only_the_first_may_be_one(server):
    def rule(request):
        if server == "refuses" and any(m["role"] == "system" for m in request["messages"][1:]):
            return refusal("System message must be at the beginning.", 500)

    def reply(request):
        return completion(request, "Hi", system_fingerprint=f"fp_{server}")

    with proxied(then=reply, rule=rule) as endpoint:
        post(endpoint.proxy, CHAT)
        post(endpoint.proxy, CHAT, [*HI, {"role": "developer", "content": "Be brief."}])
    assert endpoint.requests[1]["messages"] == [*HI, user("<system>\nBe brief.\n</system>")]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.live) for n in range(1, 6))]
)
@pytest.mark.parametrize("api", APIS)
def test_edits_retries_and_branches_give_what_a_fresh_reading_would(api, seed):
    chance, history = random.Random(seed), list(HI)
    with proxied(then=varied) as endpoint:
        proxy = Proxy(Endpoint("", endpoint.url))
        with listening(proxy.app) as url:
            ends = []
            for step in range(8):
                first = len(endpoint.bodies)
                post(url, api, history, tools=tools_for(api, ADD)).raise_for_status()
                kept, proxy._conversations._live = proxy._conversations._live, {}
                second = len(endpoint.bodies)
                reply = post(url, api, history, tools=tools_for(api, ADD)).json()
                proxy._conversations._live = kept
                assert endpoint.bodies[first] == endpoint.bodies[second]
                history += going_on(api, reply, f"result {step}.")
                ends.append(len(history))
                if chance.random() < 0.3:
                    old = f"result {chance.randrange(step + 1)}."
                    history = json.loads(json.dumps(history).replace(old, f"edited {step}"))
                elif chance.random() < 0.2:
                    history = history[: chance.choice(ends)]


def test_what_a_client_changed_in_our_reply_is_kept():
    reply = {"content": "Adding.", "reasoning_content": "Hm.", "tool_calls": [call("add", a=1)]}
    with proxied(reply, "Done") as endpoint:
        added = going_on(CHAT, post(endpoint.proxy, CHAT, tools=tools_for(CHAT, ADD)).json())
        added[0]["content"] = "Subtracting."
        added[0]["tool_calls"][0]["function"] = {"name": "subtract", "arguments": '{"a":2}'}
        post(endpoint.proxy, CHAT, [*HI, *added])
    sent = endpoint.requests[1]["messages"][1]
    assert (sent["content"], sent["reasoning_content"]) == ("Subtracting.", "Hm.")
    assert sent["tool_calls"][0]["function"] == added[0]["tool_calls"][0]["function"]


def test_clients_with_the_same_history_share_nothing():
    with proxied({"content": "Yes", "reasoning_content": "Ann's"}, then="Fine") as endpoint:
        ann, bob = ({"x-api-key": name} for name in ("ann", "bob"))
        history = [*HI, *going_on(CHAT, post(endpoint.proxy, CHAT, HI, ann).json())]
        for client in ann, bob:
            post(endpoint.proxy, CHAT, history, client)
    assert [b"Ann's" in body for body in endpoint.bodies[1:]] == [True, False]


def test_live_conversations_stay_within_their_bound(monkeypatch):
    monkeypatch.setattr(conversations, "MAX_BYTES", 100_000)
    with proxied(then="Hi") as endpoint:
        proxy = Proxy(Endpoint("", endpoint.url))
        with listening(proxy.app) as url:
            for number in range(10):
                post(url, CHAT, [user("x" * 5000)], {"x-api-key": str(number)}).raise_for_status()
    assert 1 < len(proxy._conversations._live) < 5


@pytest.mark.live
@pytest.mark.parametrize("api", APIS)
def test_500_streams_at_once_are_not_crossed(api):
    """All are open together, twice, with one key and the same first message."""
    everyone = asyncio.Barrier(500)

    async def model(request):
        messages = (await request.json())["messages"]
        number = messages[1]["content"]
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(event({"reasoning_content": f"r{number}"}).encode())
        await response.write(event({"content": f"n{number}"}).encode())
        await everyone.wait()
        earlier = messages[2].get("reasoning_content") if messages[2:] else ""
        await response.write(event({"content": f" n{number} {earlier}"}, "stop").encode())
        return response

    async def text_of(http, url, history):
        body = {"model": "m", "stream": True, "input" if api == RESPONSES else "messages": history}
        async with http.post(f"{url}/{api}", json=body) as response:
            lines = (await response.text()).splitlines()
        events = [json.loads(line[5:]) for line in lines if line.startswith("data: {")]
        if api == CHAT:
            return "".join(e["choices"][0]["delta"].get("content", "") for e in events)
        if api == MESSAGES:
            return "".join(e.get("delta", {}).get("text", "") for e in events)
        return "".join(e["delta"] for e in events if e["type"] == "response.output_text.delta")

    async def chat(http, url, number):
        history = [*HI, user(str(number))]
        said = {"role": "assistant", "content": await text_of(http, url, history)}
        return await text_of(http, url, [*history, said, *HI])

    async def main(url):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            return await asyncio.gather(*(chat(http, url, number) for number in range(500)))

    app = web.Application()
    app.router.add_post("/v1/chat/completions", model)
    with listening(app) as upstream, listening(Proxy(Endpoint("", upstream)).app) as url:
        assert asyncio.run(main(url)) == [f"n{n} n{n} r{n}" for n in range(500)]
